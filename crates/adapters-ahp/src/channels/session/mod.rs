//! A session's channel.

mod changing;
mod differences;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use ahp_types::state::SessionState;
use chatalog_app::{ChatHandle, ChatOutline, Session, TurnQuery};
use chatalog_domain::{
    Activity, Chat, ChatEntry, ChatFlags, ChatId, ChatOrigin, ChatRecord, Envelope, FolderUri,
    Registration, RowHealth, SessionPayload, SessionRow, SessionUri, StorageId, ToolCallId,
};
use serde_json::value::RawValue;
use tokio::sync::{Mutex, MutexGuard, watch};
use tokio::time::timeout;

use self::differences::differences;
use super::subscriber::Subscriber;
use crate::error::Result;
use crate::services::{Services, now};
use crate::wire::state as wire;

/// How often to look for requests while a chat needs input. A second request does not change the row.
const INPUT_POLL: Duration = Duration::from_millis(250);

pub(crate) struct SessionChannel {
    services: Arc<Services>,
    pub(crate) handle: Session,
    name: String,
    state: Mutex<State>,
    /// Wakes the task that reads the session again. The task ends when this is dropped.
    stale: watch::Sender<()>,
    pub(super) overview: watch::Sender<Overview>,
}

/// What a chat's channel shows of its session.
#[derive(Default)]
pub(super) struct Overview {
    pub(super) title: String,
    pub(super) is_saved: bool,
    /// The bits for read and archived, of each chat.
    pub(super) flags: HashMap<ChatId, u32>,
}

struct State {
    /// Whether the session is in the store. A new one is not, until its first turn.
    is_saved: bool,
    row: SessionRow,
    /// Empty until the session is first read.
    chats: Vec<ChatOutline>,
    /// The state that the subscribers have.
    published: SessionState,
}

impl SessionChannel {
    /// Creates the channel without reading its session. `unsaved` holds the folders of a new session, and
    /// is `None` for a stored one.
    pub(super) fn new(
        services: &Arc<Services>,
        uri: &SessionUri,
        unsaved: Option<Vec<FolderUri>>,
    ) -> Arc<Self> {
        let is_saved = unsaved.is_none();
        let row = empty_row(uri, unsaved.unwrap_or_default());
        let (stale, stale_marks) = watch::channel(());
        let channel = Arc::new(Self {
            services: Arc::clone(services),
            handle: services.app.handles.session(uri.clone()),
            name: uri.to_string(),
            state: Mutex::new(State {
                is_saved,
                published: wire::session_state(&row),
                row,
                chats: Vec::new(),
            }),
            stale,
            overview: watch::Sender::default(),
        });
        tokio::spawn(follow(Arc::downgrade(&channel), stale_marks));
        channel
    }

    /// Makes the channel's task read the session again.
    pub(super) fn mark_stale(&self) {
        self.stale.send_replace(());
    }

    /// Reads the session, if that has not happened yet.
    pub(super) async fn load(&self) -> Result {
        self.loaded().await.map(drop)
    }

    /// Reads the session again, and publishes what has changed.
    pub(crate) async fn refresh(&self) -> Result {
        self.read(&mut *self.state.lock().await).await
    }

    pub(crate) fn is_saved(&self) -> bool {
        self.overview.borrow().is_saved
    }

    pub(super) async fn subscribe(
        self: &Arc<Self>,
        subscriber: Subscriber<'_>,
    ) -> Result<Box<RawValue>> {
        let mut state = self.state.lock().await;
        self.read(&mut state).await?;
        subscriber.join(&self.services.hub, &self.name, self, &state.published)
    }

    /// The subagent that has this id, or else the one that the call with the same name started. The editor
    /// looks for a subagent under the id of its call.
    pub(super) async fn find_subagent(&self, id: ChatId, call: &ToolCallId) -> Result<ChatId> {
        let mut state = self.loaded().await?;
        let find = |chats: &[ChatOutline]| {
            let is_of_call = |it: &&Chat| matches!(&it.origin, Some(ChatOrigin::Tool { tool_call_id, .. }) if tool_call_id == call);
            let mut chats = chats.iter().map(|it| &it.chat);
            chats
                .clone()
                .find(|it| it.id == id)
                .or_else(|| chats.find(is_of_call))
                .map(|it| it.id.clone())
        };
        if find(&state.chats).is_none() {
            self.read(&mut state).await?;
        }
        Ok(find(&state.chats).unwrap_or(id))
    }

    async fn loaded(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state.lock().await;
        if state.chats.is_empty() {
            self.read(&mut state).await?;
        }
        Ok(state)
    }

    async fn read(&self, state: &mut State) -> Result {
        let is_first = state.chats.is_empty();
        if state.is_saved {
            state.row = self.handle.row().await?;
            state.chats = self.handle.outlines(&state.chats).await?;
        } else if is_first {
            state.chats.push(ChatOutline {
                chat: empty_chat(&self.handle.default_chat()),
                flags: ChatFlags::default(),
            });
        }
        let mut current = wire::session_state(&state.row);
        let mut flags = HashMap::new();
        let mut requests = Vec::new();
        for outline @ ChatOutline { chat, .. } in &state.chats {
            let bits = wire::chat_flags(outline, &state.row);
            flags.insert(chat.id.clone(), bits);
            current.chats.push(wire::chat_summary(
                chat,
                bits,
                &current.title,
                self.services.is_read_only,
            ));
            if chat.activity == Activity::InputNeeded {
                let last = self
                    .handle
                    .chat(chat.id.clone())
                    .turns(TurnQuery::last(1))
                    .await?;
                requests.extend(
                    last.turns
                        .iter()
                        .flat_map(|turn| wire::input_requests(chat, turn)),
                );
            }
        }
        let requests: Vec<_> = requests
            .into_iter()
            .map(serde_json::from_value)
            .collect::<serde_json::Result<_>>()?;
        current.input_needed = (!requests.is_empty()).then_some(requests);
        current.active_clients = std::mem::take(&mut state.published.active_clients);

        for (action, audience) in differences(&state.published, &current)
            .into_iter()
            .filter(|_| !is_first)
        {
            self.services.hub.send(&self.name, &action, audience, None);
        }
        self.overview.send_replace(Overview {
            title: current.title.clone(),
            is_saved: state.is_saved,
            flags,
        });
        state.published = current;
        Ok(())
    }
}

async fn follow(channel: Weak<SessionChannel>, mut stale_marks: watch::Receiver<()>) {
    let mut wait = Duration::MAX;
    while !matches!(timeout(wait, stale_marks.changed()).await, Ok(Err(_))) {
        let Some(channel) = channel.upgrade() else {
            return;
        };
        let mut state = channel.state.lock().await;
        let failure = channel
            .read(&mut state)
            .await
            .err()
            .filter(|it| !it.is_not_found());
        if let Some(error) = &failure {
            tracing::warn!(session = channel.name, %error, "a session could not be read");
        }
        let is_due = failure.is_some() || state.row.status.activity == Activity::InputNeeded;
        wait = if is_due { INPUT_POLL } else { Duration::MAX };
    }
}

fn empty_row(uri: &SessionUri, working_directories: Vec<FolderUri>) -> SessionRow {
    let envelope = Envelope {
        session: uri.clone(),
        started_at: now(),
        modified_at: now(),
        external: false,
        registration: Registration::Explicit,
    };
    let payload = SessionPayload {
        working_directories,
        read: true,
        ..SessionPayload::default()
    };
    SessionRow::new(envelope, payload, RowHealth::Current)
}

/// A chat that has not been read, or is not stored yet.
pub(super) fn empty_chat(chat: &ChatHandle) -> Chat {
    let entry = ChatEntry {
        id: chat.id().clone(),
        ..ChatEntry::default_chat(StorageId::new(""))
    };
    Chat::at(
        now(),
        ChatRecord::new(chat.session().uri().clone(), entry, now()),
        Vec::new(),
    )
}
