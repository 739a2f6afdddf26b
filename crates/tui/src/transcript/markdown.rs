//! Styling Markdown. Lines stay as they were written, so that lists and tables keep their shape.

use pulldown_cmark::{Event, Parser, Tag};
use ratatui::style::Modifier;

use super::styled::Styled;
use crate::text::{BOLD, CODE, DIM, PLAIN};

pub(super) fn lines(text: &str) -> Vec<Styled> {
    let mut styles = vec![Some(PLAIN); text.len()];
    for (event, range) in Parser::new(text).into_offset_iter() {
        let source = &text[range.clone()];
        let styles = &mut styles[range];
        let (style, delimiter) = match event {
            Event::Start(Tag::Heading { .. }) => (BOLD, 0),
            Event::Start(Tag::CodeBlock(_)) => (CODE, 0),
            Event::Start(Tag::BlockQuote(_)) => (DIM, 0),
            // Underscores are more often a name, such as `__init__`.
            Event::Start(Tag::Strong) if source.starts_with('*') => (BOLD, 2),
            Event::Start(Tag::Emphasis) => (PLAIN.add_modifier(Modifier::ITALIC), 0),
            Event::Code(_) => (CODE, source.len() - source.trim_start_matches('`').len()),
            _ => continue,
        };
        for (at, byte) in styles.iter_mut().enumerate() {
            let is_shown = at >= delimiter && at + delimiter < source.len();
            *byte = byte.filter(|_| is_shown).map(|it| it.patch(style));
        }
    }

    let mut end = 0;
    let line = |source: &str| {
        let mut line = Styled::default();
        let mut at = end;
        end += source.len();
        let length = source.trim_end_matches(['\r', '\n']).len();
        for run in styles[at..at + length].chunk_by(Option::eq) {
            if let Some(style) = run[0] {
                line.push(&text[at..at + run.len()], style);
            }
            at += run.len();
        }
        line
    };
    text.split_inclusive('\n').map(line).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_markup_loses_a_letter() {
        let alphabet = ["*", "**", "`", "é", "\n", "> "];
        for number in 0..alphabet.len().pow(5) {
            let pick = |place| alphabet[number / alphabet.len().pow(place) % alphabet.len()];
            let text: String = (0..5).map(pick).collect();
            let shown: String = super::lines(&text).into_iter().map(|it| it.text).collect();
            assert_eq!(
                shown.matches('é').count(),
                text.matches('é').count(),
                "{text:?}"
            );
        }
    }
}
