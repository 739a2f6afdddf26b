//! Separating what a person typed from the other content that Claude Code stores in `user` records.

use std::borrow::Cow;

use chatalog_domain::{Attachment, Message, MessageOrigin};

use crate::build::{between_tags, block_attachment, trim_start, without_context};
use crate::json::{Json, Object};

/// The tags around context from the harness. A real prompt can be in the same string or block list.
const CONTEXT_TAGS: [&str; 9] = [
    "system-reminder",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "side-chat-context",
    "local-command-caveat",
    "fork-boilerplate",
    "browser_instruction",
    "uploaded_files",
];

/// The prefixes of messages that no person typed, and the origin of each.
const AUTOMATIC: [(&str, MessageOrigin); 11] = [
    ("<task-notification", MessageOrigin::SystemNotification),
    ("<bash-notification", MessageOrigin::SystemNotification),
    ("<teammate-message", MessageOrigin::Agent),
    ("<cross-session-message", MessageOrigin::Agent),
    ("<channel source=", MessageOrigin::Agent),
    ("Stop hook feedback:", MessageOrigin::Automation),
    ("<session-start-hook>", MessageOrigin::Automation),
    ("<user-prompt-submit-hook>", MessageOrigin::Automation),
    ("<scheduled-task ", MessageOrigin::Automation),
    ("<tick>", MessageOrigin::Automation),
    ("<goal>", MessageOrigin::Automation),
];

/// The prefixes of the line with which the harness introduces another agent's message.
const RELAYED: [&str; 3] = [
    "Another Claude session sent a message",
    "A peer session sent a message",
    "The coordinator sent a message",
];

/// The lines in a system reminder that introduce a message typed during a turn.
const STEERING: [&str; 2] = [
    "The user sent the following message:\n",
    "The user sent a new message while you were working:\n",
];

/// The prefix of the warning that precedes a local command.
pub(super) const CAVEAT: &str = "Caveat: The messages below were generated";

/// The prefix of the prompt that passes on an approved plan, and the start of the harness's advice
/// in that prompt.
const PLAN: (&str, &str) = (
    "Implement the following plan:",
    "\n\nIf you need specific details from before exiting plan mode",
);

/// The start and end of each kind of harness block that a prompt can follow in the same string.
const BLOCK_ENDS: [(&str, &str); 3] = [
    (CAVEAT, "asks you to."),
    ("[Request interrupted by user", "]"),
    ("<local-command-stdout>", "</local-command-stdout>"),
];

/// The content of a `user` record, other than tool results.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Input {
    Nothing,
    /// Text that the harness gave the model, such as an expanded command.
    Injected(String),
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
    /// The message that this input sends to the agent, if any.
    pub(super) fn message(&self) -> Option<Message> {
        match self {
            Self::Prompt(message) | Self::Command(message) => Some(message.clone()),
            Self::Automatic(origin, text) => Some(Message::new(*origin, text)),
            _ => None,
        }
    }

    /// Whether the next block of the record starts a separate input. A command or notification can
    /// continue in later blocks, unless those contain `plain_text`.
    fn is_complete(&self, plain_text: bool) -> bool {
        match self {
            Self::Nothing
            | Self::LocalOutput(_)
            | Self::Interruption
            | Self::Automatic(MessageOrigin::Automation, _) => true,
            Self::Command(_) | Self::Automatic(MessageOrigin::SystemNotification, _) => plain_text,
            _ => false,
        }
    }
}

/// Classifies a record whose `content` is a string or the given `blocks`. Harness blocks can
/// precede a prompt, so a record can give several inputs.
pub(crate) fn classify(
    record: &Object<'_>,
    content: Json<'_>,
    blocks: &[Object<'_>],
) -> Vec<Input> {
    let texts = blocks.iter().filter_map(|block| block.get("text").str());
    let texts: Vec<Cow<'_, str>> = content.str().into_iter().chain(texts).collect();
    let mut steered = Vec::new();
    let texts = texts.iter().flat_map(|text| {
        let own = without_context(text, &CONTEXT_TAGS);
        if !STEERING.iter().any(|it| own.contains(it)) {
            steered.extend(steering(text));
        }
        split_after_block(own)
    });
    let texts: Vec<_> = texts.filter(|text| !text.trim().is_empty()).collect();

    let marked_texts = texts.iter().map_while(|text| classify_marked(record, text));
    let mut inputs: Vec<_> = marked_texts.collect();
    let has_plain_text = inputs.len() < texts.len();
    let last_complete = (inputs.iter()).rposition(|it| it.is_complete(has_plain_text));
    inputs.truncate(last_complete.map_or(0, |at| at + 1));
    let rest = texts[inputs.len()..].join("\n");
    let attachments = blocks.iter().filter_map(block_attachment).collect();
    inputs.push(match classify_marked(record, &rest) {
        Some(Input::Command(mut message)) => {
            message.attachments = attachments;
            Input::Command(message)
        }
        Some(input) => input,
        None => classify_unmarked(record, rest, attachments),
    });
    inputs.retain(|input| *input != Input::Nothing);
    inputs.extend(steered);
    inputs
}

/// Classifies text by its leading marker. Markers elsewhere are ignored, so that a prompt can quote
/// them.
fn classify_marked(record: &Object<'_>, text: &str) -> Option<Input> {
    let start = trim_start(text);
    let starts_with = |marker: &str| start.starts_with(marker);
    let is_typed = record.str("promptSource") == "typed";
    if record.flag("isCompactSummary")
        || starts_with("This session is being continued from") && !is_typed
    {
        return Some(Input::Summary(text.to_owned()));
    }
    if starts_with("[Request interrupted by user") {
        return Some(Input::Interruption);
    }
    if starts_with(CAVEAT) || start == "Tool loaded." {
        return Some(Input::Nothing);
    }
    if RELAYED.iter().any(|marker| starts_with(marker)) {
        return Some(Input::Automatic(MessageOrigin::Agent, relayed(start)));
    }
    if let Some((_, origin)) = AUTOMATIC.iter().find(|(marker, _)| starts_with(marker)) {
        return Some(Input::Automatic(*origin, text.to_owned()));
    }
    Some(match command(start)? {
        Input::Command(line) if record.flag("isMeta") => Input::Injected(line.text),
        Input::Command(line) => match sender(record) {
            MessageOrigin::User => Input::Command(line),
            origin => Input::Automatic(origin, line.text),
        },
        input => input,
    })
}

fn classify_unmarked(record: &Object<'_>, text: String, attachments: Vec<Attachment>) -> Input {
    let mut message = Message::user(without_plan_advice(without_paste_tags(text)));
    message.attachments = attachments;
    let is_injected = record.flag("isMeta") && record.object("origin").str("kind") != "human";
    match sender(record) {
        _ if message.is_empty() => Input::Nothing,
        MessageOrigin::Agent => Input::Automatic(MessageOrigin::Agent, message.text),
        _ if is_injected => Input::Injected(message.text),
        MessageOrigin::User => Input::Prompt(message),
        origin => Input::Automatic(origin, message.text),
    }
}

fn sender(record: &Object<'_>) -> MessageOrigin {
    match &*record.object("origin").str("kind") {
        "" if record.str("promptSource") == "system" => MessageOrigin::SystemNotification,
        "" | "human" => MessageOrigin::User,
        "task-notification" | "auto-continuation" => MessageOrigin::SystemNotification,
        // Peers, coordinators and channels. Unknown kinds are also shown and indexed as agents.
        _ => MessageOrigin::Agent,
    }
}

/// Another agent's message, without the harness's introduction and advice.
fn relayed(text: &str) -> String {
    const END: &str = "</cross-session-message>";
    let message = text.split_once('\n').map_or(text, |(_, message)| message);
    let end = message.rfind(END).map(|at| at + END.len());
    message[..end.unwrap_or(message.len())].trim().to_owned()
}

/// Extracts the prompts typed during a turn from the system reminders at the end of `text`.
pub(super) fn steering(mut text: &str) -> Vec<Input> {
    let mut prompts = Vec::new();
    while let Some((before, reminder)) = (text.trim_end().strip_suffix("</system-reminder>"))
        .and_then(|it| it.rsplit_once("<system-reminder>\n"))
    {
        if let Some(rest) = STEERING.iter().find_map(|it| reminder.strip_prefix(it)) {
            // Drop the last paragraph, which is the harness's instruction to the model.
            let rest = rest.trim_end();
            let words = rest.rsplit_once("\n\n").map_or(rest, |(words, _)| words);
            prompts.insert(0, Input::Prompt(Message::user(words)));
        }
        text = before;
    }
    prompts
}

fn split_after_block(text: &str) -> [&str; 2] {
    let block = BLOCK_ENDS.iter().find(|it| text.starts_with(it.0));
    let end = block.and_then(|(_, end)| Some(text.find(end)? + end.len()));
    let end = end.filter(|end| !text[*end..].trim_start().starts_with('<'));
    let (block, rest) = text.split_at(end.unwrap_or(text.len()));
    [block, rest.trim_start()]
}

/// Removes the tags that the harness puts around pasted text, each on a line of its own.
fn without_paste_tags(text: String) -> String {
    let is_tag = |line: &str| {
        let name = line.trim().trim_start_matches(['<', '/']);
        name.starts_with("pasted_content id=\"") && name.ends_with("\">") && name.len() < 40
    };
    if !text.contains("</pasted_content id=\"") {
        return text;
    }
    let lines = text.split_inclusive('\n').filter(|line| !is_tag(line));
    lines.collect::<String>().trim().to_owned()
}

fn without_plan_advice(text: String) -> String {
    let is_plan = text.starts_with(PLAN.0);
    match text.rsplit_once(PLAN.1).filter(|_| is_plan) {
        Some((plan, rest)) => plan.to_owned() + rest.find('\n').map_or("", |at| &rest[at..]),
        None => text,
    }
}

fn command(text: &str) -> Option<Input> {
    let starts_with = |markers: &[&str]| markers.iter().any(|marker| text.starts_with(marker));
    let tagged = |tag| between_tags(text, tag).unwrap_or_default().trim();
    let output = |out, err| [tagged(out), tagged(err)].join("\n").trim().to_owned();

    Some(
        if starts_with(&["<command-name>", "<command-message>", "<command-args>"]) {
            let name = between_tags(text, "command-name").unwrap_or(tagged("command-message"));
            let name = name.trim().trim_start_matches('/');
            let line = format!("/{name} {}", tagged("command-args"));
            Input::Command(Message::user(line.trim_end()))
        } else if starts_with(&["<bash-input>"]) {
            Input::Command(Message::user(format!("! {}", tagged("bash-input"))))
        } else if starts_with(&["<user-memory-input>"]) {
            Input::Command(Message::user(format!("# {}", tagged("user-memory-input"))))
        } else if starts_with(&["<bash-stdout>", "<bash-stderr>"]) {
            Input::LocalOutput(output("bash-stdout", "bash-stderr"))
        } else if starts_with(&["<local-command-stdout>", "<local-command-stderr>"]) {
            Input::LocalOutput(output("local-command-stdout", "local-command-stderr"))
        } else if starts_with(&["<local-command-"]) {
            Input::Nothing
        } else {
            return None;
        },
    )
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
            (CAVEAT, Input::Nothing),
            (
                &format!("{CAVEAT}, unless one asks you to.\nFix"),
                prompt("Fix"),
            ),
            (
                &format!("{} A{}, read a file\n\nFeedback", PLAN.0, PLAN.1),
                prompt("Implement the following plan: A\n\nFeedback"),
            ),
            (
                "<user-memory-input>Use tabs</user-memory-input>",
                Input::Command(Message::user("# Use tabs")),
            ),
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
                "See\n<pasted_content id=\"7c1a\">\nA log\n</pasted_content id=\"7c1a\">\n",
                prompt("See\nA log"),
            ),
            (
                "<local-command-caveat>c</local-command-caveat>\nFix\n<ide_selection>a</ide_selection>",
                prompt("Fix"),
            ),
            (
                "<system-reminder>\nThe user sent the following message:\nFix\n\nSee to it.\n</system-reminder>",
                prompt("Fix"),
            ),
            (
                "The coordinator sent a message while you were working:\nStop",
                Input::Automatic(MessageOrigin::Agent, "Stop".into()),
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
            (
                "<command-name>/clear</command-name>",
                Some(Input::Command(Message::user("/clear"))),
            ),
        ] {
            let found = inputs(&json!({"content": [{"text": block}, {"text": "Fix"}]}));
            let prompt = Input::Prompt(Message::user("Fix"));
            let expected: Vec<_> = before.into_iter().chain([prompt]).collect();
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn a_prompt_can_share_its_string_with_a_block_from_the_harness() {
        let found = inputs(&json!({"content": "[Request interrupted by user]\nFix"}));
        let prompt = Input::Prompt(Message::user("Fix"));
        assert_eq!(found, [Input::Interruption, prompt]);
    }

    #[test]
    fn each_prompt_among_reminders_is_the_persons() {
        let reminder = |text: &str| format!("<system-reminder>\n{text}\n</system-reminder>\n");
        let sent = |words| reminder(&format!("{}{words}\n\nSee to it.", STEERING[1]));
        let text = [reminder("Todo"), sent("One"), sent("Two"), reminder("Todo")].concat();
        let expected = ["One", "Two"].map(|it| Input::Prompt(Message::user(it)));
        assert_eq!(inputs(&json!({"content": text, "isMeta": true})), expected);
        assert_eq!(steering(&format!("Output\n{text}")), expected);
        assert_eq!(steering(&format!("{text}Output")), []);
    }

    #[test]
    fn a_command_that_no_person_typed_is_not_a_user_message() {
        let content = "<command-name>/pdf</command-name>";
        assert_eq!(
            inputs(&json!({"content": content, "isMeta": true})),
            [Input::Injected("/pdf".into())]
        );
        assert_eq!(
            inputs(&json!({"content": content, "promptSource": "system"})),
            [Input::Automatic(
                MessageOrigin::SystemNotification,
                "/pdf".into()
            )]
        );
    }
}
