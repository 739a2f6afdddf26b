//! The places in which discovery has found a conversation.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::listing::Composer;
use super::store::Store;
use super::transcripts::TranscriptFile;

/// The conversations that were found, by id.
pub(super) type Conversations = BTreeMap<String, Conversation>;

/// The places that have a conversation, the most complete first.
#[derive(Default, Hash)]
pub(super) struct Conversation {
    pub(super) parent: Option<String>,
    pub(super) editor: Option<(PathBuf, Composer)>,
    pub(super) stores: Vec<Store>,
    pub(super) transcript: Option<TranscriptFile>,
}

impl Conversation {
    pub(super) fn add_composer(&mut self, database: &Path, composer: Composer) {
        self.parent = composer.parent.clone().or(self.parent.take());
        self.editor.get_or_insert((database.to_owned(), composer));
    }

    /// Resuming in another folder starts an empty store under the same id, so the largest comes first.
    pub(super) fn add_store(&mut self, store: Store) {
        self.stores.push(store);
        self.stores
            .sort_by_key(|it| Reverse(it.database.with_log().size));
    }

    pub(super) fn add_transcript(&mut self, transcript: TranscriptFile) {
        self.parent = transcript.parent().or(self.parent.take());
        match &mut self.transcript {
            Some(chosen) => chosen.choose(transcript),
            None => self.transcript = Some(transcript),
        }
    }
}
