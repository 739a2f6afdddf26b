use chatalog_ports::ChangePosition;
use chatalog_ports::contract::samples::{backing, peer};
use chatalog_ports::testing::{self, MemoryStore, MockTranscriptSource, Mocks, failure};

use super::*;
use crate::{App, Error};

fn entry(id: &str) -> CatalogEntry {
    testing::entry(&testing::record(&format!("claude:/{id}"), "Cached"))
}

async fn list(mut mocks: Mocks, entries: Vec<CatalogEntry>, limit: usize) -> SessionPage {
    (mocks.catalog.expect_page().once())
        .withf(move |query| query.limit == Some(limit + 1))
        .return_once(|_| Ok(entries));
    let repaired = vec![
        entry("a"),
        testing::entry(&testing::record("claude:/b", "Fresh")),
    ];
    mocks.catalog.expect_page().return_once(|_| Ok(repaired));
    mocks.expect_no_dirty_rows();
    let app = App::new(&mocks.into_ports());
    app.listing
        .list(ListQuery::new().limit(limit))
        .await
        .unwrap()
}

fn titles(page: &SessionPage) -> Vec<(Option<&str>, RowHealth)> {
    let rows = page.sessions.iter();
    rows.map(|row| {
        (
            row.title.as_ref().map(chatalog_domain::Title::as_str),
            row.health,
        )
    })
    .collect()
}

#[tokio::test]
async fn listing_clean_rows_touches_no_session_store_and_no_provider() {
    let (mut mocks, mut source) = (Mocks::default(), MockTranscriptSource::new());
    mocks.sessions.expect_lock().never();
    mocks.chats.expect_read().never();
    mocks.membership.expect_chats().never();
    source.expect_provider().never();
    source.expect_discover().never();
    mocks.sources.push(source);

    let page = list(mocks, vec![entry("a"), entry("b")], 2).await;
    assert_eq!(titles(&page), [(Some("Cached"), RowHealth::Current); 2]);
    assert_eq!(page.next_cursor, None);
}

#[tokio::test]
async fn the_cursor_points_at_the_last_row_when_more_follow() {
    let page = list(Mocks::default(), vec![entry("b"), entry("a")], 1).await;
    let last = entry("b").envelope;
    let cursor = Cursor::new(last.modified_at, last.session);
    assert_eq!((page.sessions.len(), page.next_cursor), (1, Some(cursor)));
}

#[tokio::test]
async fn a_long_page_is_read_in_chunks_or_again_at_once_if_the_list_changed_meanwhile() {
    let all: Vec<_> = (0..CHUNK + 9).map(|n| entry(&n.to_string())).collect();
    for (writes, queries) in [(0, 2), (1, 3)] {
        let (mut mocks, stored, mut sequence) = (Mocks::default(), all.clone(), 0);
        mocks.expect_no_dirty_rows();
        mocks.changes.expect_latest().returning(move || {
            sequence += writes;
            Ok(ChangePosition {
                catalog: String::new(),
                sequence,
            })
        });
        (mocks.catalog.expect_page().times(queries)).returning(move |query| {
            let last = query.after.as_ref().map(|it| it.position().1);
            let passed = stored
                .iter()
                .position(|it| Some(&it.envelope.session) == last);
            let rest = stored.iter().skip(passed.map_or(0, |at| at + 1));
            Ok(rest.take(query.limit.unwrap()).cloned().collect())
        });
        let app = App::new(&mocks.into_ports());
        let page = app
            .listing
            .list(ListQuery::new().limit(CHUNK + 8))
            .await
            .unwrap();
        let expected = all[..CHUNK + 8].iter().map(|it| &it.envelope.session);
        assert!(page.sessions.iter().map(|it| &it.session).eq(expected));
        assert_eq!(
            page.next_cursor.unwrap().position().1,
            &all[CHUNK + 7].envelope.session
        );
    }
}

#[tokio::test]
async fn only_the_unusable_row_is_repaired() {
    let spoilers: [fn(&mut CatalogEntry); 4] = [
        |entry| entry.dirty = true,
        |entry| entry.payload = None,
        |entry| entry.payload = Some("{".into()),
        |entry| entry.payload = Some(r#"{"payloadVersion":9}"#.into()),
    ];
    for spoil in spoilers {
        let (mut mocks, mut spoilt) = (Mocks::default(), entry("b"));
        spoil(&mut spoilt);
        let found = spoilt.clone();
        (mocks.catalog.expect_entry()).returning(move |_| Ok(Some(found.clone())));
        mocks.expect_write(&testing::record("claude:/b", "Fresh"), |_| true);
        let page = list(mocks, vec![entry("a"), spoilt], 9).await;
        let expected = ["Cached", "Fresh"].map(|title| (Some(title), RowHealth::Current));
        assert_eq!(titles(&page), expected);
    }
}

#[tokio::test]
async fn a_dirty_row_is_repaired_even_if_what_it_last_said_fails_the_filters() {
    let (mut mocks, mut dirty) = (Mocks::default(), entry("b"));
    dirty.dirty = true;
    let session = dirty.envelope.session.clone();
    (mocks.catalog.expect_dirty().once()).return_once(|_, _| Ok(vec![session]));
    (mocks.catalog.expect_entry()).returning(move |_| Ok(Some(dirty.clone())));
    mocks.expect_write(&testing::record("claude:/b", "Fresh"), |_| true);
    assert_eq!(list(mocks, vec![entry("a")], 9).await.sessions.len(), 1);
}

#[tokio::test]
async fn a_row_that_cannot_be_repaired_is_listed_and_flagged() {
    let (mut mocks, mut dirty, mut bare) = (Mocks::default(), entry("a"), entry("b"));
    (dirty.dirty, bare.payload) = (true, None);
    mocks
        .catalog
        .expect_entry()
        .returning(|_| Ok(Some(entry("a"))));
    mocks
        .sessions
        .expect_lock()
        .returning(|_, _| Err(failure()));

    let page = list(mocks, vec![dirty, bare], 9).await;
    let expected = [
        (Some("Cached"), RowHealth::Stale),
        (None, RowHealth::IdentityOnly),
    ];
    assert_eq!(titles(&page), expected);
}

/// Resolves among these sessions, the deleted `claude:/gone`, and `codex:/ours` with its peer.
async fn resolve(reference: &str, sessions: &[&str]) -> Result<String> {
    let (mut ours, mut chat) = (testing::record("codex:/ours", "Ours"), peer("peer"));
    chat.backing = Some(backing("theirs"));
    ours.chats.entries.push(chat);
    let store = MemoryStore::with(&[ours, testing::record("claude:/gone", "Gone")]);
    for uri in sessions {
        store.add(&testing::record(uri, "Title"));
    }
    let app = App::new(&store.ports());
    app.handles
        .session("claude:/gone".parse()?)
        .delete()
        .await?;
    let link = app.listing.resolve(reference).await?;
    Ok(link.to_string().replace("agent-host-session://", ""))
}

#[tokio::test]
async fn uris_links_and_fragments_resolve() {
    for (reference, found, expected) in [
        ("codex:/abc", &[][..], "codex/abc"),
        ("copilot:/abc", &[], "copilotcli/abc"),
        ("claude:/theirs", &[], "codex/ours?chat=peer"),
        (
            "agent-host-session://claude/theirs?turn=t",
            &[],
            "codex/ours?chat=peer&turn=t",
        ),
        ("theirs", &[], "codex/ours?chat=peer"),
        ("agent-host-session://x/a?chat=c", &[], "x/a?chat=c"),
        (" bc\n", &["codex:/abc"], "codex/abc"),
        ("abc", &["codex:/abc", "claude:/abcd"], "codex/abc"),
    ] {
        assert_eq!(resolve(reference, found).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn unknown_deleted_ambiguous_and_malformed_references_are_told_apart() {
    let several = resolve("a", &["codex:/ab", "claude:/ac"]).await;
    assert!(matches!(several, Err(Error::AmbiguousSession { matches, .. }) if matches.len() == 2));
    for (reference, found) in [("zz", &[][..]), ("", &["codex:/only"])] {
        let none = resolve(reference, found).await;
        assert!(matches!(none, Err(Error::SessionNotFound { .. })));
    }
    let result = resolve("gone", &[]).await;
    assert!(matches!(result, Err(Error::SessionDeleted { .. })));
    let malformed = resolve("https://example.com/a", &[]).await;
    assert!(matches!(malformed, Err(Error::InvalidId(_))));
}
