//! The environment variables that move an agent's folders.

use std::path::{Path, PathBuf};

use crate::dialect::InFolder;
use crate::format::Format;
use crate::providers::{cline, codex, crush, droid, gemini, kilo, kimi, opencode, pi, qwen, vibe};
use crate::scan::environment::Environment;

#[test]
fn a_variable_moves_one_provider_and_an_empty_one_none() {
    let environment = |set: (&str, &str)| {
        let value = |name: &str| Some(if name == set.0 { set.1 } else { "" }.into());
        Environment::new(Path::new("/home"), value)
    };
    let codex = codex::Codex::locate(&environment(("CODEX_HOME", "/codex")));
    assert_eq!(
        [codex.root, codex.databases],
        ["/codex"; 2].map(PathBuf::from)
    );
    let gemini = |set| gemini::Gemini::locate(&environment(set));
    assert_eq!(
        gemini(("CODEX_HOME", "/codex")).root,
        Path::new("/home/.gemini")
    );
    let sandbox = gemini(("GEMINI_CLI_HOME", "/other")).sandbox_root;
    assert_eq!(sandbox, Some("/other/.cache/.gemini".into()));

    for (value, expected) in [
        ("work.db", Some("/home/.local/share/opencode/work.db")),
        ("/srv/work.db", Some("/srv/work.db")),
        (":memory:", None),
    ] {
        let opencode = opencode::OpenCode::locate(&environment(("OPENCODE_DB", value)));
        assert_eq!(opencode.database, expected.map(PathBuf::from));
    }
}

#[test]
fn each_variable_of_an_agent_moves_where_it_looks() {
    fn root<F: Format>(variable: &str) -> PathBuf {
        let environment = Environment::new(Path::new("/home"), |name| {
            (name == variable).then(|| "/set".into())
        });
        F::locate(&environment).root().to_owned()
    }
    for (found, expected) in [
        (
            root::<InFolder<cline::Cline>>("CLINE_DIR"),
            "/set/data/sessions",
        ),
        (
            root::<InFolder<cline::Cline>>("CLINE_DATA_DIR"),
            "/set/sessions",
        ),
        (
            root::<InFolder<cline::Cline>>("CLINE_SESSION_DATA_DIR"),
            "/set",
        ),
        (root::<crush::Crush>("CRUSH_GLOBAL_DATA"), "/set"),
        (root::<crush::Crush>("XDG_DATA_HOME"), "/set/crush"),
        (
            root::<InFolder<droid::Droid>>("FACTORY_HOME_OVERRIDE"),
            "/set/.factory/sessions",
        ),
        (root::<kilo::Kilo>("XDG_DATA_HOME"), "/set/kilo"),
        (root::<kimi::Kimi>("KIMI_CODE_HOME"), "/set"),
        (
            root::<InFolder<pi::Pi>>("PI_CODING_AGENT_DIR"),
            "/set/sessions",
        ),
        (
            root::<InFolder<pi::Pi>>("PI_CODING_AGENT_SESSION_DIR"),
            "/set",
        ),
        (root::<InFolder<qwen::Qwen>>("QWEN_HOME"), "/set/projects"),
        (
            root::<InFolder<qwen::Qwen>>("QWEN_RUNTIME_DIR"),
            "/set/projects",
        ),
        (
            root::<InFolder<vibe::Vibe>>("VIBE_HOME"),
            "/set/logs/session",
        ),
    ] {
        assert_eq!(found, Path::new(expected));
    }
}
