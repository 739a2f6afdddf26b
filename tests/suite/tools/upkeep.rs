//! The two commands that keep running repair the list, even if no agent's files change.

use std::process::Stdio;

use rusqlite::Connection;

use crate::sandbox::{Process, Sandbox, eventually, in_parallel};

#[test]
fn a_server_and_a_watch_verify_at_their_start_and_then_keep_to_a_schedule() {
    in_parallel([&["mcp"][..], &["import", "--watch"]], |args| {
        let sandbox = Sandbox::new();
        sandbox.ok(&["create", "--id", "notes"]);
        sandbox.ok(&["rename", "notes", "Mugs"]);
        let session = Connection::open(&sandbox.databases()[0]).unwrap();
        let catalog = Connection::open(sandbox.catalog()).unwrap();
        let retitle = |title| {
            let sql = "UPDATE metadata SET value = replace(value, ?, ?)";
            session.execute(sql, title).unwrap();
        };
        // A list would repair a dirty row itself, so the catalog is read directly.
        let is_listed = |title| {
            let sql = "SELECT instr(payload, ?) > 0 FROM sessions_v2";
            catalog.query_one(sql, [title], |row| row.get(0)).unwrap()
        };

        retitle(["Mugs", "Plates"]);
        let _running = Process::start(sandbox.command(args).stdin(Stdio::piped()));
        eventually(|| is_listed("Plates"));

        retitle(["Plates", "Bowls"]);
        let dirty = "UPDATE sessions_v2 SET dirty_epoch = dirty_epoch + 1";
        catalog.execute(dirty, []).unwrap();
        eventually(|| is_listed("Bowls"));
    });
}
