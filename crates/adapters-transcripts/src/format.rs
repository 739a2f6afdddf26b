//! What a provider's module implements.

use std::hash::Hash;
use std::path::{Path, PathBuf};

use chatalog_domain::{Problem, Transcript};
use chatalog_ports::{Destination, Original, RecordKeys, SourceRecord};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::build::events::LineDecoder;
use crate::incremental::{IncrementalRead, Log};
use crate::originals::Originals;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::watch::Watched;

/// One provider's on-disk layout.
pub(crate) trait Format: Send + Sync + 'static {
    /// What discovery finds of one conversation.
    type Files: SourceFiles;

    /// The id in the provider's descriptor.
    const PROVIDER: &str;

    /// The folders within the agent's own into which kept files may be written back. Without any, the
    /// agent's conversations cannot be revived.
    const REVIVED_FOLDERS: &[&str] = &[];

    /// The layout with `root` as the agent's own folder, and no other.
    fn at(root: PathBuf) -> Self;

    /// The agent's own folder, to which the names of originals are relative.
    fn root(&self) -> &Path;

    /// Renames files that are about to be revived, if the agent's layout depends on their destination.
    fn relocate(&self, _files: &mut Vec<Original>, _destination: &Destination) {}

    /// Computes the provider's folders, without accessing the file system.
    fn locate(environment: &Environment) -> Self;

    /// A decoder for the JSON lines that the agent prints while it runs, if it prints any.
    fn decoder() -> Option<Box<dyn LineDecoder>> {
        None
    }

    /// The folders that [`discover`](Self::discover) looks in.
    fn locations(&self) -> Vec<PathBuf> {
        vec![self.root().to_owned()]
    }

    /// The files and folders whose changes can affect discovery.
    fn watched(&self) -> Vec<Watched> {
        self.locations().into_iter().map(Watched::Tree).collect()
    }

    /// Groups the files into conversations. `known` has the reader states saved by earlier imports.
    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, Self::Files)>;
}

/// All the inputs for reading one conversation. The hash of this value is the fingerprint.
pub(crate) trait SourceFiles: Hash + Send + Sync + 'static {
    /// The state that the reader needs to resume in the middle of the [log](Self::log).
    type State: Default + Serialize + DeserializeOwned;

    /// Increment this when the reader produces a different result from the same files. The next
    /// import then reads them all again and corrects the stored turns.
    const READER_VERSION: u32;

    /// The file that problems and reports name for this conversation.
    fn path(&self) -> &Path;

    /// Whether only subagents are left of the conversation.
    fn is_partial(&self) -> bool {
        false
    }

    /// Adds the files that the reader and the agent need.
    fn originals(&self, originals: &mut Originals<'_>);

    /// The file of the main conversation, if it is append-only.
    fn log(&self) -> Option<Log<'_>> {
        None
    }

    /// Reads the conversation, or only its end if `incremental` has a place to resume at.
    fn read(
        &self,
        incremental: &mut IncrementalRead<Self::State>,
        problems: &mut ReadProblems,
    ) -> Result<Parsed, Problem>;
}

/// A parsed conversation, and the reader state to save for the next import.
#[derive(Default)]
pub(crate) struct Parsed {
    pub(crate) transcript: Transcript,
    pub(crate) reader_state: String,
    /// See [`Reading::keys`](chatalog_ports::Reading::keys).
    pub(crate) keys: Option<RecordKeys>,
    /// See [`Reading::mentions`](chatalog_ports::Reading::mentions).
    pub(crate) mentions: Vec<u32>,
}
