//! Continuing a chat's work in an agent that cannot be given its history.

mod brief;
pub(crate) mod edits;

pub use self::brief::Brief;
use crate::{Layer, SessionLink, Transcript, keys};

const BRIEF_START: &str = "[Brief from Chatalog]\n";
const BRIEF_END: &str = "\n[End of the brief]\n\n";
const POINTER_START: &str = "[Handoff from ";

/// A first message with a brief before it.
pub fn with_brief(brief: &str, message: &str) -> String {
    let brief = brief.replace(BRIEF_END.trim(), "(End of the brief)");
    format!("{BRIEF_START}{brief}{BRIEF_END}{message}")
}

/// The message in the result of [`with_brief`], or `None` for any other text.
pub fn without_brief(text: &str) -> Option<&str> {
    Some(text.strip_prefix(BRIEF_START)?.split_once(BRIEF_END)?.1)
}

/// A first message that sends the agent to the file with the brief.
pub fn pointer(source: &SessionLink, title: &str, file: &str) -> String {
    // The title comes first, since the new session is named after this message.
    format!(
        "Continue: {title}. Read the brief in {file} and say in a few lines where the work stands. \
         Then wait for my instructions. {POINTER_START}{source}]"
    )
}

/// If the transcript begins with a [`pointer()`], adds the chat that it names to the metadata, and returns it.
pub fn note_source(transcript: &mut Transcript) -> Option<SessionLink> {
    let source = source_of(&transcript.history.turns.first()?.message.text)?;
    transcript
        .metadata
        .set(Layer::Imported, &keys::HANDOFF_FROM, &source)
        .ok()?;
    Some(source)
}

fn source_of(message: &str) -> Option<SessionLink> {
    message
        .trim_end()
        .strip_suffix(']')?
        .rsplit_once(POINTER_START)?
        .1
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_and_the_source_can_be_read_back() {
        let sent = with_brief(&with_brief("An earlier brief", "Go"), "Go on");
        assert_eq!(
            (without_brief(&sent), without_brief("Go on")),
            (Some("Go on"), None)
        );

        let source: SessionLink = "agent-host-session://claude/a%5Db?chat=c".parse().unwrap();
        assert_eq!(
            source_of(&pointer(&source, "A title", "/tmp/brief.md")),
            Some(source)
        );
    }
}
