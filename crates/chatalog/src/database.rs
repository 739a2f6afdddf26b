//! A store on a database server.

use std::path::Path;

use chatalog_ports::Storage;

use crate::{Result, Title};

#[cfg(feature = "postgres")]
pub(crate) async fn open(url: &str, directory: &Path, machine: Option<&Title>) -> Result<Storage> {
    let directories = chatalog_adapters_sqlite::SqliteDirectories::create(directory).await?;
    // Each user of a machine has other transcripts, and another data directory.
    let importer = format!(
        "{}\n{}",
        machine.map_or("", Title::as_str),
        directory
            .canonicalize()
            .as_deref()
            .unwrap_or(directory)
            .display()
    );
    Ok(chatalog_adapters_postgres::open(url, &importer, std::sync::Arc::new(directories)).await?)
}

#[cfg(not(feature = "postgres"))]
#[expect(clippy::unused_async, reason = "it stands in for one that waits")]
pub(crate) async fn open(_: &str, _: &Path, _: Option<&Title>) -> Result<Storage> {
    let error = crate::StoreError::new(crate::StoreErrorKind::Unreachable, "PostgreSQL");
    Err(error
        .because("this program was built without the feature `postgres`")
        .into())
}
