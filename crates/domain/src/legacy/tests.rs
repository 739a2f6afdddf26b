use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{
    ChatEntry, ChatId, ChatRecord, Envelope, Generation, ItemValue, Layer, Message, Metadata,
    Registration, SessionRecord, SessionUri, StorageId, StoredTurn, Timestamp, TitleSource, Turn,
    TurnId, keys,
};

fn session() -> SessionUri {
    "claude:/s".parse().unwrap()
}

fn record() -> SessionRecord {
    let envelope = Envelope {
        session: session(),
        started_at: Timestamp::default(),
        modified_at: Timestamp::default(),
        external: true,
        registration: Registration::Discovery,
    };
    let entry = ChatEntry::default_chat(StorageId::new("0"));
    let chat = ChatRecord::new(session(), entry, Timestamp::default());
    SessionRecord::new(envelope, Metadata::default(), chat)
}

/// A state with this title, and a peer for each letter.
fn state(title: &str, peers: &str) -> SharedState {
    let peer = |id: char| SharedChat::new(id.to_string().parse().unwrap());
    let source = TitleSource::User;
    SharedState {
        title: title.parse().ok().map(|text| NamedTitle { text, source }),
        peers: peers.chars().map(peer).collect(),
        ..SharedState::default()
    }
}

fn link(base: &SharedState) -> ProfileLink {
    ProfileLink {
        base: base.clone(),
        ..ProfileLink::first("profile".into(), &record())
    }
}

fn merge([base, ours, theirs]: [&SharedState; 3]) -> (SharedState, Vec<Conflict>) {
    let mut link = link(base);
    (link.merge(&session(), [ours, theirs], &[]), link.conflicts)
}

#[test]
fn changes_to_different_fields_both_survive() {
    let (base, ours, mut theirs) = (state("Old", "ab"), state("New", "ab"), state("Old", "ba"));
    theirs.archived = true;
    let expected = SharedState {
        archived: true,
        ..state("New", "ba")
    };
    assert_eq!(merge([&base, &ours, &theirs]), (expected, vec![]));
}

#[test]
fn ours_wins_a_field_that_both_changed_and_says_what_it_overrode() {
    let (ours, theirs) = (state("Ours", "bac"), state("Theirs", "acb"));
    let (merged, conflicts) = merge([&state("Old", "abc"), &ours, &theirs]);
    let told = conflicts
        .iter()
        .map(|it| (it.field, &*it.kept, &*it.overridden));
    let expected = [
        (ConflictField::PeerOrder, "b,a,c", "a,c,b"),
        (ConflictField::Title, "Ours", "Theirs"),
    ];
    assert_eq!(
        (merged, told.collect::<Vec<_>>()),
        (ours, expected.to_vec())
    );
}

#[test]
fn peers_are_added_removed_and_moved_independently() {
    for [base, ours, theirs, expected] in [
        ["a", "ab", "ac", "acb"],
        ["ab", "abn", "ba", "ban"],
        ["ab", "nab", "ab", "nab"],
        ["a", "ab", "c", "cb"],
        ["abc", "cba", "abnc", "ncba"],
        ["ab", "ba", "a", "a"],
    ] {
        let sides = [base, ours, theirs].map(|peers| state("", peers));
        assert_eq!(merge(sides.each_ref()), (state("", expected), vec![]));
    }
}

#[test]
fn only_a_tombstone_keeps_their_peer_out() {
    let (ours, theirs) = (state("", ""), state("", "ab"));
    let merged = link(&theirs).merge(&session(), [&ours, &theirs], &["a".parse().unwrap()]);
    assert_eq!(merged, state("", "b"));
}

#[test]
fn in_a_first_merge_only_values_set_in_chatalog_win() {
    let mut record = record();
    record
        .metadata
        .set(Layer::Imported, &keys::READ, &true)
        .unwrap();
    record
        .metadata
        .set(Layer::Stored, &keys::ARCHIVED, &false)
        .unwrap();
    let theirs = SharedState {
        archived: true,
        ..state("Theirs", "")
    };
    let mut link = ProfileLink::first("profile".into(), &record);
    let merged = link.merge(&session(), [&SharedState::of(&record, &[]), &theirs], &[]);
    assert_eq!(merged, state("Theirs", ""));

    merged.apply(&mut record).unwrap();
    assert_eq!(SharedState::of(&record, &[]), merged);
}

#[test]
fn an_unrecorded_mirror_write_is_not_mistaken_for_their_change() {
    let (undone, written) = (state("Old", ""), state("New", ""));
    let marker = Marker {
        generation: Generation::new("g"),
        serial: 1,
        state: written.clone(),
    };
    let foreign = ForeignSession {
        marker: Some(marker),
        ..ForeignSession::default()
    };
    for (generation, expected) in [("g", &undone), ("another", &written)] {
        let mut link = link(&undone);
        link.apply_marker(&Generation::new(generation), &foreign);
        assert_eq!(link.merge(&session(), [&undone, &written], &[]), *expected);
    }
}

#[test]
fn a_missing_database_or_list_removes_nothing() {
    let base = state("Kept", "ab");
    let mut foreign = ForeignSession::default();
    assert_eq!(foreign.state_after(&base), base);
    foreign.has_database = true;
    assert_eq!(foreign.state_after(&base), state("", "ab"));
}

#[test]
fn their_draft_replaces_ours_only_while_ours_is_untouched() {
    let draft = |text| Message::user(text).to_item([None, None]).unwrap();
    let theirs = |text| ForeignItem {
        chat: ChatId::default_chat(),
        item: draft(text),
    };
    let mut link = link(&state("", ""));
    assert_eq!(
        link.merge_item(&session(), theirs("1"), None),
        Some(draft("1"))
    );
    assert_eq!(
        link.merge_item(&session(), theirs("2"), Some(&draft("1"))),
        Some(draft("2"))
    );
    assert_eq!(
        link.merge_item(&session(), theirs("3"), Some(&draft("mine"))),
        None
    );
    assert_eq!(link.conflicts[0].overridden, "3");
}

#[test]
fn local_turns_go_behind_their_anchors_once() {
    let turn = |id| Turn::exchange(TurnId::new(id), id, "");
    let local = [
        (None, "first"),
        (Some("a"), "x"),
        (Some("a"), "y"),
        (Some("gone"), "last"),
    ];
    let local = local.map(|(anchor, id)| LocalTurn {
        chat: ChatId::default_chat(),
        anchor: anchor.map(TurnId::new),
        turn: turn(id),
    });
    let current = [(0, "a"), (1, "b")].map(|(at, id)| StoredTurn {
        position: Some(at),
        recorded: false,
        turn: turn(id),
    });
    let placed = LocalTurn::place(&local.each_ref(), &current);
    let ids: Vec<_> = placed.iter().map(|it| it.turn.id.as_str()).collect();
    assert_eq!(ids, ["first", "a", "x", "y", "b", "last"]);
    assert_eq!(LocalTurn::place(&local.each_ref(), &placed), []);
}

fn any_state() -> impl Strategy<Value = SharedState> {
    let peers = proptest::sample::subsequence(vec!['a', 'b', 'c', 'd', 'e'], 0..=5).prop_shuffle();
    ("[xy]?", peers, any::<bool>()).prop_map(|(title, peers, read)| SharedState {
        read,
        ..state(&title, &String::from_iter(peers))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

    #[test]
    fn a_merge_is_settled_by_one_round(base in any_state(), ours in any_state(), theirs in any_state()) {
        let (merged, _) = merge([&base, &ours, &theirs]);
        prop_assert_eq!(merge([&theirs, &merged, &theirs]), (merged.clone(), vec![]));
        prop_assert_eq!(merge([&base, &base, &theirs]), (theirs.clone(), vec![]));
    }
}
