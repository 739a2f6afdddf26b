//! Tokens and cost, through the real program.

use std::fs;

use serde_json::{Value, json};

use crate::release::write_all;
use crate::sandbox::{Sandbox, document, files, fixtures, items};

const OPUS: &str = "claude-opus-4-1-20250805";
const SONNET: &str = "claude-sonnet-4-5";

fn uuid(name: &str) -> String {
    format!("{name:0>36}")
}

/// A prompt at 23:59 UTC, and a call each minute from then on with its model and output tokens.
fn turn(id: &str, parent: Option<&str>, calls: &[(&str, u64)]) -> String {
    let time = |n: usize| {
        if n == 0 {
            "2026-03-01T23:59:00Z".to_owned()
        } else {
            format!("2026-03-02T00:{n:02}:00Z")
        }
    };
    let mut records = vec![json!({
        "type": "user", "uuid": uuid(id), "parentUuid": parent.map(uuid), "cwd": "/srv/shop",
        "timestamp": time(0), "message": {"content": format!("Prompt {id}")},
    })];
    for (n, (model, output)) in calls.iter().enumerate() {
        records.push(json!({
            "type": "assistant", "uuid": uuid(&format!("{id}-{n}")), "parentUuid": records[n]["uuid"], "timestamp": time(n),
            "message": {
                "id": format!("{id}{n}"), "model": model, "content": "Done.", "stop_reason": "end_turn",
                "usage": {"input_tokens": 0, "output_tokens": output},
            },
        }));
    }
    records.iter().map(|it| it.to_string() + "\n").collect()
}

fn write(sandbox: &Sandbox, session: &str, turns: &[String]) {
    sandbox.write(
        format!(".claude/projects/shop/{session}.jsonl"),
        turns.concat(),
    );
    sandbox.import();
}

/// Each row's key and output tokens.
fn outputs(sandbox: &Sandbox, zone: &str, args: &str) -> Value {
    let args: Vec<_> = ["usage", "--json"]
        .into_iter()
        .chain(args.split_whitespace())
        .collect();
    let report = document(&sandbox.command(&args).env("TZ", zone).output().unwrap());
    items(&report["rows"])
        .iter()
        .map(|it| {
            (
                it["key"].as_str().unwrap().to_owned(),
                it["outputTokens"].clone(),
            )
        })
        .collect()
}

#[test]
fn each_call_counts_for_its_own_model_and_local_day() {
    let sandbox = Sandbox::new();
    write(
        &sandbox,
        "a",
        &[turn("a", None, &[(OPUS, 1_000_000), (SONNET, 2_000_000)])],
    );
    for (zone, args, expected) in [
        (
            "UTC",
            "",
            json!({"2026-03-01": 1_000_000, "2026-03-02": 2_000_000}),
        ),
        ("EST5", "", json!({"2026-03-01": 3_000_000})),
        (
            "UTC",
            "--by week",
            json!({"2026-02-23": 1_000_000, "2026-03-02": 2_000_000}),
        ),
        (
            "UTC",
            "--by month --until 2026-03-01",
            json!({"2026-03": 1_000_000}),
        ),
        (
            "UTC",
            "--by project --since 2026-03-02",
            json!({"shop": 2_000_000}),
        ),
        (
            "UTC",
            "--by provider --model OPUS",
            json!({"claude": 1_000_000}),
        ),
        (
            "UTC",
            "--by model",
            json!({OPUS: 1_000_000, SONNET: 2_000_000}),
        ),
        ("UTC", "--project other", json!({})),
    ] {
        assert_eq!(outputs(&sandbox, zone, args), expected, "{zone} {args}");
    }
    assert_eq!(sandbox.json(&["usage"])["total"]["cost"], 105.0);
    assert!(sandbox.text(&["usage"]).contains("$105.00"));
    let row = &sandbox.rows()[0];
    assert_eq!(
        [
            &row["models"],
            &row["turnCount"],
            &row["usage"]["outputTokens"]
        ],
        [&json!([SONNET, OPUS]), &json!(1), &json!(3_000_000)]
    );
}

#[test]
fn rewound_turns_count_and_copies_do_not() {
    let sandbox = Sandbox::new();
    let [first, second] = [
        turn("a", None, &[(OPUS, 1)]),
        turn("b", Some("a-0"), &[(OPUS, 20)]),
    ];
    write(&sandbox, "source", &[first.clone(), second.clone()]);
    write(
        &sandbox,
        "source",
        &[
            first.clone(),
            second,
            turn("c", Some("a-0"), &[(OPUS, 300)]),
        ],
    );
    write(
        &sandbox,
        "fork",
        &[first, turn("d", Some("a-0"), &[(OPUS, 4000)])],
    );
    let origin = json!({"sessionId": "source", "messageUuid": uuid("a")});
    let copy =
        turn("e", None, &[(OPUS, 1)]).replacen('{', &format!(r#"{{"forkedFrom":{origin},"#), 1);
    write(&sandbox, "sdk", &[copy]);
    sandbox.all_ok(&["chat fork source", "archive source"]);

    let by_session = || outputs(&sandbox, "UTC", "--by session");
    assert_eq!(
        by_session(),
        json!({"claude:/source": 321, "claude:/fork": 4000})
    );
    let row = &sandbox.shown_row("source");
    assert_eq!([&row["turnCount"], &row["usage"]["outputTokens"]], [2, 321]);
    assert!(sandbox.text(&["show", "source"]).contains("321 "));
    fs::remove_file(sandbox.data().join("search.db")).unwrap();
    assert_eq!(
        outputs(&sandbox, "UTC", "--by provider"),
        json!({"claude": 4321})
    );
    sandbox.ok(&["delete", "source", "sdk", "--yes"]);
    assert_eq!(by_session(), json!({"claude:/fork": 4001}));
    sandbox.assert_healthy();
}

#[test]
fn a_model_is_unpriced_until_the_settings_price_it() {
    let sandbox = Sandbox::new();
    write(&sandbox, "a", &[turn("a", None, &[("own", 1_000_000)])]);
    let report = sandbox.json(&["usage"]);
    assert_eq!(
        [&report["unpricedModels"], &report["total"]["cost"]],
        [&json!(["own"]), &Value::Null]
    );
    assert!(
        sandbox
            .text(&["usage"])
            .contains("Unpriced, and not in the cost: own")
    );

    let config = sandbox.data().join("config.toml");
    fs::write(&config, "[prices.own]\ninput = 1\noutput = 2.5").unwrap();
    assert_eq!(sandbox.json(&["usage"])["total"]["cost"], 2.5);
    fs::write(&config, "[prices.own]\ninput = 1\nouput = 2.5").unwrap();
    sandbox.assert_fails(&["usage"], "line 3");
    sandbox.ok(&["list"]);
    fs::write(&config, "[prices.own]\ninput = -1\noutput = 2.5").unwrap();
    sandbox.assert_fails(&["usage"], "config.toml: the prices of `own`");
}

#[test]
fn json_has_a_providers_id_as_rows_do_and_text_its_name() {
    let sandbox = Sandbox::new();
    write_all(&sandbox.home(), files(&fixtures().join("home")));
    sandbox.import();
    let args = ["usage", "--by", "provider", "--provider", "copilot"];
    assert_eq!(sandbox.json(&args)["rows"][0]["key"], "copilotcli");
    assert!(sandbox.text(&args).contains("\ncopilot "));
}

#[test]
fn a_one_hour_cache_has_its_own_rate_and_a_moved_session_its_new_project() {
    let sandbox = Sandbox::new();
    let cached = r#""cache_creation_input_tokens":3000000,"cache_creation":{"ephemeral_1h_input_tokens":2000000}"#;
    write(
        &sandbox,
        "a",
        &[turn("a", None, &[(SONNET, 0)]).replace(r#""input_tokens":0"#, cached)],
    );
    sandbox.ok(&["meta", "set", "a", "workingDirectories", "/srv/till"]);
    let row = &sandbox.json(&["usage", "--by", "project"])["rows"][0];
    assert_eq!([&row["key"], &row["cost"]], [&json!("till"), &json!(15.75)]);
}
