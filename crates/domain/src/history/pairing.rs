//! Matching recorded turns with their copies in a transcript.
//!
//! The ids often differ, and the same prompt can be sent twice. So matchers run from the strongest
//! to the weakest, and each pair found narrows the range in which the others are searched.

use std::collections::HashMap;

use crate::{MessageOrigin, ResponsePart, Timestamp, Turn};

/// The longest time between a host sending a prompt and the agent writing it to the transcript.
const MAX_DELAY_MS: i64 = 60_000;
/// How long before a stream's first line the agent may have written the prompt to the transcript.
const MAX_LEAD_MS: i64 = 5_000;
/// A shorter call id may be a counter, which a later turn can repeat.
const MIN_UNIQUE_ID_BYTES: usize = 16;

/// Tests whether a recorded turn (first argument) and a transcript's turn are the same turn.
pub(super) type Matcher = fn(&Features<'_>, &Features<'_>) -> bool;

/// The matchers that never confuse a turn with an earlier turn that has the same text.
pub(super) const CERTAIN: &[Matcher] = &[same_first_call, overlap_in_time];
/// Adds weaker matchers, for use when the transcript is known to be newer than the recording.
pub(super) const LIKELY: &[Matcher] = &[same_first_call, overlap_in_time, same_text, same_start];

/// The properties by which two copies of a turn are compared.
pub(super) struct Features<'a> {
    origin: MessageOrigin,
    prompt: String,
    reply: String,
    first_call: Option<&'a str>,
    start: Option<i64>,
    duration: Option<i64>,
}

/// For each turn of `stored`, the index of its copy in `read`. All turns are paired by id first.
/// Then `matchers` pair the remaining `open` stored turns with `available` read turns, preserving
/// the order of both lists.
pub(super) fn pair(
    stored: &[&Turn],
    read: &[&Turn],
    open: impl Fn(usize) -> bool,
    available: impl Fn(usize) -> bool,
    matchers: &[Matcher],
) -> Vec<Option<usize>> {
    let ids = read.iter().zip(0..);
    let index: HashMap<_, usize> = ids
        .flat_map(|(turn, at)| turn.ids().map(move |id| (id, at)))
        .collect();
    let mut taken = vec![false; read.len()];
    let mut claim = |at: &usize| !std::mem::replace(&mut taken[*at], true);
    let by_id =
        |turn: &&Turn| (turn.ids().filter_map(|id| index.get(id).copied())).find(&mut claim);
    let mut pairs: Vec<_> = stored.iter().map(by_id).collect();

    let left = |at: usize| (open(at) && pairs[at].is_none()).then(|| Features::of(stored[at]));
    let mut left: Vec<_> = (0..stored.len()).map(left).collect();
    let is_free = |at: usize| available(at) && !taken[at] && !read[at].is_preamble();
    let right = |at: usize| is_free(at).then(|| Features::of(read[at]));
    let mut right: Vec<_> = (0..read.len()).map(right).collect();
    for matcher in matchers {
        pair_by(*matcher, &mut left, &mut right, &mut pairs);
    }
    pairs
}

fn pair_by(
    matcher: Matcher,
    left: &mut [Option<Features<'_>>],
    right: &mut [Option<Features<'_>>],
    pairs: &mut [Option<usize>],
) {
    let mut from = 0;
    for at in 0..left.len() {
        if let Some(turn) = &left[at] {
            let until = pairs[at..].iter().find_map(|it| *it).unwrap_or(right.len());
            let candidates = (from..until).filter_map(|at| Some((at, right[at].as_ref()?)));
            let next = left.get(at + 1).and_then(Option::as_ref);
            let matches_next_better = |copy: &Features<'_>| {
                next.is_some_and(|next| {
                    next.distance(copy) < turn.distance(copy) && matcher(next, copy)
                })
            };
            let matching =
                candidates.filter(|(_, copy)| matcher(turn, copy) && !matches_next_better(copy));
            let nearest = matching.min_by_key(|(_, copy)| turn.distance(copy));
            if let Some((found, _)) = nearest {
                (pairs[at], left[at], right[found]) = (Some(found), None, None);
            }
        }
        from = pairs[at].map_or(from, |found| found + 1);
    }
}

/// Whether `part` is a section of `whole` that the transcript has as a separate turn, as happens
/// with the answer to a notification.
pub(super) fn is_within(part: &Turn, whole: &Turn) -> bool {
    let during = |time| whole.started_at < time && time <= whole.ended_at();
    part.message.origin != MessageOrigin::User && during(part.started_at) && {
        let (part, whole) = (Features::of(part), Features::of(whole));
        !part.reply.is_empty() && whole.reply.contains(&part.reply)
    }
}

fn same_first_call(recorded: &Features<'_>, copy: &Features<'_>) -> bool {
    recorded.first_call.is_some() && recorded.first_call == copy.first_call
}

fn overlap_in_time(recorded: &Features<'_>, copy: &Features<'_>) -> bool {
    let Some((start, copy_start)) = recorded.start.zip(copy.start) else {
        return false;
    };
    let end = start.saturating_add(recorded.duration.unwrap_or(MAX_DELAY_MS));
    // A copy that has only a prompt has no duration yet.
    let lead = Some(MAX_LEAD_MS).filter(|_| recorded.prompt.is_empty() && copy.is_unanswered());
    let copy_end = copy_start.saturating_add(lead.or(copy.duration).unwrap_or(0));
    let overlap = copy_start <= end && start <= copy_end;
    overlap && (recorded.may_have_prompt_of(copy) || recorded.has_reply_of(copy))
}

fn same_text(recorded: &Features<'_>, copy: &Features<'_>) -> bool {
    recorded.has_reply_of(copy) && (recorded.prompt.is_empty() || recorded.prompt == copy.prompt)
}

fn same_start(recorded: &Features<'_>, copy: &Features<'_>) -> bool {
    let is_near = recorded.distance(copy) <= MAX_DELAY_MS;
    let continues = |a: &Features<'_>, b: &Features<'_>| a.reply.starts_with(&b.reply);
    let is_untimed = recorded.start.is_none() || copy.start.is_none();
    is_near
        && !recorded.prompt.is_empty()
        && recorded.prompt == copy.prompt
        && (is_untimed || continues(recorded, copy) || continues(copy, recorded))
}

impl<'a> Features<'a> {
    fn of(turn: &'a Turn) -> Self {
        let texts = turn.response_parts.iter().filter_map(|part| match part {
            ResponsePart::Markdown { content, .. } => Some(content),
            _ => None,
        });
        let mut calls = turn.tool_calls().map(|call| call.tool_call_id.as_str());
        Self {
            origin: turn.message.origin,
            // Whitespace can differ between two copies of a text.
            prompt: turn.message.text.split_whitespace().collect(),
            reply: texts.flat_map(|text| text.split_whitespace()).collect(),
            first_call: calls.next().filter(|id| id.len() >= MIN_UNIQUE_ID_BYTES),
            start: turn.started_at.map(Timestamp::as_millis),
            duration: turn.duration.and_then(|it| it.try_into().ok()),
        }
    }

    fn distance(&self, other: &Self) -> i64 {
        (self.start.zip(other.start)).map_or(0, |(a, b)| (a - b).abs())
    }

    fn is_unanswered(&self) -> bool {
        self.reply.is_empty() && self.duration.unwrap_or(0) == 0
    }

    fn has_reply_of(&self, copy: &Self) -> bool {
        !self.reply.is_empty() && self.reply == copy.reply
    }

    /// A stream may lack the prompt, and an agent may extend a prompt or reword a notice.
    fn may_have_prompt_of(&self, copy: &Self) -> bool {
        let is_notice = |it: &Self| it.origin == MessageOrigin::SystemNotification;
        copy.prompt.contains(&self.prompt) || is_notice(self) && is_notice(copy)
    }
}
