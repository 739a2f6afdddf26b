//! Writing a kept transcript back.

use std::path::PathBuf;

use chatalog_domain::{
    Backing, ChatRecord, FolderUri, InvalidValue, Layer, Metadata, Problem, SessionUri, keys,
};
use chatalog_ports::{Candidate, Destination, Original, SourceRecord};
use serde::Serialize;

use super::transcripts::{TranscriptState, Transcripts, own_backing};
use crate::chats::originals::Kept;
use crate::store::ChatRef;
use crate::{Error, Result};

/// How to revive a chat.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ReviveOptions {
    workspace: Option<FolderUri>,
    earlier: usize,
}

/// What a revival wrote.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Revived {
    /// The session.
    pub session: SessionUri,
    /// The new files. There are none if the agent had them all.
    #[serde(serialize_with = "serialize_paths")]
    pub files: Vec<PathBuf>,
    /// Why the agent may still lack some of the chat's turns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
}

impl ReviveOptions {
    /// Writes the latest files for the session's own folder.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes this the session's folder, as for a session from another machine.
    pub fn workspace(mut self, folder: FolderUri) -> Self {
        self.workspace = Some(folder);
        self
    }

    /// Writes the transcript as it was this many versions before the one with the latest turn.
    pub fn earlier(mut self, versions: usize) -> Self {
        self.earlier = versions;
        self
    }
}

impl Transcripts {
    pub(crate) async fn revive(&self, chat: &ChatRef, options: ReviveOptions) -> Result<Revived> {
        // The lease keeps imports and queues away until every file is there.
        let lease = self
            .store
            .take_lease(&self.store.storage(chat).await?)
            .await?;
        let _lease = lease.ok_or_else(|| chat.busy())?;
        let (locked, record) = self.store.lock_chat(chat).await?;
        let destination = destination(&locked.record.metadata, options.workspace.clone());
        drop(locked);
        let rule = "this chat has no transcript of its own; that of a merged side is an earlier version of its session's";
        let backing = own_backing(&record).ok_or(InvalidValue::new(rule))?;
        let found = self.find(Some(backing)).await?;
        let mut originals = self.originals(&record, backing, options.earlier).await?;
        originals.retain(|it| found.has_owner(it) != Some(true));
        let wants_other = options.earlier > 0
            || self.state_of(&record, &found).await? == TranscriptState::Outdated;

        // A transcript that its agent has moved must not get a second copy in its old place.
        let present = found.candidate.filter(|_| !found.is_missing);
        let is_in_place = |it: &Candidate| {
            originals
                .iter()
                .any(|file| file.info.is_main && it.path.ends_with(&file.info.name))
        };
        let is_wanted = options.workspace.is_some() || present.as_ref().is_none_or(is_in_place);
        let mut files = Vec::new();
        let mut problems = Vec::new();
        let main = originals
            .last()
            .map(|it| it.role.clone())
            .unwrap_or_default();
        match found.reviver.filter(|_| !originals.is_empty()) {
            Some(reviver) if is_wanted => {
                // The next import then looks at this conversation again, however far the revival gets.
                let stale = SourceRecord::blank(backing.id.clone(), SourceRecord::STALE);
                self.import_cache
                    .record(&backing.provider, vec![stale].into())
                    .await?;
                files = reviver
                    .revive(originals, destination)
                    .await
                    .map_err(|problem| Error::NotRevived { problem })?;
            }
            None if present.is_none() => TranscriptState::Lost.require(chat)?,
            _ => {}
        }

        if let Some(path) = files.iter().find(|it| it.ends_with(&main)) {
            if options.earlier == 0 && self.lacks_last_turn(&record).await? {
                problems.push(Problem::new(
                    path,
                    "it lacks the last turns, of which no original was kept",
                ));
            }
        } else if let Some(present) = present.filter(|_| wants_other) {
            let cause = "it differs from the kept transcript. Move it away, and revive again";
            problems.push(Problem::new(present.path, cause));
        }

        let (mut locked, _) = self.store.lock_chat(chat).await?;
        if let Some(folder) = options.workspace {
            locked
                .record
                .metadata
                .set(Layer::Stored, &keys::WORKING_DIRECTORIES, &vec![folder])?;
        }
        if chat.id.is_default() {
            locked.record.metadata.note_source(false);
        }
        Box::pin(locked.save()).await?.require_listed()?;
        Ok(Revived {
            session: chat.session.clone(),
            files,
            problems,
        })
    }

    async fn lacks_last_turn(&self, record: &ChatRecord) -> Result<bool> {
        let kept = Kept::new(&self.chat_store, &record.entry.storage);
        let versions = kept.main_file().await?.unwrap_or_default().versions;
        let until = versions.iter().filter_map(|it| it.until).max();
        Ok(until.is_some() && kept.last_start().await? > until)
    }

    /// The files to write, with the main ones last, so that the agent never finds half a conversation.
    async fn originals(
        &self,
        record: &ChatRecord,
        backing: &Backing,
        earlier: usize,
    ) -> Result<Vec<Original>> {
        let kept = Kept::new(&self.chat_store, &record.entry.storage);
        let mut originals = kept.latest().await?;
        for original in &mut originals {
            // A fork keeps only the start of its source's file. Written alone, that would block the whole.
            if let Some(id) = original.info.owner.clone()
                && let Some(owner) = self
                    .store
                    .backed_by(Backing {
                        id,
                        ..backing.clone()
                    })
                    .await?
            {
                let whole = Kept::new(&self.chat_store, &self.store.storage(&owner).await?)
                    .latest()
                    .await?;
                if let Some(whole) = whole
                    .into_iter()
                    .find(|it| it.role == original.role && it.info.size >= original.info.size)
                {
                    (original.content, original.info.size) = (whole.content, whole.info.size);
                    original.info.name = whole.info.name;
                }
            }
        }
        if let Some(main) = originals.last_mut().filter(|_| earlier > 0) {
            let file = kept.file(&main.role).await?.unwrap_or_default();
            let missing = || {
                InvalidValue::new(match file.versions.len().saturating_sub(1) {
                    0 => "the transcript has no earlier version".to_owned(),
                    count => format!("the transcript's earlier versions go back only to {count}"),
                })
            };
            *main = kept.original(
                &file,
                file.best_first(kept.last_start().await?)
                    .nth(earlier)
                    .ok_or_else(missing)?,
            );
        }
        Ok(originals)
    }
}

fn destination(metadata: &Metadata, workspace: Option<FolderUri>) -> Destination {
    let name = keys::WORKING_DIRECTORIES.name();
    let texts = [Layer::Stored, Layer::Imported].map(|layer| metadata.text(layer, name));
    Destination {
        is_moved: workspace.is_some() || matches!(texts, [Some(set), Some(read)] if set != read),
        folder: workspace.or_else(|| metadata.get(&keys::WORKING_DIRECTORIES)?.into_iter().next()),
    }
}

fn serialize_paths<S: serde::Serializer>(
    paths: &[PathBuf],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|it| it.to_string_lossy()))
}
