//! Splitting JSON that a parser has already validated.
//!
//! A record's text is nested several levels deep. Running the parser again at each level would cost
//! a tenth of an import's time.

/// The items of a well-formed array, or the keys and values of a well-formed object, as raw text.
pub(super) struct Parts<'a>(&'a str);

impl<'a> Parts<'a> {
    /// The iterator is empty unless `json` starts with `bracket`.
    pub(super) fn within(bracket: char, json: &'a str) -> Self {
        Self(json.strip_prefix(bracket).unwrap_or_default())
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let start = self.0.bytes().position(|byte| !is_separator(byte))?;
        let rest = self.0.get(start..)?;
        let (part, rest) = rest.split_at_checked(value_length(rest.as_bytes())?)?;
        self.0 = rest;
        Some(part)
    }
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b',' | b':') || byte.is_ascii_whitespace()
}

/// The length of the value at the start of `json`, or `None` at the container's closing bracket.
fn value_length(json: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match json.get(at)? {
            b'"' => at = closing_quote(json, at)?,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.checked_sub(1)?,
            _ if depth == 0 => {
                let is_end = |&byte: &u8| is_separator(byte) || b"]}".contains(&byte);
                return json.iter().position(is_end);
            }
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}

fn closing_quote(json: &[u8], opening: usize) -> Option<usize> {
    let text = &json[opening + 1..];
    let backslashes = |at: usize| {
        let before = text[..at].iter().rev();
        before.take_while(|it| **it == b'\\').count()
    };
    let length = memchr::memchr_iter(b'"', text).find(|at| backslashes(*at) % 2 == 0)?;
    Some(opening + 1 + length)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        const TEXT: &str = r#"[\\"\[\]{},: \né]{0,6}"#;
        let leaves = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i16>().prop_map(Value::from),
            TEXT.prop_map(Value::from),
        ];
        leaves.prop_recursive(3, 16, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((TEXT, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_parts_are_those_that_a_parser_finds(value in values()) {
            let (bracket, expected) = match &value {
                Value::Object(members) => ('{', members.iter().flat_map(|(key, it)| [json!(key), it.clone()]).collect()),
                other => ('[', other.as_array().cloned().unwrap_or_default()),
            };
            for text in [format!("{value}"), format!("{value:#}")] {
                let parts = Parts::within(bracket, &text).map(|it| serde_json::from_str(it).unwrap());
                prop_assert_eq!(&parts.collect::<Vec<Value>>(), &expected);
            }
        }
    }
}
