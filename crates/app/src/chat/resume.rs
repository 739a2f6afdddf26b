//! Handing a chat back to its own agent.

use chatalog_domain::{InvalidValue, ResumeCommand};
use chatalog_ports::TurnScope;

use super::ChatHandle;
use crate::Result;

impl ChatHandle {
    /// The command that reopens the chat in its agent's own interface, in its folder. It is refused
    /// while Chatalog is running the chat.
    pub async fn resume_command(&self) -> Result<ResumeCommand> {
        let storage = self.storage().await?;
        if self.session.app.is_leased(&storage).await? {
            return Err(self.busy());
        }
        let entry = self
            .ports()
            .chats
            .read(&storage, TurnScope::None)
            .await?
            .record
            .entry;
        let backing = entry.backing.ok_or(InvalidValue::new(
            "this chat has no conversation of its own in an agent to resume",
        ))?;
        Ok(ResumeCommand::new(&backing, self.folders().await?.first())?)
    }
}
