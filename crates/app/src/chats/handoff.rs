//! Continuing a chat's work in an agent that does not have its conversation.

use std::path::Path;

use chatalog_domain::handoff::{self, Brief};
use chatalog_domain::{
    ChatId, ChatKind, FileEditSummary, InvalidValue, Metadata, ProviderId, ResumeCommand,
    SessionLink, SessionUri, StorageId, Title, Turn, TurnId, TurnOffset, keys, limits,
};
use chatalog_ports::TurnScope;

use super::Chats;
use crate::Result;
use crate::sessions::{NewSession, SessionUpdate};
use crate::store::{ChatRef, PAGE_BYTES};

impl Chats {
    /// The brief of a chat, without the turn `current`, whose message the brief is for.
    pub(crate) async fn brief(&self, chat: &ChatRef, current: Option<&TurnId>) -> Result<String> {
        let link = chat.link();
        let (entry, storage, further) = self.linked_chats(&link).await?;
        let mut brief = Brief::default();
        let add = |turn: &Turn| {
            if Some(&turn.id) != current {
                brief.add_turn(turn);
            }
        };
        self.visit_turns(&storage, add).await?;
        for subagent in further.iter().filter(|it| it.kind == ChatKind::Subagent) {
            self.visit_turns(&subagent.storage, |turn| brief.add_edits(turn))
                .await?;
        }
        for edit in self.items::<FileEditSummary>(chat).await? {
            brief.add_file(edit.file.path);
        }
        Ok(brief.finish(&self.listing.row(entry).await, &link))
    }

    async fn visit_turns(&self, storage: &StorageId, mut visit: impl FnMut(&Turn)) -> Result<()> {
        let mut next = Some(TurnOffset::default());
        while let Some(start) = next {
            let scope = TurnScope::From {
                start,
                bytes: PAGE_BYTES,
                may_split: false,
            };
            let page = self.store.read_chat(storage, scope).await?;
            page.turns.iter().for_each(|it| visit(&it.turn));
            next = page.next_page(scope);
        }
        Ok(())
    }

    /// The session that takes over from a chat, with its folders and its title.
    pub(crate) async fn successor(
        &self,
        chat: &ChatRef,
        provider: ProviderId,
    ) -> Result<NewSession> {
        let mut new = NewSession::new(provider).set(&keys::HANDOFF_FROM, &chat.link());
        let folders = self.folders(chat).await?;
        new = if folders.is_empty() {
            new.set(&keys::WORKSPACELESS, &true)
        } else {
            new.set(&keys::WORKING_DIRECTORIES, &folders)
        };
        let title = self.session_title(&chat.session).await?;
        Ok(title
            .iter()
            .fold(new, |new, title| new.set(&keys::TITLE, title)))
    }

    pub(crate) async fn handoff_command(
        &self,
        chat: &ChatRef,
        provider: &ProviderId,
        brief: &Path,
    ) -> Result<ResumeCommand> {
        let paths = brief.to_str().zip(brief.parent().and_then(Path::to_str));
        let (file, folder) = paths.ok_or(InvalidValue::new("a brief's path must be Unicode"))?;
        let title = self.session_title(&chat.session).await?;
        let title = title.map_or("an earlier session".to_owned(), |it| it.to_string());
        let prompt = handoff::pointer(&chat.link(), &title, file);
        Ok(ResumeCommand::start(
            &provider.clone().canonical(),
            &prompt,
            folder,
            self.folders(chat).await?.first(),
        )?)
    }

    async fn session_title(&self, session: &SessionUri) -> Result<Option<Title>> {
        Ok(self
            .listing
            .row(self.store.entry(session).await?)
            .await
            .title)
    }

    /// Notes in the `source`'s session that `successor` took over. A source that is gone is no error.
    pub(crate) async fn link_successor(
        &self,
        source: &SessionLink,
        successor: &SessionUri,
    ) -> Result<()> {
        let add = |metadata: &Metadata| {
            let mut all = metadata.get(&keys::HANDOFF_TO).unwrap_or_default();
            all.retain(|it| it != successor);
            all.push(successor.clone());
            all.drain(..all.len().saturating_sub(limits::HANDOFFS));
            Ok((SessionUpdate::new().set(&keys::HANDOFF_TO, &all), ()))
        };
        match self.sessions.modify(source.session(), add).await {
            Err(error) if error.is_missing_session() => Ok(()),
            saved => saved.map(drop),
        }
    }

    /// The brief of the chat whose work `chat` took over, if there is one.
    pub(crate) async fn inherited_brief(&self, chat: &ChatRef) -> Result<Option<String>> {
        let metadata = self.sessions.metadata(&chat.session).await?;
        let Some(source) = metadata
            .get(&keys::HANDOFF_FROM)
            .filter(|_| chat.id.is_default())
        else {
            return Ok(None);
        };
        let id = source.chat().cloned().unwrap_or_else(ChatId::default_chat);
        match self.brief(&ChatRef::new(source.session(), &id), None).await {
            Err(error) if error.is_missing_chat() => Ok(None),
            brief => brief.map(Some),
        }
    }
}
