//! Continuing a chat in another agent.

use std::path::Path;

use chatalog_domain::{ProviderId, ResumeCommand};

use super::{ChatHandle, Sent};
use crate::Result;
use crate::live::Prompt;

impl ChatHandle {
    /// What another agent needs to take over, as Markdown of at most 32,000 bytes: the goal, the files
    /// changed, the recent turns, earlier ones compacted, and how to read the rest. No model is asked.
    pub async fn brief(&self) -> Result<String> {
        self.chats().brief(&self.chat, None).await
    }

    /// Starts a session of `provider` in this chat's folders. Its agent gets the [brief](Self::brief) and then
    /// the prompt, and the two sessions link to each other. If the agent is missing, nothing is created.
    pub async fn hand_off(&self, provider: ProviderId, prompt: impl Into<Prompt>) -> Result<Sent> {
        let services = &self.session.services;
        let prompt = prompt.into();
        let new = self.chats().successor(&self.chat, provider).await?;
        services.queue.check_start(&new, &prompt).await?;
        let session = services.create_session(new).await?.value;
        self.chats()
            .link_successor(&self.link(), session.uri())
            .await?;
        session.default_chat().send(prompt).await
    }

    /// The command that takes over in `provider`'s own interface. `brief` is the absolute path of a file with
    /// the [brief](Self::brief), alone in a folder, which the agent is allowed to read. The sessions are linked
    /// when the new one is imported.
    pub async fn handoff_command(
        &self,
        provider: &ProviderId,
        brief: &Path,
    ) -> Result<ResumeCommand> {
        self.chats()
            .handoff_command(&self.chat, provider, brief)
            .await
    }
}
