//! The built-in providers. Help texts and tool schemas are generated from [`PROVIDERS`].

pub(crate) mod resume;

use crate::{InvalidId, ProviderId};

/// Describes a built-in provider, apart from how its files are read.
#[derive(Debug)]
pub struct ProviderDescriptor {
    /// The scheme of the provider's session URIs. The id is stored, so it must never change.
    pub id: &'static str,
    /// The name that a person types.
    pub name: &'static str,
    /// The product's name.
    pub display_name: &'static str,
    /// The environment variables that change where the provider keeps its files.
    pub variables: &'static [&'static str],
    /// The program and arguments that reopen a conversation. `{id}` stands for the conversation id.
    pub resume: &'static [&'static str],
    /// The program and arguments that start a conversation with `{prompt}`, in which the agent may also
    /// read `{folder}`. Empty if the agent's interface cannot be opened with a prompt.
    pub start: &'static [&'static str],
    /// The editor that holds the conversations which `resume` cannot reopen. It takes `--folder-uri`.
    pub editor: Option<&'static str>,
    /// Whether a turn can be recognised by its id in a fork that the provider has made.
    pub forks_keep_ids: bool,
    /// How to run the provider over the Agent Client Protocol.
    pub acp: Option<AcpDescriptor>,
}

/// The default command that runs a provider over the Agent Client Protocol.
#[derive(Debug)]
pub struct AcpDescriptor {
    /// The program.
    pub program: &'static str,
    /// The program's arguments.
    pub args: &'static [&'static str],
    /// The command that installs the program.
    pub install: &'static str,
}

/// Every built-in provider.
pub const PROVIDERS: &[ProviderDescriptor] = &[
    ProviderDescriptor {
        id: "claude",
        name: "claude",
        display_name: "Claude Code",
        variables: &["CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME"],
        resume: &["claude", "--resume", "{id}"],
        start: &["claude", "{prompt}", "--add-dir", "{folder}"],
        editor: None,
        forks_keep_ids: true,
        acp: Some(AcpDescriptor {
            program: "claude-agent-acp",
            args: &[],
            install: "npm install --global @agentclientprotocol/claude-agent-acp",
        }),
    },
    ProviderDescriptor {
        id: "codex",
        name: "codex",
        display_name: "Codex",
        variables: &["CODEX_HOME", "CODEX_SQLITE_HOME"],
        resume: &["codex", "resume", "{id}"],
        start: &["codex", "{prompt}"],
        editor: None,
        forks_keep_ids: true,
        acp: Some(AcpDescriptor {
            program: "codex-acp",
            args: &[],
            install: "npm install --global @agentclientprotocol/codex-acp",
        }),
    },
    ProviderDescriptor {
        id: "copilotcli",
        name: "copilot",
        display_name: "Copilot CLI",
        variables: &["COPILOT_HOME"],
        resume: &["copilot", "--resume={id}"],
        start: &["copilot", "--add-dir", "{folder}", "-i", "{prompt}"],
        editor: None,
        forks_keep_ids: true,
        acp: Some(AcpDescriptor {
            program: "copilot",
            args: &["--acp"],
            install: "npm install --global @github/copilot",
        }),
    },
    ProviderDescriptor {
        id: "gemini",
        name: "gemini",
        display_name: "Gemini CLI",
        variables: &["GEMINI_CLI_HOME"],
        resume: &["gemini", "--resume", "{id}"],
        start: &[
            "gemini",
            "--include-directories",
            "{folder}",
            "-i",
            "{prompt}",
        ],
        editor: None,
        forks_keep_ids: true,
        acp: Some(AcpDescriptor {
            program: "gemini",
            args: &["--acp"],
            install: "npm install --global @google/gemini-cli",
        }),
    },
    ProviderDescriptor {
        id: "opencode",
        name: "opencode",
        display_name: "OpenCode",
        variables: &["OPENCODE_DB", "XDG_DATA_HOME"],
        resume: &["opencode", "--session", "{id}"],
        start: &["opencode", "--prompt", "{prompt}"],
        editor: None,
        forks_keep_ids: false,
        acp: Some(AcpDescriptor {
            program: "opencode",
            args: &["acp"],
            install: "npm install --global opencode-ai",
        }),
    },
    ProviderDescriptor {
        id: "kilo",
        name: "kilo",
        display_name: "Kilo",
        variables: &["KILO_DB", "XDG_DATA_HOME"],
        resume: &["kilo", "--session", "{id}"],
        start: &["kilo", "--prompt", "{prompt}"],
        editor: None,
        forks_keep_ids: false,
        acp: Some(AcpDescriptor {
            program: "kilo",
            args: &["acp"],
            install: "npm install --global @kilocode/cli",
        }),
    },
    ProviderDescriptor {
        id: "pi",
        name: "pi",
        display_name: "Pi",
        variables: &["PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"],
        resume: &["pi", "--session", "{id}"],
        start: &["pi", "{prompt}"],
        editor: None,
        forks_keep_ids: false,
        acp: Some(AcpDescriptor {
            program: "pi-acp",
            args: &[],
            install: "npm install --global pi-acp",
        }),
    },
    ProviderDescriptor {
        id: "qwen",
        name: "qwen",
        display_name: "Qwen Code",
        variables: &["QWEN_HOME", "QWEN_RUNTIME_DIR"],
        resume: &["qwen", "--resume", "{id}"],
        start: &[
            "qwen",
            "--include-directories",
            "{folder}",
            "-i",
            "{prompt}",
        ],
        editor: None,
        forks_keep_ids: true,
        acp: Some(AcpDescriptor {
            program: "qwen",
            args: &["--acp"],
            install: "npm install --global @qwen-code/qwen-code",
        }),
    },
    ProviderDescriptor {
        id: "cline",
        name: "cline",
        display_name: "Cline",
        variables: &["CLINE_DATA_DIR", "CLINE_DIR", "CLINE_SESSION_DATA_DIR"],
        resume: &["cline", "--id", "{id}"],
        // Given a prompt, Cline would otherwise run every tool without asking.
        start: &["cline", "--tui", "--auto-approve", "false", "{prompt}"],
        editor: None,
        forks_keep_ids: true,
        acp: Some(AcpDescriptor {
            program: "cline",
            args: &["--acp"],
            install: "npm install --global cline",
        }),
    },
    ProviderDescriptor {
        id: "droid",
        name: "droid",
        display_name: "Droid",
        variables: &["FACTORY_HOME_OVERRIDE"],
        resume: &["droid", "--resume", "{id}"],
        start: &["droid", "{prompt}"],
        editor: None,
        forks_keep_ids: true,
        acp: Some(AcpDescriptor {
            program: "droid",
            args: &["exec", "--output-format", "acp"],
            install: "npm install --global droid",
        }),
    },
    ProviderDescriptor {
        id: "kimi",
        name: "kimi",
        display_name: "Kimi",
        variables: &["KIMI_CODE_HOME", "KIMI_SHARE_DIR"],
        resume: &["kimi", "--session", "{id}"],
        start: &[],
        editor: None,
        forks_keep_ids: false,
        acp: Some(AcpDescriptor {
            program: "kimi",
            args: &["acp"],
            install: "npm install --global @moonshot-ai/kimi-code",
        }),
    },
    ProviderDescriptor {
        id: "vibe",
        name: "vibe",
        display_name: "Vibe",
        variables: &["VIBE_HOME"],
        resume: &["vibe", "--resume", "{id}"],
        start: &["vibe", "{prompt}", "--add-dir", "{folder}"],
        editor: None,
        forks_keep_ids: true,
        acp: Some(AcpDescriptor {
            program: "vibe-acp",
            args: &[],
            install: "uv tool install mistral-vibe",
        }),
    },
    ProviderDescriptor {
        id: "crush",
        name: "crush",
        display_name: "Crush",
        variables: &["CRUSH_GLOBAL_DATA", "LOCALAPPDATA", "XDG_DATA_HOME"],
        resume: &["crush", "--session", "{id}"],
        start: &[],
        editor: None,
        forks_keep_ids: true,
        acp: None,
    },
    ProviderDescriptor {
        id: "vscodechat",
        name: "vscodechat",
        display_name: "VS Code chat",
        variables: &[
            "APPDATA",
            "VSCODE_APPDATA",
            "VSCODE_PORTABLE",
            "XDG_CONFIG_HOME",
        ],
        resume: &[],
        start: &[],
        editor: Some("code"),
        forks_keep_ids: false,
        acp: None,
    },
    ProviderDescriptor {
        id: "cursor",
        name: "cursor",
        display_name: "Cursor",
        variables: &["APPDATA", "CURSOR_CONFIG_DIR", "XDG_CONFIG_HOME"],
        resume: &["cursor-agent", "--resume", "{id}"],
        start: &["cursor-agent", "{prompt}"],
        editor: Some("cursor"),
        forks_keep_ids: false,
        acp: Some(AcpDescriptor {
            program: "cursor-agent",
            args: &["acp"],
            install: "curl https://cursor.com/install -fsS | bash",
        }),
    },
];

impl ProviderDescriptor {
    /// The descriptor of a provider, or `None` if the provider is not built in.
    pub fn of(provider: &ProviderId) -> Option<&'static Self> {
        PROVIDERS.iter().find(|it| it.id == provider.as_str())
    }
}

impl ProviderId {
    /// The providers that Chatalog knows without configuration. Later versions may add more.
    pub fn built_in() -> Vec<Self> {
        PROVIDERS.iter().flat_map(|it| it.id.parse()).collect()
    }

    /// Parses a name as a person types it, where `copilot` stands for `copilotcli`.
    pub fn from_name(name: &str) -> Result<Self, InvalidId> {
        name.parse().map(Self::canonical)
    }

    /// Resolves an alias, such as `copilot`, to the provider's id.
    #[doc(hidden)]
    #[must_use]
    pub fn canonical(self) -> Self {
        let named = PROVIDERS.iter().find(|it| it.name == self.as_str());
        named.and_then(|it| it.id.parse().ok()).unwrap_or(self)
    }

    /// The name as a person types it, which [`from_name`](Self::from_name) reads.
    pub fn name(&self) -> &str {
        ProviderDescriptor::of(self).map_or(self.as_str(), |it| it.name)
    }

    /// The product's name, such as `Claude Code`. For a host's custom provider, returns the id.
    pub fn display_name(&self) -> &str {
        ProviderDescriptor::of(self).map_or(self.as_str(), |it| it.display_name)
    }

    /// Whether Chatalog can run this provider's agent without configuration.
    pub fn has_default_agent(&self) -> bool {
        ProviderDescriptor::of(self).is_some_and(|it| it.acp.is_some())
    }

    /// Whether a handoff can open this provider's own interface.
    pub fn takes_handoffs(&self) -> bool {
        ProviderDescriptor::of(self).is_some_and(|it| !it.start.is_empty())
    }

    /// The environment variables that change where a built-in provider keeps its files.
    pub fn variables(&self) -> &'static [&'static str] {
        ProviderDescriptor::of(self).map_or(&[], |it| it.variables)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_descriptor_has_a_valid_id_and_a_name_of_its_own() {
        let ids = ProviderId::built_in();
        assert_eq!(ids.len(), PROVIDERS.len());
        for (id, descriptor) in ids.into_iter().zip(PROVIDERS) {
            assert_eq!(id.name(), descriptor.name);
            assert_eq!(id.has_default_agent(), descriptor.acp.is_some());
            assert_eq!(ProviderId::from_name(descriptor.name), Ok(id));
        }
    }
}
