//! Where the agents keep their history.

use std::env;
use std::path::Path;
use std::sync::Arc;

use chatalog_domain::Problem;
use chatalog_ports::TranscriptSource;

use crate::providers;
use crate::scan::environment::Environment;
use crate::source::Shared;

/// The folders in which the agents keep their history.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AgentFolders(Environment);

impl AgentFolders {
    /// The agents' default folders under `home`. No environment variable is read.
    pub fn under(home: impl AsRef<Path>) -> Self {
        Self(Environment::new(home.as_ref(), |_| None))
    }

    /// Like [`under`](Self::under), but follows the agents' own
    /// [variables](chatalog_domain::ProviderId::variables), such as `CODEX_HOME`.
    pub fn from_environment(home: impl AsRef<Path>) -> Self {
        Self(Environment::new(home.as_ref(), |name| env::var_os(name)))
    }

    /// A source for each agent. Long transcripts pass through temporary files in `spill_folder`.
    #[doc(hidden)]
    pub fn into_sources(
        self,
        spill_folder: &Path,
        keeps_originals: Result<bool, Problem>,
    ) -> Vec<Arc<dyn TranscriptSource>> {
        let shared = Arc::new(Shared {
            watcher: Arc::default(),
            spill_folder: spill_folder.to_owned(),
            keeps_originals,
        });
        let sources = providers::ALL
            .iter()
            .map(|it| (it.source)(&self.0, &shared));
        sources.flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use chatalog_domain::ProviderId;

    use super::*;

    #[test]
    fn every_built_in_provider_has_a_source() {
        let sources = AgentFolders::under("/home").into_sources(Path::new("/data"), Ok(true));
        let providers: Vec<_> = sources.iter().map(|it| it.provider()).collect();
        assert_eq!(providers, ProviderId::built_in());
    }
}
