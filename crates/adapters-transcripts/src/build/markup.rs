//! The tags in which a harness wraps the text that it adds to a message.

/// Removes elements with these `tags` from the start of `text`, and from its end if they start on a
/// new line. Elements elsewhere stay, since a person may have quoted them.
pub(crate) fn without_context<'a>(mut text: &'a str, tags: &[&str]) -> &'a str {
    while let Some(rest) = after_element(trim_start(text), tags) {
        text = rest.trim_start();
    }
    while let Some(rest) = before_element(text.trim_end(), tags) {
        text = rest.trim_end();
    }
    text
}

/// The content of the first element with this tag. An unclosed element extends to the end of
/// `text`.
pub(crate) fn between_tags<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    let closed = rest.rsplit_once(&format!("</{tag}>"));
    Some(closed.map_or(rest, |(content, _)| content))
}

pub(crate) fn trim_start(text: &str) -> &str {
    text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

fn after_element<'a>(text: &'a str, tags: &[&str]) -> Option<&'a str> {
    let (tag, rest) = text.strip_prefix('<')?.split_once(['>', ' '])?;
    let closed = (tags.contains(&tag)).then(|| rest.split_once(&format!("</{tag}>")))?;
    Some(closed?.1)
}

fn before_element<'a>(text: &'a str, tags: &[&str]) -> Option<&'a str> {
    let (rest, tag) = text.strip_suffix('>')?.rsplit_once("</")?;
    let opened = (tags.contains(&tag)).then(|| rest.rsplit_once(&format!("\n<{tag}>")))?;
    Some(opened?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn context_goes_from_both_ends_and_a_quoted_tag_stays() {
        for (text, expected) in [
            ("<a>x</a>\n<b id=\"1\">y</b> Fix", "Fix"),
            ("Fix\n\n<a>x</a>\n<b>y</b>\n", "Fix"),
            ("<a>alone</a>", ""),
            ("Why <a>x</a>", "Why <a>x</a>"),
            ("<a> means?", "<a> means?"),
            ("<c>x</c>\nFix\n<c>y</c>", "<c>x</c>\nFix\n<c>y</c>"),
        ] {
            assert_eq!(without_context(text, &["a", "b"]), expected);
        }
    }
}
