//! Reopening a conversation in its own agent.

use std::fmt;

use serde::Serialize;

use crate::provider::ProviderDescriptor;
use crate::{Backing, FolderUri, InvalidValue, ProviderId, ensure};

/// The command that opens a conversation in its agent's own interface. `Display` formats it for a
/// POSIX shell.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ResumeCommand {
    /// The agent's program.
    pub program: String,
    /// The program's arguments.
    pub args: Vec<String>,
    /// The folder to run the command in. Some agents find a conversation only from that folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// Whether the command only opens the folder in an editor, where the person must pick the chat.
    #[serde(rename = "opensEditor", skip_serializing_if = "std::ops::Not::not")]
    pub opens_editor: bool,
}

impl ResumeCommand {
    #[doc(hidden)]
    pub fn new(
        Backing { provider, id }: &Backing,
        folder: Option<&FolderUri>,
    ) -> Result<Self, InvalidValue> {
        // The id comes from an untrusted file, and must not be parsed as an option or a path.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        let is_safe = !id.as_str().starts_with('-') && id.as_str().chars().all(is_plain);
        let rule = "this conversation's id cannot be passed to its agent safely";
        ensure(is_safe, rule)?;
        let template = ProviderDescriptor::of(provider).map(|it| it.resume);
        Self::of(provider, template, folder, |it| {
            it.replace("{id}", id.as_str())
        })
    }

    /// The command that opens `folder` in the provider's editor, or `None` if it has no editor.
    #[doc(hidden)]
    pub fn editor(provider: &ProviderId, folder: Option<&FolderUri>) -> Option<Self> {
        let window = folder.map_or("--new-window".to_owned(), |it| format!("--folder-uri={it}"));
        Some(Self {
            program: ProviderDescriptor::of(provider)?.editor?.to_owned(),
            args: vec![window],
            folder: None,
            opens_editor: true,
        })
    }

    /// The command that starts a new conversation, in which the agent may also read `readable`.
    #[doc(hidden)]
    pub fn start(
        provider: &ProviderId,
        prompt: &str,
        readable: &str,
        folder: Option<&FolderUri>,
    ) -> Result<Self, InvalidValue> {
        let template = ProviderDescriptor::of(provider).map(|it| it.start);
        let rule =
            "this agent cannot be opened with a prompt, so print the brief and paste it there";
        ensure(template.is_none_or(|it| !it.is_empty()), rule)?;
        Self::of(provider, template, folder, |it| match it {
            "{prompt}" => prompt.to_owned(),
            "{folder}" => readable.to_owned(),
            _ => it.to_owned(),
        })
    }

    fn of(
        provider: &ProviderId,
        template: Option<&[&str]>,
        folder: Option<&FolderUri>,
        fill: impl Fn(&str) -> String,
    ) -> Result<Self, InvalidValue> {
        let command = template.and_then(<[_]>::split_first);
        let missing = || format!("`{provider}` is not an agent with a program of its own");
        let (program, args) = command.ok_or_else(|| InvalidValue::new(missing()))?;
        let local = folder.filter(|it| it.as_str().starts_with("file://"));
        let args = args.iter().map(|it| fill(it));
        Ok(Self {
            program: (*program).to_owned(),
            args: args.collect(),
            folder: local.map(FolderUri::display_path),
            opens_editor: false,
        })
    }
}

impl fmt::Display for ResumeCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Quoting fails only on a NUL byte, and a `Display` error would panic in `to_string`.
        let quote = |text| {
            shlex::Quoter::new()
                .allow_nul(true)
                .quote(text)
                .map_err(|_| fmt::Error)
        };
        if let Some(folder) = &self.folder {
            write!(f, "cd {} && ", quote(folder)?)?;
        }
        f.write_str(&self.program)?;
        for arg in &self.args {
            let is_plain = arg
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_=".contains(c));
            write!(f, " {}", if is_plain { arg.into() } else { quote(arg)? })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(session: &str, folder: &str) -> Result<String, InvalidValue> {
        let backing = Backing::of(&session.parse().unwrap());
        ResumeCommand::new(&backing, FolderUri::parse(folder).ok().as_ref())
            .map(|it| it.to_string())
    }

    #[test]
    fn each_agent_has_its_own_command_and_a_folder_stays_text() {
        for (session, folder, expected) in [
            (
                "claude:/a-1",
                "/srv/shop",
                "cd /srv/shop && claude --resume a-1",
            ),
            (
                "codex:/a",
                "/it's $(x)",
                r#"cd "/it's "'$(x)' && codex resume a"#,
            ),
            (
                "copilotcli:/a",
                "vscode-remote://box/srv",
                "copilot --resume=a",
            ),
            ("gemini:/a", "file:/srv", "cd /srv && gemini --resume a"),
            ("gemini:/a", "", "gemini --resume a"),
            ("opencode:/ses_1", "", "opencode --session ses_1"),
        ] {
            assert_eq!(line(session, folder).unwrap(), expected);
        }
    }

    #[test]
    fn an_editor_opens_the_folder_and_takes_no_prompt() {
        let provider = "vscodechat".parse().unwrap();
        let line = |folder| {
            ResumeCommand::editor(&provider, folder)
                .unwrap()
                .to_string()
        };
        let folder = FolderUri::parse("/srv/shop").unwrap();
        assert_eq!(line(Some(&folder)), "code '--folder-uri=file:///srv/shop'");
        assert_eq!(line(None), "code --new-window");
        assert!(ResumeCommand::start(&provider, "Hi", "/tmp", None).is_err());
    }

    #[test]
    fn no_id_becomes_an_option_or_a_path() {
        for session in [
            "claude:/--help",
            "codex:/..%2Fx",
            "codex:/a%20b",
            "local:/a",
        ] {
            assert!(line(session, "").is_err(), "{session}");
        }
    }
}
