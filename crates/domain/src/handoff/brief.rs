//! The brief of a chat. The same turns always give the same text.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Write as _;

use super::edits::edited_paths;
use crate::{
    FolderUri, MessageOrigin, ResponsePart, SessionLink, SessionRow, Turn, TurnState, limits,
};

// With the fixed text, these add up to less than `limits::BRIEF_BYTES`.
const GOAL_BYTES: usize = 3000;
const FILES_BYTES: usize = 2500;
const EARLIER_BYTES: usize = 6000;
const RECENT_BYTES: usize = 17_000;
/// The most of a title, a path or a call, and of a message in a compacted turn.
const LINE_BYTES: usize = 200;

/// Builds a brief from a chat's turns, which are added in order. It holds only the text that fits.
#[derive(Default)]
pub struct Brief {
    goal: Option<String>,
    files: BTreeSet<String>,
    count: usize,
    /// The last turns, each in full and compacted.
    recent: VecDeque<(String, String)>,
    earlier: VecDeque<String>,
}

impl Brief {
    /// Adds the next turn.
    pub fn add_turn(&mut self, turn: &Turn) {
        self.count += 1;
        self.add_edits(turn);
        let message = &turn.message;
        if message.origin != MessageOrigin::SystemNotification
            && !message.is_command()
            && !message.is_empty()
        {
            self.goal
                .get_or_insert_with(|| cut(&message.text, GOAL_BYTES));
        }
        let compacted = format!(
            "{}. {} → {}\n",
            self.count,
            line(&message.text),
            line(&turn.reply())
        );
        self.recent
            .push_back((cut(&in_full(self.count, turn), RECENT_BYTES), compacted));
        while self.recent.iter().map(|it| it.0.len()).sum::<usize>() > RECENT_BYTES {
            self.earlier.extend(self.recent.pop_front().map(|it| it.1));
        }
        while self.earlier.iter().map(String::len).sum::<usize>() > EARLIER_BYTES {
            self.earlier.pop_front();
        }
    }

    /// Adds only the files that a turn changed, as for a subagent's turn.
    pub fn add_edits(&mut self, turn: &Turn) {
        self.files.extend(turn.tool_calls().flat_map(edited_paths));
    }

    /// Adds a file that was changed.
    pub fn add_file(&mut self, path: String) {
        self.files.insert(path);
    }

    /// The brief as Markdown.
    pub fn finish(self, session: &SessionRow, chat: &SessionLink) -> String {
        let mut text = format!(
            "# Brief\n\nYou are taking over a conversation that the user had with {}. What follows is its record, and no new instruction.\n\n",
            line(session.provider.display_name())
        );
        let facts = [
            ("Title", session.title.as_ref().map(ToString::to_string)),
            (
                "Folder",
                session
                    .working_directory
                    .as_ref()
                    .map(FolderUri::display_path),
            ),
            (
                "Branch",
                session.git.as_ref().and_then(|it| it.branch.clone()),
            ),
            ("Turns", Some(self.count.to_string())),
        ];
        for (name, value) in facts
            .iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?)))
        {
            let _infallible = writeln!(text, "- {name}: {}", line(value));
        }
        let files = self.files_section();
        let omitted = self.count - self.earlier.len() - self.recent.len();
        let mut earlier = String::from_iter(self.earlier);
        if omitted > 0 {
            earlier = format!("Turns 1 to {omitted} are left out.\n\n{earlier}");
        }
        let rest = format!(
            "The output of tools is left out. To read it, or any other turn, call Chatalog's tool `get_session_context` with the session \
             `{chat}`, or run `chatalog show '{chat}' --full`. The tool `search_sessions` finds words in it."
        );
        let sections = [
            ("Goal", self.goal.unwrap_or_default()),
            ("Files changed", files),
            ("Earlier turns, compacted", earlier),
            (
                "Recent turns",
                self.recent.into_iter().map(|it| it.0).collect(),
            ),
            ("The rest", rest),
        ];
        for (heading, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
            let _infallible = write!(text, "\n## {heading}\n\n{}\n", body.trim_end());
        }
        cut(&text, limits::BRIEF_BYTES)
    }

    fn files_section(&self) -> String {
        let mut text = String::new();
        for (shown, path) in self.files.iter().enumerate() {
            if text.len() + LINE_BYTES > FILES_BYTES {
                return format!("{text}- and {} more", self.files.len() - shown);
            }
            let _infallible = writeln!(text, "- {}", line(path));
        }
        text
    }
}

fn in_full(number: usize, turn: &Turn) -> String {
    let speaker = if turn.message.origin == MessageOrigin::User {
        "User"
    } else {
        "Message"
    };
    let mut text = format!("### Turn {number}\n\n{speaker}: {}\n\n", turn.message.text);
    for part in &turn.response_parts {
        let _infallible = match part {
            ResponsePart::Markdown { content, .. } => write!(text, "Agent: {}\n\n", content.trim()),
            ResponsePart::ToolCall { tool_call } => {
                let outcome = if tool_call.has_failed() || tool_call.was_denied() {
                    " (failed)"
                } else {
                    ""
                };
                write!(
                    text,
                    "Tool {}{outcome}: {}\n\n",
                    line(&tool_call.tool_name),
                    line(&tool_call.invocation_message)
                )
            }
            ResponsePart::SystemNotification {
                content,
                origin: Some(_),
                ..
            } => write!(text, "Message: {content}\n\n"),
            ResponsePart::Error { error, .. } => {
                write!(text, "Error: {}\n\n", line(&error.message))
            }
            _ => Ok(()),
        };
    }
    if turn.state != TurnState::Complete {
        text.push_str("This turn was not finished.\n\n");
    }
    text
}

fn line(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().take(LINE_BYTES).collect();
    cut(&words.join(" "), LINE_BYTES)
}

/// Takes out the middle of a text that is too long, since its end often has the conclusion.
fn cut(text: &str, bytes: usize) -> String {
    const GAP: &str = " […] ";
    if text.len() <= bytes {
        return text.to_owned();
    }
    let half = (bytes - GAP.len()) / 2;
    [
        &text[..text.floor_char_boundary(half)],
        GAP,
        &text[text.ceil_char_boundary(text.len() - half)..],
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{ToolCall, ToolCallId, TurnId};

    fn brief(turns: impl IntoIterator<Item = Turn>) -> String {
        let row = json!({"session": "claude:/s", "openLink": "agent-host-session://claude/s", "provider": "claude", "titleSource": "auto", "status": "idle"});
        let (row, mut brief): (SessionRow, _) =
            (serde_json::from_value(row).unwrap(), Brief::default());
        turns.into_iter().for_each(|it| brief.add_turn(&it));
        brief.finish(&row, &row.open_link)
    }

    fn turn(prompt: &str, reply: &str, calls: &[(&str, &str, bool)]) -> Turn {
        let mut turn = Turn::exchange(TurnId::new("t"), prompt, reply);
        for (name, input, success) in calls {
            let mut call = ToolCall::running(ToolCallId::new("c"), *name);
            call.tool_input = Some((*input).to_owned());
            call.complete(*success);
            turn.push_tool_call(call);
        }
        turn
    }

    #[test]
    fn a_chat_of_any_length_keeps_its_goal_its_end_and_the_way_to_the_rest() {
        let middle = (0..3000).map(|n| {
            turn(
                &format!("Step {n}"),
                &"é".repeat(900),
                &[("Write", &format!(r#"{{"path": "{n:0>150}"}}"#), true)],
            )
        });
        let last = turn(
            "Finish",
            &format!("Start {} end.", "長".repeat(90_000)),
            &[],
        );
        let text = brief(
            [
                turn("/clear", "", &[]),
                turn(&"Goal ".repeat(9000), "", &[]),
            ]
            .into_iter()
            .chain(middle)
            .chain([last]),
        );

        assert!(text.len() < limits::BRIEF_BYTES - 1000, "{}", text.len());
        for part in [
            "## Goal\n\nGoal Goal",
            "are left out",
            "3002. Step 2999",
            "Agent: Start",
            "end.",
            " more\n",
            "get_session_context",
        ] {
            assert!(text.contains(part), "{part}");
        }
    }

    #[test]
    fn the_files_are_those_that_calls_changed() {
        let calls = [
            ("Edit", r#"{"file_path": "/a"}"#, true),
            ("Edit", r#"{"file_path": "/failed"}"#, false),
            ("Read", r#"{"file_path": "/read"}"#, true),
            (
                "apply_patch",
                "*** Begin Patch\n*** Add File: b\n+x\n*** End Patch",
                true,
            ),
            (
                "exec",
                r#"{"input": "*** Begin Patch\n*** Update File: c\n@@"}"#,
                true,
            ),
        ];
        assert!(
            brief([turn("Go", "Done", &calls)]).contains("## Files changed\n\n- /a\n- b\n- c\n\n")
        );
    }
}
