//! A data directory with one file of each kind, for a fault to hit.

use std::path::PathBuf;

use crate::faults::contents::{self, Contents, WORD};
use crate::sandbox::Sandbox;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Catalog,
    Session,
    Peer,
    Index,
    Ledger,
}

impl Part {
    pub(super) const ALL: [Self; 5] = [
        Self::Catalog,
        Self::Session,
        Self::Peer,
        Self::Index,
        Self::Ledger,
    ];
}

/// The sessions `hurt`, which has a peer, and `other`. A third was deleted. Each of their
/// databases has a folder to itself, and the index has yet to learn of the last write.
pub(super) struct Scene {
    pub(super) sandbox: Sandbox,
    pub(super) contents: Contents,
    session: PathBuf,
    peer: PathBuf,
    pub(super) peer_link: String,
}

impl Scene {
    pub(super) fn new() -> Self {
        let sandbox = Sandbox::with_imported("hurt", &[WORD, "More"]);
        let session = sandbox.databases().remove(0);
        let fork = sandbox.json(&["chat", "fork", "hurt"]);
        let peer = sandbox.databases().into_iter().find(|it| *it != session);
        for id in ["other", "deleted"] {
            sandbox.write_session(id, &[WORD]);
        }
        sandbox.all_ok(&["import", "delete deleted --yes", "rename hurt Mine"]);
        Self {
            contents: contents::read(&sandbox),
            sandbox,
            session,
            peer: peer.unwrap(),
            peer_link: fork["openLink"].as_str().unwrap().to_owned(),
        }
    }

    pub(super) fn path(&self, part: Part) -> PathBuf {
        match part {
            Part::Catalog => self.sandbox.data().join("agent-host.db"),
            Part::Session => self.session.clone(),
            Part::Peer => self.peer.clone(),
            Part::Index => self.sandbox.data().join("search.db"),
            Part::Ledger => self.sandbox.data().join("deletions.jsonl"),
        }
    }

    pub(super) fn command_that_writes(&self, part: Part) -> String {
        match part {
            Part::Catalog | Part::Session => "rename hurt New".to_owned(),
            Part::Peer => format!("chat rename {} New", self.peer_link),
            Part::Index => format!("search {WORD}"),
            Part::Ledger => "delete hurt --yes".to_owned(),
        }
    }
}
