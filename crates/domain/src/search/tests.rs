use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{
    ChatEntry, ChatId, ChatKind, ChatRecord, History, SessionUri, StorageId, Timestamp, ToolCall,
    ToolCallId, ToolContent, Turn, TurnId,
};

fn session() -> SessionUri {
    "claude:/s".parse().unwrap()
}

fn documents(turns: Vec<Turn>, title: &str) -> Vec<Document> {
    let entry = ChatEntry::new(
        ChatId::default_chat(),
        ChatKind::Default,
        StorageId::new("0"),
    );
    let mut chat = ChatRecord::new(session(), entry, Timestamp::default());
    let turns = History {
        turns,
        ..History::default()
    }
    .merge(&[]);
    chat.note_automatic_title(&turns);
    let titles = Document::of_titles(&chat, title.parse().ok().as_ref());
    titles
        .into_iter()
        .chain(Document::of_turns(&chat.entry.id, &turns))
        .collect()
}

/// The snippets for `query` among these prompts, with brackets around the matches.
fn find(query: &str, prompts: &[&str]) -> Vec<String> {
    let turn =
        |(at, prompt): (usize, &&str)| Turn::exchange(TurnId::new(at.to_string()), *prompt, "");
    let documents = documents(prompts.iter().enumerate().map(turn).collect(), "");
    let marked = |(text, is_match)| if is_match { format!("[{text}]") } else { text };
    let matches = SearchMatch::best(
        &session(),
        &documents,
        &SearchQuery::new(query).terms().unwrap(),
    );
    matches
        .iter()
        .map(|it| it.snippet.pieces().map(marked).collect())
        .collect()
}

#[test]
fn a_chat_that_is_indexed_again_from_any_document_gets_the_same_documents() {
    let turn = |number: usize| {
        let mut turn = Turn::exchange(TurnId::new(number.to_string()), "Prompt", "Reply");
        (0..number % 20 / 19 * 30).for_each(|_| turn.push_markdown("long ".repeat(4000)));
        turn
    };
    let history = History {
        turns: (0..60).map(turn).collect(),
        ..History::default()
    };
    let (chat, turns) = (ChatId::default_chat(), history.merge(&[]));
    let all = Document::of_turns(&chat, &turns);
    assert!(all.iter().any(|it| it.start.unwrap().part > 0));
    for (at, start) in all.iter().map(|it| it.start.unwrap()).enumerate() {
        let mut rest = turns[start.position as usize..].to_vec();
        rest[0].turn.response_parts.drain(..start.part as usize);
        let mut builder = DocumentBuilder::new(chat.clone(), start);
        builder.add(start, &rest);
        assert!(builder.finish() == all[at..], "{start:?}");
    }
}

#[test]
fn turns_with_every_term_are_shown_however_late_they_come() {
    let prompts = [
        "Red",
        "red fox",
        "Fox",
        "FOX, RED",
        "foxy",
        "fox red",
        "red fox too",
    ];
    let expected = ["[red] [fox]", "[FOX], [RED]", "[fox] [red]"];
    assert_eq!(find("red fox", &prompts), expected);
}

#[test]
fn case_accents_and_punctuation_are_ignored() {
    for (query, text, expected) in [
        ("CAFE", "the Café.", "the [Café]."),
        ("café", "cafe\u{301} noir", "[cafe\u{301}] noir"),
        ("strasse", "Straße", "[Straße]"),
        ("привет", "ПРИВЕТ мир", "[ПРИВЕТ] мир"),
        ("foo-bar", "bar foo, foo-bar", "bar foo, [foo-bar]"),
        ("std::fs", "use std::fs;", "use [std::fs];"),
        ("\"open", "say \"open", "say \"[open]"),
        ("\"red fox\"", "fox, a red\n fox", "fox, a [red fox]"),
        ("“red fox”", "fox red fox", "fox [red fox]"),
        ("dis*", "undis discount", "undis [discount]"),
        ("NOT", "it is not", "it is [not]"),
        ("日本", "これは日本語です", "これは[日本]語です"),
        ("한국", "한국어로", "[한국]어로"),
        ("ガス", "ｶﾞｽ代", "[ｶﾞｽ]代"),
        ("api", "用API写", "用[API]写"),
        ("UserById", "getUserById()", "get[UserById]()"),
        ("server", "an HTTPServer", "an HTTP[Server]"),
        ("1.2.3", "in v1.2.3", "in v[1.2.3]"),
        ("c#", "C++, C or C#.", "C++, C or [C#]."),
        ("Acme® ©", "Acme tool", "[Acme] tool"),
        ("passed✅", "it passed", "it [passed]"),
        ("Counter++", "myCounter++", "my[Counter]++"),
        ("C++", "use C++17", "use [C++]17"),
        ("✅", "all ✅ now", "all [✅] now"),
        ("🇳🇴", "🇸🇪🇳🇴", "🇸🇪[🇳🇴]"),
    ] {
        assert_eq!(find(query, &[text]), [expected], "{query}");
    }
    for (query, text) in [
        ("dis", "discount"),
        ("하", "한국"),
        ("カス", "ガス"),
        ("++", "c++"),
        ("C#", "C++ or C"),
        ("3", "a3f9"),
    ] {
        assert_eq!(find(query, &[text]), [""; 0], "{query}");
    }
}

#[test]
fn the_matches_show_every_term_and_are_cut_at_a_word() {
    let long = format!("{}rare{}", "lorem ".repeat(20), " ipsum".repeat(30));
    let found = find("common rare", &["common", "common", "common", &long]);
    assert_eq!(found.len(), 3);
    assert!(
        found[1].starts_with("…lorem ") && found[1].contains(" [rare] ") && found[1].ends_with('…')
    );
}

#[test]
fn commands_and_paths_are_searched_but_no_output_reasoning_or_repeated_title() {
    let mut turn = Turn::exchange(TurnId::new("t"), "Prompt", "Reply");
    turn.push_reasoning("Thinking");
    for input in [
        r#"{"command":["cargo","test"]}"#,
        r#"{"file_path":"a.rs","content":"Content"}"#,
        "*** Begin Patch\n*** Update File: b.rs\n+Added",
    ] {
        let mut call = ToolCall::running(ToolCallId::new(input), "tool");
        call.tool_input = Some(input.into());
        call.content.push(ToolContent::text("Output"));
        turn.push_tool_call(call);
    }
    let texts = |title| -> Vec<_> {
        let all = documents(vec![turn.clone()], title).into_iter();
        all.flat_map(|it| it.passages).map(|it| it.text).collect()
    };
    assert_eq!(
        texts("Prompt"),
        ["Prompt", "Reply", "cargo test", "a.rs", "b.rs"]
    );
    assert_eq!(texts("Title")[0], "Title");
}

#[test]
fn too_many_terms_are_refused() {
    let words: Vec<_> = (0..65).map(|it| it.to_string()).collect();
    assert!(SearchQuery::new(words.join(" ")).terms().is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

    #[test]
    fn an_index_splits_folded_text_into_the_words_of_a_query(text in "[aZ9 \n\x0b_.éß日한\u{301}\u{a0}ﬁ✅]{0,20}") {
        let folded = words::fold_non_ascii(&text).to_ascii_lowercase();
        let tokens = folded.split(|it: char| it.is_ascii() && !it.is_ascii_alphanumeric());
        let tokens: Vec<_> = tokens.filter(|it| !it.is_empty()).collect();
        prop_assert_eq!(tokens, words::Words::of(&text).to_vec());
    }

    #[test]
    fn any_text_with_a_word_finds_itself(text in "\\PC{0,40}") {
        let has_word = !SearchQuery::new(&*text).terms().unwrap().is_empty();
        prop_assert_eq!(find(&text, &[&text]).len(), usize::from(has_word));
    }
}

#[test]
fn a_colour_code_is_no_part_of_a_word() {
    let found = find("panicked", &["It \u{1b}[1;31mpanicked\u{1b}[0m here"]);
    assert_eq!(found, ["It [panicked] here"]);
}

#[test]
fn the_files_of_a_set_of_changes_are_searched() {
    let mut call = ToolCall::running(ToolCallId::new("c"), "apply_patch");
    call.tool_input = Some(r#"{"changes":{"/srv/a.js":{"content":"x"},"/srv/b.js":{}}}"#.into());
    let mut turn = Turn::exchange(TurnId::new("t"), "Go", "");
    turn.push_tool_call(call);
    let passages = documents(vec![turn], "").remove(0).passages;
    assert_eq!(passages[1].text, "/srv/a.js /srv/b.js");
}
