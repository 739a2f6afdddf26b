//! Reading the bytes of a file that is to be kept.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use chatalog_domain::Problem;
use chatalog_ports::Content;

use super::writing;
use crate::scan::files::SourceFile;

#[derive(Debug)]
pub(super) struct FileContent(pub(super) SourceFile);

/// A temporary file that was made from `source`.
#[derive(Debug)]
pub(super) struct CopiedContent {
    pub(super) source: PathBuf,
    pub(super) file: Arc<Mutex<File>>,
}

#[async_trait]
impl Content for FileContent {
    async fn read(&self, bytes: Range<u64>) -> Result<Vec<u8>, Problem> {
        let source = self.0.clone();
        run(&self.0.path, move || {
            let mut file = File::open(&source.path)?;
            let content = read_range(&mut file, bytes)?;
            // The start of a longer document is not the document that was read.
            if source.is_document() && file.metadata()?.len() != source.size {
                return Err(io::Error::other("it changed meanwhile"));
            }
            Ok(content)
        })
        .await
    }
}

#[async_trait]
impl Content for CopiedContent {
    async fn read(&self, bytes: Range<u64>) -> Result<Vec<u8>, Problem> {
        let file = Arc::clone(&self.file);
        run(&self.source, move || {
            read_range(
                &mut file.lock().unwrap_or_else(PoisonError::into_inner),
                bytes,
            )
        })
        .await
    }
}

async fn run(
    path: &Path,
    read: impl FnOnce() -> io::Result<Vec<u8>> + Send + 'static,
) -> Result<Vec<u8>, Problem> {
    let read = writing::run(path, read).await;
    read.map_err(|problem| not_kept(path, problem.message))
}

fn read_range(file: &mut File, bytes: Range<u64>) -> io::Result<Vec<u8>> {
    let mut content = vec![0; usize::try_from(bytes.end - bytes.start).map_err(io::Error::other)?];
    file.seek(SeekFrom::Start(bytes.start))?;
    file.read_exact(&mut content)?;
    Ok(content)
}

pub(super) fn not_kept(path: &Path, cause: impl std::fmt::Display) -> Problem {
    Problem::new(path, format!("its original is not kept yet: {cause}"))
}
