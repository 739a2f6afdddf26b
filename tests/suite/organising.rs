//! Pins, tags, filters and the deeper search, through the real program.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, items, transcript};

fn ids(sandbox: &Sandbox, line: &str) -> String {
    let listed = sandbox.json(&line.split(' ').collect::<Vec<_>>());
    let ids = items(&listed["sessions"])
        .iter()
        .map(|it| &it["session"].as_str().unwrap()["claude:/".len()..]);
    ids.collect::<Vec<_>>().join(" ")
}

/// Three sessions, of which `a` wrote a file and committed it, and `b` only looked at both.
fn shop() -> Sandbox {
    let sandbox = Sandbox::new();
    let call = |id: &str, name: &str, input: Value, output: &str| {
        let content = [
            (
                "assistant",
                json!({"type": "tool_use", "id": id, "name": name, "input": input}),
            ),
            (
                "user",
                json!({"type": "tool_result", "tool_use_id": id, "content": output}),
            ),
        ];
        let record = |(kind, block)| {
            json!({"type": kind, "uuid": format!("{kind}{id}"), "gitBranch": name, "message": {"content": [block]}}).to_string() + "\n"
        };
        content.map(record).concat()
    };
    let written =
        json!({"file_path": "/srv/shop/src/cart.js", "content": "const unit = \"gross\";"});
    let a = call("1", "Write", written, "Done")
        + &call(
            "2",
            "Bash",
            json!({"command": "git commit -am Fix"}),
            "[main 4f2a9c1] Fix",
        );
    let b = call(
        "1",
        "Bash",
        json!({"command": "git log --oneline"}),
        "4f2a9c1 Fix",
    ) + &call(
        "2",
        "Read",
        json!({"file_path": "/srv/shop/src/cart.js"}),
        "ECONNREFUSED",
    );
    sandbox.write(
        ".claude/projects/shop/a.jsonl",
        transcript(&["Fix the basket"]) + &a,
    );
    sandbox.write(
        ".claude/projects/shop/b.jsonl",
        transcript(&["Check the basket"]) + &b,
    );
    sandbox.write(
        ".claude/projects/cafe/c.jsonl",
        transcript(&["Gross margins"]).replace("/srv/shop", "/srv/my.café"),
    );
    sandbox.import();
    sandbox
}

#[test]
fn lists_searches_and_tools_share_the_filters() {
    let sandbox = shop();
    sandbox.all_ok(&[
        "pin a b",
        "unpin a",
        "tag add a bug ui old",
        "tag add b bug",
        "tag remove a old",
    ]);
    assert_eq!(sandbox.shown_row("a")["tags"], json!(["bug", "ui"]));
    for (name, value, expected) in [
        ("tag", "ui", "a"),
        ("tag", "old", ""),
        ("project", "my.café", "c"),
        ("branch", "Read", "b"),
        ("machine", "elsewhere", ""),
        ("file", "src/cart.js", "a"),
        ("file", "art.js", ""),
        ("commit", "4f2a9c1d00", "a"),
    ] {
        assert_eq!(
            ids(&sandbox, &format!("list --{name} {value}")),
            expected,
            "{name}"
        );
        assert_eq!(
            ids(&sandbox, &format!("search done --{name} {value}")),
            expected,
            "{name}"
        );
        assert_eq!(
            ids(
                &sandbox,
                &format!("tool list_sessions {}", json!({name: value}))
            ),
            expected,
            "{name}"
        );
    }
    assert_eq!(ids(&sandbox, "list --pinned --tag bug"), "b");
    assert_eq!(ids(&sandbox, "search 4f2a9c1").len(), 3);
    sandbox.assert_fails(&["list", "--commit", "HEAD"], "hexadecimal");
    sandbox.assert_says(&["tag", "add", "a", "two words"], "no space");
    sandbox.assert_healthy();
}

#[test]
fn archiving_takes_filters_and_a_dry_run_changes_nothing() {
    let sandbox = shop();
    assert_eq!(sandbox.failure(&["archive"]).0, Some(2));
    assert_eq!(sandbox.failure(&["archive", "--dry-run"]).0, Some(2));
    assert_eq!(sandbox.failure(&["archive", "c", "--pinned"]).0, Some(2));
    assert_eq!(ids(&sandbox, "archive --project shop --dry-run"), "b a");
    assert_eq!(ids(&sandbox, "list"), "c b a");
    assert_eq!(ids(&sandbox, "archive --project shop"), "b a");
    assert_eq!(ids(&sandbox, "archive --project shop"), "");
    assert_eq!(ids(&sandbox, "unarchive --file cart.js"), "a");
    assert_eq!(ids(&sandbox, "list"), "c a");
}

#[test]
fn a_scan_finds_what_the_index_leaves_out() {
    let sandbox = shop();
    let hint = sandbox.run(&["search", "ECONNREFUSED"]);
    assert!(String::from_utf8_lossy(&[hint.stdout, hint.stderr].concat()).contains("--everything"));
    for (line, expected) in [
        ("search --everything connrefused basket", "b"),
        ("search --everything gross", "c a"),
        ("search --everything gross -n 1", "c"),
        ("search --everything gross --project shop", "a"),
        (r#"search --regex unit = "\w+";$"#, "a"),
        (
            r#"tool search_sessions {"query":"E[A-Z]{11}","regex":true}"#,
            "b",
        ),
    ] {
        assert_eq!(ids(&sandbox, line), expected, "{line}");
    }
    sandbox.assert_fails(&["search", "--regex", "(a"], "unclosed group");
}

#[tokio::test]
async fn a_search_as_typed_completes_the_last_word_and_forgives_a_typo() {
    let sandbox = shop();
    let store = chatalog::Chatalog::open(sandbox.data()).await.unwrap();
    for (text, count) in [
        ("bas", 2),
        ("baskte chec", 1),
        ("bsaket ", 2),
        ("bas ", 0),
        ("bsakte", 0),
    ] {
        let found = store
            .search(chatalog::SearchQuery::new(text).as_typed())
            .await
            .unwrap();
        assert_eq!(found.sessions.len(), count, "{text}");
        assert!(!found.partial && found.sessions.iter().all(|it| !it.matches.is_empty()));
    }

    for n in 0..20 {
        sandbox.write_session(&format!("more{n}"), &["Basket"]);
    }
    sandbox.import();
    std::fs::remove_file(sandbox.data().join("search.db")).unwrap();
    for (partial, count) in [(true, 15), (false, 22)] {
        let found = store
            .search(chatalog::SearchQuery::new("bas").as_typed())
            .await
            .unwrap();
        assert_eq!((found.partial, found.sessions.len()), (partial, count));
    }
}
