//! The home and the environment variables from which each provider finds its folders.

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
    /// Takes the variables that the providers' descriptors name. An empty one counts as not set.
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

    /// The folder that a variable names, else the one that these `segments` lead to from the home.
    pub(crate) fn folder(&self, variable: &str, segments: &[&str]) -> PathBuf {
        let usual = || (segments.iter()).fold(self.home.clone(), |path, it| path.join(it));
        self.variable(variable).unwrap_or_else(usual)
    }
}
