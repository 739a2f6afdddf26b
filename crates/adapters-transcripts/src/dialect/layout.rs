//! The [`Format`] of an agent that keeps all its chats below one folder.

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_ports::SourceRecord;

use super::{Dialect, SessionFiles, Sessions};
use crate::format::Format;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;

/// Where an agent's chats are.
pub(crate) trait Layout: Send + Sync + 'static {
    type Dialect: Dialect;

    /// The id in the provider's descriptor.
    const PROVIDER: &str;

    /// The folder to search. This must not access the file system.
    fn root(environment: &Environment) -> PathBuf;

    /// Adds the chats below `root` to `sessions`.
    fn discover(root: &Arc<Path>, sessions: &mut Sessions, problems: &mut ReadProblems);
}

/// A [`Layout`] and its folder.
pub(crate) struct InFolder<L>(Arc<Path>, PhantomData<L>);

impl<L: Layout> Format for InFolder<L> {
    type Files = SessionFiles<L::Dialect>;

    const PROVIDER: &str = L::PROVIDER;

    fn at(root: PathBuf) -> Self {
        Self(root.into(), PhantomData)
    }

    fn root(&self) -> &Path {
        &self.0
    }

    fn locate(environment: &Environment) -> Self {
        Self::at(L::root(environment))
    }

    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, Self::Files)> {
        let mut sessions = Sessions::new(known);
        L::discover(&self.0, &mut sessions, problems);
        sessions.finish()
    }
}
