//! Reading and reviving conversations from their kept originals.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{NativeId, Problem};
use chatalog_ports::{Destination, Original, Reading, Reviver, TranscriptArchive};
use chatalog_sqlite_support::platform::unless_missing;

use crate::format::{Format, SourceFiles};
use crate::originals::writing::{Purpose, run, write_all};
use crate::problems::ReadProblems;
use crate::reading::read_whole;
use crate::spill::Spill;

pub(crate) struct Archive<F> {
    pub(crate) format: Arc<F>,
    /// Where temporary files go.
    pub(crate) temporary: PathBuf,
}

#[async_trait]
impl<F: Format> TranscriptArchive for Archive<F> {
    fn reader_version(&self) -> u32 {
        F::Files::READER_VERSION
    }

    async fn read(&self, id: NativeId, files: Vec<Original>) -> Result<Reading, Problem> {
        // The folder's name is fixed, so that the next attempt removes what a kill left.
        let root = self.temporary.join(format!("rereading-{}", F::PROVIDER));
        let clear = || {
            let root = root.clone();
            move || unless_missing(fs::remove_dir_all(root))
        };
        run(&root, clear()).await?;
        let (format, spill) = (F::at(root.clone()), Spill::new(&self.temporary));
        let read = move || {
            let mut found = format
                .discover(&[], &mut ReadProblems::default())
                .into_iter();
            let missing =
                || io::Error::other(format!("the kept files do not hold the conversation {id}"));
            let (_, files) = found.find(|it| it.0 == id.as_str()).ok_or_else(missing)?;
            Ok(read_whole(&files, spill, false, None))
        };
        let reading = async {
            write_all(&root, files, Purpose::Read).await?;
            run(&root, read).await?
        };
        let reading = reading.await;
        run(&root, clear()).await.and(reading)
    }

    fn reviver(&self) -> Option<Arc<dyn Reviver>> {
        (!F::REVIVED_FOLDERS.is_empty())
            .then(|| Arc::new(FormatReviver(Arc::clone(&self.format))) as _)
    }
}

struct FormatReviver<F>(Arc<F>);

#[async_trait]
impl<F: Format> Reviver for FormatReviver<F> {
    async fn revive(
        &self,
        mut files: Vec<Original>,
        destination: Destination,
    ) -> Result<Vec<PathBuf>, Problem> {
        let (format, root) = (Arc::clone(&self.0), self.0.root());
        let relocate = move || {
            format.relocate(&mut files, &destination);
            Ok(files)
        };
        let files = run(root, relocate).await?;
        // The agent's folder also holds its settings, which can name commands to run.
        let is_history = |name: &str| {
            name.split_once('/')
                .is_some_and(|(top, _)| F::REVIVED_FOLDERS.contains(&top))
        };
        match files
            .iter()
            .map(|it| &it.info.name)
            .find(|it| !is_history(it))
        {
            Some(name) => Err(Problem::new(
                root,
                format!("the kept name {name:?} is not that of a transcript"),
            )),
            None => write_all(root, files, Purpose::Revive).await,
        }
    }
}
