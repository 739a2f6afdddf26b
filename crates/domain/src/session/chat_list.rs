//! The rules for a session's list of chats.

use serde::{Deserialize, Serialize};

use crate::{
    ChatEntry, ChatId, ChatKind, ChatOrigin, InvalidValue, Revision, SessionUri, ensure, limits,
};

/// A session's chats other than the default chat: peers in order, then subagents.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChatList {
    /// Increases each time the list is replaced.
    pub revision: Revision,
    /// The chats.
    pub entries: Vec<ChatEntry>,
}

impl ChatList {
    /// Finds a chat's entry.
    pub fn get(&self, chat: &ChatId) -> Option<&ChatEntry> {
        self.entries.iter().find(|entry| entry.id == *chat)
    }

    /// The peers, in order.
    pub fn peers(&self) -> impl Iterator<Item = &ChatEntry> {
        self.entries.iter().filter(|it| it.kind == ChatKind::Peer)
    }

    /// The chats to show: all except hidden chats and their subagents.
    pub fn into_visible(mut self, session: &SessionUri) -> Vec<ChatEntry> {
        let hidden = self.entries.iter().filter(|it| it.kind == ChatKind::Hidden);
        let hidden = hidden.flat_map(|it| self.with_subagents(session, &it.id));
        let hidden: Vec<_> = hidden.map(|it| it.id.clone()).collect();
        self.entries.retain(|it| !hidden.contains(&it.id));
        self.entries
    }

    /// Fails if the session already has the maximum number of peers.
    pub fn check_room(&self) -> Result<(), InvalidValue> {
        let has_room = (self.peers().count() as u64) < limits::PEER_CHATS;
        ensure(has_room, "a session has at most 1,000 peer chats")
    }

    /// Replaces the chat's entry, or adds the entry after the others of its kind.
    pub fn put(&mut self, entry: ChatEntry) {
        self.entries
            .retain(|it| it.id != entry.id || it.kind == entry.kind);
        if let Some(known) = self.entries.iter_mut().find(|it| it.id == entry.id) {
            *known = entry;
        } else {
            let at = self.entries.partition_point(|it| it.kind <= entry.kind);
            self.entries.insert(at, entry);
        }
    }

    /// Moves a peer to `position` among the peers, from 0. A position past the end means last.
    pub fn move_peer(&mut self, chat: &ChatId, position: usize) -> Result<(), InvalidValue> {
        let from = self.peers().position(|peer| peer.id == *chat);
        let from = from.ok_or(InvalidValue::new("only a peer chat can be moved"))?;
        let entry = self.entries.remove(from);
        self.entries
            .insert(position.min(self.peers().count()), entry);
        Ok(())
    }

    /// A chat's entry, followed by the entries of its subagents at every depth.
    pub fn with_subagents(&self, session: &SessionUri, chat: &ChatId) -> Vec<&ChatEntry> {
        let mut tree: Vec<_> = self.get(chat).into_iter().collect();
        let mut next = 0;
        while let Some(parent) = tree.get(next).map(|entry| session.chat(&entry.id)) {
            let is_child = |entry: &&ChatEntry| matches!(&entry.origin, Some(ChatOrigin::Tool { chat, .. }) if *chat == parent);
            let children = self.entries.iter().filter(is_child);
            tree.extend(children.filter(|it| it.kind == ChatKind::Subagent && it.id != *chat));
            next += 1;
        }
        tree
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{StorageId, ToolCallId};

    /// Lower case letters are peers, and upper case ones subagents.
    fn entry(id: char) -> ChatEntry {
        let kind = if id.is_lowercase() {
            ChatKind::Peer
        } else {
            ChatKind::Subagent
        };
        ChatEntry::new(id.to_string().parse().unwrap(), kind, StorageId::new(id))
    }

    fn list(ids: &str) -> ChatList {
        let mut list = ChatList::default();
        ids.chars().for_each(|id| list.put(entry(id)));
        list
    }

    fn ids<'a>(entries: impl IntoIterator<Item = &'a ChatEntry>) -> String {
        entries.into_iter().map(|it| it.id.as_str()).collect()
    }

    #[test]
    fn peers_come_before_subagents_and_an_update_keeps_its_place() {
        assert_eq!(ids(&list("XaYba").entries), "abXY");
    }

    #[test]
    fn only_peers_move_and_only_among_peers() {
        for (chat, position, expected) in [('c', 0, "cabX"), ('a', 1, "bacX"), ('a', 9, "bcaX")] {
            let mut list = list("abcX");
            list.move_peer(&entry(chat).id, position).unwrap();
            assert_eq!(ids(&list.entries), expected);
        }
        assert!(list("aX").move_peer(&entry('X').id, 0).is_err());
    }

    #[test]
    fn the_number_of_peers_is_limited() {
        let mut list = list("X");
        list.entries.extend(vec![entry('a'); 999]);
        assert!(list.check_room().is_ok());
        list.entries.push(entry('a'));
        assert!(list.check_room().is_err());
    }

    #[test]
    fn subagents_are_found_at_every_depth_even_in_a_cycle() {
        let session: SessionUri = "a:/b".parse().unwrap();
        let mut list = list("aXYZ");
        for (child, parent) in [(1, 'a'), (2, 'X'), (3, 'Z')] {
            list.entries[child].origin = Some(ChatOrigin::Tool {
                chat: session.chat(&entry(parent).id),
                tool_call_id: ToolCallId::new("call"),
            });
        }
        assert_eq!(ids(list.with_subagents(&session, &entry('a').id)), "aXY");
        assert_eq!(ids(list.with_subagents(&session, &entry('Z').id)), "Z");
    }
}
