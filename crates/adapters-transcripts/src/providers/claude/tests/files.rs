//! How files become a session: its facts, its subagents and its large outputs.

use super::*;

#[test]
fn facts_come_from_wherever_they_are() {
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}});
    let edit = json!({"filePath": "/a", "structuredPatch": [{"lines": ["-x", "+y", "+z", " k"]}]});
    let transcript = read(&[
        json!({"type": "queue-operation"}),
        with(
            user("a", json!([image])),
            json!({"cwd": "/srv/a b", "gitBranch": "old"}),
        ),
        json!({"type": "custom-title", "customTitle": "First"}),
        json!({"type": "custom-title", "customTitle": "Mine"}),
        json!({"type": "ai-title", "aiTitle": "Generated"}),
        json!({"type": "pr-link", "prUrl": "https://github.com/o/r/pull/1", "prRepository": "o/r"}),
        with(
            result("b<a", "1", ""),
            json!({"cwd": "/tmp", "gitBranch": "new", "toolUseResult": edit}),
        ),
        with(reply("c<b", "Ok"), json!({"gitBranch": ""})),
    ]);
    for (key, expected) in [
        ("title", "Mine"),
        ("titleSource", "user"),
        ("workingDirectories", r#"["file:///srv/a%20b"]"#),
        ("git", r#"{"branch":"new"}"#),
        ("changes", r#"{"files":1,"additions":2,"deletions":1}"#),
        (
            "github",
            r#"{"owner":"o","repo":"r","pullRequestUrls":["https://github.com/o/r/pull/1"]}"#,
        ),
    ] {
        assert_eq!(fact(&transcript, key), Some(expected));
    }
    assert_eq!(transcript.history.turns[0].message.attachments.len(), 1);
}

#[test]
fn a_summary_titles_the_session_that_owns_its_leaf() {
    let home = Home::new();
    let summary = json!({"type": "summary", "summary": "Basket", "leafUuid": "b"});
    home.write_records(MAIN, &[user("a", "One"), reply("b<a", "1")]);
    home.write_records("projects/-srv-shop/t.jsonl", &[summary, user("x", "Other")]);

    let first = read_all(&claude(&home));
    let (mentions, keys) = (&first["t"].mentions, first["s"].keys.as_ref().unwrap());
    assert!(mentions.len() == 1 && keys.digests.contains(&mentions[0]));
    let second = read_again(&claude(&home), &first);
    assert!(second["t"].mentions.is_empty());
    let title = |id: &str| fact(&second[id].transcript, "title");
    assert_eq!((title("s"), title("t")), (Some("Basket"), None));
}

#[test]
fn subagents_of_all_three_layouts_become_chats() {
    let home = Home::new();
    let side = |record| with(record, json!({"isSidechain": true}));
    let work = |task| [side(user("m", task)), side(reply("n<m", "Done"))];
    let [task, answer] = work("Inline");
    home.write_records(
        MAIN,
        &[
            user("a", "Delegate"),
            call("b<a", "1", "Task", "Inline"),
            task,
            answer,
            call("c<b", "2", "Task", "Reworded"),
            with(
                result("d<c", "2", ""),
                json!({"toolUseResult": {"agentId": "flat"}}),
            ),
            call("e<d", "3", "Agent", "Reworded"),
        ],
    );
    home.write_records("projects/-srv-shop/agent-flat.jsonl", &work("Flat"));
    home.write_records("projects/-srv-shop/agent-warm.jsonl", &work("Warmup"));
    let nested = |name: &str| format!("projects/-srv-shop/s/subagents/{name}");
    home.write_records(
        &nested("agent-x.jsonl"),
        &[user("m", "Nested"), call("n<m", "4", "Agent", "Deep")],
    );
    home.write(
        &nested("agent-x.meta.json"),
        r#"{"toolUseId":"3","description":"Audit"}"#,
    );
    home.write_records(&nested("workflows/run/agent-y.jsonl"), &work("Deep"));
    home.write(&nested("workflows/run/journal.jsonl"), "not a transcript\n");

    let transcript = read_one(&claude(&home));
    assert_eq!(transcript.history.turns.len(), 1);
    assert_eq!(
        subagents(&transcript),
        [
            "subagent/m (Job) from default 1: Agent: Inline > Done",
            "subagent/flat (Job) from default 2: Agent: Flat > Done",
            "subagent/x (Audit) from default 3: Agent: Nested > Agent= [InProgress]",
            "subagent/y (Job) from subagent/x 4: Agent: Deep > Done",
        ]
    );
}

#[test]
fn a_subagent_outlives_its_parents_transcript() {
    let home = Home::new();
    home.write_records(
        "projects/p/s/subagents/agent-x.jsonl",
        &[user("a", "Task"), reply("b<a", "Done")],
    );
    assert_eq!(
        subagents(&read_one(&claude(&home))),
        ["subagent/x (): Agent: Task > Done"]
    );
}

#[test]
fn a_large_output_is_fetched_only_from_the_sessions_own_folder() {
    let home = Home::new();
    home.write("projects/-srv-shop/s/tool-results/big.txt", "whole");
    let secret = home.write("tool-results/secret.txt", "secret");
    #[cfg(unix)]
    std::os::unix::fs::symlink(
        &secret,
        home.root().join("projects/-srv-shop/s/tool-results/link"),
    )
    .unwrap();
    let persisted = |link, path: &str| {
        let details = json!({"toolUseResult": {"persistedOutputPath": path}});
        with(result(link, link, "<persisted-output>"), details)
    };
    home.write_records(
        MAIN,
        &[
            user("a", "Go"),
            persisted("b", "/elsewhere/s/tool-results/big.txt"),
            persisted("c", secret.to_str().unwrap()),
            persisted("d", "tool-results/../../../../tool-results/secret.txt"),
            persisted("e", "tool-results/link"),
        ],
    );
    let turn = outline(&read_one(&claude(&home)).history).concat();
    assert!(
        turn.contains("=whole") && !turn.contains("secret"),
        "{turn}"
    );
}

#[test]
fn a_flat_subagent_without_tools_outlives_its_parent_but_a_warmup_does_not() {
    let home = Home::new();
    for (name, task) in [("x", "Task"), ("warm", "Warmup")] {
        let records = [user("a", task), reply("b<a", "Done")];
        home.write_records(&format!("projects/-srv-shop/agent-{name}.jsonl"), &records);
    }
    let found = || subagents(&read_one(&claude(&home)));
    assert_eq!(found(), ["subagent/x (): Agent: Task > Done"]);
    home.write_records(MAIN, &[user("a", "No subagent is started")]);
    assert_eq!(found(), [""; 0]);
}

#[cfg(unix)]
#[test]
fn a_folder_of_outputs_that_cannot_be_read_is_reported_and_tried_again() {
    let home = Home::new();
    let preview = |link, name: &str| {
        result(
            link,
            link,
            &format!("<persisted-output>saved to: /s/tool-results/{name}"),
        )
    };
    let records = [
        user("a", "Go"),
        preview("b", "big"),
        preview("c", &"n".repeat(300)),
    ];
    home.write_records(MAIN, &records);
    let problems = || {
        let reading = read_all(&claude(&home)).remove("s").unwrap();
        (reading.problems.len(), reading.incomplete)
    };
    assert_eq!(problems(), (0, false));
    // A symbolic link to itself is unreadable even for root, who ignores file modes.
    std::os::unix::fs::symlink("s", home.root().join("projects/-srv-shop/s")).unwrap();
    assert_eq!(problems(), (1, true));
}

#[test]
fn the_folder_that_names_the_project_wins_however_the_name_encodes_it() {
    for folder in ["/srv/🛒".to_owned(), "/long".repeat(50)] {
        let home = Home::new();
        let records = [
            with(user("a", "Go"), json!({"cwd": "/srv/old"})),
            with(reply("b<a", "1"), json!({"cwd": folder})),
        ];
        home.write_records(
            &format!("projects/{}/s.jsonl", project::name(&folder)),
            &records,
        );
        let expected = json!([chatalog_domain::FolderUri::parse(&folder).unwrap()]).to_string();
        assert_eq!(
            fact(&read_one(&claude(&home)), "workingDirectories"),
            Some(&*expected)
        );
    }
}
