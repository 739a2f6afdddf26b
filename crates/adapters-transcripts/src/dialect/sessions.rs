//! Grouping the chats that discovery finds into sessions.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::marker::PhantomData;

use chatalog_domain::Problem;
use chatalog_ports::SourceRecord;

use super::session_files::{Chats, SessionFiles};
use super::{ChatFiles, Header};
use crate::build::root_of;
use crate::incremental::reader_state::HeaderCache;
use crate::json::Object;
use crate::parse::copies::Copies;
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::scan::files::SourceFile;

/// The chats found so far.
pub(crate) struct Sessions {
    headers: HeaderCache<Header>,
    /// The chats that the agent knows by their ids, some of which are subagents.
    chats: BTreeMap<String, ChatFiles>,
    /// The subagents that were found within a session's folder, by that session and their own ids.
    subagents: BTreeMap<(String, String), ChatFiles>,
}

impl Sessions {
    pub(crate) fn new(known: &[SourceRecord]) -> Self {
        Self {
            headers: HeaderCache::from_records(known),
            chats: BTreeMap::new(),
            subagents: BTreeMap::new(),
        }
    }

    pub(crate) fn add(&mut self, chat: ChatFiles) {
        choose(self.chats.entry(chat.id.clone()), chat);
    }

    pub(crate) fn add_subagent(&mut self, session: &str, chat: ChatFiles) {
        choose(
            self.subagents.entry((session.to_owned(), chat.id.clone())),
            chat,
        );
    }

    /// Adds a chat with the header that `read` takes from `file`, and returns the chat's id. An unchanged
    /// file is not read again.
    pub(crate) fn add_with_header(
        &mut self,
        mut chat: ChatFiles,
        file: SourceFile,
        problems: &mut ReadProblems,
        read: impl FnOnce(&SourceFile) -> Result<Option<Header>, Problem>,
    ) -> Option<String> {
        let header = self
            .headers
            .take(&file)
            .map_or_else(|| read(&file), |it| Ok(Some(it)));
        let header = header
            .map_err(|it| problems.transient(it))
            .ok()?
            .unwrap_or_default();
        let id = header.id.clone().unwrap_or(chat.id);
        (chat.id, chat.header) = (id.clone(), Some((file, header)));
        self.add(chat);
        Some(id)
    }

    /// Adds a JSON Lines chat, with the header that `parse` finds among its first records.
    pub(crate) fn add_log(
        &mut self,
        chat: ChatFiles,
        problems: &mut ReadProblems,
        parse: impl FnMut(&Object<'_>) -> Option<Header>,
    ) {
        let file = chat.records.clone();
        self.add_with_header(chat, file, problems, |it| lines::header(it, parse));
    }

    /// Groups each chat with its subagents.
    pub(crate) fn finish<D>(self) -> Vec<(String, SessionFiles<D>)> {
        let header = |id: &str| Some(&self.chats.get(id)?.header.as_ref()?.1);
        let root = |id: &String| root_of(id, |id| header(id)?.parent.as_deref()).to_owned();
        let roots: Vec<_> = self
            .chats
            .keys()
            .chain(self.subagents.keys().map(|it| &it.0))
            .map(root)
            .collect();
        let superseded = self
            .chats
            .keys()
            .filter_map(|id| header(id)?.supersedes.clone().filter(|old| old != id));
        let superseded: Vec<_> = superseded.collect();

        let mut sessions = BTreeMap::<_, Chats>::new();
        let chats = self.chats.into_values().map(|it| (it, true));
        let chats = chats.chain(self.subagents.into_values().map(|it| (it, false)));
        for (root, (chat, can_be_main)) in roots.into_iter().zip(chats) {
            let is_main = can_be_main && root == chat.id;
            let session = sessions.entry(root).or_default();
            if is_main {
                session.main = Some(chat);
            } else {
                session.subagents.push(chat);
            }
        }
        for id in superseded {
            sessions.entry(id).and_modify(|it| it.is_superseded = true);
        }
        sessions
            .into_iter()
            .map(|(id, chats)| (id, SessionFiles(chats, PhantomData)))
            .collect()
    }
}

/// Adds `chat`, or chooses between it and a copy with the same id.
fn choose<K: Ord>(entry: Entry<'_, K, ChatFiles>, chat: ChatFiles) {
    match entry {
        Entry::Occupied(chosen) => {
            Copies::choose(chosen.into_mut(), chat, |it| (&it.records, &mut it.copies));
        }
        Entry::Vacant(place) => drop(place.insert(chat)),
    }
}
