//! No command lets foreign text act on a terminal, in a pipe or on the terminal itself.

use std::fs::File;
use std::io::Read;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;

use super::{lines, said, tool_use};
use crate::agents::Stage;
use crate::sandbox::Sandbox;

/// It sets the window's title, clears the screen in two ways, rubs out and reverses.
const EVIL: &str = "evil\u{1b}]0;x\u{7}\u{1b}[2J\u{9b}2J\u{7f}\u{8}\rx\u{202e}\u{2067}end";
const SESSION: &str = "claude:/s";

fn on_a_terminal(sandbox: &Sandbox, args: &[&str]) -> String {
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
    let name = ptsname(&screen, []).unwrap();
    let output = File::from(rustix::fs::open(name, flags, rustix::fs::Mode::empty()).unwrap());
    let mut command = sandbox.command(args);
    // Without colours or a progress bar, any escape is a foreign one.
    command.env("TERM", "dumb").env("COLUMNS", "200");
    command.stderr(output.try_clone().unwrap()).stdout(output);
    let mut child = command.spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    let _ends_with_an_error = File::from(screen).read_to_end(&mut shown);
    child.wait().unwrap();
    String::from_utf8(shown).unwrap().replace("\r\n", "\n")
}

/// Each command must show the text in some way, or it would prove nothing.
fn assert_disarmed(sandbox: &Sandbox, commands: &[&[&str]]) {
    let is_active = |c: char| c.is_control() && c != '\n' || "\u{202e}\u{2067}".contains(c);
    for command in commands {
        let mut all = String::new();
        for args in [command.to_vec(), [&["--json"], *command].concat()] {
            for shown in [said(sandbox, &args), on_a_terminal(sandbox, &args)] {
                assert!(!shown.contains(is_active), "{args:?}: {shown:?}");
                all += &shown;
            }
        }
        assert!(all.contains("evil"), "{command:?}: {all}");
    }
}

/// A session with the text wherever there can be any.
fn imported() -> Sandbox {
    let (sandbox, [mut prompt, mut call, result]) = (Sandbox::new(), tool_use(EVIL));
    (prompt["cwd"], prompt["gitBranch"]) = (json!(format!("/{EVIL}")), json!(EVIL));
    prompt["message"]["content"] = json!(EVIL);
    call["message"]["content"] = json!([
        {"type": "thinking", "thinking": EVIL},
        {"type": "text", "text": EVIL},
        {"type": "tool_use", "id": "call", "name": EVIL, "input": {"command": EVIL}},
    ]);
    let title = json!({"type": "custom-title", "customTitle": EVIL});
    let content = lines(&[prompt, call, result, title]);
    sandbox.write(".claude/projects/shop/s.jsonl", content);
    sandbox.import();
    sandbox
}

#[test]
fn a_transcript_is_disarmed_wherever_it_is_shown() {
    let sandbox = imported();
    let context = json!({"session": SESSION, "detail": "full"}).to_string();
    assert_disarmed(
        &sandbox,
        &[
            &["list"],
            &["search", "evil"],
            &["show", SESSION, "--full"],
            &["export", SESSION],
            &["resume", SESSION, "--print"],
            &["meta", "get", SESSION],
            &["meta", "get", SESSION, "git"],
            &["chat", "list", SESSION],
            &["tool", "list_sessions"],
            &["tool", "get_session_context", &context],
        ],
    );
    let shown = sandbox.json(&["export", SESSION]);
    assert_eq!(shown["session"]["git"]["branch"], EVIL);
}

#[test]
fn so_are_file_names_values_and_differences() {
    let sandbox = imported();
    sandbox.write(format!(".claude/projects/shop/{EVIL}.jsonl"), "killed\n");
    sandbox.ok(&["meta", "set", SESSION, "own.key", EVIL]);
    let [first, second] = ["first", "second"].map(|name| {
        let action = json!({"type": "chat/delta", "content": format!("{EVIL}{name}")});
        let log = lines(&[json!({"channel": EVIL, "action": action})]);
        sandbox.write(name, log).to_str().unwrap().to_owned()
    });
    assert_disarmed(
        &sandbox,
        &[
            &["import"],
            &["meta", "get", SESSION, "own.key"],
            &["show", EVIL],
            &["compare", &first, &second],
        ],
    );
}

#[test]
fn so_is_what_an_agent_says() {
    let stage = Stage::new();
    let (session, edit) = (stage.create(&[]), format!("EDIT /{EVIL}"));
    assert_disarmed(&stage, &[&["send", &session, &edit, "--wait"]]);
    stage.await_rest();
}
