//! The plain model: one session's state, and the changes that are all or nothing.

use std::fmt;

/// A title, value, prompt or id that is used once. A higher one was made later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Word(pub(super) u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ChatName {
    Default,
    Peer(Word),
    Subagent,
}

/// All that is known under one URI.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct State {
    pub(super) session: Option<Session>,
    /// The default chat's tombstone is that of the session.
    tombstones: Vec<ChatName>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Session {
    pub(super) title: Option<Word>,
    pub(super) note: Option<Word>,
    pub(super) is_archived: bool,
    pub(super) is_read: bool,
    pub(super) chats: Vec<Chat>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Chat {
    pub(super) name: ChatName,
    pub(super) title: Option<Word>,
    pub(super) turns: Vec<Word>,
}

/// What an agent has written of a conversation.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Transcript {
    pub(super) turns: Vec<Word>,
    pub(super) subagent_turns: Vec<Word>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    Create(Word),
    Rename(Word),
    Archive(bool),
    MarkRead(bool),
    Note(Option<Word>),
    Append(ChatName, Word),
    /// Keeps the turns up to this one.
    Truncate(ChatName, Option<Word>),
    AddChat(Word),
    Fork(ChatName, Word),
    MoveChat(ChatName, usize),
    RenameChat(ChatName, Word),
    RemoveChat(ChatName),
    Delete,
    Restore,
    Import(Transcript),
    /// The part of an import that brings one chat of a known session up to date.
    ImportChat(ChatName, Vec<Word>),
    /// The part of a creation that lifts a deleted session's tombstones.
    Admit,
}

impl State {
    /// The state after a change, or `None` if that has to be refused.
    pub(super) fn after(&self, change: &Change) -> Option<Self> {
        let mut next = self.clone();
        next.apply(change).map(|()| next)
    }

    pub(super) fn may_refuse(&self, change: &Change) -> bool {
        // Of two restorations at once, both can succeed.
        self.after(change).is_none() || *change == Change::Restore && self.tombstones.is_empty()
    }

    fn apply(&mut self, change: &Change) -> Option<()> {
        let is_deleted = self.tombstones.contains(&ChatName::Default);
        match change {
            Change::Create(_) if is_deleted => return None,
            Change::Create(title) => self.session.get_or_insert_default().title = Some(*title),
            Change::Delete => {
                self.session.take()?;
                self.tombstones.push(ChatName::Default);
            }
            Change::RemoveChat(name) => {
                self.session.as_mut()?.take_chat(*name)?;
                self.tombstones.push(*name);
            }
            Change::Admit if !is_deleted => {}
            Change::Admit | Change::Restore => self.tombstones.clear(),
            Change::Import(_) if is_deleted => {}
            Change::Import(transcript) => {
                self.session.get_or_insert_default();
                self.import_chat(ChatName::Default, &transcript.turns);
                self.import_chat(ChatName::Subagent, &transcript.subagent_turns);
            }
            Change::ImportChat(name, turns) => self.import_chat(*name, turns),
            edit => self.session.as_mut()?.edit(edit)?,
        }
        Some(())
    }

    fn import_chat(&mut self, name: ChatName, turns: &[Word]) {
        let is_wanted = !turns.is_empty() && !self.tombstones.contains(&name);
        if let Some(session) = self.session.as_mut().filter(|_| is_wanted) {
            if session.chat(name).is_none() {
                session.chats.push(Chat::new(name));
            }
            session.chat(name).unwrap().import(turns);
        }
    }
}

impl Session {
    fn edit(&mut self, change: &Change) -> Option<()> {
        match *change {
            Change::Rename(title) => self.title = Some(title),
            Change::Archive(is_archived) => self.is_archived = is_archived,
            Change::MarkRead(is_read) => self.is_read = is_read,
            Change::Note(note) => self.note = note,
            Change::Append(name, turn) => {
                self.chat(name)?.turns.push(turn);
                self.is_read = false;
            }
            Change::Truncate(name, None) => self.chat(name)?.turns.clear(),
            Change::Truncate(name, Some(last)) => {
                let turns = &mut self.chat(name)?.turns;
                turns.truncate(turns.iter().position(|it| *it == last)? + 1);
            }
            Change::AddChat(word) => {
                let (title, blank) = (Some(word), Chat::new(ChatName::Peer(word)));
                self.insert_peer(usize::MAX, Chat { title, ..blank });
            }
            Change::Fork(source, word) => {
                let (turns, blank) = (
                    self.chat(source)?.turns.clone(),
                    Chat::new(ChatName::Peer(word)),
                );
                turns.first()?;
                self.insert_peer(usize::MAX, Chat { turns, ..blank });
            }
            Change::MoveChat(name @ ChatName::Peer(_), position) => {
                let peer = self.take_chat(name)?;
                self.insert_peer(position, peer);
            }
            Change::RenameChat(name, title) => self.chat(name)?.title = Some(title),
            _ => return None,
        }
        Some(())
    }

    fn chat(&mut self, name: ChatName) -> Option<&mut Chat> {
        self.chats.iter_mut().find(|chat| chat.name == name)
    }

    fn take_chat(&mut self, name: ChatName) -> Option<Chat> {
        let at = self.chats.iter().position(|chat| chat.name == name);
        Some(self.chats.remove(at.filter(|at| *at > 0)?))
    }

    fn insert_peer(&mut self, position: usize, peer: Chat) {
        let is_peer = |chat: &&Chat| matches!(chat.name, ChatName::Peer(_));
        let peers = self.chats.iter().filter(is_peer).count();
        self.chats.insert(1 + position.min(peers), peer);
    }
}

impl Default for Session {
    fn default() -> Self {
        Self {
            title: None,
            note: None,
            is_archived: false,
            is_read: true,
            chats: vec![Chat::new(ChatName::Default)],
        }
    }
}

impl Chat {
    fn new(name: ChatName) -> Self {
        Self {
            name,
            title: None,
            turns: Vec::new(),
        }
    }

    /// Each new turn follows its predecessor in the transcript, and precedes those that began later.
    fn import(&mut self, turns: &[Word]) {
        let mut next = 0;
        for turn in turns {
            let known = self.turns.iter().position(|it| it == turn);
            next = 1 + known.unwrap_or_else(|| {
                let earlier = self.turns[next..].iter().take_while(|it| *it < turn);
                let at = next + earlier.count();
                self.turns.insert(at, *turn);
                at
            });
        }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "w{}", self.0)
    }
}

impl fmt::Debug for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for ChatName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::Peer(word) => word.fmt(f),
            Self::Subagent => f.write_str("helper"),
        }
    }
}
