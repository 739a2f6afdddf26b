//! Moving about in a conversation.

use chatalog::{Turn, TurnId};

use super::driver::Driver;
use super::samples::Sample;
use crate::messages::Reply;
use crate::state::Notice;

const SIZE: (u16, u16) = (60, 16);

/// The chat, and the number of the turn.
fn place(picker: &Driver) -> (&str, u32) {
    let pager = picker.state.pager.as_ref().unwrap();
    (pager.chat().as_str(), pager.position().turn + 1)
}

#[tokio::test]
async fn the_reader_jumps_between_distant_matches_and_turns() {
    let mut picker = Driver::open(&Sample::long().await, "needle", SIZE).await;
    for (keys, turn) in [
        ("Tab", 20),
        ("n", 250),
        ("] ]", 252),
        ("N N", 20),
        ("g", 1),
        ("G", 298),
    ] {
        picker.press(keys).await;
        assert_eq!(place(&picker).1, turn, "after {keys}");
    }
    picker.press("n").await;
    assert_eq!(
        picker.state.notice,
        Some(Notice::Info("No later match.".into()))
    );
}

#[tokio::test]
async fn scrolling_passes_every_turn_and_holds_only_those_nearby() {
    let mut picker = Driver::open(&Sample::long().await, "", SIZE).await;
    picker.press("Tab").await;
    let mut seen = std::collections::BTreeSet::new();
    for _ in 0..150 {
        let pager = picker.state.pager.as_ref().unwrap();
        assert!(pager.page.as_ref().unwrap().rows.len() < 100);
        seen.extend(pager.visible().iter().map(|it| it.position.turn));
        picker.press("PageUp").await;
    }
    assert_eq!(seen.len(), 300);
}

#[tokio::test]
async fn a_subagent_opens_and_leads_back_to_its_call() {
    let mut picker = Driver::open(&Sample::shop().await, "", SIZE).await;
    picker.press("Tab g s Right").await;
    assert_eq!(place(&picker), ("audit", 1));
    picker.press("Left").await;
    assert_eq!(place(&picker), ("default", 2));
    picker.press("c Down Enter").await;
    assert_eq!(place(&picker), ("audit", 1));
    picker.press("Esc Esc").await;
    assert!(picker.state.reader.is_none());
}

#[tokio::test]
async fn finding_goes_on_into_other_chats() {
    let mut picker = Driver::open(&Sample::shop().await, "", SIZE).await;
    picker.press("Tab g / DISCOUNT Enter").await;
    assert_eq!(place(&picker), ("default", 2));
    picker.press("n").await;
    assert_eq!(place(&picker), ("audit", 1));
    picker.press("N").await;
    assert_eq!(place(&picker), ("default", 2));
}

#[tokio::test]
async fn finding_looks_back_if_nothing_follows() {
    let mut picker = Driver::open(&Sample::long().await, "", SIZE).await;
    picker.press("Tab / needle Enter").await;
    assert_eq!(place(&picker).1, 250);
    picker.press("/ thread Enter").await;
    assert_eq!(picker.state.notice, Some(Notice::Info("Not found.".into())));
    assert_eq!(place(&picker).1, 250);
}

#[tokio::test]
async fn a_resize_and_the_details_keep_the_place() {
    let mut picker = Driver::open(&Sample::long().await, "needle", SIZE).await;
    picker.press("Tab n").await;
    picker.size = (12, 8);
    picker.press("d").await;
    assert_eq!(place(&picker).1, 250);
    assert!(picker.screen().contains("A needle"));
}

#[tokio::test]
async fn new_turns_are_followed_only_at_the_end() {
    let long = Sample::long().await;
    let mut picker = Driver::open(&long, "", SIZE).await;
    let chat = long.store.chat(&picker.state.row().unwrap().open_link);
    for (keys, reply, is_shown) in [("Tab", "Fresh", true), ("PageUp", "Unseen", false)] {
        picker.press(keys).await;
        chat.append_turn(Turn::exchange(TurnId::new(reply), "More", reply))
            .await
            .unwrap();
        picker.receive(Reply::Changed(None)).await;
        assert_eq!(picker.screen().contains(reply), is_shown);
    }
}

#[tokio::test]
async fn the_reader_stays_with_a_session_that_leaves_the_list() {
    let mut picker = Driver::open(&Sample::shop().await, "", SIZE).await;
    picker.press("Tab ^x").await;
    assert!(picker.screen().starts_with(" [archived] Fix the basket"));
    picker.press("Tab").await;
    assert_eq!(picker.selected(), "checkout");
}
