//! Continuing a session whose agent has deleted it, here or after a merge.

mod merging;
mod originals;
mod reviving;

use std::fs;

use serde_json::Value;

use crate::sandbox::{Sandbox, items, run_sql};

/// The prompts of each chat.
fn prompts(sandbox: &Sandbox, session: &str) -> Vec<String> {
    let chat = |chat: &Value| {
        let texts = items(&chat["turns"])
            .iter()
            .map(|it| it["message"]["text"].as_str().unwrap());
        texts.collect::<Vec<_>>().join(" ")
    };
    items(&sandbox.json(&["show", session])["chats"])
        .iter()
        .map(chat)
        .collect()
}

/// Revives a session, and returns the content of the last file written.
fn revive(sandbox: &Sandbox, args: &[&str]) -> String {
    let revived = sandbox.json(&[&["revive"], args].concat());
    fs::read_to_string(items(&revived["files"]).last().unwrap().as_str().unwrap()).unwrap()
}

/// Runs a statement on every session's and chat's database.
fn execute(sandbox: &Sandbox, sql: &str) {
    for path in sandbox.databases() {
        run_sql(&path, sql);
    }
}
