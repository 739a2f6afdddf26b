//! What every build must show after the writes that were acknowledged.

/// The sessions in the order of their titles, which are all different.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Model(pub(super) Vec<Session>);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Session {
    pub(super) uri: String,
    pub(super) title: String,
    pub(super) read: bool,
    pub(super) archived: bool,
    pub(super) peers: Vec<Peer>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Peer {
    pub(super) id: String,
    pub(super) title: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Create,
    Rename,
    ToggleRead,
    ToggleArchived,
    Delete,
    AddPeer,
    RenamePeer,
    MovePeer,
    RemovePeer,
}

pub(crate) const KINDS: [Kind; 9] = [
    Kind::Create,
    Kind::Rename,
    Kind::ToggleRead,
    Kind::ToggleArchived,
    Kind::Delete,
    Kind::AddPeer,
    Kind::RenamePeer,
    Kind::MovePeer,
    Kind::RemovePeer,
];

/// One write, which any build can make.
#[derive(Debug, Clone)]
pub(crate) struct Write {
    pub(super) kind: Kind,
    /// Its target as it was before, or the session to create.
    pub(super) session: Session,
    pub(super) peer: Peer,
    /// Where a peer moves to.
    pub(super) place: usize,
    pub(super) title: String,
}

/// What an older build asks in the session or chat that it gives this id, and so its first title.
pub(super) fn prompt(id: &str) -> String {
    format!("About {id}")
}

impl Model {
    pub(super) fn of(sessions: impl IntoIterator<Item = Session>) -> Self {
        let mut sessions: Vec<_> = sessions.into_iter().collect();
        sessions.sort_by(|a, b| a.title.cmp(&b.title));
        Self(sessions)
    }

    pub(super) fn after(&self, write: &Write) -> Self {
        let mut session = write.session.clone();
        let at = session.peers.iter().position(|it| *it == write.peer);
        match write.kind {
            Kind::Create | Kind::Delete => {}
            Kind::Rename => session.title.clone_from(&write.title),
            Kind::ToggleRead => session.read ^= true,
            Kind::ToggleArchived => session.archived ^= true,
            Kind::AddPeer => session.peers.push(write.peer.clone()),
            Kind::RenamePeer => session.peers[at.unwrap()].title.clone_from(&write.title),
            Kind::RemovePeer => drop(session.peers.remove(at.unwrap())),
            Kind::MovePeer => {
                let peer = session.peers.remove(at.unwrap());
                session.peers.insert(write.place, peer);
            }
        }
        let others = self.0.iter().filter(|it| it.uri != session.uri).cloned();
        Self::of(others.chain((write.kind != Kind::Delete).then(|| session.clone())))
    }
}

impl Write {
    /// The request to an older build.
    pub(super) fn request(&self) -> Vec<String> {
        let (session, peer, title) = (&self.session, &*self.peer.id, &*self.title);
        let (uri, place) = (&*session.uri, self.place.to_string());
        let flipped = |flag| if flag { "" } else { "true" };
        owned(match self.kind {
            Kind::Create => vec!["create", uri],
            Kind::Rename => vec!["rename", uri, title],
            Kind::ToggleRead => vec!["flag", uri, "isRead", flipped(session.read)],
            Kind::ToggleArchived => vec!["flag", uri, "isArchived", flipped(session.archived)],
            Kind::Delete => vec!["delete", uri],
            Kind::AddPeer => vec!["add-peer", uri, peer],
            Kind::RenamePeer => vec!["rename-peer", uri, peer, title],
            Kind::MovePeer => vec!["move-peer", uri, peer, &place],
            Kind::RemovePeer => vec!["remove-peer", uri, peer],
        })
    }

    /// Chatalog's arguments.
    pub(crate) fn arguments(&self) -> Vec<String> {
        let (session, peer, title) = (&self.session, &*self.peer.id, &*self.title);
        let (uri, place) = (&*session.uri, (self.place + 1).to_string());
        let mut words = match self.kind {
            Kind::Create => vec!["create", "--provider", "claude", "--title", &session.title],
            Kind::Rename => vec!["rename", uri, title],
            Kind::ToggleRead if session.read => vec!["mark-unread", uri],
            Kind::ToggleRead => vec!["mark-read", uri],
            Kind::ToggleArchived if session.archived => vec!["unarchive", uri],
            Kind::ToggleArchived => vec!["archive", uri],
            Kind::Delete => vec!["delete", uri, "--yes"],
            Kind::AddPeer => vec!["chat", "add", uri, "--title", &self.peer.title],
            Kind::RenamePeer => vec!["chat", "rename", uri, title, "--chat", peer],
            Kind::MovePeer => vec!["chat", "move", uri, &place, "--chat", peer],
            Kind::RemovePeer => vec!["chat", "remove", uri, "--chat", peer, "--yes"],
        };
        words.push("--json");
        owned(words)
    }

    /// Takes from `shown` what Chatalog chose for a session or peer that this write made.
    pub(super) fn learn(&mut self, shown: &Model) {
        let found = shown.0.iter().find(|it| it.title == self.session.title);
        match (self.kind, found) {
            (Kind::Create, Some(made)) => self.made(&made.uri),
            (Kind::AddPeer, Some(Session { peers, .. })) => {
                self.made(peers.last().map_or("", |it| &it.id));
            }
            _ => {}
        }
    }

    /// Notes the name that Chatalog gave to what this write made. Its own sessions start as read.
    pub(super) fn made(&mut self, name: &str) {
        match self.kind {
            Kind::Create => (self.session.uri, self.session.read) = (name.to_owned(), true),
            Kind::AddPeer => name.clone_into(&mut self.peer.id),
            _ => {}
        }
    }
}

/// Seeded choices.
pub(super) struct Dice(pub(super) usize);

impl Dice {
    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.0 = (self.0.wrapping_mul(1_103_515_245).wrapping_add(12_345)) & 0x7fff_ffff;
        (self.0 >> 8) % bound
    }

    pub(super) fn shuffled<T, const N: usize>(&mut self, mut all: [T; N]) -> [T; N] {
        (1..N).rev().for_each(|at| all.swap(at, self.below(at + 1)));
        all
    }

    /// A write of this kind, or one that prepares for it if the model has no fitting target.
    /// Peers are changed where there are most, and the session with the fewest is deleted.
    pub(super) fn write(&mut self, kind: Kind, model: &Model) -> Write {
        let (id, sessions) = (format!("n{}", self.below(1 << 23)), &model.0);
        let target = match kind {
            Kind::Create => Some(Session {
                uri: format!("claude:/{id}"),
                title: prompt(&id),
                ..Session::default()
            }),
            _ if sessions.is_empty() => None,
            Kind::Rename | Kind::ToggleRead | Kind::ToggleArchived => {
                Some(sessions[self.below(sessions.len())].clone())
            }
            Kind::Delete if sessions.len() < 2 => None,
            Kind::Delete => sessions.iter().min_by_key(|it| it.peers.len()).cloned(),
            _ => sessions.iter().max_by_key(|it| it.peers.len()).cloned(),
        };
        let Some(session) = target else {
            return self.write(Kind::Create, model);
        };
        let (mut place, count) = (0, session.peers.len());
        let peer = match kind {
            Kind::RenamePeer | Kind::MovePeer | Kind::RemovePeer if count < 2 => {
                return self.write(Kind::AddPeer, model);
            }
            Kind::RenamePeer | Kind::MovePeer | Kind::RemovePeer => {
                let at = self.below(count);
                place = (at + 1 + self.below(count - 1)) % count;
                session.peers[at].clone()
            }
            _ => Peer {
                title: prompt(&id),
                id: id.clone(),
            },
        };
        Write {
            kind,
            session,
            peer,
            place,
            title: format!("\"Café\" {id} 🚀"),
        }
    }
}

fn owned(words: Vec<&str>) -> Vec<String> {
    words.into_iter().map(str::to_owned).collect()
}

pub(crate) fn borrowed(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}
