//! What is drawn.

use chatalog::testing::Operation;
use chatalog::{StoreErrorKind, ToolCall, ToolCallId, ToolContent, Turn, TurnId};
use insta::assert_snapshot;
use ratatui::style::{Color, Modifier};

use super::driver::Driver;
use super::samples::Sample;

async fn screen(keys: &str, size: (u16, u16)) -> String {
    let mut picker = Driver::open(&Sample::shop().await, "", size).await;
    picker.press(keys).await;
    picker.screen()
}

#[tokio::test]
async fn screens() {
    assert_snapshot!("stacked", screen("", (80, 24)).await);
    assert_snapshot!("side_by_side", screen("baskte", (120, 18)).await);
    assert_snapshot!("small", screen("Down", (30, 5)).await);
    assert_snapshot!("no_match", screen("zebra", (80, 5)).await);
    assert_snapshot!("reader", screen("Tab d s", (70, 28)).await);
    assert_snapshot!("chats", screen("Tab c", (50, 10)).await);
    assert_snapshot!("rename", screen("Down ^r", (40, 5)).await);
}

#[tokio::test]
async fn a_list_that_fails_says_why() {
    let shop = Sample::shop().await;
    shop.memory.fail(Operation::List, StoreErrorKind::Damaged);
    assert!(
        Driver::open(&shop, "", (80, 24))
            .await
            .screen()
            .contains("damaged")
    );
}

#[tokio::test]
async fn the_corrected_word_is_highlighted_even_without_colours() {
    let mut picker = Driver::open(&Sample::shop().await, "stagnig", (80, 24)).await;
    picker.has_colour = false;
    let cells = picker.buffer().content;
    let underlined = cells
        .iter()
        .filter(|it| it.modifier.contains(Modifier::UNDERLINED));
    assert_eq!(
        underlined
            .map(ratatui::buffer::Cell::symbol)
            .collect::<String>(),
        "staging"
    );
    assert!(cells.iter().all(|it| it.fg == Color::Reset));
}

#[tokio::test]
async fn every_screen_copes_with_any_size() {
    let shop = Sample::shop().await;
    for keys in ["basket", "Down Tab", "Tab s d", "Tab ?", "^o", "Down ^r"] {
        let mut picker = Driver::open(&shop, "", (80, 24)).await;
        picker.press(keys).await;
        for width in [0, 1, 2, 3, 5, 12, 40, 111] {
            for height in [0, 1, 2, 3, 9, 18] {
                picker.size = (width, height);
                picker.settle().await;
            }
        }
        assert!(picker.screen().contains("/srv/shop"), "{keys}");
    }
}

#[tokio::test]
async fn no_text_of_a_session_acts_as_an_escape() {
    let hostile = "odd \u{1b}]52;c;eA==\u{7} \u{1b}[2J \u{9b}H \u{202e}\r\u{8} **b**";
    let sample = Sample::empty().await;
    let session = sample.add("claude", "odd", hostile, 1, &[]).await;
    let mut call = ToolCall::running(ToolCallId::new("1"), hostile);
    call.tool_input = Some(hostile.into());
    call.content = vec![
        ToolContent::text(hostile),
        ToolContent::subagent(session.default_chat().uri(), hostile),
    ];
    let mut turn = Turn::exchange(TurnId::new("1"), hostile, hostile);
    turn.push_reasoning(hostile);
    turn.push_tool_call(call);
    session.default_chat().append_turn(turn).await.unwrap();

    let mut picker = Driver::open(&sample, "", (120, 24)).await;
    for keys in ["odd", "Tab", "d", "^r"] {
        picker.press(keys).await;
        let screen = picker.screen();
        assert!(screen.contains("␛[2J \u{fffd}H \u{fffd}"), "{screen}");
        assert!(!screen.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'));
    }
}
