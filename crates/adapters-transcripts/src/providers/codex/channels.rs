//! Choosing among the copies of a turn's messages.
//!
//! Codex writes each message to up to three channels, in no fixed order. Comparing texts cannot
//! find the copies, because people and models also repeat themselves. Each kind of content is
//! therefore taken from the best channel that has it, and a lower channel adds only text that the
//! best one lacks.

use super::entry::{BestChannels, Channel, Entry, Kind, TimedEntry};
use crate::problems::verdict::Rule;

/// Two texts that share a run of this many letters are treated as copies.
const MIN_SHARED_LETTERS: usize = 24;

/// The characters that start a citation, a link or a plan.
const MARKUP: [char; 4] = ['<', '[', '【', '\u{e200}'];

/// The best channel that has any content of a kind.
pub(super) fn best(entries: &[TimedEntry], kind: Kind) -> Option<Channel> {
    let channels = entries.iter().filter_map(|it| it.entry.channel());
    channels.filter(|it| it.0 == kind).map(|it| it.1).max()
}

/// The best channels of a turn that has these `entries` after `earlier` ones.
pub(super) fn all_best(entries: &[TimedEntry], mut earlier: BestChannels) -> BestChannels {
    for (kind, channel) in entries.iter().filter_map(|it| it.entry.channel()) {
        earlier[kind as usize] = earlier[kind as usize].max(Some(channel));
    }
    earlier
}

/// For each entry, the rule that leaves it out, or `None` to keep it. `is_running` says that the
/// turn has not ended.
pub(super) fn rules(
    entries: &[TimedEntry],
    all_best: BestChannels,
    is_running: bool,
) -> Vec<Option<Rule>> {
    let best = |kind: Kind| all_best[kind as usize];
    // In a turn that only compacts, the response is the summary, which the user never saw. A
    // running turn without a prompt may still turn out to be such a turn.
    let hides_replies = (best(Kind::Compaction).is_some() || is_running)
        && best(Kind::Prompt).is_none()
        && best(Kind::Reply) <= Some(Channel::Response);
    let has_plan = (entries.iter()).any(|it| matches!(it.entry, Entry::Plan(_)));

    let rule = |it: &TimedEntry| match (it.entry.channel()?, &it.entry) {
        ((Kind::Reply, _), _) if hides_replies => Some(Rule::Housekeeping),
        (_, Entry::Reply(_, text)) if has_plan && is_only_a_plan(text) => Some(Rule::Duplicate),
        ((kind, channel), _) => (Some(channel) != best(kind)).then_some(Rule::Duplicate),
    };
    let mut rules: Vec<_> = entries.iter().map(rule).collect();
    keep_missing(entries, &mut rules, is_running);
    rules
}

/// Restores each supposed duplicate whose text is not in any kept entry.
fn keep_missing(entries: &[TimedEntry], rules: &mut [Option<Rule>], is_running: bool) {
    let kept = entries.iter().zip(&*rules).filter(|it| it.1.is_none());
    let mut kept: Vec<_> = kept.filter_map(|(it, _)| it.entry.text()).collect();
    let first_answer = entries.iter().position(|it| it.entry.is_answer());
    for (at, TimedEntry { entry, .. }) in entries.iter().enumerate() {
        let Some(text) = entry.text().filter(|_| rules[at] == Some(Rule::Duplicate)) else {
            continue;
        };
        // The better copy of the last entry may not have been written yet.
        if is_running && at + 1 == entries.len() || is_copy_of(text, &kept) {
            continue;
        }
        let mut later = entries[at + 1..].iter().map(|it| &it.entry);
        rules[at] = match entry {
            Entry::Reply(_, text) if is_only_a_plan(text) => continue,
            Entry::Reply(..) => {
                let next = later.find(|it| !matches!(it, Entry::Usage(..)));
                matches!(next, Some(Entry::Compaction(..))).then_some(Rule::Housekeeping)
            }
            // Injected context comes before the turn's first answer, or starts with markup.
            Entry::Prompt(Channel::Response, _) => (first_answer.is_none_or(|first| at < first)
                || text.trim_start().starts_with(['<', '#']))
            .then_some(Rule::Injected),
            Entry::Prompt(..) => None,
            _ => continue,
        };
        kept.extend(rules[at].is_none().then_some(text));
    }
}

/// Whether `text` is a copy of one of `others`. Copies differ in white space and markup, and may
/// lack a citation or a plan.
fn is_copy_of(text: &str, others: &[&str]) -> bool {
    let letters = |text: &str| -> String { text.chars().filter(|c| c.is_alphanumeric()).collect() };
    if others.contains(&text) {
        return true;
    }
    let before_markup = |text: &str| letters(text.split(MARKUP).next().unwrap_or_default());
    let (own, own_start) = (letters(text), before_markup(text));
    let contains_long =
        |part: &str, whole: &str| part.len() >= MIN_SHARED_LETTERS && whole.contains(part);
    others.iter().any(|other| {
        let (other_start, other) = (before_markup(other), letters(other));
        other.starts_with(&own)
            || !own_start.is_empty() && other.starts_with(&own_start)
            || contains_long(&own, &other)
            || contains_long(&other, &own)
            || contains_long(&other_start, &own)
    })
}

fn is_only_a_plan(reply: &str) -> bool {
    reply.trim().starts_with("<proposed_plan>") && reply.trim().ends_with("</proposed_plan>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_differ_in_markup_and_other_messages_in_words() {
        let ask = |file| format!("Please look at the failing test in {file}");
        assert!(is_copy_of("Ok.<citation>a.rs</citation>", &["Ok."]));
        assert!(is_copy_of(&format!("Context\n{}", ask("a")), &[&ask("a")]));
        assert!(!is_copy_of("Ok. It is fixed.", &["Ok."]));
        assert!(!is_copy_of(&ask("b"), &[&ask("a")]));
    }
}
