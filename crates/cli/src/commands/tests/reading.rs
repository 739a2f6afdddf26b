use serde_json::json;

use super::*;

/// A session whose one turn wrote a file of 14 lines, and ran a command that printed 10.
fn working() -> Ports {
    let lines = |count: u32| {
        (1..=count)
            .map(|it| it.to_string() + "\n")
            .collect::<String>()
    };
    let call = |name: &str, subject: &str, input: serde_json::Value, output: String| {
        let mut call = ToolCall::running(ToolCallId::new(name), name);
        call.invocation_message = subject.to_owned();
        call.tool_input = Some(input.to_string());
        call.content.push(ToolContent::text(output));
        call.complete(true);
        call
    };
    let mut turns = testing::turns(&["**it**"]);
    let written = json!({"file_path": "a.txt", "content": lines(14)});
    turns[0]
        .turn
        .push_tool_call(call("Write", "a.txt", written, "Written".into()));
    let command = json!({"command": "seq 10", "timeout": 5});
    turns[0]
        .turn
        .push_tool_call(call("Bash", "seq 10", command, lines(10)));
    let store = MemoryStore::with(&[session("claude:/main", "Work")]);
    store.put_turns("main", turns);
    store.ports()
}

/// The lines from the first call to the last, joined by `|`.
async fn calls(line: &str) -> String {
    let (shown, ..) = output(working(), line, Screen::default()).await;
    let lines = shown.lines().filter(|it| it.starts_with(['→', ' ']));
    lines
        .map(|it| it.trim_start_matches([' ', '│']))
        .collect::<Vec<_>>()
        .join("|")
}

#[tokio::test]
async fn each_level_of_detail_prints_more_of_a_call() {
    let edit = "→ Write  a.txt|+1|+2|+3|+4|+5|+6|+7|+8|+9|+10|+11|+12";
    assert_eq!(
        calls("show main").await,
        format!("{edit}|… 2 more lines: use --tools|→ Bash  seq 10")
    );
    assert_eq!(
        calls("show main --tools").await,
        format!(
            "{edit}|+13|+14|Written|→ Bash  seq 10|timeout: 5|1|2|3|4|5|6|7|8|… 2 more lines: use --full"
        )
    );
    let full = calls("show main --full").await;
    assert!(
        full.contains("|content: 1|2|") && full.ends_with("|8|9|10"),
        "{full}"
    );
}

#[tokio::test]
async fn only_a_colour_terminal_gets_rendered_markdown_and_only_in_replies() {
    let colour = Screen {
        has_colour: true,
        ..terminal(80)
    };
    let (shown, ..) = output(working(), "show main", colour).await;
    assert!(
        shown.contains("About \u{1b}[1mit\u{1b}[0m\n") && shown.contains("**it**"),
        "{shown}"
    );
    let (piped, ..) = output(working(), "show main", Screen::default()).await;
    assert!(piped.contains("About **it**\n"));
}
