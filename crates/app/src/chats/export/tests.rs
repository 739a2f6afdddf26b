use chatalog_domain::{
    ChatEntry, ChatKind, ChatOrigin, ResponsePart, SessionLink, StorageId, Title, ToolCall,
    ToolCallId, ToolContent,
};
use chatalog_ports::contract::samples::peer;
use chatalog_ports::testing::{self, MemoryStore};

use super::{ExportFormat, ExportOptions};
use crate::store::PAGE_BYTES;
use crate::{App, Error, ReadOptions};

const FORMATS: [ExportFormat; 3] = [
    ExportFormat::Markdown,
    ExportFormat::Json,
    ExportFormat::Html,
];

fn link() -> SessionLink {
    "agent-host-session://claude/a".parse().unwrap()
}

/// A session with a peer, and three turns. The second takes several pages, and calls a subagent.
/// `text` is in every kind of place.
fn session(text: &str) -> App {
    let mut record = testing::record("claude:/a", &format!("Title {text}"));
    let (uri, id) = (link().session().clone(), ToolCallId::new("call"));
    let mut child = record.default_chat.clone();
    let name = "subagent/s".parse().unwrap();
    child.entry = ChatEntry::new(name, ChatKind::Subagent, StorageId::new("s"));
    let parent = uri.chat(&record.default_chat.entry.id);
    child.entry.origin = Some(ChatOrigin::tool(parent, id.clone()));
    child.title = Title::shortened(&format!("Helper {text}"));
    record.chats.entries = vec![peer("x"), child.entry.clone()];

    let mut call = ToolCall::running(id, "Agent");
    call.invocation_message = text.to_owned();
    call.tool_input = Some(serde_json::json!({"prompt": format!("Input\n{text}")}).to_string());
    call.content = vec![
        ToolContent::text(format!("Returned {text}")),
        ToolContent::subagent(uri.chat(&child.entry.id), text),
    ];
    call.complete(true);
    let mut turns = testing::turns(&["first", "second", "third"]);
    let turn = &mut turns[1].turn;
    turn.message.text = format!("second {text}");
    (0..40).for_each(|_| turn.push_reasoning("word ".repeat(PAGE_BYTES / 50)));
    turn.push_tool_call(call);
    turn.response_parts.push(ResponsePart::notice(text));
    turn.push_markdown(format!("After the call {text}"));

    let store = MemoryStore::with(&[record]);
    store.put_chat(child);
    store.put_turns("a", turns);
    store.put_turns("s", testing::turns(&["delegated"]));
    store.put_turns("x", testing::turns(&["aside"]));
    App::new(&store.ports())
}

/// The document, and the number of secrets.
async fn export(app: &App, options: ExportOptions) -> (String, usize) {
    let mut export = app.handles.export(&link(), options).await.unwrap();
    let mut document = String::new();
    while let Some(piece) = export.next_piece().await.unwrap() {
        assert!(piece.len() < 3 * PAGE_BYTES);
        document += &piece;
    }
    (document, export.secrets())
}

#[tokio::test]
async fn a_secret_is_counted_in_every_format_and_removed_on_request() {
    let secret = ["ghp_", &"a1B2".repeat(9)].concat();
    let (app, expected) = (session(&secret), session("[REDACTED]"));
    for options in FORMATS.map(ExportOptions::new) {
        let (unredacted, found) = export(&app, options.clone()).await;
        assert!(unredacted.contains(&secret) && found == 1);
        let (clean, found) = export(&expected, options.clone()).await;
        assert_eq!(found, 0);
        assert_eq!(export(&app, options.redact()).await, (clean, 1));
    }
}

#[tokio::test]
async fn a_range_gives_what_reading_that_range_gives() {
    let app = session("text");
    for (range, chats) in [("1", 1), ("2", 2), ("2..9", 2), ("3..", 1)] {
        let turns = range.parse().unwrap();
        let options = ReadOptions::new().turns(turns);
        let read = app
            .handles
            .conversation_with(&link(), options)
            .await
            .unwrap();
        assert_eq!(read.chats.len(), chats);
        for (format, expected) in [
            (ExportFormat::Json, serde_json::to_string(&read).unwrap()),
            (ExportFormat::Markdown, read.markdown().to_string()),
        ] {
            let options = ExportOptions::new(format).turns(turns);
            assert_eq!(export(&app, options).await.0, expected);
        }
    }
    let beyond = ExportOptions::new(ExportFormat::Json).turns("4".parse().unwrap());
    let refused = app.handles.export(&link(), beyond).await;
    assert!(matches!(refused, Err(Error::TurnNotFound { .. })));
}

#[tokio::test]
async fn without_tool_output_the_input_and_the_subagent_stay() {
    let app = session("text");
    for options in FORMATS.map(ExportOptions::new) {
        let (document, _) = export(&app, options.without_tool_output()).await;
        let has = ["Returned", "Input", "delegated"].map(|it| document.contains(it));
        assert_eq!(has, [false, true, true]);
    }
}

#[tokio::test]
async fn a_page_nests_a_subagent_at_its_call_and_keeps_markup_as_text() {
    let (page, _) = export(&session("<q>"), ExportFormat::Html.into()).await;
    let order = [
        "Returned",
        "About delegated",
        "After the call",
        "About third",
        "About aside",
    ];
    assert!(order.map(|it| page.find(it).unwrap()).is_sorted());
    assert!(!page.contains("<q>") && page.contains("<title>Title &lt;q&gt;</title>"));
    for tag in ["article", "details", "div"] {
        let count = |text: String| page.matches(&text).count();
        assert_eq!(count(format!("<{tag}")), count(format!("</{tag}>")));
    }
    assert_eq!(page.matches("id=\"turn-").count(), 3);
}
