//! Whether this process and this machine can run a chat.

use chatalog_domain::{ChatOrigin, ChatRecord, FolderUri, ProviderId};
use chatalog_ports::AgentErrorKind::NotConfigured;
use chatalog_ports::{AgentError, AgentRuntime};

use super::{Continuation, chat_ref, provider, unknown_turns};
use crate::Result;
use crate::live::transcripts::TranscriptState;

impl Continuation {
    /// Checks that the provider's agent could be started in the folder.
    pub(crate) async fn check_agent(
        &self,
        provider: &ProviderId,
        folder: Option<FolderUri>,
    ) -> Result<(), AgentError> {
        if self.is_host_provider(provider) {
            return Ok(());
        }
        self.runtime()?.check(provider, folder).await
    }

    /// Fails if this process has no agent at all for the chat, so that its messages stay queued for one
    /// that has.
    pub(in crate::live) async fn require_agent(&self, record: &ChatRecord) -> Result<()> {
        match self.check_agent(provider(record), None).await {
            Err(error) if error.kind() == NotConfigured => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Checks that this machine has the chat's agent and its folder.
    async fn check_chat_agent(&self, record: &ChatRecord) -> Result<()> {
        let folder = self
            .chats
            .folders(&chat_ref(record))
            .await?
            .into_iter()
            .next();
        Ok(self.check_agent(provider(record), folder).await?)
    }

    /// Checks that this machine has the chat's agent and folder, and that the agent has its conversation.
    pub(in crate::live) async fn require_runnable(&self, record: &ChatRecord) -> Result<()> {
        self.check_chat_agent(record).await?;
        let can_use_brief = matches!(record.entry.origin, Some(ChatOrigin::Fork { .. }));
        if !self.has_host_agent(record)
            && !can_use_brief
            && self
                .transcripts
                .find(record.entry.backing.as_ref())
                .await?
                .is_missing
            && self.has_history(record).await?
        {
            return Err(unknown_turns().into());
        }
        Ok(())
    }

    /// Like [`require_runnable`](Self::require_runnable), but accepts a transcript that the sender can revive here.
    pub(in crate::live) async fn require_runnable_or_revivable(
        &self,
        record: &ChatRecord,
    ) -> Result<()> {
        let found = self.transcripts.find(record.entry.backing.as_ref()).await?;
        if self.transcripts.state_of(record, &found).await? == TranscriptState::Revivable
            && !self.store.is_leased(&record.entry.storage).await?
        {
            return self.check_chat_agent(record).await;
        }
        self.require_runnable(record).await
    }

    /// Whether one of the host's own agents runs the chat.
    pub(in crate::live) fn has_host_agent(&self, record: &ChatRecord) -> bool {
        self.is_host_provider(provider(record))
    }

    pub(super) fn is_host_provider(&self, provider: &ProviderId) -> bool {
        self.host_agents
            .as_ref()
            .is_some_and(|it| it.providers().contains(provider))
    }

    /// The providers that this process has an agent for, installed or not.
    pub(crate) fn providers(&self) -> Vec<ProviderId> {
        let built_in = ProviderId::built_in()
            .into_iter()
            .filter(ProviderId::has_default_agent);
        let started = self
            .runtime
            .as_ref()
            .map(|it| built_in.chain(it.providers()));
        let own = self.host_agents.iter().flat_map(|it| it.providers());
        started.into_iter().flatten().chain(own).collect()
    }

    pub(super) fn runtime(&self) -> Result<&dyn AgentRuntime, AgentError> {
        let missing =
            || AgentError::new(NotConfigured, "this program has no agent for the provider");
        self.runtime.as_deref().ok_or_else(missing)
    }
}
