//! Kilo, which is a fork of OpenCode and has the same tables in `kilo.db`.

use std::path::{Path, PathBuf};

use chatalog_ports::SourceRecord;

use super::opencode::OpenCode;
use crate::format::Format;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::watch::Watched;

pub(crate) struct Kilo(OpenCode);

impl Format for Kilo {
    type Files = <OpenCode as Format>::Files;

    const PROVIDER: &str = "kilo";

    fn at(root: PathBuf) -> Self {
        Self(OpenCode::at(root))
    }

    fn root(&self) -> &Path {
        self.0.root()
    }

    fn locate(environment: &Environment) -> Self {
        Self(OpenCode::of_product(environment, "kilo", "KILO_DB"))
    }

    fn locations(&self) -> Vec<PathBuf> {
        self.0.locations()
    }

    fn watched(&self) -> Vec<Watched> {
        self.0.watched()
    }

    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, Self::Files)> {
        self.0.discover(known, problems)
    }
}
