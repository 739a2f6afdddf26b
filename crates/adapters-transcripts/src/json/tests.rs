use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::*;

fn values() -> impl Strategy<Value = Value> {
    const TEXT: &str = r#"[\\"\[\]{},: \né]{0,6}"#;
    let leaves = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i16>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        TEXT.prop_map(Value::from),
        r#"[\\"a\r\x01]{0,70}"#.prop_map(Value::from),
    ];
    leaves.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((TEXT, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn assert_agrees_with_serde(text: &str) {
    let expected = serde_json::from_str(text)
        .ok()
        .map(|it: &RawValue| it.get());
    assert_eq!(Json::parse(text).map(Json::raw), expected, "{text:?}");
    assert_eq!(
        Object::parse(text).is_some(),
        expected.is_some() && text.starts_with('{'),
        "{text:?}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_parts_are_those_that_serde_finds(value in values()) {
        let (bracket, expected) = match &value {
            Value::Object(members) => ('{', members.iter().flat_map(|(key, it)| [json!(key), it.clone()]).collect()),
            other => ('[', other.as_array().cloned().unwrap_or_default()),
        };
        for text in [format!("{value}"), format!("{value:#}")] {
            assert_agrees_with_serde(&text);
            let parts = Parts::within(bracket, &text).map(|it| serde_json::from_str(it).unwrap());
            prop_assert_eq!(&parts.collect::<Vec<Value>>(), &expected);
        }
    }

    #[test]
    fn a_changed_or_cut_text_is_valid_if_serde_finds_it_so(value in values(), other in r#"[\\"\[\]{},: \n\x0c\x1f0eu.+-]?"#) {
        let text = value.to_string();
        for (at, old) in text.char_indices() {
            assert_agrees_with_serde(&text[..at]);
            assert_agrees_with_serde(&[&text[..at], &other, &text[at + old.len_utf8()..]].concat());
        }
    }
}

#[test]
fn escapes_are_checked_at_every_place_in_a_block() {
    let escapes = [
        r#"\""#, r"\\", r#"\\\""#, r"\\\\", r"\\\", r"\/", r"\x", r"\u00e9", r"\u00e", r"\\u",
        "\t", "\u{7f}é",
    ];
    for (escape, before) in escapes
        .iter()
        .flat_map(|it| (0..70).map(move |before| (it, before)))
    {
        let text = format!(r#""{}{escape}""#, "a".repeat(before));
        assert_agrees_with_serde(&text);
        assert_agrees_with_serde(&format!("[{text},\n\"\\n\"]"));
    }
}

#[test]
fn lone_surrogates_are_replaced_and_pairs_and_escaped_backslashes_kept() {
    let json = r#"{"s":"a\ud83d b\udc00 \ud83d\ude00 \\ud83d \ud83d\ud83d\n"}"#;
    let text = Object::parse(json).unwrap().text("s").unwrap();
    assert_eq!(text, "a\u{fffd} b\u{fffd} 😀 \\ud83d \u{fffd}\u{fffd}\n");
}

#[test]
fn members_of_an_unexpected_type_read_as_absent() {
    let object = Object::parse(r#"{"n": 12.0, "s": "x", "z": null}"#).unwrap();
    assert_eq!((object.count("n"), object.count("s")), (12, 0));
    assert_eq!((object.text("n"), object.time("s")), (None, None));
    assert_eq!(object.get("s").items().count(), 0);
    assert!(!object.object("n").has("inner"));
    assert!(object.is_null("z") && !object.is_null("absent"));
}

#[test]
fn numbers_booleans_and_times_are_read_in_any_format() {
    let member = |value: &str| format!(r#"{{"v":{value}}}"#);
    for count in ["120", "120.7", "1.2e2", r#""120""#, r#"" 120.0""#] {
        assert_eq!(Object::parse(&member(count)).unwrap().count("v"), 120);
    }
    for no_count in ["-3", "1e999", r#""NaN""#, "[120]"] {
        assert_eq!(Object::parse(&member(no_count)).unwrap().count("v"), 0);
    }
    for flag in ["true", r#""true""#, r#""TRUE""#] {
        assert!(Object::parse(&member(flag)).unwrap().flag("v"));
    }
    for time in [r#""2026-01-01T00:00:00Z""#, "1767225600", "1767225600000"] {
        let read = Object::parse(&member(time)).unwrap().time("v");
        assert_eq!(read, Some(Timestamp::from_millis(1_767_225_600_000)));
    }
}

#[test]
fn a_name_may_be_written_with_escapes() {
    let object = Object::parse(r#"{"\u0061":{"te\u0078t":"Hi"}}"#).unwrap();
    assert_eq!(object.object("a").str("text"), "Hi");
}

#[test]
fn deep_nesting_is_harmless() {
    let (open, close) = ("[".repeat(100_000), "]".repeat(100_000));
    let json = format!(r#"{{"deep":{open}{close},"s":"x"}}"#);
    assert_eq!(Object::parse(&json).unwrap().str("s"), "x");
}
