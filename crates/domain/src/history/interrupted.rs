//! Completing an interrupted recording of a turn from the agent's transcript.

use std::cmp::Ordering;

use super::reread::{keep_results, non_whitespace, push_part};
use crate::{ErrorInfo, ResponsePart, ToolCall, ToolStatus, Turn, TurnState};

/// The notice between the recorded parts and the parts added from the transcript. Later imports
/// find the boundary by this stored text, so the text must not change.
const CONTINUATION_NOTICE: &str =
    "The recording ends here. The rest is from the agent's transcript.";
/// The error types that mean that the recording stopped. The agent may have continued.
const INTERRUPTION_ERRORS: [&str; 2] = [ErrorInfo::STREAM_ENDED, ErrorInfo::PROCESS_DIED];

/// If `turn` was interrupted, appends the parts of `copy` that follow the interruption. The turn
/// keeps its error unless `copy` shows how the turn ended.
pub(super) fn complete(turn: &mut Turn, mut copy: Turn) {
    if !was_interrupted(turn) {
        return;
    }
    let error = interruption(turn).cloned();
    let has_end = has_end(&copy);
    let parts = &mut copy.response_parts;
    // The copy can be an earlier recording.
    parts.retain(|part| !is_continuation(part) && as_interruption(part).is_none());
    keep_results(&mut copy, turn);

    let added = match progress(&copy).cmp(&progress(turn)) {
        Ordering::Greater => split_at_interruption(turn, copy.response_parts),
        Ordering::Equal if has_end && error.is_some() => {
            turn.response_parts.pop();
            Vec::new()
        }
        _ => return,
    };
    if (has_end || !added.is_empty()) && !turn.response_parts.iter().any(is_continuation) {
        turn.response_parts
            .push(ResponsePart::notice(CONTINUATION_NOTICE));
    }
    for part in added {
        push_part(turn, part);
    }
    (turn.state, turn.duration) = (copy.state, turn.duration.max(copy.duration));
    if !has_end {
        let default_error = || {
            ErrorInfo::new(
                INTERRUPTION_ERRORS[0],
                "The recording ended before the turn did.",
            )
        };
        turn.fail(error.unwrap_or_else(default_error));
    }
    turn.close();
}

/// Whether the turn's recording was interrupted, even if a transcript has completed it since.
pub(super) fn was_interrupted(turn: &Turn) -> bool {
    interruption(turn).is_some() || turn.response_parts.iter().any(is_continuation)
}

/// Truncates `turn` to its recorded parts, and completes those from the copy's `parts`. Returns the
/// parts that follow the last match.
fn split_at_interruption(turn: &mut Turn, mut parts: Vec<ResponsePart>) -> Vec<ResponsePart> {
    let recorded = &mut turn.response_parts;
    let is_added = |part: &_| is_continuation(part) || as_interruption(part).is_some();
    recorded.truncate(recorded.iter().position(is_added).unwrap_or(usize::MAX));

    let mut unmatched = Vec::from_iter(recorded);
    let mut rest = 0;
    for (at, part) in parts.iter().enumerate() {
        if let Some(found) = unmatched.iter().position(|own| is_copy(own, part)) {
            fill_in(unmatched.remove(found), part);
            rest = at + 1;
        }
    }
    parts.split_off(rest)
}

/// Texts match by prefix, because either copy may be truncated.
fn is_copy(own: &ResponsePart, copy: &ResponsePart) -> bool {
    use ResponsePart::{Markdown, Reasoning, ToolCall};
    match (own, copy) {
        (Markdown { content: a, .. }, Markdown { content: b, .. })
        | (Reasoning { content: a, .. }, Reasoning { content: b, .. }) => {
            let mut pairs = non_whitespace(a).zip(non_whitespace(b)).peekable();
            pairs.peek().is_some() && pairs.all(|(a, b)| a == b)
        }
        (ToolCall { tool_call: a }, ToolCall { tool_call: b }) => a.tool_call_id == b.tool_call_id,
        _ => own == copy,
    }
}

fn fill_in(own: &mut ResponsePart, copy: &ResponsePart) {
    use ResponsePart::{Markdown, Reasoning, ToolCall};
    match (own, copy) {
        (Markdown { content: own, .. }, Markdown { content: copy, .. })
        | (Reasoning { content: own, .. }, Reasoning { content: copy, .. })
            if non_whitespace(copy).count() > non_whitespace(own).count() =>
        {
            own.clone_from(copy);
        }
        (ToolCall { tool_call: own }, ToolCall { tool_call: copy }) if !is_finished(own) => {
            if own.tool_input.is_none() {
                own.tool_input.clone_from(&copy.tool_input);
                own.invocation_message.clone_from(&copy.invocation_message);
            }
            own.status = copy.status.clone();
            own.keep_longer_result(copy.content.clone());
        }
        _ => {}
    }
}

/// Measures how far the agent got. Reasoning, notices and the length of results are ignored,
/// because they differ between a stream and a transcript.
fn progress(turn: &Turn) -> usize {
    let part = |part: &ResponsePart| match part {
        ResponsePart::Markdown { content, .. } => non_whitespace(content).count(),
        ResponsePart::ToolCall { tool_call } => 1 + usize::from(is_finished(tool_call)),
        ResponsePart::Error { .. } => usize::from(as_interruption(part).is_none()),
        ResponsePart::Reasoning { .. } | ResponsePart::SystemNotification { .. } => 0,
    };
    turn.response_parts.iter().map(part).sum()
}

/// Whether `copy` ends with a reply, or with a failure that the agent reported. The state alone
/// does not tell: if the agent died, the turn can appear running, cancelled or complete.
fn has_end(copy: &Turn) -> bool {
    let last = copy.response_parts.iter().rev().find(|part| {
        use ResponsePart::{Reasoning, SystemNotification};
        !matches!(part, Reasoning { .. } | SystemNotification { .. })
    });
    match copy.state {
        TurnState::Complete => matches!(last, Some(ResponsePart::Markdown { .. })),
        TurnState::Error => interruption(copy).is_none(),
        TurnState::InProgress | TurnState::Cancelled => false,
    }
}

fn is_finished(call: &ToolCall) -> bool {
    matches!(call.status, ToolStatus::Completed { .. }) || call.was_denied()
}

fn interruption(turn: &Turn) -> Option<&ErrorInfo> {
    turn.response_parts.last().and_then(as_interruption)
}

fn as_interruption(part: &ResponsePart) -> Option<&ErrorInfo> {
    match part {
        ResponsePart::Error { error, .. } if INTERRUPTION_ERRORS.contains(&&*error.error_type) => {
            Some(error)
        }
        _ => None,
    }
}

fn is_continuation(part: &ResponsePart) -> bool {
    matches!(part, ResponsePart::SystemNotification { content, .. } if content == CONTINUATION_NOTICE)
}

#[cfg(test)]
mod tests {
    use TurnState::{Cancelled, Complete, Error, InProgress};

    use super::*;
    use crate::{CancelReason, History, Message, StoredTurn, ToolCallId, ToolContent, TurnId};

    /// A part for each word: `~thought`, `(notice`, `!error`, `call=result`, `call=` without one,
    /// `call=denied`, `|` for the continuation notice, and otherwise text.
    fn turn(words: &str, state: TurnState) -> Turn {
        let mut turn = Turn::new(TurnId::new("t"), Message::user("Go"));
        for word in words.split_whitespace() {
            match (word.split_at(1), word.split_once('=')) {
                (("~", thought), _) => turn.push_reasoning(thought),
                (("(", notice), _) => turn.response_parts.push(ResponsePart::notice(notice)),
                (("|", _), _) => turn
                    .response_parts
                    .push(ResponsePart::notice(CONTINUATION_NOTICE)),
                (("!", kind), _) => turn.fail(ErrorInfo::new(kind, "")),
                (_, Some((id, result))) => turn.push_tool_call(call(id, result)),
                _ => turn.push_markdown(word),
            }
        }
        turn.state = state;
        if state != InProgress {
            turn.close();
        }
        turn
    }

    fn call(id: &str, result: &str) -> ToolCall {
        let mut call = ToolCall::running(ToolCallId::new(id), "shell");
        match result {
            "" => {}
            "denied" => call.cancel(CancelReason::Denied),
            _ => {
                call.content = vec![ToolContent::text(result)];
                call.complete(true);
            }
        }
        call
    }

    fn import(copy: &Turn, stored: &[StoredTurn]) -> Vec<StoredTurn> {
        let turns = vec![copy.clone()];
        let read = History {
            turns,
            ..History::default()
        };
        read.merge(stored)
    }

    /// Whichever is stored first, and however often either comes again.
    #[track_caller]
    fn check(recorded: &str, copy: &Turn, expected: &Turn) {
        let record = |stored: &[_]| StoredTurn::record(vec![turn(recorded, Error)], stored);
        for stored in [import(copy, &record(&[])), record(&import(copy, &[]))] {
            assert_eq!((stored.len(), &stored[0].turn), (1, expected));
            assert_eq!(import(copy, &stored), stored);
            assert_eq!(record(&stored), stored);
        }
    }

    #[test]
    fn a_recording_gains_the_rest_and_keeps_what_only_it_has() {
        for (recorded, copy, expected) in [
            ("", "~Hm Done", "| ~Hm Done"),
            ("Do", "Done", "Done |"),
            ("Done", "Done", "Done |"),
            ("Done", "Done a=1 Done", "Done | a=1 Done"),
            ("a= b=22", "a=1 b=2 Done", "a=1 b=22 | Done"),
            ("(Plan a=denied", "a=No Done", "(Plan a=denied | Done"),
            ("~Long One", "One a=1 Two", "~Long One | a=1 Two"),
            ("One a=1", "~Hm One a=1 ~Hm Two", "One a=1 | ~Hm Two"),
        ] {
            for interruption in INTERRUPTION_ERRORS {
                let recorded = format!("{recorded} !{interruption}");
                check(&recorded, &turn(copy, Complete), &turn(expected, Complete));
            }
        }
        let failed = turn("One !api", Error);
        let expected = turn("One | !api", Error);
        check("O !streamEnded", &failed, &expected);
    }

    #[test]
    fn a_turn_whose_agent_died_keeps_its_error() {
        for (recorded, copy, state, expected) in [
            ("One a=", "One a=", InProgress, "One a="),
            ("One a=1", "One a=1", Cancelled, "One a=1"),
            ("One a=1", "One a=1", Complete, "One a=1"),
            ("One a=", "One", Complete, "One a="),
            ("Longer", "Long", InProgress, "Longer"),
            ("O", "One a=", InProgress, "One | a="),
            ("O", "One a=1", Cancelled, "One | a=1"),
        ] {
            let [recorded, expected] = [recorded, expected].map(|it| format!("{it} !processDied"));
            check(&recorded, &turn(copy, state), &turn(&expected, Error));
        }
    }

    #[test]
    fn a_failure_that_the_agent_reported_is_kept() {
        let copy = turn("One Two", Complete);
        check("One !api", &copy, &turn("One !api", Error));
    }

    #[test]
    fn a_copy_that_grows_ends_like_the_whole_one_and_never_shrinks() {
        let mut stored = StoredTurn::record(vec![turn("O !streamEnded", Error)], &[]);
        for (copy, state, expected) in [
            ("One a=", InProgress, Error),
            ("One a=1 Two", Complete, Complete),
            ("One a=1 Two b=", InProgress, Error),
            ("One a= Two b=2 Three", Complete, Complete),
            ("One a=1", InProgress, Complete),
        ] {
            stored = import(&turn(copy, state), &stored);
            assert_eq!(stored[0].turn.state, expected, "{copy}");
        }
        assert_eq!(stored[0].turn, turn("One | a=1 Two b=2 Three", Complete));
    }
}
