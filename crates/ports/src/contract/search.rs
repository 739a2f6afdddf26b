//! The search index.

use chatalog_domain::search::{Document, Passage, SearchQuery};
use chatalog_domain::usage::Spending;
use chatalog_domain::{ChatId, StorageId, Tokens, TurnOffset};

use super::samples::at;
use crate::{
    ChangePosition, Fingerprint, IndexPage, IndexProgress, IndexUpdate, IndexedChat, Ranked,
    Storage, UsageSelection,
};

fn position(sequence: i64) -> ChangePosition {
    let catalog = "catalog".to_owned();
    ChangePosition { catalog, sequence }
}

fn chat(id: &str, number: usize) -> IndexedChat {
    IndexedChat {
        session: format!("claude:/{id}").parse().unwrap(),
        storage: StorageId::new(format!("{id}{number}")),
    }
}

/// A document at this position, or a title. `|` separates passages.
fn document(position: Option<u32>, text: &str) -> Document {
    let passage = |text: &str| Passage {
        keys: Vec::new(),
        turn: None,
        text: text.to_owned(),
    };
    Document {
        chat: ChatId::default_chat(),
        start: position.map(TurnOffset::of_turn),
        passages: text.split('|').map(passage).collect(),
    }
}

fn progress(revision: u32, rest: Option<u32>) -> IndexProgress {
    IndexProgress {
        revision,
        fingerprint: Some(Fingerprint(-7)),
        rest: rest.map(TurnOffset::of_turn),
    }
}

/// A session with a new chat for each text. The first text is a title.
fn indexed(id: &str, modified: i64, texts: &[&str]) -> Vec<IndexPage> {
    let page = |(number, text): (usize, &&str)| IndexPage {
        spent: Vec::new(),
        rewound: None,
        chat: chat(id, number),
        modified_at: at(modified),
        expected: None,
        progress: progress(0, None),
        start: Some(TurnOffset::default()),
        documents: vec![document((number > 0).then_some(0), text)],
    };
    texts.iter().enumerate().map(page).collect()
}

/// Moves the index from position `from` to 1.
async fn advance(stores: &Storage, from: i64, pages: Vec<IndexPage>) -> bool {
    let update = IndexUpdate {
        pages,
        ..IndexUpdate::default()
    };
    stores
        .search
        .advance(position(from), position(1), update)
        .await
        .unwrap()
}

async fn seed(stores: &Storage) {
    stores.search.reset(position(0)).await.unwrap();
    let sessions = [
        indexed("a", 1, &["basket", "red mug", "Café"]),
        indexed("b", 3, &["other", "basket"]),
        indexed("c", 2, &["other", "red|mug"]),
    ];
    assert!(advance(stores, 0, sessions.concat()).await);
}

async fn rank(stores: &Storage, query: &str) -> Vec<Ranked> {
    let terms = SearchQuery::new(query).terms().unwrap();
    stores.search.rank(terms, None).await.unwrap()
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
    let sessions = [
        indexed("a", 3, &["call getUserById in C# code"]),
        indexed("b", 2, &["v1.2.3 of the C++ code"]),
        indexed("c", 1, &["all ✅ now 🚀 🇳🇴"]),
    ];
    assert!(advance(stores, 0, sessions.concat()).await);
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
        let mut pages = [indexed("a", 1, &["renamed"]), indexed("c", 2, &["basket"])].concat();
        for page in &mut pages {
            page.expected = Some(page.progress);
        }
        let update = IndexUpdate {
            pages,
            removed: vec![chat("b", 1)],
            ..IndexUpdate::default()
        };
        let advanced = stores.search.advance(position(from), position(2), update);
        assert_eq!(advanced.await.unwrap(), is_applied);
        assert_eq!(found(stores, "basket").await, expected);
    }
    assert_eq!(stores.search.position().await.unwrap(), Some(position(2)));
    stores.search.reset(position(0)).await.unwrap();
    assert_eq!(found(stores, "basket").await, "");
}

pub async fn equal_matches_are_ranked_by_their_sessions_latest_times(stores: &Storage) {
    seed(stores).await;
    assert_eq!(found(stores, "other").await, "bc");
    let times = vec![(chat("c", 0).session, at(9))];
    let update = IndexUpdate {
        times,
        ..IndexUpdate::default()
    };
    assert!(
        stores
            .search
            .advance(position(1), position(2), update)
            .await
            .unwrap()
    );
    assert_eq!(found(stores, "other").await, "cb");
}

pub async fn a_page_replaces_only_its_range_and_only_at_the_expected_progress(stores: &Storage) {
    stores.search.reset(position(1)).await.unwrap();
    let mut page = indexed("a", 1, &["title"]).remove(0);
    let texts = [(0, "one"), (16, "two"), (32, "three")];
    page.documents
        .extend(texts.map(|(at, text)| document(Some(at), text)));
    assert!(advance(stores, 1, vec![page.clone()]).await);

    page.start = Some(TurnOffset::of_turn(16));
    page.progress = progress(1, Some(32));
    page.documents = vec![document(None, "renamed"), document(Some(20), "new")];
    assert!(!advance(stores, 1, vec![page.clone()]).await);
    page.expected = Some(progress(0, None));
    assert!(advance(stores, 1, vec![page.clone()]).await);

    assert_eq!(found(stores, "renamed one new three").await, "a");
    assert_eq!(
        found(stores, "two").await + &found(stores, "title").await,
        ""
    );
    let known = stores
        .search
        .progress(vec![page.chat.session.clone()])
        .await
        .unwrap();
    assert_eq!(known, [[(page.chat.storage.clone(), page.progress)].into()]);
    for (position, expected) in [(19, 0), (20, 20), (99, 32)] {
        let start = stores
            .search
            .document_start(page.chat.clone(), TurnOffset::of_turn(position));
        assert_eq!(start.await.unwrap(), TurnOffset::of_turn(expected));
    }
}

pub async fn a_fork_keeps_what_it_shares_with_a_purged_chat(stores: &Storage) {
    stores.search.reset(position(1)).await.unwrap();
    let mut pages = indexed("a", 1, &["title", "shared", "shared"]);
    let fork: ChatId = "fork".parse().unwrap();
    pages[2].documents[0].chat = fork.clone();
    assert!(advance(stores, 1, pages).await);
    for (purged, expected) in [
        ("a0", vec![ChatId::default_chat()]),
        ("a1", vec![fork]),
        ("a2", vec![]),
    ] {
        stores
            .search
            .purge(vec![StorageId::new(purged)])
            .await
            .unwrap();
        let ids = rank(stores, "shared")
            .await
            .into_iter()
            .map(|it| it.documents);
        let found = stores
            .search
            .documents(ids.collect())
            .await
            .unwrap()
            .concat();
        assert_eq!(
            found.into_iter().map(|it| it.chat).collect::<Vec<_>>(),
            expected
        );
    }
}

pub async fn a_purged_database_takes_only_its_own_documents(stores: &Storage) {
    seed(stores).await;
    let ids = rank(stores, "mug cafe").await.remove(0).documents;
    let documents = async || stores.search.documents(vec![ids.clone()]).await.unwrap();
    let all = ["red mug", "Café"].map(|text| document(Some(0), text));
    assert_eq!(documents().await, [&all[..]]);

    (stores.search.purge(vec![StorageId::new("a1")]).await).unwrap();
    assert_eq!(documents().await, [&all[1..]]);
    assert_eq!(found(stores, "mug").await, "c");
}

pub async fn only_terms_that_a_document_has_are_present(stores: &Storage) {
    stores.search.reset(position(0)).await.unwrap();
    assert!(advance(stores, 0, indexed("a", 1, &["red fox"])).await);
    let terms = |text| SearchQuery::new(text).terms().unwrap();
    let present = stores.search.present(terms("re re* fox hen")).await;
    assert_eq!(present.unwrap(), terms("re* fox"));
}

pub async fn the_earliest_copy_of_a_call_counts_until_it_is_removed(stores: &Storage) {
    let spending = |position, key: u8, quarter| Spending {
        position,
        key: key.into(),
        quarter: at(quarter),
        model: "m".into(),
        tokens: Tokens::new([key.into(), 0, 0, 0]),
    };
    let input = async |session: &str, from| {
        let sessions = Some(vec![chat(session, 0).session]);
        let selection = UsageSelection {
            quarters: from..i64::MAX,
            sessions,
            by_session: from == 0,
        };
        let sums = stores.search.usage(selection).await.unwrap();
        sums.iter().map(|it| it.tokens.input_tokens).sum::<u64>()
    };
    stores.search.reset(position(0)).await.unwrap();
    let mut pages = [indexed("fork", 1, &["a"]), indexed("source", 1, &["a"])].concat();
    pages[0].spent = vec![spending(Some(0), 1, 9), spending(Some(1), 2, 9)];
    pages[1].spent = vec![spending(Some(0), 1, 5), spending(Some(1), 4, 7)];
    pages[1].rewound = Some(vec![spending(None, 8, 5)]);
    assert!(advance(stores, 0, pages.clone()).await);
    assert_eq!(
        [
            input("fork", 0).await,
            input("source", 0).await,
            input("source", 6).await
        ],
        [2, 13, 4]
    );

    let page = IndexPage {
        expected: Some(progress(0, None)),
        start: Some(TurnOffset::of_turn(1)),
        documents: Vec::new(),
        spent: vec![spending(Some(1), 16, 7)],
        rewound: None,
        ..pages.remove(1)
    };
    assert!(advance(stores, 1, vec![page]).await);
    assert_eq!(input("source", 0).await, 25);
    stores
        .search
        .purge(vec![chat("source", 0).storage])
        .await
        .unwrap();
    assert_eq!([input("fork", 0).await, input("source", 0).await], [3, 0]);
}
