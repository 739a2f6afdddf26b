//! Mutations of bytes, of lines and of the JSON on them.

use std::path::Path;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::sandbox::files;

/// JSON that tends to be forgotten. Some of it no [`Value`] can hold, so it is put in as text.
#[rustfmt::skip]
const ODD_VALUES: &[&str] = &[
    "null", "true", "false", "[]", "{}", "[null]", "[[]]", "[{}]", r#"{"a":1,"a":2}"#,
    "0", "1", "-1", "-0.0", "0.5", "1e999", "-1e300", "2147483648", "4294967295", "99999999999",
    "9007199254740993", "9223372036854775807", "-9223372036854775808", "18446744073709551615",
    "18446744073709551616", r#""18446744073709551615""#,
    r#""""#, r#"" ""#, r#""\n""#, r#""\u0000""#, r#""\ud83d""#, r#""\u001b[2J\u009b""#, r#""é📦İ""#,
    r#""default""#, r#""subagent/a""#, r#""unnamed-1""#, r#""../..""#, r#""--help""#, r#""%""#,
    r#""/""#, r#""C:\\""#, r#""\\\\""#, r#""file://""#, r#""a:/""#, r#""<a></a>""#,
    r#""0000-01-01T00:00:00Z""#, r#""1969-12-31T23:59:59Z""#, r#""9999-12-30T21:59:59.999999999Z""#,
    r#""2026-02-30T25:61:61Z""#, r#""2026-06-30T23:59:60+23:59""#, r#""-009999-01-03T00:00:00Z""#,
];
#[rustfmt::skip]
const ODD_BYTES: &[&[u8]] = &[
    b"\0", b"\n", b"\r\n", b"\"", b"\\", b"\\u", b"{", b"}", b"[", b"]", b",", b":", b"{\"", b"\xff",
    b"\xef\xbb\xbf", b"\xf0\x9f", b"\xed\xa0\x80", b"\xc3\xa9", b"%", b"%00", b"%2F", b"%ff", b"%25",
    b"?", b"&", b"#", b"=", b"/", b"/../", b" ",
];
/// Stands in a [`Value`] for text that is put in afterwards.
const HOLE: &str = "@hole@";

pub(super) struct Mutator<'a> {
    pub(super) rng: Rng,
    words: &'a [String],
}

/// The strings in the code at these places, which name what no recording has.
pub(super) fn vocabulary(places: &[&str]) -> Vec<String> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates");
    let mut words = Vec::new();
    for place in places {
        for source in files(&crates.join(place)).into_values() {
            let source = String::from_utf8(source).unwrap();
            let quoted = source
                .lines()
                .flat_map(|it| it.split('"').skip(1).step_by(2));
            words.extend(quoted.filter(|it| it.len() < 60).map(str::to_owned));
        }
    }
    words.sort();
    words.dedup();
    assert!(!words.is_empty());
    words
}

impl<'a> Mutator<'a> {
    pub(super) fn new(seed: u64, words: &'a [String]) -> Self {
        let rng = Rng::with_seed(seed);
        Self { rng, words }
    }

    pub(super) fn pick<'b, T>(&mut self, all: &'b [T]) -> &'b T {
        &all[self.rng.usize(..all.len())]
    }

    /// Makes a few changes to a file's lines, or many. `donors` are lines of its kind.
    pub(super) fn lines(&mut self, content: &[u8], donors: &[&[u8]]) -> Vec<u8> {
        let mut lines: Vec<_> = content
            .split(|it| *it == b'\n')
            .map(<[u8]>::to_vec)
            .collect();
        let most = *self.pick(&[3, 10, 40]);
        for _ in 0..self.rng.usize(1..=most) {
            let [here, there] = [(); 2].map(|()| self.rng.usize(..lines.len()));
            match self.rng.u8(..16) {
                0 => lines.swap(here, there),
                1 => lines.insert(here, lines[there].clone()),
                2 => lines[here].clear(),
                3 => lines.insert(here, self.pick(donors).to_vec()),
                4 => self.bytes(&mut lines[here]),
                5 if self.rng.bool() => lines[here.min(there)..here.max(there)].reverse(),
                5 => lines.extend_from_within(here.min(there)..here.max(there)),
                _ => lines[here] = self.json(&lines[here], &lines[there]),
            }
        }
        lines.join(&b'\n')
    }

    pub(super) fn bytes(&mut self, bytes: &mut Vec<u8>) {
        let start = self.rng.usize(..=bytes.len());
        let end = self.rng.usize(start..=bytes.len().min(start + 30));
        match self.rng.u8(..7) {
            0 => bytes.truncate(start),
            1 => drop(bytes.drain(start..end)),
            2 if start < end => bytes[start] ^= 1 << self.rng.u8(..8),
            3 => drop(bytes.splice(
                start..start,
                bytes[start..end].repeat(self.rng.usize(1..40)),
            )),
            4 => drop(bytes.splice(start..start, self.pick(self.words).bytes())),
            _ => drop(bytes.splice(start..start, self.pick(ODD_BYTES).iter().copied())),
        }
    }

    /// Changes one value, perhaps to one of `other`. Anything but JSON has its bytes changed.
    pub(super) fn json(&mut self, text: &[u8], other: &[u8]) -> Vec<u8> {
        let Ok(mut root) = serde_json::from_slice::<Value>(text) else {
            let mut text = text.to_vec();
            self.bytes(&mut text);
            return text;
        };
        let other: Value = serde_json::from_slice(other).unwrap_or_default();
        let [here, near, there] = [&root, &root, &other].map(|it| self.pointer(it));
        let [near, there, counterpart] = [
            root.pointer(&near),
            other.pointer(&there),
            other.pointer(&here),
        ]
        .map(|it| it.cloned().unwrap_or_default());
        let value = root.pointer_mut(&here).unwrap();
        match self.rng.u8(..10) {
            // This is how a record comes to be its own parent, or to take another's id.
            0 => *value = near,
            1 => *value = there,
            2 => *value = counterpart,
            3 => *value = json!(self.pick(self.words)),
            4..=5 => *value = json!(HOLE),
            _ => self.within(value, there),
        }
        let odd = match self.rng.u8(..30) {
            0 => r#"[{"content":"#.repeat(3000) + "0" + &"}]".repeat(3000),
            1 => json!("é".repeat(*self.pick(&[255, 256, 1024, 1025, 5000]))).to_string(),
            _ => (*self.pick(ODD_VALUES)).to_owned(),
        };
        root.to_string()
            .replace(&format!("\"{HOLE}\""), &odd)
            .into_bytes()
    }

    /// A change that keeps the value's type.
    fn within(&mut self, value: &mut Value, other: Value) {
        match value {
            Value::Object(members) if !members.is_empty() && self.rng.u8(..3) == 0 => {
                let key = self.rng.choice(members.keys()).cloned().unwrap();
                members.remove(&key);
            }
            Value::Object(members) => {
                let new = [
                    other,
                    json!(HOLE),
                    json!(true),
                    json!(self.pick(self.words)),
                ];
                members.insert(self.pick(self.words).clone(), self.pick(&new).clone());
            }
            Value::Array(items) => {
                items.extend_from_within(..);
                items.push(other);
                self.rng.shuffle(items);
                items.truncate(self.rng.usize(..=items.len()));
            }
            Value::String(text) => {
                let mut bytes = text.clone().into_bytes();
                self.bytes(&mut bytes);
                *text = String::from_utf8_lossy(&bytes).into_owned();
            }
            Value::Number(_) => {
                *value = json!(self.pick(&[0, u32::MAX.into(), u64::MAX / 2, u64::MAX]));
            }
            Value::Bool(flag) => *flag = !*flag,
            Value::Null => *value = other,
        }
    }

    /// The JSON pointer of any value. Those near the root, which give a record its sense, are likelier.
    fn pointer(&mut self, value: &Value) -> String {
        let (step, inner) = match value {
            _ if self.rng.u8(..6) == 0 => return String::new(),
            Value::Object(members) if !members.is_empty() => {
                let (key, member) = self.rng.choice(members).unwrap();
                (key.replace('~', "~0").replace('/', "~1"), member)
            }
            Value::Array(items) if !items.is_empty() => {
                let at = self.rng.usize(..items.len());
                (at.to_string(), &items[at])
            }
            _ => return String::new(),
        };
        format!("/{step}{}", self.pointer(inner))
    }
}
