//! The commands, from several machines.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::machine::Machine;
use crate::sandbox::{Sandbox, document, items, names, outcome};
use crate::server::{self, Tenant};

fn sessions(list: &Value) -> BTreeSet<String> {
    items(&list["sessions"])
        .iter()
        .map(|it| it["session"].as_str().unwrap().to_owned())
        .collect()
}

fn everything(machine: &Machine) -> Vec<Value> {
    machine
        .rows()
        .iter()
        .map(|row| machine.json(&["show", row["session"].as_str().unwrap()]))
        .collect()
}

#[test]
fn real_recordings_are_listed_shown_found_and_counted_as_on_sqlite() {
    let machine = Machine::of(Sandbox::with_recordings(), &Tenant::new(), "laptop");
    let files = &machine.sandbox;
    assert_eq!(machine.json(&["import"])["problems"], json!([]));
    assert!(names(&files.data()).iter().eq(["config.toml"]));
    assert_eq!(machine.json(&["import"])["unchanged"], files.import()[0]);
    assert_eq!(everything(&machine), files.everything());
    for by in ["day", "model", "project", "session"] {
        assert_eq!(
            machine.json(&["usage", "--by", by]),
            files.json(&["usage", "--by", by]),
            "{by}"
        );
    }

    let text = json!(files.everything()).to_string();
    let words: Vec<_> = text
        .split(' ')
        .filter(|it| it.len() > 2 && !it.contains(['"', '\\']) && !it.starts_with('-'))
        .collect();
    let mut hits = 0;
    for at in (0..words.len() - 1).step_by(words.len() / 15) {
        let (word, next) = (words[at], words[at + 1]);
        for query in [
            word.to_owned(),
            format!("{word:.3}*"),
            format!("\"{word} {next}\""),
        ] {
            let args = ["--json", "search", "--limit", "1000", &query];
            let [ours, theirs] = [machine.run(&args[1..]), files.run(&args)]
                .map(|it| it.status.success().then(|| sessions(&document(&it))));
            assert_eq!(ours, theirs, "{query}");
            hits += ours.map_or(0, |it| it.len());
        }
    }
    assert!(hits > 45, "{hits}");
    machine.assert_healthy();
}

#[test]
fn machines_import_their_own_files_at_once_into_a_schema_that_none_has_made_yet() {
    let tenant = Tenant::new();
    let machines: Vec<_> = (0..8)
        .map(|it| Machine::new(&tenant, &format!("m{it}")))
        .collect();
    thread::scope(|scope| {
        for (number, machine) in machines.iter().enumerate() {
            machine
                .sandbox
                .write_session(&format!("own-{number}"), &["Mine"]);
            machine.sandbox.write_session("synced", &["Ours"]);
            scope.spawn(|| assert_eq!(machine.json(&["import"])["problems"], json!([])));
        }
    });
    fs::remove_file(machines[0].sandbox.write_session("own-0", &[])).unwrap();
    for machine in &machines {
        assert_eq!(machine.json(&["import"])["added"], 0);
    }
    let rows = machines[1].rows();
    let missing: Vec<_> = rows
        .iter()
        .filter(|it| it["sourceMissing"] == true)
        .map(|it| &it["session"])
        .collect();
    assert_eq!((rows.len(), missing), (9, vec![&json!("claude:/own-0")]));
    assert!(sessions(&machines[2].json(&["list", "--machine", "m5"])).contains("claude:/own-5"));
    assert_eq!(sessions(&machines[3].json(&["search", "mine"])).len(), 8);
    assert_eq!(Machine::new(&Tenant::new(), "m1").rows(), [Value::Null; 0]);
}

#[test]
fn merge_moves_a_data_directory_in_and_backup_writes_one_out() {
    let machine = Machine::of(Sandbox::with_recordings(), &Tenant::new(), "laptop");
    let files = &machine.sandbox;
    files.write_session("gone", &["Forget"]);
    files.write_session("forked", &["Keep"]);
    let count = files.import()[0];
    files.all_ok(&["chat fork forked", "tag add forked mine"]);
    let merged = machine.json(&["merge", files.data().to_str().unwrap()]);
    assert_eq!(
        (&merged["added"], &merged["problems"]),
        (&json!(count), &json!([]))
    );
    assert_eq!(everything(&machine), files.everything());

    let copy = Sandbox::new();
    let backup = || machine.json(&["backup", copy.data().to_str().unwrap()]);
    assert_eq!(
        backup(),
        json!({"sessions": count, "unchanged": 0, "problems": []})
    );
    machine.json(&["delete", "gone", "--yes"]);
    machine.json(&["rename", "forked", "Renamed"]);
    assert_eq!(
        backup(),
        json!({"sessions": count - 1, "unchanged": count - 2, "problems": []})
    );
    assert_eq!(copy.everything(), everything(&machine));
    copy.assert_healthy();
    copy.assert_fails(&["show", "claude:/gone"], "deleted");
    copy.ok(&[
        "revive",
        "forked",
        "--workspace",
        copy.root().to_str().unwrap(),
    ]);
}

#[test]
fn a_deleted_session_is_in_no_row_but_its_tombstone() {
    let tenant = Tenant::new();
    let machine = Machine::new(&tenant, "laptop");
    machine.sandbox.write_session("a", &["Secret"]);
    machine.json(&["import"]);
    machine.json(&["chat", "fork", "a"]);
    machine.json(&["delete", "a", "--yes"]);
    assert_eq!(machine.json(&["import"])["added"], 0);
    let mut tables = tenant
        .sql("SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1");
    tables.retain(|table| !tenant.sql(&format!("SELECT 1 FROM {table}")).is_empty());
    let kept = "catalog_state chatalog_schema ledger search_progress session_changes tombstoned_backings tombstones";
    assert_eq!(tables.join(" "), kept);
}

#[test]
fn doctor_finds_and_repairs_rows_that_were_damaged_from_outside() {
    let tenant = Tenant::new();
    let machine = Machine::new(&tenant, "laptop");
    for id in ["a", "b", "c"] {
        machine.sandbox.write_session(id, &["One", "Two"]);
    }
    machine.json(&["import"]);
    machine.json(&["delete", "c", "--yes"]);
    tenant.sql(
        "UPDATE turns SET body = 'x' WHERE position = 0 AND storage = (SELECT storage FROM sessions WHERE encoded_id = 'a');
         DELETE FROM session_terms WHERE session_uri = 'claude:/b';
         UPDATE ledger SET entry = '{'",
    );
    let report: Value = serde_json::from_slice(&machine.run(&["doctor"]).stdout).unwrap();
    let kinds: Vec<_> = items(&report["findings"])
        .iter()
        .map(|it| &it["kind"])
        .collect();
    assert_eq!(
        kinds,
        ["ledgerIncomplete", "databaseDamaged", "indexDiffers"]
    );
    machine.json(&["doctor", "--repair"]);
    machine.assert_healthy();
    machine.json(&["import"]);
    machine.json(&["rebuild"]);
    assert_eq!(
        items(&machine.json(&["show", "claude:/a"])["chats"][0]["turns"]).len(),
        2
    );
    assert_eq!(
        sessions(&machine.json(&["list", "--workspace", "/srv/shop"])).len(),
        2
    );
}

#[test]
fn the_tools_and_the_server_see_what_another_machine_stores() {
    let tenant = Tenant::new();
    let (writer, reader) = (
        Machine::new(&tenant, "writer"),
        Machine::new(&tenant, "reader"),
    );
    let mut server = reader
        .command(&["serve", "--stdio"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let params = json!({"channel": "ahp-root://", "protocolVersions": ["1.0.0"], "clientId": "a", "initialSubscriptions": ["ahp-root://"]});
    let mut input = server.stdin.take().unwrap();
    writeln!(
        input,
        "{}",
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})
    )
    .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let answer = lines.next().unwrap();
    assert!(answer.contains("\"result\""), "{answer}");

    writer.sandbox.write_session("a", &["Basket"]);
    writer.json(&["import"]);
    assert!(lines.any(|it| it.contains("sessionAdded") && it.contains("Basket")));
    drop(input);
    server.wait().unwrap();
    let found = reader.json(&["tool", "search_sessions", r#"{"query": "basket"}"#]);
    assert!(found.to_string().contains("claude:/a"), "{found}");
}

#[test]
fn tls_checks_the_server_if_asked_to() {
    let (folder, tenant) = (server::folder(), Tenant::new());
    let list = |parameters: &str| {
        let url = format!(
            "{}?schema={}&{parameters}",
            server::address(),
            tenant.schema
        );
        outcome(Sandbox::new().command(&["list", "--database", &url]))
    };
    let trusting = |file| {
        format!(
            "sslmode=verify-full&sslrootcert={}",
            folder.join(file).display()
        )
    };
    for parameters in [
        "sslmode=require&channel_binding=require",
        &trusting("ca.pem"),
    ] {
        let (status, said) = list(parameters);
        assert_eq!(status, Some(0), "{said}");
    }
    for parameters in ["sslmode=verify-full", &trusting("password")] {
        let (status, said) = list(parameters);
        assert!(status == Some(1) && said.contains("certificate"), "{said}");
    }
}

#[test]
fn a_newer_or_foreign_schema_is_refused_and_left_as_it_is() {
    let (newer, foreign) = (Tenant::new(), Tenant::new());
    newer.storage("first");
    newer.sql("UPDATE chatalog_schema SET version = 99");
    assert!(
        Machine::new(&newer, "a")
            .failure(&["list"])
            .contains("newer version")
    );
    foreign.sql(&format!(
        "CREATE SCHEMA {}; CREATE TABLE sessions ()",
        foreign.schema
    ));
    assert!(
        Machine::new(&foreign, "a")
            .failure(&["list"])
            .contains("is not a Chatalog database")
    );
    assert_eq!(
        foreign.sql("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"),
        ["sessions"]
    );
}

#[test]
fn no_error_or_printed_command_has_the_password() {
    let (mut machine, password) = (Machine::new(&Tenant::new(), "laptop"), server::password());
    for args in [
        &["mcp", "--setup", "claude"][..],
        &["autoimport", "status"],
        &["--help"],
    ] {
        let output = machine.run(args);
        assert!(
            output.status.success() && !format!("{output:?}").contains(&password),
            "{output:?}"
        );
    }
    let setup = machine.json(&["mcp", "--setup", "codex"]);
    let option = items(&setup["args"])
        .iter()
        .filter_map(Value::as_str)
        .find(|it| it.starts_with("--database=@"))
        .unwrap();
    assert_eq!(
        fs::metadata(option.split_once('@').unwrap().1)
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    machine.json(&["create", "--id", "a"]);
    assert_eq!(sessions(&machine.sandbox.json(&["list", option])).len(), 1);
    assert_eq!(sessions(&machine.json(&["list", "--database="])).len(), 0);

    let good = machine.url.clone();
    let said = machine.failure(&["list", &format!("--database=@{good}")]);
    assert!(
        said.contains("where a path belongs") && !said.contains(&password),
        "{said}"
    );
    for (url, cause) in [
        (
            good.replace(&password, &format!("{password}x")),
            "password authentication failed",
        ),
        (good.replace("/postgres?", "/absent?"), "does not exist"),
        (
            good.replace(&password, &format!("x@{password}")),
            "percent-encoded",
        ),
    ] {
        machine.url = url;
        let said = machine.failure(&["list"]);
        assert!(said.contains(cause) && !said.contains(&password), "{said}");
    }
}
