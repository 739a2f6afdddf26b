//! What the tests that call the library share.

use std::time::Duration;

use chatalog::{AgentFolders, Builder, ChatHandle, Chatalog, Turn, TurnId};

use crate::sandbox::Sandbox;

/// Only a failing test waits this long.
pub(crate) const TIMEOUT: Duration = Duration::from_mins(1);

pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(TIMEOUT, future).await.unwrap()
}

/// A builder for the sandbox's store that imports from the sandbox's home.
pub(crate) fn importing(sandbox: &Sandbox) -> Builder {
    Chatalog::builder(sandbox.data()).agent_folders(AgentFolders::under(sandbox.home()))
}

/// Opens `chat` through a second store, as another process would.
pub(crate) async fn elsewhere(sandbox: &Sandbox, chat: &ChatHandle) -> ChatHandle {
    let store = Chatalog::open(sandbox.data()).await.unwrap();
    store.chat(&chat.link())
}

/// A finished turn whose id and prompt are `name`.
pub(crate) fn turn(name: &str) -> Turn {
    Turn::exchange(TurnId::new(name), name, "Done.")
}
