//! The session tools, for a host's agents.

use crate::{Chatalog, SessionLink, Tools};

impl Chatalog {
    /// Returns the session tools for the agent of the `caller` chat. Pass `None` for an agent that
    /// runs outside Chatalog. A tool that changes something asks the
    /// [approval](crate::Builder::approval) handler first.
    ///
    /// ```
    /// use chatalog::Chatalog;
    /// use serde_json::json;
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let scratch = tempfile::tempdir()?;
    /// # let store = Chatalog::open(scratch.path()).await?;
    /// let tools = store.tools(None);
    /// for tool in tools.offered() {
    ///     println!("{tool}: {} {:?}", tool.description(), tool.input_schema());
    /// }
    /// let result = tools.call("list_sessions", json!({"unread": true})).await?;
    /// assert_eq!(result, r#"{"sessions":[]}"#);
    /// # Ok(())
    /// # }
    /// ```
    pub fn tools(&self, caller: impl Into<Option<SessionLink>>) -> Tools {
        self.app.tools(caller.into())
    }
}
