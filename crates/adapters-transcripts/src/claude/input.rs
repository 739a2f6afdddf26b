//! Telling what a person typed from everything else that Claude Code files under `user`.

use std::borrow::Cow;

use chatalog_domain::{Attachment, Message, MessageOrigin};

use crate::json::{Json, Object};
use crate::session::block_attachment;

/// Context that the harness wraps in a tag. A real prompt can share its string or block list.
const CONTEXT_TAGS: [&str; 5] = [
    "system-reminder",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "side-chat-context",
];

/// The openings of messages that no person typed, and who sent them.
const AUTOMATIC: [(&str, MessageOrigin); 7] = [
    ("<task-notification", MessageOrigin::SystemNotification),
    ("<teammate-message", MessageOrigin::Agent),
    ("Stop hook feedback:", MessageOrigin::Automation),
    ("<session-start-hook>", MessageOrigin::Automation),
    ("<user-prompt-submit-hook>", MessageOrigin::Automation),
    ("<tick>", MessageOrigin::Automation),
    ("<goal>", MessageOrigin::Automation),
];

/// What a `user` record is, once its tool results are set aside.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Input {
    Nothing,
    Prompt(Message),
    /// A slash command or a shell command, as the person typed it.
    Command(Message),
    /// What a command printed without involving the model.
    LocalOutput(String),
    Automatic(MessageOrigin, String),
    Interruption,
    /// The summary that replaces the context at a compaction.
    Summary(String),
}

impl Input {
    /// Whether a block that follows this one in its record is a message of its own.
    fn stands_alone(&self) -> bool {
        matches!(
            self,
            Self::Nothing
                | Self::LocalOutput(_)
                | Self::Interruption
                | Self::Automatic(MessageOrigin::Automation, _)
        )
    }
}

/// Classifies a record whose `content` is either a string or has these `blocks`. Blocks from the
/// harness can come ahead of a prompt, so there may be several inputs.
pub(crate) fn classify(
    record: &Object<'_>,
    content: Json<'_>,
    blocks: &[Object<'_>],
) -> Vec<Input> {
    let texts = blocks.iter().filter_map(|block| block.get("text").str());
    let texts: Vec<Cow<'_, str>> = content.str().into_iter().chain(texts).collect();
    let texts = texts.iter().map(|text| without_context(text));
    let texts: Vec<_> = texts.filter(|text| !text.trim().is_empty()).collect();

    let mut inputs: Vec<_> = texts
        .iter()
        .map_while(|text| marked(record, text))
        .collect();
    let alone = inputs.iter().rposition(Input::stands_alone);
    inputs.truncate(alone.map_or(0, |at| at + 1));
    let rest = texts[inputs.len()..].join("\n");
    let attachments = blocks.iter().filter_map(block_attachment).collect();
    inputs.push(match marked(record, &rest) {
        Some(Input::Command(mut message)) => {
            message.attachments = attachments;
            Input::Command(message)
        }
        Some(input) => input,
        None => unmarked(record, rest, attachments),
    });
    inputs.retain(|input| *input != Input::Nothing);
    inputs
}

/// Markers count only at the start, so that a prompt can quote one.
fn marked(record: &Object<'_>, text: &str) -> Option<Input> {
    let start = trim_start(text);
    let opens = |marker: &str| start.starts_with(marker);
    if record.flag("isCompactSummary") || opens("This session is being continued") {
        return Some(Input::Summary(text.to_owned()));
    }
    if opens("[Request interrupted by user") {
        return Some(Input::Interruption);
    }
    if opens("Caveat: The messages below") || start == "Tool loaded." {
        return Some(Input::Nothing);
    }
    if let Some((_, origin)) = AUTOMATIC.iter().find(|(marker, _)| opens(marker)) {
        return Some(Input::Automatic(*origin, text.to_owned()));
    }
    Some(match command(start)? {
        Input::Command(_) if record.flag("isMeta") => Input::Nothing,
        Input::Command(line) if is_from_harness(record) => {
            Input::Automatic(MessageOrigin::SystemNotification, line.text)
        }
        input => input,
    })
}

fn unmarked(record: &Object<'_>, text: String, attachments: Vec<Attachment>) -> Input {
    let mut message = Message::user(text);
    message.attachments = attachments;
    if message.is_empty() || record.flag("isMeta") {
        Input::Nothing
    } else if is_from_harness(record) {
        Input::Automatic(MessageOrigin::SystemNotification, message.text)
    } else {
        Input::Prompt(message)
    }
}

fn is_from_harness(record: &Object<'_>) -> bool {
    record.str("promptSource") == "system"
        || record.object("origin").str("kind") == "task-notification"
}

fn command(text: &str) -> Option<Input> {
    let opens = |markers: &[&str]| markers.iter().any(|marker| text.starts_with(marker));
    let tagged = |tag| between_tags(text, tag).unwrap_or_default().trim();
    let output = |out, err| [tagged(out), tagged(err)].join("\n").trim().to_owned();

    Some(
        if opens(&["<command-name>", "<command-message>", "<command-args>"]) {
            let name = between_tags(text, "command-name").unwrap_or(tagged("command-message"));
            let line = format!(
                "/{} {}",
                name.trim().trim_start_matches('/'),
                tagged("command-args")
            );
            Input::Command(Message::user(line.trim_end()))
        } else if opens(&["<bash-input>"]) {
            Input::Command(Message::user(format!("! {}", tagged("bash-input"))))
        } else if opens(&["<bash-stdout>", "<bash-stderr>"]) {
            Input::LocalOutput(output("bash-stdout", "bash-stderr"))
        } else if opens(&["<local-command-stdout>", "<local-command-stderr>"]) {
            Input::LocalOutput(output("local-command-stdout", "local-command-stderr"))
        } else if opens(&["<local-command-"]) {
            Input::Nothing
        } else {
            return None;
        },
    )
}

/// Removes context from the start of `text`, and reminders on lines of their own from its end.
fn without_context(mut text: &str) -> &str {
    while let Some(rest) = after_context(trim_start(text)) {
        text = rest.trim_start();
    }
    while text.trim_end().ends_with("</system-reminder>")
        && let Some((before, _)) = text.rsplit_once("\n<system-reminder>")
    {
        text = before.trim_end();
    }
    text
}

fn after_context(text: &str) -> Option<&str> {
    let (tag, rest) = text.strip_prefix('<')?.split_once('>')?;
    let closed = CONTEXT_TAGS
        .contains(&tag)
        .then(|| rest.split_once(&format!("</{tag}>")))?;
    Some(closed?.1)
}

fn between_tags<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(
        rest.rsplit_once(&format!("</{tag}>"))
            .map_or(rest, |it| it.0),
    )
}

fn trim_start(text: &str) -> &str {
    text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn inputs(record: &serde_json::Value) -> Vec<Input> {
        let json = record.to_string();
        let record = Object::parse(&json).unwrap();
        let content = record.get("content");
        classify(&record, content, &content.objects().collect::<Vec<_>>())
    }

    #[test]
    fn only_what_a_person_typed_is_a_prompt() {
        let prompt = |text: &str| Input::Prompt(Message::user(text));
        let automatic = |text: &str| Input::Automatic(MessageOrigin::Automation, text.into());
        for (text, expected) in [
            ("  Fix it\n", prompt("  Fix it\n")),
            (
                "Why <system-reminder>x</system-reminder>",
                prompt("Why <system-reminder>x</system-reminder>"),
            ),
            (
                "\u{feff} <ide_selection>a</ide_selection>\n<system-reminder>b</system-reminder>\nFix",
                prompt("Fix"),
            ),
            (
                "Fix\n\n<system-reminder>b</system-reminder>\n",
                prompt("Fix"),
            ),
            (
                "<side-chat-context>\nUser: Hi\n</side-chat-context>\n\nFix",
                prompt("Fix"),
            ),
            ("<system-reminder>alone</system-reminder>", Input::Nothing),
            (
                "<system-reminder> means?",
                prompt("<system-reminder> means?"),
            ),
            ("Caveat: The messages below were generated", Input::Nothing),
            (
                "<local-command-caveat>c</local-command-caveat>",
                Input::Nothing,
            ),
            (
                "<command-message>r</command-message><command-args>7</command-args><command-name>/review</command-name>",
                Input::Command(Message::user("/review 7")),
            ),
            (
                "<bash-input>ls</bash-input>",
                Input::Command(Message::user("! ls")),
            ),
            (
                "<bash-stdout>a</bash-stdout><bash-stderr>b</bash-stderr>",
                Input::LocalOutput("a\nb".into()),
            ),
            (
                "[Request interrupted by user for tool use]",
                Input::Interruption,
            ),
            (
                "Stop hook feedback: go on",
                automatic("Stop hook feedback: go on"),
            ),
        ] {
            let expected = Some(expected).filter(|it| *it != Input::Nothing);
            assert_eq!(inputs(&json!({"content": text})), Vec::from_iter(expected));
        }
    }

    #[test]
    fn a_prompt_can_follow_a_block_from_the_harness() {
        for (block, before) in [
            ("[Request interrupted by user]", Some(Input::Interruption)),
            (
                "<local-command-stdout>ok",
                Some(Input::LocalOutput("ok".into())),
            ),
            ("<local-command-caveat>", None),
        ] {
            let found = inputs(&json!({"content": [{"text": block}, {"text": "Fix"}]}));
            let prompt = Input::Prompt(Message::user("Fix"));
            let expected: Vec<_> = before.into_iter().chain([prompt]).collect();
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn a_command_that_no_person_typed_is_not_theirs() {
        let content = "<command-name>/pdf</command-name>";
        assert_eq!(inputs(&json!({"content": content, "isMeta": true})), []);
        assert_eq!(
            inputs(&json!({"content": content, "promptSource": "system"})),
            [Input::Automatic(
                MessageOrigin::SystemNotification,
                "/pdf".into()
            )]
        );
    }
}
