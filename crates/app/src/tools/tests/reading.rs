use chatalog_domain::{
    Activity, FolderUri, Layer, ListQuery, MessageOrigin, SessionRecord, StatusName, Timestamp,
    TurnState,
};
use chatalog_ports::TurnScope;
use chatalog_ports::testing::now;

use super::*;

fn set(record: &mut SessionRecord, key: &str, value: &Value) {
    (record
        .metadata
        .set_text(Layer::Stored, key, value.to_string()))
    .unwrap();
}

fn listing(records: &[SessionRecord]) -> Tools {
    asking(MemoryStore::with(records).ports(), None)
}

/// The session `claude:/n`, which is listed after those with lower numbers.
fn numbered(n: u16, title: &str) -> SessionRecord {
    let mut record = testing::record(&format!("claude:/{n}"), title);
    record.envelope.modified_at = Timestamp::from_millis(now().as_millis() - i64::from(n));
    record
}

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a Value> {
    let rows = rows.as_array().unwrap();
    rows.iter().map(|row| &row[field]).collect()
}

#[tokio::test]
async fn a_row_has_only_the_fields_that_have_values() {
    let mut record = testing::record("claude:/a", "Title");
    let folders = json!(["file:///srv/shop"]);
    set(&mut record, "workingDirectories", &folders);
    let mut rich = record.clone();
    (record.envelope.started_at, record.envelope.modified_at) = Default::default();
    let mut row = json!({
        "session": "claude:/a", "openLink": "agent-host-session://claude/a", "provider": "claude",
        "title": "Title", "titleSource": "auto", "status": "idle", "workingDirectory": "file:///srv/shop",
    });
    assert_eq!(
        document(&listing(&[record]), "list_sessions", json!(null)).await,
        json!({"sessions": [row]})
    );

    let git = json!({"branch": "main", "ahead": 1});
    let changes = json!({"files": 1, "additions": 2, "deletions": 3});
    let pull_request = "https://github.com/example/shop/pull/1";
    rich.default_chat.activity = Activity::Error;
    set(&mut rich, "git", &git);
    set(&mut rich, "changes", &changes);
    set(&mut rich, "read", &json!(false));
    let project = json!({"uri": "file:///srv", "displayName": "Shop"});
    set(&mut rich, "project", &project);
    let github = json!({"owner": "example", "repo": "shop", "pullRequestUrls": [pull_request]});
    set(&mut rich, "github", &github);
    let more = json!({
        "status": "error", "unread": true, "git": git, "changes": changes,
        "project": "Shop", "projectUri": "file:///srv",
        "github": {"owner": "example", "repo": "shop", "pullRequestUrl": pull_request},
        "createdAt": "2026-03-10T09:00:00.000Z", "modifiedAt": "2026-03-10T10:00:00.000Z",
    });
    (row.as_object_mut().unwrap()).extend(more.as_object().unwrap().clone());
    assert_eq!(
        document(&listing(&[rich]), "list_sessions", json!({})).await,
        json!({"sessions": [row]})
    );
}

/// What each filter keeps, bounds included, is the catalog's contract.
#[tokio::test]
async fn each_filter_reaches_the_catalog_alone_and_with_the_others() {
    type Step = fn(ListQuery) -> ListQuery;
    fn day() -> Timestamp {
        "2026-03-10T00:00:00Z".parse().unwrap()
    }
    let filters: [(&str, Value, Step); 10] = [
        ("status", json!(["inputNeeded"]), |it| {
            it.status(StatusName::Activity(Activity::InputNeeded))
        }),
        ("provider", json!("copilot"), |it| {
            it.provider(ProviderId::copilot())
        }),
        ("workspace", json!("/srv"), |it| {
            it.workspace(FolderUri::parse("file:///srv").unwrap())
        }),
        ("withChanges", json!(true), ListQuery::with_changes),
        ("unread", json!(true), ListQuery::unread),
        ("withPullRequest", json!(true), ListQuery::with_pull_request),
        ("includeArchived", json!(true), ListQuery::include_archived),
        ("createdAfter", json!("2026-03-10"), |it| {
            it.created_after(day())
        }),
        ("createdBefore", json!("2026-03-10T01:00+01:00"), |it| {
            it.created_before(day())
        }),
        ("since", json!("2h"), |it| {
            it.modified_since(Timestamp::from_millis(now().as_millis() - 7_200_000))
        }),
    ];
    for chosen in filters.chunks(1).chain([&filters[..], &[]]) {
        let (mut arguments, mut query) = (json!({"unread": false, "unknown": 1}), ListQuery::new());
        for (field, value, step) in chosen {
            (arguments[field], query) = (value.clone(), step(query));
        }
        let mut mocks = Mocks::default();
        mocks.expect_no_dirty_rows();
        (mocks.catalog.expect_page().once())
            .withf(move |asked| asked.filter == query.filter)
            .returning(|_| Ok(Vec::new()));
        bare(mocks).call("list_sessions", arguments).await.unwrap();
    }
}

#[tokio::test]
async fn an_empty_list_of_statuses_matches_nothing() {
    for tool in ["list_sessions", "search_sessions"] {
        let found = document(
            &bare(Mocks::default()),
            tool,
            json!({"status": [], "query": "mug"}),
        )
        .await;
        assert_eq!(found["sessions"], json!([]));
    }
}

#[tokio::test]
async fn pages_are_bounded_and_a_workspace_leaves_out_its_subfolders() {
    let records = (0..600)
        .map(|n| {
            let mut record = numbered(n, "Title");
            let folder = if n % 290 == 0 { "/srv" } else { "/srv/shop" };
            set(&mut record, "workingDirectories", &json!([folder]));
            record
        })
        .collect::<Vec<_>>();
    let tools = listing(&records).max_result_bytes(usize::MAX);
    for (arguments, rows) in [(json!({}), 50), (json!({"limit": 1e30}), 200)] {
        let page = document(&tools, "list_sessions", arguments).await;
        assert_eq!(column(&page["sessions"], "session").len(), rows);
        let next = json!({"limit": 1, "cursor": page["nextCursor"]});
        let next = document(&tools, "list_sessions", next).await;
        assert_eq!(next["sessions"][0]["session"], format!("claude:/{rows}"));
    }
    let page = document(
        &tools,
        "list_sessions",
        json!({"workspace": "/srv", "limit": 2}),
    )
    .await;
    assert_eq!(
        column(&page["sessions"], "session"),
        ["claude:/0", "claude:/290"]
    );
    let last = json!({"workspace": "/srv", "limit": 1, "cursor": page["nextCursor"]});
    let last = document(&tools, "list_sessions", last).await;
    assert_eq!(column(&last["sessions"], "session"), ["claude:/580"]);
    assert_eq!(last.get("nextCursor"), None);
}

#[tokio::test]
async fn a_page_that_is_too_large_ends_at_the_last_row_that_fits() {
    let uris = (0..300).map(|n| format!("claude:/{n}")).collect::<Vec<_>>();
    let records = (0..300).map(|n| numbered(n, &"é".repeat(usize::from(n) + 1)));
    let tools = listing(&records.collect::<Vec<_>>());
    let (mut arguments, mut listed) = (json!({"limit": 200}), Vec::new());
    while arguments.get("cursor") != Some(&Value::Null) {
        let text = tools
            .call("list_sessions", arguments.clone())
            .await
            .unwrap();
        let page: Value = serde_json::from_str(&text).unwrap();
        listed.extend(column(&page["sessions"], "session").into_iter().cloned());
        arguments["cursor"] = page["nextCursor"].clone();
        assert!(text.len() < 18_000 && (text.len() > 17_000 || listed.len() == uris.len()));
    }
    assert_eq!(listed, uris);
}

#[tokio::test]
async fn an_error_does_not_repeat_a_huge_argument_whole() {
    let arguments = json!({"session": "🧺".repeat(50_000)});
    let message = failure(&World::new().tools(OWN), "get_session_context", arguments).await;
    assert!(message.contains("no session") && message.len() < 18_000);
}

#[tokio::test]
async fn a_direct_lookup_passes_every_filter_and_is_empty_when_unknown() {
    let world = World::with_other(|it| set(it, "archived", &json!(true)));
    for (session, statuses) in [
        ("codex:/other", vec!["idle,archived"]),
        (OTHER, vec!["idle,archived"]),
        ("codex:/none", vec![]),
        ("oth", vec!["idle,archived"]),
        ("none", vec![]),
        ("https://example.com/a", vec![]),
    ] {
        let arguments =
            json!({"session": session, "status": [], "unread": true, "provider": "claude"});
        let found = document(&world.tools(OWN), "list_sessions", arguments).await;
        assert_eq!(column(&found["sessions"], "status"), statuses);
    }
}

#[tokio::test]
async fn lists_say_when_history_is_still_to_be_imported() {
    let tools = listing(&[]);
    let _not_yet_run = tools.clone().keep_fresh();
    assert_eq!(
        document(&tools, "list_sessions", json!({})).await,
        json!({"sessions": [], "importing": true})
    );
}

#[tokio::test]
async fn the_current_session_is_that_of_the_calling_chat_stored_or_not() {
    let (world, peer) = (World::new(), format!("{OWN}?chat=x"));
    let own = document(&world.tools(&*peer), "get_current_session", json!(null)).await;
    assert_eq!(
        [&own["session"], &own["openLink"], &own["title"]],
        ["claude:/own", &peer, "Title"]
    );
    let unknown = document(
        &World::default().tools(OWN),
        "get_current_session",
        json!({}),
    )
    .await;
    assert_eq!(unknown, json!({"session": "claude:/own", "openLink": OWN}));
    let nobody = failure(&world.tools(None), "get_current_session", json!({})).await;
    assert!(nobody.contains("no current session"));
}

#[tokio::test]
async fn a_cold_chat_is_paged_back_by_absolute_numbers_and_only_those_turns_are_read() {
    let world = World::new();
    world.add_turns("other", 60, MessageOrigin::User);
    for (mut arguments, numbers, (limit, before)) in [
        (json!({}), 51..61, (10, u32::MAX)),
        (json!({"transcriptLimit": 1.9}), 60..61, (1, u32::MAX)),
        (json!({"transcriptLimit": 999}), 11..61, (50, u32::MAX)),
        (json!({"before": 51}), 41..51, (10, 50)),
        (json!({"before": 11}), 1..11, (10, 10)),
        (json!({"before": 1}), 1..1, (10, 0)),
        (json!({"turn": 20}), 11..21, (10, 20)),
        (json!({"turn": 20, "before": 11}), 1..11, (10, 10)),
    ] {
        arguments["session"] = json!("codex:/other");
        let entry = |n: u32| json!({"turn": n, "state": "complete", "user": n.to_string(), "assistant": "Done."});
        assert_eq!(
            document(&world.tools(OWN), "get_session_context", arguments).await,
            json!({
                "session": "codex:/other", "openLink": OTHER, "detail": "summary",
                "hasMoreHistory": numbers.start > 1, "truncated": false,
                "transcript": numbers.map(entry).collect::<Vec<_>>(),
            })
        );
        assert_eq!(world.0.take_reads(), [TurnScope::Last { limit, before }]);
    }
}

#[tokio::test]
async fn the_running_turn_takes_one_place_and_a_long_silent_one_is_not_running() {
    for (activity, limit, states) in [
        (Activity::InProgress, 1, vec!["inProgress"]),
        (Activity::InProgress, 2, vec!["complete", "inProgress"]),
        (Activity::Idle, 1, vec!["cancelled"]),
    ] {
        let world = World::with_other(|it| it.default_chat.activity = activity);
        world.add_turns("other", 3, MessageOrigin::User);
        let mut turns = world.0.chat("other").turns;
        turns[2].turn.state = TurnState::InProgress;
        world.0.put_turns("other", turns);
        let arguments = json!({"session": OTHER, "transcriptLimit": limit});
        let context = document(&world.tools(OWN), "get_session_context", arguments).await;
        assert_eq!(column(&context["transcript"], "state"), states);
    }
}

#[tokio::test]
async fn a_chat_link_selects_that_chat_and_an_unknown_one_is_an_error() {
    let (world, link) = (World::new(), format!("{OTHER}?chat=y"));
    let (tools, name) = (world.tools(OWN), "get_session_context");
    world.add_turns("y", 1, MessageOrigin::User);
    let peer = document(&tools, name, json!({"session": link})).await;
    assert_eq!(
        [&peer["openLink"], &peer["transcript"][0]["user"]],
        [&link, "1"]
    );
    assert_eq!(
        document(&tools, name, json!({"session": OTHER})).await["transcript"],
        json!([])
    );
    for (session, cause) in [
        (&*format!("{OTHER}?chat=z"), "no chat `z`"),
        ("codex:/none", "no session"),
    ] {
        assert!(
            failure(&tools, name, json!({"session": session}))
                .await
                .contains(cause)
        );
    }
}

#[tokio::test]
async fn an_empty_search_suggests_everything_unless_it_searched_that() {
    let tools = World::new().tools(None);
    for everything in [false, true] {
        let arguments = json!({"query": "absent", "everything": everything});
        let result = tools.call("search_sessions", arguments).await.unwrap();
        assert!(result.contains("hint"), "{result}");
        assert_eq!(result.contains("reasoning"), !everything, "{result}");
    }
}
