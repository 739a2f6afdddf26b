//! `autoimport`, beside a stand-in for `systemctl`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use crate::sandbox::{Sandbox, document};

const SYSTEMCTL: &str = r#"#!/bin/sh
case "$2" in
    enable) echo active > "$HOME/state" ;;
    disable) : > "$HOME/state" ;;
    is-active) test -s "$HOME/state" ;;
esac
"#;

#[test]
fn a_timer_is_installed_shown_and_removed() {
    let sandbox = Sandbox::new();
    let script = sandbox.write("bin/systemctl", SYSTEMCTL);
    fs::set_permissions(&script, fs::Permissions::from_mode(0o700)).unwrap();
    let run = |args: &[&str]| {
        let mut command = sandbox.command(&[&["autoimport"], args].concat());
        command
            .env("PATH", script.parent().unwrap())
            .env("CODEX_HOME", "/srv/codex")
            .output()
            .unwrap()
    };
    let files = ["service", "timer"].map(|it| {
        sandbox
            .home()
            .join(format!(".config/systemd/user/chatalog-import.{it}"))
    });

    let said = String::from_utf8(run(&["enable"]).stdout).unwrap();
    for file in &files {
        let content = fs::read_to_string(file).unwrap();
        assert!(
            said.contains(&format!("{}:\n{content}", file.display())),
            "{said}"
        );
    }
    assert!(said.contains("CODEX_HOME=/srv/codex"), "{said}");
    let state = |enabled| json!({"enabled": enabled, "scheduler": "systemd", "files": files});
    assert_eq!(document(&run(&["status", "--json"])), state(true));
    assert_eq!(document(&run(&["disable", "--json"])), state(false));
    assert!(!files.iter().any(|it| it.exists()));
}

#[test]
fn without_a_scheduler_the_printed_line_imports() {
    let sandbox = Sandbox::new();
    sandbox.write_session("a", &["One"]);
    let mut command = sandbox.command(&[
        "autoimport",
        "enable",
        "--json",
        "--home",
        sandbox.home().to_str().unwrap(),
    ]);
    let printed = document(&command.env("PATH", sandbox.home()).output().unwrap());
    let line = printed["line"]
        .as_str()
        .unwrap()
        .strip_prefix("0 * * * * ")
        .unwrap();
    let ran = Command::new("/bin/sh")
        .env_clear()
        .env("HOME", sandbox.root())
        .args(["-c", line])
        .output()
        .unwrap();
    assert_eq!((ran.status.code(), sandbox.rows().len()), (Some(0), 1));
}
