//! The examples that end the help of commands.

macro_rules! examples {
    ($($line:literal),+ $(,)?) => { concat!("Examples:", $("\n  ", $line),+) };
}

pub(super) const TOP: &str = examples![
    "chatalog                   # import what is new, and list",
    "chatalog --here            # the same, for this folder",
    "chatalog search discount   # find a session",
    "chatalog show dec04840     # read one, by the id that lists show",
    "chatalog resume dec04840   # reopen it in its own agent",
];

pub(super) const IMPORT: &str = examples![
    "chatalog import --provider claude,codex",
    "chatalog import --watch",
    "chatalog import --restore dec04840",
];

pub(super) const LIST: &str = examples![
    "chatalog list --here --since 7d",
    "chatalog list --provider codex --with-changes --all --json",
];

pub(super) const SEARCH: &str = examples![
    "chatalog search basket total",
    r#"chatalog search '"free shipping"' 'disc*' --since 2w"#,
];

pub(super) const SHOW: &str = examples![
    "chatalog show dec04840 --last 3",
    "chatalog show dec04840 --full",
];

pub(super) const EXPORT: &str = examples!["chatalog export dec04840 > session.md"];

pub(super) const CREATE: &str = examples![
    "chatalog create --title Notes",
    "chatalog create --provider claude --prompt 'Fix the basket' --wait",
];

pub(super) const SEND: &str = examples![
    "chatalog send dec04840 'Now add a test' --wait",
    "chatalog send dec04840 'Run the tests' --approve all",
];

pub(super) const RECORD: &str = examples![
    "copilot --output-format json -p Hello | chatalog record --from copilot",
    "claude -p Hello --output-format stream-json --verbose | chatalog record --from claude",
];

pub(super) const COMPARE: &str = examples!["chatalog compare before.jsonl after.jsonl"];

pub(super) const MCP: &str = examples![
    "chatalog mcp --setup claude",
    "chatalog mcp --setup codex --allow-write",
];

pub(super) const TOOL: &str = examples![
    r#"chatalog tool list_sessions '{"unread": true}'"#,
    r#"chatalog tool get_session_context '{"session": "claude:/1234"}'"#,
];

pub(super) const META: &str = examples![
    "chatalog meta get dec04840 git",
    "chatalog meta set dec04840 workingDirectories /srv/shop",
];

pub(super) const CHAT: &str = examples![
    "chatalog chat fork dec04840 --at 1 --title 'Another way'",
    "chatalog chat list dec04840",
    "chatalog chat move dec04840 --chat b5b096a0 1   # an id from that list",
];

pub(super) const BACKUP: &str = examples![
    "chatalog backup ~/chatalog-copy",
    "chatalog list --data-dir ~/chatalog-copy",
];

pub(super) const COMPLETIONS: &str = examples![
    "source <(chatalog completions bash)  # in ~/.bashrc",
    "chatalog completions fish > ~/.config/fish/completions/chatalog.fish",
    "source <(chatalog completions zsh)   # in ~/.zshrc, after compinit",
];
