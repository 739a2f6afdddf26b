//! A lenient view of JSON that builds no tree.
//!
//! An object is split into its members, and each stays raw text until it is requested. An
//! irrelevant record therefore costs one scan, deep nesting cannot overflow the stack, and a member
//! of an unexpected type reads as absent instead of failing its record.

mod parts;
mod strings;
mod syntax;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::str::FromStr;

use chatalog_domain::{Timestamp, mend_surrogates};

use self::parts::Parts;
use self::syntax::Scanner;

/// One well-formed JSON value.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Json<'a>(&'a str);

/// The members of a JSON object.
#[derive(Debug, Clone, Default)]
pub(crate) struct Object<'a>(Vec<(&'a str, Json<'a>)>);

impl<'a> Json<'a> {
    const NULL: Self = Self("null");

    /// Returns `None` unless `text` is exactly one value.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let mut scanner = Scanner::new(text);
        let value = scanner.value()?;
        scanner.end().map(|()| Self(value))
    }

    /// Wraps a copy of an earlier value's [`raw`](Self::raw) text.
    pub(crate) fn validated(raw: &'a str) -> Self {
        Self(raw)
    }

    /// Returns the object at the very start of `text`, and the remaining text.
    pub(crate) fn first_object(text: &'a str) -> Option<(Self, &'a str)> {
        let object = text
            .starts_with('{')
            .then(|| Scanner::new(text).value())??;
        Some((Self(object), text.get(object.len()..)?))
    }

    pub(crate) fn raw(self) -> &'a str {
        self.0
    }

    pub(crate) fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub(crate) fn str(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
            return Some(inner.into());
        }
        // The JSON is well-formed, so only a lone surrogate can make the first attempt fail.
        let unescaped = serde_json::from_str(self.0).or_else(|_| {
            let mut json = self.0.as_bytes().to_vec();
            mend_surrogates(&mut json);
            serde_json::from_slice(&json)
        });
        unescaped.ok().map(Cow::Owned)
    }

    /// The text of a number or boolean, without any surrounding quotes.
    fn unquoted(self) -> &'a str {
        self.0.trim_matches(['"', ' '])
    }

    /// A string's content, or any other value as JSON.
    pub(crate) fn text_or_json(self) -> Option<String> {
        let json = || (!self.is_null()).then(|| self.0.to_owned());
        self.str().map(Cow::into_owned).or_else(json)
    }

    /// The members of an object. Any other value gives an empty object.
    pub(crate) fn object(self) -> Object<'a> {
        let mut members = Vec::with_capacity(if self.0.starts_with('{') { 8 } else { 0 });
        let mut parts = Parts::within('{', self.0);
        while let (Some(key), Some(value)) = (parts.next(), parts.next()) {
            members.push((key, Self(value)));
        }
        Object(members)
    }

    /// The items of an array. Any other value has no items.
    pub(crate) fn items(self) -> impl Iterator<Item = Json<'a>> + use<'a> {
        Parts::within('[', self.0).map(Self)
    }

    pub(crate) fn objects(self) -> impl Iterator<Item = Object<'a>> + use<'a> {
        self.items().map(Self::object)
    }
}

impl<'a> Object<'a> {
    /// Returns `None` unless `text` is exactly one object.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        if !text.starts_with('{') {
            return None;
        }
        let mut scanner = Scanner::new(text);
        let mut members = Vec::with_capacity(16);
        scanner.object(|key, value| members.push((key, Json(value))))?;
        scanner.end().map(|()| Self(members))
    }

    /// Parses the object at the start of `text`, keeping the members before any error or
    /// truncation.
    pub(crate) fn leading(text: &'a str) -> Self {
        let mut members = Vec::new();
        let _may_be_cut = Scanner::new(text).object(|key, value| members.push((key, Json(value))));
        Self(members)
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> {
        let members = self.0.iter();
        members.filter_map(|(key, value)| Some((Json(key).str()?, *value)))
    }

    /// Returns the member, or JSON null if it is absent.
    pub(crate) fn get(&self, key: &str) -> Json<'a> {
        let members = || self.0.iter();
        let found = members().find(|(quoted, _)| {
            // Names are short, so this is faster than calling `memcmp`.
            quoted.len() == key.len() + 2
                && quoted.bytes().skip(1).zip(key.bytes()).all(|(a, b)| a == b)
        });
        let found = found.or_else(|| members().find(|(quoted, _)| is_escaped_form(quoted, key)));
        found.map_or(Json::NULL, |(_, value)| *value)
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        !self.get(key).is_null()
    }

    /// Whether the member is present and null, as opposed to absent.
    pub(crate) fn is_null(&self, key: &str) -> bool {
        self.members()
            .any(|(name, value)| name == key && value.is_null())
    }

    /// A string member, or the empty string.
    pub(crate) fn str(&self, key: &str) -> Cow<'a, str> {
        self.get(key).str().unwrap_or_default()
    }

    /// A string member, or `None` if it is absent or empty.
    pub(crate) fn text(&self, key: &str) -> Option<String> {
        Some(self.str(key).into_owned()).filter(|text| !text.is_empty())
    }

    /// The first non-empty string among these members.
    pub(crate) fn first_text(&self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| self.text(key))
    }

    pub(crate) fn object(&self, key: &str) -> Object<'a> {
        self.get(key).object()
    }

    pub(crate) fn bool(&self, key: &str) -> Option<bool> {
        parse_bool(self.get(key).unquoted())
    }

    pub(crate) fn flag(&self, key: &str) -> bool {
        self.bool(key) == Some(true)
    }

    /// The integer part of a number. Some agents write counts as `120.0`, `1.2e2` or `"120"`.
    pub(crate) fn integer<T: FromStr>(&self, key: &str) -> Option<T> {
        let number = self.get(key).unquoted();
        number.parse().ok().or_else(|| {
            let whole = number.parse::<f64>().ok()?.trunc();
            whole.to_string().parse().ok()
        })
    }

    pub(crate) fn count(&self, key: &str) -> u64 {
        self.integer(key).unwrap_or(0)
    }

    /// A time in RFC 3339, or in seconds or milliseconds since the Unix epoch.
    pub(crate) fn time(&self, key: &str) -> Option<Timestamp> {
        let written = self.get(key).str().and_then(|text| text.parse().ok());
        written.or_else(|| epoch_time(self.integer(key)?))
    }
}

/// A time in seconds or milliseconds since the Unix epoch.
pub(crate) fn epoch_time(number: i64) -> Option<Timestamp> {
    /// As milliseconds this is in 1973, and as seconds in the year 5138.
    const MIN_MILLIS: i64 = 100_000_000_000;
    let unit = if number < MIN_MILLIS { 1000 } else { 1 };
    (number > 0).then(|| Timestamp::from_millis(number * unit))
}

/// Whether the JSON string `quoted` equals `name` once its escapes are decoded.
fn is_escaped_form(quoted: &str, name: &str) -> bool {
    let first = quoted.as_bytes().get(1);
    // Two quotes, and five more characters for an escape such as `\u0074`.
    quoted.len() >= name.len() + 7
        && (first == Some(&b'\\') || first == name.as_bytes().first())
        && quoted.contains('\\')
        && Json(quoted).str().is_some_and(|it| it == name)
}

/// Parses `true` or `false`, ignoring case.
pub(crate) fn parse_bool(text: &str) -> Option<bool> {
    let spellings = [("true", true), ("false", false)];
    let found = spellings.iter().find(|it| text.eq_ignore_ascii_case(it.0));
    found.map(|(_, value)| *value)
}
