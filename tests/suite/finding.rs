//! Searching, paging, exporting and resuming, through the real program.

use std::fs;

use serde_json::json;

use crate::sandbox::{Sandbox, files, items};

/// The ids that a search finds, in order.
fn found(sandbox: &Sandbox, args: &[&str]) -> String {
    let results = sandbox.json(&[&["search"], args].concat());
    let ids = items(&results["sessions"])
        .iter()
        .map(|it| it["session"].as_str().unwrap());
    ids.map(|uri| uri.split_once(":/").unwrap().1)
        .collect::<Vec<_>>()
        .join(" ")
}

fn shop() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_session("a", &["Fix the Café basket", "red fox", "日本語 한국어"]);
    sandbox.write_session(
        "b",
        &["basket basket basket", "fox is red", "foo-bar: \"baz"],
    );
    sandbox.write_session("c", &["nothing here"]);
    sandbox.import();
    sandbox
}

#[test]
fn words_phrases_and_prefixes_are_found_and_ranked() {
    let sandbox = shop();
    for (query, expected) in [
        ("BASKET", "b a"),
        ("cafe fox", "a"),
        ("\"red fox\"", "a"),
        ("\"basket done\"", ""),
        ("noth*", "c"),
        ("日本", "a"),
        ("국어", "a"),
        ("foo-bar: \"baz", "b"),
        ("bar-foo", ""),
        ("AND OR NEAR(", ""),
        ("*", ""),
    ] {
        assert_eq!(found(&sandbox, &[query]), expected, "{query}");
    }
    let hit = &sandbox.json(&["search", "cafe"])["sessions"][0];
    assert_eq!(hit["title"], "Fix the Café basket");
    assert_eq!(
        hit["matches"],
        json!([{
            "chat": "default", "turn": "user-0", "turnNumber": 1, "snippet": "Fix the Café basket",
            "highlights": [[8, 12]], "openLink": "agent-host-session://claude/a?turn=user-0",
        }])
    );
}

#[test]
fn the_filters_apply_and_archived_sessions_count() {
    let sandbox = shop();
    sandbox.ok(&["archive", "a"]);
    sandbox.ok(&["mark-unread", "a"]);
    assert_eq!(found(&sandbox, &["basket", "--limit", "1"]), "b");
    assert_eq!(
        found(&sandbox, &["basket", "--limit", "1", "--unread"]),
        "a"
    );
    assert_eq!(
        found(
            &sandbox,
            &["basket", "--workspace", "/srv", "--provider", "claude"]
        ),
        "b a"
    );
    assert_eq!(
        found(&sandbox, &["basket", "--workspace", "/srv/shopping"]),
        ""
    );
    assert_eq!(found(&sandbox, &["basket", "--provider", "codex"]), "");
}

#[test]
fn the_index_follows_writes_and_a_title_outranks_the_turns() {
    let sandbox = shop();
    sandbox.ok(&["rename", "c", "Basket"]);
    assert_eq!(found(&sandbox, &["basket"]), "c b a");
    sandbox.ok(&["rename", "c", "Other"]);
    sandbox.ok(&["chat", "add", "b", "--title", "Quokka"]);
    let many: Vec<_> = ["nothing here"]
        .into_iter()
        .chain(["more"; 20])
        .chain(["wombat"])
        .collect();
    sandbox.write_session("c", &many);
    sandbox.import();
    assert_eq!(found(&sandbox, &["basket"]), "b a");
    assert_eq!(found(&sandbox, &["quokka"]), "b");
    assert_eq!(found(&sandbox, &["nothing", "wombat", "other"]), "c");
}

#[test]
fn a_deleted_sessions_words_leave_the_index_files() {
    let sandbox = shop();
    sandbox.write_session("d", &["first", "xylophonist"]);
    sandbox.import();
    let has_word = || {
        let index = files(&sandbox.data())
            .into_iter()
            .filter(|(path, _)| path.to_string_lossy().starts_with("search"));
        index
            .flat_map(|(_, bytes)| bytes)
            .collect::<Vec<_>>()
            .windows(8)
            .any(|it| it == b"ophonist")
    };
    assert!(has_word());
    sandbox.ok(&["delete", "d", "--yes"]);
    assert!(!has_word());
    assert_eq!(found(&sandbox, &["xylophonist"]), "");
    assert_eq!(found(&sandbox, &["basket"]), "b a");
}

#[test]
fn a_lost_or_damaged_index_or_catalog_costs_nothing() {
    let sandbox = shop();
    let index = sandbox.data().join("search.db");
    let sound = fs::read(&index).unwrap();
    let torn = [&sound[..3 * 4096], &vec![0xff; sound.len() - 3 * 4096]].concat();
    for content in [
        &b"not a database"[..],
        &[],
        &sound[..sound.len() / 2],
        &torn,
    ] {
        fs::write(&index, content).unwrap();
        assert_eq!(sandbox.rows().len(), 3);
        assert_eq!(found(&sandbox, &["basket"]), "b a");
    }
    fs::remove_file(sandbox.catalog()).unwrap();
    sandbox.ok(&["rebuild"]);
    assert_eq!(found(&sandbox, &["basket"]), "b a");
}

#[test]
fn a_subagents_words_lead_to_its_chat_and_a_page_keeps_it_with_its_call() {
    let sandbox = Sandbox::with_recordings();
    sandbox.import();
    let whole = sandbox.json(&["show", "dec04840"]);
    let (chat, prompt) = (
        &whole["chats"][1]["id"],
        &whole["chats"][1]["turns"][0]["message"]["text"],
    );
    let results = sandbox.json(&["search", prompt.as_str().unwrap(), "--provider", "copilot"]);
    let mut matches = items(&results["sessions"])
        .iter()
        .flat_map(|it| items(&it["matches"]));
    assert!(matches.any(|it| it["chat"] == *chat));

    let chats =
        |before| items(&sandbox.json(&["show", "dec04840", "--before", before])["chats"]).len();
    assert_eq!([chats("2"), chats("1")], [2, 1]);
}

#[test]
fn show_pages_back_and_export_writes_everything() {
    let sandbox = shop();
    let page = sandbox.json(&["show", "a", "--last", "1", "--before", "3"]);
    assert_eq!(items(&page["chats"][0]["turns"]).len(), 1);
    assert_eq!(
        (
            &page["chats"][0]["turns"][0]["message"]["text"],
            &page["earlierTurns"]
        ),
        (&json!("red fox"), &json!(1))
    );
    assert!(
        sandbox
            .text(&["show", "a", "--last", "1"])
            .contains("2 earlier turns: add --before 3")
    );

    let markdown = sandbox.text(&["export", "a"]);
    assert!(
        markdown.starts_with("# Fix the Café basket\n")
            && markdown.contains("## User\n\nred fox\n")
    );
    assert_eq!(
        sandbox.text(&["export", "a", "--format", "json"]),
        sandbox.text(&["show", "a", "--json"])
    );
}

#[cfg(unix)]
#[test]
fn resume_runs_the_agent_in_the_sessions_folder() {
    let sandbox = shop();
    assert_eq!(
        sandbox.text(&["resume", "a", "--print"]),
        "cd /srv/shop && claude --resume a\n"
    );
    sandbox.ok(&["meta", "set", "a", "workingDirectories", "/no/such/folder"]);
    sandbox.assert_says(&["resume", "a"], "/no/such/folder does not exist");

    // The shell plays the agent: `codex resume ID` runs the script named `resume`.
    let folder = sandbox
        .write("work/resume", "echo \"$1\"; exit 7")
        .parent()
        .unwrap()
        .to_owned();
    sandbox.ok(&[
        "create",
        "--provider",
        "codex",
        "--id",
        "thread",
        "--workspace",
        folder.to_str().unwrap(),
    ]);
    let resume = || {
        sandbox
            .command(&["resume", "thread"])
            .env("PATH", &folder)
            .output()
            .unwrap()
    };
    let said = String::from_utf8(resume().stderr).unwrap();
    assert!(said.contains("cannot start `codex`"));
    std::os::unix::fs::symlink("/bin/sh", folder.join("codex")).unwrap();
    let output = resume();
    assert_eq!(
        (output.status.code(), &*output.stdout),
        (Some(7), &b"thread\n"[..])
    );

    // The program is looked up before the change of folder, with the system's rules.
    let mut elsewhere = sandbox.command(&["resume", "thread"]);
    elsewhere.env("PATH", ".").current_dir(sandbox.home());
    let (status, said) = crate::sandbox::outcome(elsewhere);
    assert!(
        status == Some(1) && said.contains("cannot start `codex`"),
        "{said}"
    );
}

#[test]
fn an_import_says_which_chat_it_could_not_index() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--id", "s"]);
    let own = sandbox.databases();
    sandbox.ok(&["chat", "add", "s"]);
    let peer = sandbox.databases().into_iter().find(|it| !own.contains(it));
    fs::write(peer.unwrap(), "not a database, but long enough for one").unwrap();

    let problems = sandbox.json(&["import"])["problems"].take();
    assert_eq!(problems[0]["path"], "local:/s", "{problems}");
}

#[tokio::test]
async fn a_host_that_has_searched_does_not_keep_a_ruined_index_from_being_made_anew() {
    let sandbox = Sandbox::with_imported("a", &["Fix the basket"]);
    let store = chatalog::Chatalog::open(sandbox.data()).await.unwrap();
    let found = store.search(chatalog::SearchQuery::new("basket")).await;
    assert_eq!(found.unwrap().sessions.len(), 1);

    fs::write(sandbox.data().join("search.db"), "").unwrap();
    let found = sandbox.json(&["search", "basket"]);
    assert_eq!(found["sessions"][0]["session"], "claude:/a");
}

#[test]
fn a_turn_that_forks_have_inherited_is_found_where_it_was_said() {
    let sandbox = Sandbox::new();
    sandbox.write_session("a", &["Feed the zebra"]);
    sandbox.all_ok(&["import", "chat fork a", "chat fork a"]);
    let found = &sandbox.json(&["search", "zebra"])["sessions"][0];
    assert_eq!(
        found["matches"][0]["openLink"],
        "agent-host-session://claude/a?turn=user-0"
    );
}
