//! OpenCode 2, and unusual records.

use super::*;

#[test]
fn version_two_has_its_own_tables_and_order() {
    let store = Store::new();
    store.execute(
        r#"CREATE TABLE session_v2 (id, parent_id, directory, title, time_created);
        CREATE TABLE session_message (id, session_id, type, seq, time_created, time_updated, data);
        CREATE TABLE session_part (message_id, session_id, ordinal, time_created, time_updated, data);
        INSERT INTO session_v2 VALUES ('s', NULL, '/srv/shop', 'Stock', 1), ('c', 's', '/', 'Audit', 2);
        INSERT INTO session_message VALUES
            ('m3', 's', 'user', 1, 9, 9, '{"text":"Go","files":[{"mime":"image/png","data":"AA"}]}'),
            ('m2', 's', 'assistant', 2, 5, 5, '{"content":[]}'),
            ('m1', 's', 'idle', 3, 1, 1, '{"outcome":"interrupted"}'),
            ('m4', 'c', 'user', 1, 7, 7, '{"text":"You are a subagent spawned by another session.\nDig"}');
        INSERT INTO session_part VALUES
            ('m2', 's', 10, 5, 5, '{"type":"text","text":"Half"}'),
            ('m2', 's', 9, 5, 5, '{"type":"tool","id":"1","name":"subagent","state":{"metadata":{"sessionID":"c"}}}');"#,
    );
    let transcript = store.read();
    assert_eq!(
        outline(&transcript.history),
        ["Go > subagent= | Half [Cancelled]"]
    );
    assert_eq!(
        transcript.history.turns[0].message.attachments[0].label(),
        "image/png"
    );
    assert_eq!(fact(&transcript, "title"), Some("Stock"));
    let expected = ["subagent/c (Audit) from default 1: Agent: Dig >  [InProgress]"];
    assert_eq!(subagents(&transcript), expected);
}

#[test]
fn a_banner_is_a_notice_and_a_comment_on_a_file_is_the_persons() {
    let comment = "The user made the following comment regarding line 1 of a: Why?";
    let flagged = |words, flag: &str| {
        let part = with(text(words), json!({flag: true}));
        (json!({"role": "user"}), vec![part])
    };
    let entities = [
        flagged(comment, "synthetic"),
        reply("So"),
        flagged("Pruned", "ignored"),
    ];
    let expected = format!("{comment} > So | (Pruned)");
    assert_eq!(outline(&Store::with(&entities).read().history), [expected]);
}

#[test]
fn every_step_of_a_message_counts() {
    let counts = |input: u64| json!({"tokens": {"input": input, "output": 1}});
    let step = |input| with(json!({"type": "step-finish"}), counts(input));
    let answer = assistant(counts(20), &[step(10), text("Done"), step(20)]);
    let history = Store::with(&[user("Go"), answer]).read().history;
    assert_eq!(tokens(&history), [(30, 2)]);
}

#[test]
fn words_in_an_unknown_part_or_role_are_reported_with_their_row() {
    let verse = json!({"type": "verse", "text": "Hello"});
    let narrator = (json!({"role": "narrator"}), vec![text("Hello")]);
    let store = Store::with(&[user("Go"), assistant(json!({}), &[verse]), narrator]);
    let problems = store.reading("s").problems;
    let rows = problems
        .iter()
        .filter_map(|it| it.message.split(':').next());
    assert!(rows.eq(["part s11", "part s20"]), "{problems:?}");
}

#[cfg(unix)]
#[test]
fn a_database_elsewhere_is_read_with_its_log_whether_it_is_named_or_linked() {
    let store = Store::new();
    store.execute("PRAGMA journal_mode = WAL");
    store.insert("s", None, &[user("Go"), reply("Done")]);
    let path = store.home.root().join("opencode-stable.db");
    let home = Home::new();
    let turns = |database| {
        let all = read_all(&OpenCode {
            root: home.root(),
            database,
        });
        outline(&all["s"].transcript.history)
    };
    assert_eq!(turns(Some(path.clone())), ["Go > Done"]);

    std::os::unix::fs::symlink(&path, home.root().join("opencode.db")).unwrap();
    let fingerprint = || {
        digest(&database::find_all(
            &home.root(),
            None,
            &mut ReadProblems::default(),
        ))
    };
    let before = fingerprint();
    assert_eq!(turns(None), ["Go > Done"]);
    store.insert("t", None, &[user("More")]);
    assert_ne!(fingerprint(), before);
}

#[test]
fn a_waiting_prompt_is_a_notice_and_words_in_an_unknown_member_are_reported() {
    let store = Store::new();
    store.execute(
        r#"CREATE TABLE session_message (id, session_id, type, seq, time_created, time_updated, data);
        CREATE TABLE session_inbox (id, session_id, type, payload, enqueued_seq, time_created);
        INSERT INTO session_message VALUES
            ('m1', 's', 'user', 1, 1, 1, '{"text":"Go"}'),
            ('m2', 's', 'assistant', 2, 2, 2, '{"finish":"stop","parts":[{"text":"Hi"}]}');
        INSERT INTO session_inbox VALUES ('m3', 's', 'user', '{"text":"Later"}', 3, 3);"#,
    );
    let reading = store.reading("s");
    let turn = &reading.transcript.history.turns[0];
    let expected = chatalog_domain::ResponsePart::notice_from(turn.message.origin, "Later");
    assert_eq!(turn.response_parts, [expected]);
    assert!(
        reading.problems[0]
            .message
            .starts_with("session_message m2:")
    );
}

#[test]
fn a_wrong_id_in_a_file_costs_no_message_and_words_in_an_empty_call_are_reported() {
    let store = Store::new();
    let prompt = (json!({"role": "user", "id": "other"}), vec![text("Go")]);
    let parts = [text("Done"), json!({"type": "tool", "text": "Words"})];
    store.write_files("s", &[prompt, assistant(json!({"finish": "stop"}), &parts)]);
    let session = json!({"id": "a\nb", "parentID": "c\nd"});
    store
        .home
        .write("storage/session/global/s.json", session.to_string());

    let reading = store.reading("s");
    assert_eq!(outline(&reading.transcript.history), ["Go > Done"]);
    assert_eq!(reading.problems.len(), 1);
    assert!(reading.problems[0].path.ends_with("s12.json"));
}
