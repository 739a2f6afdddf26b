//! What clients change in a session.

use ahp_types::state::SessionActiveClient;
use chatalog_app::{ChatHandle, NewSession, Prompt, Sent};
use chatalog_domain::{ChatFlags, ChatId, SessionRow, keys};
use serde_json::json;

use super::{SessionChannel, State};
use crate::error::{Result, require};
use crate::hub::{Audience, Dispatch};
use crate::wire::actions::{ClientAction, unsupported};
use crate::wire::state::{ARCHIVED, READ, with_flag};

impl SessionChannel {
    pub(crate) async fn dispatch(&self, action: ClientAction, dispatch: &Dispatch) -> Result {
        let mut state = self.loaded().await?;
        let sender = dispatch.origin.client_id.as_str();
        match action {
            ClientAction::Rename(it) => {
                self.set_title(&mut state, &it.title).await?;
                state.published.title = it.title;
            }
            ClientAction::MarkSessionRead(it) => {
                if state.is_saved {
                    self.handle.set(&keys::READ, &it.is_read).await?;
                }
                state.row.unread = !it.is_read;
                state.published.status = with_flag(state.published.status, READ, it.is_read);
            }
            ClientAction::ArchiveSession(it) => {
                if state.is_saved {
                    self.handle.set(&keys::ARCHIVED, &it.is_archived).await?;
                }
                state.row.status.archived = it.is_archived;
                state.published.status =
                    with_flag(state.published.status, ARCHIVED, it.is_archived);
            }
            ClientAction::SetActiveClient(it) => {
                require(
                    it.active_client.client_id == sender,
                    "a client can make only itself active",
                )?;
                state.set_client(it.active_client);
            }
            ClientAction::RemoveActiveClient(it) => {
                require(it.client_id == sender, "a client can remove only itself")?;
                state
                    .published
                    .active_clients
                    .retain(|it| it.client_id != sender);
            }
            _ => return Err(unsupported()),
        }
        self.services.hub.echo(&self.name, dispatch, Audience::All);
        self.mark_stale();
        Ok(())
    }

    /// Makes the creator of a new session active in it.
    pub(crate) async fn add_client(&self, client: SessionActiveClient) {
        self.state.lock().await.set_client(client);
    }

    pub(crate) async fn remove_client(&self, id: &str) {
        let clients = &mut self.state.lock().await.published.active_clients;
        if clients.extract_if(.., |it| it.client_id == id).count() > 0 {
            let action = json!({"type": "session/activeClientRemoved", "clientId": id});
            self.services.hub.publish(&self.name, &action);
        }
    }

    /// Renames a chat. The default chat's title is the session's.
    pub(crate) async fn rename_chat(&self, chat: &ChatHandle, title: &str) -> Result {
        let mut state = self.loaded().await?;
        if chat.id().is_default() {
            self.set_title(&mut state, title).await?;
        } else {
            chat.rename(title).await?;
        }
        self.read_with(&mut state, chat.id()).await
    }

    pub(crate) async fn change_flags(
        &self,
        chat: &ChatHandle,
        change: impl FnOnce(&mut ChatFlags),
    ) -> Result {
        let mut state = self.loaded().await?;
        require(state.is_saved, "the session has had no turn yet")?;
        let outline = state.chats.iter().find(|it| it.chat.id == *chat.id());
        let mut flags = outline.map(|it| it.flags).unwrap_or_default();
        change(&mut flags);
        chat.set_flags(flags).await?;
        self.read_with(&mut state, chat.id()).await
    }

    /// Stores a new session, and sends its first message.
    pub(crate) async fn start(&self, prompt: Prompt) -> chatalog_app::Result<Sent> {
        let mut state = self.state.lock().await;
        let SessionRow {
            session,
            title,
            working_directories,
            status,
            ..
        } = &state.row;
        let mut new = NewSession::new(session.provider().clone()).own_id(session.id().clone());
        if !working_directories.is_empty() {
            new = new.set(&keys::WORKING_DIRECTORIES, working_directories);
        }
        if let Some(title) = title {
            new = new.set(&keys::TITLE, title);
        }
        if status.archived {
            new = new.set(&keys::ARCHIVED, &true);
        }
        let sent = self.services.app.handles.start_session(new, prompt).await?;
        state.is_saved = true;
        self.overview.send_modify(|it| it.is_saved = true);
        self.mark_stale();
        Ok(sent)
    }

    async fn set_title(&self, state: &mut State, title: &str) -> Result {
        let title = title.parse()?;
        if state.is_saved {
            self.handle.set(&keys::TITLE, &title).await?;
        }
        state.row.title = Some(title);
        Ok(())
    }

    /// Like [`read`](Self::read), and reads this chat even if it is an idle subagent.
    async fn read_with(&self, state: &mut State, chat: &ChatId) -> Result {
        state
            .chats
            .retain(|it| !(it.chat.id.is_subagent() && it.chat.id == *chat));
        self.read(state).await
    }
}

impl State {
    fn set_client(&mut self, client: SessionActiveClient) {
        let clients = &mut self.published.active_clients;
        match clients
            .iter_mut()
            .find(|it| it.client_id == client.client_id)
        {
            Some(known) => *known = client,
            None => clients.push(client),
        }
    }
}
