//! Separating what a person typed from the context that Cursor wraps around it.

use chatalog_domain::{Attachment, FolderUri, Timestamp};
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::build::{between_tags, file_attachment, trim_start};

/// The prefixes of the messages with which Cursor wakes an agent after a background task or a subagent.
const CONTINUATIONS: [&str; 4] = [
    "Briefly inform the user about the task result",
    "Perform any necessary follow-up actions in response to the subagent completion",
    "The above subagent result is already visible to the user",
    "The beginning of the above subagent result is already visible to the user",
];

/// The text that a person typed into a message, if it is marked as such.
pub(super) fn query(message: &str) -> Option<&str> {
    // Instructions can mention the tag in a sentence.
    let starts = message.match_indices("<user_query>").map(|(at, _)| at);
    let mut starts = starts.filter(|at| {
        let before = trim_start(&message[..*at]).trim_end_matches(' ');
        before.is_empty() || before.ends_with(['\n', '>'])
    });
    between_tags(&message[starts.next()?..], "user_query").map(str::trim)
}

pub(super) fn is_continuation(text: &str) -> bool {
    CONTINUATIONS.iter().any(|it| text.starts_with(it))
}

/// Whether a message starts with an element such as `<user_info>`. HTML has no underscores in its names.
pub(super) fn is_context(message: &str) -> bool {
    let tag = trim_start(message).strip_prefix('<');
    let tag = tag.and_then(|it| it.split_once('>')).map_or("", |it| it.0);
    (tag.contains('_') || ["rules", "timestamp"].contains(&tag))
        && message.contains(&format!("</{tag}>"))
}

/// The content of an element that precedes the query.
fn context<'a>(message: &'a str, tag: &str) -> Option<&'a str> {
    let before = message
        .rsplit_once("<user_query>")
        .map_or(message, |it| it.0);
    between_tags(before, tag)
}

/// The time of a message, which is written like `Friday, May 8, 2026, 6:05 AM (UTC+5:30)`.
pub(super) fn time(message: &str) -> Option<Timestamp> {
    let (_weekday, rest) = context(message, "timestamp")?.split_once(", ")?;
    let (local, zone) = rest.strip_suffix(')')?.split_once(" (UTC")?;
    let local = DateTime::strptime("%b %d, %Y, %I:%M %p", local.replace('\u{202f}', " ")).ok()?;
    let (hours, minutes) = zone.split_once(':').unwrap_or((zone, "0"));
    let hours: i8 = if hours.is_empty() {
        0
    } else {
        hours.parse().ok()?
    };
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    let minutes = i32::from(hours) * 60 + sign * i32::from(minutes.parse::<u8>().ok()?);
    let time = Offset::from_seconds(minutes * 60).ok()?.to_timestamp(local);
    Some(Timestamp::from_millis(time.ok()?.as_millisecond()))
}

/// The images of a message, which it has as a numbered list of paths.
pub(super) fn images(message: &str) -> Vec<Attachment> {
    let lines = context(message, "image_files").unwrap_or_default().lines();
    let items = lines.filter_map(|it| it.split_once(". "));
    let paths = items.filter(|(number, _)| number.parse::<u32>().is_ok());
    paths
        .map(|(_, path)| file_attachment(path.to_owned()))
        .collect()
}

/// The folder that a system prompt or `<user_info>` names, in the words of one version or another.
pub(super) fn folder(message: &str) -> Option<String> {
    let labels = [
        "\nWorkspace Path: ",
        "\nWorking directory: ",
        "the user's workspace is ",
    ];
    let (_, rest) = labels.iter().find_map(|it| message.split_once(it))?;
    let folder = rest.lines().next()?.split(". The user's").next()?;
    FolderUri::parse(folder).is_ok().then(|| folder.to_owned())
}
