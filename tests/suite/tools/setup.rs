//! A server whose client passes on no variables, as Codex does, must still see the user's sessions.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::client::Client;
use super::column;
use crate::agents::Stage;
use crate::sandbox::{Sandbox, document, items, transcript};

/// A command of a user who has moved Claude Code's folder, where the session `moved` is.
fn with_moved_folder(sandbox: &Sandbox, args: &[&str]) -> Command {
    sandbox.write(
        "it's here/projects/shop/moved.jsonl",
        transcript(&["Hello"]),
    );
    let mut command = sandbox.command(args);
    command.env("CLAUDE_CONFIG_DIR", sandbox.home().join("it's here"));
    command.env("CODEX_HOME", "").env("SOME_API_KEY", "secret");
    command
}

async fn assert_sees(sandbox: &Sandbox, words: &[&str], env: &[(&str, &str)], session: &str) {
    let names = env.iter().map(|(name, _)| *name).collect::<Vec<_>>();
    assert_eq!(names, ["CLAUDE_CONFIG_DIR"]);
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).env_clear().envs(env.to_vec());
    command.env("HOME", sandbox.home()).stdout(Stdio::piped());
    let client = Client::start(command).await;
    let list = client
        .until("list_sessions", json!({}), |it| it["importing"].is_null())
        .await;
    assert_eq!(
        column(&list["sessions"], "session"),
        [session, "claude:/moved"]
    );
    client.hang_up().await;
}

#[tokio::test]
async fn the_set_up_line_carries_the_data_directory_and_the_home_variables() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--id", "notes"]);
    let printed =
        with_moved_folder(&sandbox, &["mcp", "--setup", "codex", "--allow-write"]).output();
    let words = shlex::split(&String::from_utf8(printed.unwrap().stdout).unwrap()).unwrap();
    let words = words.iter().map(String::as_str).collect::<Vec<_>>();
    let [
        "codex",
        "mcp",
        "add",
        "chatalog",
        "--env",
        variable,
        "--",
        server @ ..,
    ] = &words[..]
    else {
        panic!("{words:?}");
    };
    assert_eq!(server.last(), Some(&"--allow-write"));
    let env = [variable.split_once('=').unwrap()];
    assert_sees(&sandbox, server, &env, "local:/notes").await;
}

#[tokio::test]
async fn vs_code_gets_them_as_json() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--id", "notes"]);
    let printed = with_moved_folder(&sandbox, &["--json", "mcp", "--setup", "vscode"]).output();
    let printed = document(&printed.unwrap());
    let server: Value = serde_json::from_str(printed["args"][1].as_str().unwrap()).unwrap();
    let env = server["env"].as_object().unwrap().iter();
    let env = env
        .map(|(name, value)| (name.as_str(), value.as_str().unwrap()))
        .collect::<Vec<_>>();
    assert_sees(&sandbox, &words(&server), &env, "local:/notes").await;
}

#[tokio::test]
async fn an_agent_gets_them_over_acp() {
    let stage = Stage::new();
    let create = [
        "--json",
        "create",
        "--workspace",
        &stage.shop(),
        "--prompt",
        "Hi",
        "--wait",
    ];
    let created = document(&with_moved_folder(&stage, &create).output().unwrap());
    let server = &stage.heard("session/new")[0]["mcpServers"][0];
    let env = column(&server["env"], "name").into_iter();
    let env = env.zip(column(&server["env"], "value")).collect::<Vec<_>>();
    let session = created["session"].as_str().unwrap();
    assert_sees(&stage, &words(server), &env, session).await;
}

fn words(server: &Value) -> Vec<&str> {
    let words = [&server["command"]]
        .into_iter()
        .chain(items(&server["args"]));
    words.filter_map(Value::as_str).collect()
}
