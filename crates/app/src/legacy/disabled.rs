//! Without the `legacy` feature there is no profile to keep in step.

#![expect(
    clippy::unused_async,
    reason = "these stand in for asynchronous methods"
)]

use chatalog_domain::SessionUri;

use crate::{App, Result};

impl App {
    pub(crate) async fn mirror(&self, _: &SessionUri) -> Result<bool> {
        Ok(false)
    }

    pub(crate) async fn opening(&self, _: &SessionUri) {}

    pub(crate) async fn catch_up_mirror(&self) -> Result<()> {
        Ok(())
    }
}
