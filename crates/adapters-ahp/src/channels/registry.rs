//! Finding the channel that a client names, and keeping one of each open.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use ahp_types::ROOT_RESOURCE_URI;
use ahp_types::errors::ahp_error_codes::{
    PROVIDER_NOT_FOUND, SESSION_ALREADY_EXISTS, SESSION_NOT_FOUND,
};
use chatalog_app::{ChangeFeed, Error, SessionEvent};
use chatalog_domain::{ChatId, ChatUri, FolderUri, ListQuery, SessionLink, SessionUri, ToolCallId};

use super::channel::Channel;
use super::chat::ChatChannel;
use super::root::Root;
use super::session::SessionChannel;
use crate::error::{Result, RpcError};
use crate::limits;
use crate::services::Services;

/// The scheme of the specification's session URIs, which do not name the provider.
pub(crate) const SPEC_SESSION: &str = "ahp-session";

pub(crate) struct Channels {
    pub(crate) services: Arc<Services>,
    root: Arc<Root>,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    sessions: HashMap<SessionUri, Weak<SessionChannel>>,
    chats: HashMap<SessionLink, Weak<ChatChannel>>,
    /// The sessions that have had no turn, oldest first. Nothing else holds them.
    unsaved: VecDeque<Arc<SessionChannel>>,
    /// The chats that clients created under URIs that do not name a session.
    chat_names: HashMap<String, SessionLink>,
}

impl Channels {
    pub(crate) async fn new(services: Services) -> chatalog_app::Result<Self> {
        let services = Arc::new(services);
        let root = Arc::new(Root::open(Arc::clone(&services)).await?);
        Ok(Self {
            services,
            root,
            open: Mutex::default(),
        })
    }

    pub(crate) async fn find(&self, name: &str) -> Result<Channel> {
        Ok(match name {
            ROOT_RESOURCE_URI => Channel::Root(Arc::clone(&self.root)),
            _ if name.starts_with("ahp-chat:") => Channel::Chat(self.chat(name).await?),
            _ => Channel::Session(self.session(name).await?),
        })
    }

    /// Whether a channel still exists. It can be open for a while after its deletion.
    pub(crate) async fn exists(&self, name: &str) -> bool {
        let read = async {
            match self.find(name).await? {
                Channel::Session(session) => session.refresh().await,
                Channel::Chat(chat) if chat.session.is_saved() => {
                    Ok(chat.handle.draft().await.map(drop)?)
                }
                _ => Ok(()),
            }
        };
        !read.await.is_err_and(|error| error.is_not_found())
    }

    pub(crate) async fn session(&self, name: &str) -> Result<Arc<SessionChannel>> {
        self.session_by_uri(name.parse().map_err(|_| not_found(name))?)
            .await
    }

    pub(crate) async fn chat(&self, name: &str) -> Result<Arc<ChatChannel>> {
        let link = name.parse::<ChatUri>().and_then(|it| it.link()).ok();
        let link = link
            .or_else(|| self.open().chat_names.get(name).cloned())
            .ok_or_else(|| not_found(name))?;
        let session = self.session_by_uri(link.session().clone()).await?;
        let mut id = link.chat().cloned().unwrap_or_else(ChatId::default_chat);
        if let Some(call) = id.subagent_name().map(ToolCallId::new) {
            id = session.find_subagent(id, &call).await?;
        }
        let handle = session.handle.chat(id);
        let chat = shared(&mut self.open().chats, handle.link(), || {
            ChatChannel::new(&self.services, session, handle)
        });
        chat.load().await?;
        Ok(chat)
    }

    /// Lets clients find a chat under the URI that its creator chose, until the server stops.
    pub(crate) fn name_chat(&self, name: String, chat: SessionLink) {
        self.open().chat_names.insert(name, chat);
    }

    /// Opens a session that is stored only with its first turn.
    pub(crate) async fn create_session(
        &self,
        uri: SessionUri,
        folders: Vec<FolderUri>,
    ) -> Result<Arc<SessionChannel>> {
        if !self.root.has_agent(uri.provider()) {
            return Err(RpcError::new(
                PROVIDER_NOT_FOUND,
                format!("the provider `{}` has no agent", uri.provider()),
            ));
        }
        let taken = || {
            RpcError::new(
                SESSION_ALREADY_EXISTS,
                format!("{uri} exists, or was deleted"),
            )
        };
        match self.services.app.handles.session(uri.clone()).row().await {
            Err(Error::SessionNotFound { .. }) => {}
            Err(error @ Error::Store(_)) => return Err(error.into()),
            _ => return Err(taken()),
        }
        let mut open = self.open();
        open.unsaved.retain(|it| !it.is_saved());
        if open.unsaved.iter().any(|it| *it.handle.uri() == uri) {
            return Err(taken());
        }
        let session = SessionChannel::new(&self.services, &uri, Some(folders));
        open.chats.retain(|link, _| *link.session() != uri);
        open.sessions.insert(uri, Arc::downgrade(&session));
        open.unsaved.push_back(Arc::clone(&session));
        if open.unsaved.len() > limits::UNSAVED_SESSIONS {
            open.unsaved.pop_front();
        }
        Ok(session)
    }

    /// Stops holding a session that was disposed. A session that was never stored can no longer be found.
    pub(crate) fn discard_session(&self, session: &SessionChannel) {
        let uri = session.handle.uri();
        let mut open = self.open();
        open.unsaved.retain(|it| it.handle.uri() != uri);
        if !session.is_saved() {
            open.sessions.remove(uri);
        }
    }

    /// Takes a client out of the active clients of one session, or of all.
    pub(crate) async fn remove_client(&self, client: &str, session: Option<&SessionUri>) {
        let is_meant = |uri: &SessionUri| session.is_none_or(|it| it == uri);
        let sessions: Vec<_> = self
            .open()
            .sessions
            .iter()
            .filter(|(uri, _)| is_meant(uri))
            .filter_map(|(_, it)| it.upgrade())
            .collect();
        for session in sessions {
            session.remove_client(client).await;
        }
    }

    /// Forwards the changes to the list, whichever process makes them.
    pub(crate) async fn follow(&self, mut feed: ChangeFeed) -> Infallible {
        loop {
            if let Err(error) = self.forward(&mut feed).await {
                tracing::warn!(%error, "the list could not be followed");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }

    async fn forward(&self, feed: &mut ChangeFeed) -> chatalog_app::Result<()> {
        let rows = match feed.next().await? {
            SessionEvent::Added(row) => vec![*row],
            SessionEvent::Changed(row) => {
                self.root.session_changed(&row);
                self.mark_stale(&row.session);
                Vec::new()
            }
            SessionEvent::Removed { session, .. } => {
                self.root.session_removed(&session);
                Vec::new()
            }
            _ => {
                self.services
                    .app
                    .listing
                    .list(ListQuery::new().include_archived().all())
                    .await?
                    .sessions
            }
        };
        for row in rows {
            self.root.session_added(&row);
            self.mark_stale(&row.session);
        }
        // A large import gives many events at once, and connections must get their turn.
        tokio::task::yield_now().await;
        Ok(())
    }

    fn mark_stale(&self, uri: &SessionUri) {
        if let Some(session) = self.open().sessions.get(uri).and_then(Weak::upgrade) {
            session.mark_stale();
        }
    }

    async fn session_by_uri(&self, mut uri: SessionUri) -> Result<Arc<SessionChannel>> {
        if uri.provider().as_str() == SPEC_SESSION {
            let unsaved = self
                .open()
                .unsaved
                .iter()
                .map(|it| it.handle.uri())
                .find(|it| it.id() == uri.id())
                .cloned();
            let found = match unsaved {
                Some(found) => found,
                None => self
                    .services
                    .app
                    .listing
                    .resolve(uri.id().as_str())
                    .await?
                    .session()
                    .clone(),
            };
            if found.id() != uri.id() {
                return Err(not_found(&uri.to_string()));
            }
            uri = found;
        }
        let session = shared(&mut self.open().sessions, uri.clone(), || {
            SessionChannel::new(&self.services, &uri, None)
        });
        session.load().await?;
        Ok(session)
    }

    fn open(&self) -> MutexGuard<'_, Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The channel that is open under `key`, or else a new one.
fn shared<K: Eq + Hash, T>(
    open: &mut HashMap<K, Weak<T>>,
    key: K,
    new: impl FnOnce() -> Arc<T>,
) -> Arc<T> {
    open.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
        open.retain(|_, it| it.strong_count() > 0);
        let channel = new();
        open.insert(key, Arc::downgrade(&channel));
        channel
    })
}

fn not_found(name: &str) -> RpcError {
    RpcError::new(
        SESSION_NOT_FOUND,
        format!("`{name}` names no session or chat"),
    )
}
