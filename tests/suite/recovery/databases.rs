//! Databases that are damaged, or that disagree with their rows in the catalog.

use std::fs;

use serde_json::json;

use super::{assert_repaired, doctor};
use crate::sandbox::{Sandbox, files, run_sql, transcript};

#[test]
fn the_doctor_compares_every_cached_row_with_a_fresh_one() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    let rows = sandbox.rows();
    for (sql, expected) in [
        (
            "payload = replace(payload, 'One', 'Two')",
            &["hashMismatch", "payloadDiffers"][..],
        ),
        ("payload_hash = 'wrong'", &["hashMismatch"]),
        ("payload = NULL", &["payloadInvalid"]),
        ("archived = 1", &["indexDiffers"]),
    ] {
        run_sql(&sandbox.catalog(), &format!("UPDATE sessions_v2 SET {sql}"));
        assert_repaired(&sandbox, expected);
        assert_eq!(sandbox.rows(), rows);
    }
}

#[test]
fn a_damaged_database_is_set_aside_and_its_session_comes_back() {
    let sandbox = Sandbox::with_imported("a", &["One", "Two"]);
    let own = sandbox.databases().remove(0);
    sandbox.ok(&["rename", "a", "Mine"]);
    sandbox.ok(&["chat", "fork", "a"]);
    let (before, garbage) = (sandbox.everything(), "garbage ".repeat(999));
    fs::write(own, &garbage).unwrap();

    assert_repaired(&sandbox, &["databaseDamaged"]);
    assert!(
        files(&sandbox.data().join("damaged"))
            .into_values()
            .eq([garbage.into_bytes()])
    );
    sandbox.import();
    assert_eq!(sandbox.everything(), before);

    sandbox
        .databases()
        .iter()
        .for_each(|path| fs::remove_file(path).unwrap());
    assert_repaired(&sandbox, &["databaseMissing", "databaseMissing"]);
    let mut without_turns = before[0]["session"].clone();
    without_turns["turnCount"] = json!(0);
    assert_eq!(sandbox.rows()[0], without_turns);
}

#[test]
fn after_a_repair_imported_values_follow_the_agent_and_chosen_ones_stay() {
    let sandbox = Sandbox::new();
    let write = |title: &str, folder: &str| {
        for id in ["theirs", "ours"] {
            let named = json!({"type": "custom-title", "customTitle": title});
            let lines = transcript(&[id]).replace("/srv/shop", folder);
            sandbox.write(
                format!(".claude/projects/shop/{id}.jsonl"),
                format!("{lines}{named}\n"),
            );
        }
    };
    write("Before", "/srv/shop");
    sandbox.import();
    sandbox.ok(&["rename", "ours", "Mine"]);
    for database in sandbox.databases() {
        fs::remove_file(database).unwrap();
    }
    assert_repaired(&sandbox, &["databaseMissing"; 2]);

    write("Afterwards", "/srv/store");
    sandbox.import();
    for (id, title) in [("theirs", "Afterwards"), ("ours", "Mine")] {
        let row = &sandbox.shown_row(id);
        assert_eq!(
            [&row["title"], &row["workingDirectory"]],
            [title, "file:///srv/store"]
        );
    }
}

#[test]
fn an_edit_that_raised_no_epoch_is_found_by_an_import_and_not_by_a_list() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--title", "Before"]);
    sandbox.import();
    run_sql(
        &sandbox.databases()[0],
        "UPDATE metadata SET value = 'After' WHERE key = 'title'",
    );
    assert_eq!(sandbox.json(&[])["sessions"][0]["title"], "Before");
    sandbox.import();
    assert_eq!(sandbox.rows()[0]["title"], "After");
}

#[test]
fn metadata_outlives_damage_elsewhere_in_its_database() {
    let sandbox = Sandbox::new();
    sandbox.all_ok(&["create --id a", "meta set a myHost.colour teal"]);
    run_sql(&sandbox.databases()[0], "DELETE FROM records");
    assert_repaired(&sandbox, &["databaseDamaged"]);
    assert_eq!(
        sandbox.json(&["meta", "get", "a", "myHost.colour"])["value"],
        "teal"
    );
}

#[test]
fn a_backing_that_only_one_side_has_reaches_the_other() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--id", "a", "--provider", "claude"]);
    let spoil = |sql| run_sql(&sandbox.catalog(), sql);
    let is_backed_by = |id: &str| -> bool {
        let catalog = rusqlite::Connection::open(sandbox.catalog()).unwrap();
        let sql = "SELECT native_id = ? FROM chat_backings";
        catalog.query_one(sql, [id], |row| row.get(0)).unwrap()
    };

    // As after a crash between the first two steps of a write.
    spoil("UPDATE chat_backings SET native_id = 'b'; UPDATE sessions_v2 SET dirty_epoch = 9");
    sandbox.ok(&["chat", "rename", "claude:/a", "New"]);
    sandbox.assert_healthy();
    spoil("UPDATE chat_backings SET native_id = 'c'");
    assert_repaired(&sandbox, &["copyDiffers"]);
    spoil("DELETE FROM chat_backings");
    assert_repaired(&sandbox, &["copyDiffers"]);
    assert!(is_backed_by("c"));
}

#[tokio::test]
async fn an_excluded_session_is_checked_and_salvaged_like_any_other() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--id", "a", "--title", "Only here"]);
    let session = sandbox.rows()[0]["session"].as_str().unwrap().to_owned();
    let store = chatalog::Chatalog::open(sandbox.data()).await.unwrap();
    store
        .exclude(&session.parse().unwrap(), "noise")
        .await
        .unwrap();
    fs::remove_file(&sandbox.databases()[0]).unwrap();
    assert_eq!(
        doctor(&sandbox, &[]),
        (Some(1), vec!["databaseMissing".to_owned()])
    );

    // The catalog is then set aside as a half rebuilt one, and has the only trace of the session.
    drop(store);
    fs::write(sandbox.data().join("rebuild.pending"), "").unwrap();
    assert_eq!(sandbox.json(&["rebuild"])["recovered"], 1);
    sandbox.run(&["import", "--restore", &session]);
    assert_repaired(&sandbox, &["databaseMissing"]);
    assert_eq!(sandbox.rows()[0]["title"], "Only here");
}
