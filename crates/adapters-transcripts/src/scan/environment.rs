//! The home directory and the environment variables that locate each provider's folders.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use chatalog_domain::provider::PROVIDERS;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Environment {
    pub(crate) home: PathBuf,
    variables: BTreeMap<&'static str, PathBuf>,
}

impl Environment {
    /// Looks up the variables named in the providers' descriptors. An empty value counts as unset.
    pub(crate) fn new(home: &Path, lookup: impl Fn(&str) -> Option<OsString>) -> Self {
        let names = PROVIDERS.iter().flat_map(|it| it.variables);
        let value = |name: &str| lookup(name).filter(|it| !it.is_empty());
        Self {
            home: home.to_owned(),
            variables: (names.filter_map(|name| Some((*name, value(name)?.into())))).collect(),
        }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<PathBuf> {
        self.variables.get(name).cloned()
    }

    /// The value of `variable` if it is set, and otherwise the home directory joined with
    /// `segments`.
    pub(crate) fn folder(&self, variable: &str, segments: &[&str]) -> PathBuf {
        let usual = || (segments.iter()).fold(self.home.clone(), |path, it| path.join(it));
        self.variable(variable).unwrap_or_else(usual)
    }
}
