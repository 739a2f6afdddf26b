//! Searching, selecting and acting on sessions.

use chatalog::testing::Operation;
use chatalog::{ProviderId, SessionLink, SessionUri, StoreErrorKind};
use crossterm::event::Event;

use super::driver::Driver;
use super::samples::Sample;
use crate::backend;
use crate::messages::{self, Change, Job, Reply};
use crate::options::Choice;
use crate::state::{Effect, Notice};

const SIZE: (u16, u16) = (80, 24);

fn link(session: &str) -> SessionLink {
    session.parse::<SessionUri>().unwrap().link()
}

#[tokio::test]
async fn an_unfinished_or_mistyped_word_finds_its_session() {
    let mut picker = Driver::open(&Sample::shop().await, "", SIZE).await;
    picker.press("stag").await;
    assert_eq!(picker.ids(), ["deploy"]);
    picker.press("^u stagnig").await;
    assert_eq!(picker.ids(), ["deploy"]);
    picker.press("^u").await;
    assert_eq!(picker.ids(), ["basket", "checkout", "deploy"]);
}

#[tokio::test]
async fn a_single_letter_counts_once_it_is_a_whole_word() {
    let sample = Sample::shop().await;
    for (words, found) in [("z", 3), ("basket z", 2), ("basket z ", 0), ("進", 1)] {
        assert_eq!(
            Driver::open(&sample, words, SIZE).await.ids().len(),
            found,
            "{words}"
        );
    }
}

#[tokio::test]
async fn the_answer_to_an_earlier_search_is_dropped() {
    let mut picker = Driver::open(&Sample::shop().await, "", SIZE).await;
    picker.type_ahead("cent");
    let stale = picker.list_reply().await;
    picker.type_ahead("^u deploy");
    picker.state.receive(stale);
    assert_eq!(picker.ids().len(), 3);
    picker.settle().await;
    assert_eq!(picker.ids(), ["deploy"]);
}

#[tokio::test]
async fn enter_waits_for_the_results_of_what_was_typed() {
    let mut picker = Driver::open(&Sample::shop().await, "", SIZE).await;
    picker.type_ahead("staging Enter");
    assert_eq!(picker.state.effects, []);
    picker.settle().await;
    let resume = Choice::Resume(link("gemini:/deploy"));
    assert_eq!(picker.effects, [Effect::Quit(Some(resume))]);
}

#[tokio::test]
async fn enter_does_nothing_without_a_session_or_within_a_paste() {
    let mut picker = Driver::open(&Sample::shop().await, "", SIZE).await;
    picker
        .state
        .handle(&Event::Paste("no such\nthing\n".into()));
    picker.press("Enter").await;
    assert_eq!(picker.state.search.value(), "no such thing ");
    assert_eq!(picker.effects, []);
}

#[tokio::test]
async fn keys_copy_hand_off_and_quit() {
    let mut picker = Driver::open(&Sample::shop().await, "", SIZE).await;
    picker.press("^y ^o Esc ^o Enter ^r ^c").await;
    let handoff = Choice::HandOff(link("claude:/basket"), ProviderId::codex());
    let expected = [
        Effect::Copy("basket".into()),
        Effect::Quit(Some(handoff)),
        Effect::Quit(None),
    ];
    assert_eq!(picker.effects, expected);
}

#[tokio::test]
async fn a_pinned_session_comes_first_and_stays_selected() {
    let mut picker = Driver::open(&Sample::shop().await, "", SIZE).await;
    picker.press("Down Down ^t").await;
    assert_eq!(picker.ids(), ["deploy", "basket", "checkout"]);
    assert_eq!(picker.selected(), "deploy");
    picker.press("^t").await;
    assert_eq!(picker.ids(), ["basket", "checkout", "deploy"]);
}

#[tokio::test]
async fn an_archived_session_leaves_the_list_and_can_return() {
    let mut picker = Driver::open(&Sample::shop().await, "", SIZE).await;
    picker.press("^x").await;
    assert_eq!(picker.ids(), ["checkout", "deploy"]);
    picker.press("^s ^x ^s").await;
    assert_eq!(picker.ids(), ["basket", "checkout", "deploy"]);
}

#[tokio::test]
async fn the_list_can_show_one_agent() {
    let mut picker = Driver::open(&Sample::shop().await, "basket", SIZE).await;
    picker.press("^g Down Down Enter").await;
    assert_eq!(picker.ids(), ["checkout"]);
}

#[tokio::test]
async fn a_rename_is_saved_or_its_failure_is_shown() {
    let shop = Sample::shop().await;
    let mut picker = Driver::open(&shop, "", SIZE).await;
    picker.press("^r ^u Rounding Enter").await;
    shop.memory
        .fail(Operation::Write, StoreErrorKind::Unavailable);
    picker.press("^r ^u Lost Enter").await;
    assert!(matches!(picker.state.notice, Some(Notice::Error(_))));
    let row = shop
        .store
        .session(link("claude:/basket").session())
        .row()
        .await;
    assert_eq!(row.unwrap().title.unwrap().as_str(), "Rounding");
}

#[tokio::test]
async fn a_change_made_just_before_quitting_is_saved() {
    let shop = Sample::shop().await;
    let session = link("gemini:/deploy").session().clone();
    let (client, server) = messages::channels();
    client
        .jobs
        .send(Job::Edit(session.clone(), Change::Pinned(true)))
        .unwrap();
    drop(client);
    let serving = backend::serve(&shop.store, chatalog::ListQuery::new(), server, drop);
    Box::pin(serving).await.unwrap();
    assert!(shop.store.session(&session).row().await.unwrap().pinned);
}

#[tokio::test]
async fn a_new_session_appears_without_moving_the_selection() {
    let shop = Sample::shop().await;
    let mut picker = Driver::open(&shop, "", SIZE).await;
    shop.add("codex", "new", "New", 0, &[]).await;
    picker.receive(Reply::Changed(None)).await;
    assert_eq!(picker.ids()[0], "new");
    assert_eq!(picker.selected(), "basket");
}

#[tokio::test]
async fn the_list_grows_as_the_selection_nears_its_end() {
    let many = Sample::empty().await;
    for age in 0..100 {
        many.add("codex", &format!("s{age}"), "Work", age, &[])
            .await;
    }
    let mut picker = Driver::open(&many, "", SIZE).await;
    assert!(picker.ids().len() < 50);
    picker.press(&["PageDown"; 15].join(" ")).await;
    assert_eq!(picker.selected(), "s99");
}
