//! Giving a chat's agent the conversation so far.

mod availability;
mod fork;

use std::sync::Arc;

use chatalog_domain::handoff::with_brief;
use chatalog_domain::{
    Backing, Chat, ChatKind, ChatOrigin, ChatRecord, Message, ProviderId, QueuedMessage,
    ResponsePart, StoredTurn, Turn, TurnState, ensure,
};
use chatalog_ports::AgentErrorKind::{NoHistory, RunningElsewhere};
use chatalog_ports::{
    Agent, AgentError, AgentRuntime, ChatStore, Clock, HostAgents, Launch, Opening, Ports, Reading,
    TurnScope,
};

use super::transcripts::{Found, TranscriptState, Transcripts};
use crate::chats::Chats;
use crate::chats::merging::Merger;
use crate::store::{ChatRef, Store};
use crate::{Error, Result};

/// What a started agent knows of its chat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Memory {
    /// The agent has the conversation.
    Whole,
    /// The conversation is new.
    Empty,
    /// The conversation is new, because the agent has lost some unfinished turns.
    Forgotten,
    /// The conversation is new, although the chat is a fork with turns.
    NeedsBrief,
}

/// Starts a chat's agent so that it knows the conversation so far.
pub(crate) struct Continuation {
    store: Arc<Store>,
    chats: Arc<Chats>,
    chat_store: Arc<dyn ChatStore>,
    pub(crate) transcripts: Arc<Transcripts>,
    runtime: Option<Arc<dyn AgentRuntime>>,
    host_agents: Option<Arc<dyn HostAgents>>,
    clock: Arc<dyn Clock>,
}

impl Continuation {
    pub(crate) fn new(ports: &Ports, store: Arc<Store>, chats: Arc<Chats>) -> Self {
        Self {
            transcripts: Arc::new(Transcripts::new(ports, store.clone())),
            store,
            chats,
            chat_store: ports.storage.chats.clone(),
            runtime: ports.agents.clone(),
            host_agents: ports.host_agents.clone(),
            clock: ports.clock.clone(),
        }
    }

    /// Returns a chat's last turn and record as they would be after an import. No import is run.
    pub(crate) async fn latest(
        &self,
        record: &ChatRecord,
    ) -> Result<(Option<StoredTurn>, ChatRecord)> {
        let found = self.transcripts.find(record.entry.backing.as_ref()).await?;
        self.latest_with(record, &found).await
    }

    async fn latest_with(
        &self,
        record: &ChatRecord,
        found: &Found,
    ) -> Result<(Option<StoredTurn>, ChatRecord)> {
        let mut reading = None;
        if let Some(changed) = found.changed() {
            let log = |problem| tracing::warn!(%problem, "only the stored turns are considered");
            reading = changed.reader.read().await.map_err(log).ok();
        }
        let scope = TurnScope::Last {
            limit: 1,
            before: u32::MAX,
        };
        let mut chat = self.store.read_chat(&record.entry.storage, scope).await?;
        let Some(Reading {
            transcript, spill, ..
        }) = reading
        else {
            return Ok((chat.turns.pop(), chat.record));
        };
        let active = transcript.history.last_activity.unwrap_or_default();
        chat.record.modified_at = chat.record.modified_at.max(active);
        let merger = Merger {
            chat_store: &*self.chat_store,
            spill: spill.as_ref(),
            correction: None,
            latest_plausible: self.store.latest_plausible(),
        };
        let merge = merger.whole(record.clone(), transcript.history).await?;
        Ok((merge.last_turn().await?, chat.record))
    }

    /// Whether a chat's last turn is running. A turn that another program runs is judged by its
    /// timestamps alone.
    pub(crate) fn is_running(&self, last: Turn, record: ChatRecord) -> bool {
        let chat = Chat::at(self.clock.now(), record, vec![last]);
        chat.active_turn.is_some()
    }

    /// Checks that the chat's agent can continue it. For a new fork, it also has the agent fork the
    /// conversation.
    pub(super) async fn prepare_to_continue(&self, record: &ChatRecord) -> Result<()> {
        let is_subagent = record.entry.kind == ChatKind::Subagent;
        ensure(!is_subagent, "only its parent can message a subagent")?;
        let chat = &chat_ref(record);
        let storage = &record.entry.storage;
        let folder = self.chats.folders(chat).await?.into_iter().next();
        if self.has_host_agent(record) || self.store.is_leased(storage).await? {
            return Ok(self.check_agent(provider(record), folder).await?);
        }
        if record.entry.backing.is_some() && record.entry.id.is_default() {
            let rule =
                "only its editor can continue this chat: hand it off to another agent instead";
            ensure(!self.chats.is_editor_only(chat).await?, rule)?;
        }
        let found = self.transcripts.find(record.entry.backing.as_ref()).await?;
        match self.transcripts.state_of(record, &found).await? {
            // A fork can go on with a brief.
            TranscriptState::Lost
                if matches!(record.entry.origin, Some(ChatOrigin::Fork { .. })) => {}
            state => state.require(chat)?,
        }
        self.check_agent(provider(record), folder).await?;
        if record.entry.backing.is_some() {
            let (last, record) = self.latest_with(record, &found).await?;
            if last.is_some_and(|last| !last.recorded && self.is_running(last.turn, record)) {
                let reason = "another program is still running this conversation: \
                              its last turn is unfinished, and was active within 15 minutes";
                return Err(AgentError::new(RunningElsewhere, reason).into());
            }
        } else if self.has_history(record).await?
            // Another sender's first turn may have started and ended since the record was read.
            && self.current_record(chat).await?.entry.backing.is_none()
        {
            self.fork_conversation(record).await?;
        }
        Ok(())
    }

    /// Starts the chat's agent on the chat's conversation, or on a new conversation if the chat has
    /// no history to remember or is a fork.
    pub(super) async fn start_agent(&self, chat: &ChatRef) -> Result<(Box<dyn Agent>, Memory)> {
        let record = self.current_record(chat).await?;
        if let Some(agent) = self
            .host_agents
            .as_ref()
            .and_then(|it| it.start(provider(&record), &chat.link()))
        {
            return Ok((agent, Memory::Whole));
        }
        let backing = record.entry.backing.as_ref();
        let refusal = match backing.map(|it| Opening::Load(it.id.clone())) {
            None => unknown_turns().into(),
            Some(opening) => match self.launch(&record, opening).await {
                Err(Error::Agent(error)) if error.kind() == NoHistory => error.into(),
                // Agents reject an unknown id in many ways, and some give no reason.
                Err(Error::Agent(error))
                    if error.is_refusal() && self.has_placeholder_id(&record).await? =>
                {
                    error.into()
                }
                launched => return Ok((launched?, Memory::Whole)),
            },
        };
        // Some agents keep nothing of a conversation until one of its turns is complete.
        if self.has_history(&record).await? {
            if !matches!(record.entry.origin, Some(ChatOrigin::Fork { .. })) {
                return Err(refusal);
            }
            return Ok((
                self.launch(&record, Opening::New).await?,
                Memory::NeedsBrief,
            ));
        }
        let running = self.store.last_turn(&record.entry.storage).await?;
        let has_earlier = running.is_some_and(|it| it.position > Some(0));
        let has_forgotten = record.entry.backing.is_some() && has_earlier;
        let memory = if has_forgotten {
            Memory::Forgotten
        } else {
            Memory::Empty
        };
        Ok((self.launch(&record, Opening::New).await?, memory))
    }

    /// The message as the agent gets it: after a brief, if the agent lacks what led to it.
    pub(super) async fn outgoing(
        &self,
        chat: &ChatRef,
        entry: &QueuedMessage,
        memory: Memory,
    ) -> Result<Message> {
        let brief = match memory {
            Memory::NeedsBrief => Some(self.chats.brief(chat, Some(&entry.id)).await?),
            Memory::Empty | Memory::Forgotten => self.chats.inherited_brief(chat).await?,
            // A host's agent keeps no conversation, and the history that it is given has no brief.
            Memory::Whole if self.is_host_provider(chat.session.provider()) => {
                self.chats.inherited_brief(chat).await?
            }
            Memory::Whole => None,
        };
        let mut message = entry.outgoing();
        if let Some(brief) = brief {
            message.text = with_brief(&brief, &message.text);
        }
        Ok(message)
    }

    /// Whether the chat's backing is just the id that its session was created with. That is the
    /// case if no agent has replied in the chat, and no transcript has that id.
    async fn has_placeholder_id(&self, record: &ChatRecord) -> Result<bool> {
        let backing = Backing::of(&record.session);
        let is_imported = self.transcripts.source(&backing).is_some();
        if !is_imported || record.entry.backing.as_ref() != Some(&backing) {
            return Ok(false);
        }
        let storage = &record.entry.storage;
        let stored = self.chat_store.read(storage, TurnScope::Current).await?;
        let mut parts = stored.turns.iter().flat_map(|it| &it.turn.response_parts);
        Ok(parts.all(|part| matches!(part, ResponsePart::Error { .. }))
            && self
                .transcripts
                .find(Some(&backing))
                .await?
                .candidate
                .is_none())
    }

    async fn launch(&self, record: &ChatRecord, opening: Opening) -> Result<Box<dyn Agent>> {
        let chat = &chat_ref(record);
        let launch = Launch {
            chat: chat.link(),
            provider: provider(record).clone(),
            folders: self.chats.folders(chat).await?,
            opening,
        };
        let agent = self.runtime()?.start(&launch).await?;
        let backing = Backing {
            provider: launch.provider,
            id: agent.conversation(),
        };
        if record.entry.backing.as_ref() != Some(&backing) {
            Box::pin(self.chats.set_backing(chat, backing)).await?;
        }
        Ok(agent)
    }

    /// Whether the chat has a turn that its agent would have to remember.
    async fn has_history(&self, record: &ChatRecord) -> Result<bool> {
        let storage = &record.entry.storage;
        let counts = |it: &StoredTurn| !it.recorded || it.turn.state == TurnState::Complete;
        let mut before = u32::MAX;
        // Read backwards in pages, because the last turn nearly always decides.
        loop {
            let page = TurnScope::Last { limit: 8, before };
            let turns = self.chat_store.read(storage, page).await?.turns;
            if turns.iter().any(counts) {
                return Ok(true);
            }
            match turns.iter().filter_map(|it| it.position).min() {
                Some(first) if first < before => before = first,
                _ => return Ok(false),
            }
        }
    }

    async fn current_record(&self, chat: &ChatRef) -> Result<ChatRecord> {
        Ok(self.store.lock_chat(chat).await?.1)
    }
}

fn chat_ref(record: &ChatRecord) -> ChatRef {
    ChatRef::new(&record.session, &record.entry.id)
}

fn provider(record: &ChatRecord) -> &ProviderId {
    let backing = record.entry.backing.as_ref();
    backing.map_or(record.session.provider(), |it| &it.provider)
}

fn unknown_turns() -> AgentError {
    let reason = "the agent has no conversation with this chat's turns";
    AgentError::new(NoHistory, reason)
}
