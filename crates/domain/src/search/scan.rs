//! Looking through all the text of a session's turns, without an index.

use std::ops::Range;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::snippet::MAX_MATCHES;
use super::{SearchMatch, Snippet};
use crate::{
    ChatId, InvalidValue, ResponsePart, SessionUri, StoredTurn, ToolContent, TurnId,
    without_colours,
};

/// How many occurrences of a pattern in one text are noted. A snippet shows few.
const MAX_RANGES: usize = 16;

/// The progress of looking through one session, which matches if it has every pattern somewhere.
#[derive(Debug, Clone)]
pub struct Scan {
    /// Shared, because a copy of an expression starts with empty caches.
    patterns: Arc<[Regex]>,
    is_found: Vec<bool>,
    matches: Vec<Found>,
}

#[derive(Debug, Clone)]
struct Found {
    chat: ChatId,
    turn: Option<(TurnId, Option<u32>)>,
    snippet: Snippet,
    /// Whether this text was the first to match one of the patterns.
    is_first: bool,
}

impl Scan {
    pub(super) fn new(patterns: &[String]) -> Result<Self, InvalidValue> {
        let compile = |it: &String| {
            RegexBuilder::new(it)
                .case_insensitive(true)
                .multi_line(true)
                .build()
        };
        let invalid = |error: regex::Error| {
            // The earlier lines only repeat the expression.
            let report = error.to_string();
            let cause = report
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            InvalidValue::new(format!("the regular expression is not valid: {cause}"))
        };
        Ok(Self {
            patterns: patterns
                .iter()
                .map(compile)
                .collect::<Result<_, _>>()
                .map_err(invalid)?,
            is_found: vec![false; patterns.len()],
            matches: Vec::new(),
        })
    }

    /// Whether further text can change nothing.
    pub fn is_done(&self) -> bool {
        self.matches.len() >= MAX_MATCHES && !self.is_found.contains(&false)
    }

    /// Looks through a chat's title for the patterns that no turn has. Most titles only repeat a prompt.
    pub fn add_title(&mut self, chat: &ChatId, title: &str) {
        let mut patterns = self.patterns.iter().zip(&self.is_found);
        if patterns.any(|(pattern, is_found)| !is_found && pattern.is_match(title)) {
            self.add_text(chat, None, title);
        }
    }

    /// Looks through a turn.
    pub fn add_turn(&mut self, chat: &ChatId, stored: &StoredTurn) {
        let mut add = |text: &str| self.add_text(chat, Some(stored), text);
        add(&stored.turn.message.text);
        for part in &stored.turn.response_parts {
            match part {
                ResponsePart::Markdown { content, .. }
                | ResponsePart::Reasoning { content, .. }
                | ResponsePart::SystemNotification { content, .. } => add(content),
                ResponsePart::Error { error, .. } => add(&error.message),
                ResponsePart::ToolCall { tool_call: call } => {
                    let input = call
                        .tool_input
                        .as_deref()
                        .unwrap_or(&call.invocation_message);
                    match serde_json::from_str(input) {
                        Ok(arguments) => add_values(&arguments, &mut add),
                        Err(_) => add(input),
                    }
                    for content in &call.content {
                        if let ToolContent::Text { text } = content {
                            add(&without_colours(text));
                        }
                    }
                }
            }
        }
    }

    /// The session's matches, if it has every pattern.
    pub fn finish(mut self, session: &SessionUri) -> Option<Vec<SearchMatch>> {
        self.matches.sort_by_key(|it| !it.is_first);
        let best = self.matches.into_iter().take(MAX_MATCHES);
        let matches = best.map(|it| SearchMatch::new(session, &it.chat, it.turn, it.snippet));
        (!self.is_found.contains(&false)).then(|| matches.collect())
    }

    fn add_text(&mut self, chat: &ChatId, turn: Option<&StoredTurn>, text: &str) {
        if self.is_done() || !self.patterns.iter().any(|it| it.is_match(text)) {
            return;
        }
        let find = |it: &Regex| {
            it.find_iter(text)
                .take(MAX_RANGES)
                .map(|it| it.range())
                .collect()
        };
        let ranges: Vec<Vec<Range<usize>>> = self.patterns.iter().map(find).collect();
        let mut is_first = false;
        for (is_found, _) in self
            .is_found
            .iter_mut()
            .zip(&ranges)
            .filter(|(_, it)| !it.is_empty())
        {
            is_first |= !std::mem::replace(is_found, true);
        }
        let turn = turn.map(|it| (it.turn.id.clone(), it.position));
        // A fork repeats the turns of its source.
        let is_shown = self.matches.iter().any(|it| it.turn == turn);
        if is_first || !is_shown && self.matches.len() < MAX_MATCHES {
            let (chat, snippet) = (chat.clone(), Snippet::around(text, &ranges));
            self.matches.push(Found {
                chat,
                turn,
                snippet,
                is_first,
            });
        }
    }
}

/// Passes on the values of a call's arguments, so that written code is seen without its escapes.
fn add_values(value: &Value, add: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => add(text),
        Value::Array(items) => items.iter().for_each(|it| add_values(it, add)),
        Value::Object(members) => members.values().for_each(|it| add_values(it, add)),
        other => add(&other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::SearchQuery;
    use crate::{ToolCall, ToolCallId, Turn};

    fn found(query: &SearchQuery) -> Option<Vec<SearchMatch>> {
        let mut call = ToolCall::running(ToolCallId::new("c"), "Write");
        call.tool_input = Some(r#"{"content":"def total():\n    return \"net\""}"#.into());
        call.content
            .push(ToolContent::text("\u{1b}[31mE\u{1b}[0m4012  refused"));
        let mut turn = Turn::exchange(TurnId::new("t"), "Fix it", "Done");
        turn.push_reasoning("Überlegung");
        turn.push_tool_call(call);
        let mut scan = query.scan().unwrap().unwrap();
        scan.add_title(&ChatId::default_chat(), "Basket");
        scan.add_turn(
            &ChatId::default_chat(),
            &StoredTurn {
                position: None,
                recorded: false,
                turn,
            },
        );
        scan.finish(&"a:/s".parse().unwrap())
    }

    #[test]
    fn every_term_must_be_somewhere() {
        let everything = |text| found(&SearchQuery::new(text).everything());
        for text in [
            "total():",
            "überleg*",
            r#""e4012 refused""#,
            r#"basket "return "net"""#,
        ] {
            assert!(everything(text).is_some(), "{text}");
        }
        for text in ["total absent", "t.tal", "content"] {
            assert_eq!(everything(text), None, "{text}");
        }
        let matches = everything("refused basket").unwrap();
        assert_eq!(
            matches
                .iter()
                .map(|it| (it.snippet.text.as_str(), it.rewound))
                .collect::<Vec<_>>(),
            [("Basket", false), ("E4012 refused", true)]
        );
    }

    #[test]
    fn an_expression_sees_lines_and_a_wrong_one_is_refused() {
        let regex = |text| SearchQuery::new(text).regex();
        assert!(found(&regex(r#"^\s+RETURN "\w+"$"#)).is_some());
        assert_eq!(found(&regex("(?-i)RETURN")), None);
        assert!(
            regex("(a")
                .scan()
                .unwrap_err()
                .to_string()
                .ends_with("unclosed group")
        );
    }
}
