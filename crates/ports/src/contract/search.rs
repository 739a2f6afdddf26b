//! The search index.

use chatalog_domain::search::{Document, Passage, SearchQuery};
use chatalog_domain::{ChatId, StorageId};

use super::samples::at;
use crate::{ChangePosition, IndexedSession, Ranked, Storage};

fn position(sequence: i64) -> ChangePosition {
    let catalog = "catalog".to_owned();
    ChangePosition { catalog, sequence }
}

/// A session with a document for each text, of which the first is its title. `|` separates passages.
fn indexed(id: &str, modified: i64, texts: &[&str]) -> IndexedSession {
    let passage = |text: &str| Passage {
        turn: None,
        text: text.to_owned(),
    };
    let document = |(part, text): (u32, &&str)| Document {
        chat: ChatId::default_chat(),
        storage: StorageId::new(format!("{id}{part}")),
        part,
        passages: text.split('|').map(passage).collect(),
    };
    IndexedSession {
        session: format!("claude:/{id}").parse().unwrap(),
        modified_at: at(modified),
        documents: (0..).zip(texts).map(document).collect(),
    }
}

async fn seed(stores: &Storage) {
    stores.search.reset(position(0)).await.unwrap();
    let sessions = vec![
        indexed("a", 1, &["basket", "red mug", "Café"]),
        indexed("b", 3, &["other", "basket"]),
        indexed("c", 2, &["other", "red|mug"]),
    ];
    let advanced = stores.search.advance(position(0), position(1), sessions);
    assert!(advanced.await.unwrap());
}

async fn rank(stores: &Storage, query: &str) -> Vec<Ranked> {
    let terms = SearchQuery::new(query).terms().unwrap();
    stores.search.rank(terms).await.unwrap()
}

/// The one-letter ids of the sessions that match, best first.
async fn found(stores: &Storage, query: &str) -> String {
    let ranked = rank(stores, query).await;
    ranked.iter().map(|it| it.session.id().as_str()).collect()
}

pub async fn a_session_matches_if_it_has_every_term_and_titles_rank_first(stores: &Storage) {
    seed(stores).await;
    for (query, expected) in [
        ("basket", "ab"),
        ("other", "bc"),
        ("bask*", "ab"),
        ("bask", ""),
        ("CAFE mug", "a"),
        ("\"red mug\"", "a"),
        ("mug other", "c"),
    ] {
        assert_eq!(found(stores, query).await, expected, "{query}");
    }
}

pub async fn parts_of_identifiers_and_symbols_are_found_as_well_as_words(stores: &Storage) {
    stores.search.reset(position(0)).await.unwrap();
    let sessions = vec![
        indexed("a", 3, &["call getUserById in C# code"]),
        indexed("b", 2, &["v1.2.3 of the C++ code"]),
        indexed("c", 1, &["all ✅ now 🚀 🇳🇴"]),
    ];
    let advanced = stores.search.advance(position(0), position(1), sessions);
    assert!(advanced.await.unwrap());
    for (query, expected) in [
        ("UserById", "a"),
        ("UserBy*", "a"),
        ("getuserbyid", "a"),
        ("\"call getUserById in\"", "a"),
        ("1.2.3", "b"),
        ("v1.2.3", "b"),
        ("C#", "a"),
        ("\"c# code\"", "a"),
        ("C++", "b"),
        ("C getUserById", "a"),
        ("✅ 🚀 🇳🇴", "c"),
        ("\"all now\"", "c"),
        ("❌", ""),
        ("🇳🇱", ""),
    ] {
        assert_eq!(found(stores, query).await, expected, "{query}");
    }
}

pub async fn the_index_advances_by_compare_and_set_and_can_be_reset(stores: &Storage) {
    assert_eq!(stores.search.position().await.unwrap(), None);
    seed(stores).await;
    for (from, is_applied, expected) in [(0, false, "ab"), (1, true, "c")] {
        let sessions = vec![
            indexed("a", 1, &["renamed"]),
            indexed("b", 3, &[]),
            indexed("c", 2, &["basket"]),
        ];
        let advanced = stores.search.advance(position(from), position(2), sessions);
        assert_eq!(advanced.await.unwrap(), is_applied);
        assert_eq!(found(stores, "basket").await, expected);
    }
    assert_eq!(stores.search.position().await.unwrap(), Some(position(2)));
    stores.search.reset(position(0)).await.unwrap();
    assert_eq!(found(stores, "basket").await, "");
}

pub async fn a_purged_database_takes_only_its_own_documents(stores: &Storage) {
    seed(stores).await;
    let ids = rank(stores, "mug cafe").await.remove(0).documents;
    let documents = async || stores.search.documents(vec![ids.clone()]).await.unwrap();
    let all = indexed("a", 1, &["basket", "red mug", "Café"]).documents;
    assert_eq!(documents().await, [&all[1..]]);

    (stores.search.purge(vec![StorageId::new("a1")]).await).unwrap();
    assert_eq!(documents().await, [&all[2..]]);
    assert_eq!(found(stores, "mug").await, "c");
}
