//! Presenting a session's batches as one file for each key, which is fetched only where it is read.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::Problem;
use chatalog_domain::sdk::claude::TranscriptKey;
use chatalog_domain::sdk::{Batch, Purpose};
use chatalog_ports::{Content, EntryFile};
use tokio::sync::Mutex;

use super::log::Log;

struct Lines {
    log: Log,
    /// Each batch, with the offset of its end.
    batches: Vec<(Batch, u64)>,
    /// The index and bytes of the batch that was read last. A reader takes a batch in many pieces.
    cached: Mutex<Option<(usize, Vec<u8>)>>,
}

pub(super) fn entry_files(log: &Log, batches: Vec<Batch>) -> Vec<EntryFile> {
    let mut by_subpath = BTreeMap::<_, Vec<_>>::new();
    for batch in batches {
        if let Purpose::ClaudeEntries { subpath, .. } = &batch.purpose {
            by_subpath.entry(subpath.clone()).or_default().push(batch);
        }
    }
    by_subpath
        .into_values()
        .filter_map(|it| entry_file(log, it))
        .collect()
}

fn entry_file(log: &Log, batches: Vec<Batch>) -> Option<EntryFile> {
    let last = batches.last()?;
    let key = TranscriptKey::of(last)?;
    let modified = last.at;
    let mut size = 0;
    let mut metadata = None;
    let mut placed = Vec::new();
    for batch in batches {
        if let Purpose::ClaudeEntries {
            metadata: Some(index),
            ..
        } = batch.purpose
        {
            let end_of = |count| size + batch.sizes.iter().take(count).sum::<usize>() as u64;
            metadata = Some(end_of(index)..end_of(index.saturating_add(1)));
        }
        size += batch.size();
        placed.push((batch, size));
    }
    let lines = Lines {
        log: log.clone(),
        batches: placed,
        cached: Mutex::default(),
    };
    Some(EntryFile {
        key,
        size,
        modified,
        metadata,
        content: Arc::new(lines),
    })
}

#[async_trait]
impl Content for Lines {
    async fn read(&self, bytes: Range<u64>) -> Result<Vec<u8>, Problem> {
        let problem =
            |error: crate::Error| Problem::new(self.log.session.to_string(), error.with_cause());
        let mut cached = self.cached.lock().await;
        let mut read = Vec::new();
        let mut from = bytes.start;
        while from < bytes.end {
            let index = self.batches.partition_point(|(_, end)| *end <= from);
            let (batch, end) = self
                .batches
                .get(index)
                .ok_or_else(|| problem(self.log.damaged()))?;
            let content = if let Some((_, content)) = cached.take().filter(|it| it.0 == index) {
                content
            } else {
                let [content, _] = self.log.item(batch).await.map_err(problem)?.contents;
                content.unwrap_or_default()
            };
            let (start, until) = (end - batch.size(), bytes.end.min(*end));
            read.extend(content.read(from - start..until - start).await?);
            (*cached, from) = (Some((index, content)), until);
        }
        Ok(read)
    }
}

impl fmt::Debug for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lines({})", self.log.session)
    }
}
