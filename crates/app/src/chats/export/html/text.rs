//! Session text as HTML. Nothing in it becomes an element or an address that a browser would load.

use std::fmt::{self, Display, Write as _};

use chatalog_domain::reading::{Syntax, Token};
use chatalog_domain::without_colours;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, html};

/// SVG is left out, because it is a document with its own scripts and addresses.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// Text for an element or a quoted attribute.
pub(super) fn escaped(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        for piece in without_colours(text).split_inclusive(['&', '<', '>', '"']) {
            let entity = match piece.as_bytes().last() {
                Some(b'&') => "&amp;",
                Some(b'<') => "&lt;",
                Some(b'>') => "&gt;",
                Some(b'"') => "&quot;",
                _ => "",
            };
            f.write_str(&piece[..piece.len() - usize::from(!entity.is_empty())])?;
            f.write_str(entity)?;
        }
        Ok(())
    })
}

/// Code in the colours of its language, which is a name or a file's path.
pub(super) fn highlighted(code: &str, language: &str) -> impl Display {
    fmt::from_fn(move |f| {
        let Some(syntax) = Syntax::of(language) else {
            return escaped(code).fmt(f);
        };
        for (token, text) in syntax.tokens(&without_colours(code)) {
            let class = match token {
                Token::Plain => None,
                Token::Comment => Some("comment"),
                Token::String => Some("string"),
                Token::Literal => Some("literal"),
                Token::Keyword => Some("keyword"),
                Token::Function => Some("function"),
            };
            match class {
                Some(class) => write!(f, r#"<span class="{class}">{}</span>"#, escaped(text))?,
                None => escaped(text).fmt(f)?,
            }
        }
        Ok(())
    })
}

pub(super) fn code_block(code: &str, language: &str) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_str("<pre><code>")?;
        if matches!(language, "diff" | "patch") {
            code.lines()
                .try_for_each(|line| diff_line(line, "").fmt(f))?;
        } else {
            highlighted(code.trim_end(), language).fmt(f)?;
        }
        f.write_str("</code></pre>\n")
    })
}

/// A line that starts with its sign.
pub(super) fn diff_line(line: &str, language: &str) -> impl Display {
    let class = match line.chars().next() {
        Some('+') => "line added",
        Some('-') => "line removed",
        Some('⋮' | '@') => "line gap",
        _ => "line",
    };
    let line = highlighted(line, language);
    fmt::from_fn(move |f| {
        writeln!(f, r#"<span class="{class}">{line}"#).and(f.write_str("</span>"))
    })
}

/// Shows content that is an image, and names any other.
pub(super) fn embedded(out: &mut String, label: &str, kind: &str, data: &str) -> fmt::Result {
    let is_base64 = |c: u8| c.is_ascii_alphanumeric() || b"+/=\r\n".contains(&c);
    if !IMAGE_TYPES.contains(&kind) || !data.bytes().all(is_base64) {
        return attached(out, label);
    }
    let label = escaped(label);
    writeln!(
        out,
        r#"<img alt="{label}" src="data:{kind};base64,{data}">"#
    )
}

pub(super) fn attached(out: &mut String, label: &str) -> fmt::Result {
    writeln!(out, r#"<p class="remark">Attached: {}</p>"#, escaped(label))
}

/// Renders Markdown. Line breaks are kept, since people and agents mean them.
pub(super) fn markdown(out: &mut String, text: &str) -> fmt::Result {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let text = without_colours(text);
    let mut events = Parser::new_ext(&text, options);
    let mut link_ends = Vec::new();
    let safe = std::iter::from_fn(|| {
        Some(match events.next()? {
            Event::Start(Tag::CodeBlock(kind)) => {
                let code: String = events.by_ref().map_while(into_text).collect();
                Event::Html(code_block(&code, language(&kind)).to_string().into())
            }
            Event::Start(Tag::HtmlBlock) => Event::Html(r#"<p class="markup">"#.into()),
            Event::End(TagEnd::HtmlBlock) => Event::Html("</p>\n".into()),
            Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
            Event::SoftBreak => Event::HardBreak,
            // An image becomes a link, so that opening the page fetches nothing.
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let (start, end) = link(&dest_url);
                link_ends.push(end);
                Event::InlineHtml(start.into())
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                Event::InlineHtml(link_ends.pop().unwrap_or_default().into())
            }
            other => other,
        })
    });
    html::write_html_fmt(out, safe)
}

fn into_text(event: Event<'_>) -> Option<String> {
    match event {
        Event::Text(text) => Some(text.into_string()),
        _ => None,
    }
}

fn language<'a>(kind: &'a CodeBlockKind<'_>) -> &'a str {
    match kind {
        CodeBlockKind::Fenced(info) => info.split([' ', ',']).next().unwrap_or_default(),
        CodeBlockKind::Indented => "",
    }
}

/// The tags around a link's text. Only an address on the web can be followed.
fn link(address: &str) -> (String, &'static str) {
    let is_web = address.starts_with("https://") || address.starts_with("http://");
    let address = escaped(address);
    if is_web {
        (format!(r#"<a href="{address}" rel="noreferrer">"#), "</a>")
    } else {
        (format!(r#"<abbr title="{address}">"#), "</abbr>")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(text: &str) -> String {
        let mut out = String::new();
        markdown(&mut out, text).unwrap();
        out
    }

    #[test]
    fn markup_stays_text_and_only_web_addresses_are_links() {
        assert_eq!(
            rendered("<div>\nA\n</div>\n\n**B** <i> ![C](https://example.com/\"c) [D](src/d.rs)"),
            "<p class=\"markup\">&lt;div&gt;\nA\n&lt;/div&gt;\n</p>\n<p><strong>B</strong> &lt;i&gt; \
             <a href=\"https://example.com/&quot;c\" rel=\"noreferrer\">C</a> \
             <abbr title=\"src/d.rs\">D</abbr></p>\n"
        );
    }

    #[test]
    fn code_is_highlighted_and_escaped() {
        assert_eq!(
            rendered("```rust,ignore\nlet a = \"<b>\";\n```"),
            "<pre><code><span class=\"keyword\">let</span> a = \
             <span class=\"string\">&quot;&lt;b&gt;&quot;</span>;</code></pre>\n"
        );
    }

    #[test]
    fn only_a_well_formed_bitmap_is_embedded() {
        let is_shown = |(kind, data)| {
            let mut out = String::new();
            embedded(&mut out, "label", kind, data).unwrap();
            out.contains("<img")
        };
        let cases = [
            ("image/png", "AA=="),
            ("image/svg+xml", "AA=="),
            ("image/png", "A\"A"),
        ];
        assert_eq!(cases.map(is_shown), [true, false, false]);
    }
}
