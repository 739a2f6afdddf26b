//! Markdown as styled lines for a terminal.

use std::mem::take;

use anstyle::{AnsiColor, Style};
use chatalog::without_colours;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::layout::{Span, spans_width, wrap};
use super::text::{printable, width};
use crate::console::{DIM, PLAIN};

const CELL_GAP: &str = " │ ";

pub(super) fn render(text: &str, columns: usize) -> Vec<Vec<Span>> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut renderer = Renderer {
        columns,
        ..Renderer::default()
    };
    Parser::new_ext(&without_colours(text), options).for_each(|it| renderer.event(it));
    renderer.lines
}

#[derive(Default)]
struct Renderer {
    columns: usize,
    lines: Vec<Vec<Span>>,
    /// The line or the cell that is being collected.
    spans: Vec<Span>,
    /// The style within each open tag.
    styles: Vec<Style>,
    /// What each open quote, item or block of code puts before its next line.
    margins: Vec<String>,
    /// The next number of each open list, or `None` for bullets.
    lists: Vec<Option<u64>>,
    /// The address of each open link.
    links: Vec<String>,
    /// The rows of the open table.
    table: Vec<Vec<Vec<Span>>>,
    /// The blank line that separates the last block from the next.
    gap: Option<Vec<Span>>,
}

impl Renderer {
    fn event(&mut self, event: Event<'_>) {
        let style = self.styles.last().copied().unwrap_or(PLAIN);
        match event {
            Event::Start(tag) => {
                self.styles.push(style_of(&tag, style));
                self.start(tag);
            }
            Event::End(tag) => {
                self.styles.pop();
                self.end(tag);
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.text(style, &text);
            }
            Event::Code(code) => self.text(as_code(style), &code),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(is_done) => self.text(DIM, if is_done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                self.end_text();
                self.text(DIM, &"─".repeat(self.room().min(40)));
                self.end_block();
            }
            // Footnotes and formulas are not enabled.
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string());
            }
            Tag::Emphasis | Tag::Strong | Tag::Strikethrough => {}
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            block => {
                // The text of an item in a tight list has no paragraph that would end it.
                self.end_text();
                match block {
                    Tag::BlockQuote(_) => self.margins.push("│ ".to_owned()),
                    Tag::CodeBlock(_) => self.margins.push("  ".to_owned()),
                    Tag::List(first) => self.lists.push(first),
                    Tag::Item => self.margins.push(match self.lists.last_mut() {
                        Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                        _ => "• ".to_owned(),
                    }),
                    _ => {}
                }
            }
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Link | TagEnd::Image => {
                let is_visible =
                    |it: &String| self.spans.last().is_some_and(|(_, text)| text == it);
                if let Some(address) = self.links.pop().filter(|it| !is_visible(it)) {
                    self.text(DIM, &format!(" ({address})"));
                }
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.last_mut() {
                    row.push(take(&mut self.spans));
                }
            }
            TagEnd::Table => self.end_table(),
            TagEnd::Item => {
                self.end_text();
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                if self.lists.is_empty() {
                    self.end_block();
                }
            }
            TagEnd::BlockQuote(_) | TagEnd::CodeBlock => {
                self.end_text();
                self.margins.pop();
                self.end_block();
            }
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock => self.end_block(),
            _ => {}
        }
    }

    /// Aligns the columns. A table that is too wide becomes a list of each row's cells.
    fn end_table(&mut self) {
        let rows = take(&mut self.table);
        let Some((head, body)) = rows.split_first() else {
            return;
        };
        let widest = |at| {
            rows.iter()
                .filter_map(|row| row.get(at))
                .map(|it: &Vec<_>| spans_width(it))
                .max()
        };
        let widths: Vec<_> = (0..head.len()).filter_map(widest).collect();
        let total = widths.iter().sum::<usize>() + widths.len().saturating_sub(1) * width(CELL_GAP);
        if total > self.room() && !body.is_empty() {
            for row in body {
                for (name, cell) in head.iter().zip(row) {
                    self.spans = [name, &[(DIM, ": ".to_owned())][..], cell].concat();
                    self.end_line();
                }
                self.end_block();
            }
            return;
        }
        for (at, row) in rows.iter().enumerate() {
            for (cell, columns) in row.iter().zip(&widths) {
                self.spans.extend_from_slice(cell);
                self.text(DIM, &(" ".repeat(columns - spans_width(cell)) + CELL_GAP));
            }
            self.spans.pop();
            self.end_line();
            if at == 0 {
                let rules: Vec<_> = widths.iter().map(|it| "─".repeat(*it)).collect();
                self.text(DIM, &(rules.join("─┼─") + "\n"));
            }
        }
        self.end_block();
    }

    fn text(&mut self, style: Style, text: &str) {
        for piece in text.split_inclusive('\n') {
            let line = piece.trim_end_matches(['\n', '\r']);
            self.spans.push((style, printable(line).into_owned()));
            if piece.ends_with('\n') && self.table.is_empty() {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        self.lines.extend(self.gap.take());
        let room = self.room();
        for mut line in wrap(take(&mut self.spans), room) {
            line.insert(0, (DIM, self.margins.concat()));
            self.lines.push(line);
            // An item's marker is only on its first line.
            for margin in self.margins.iter_mut().filter(|it| !it.starts_with('│')) {
                *margin = " ".repeat(width(margin));
            }
        }
    }

    fn end_text(&mut self) {
        if !self.spans.is_empty() {
            self.end_line();
        }
    }

    fn end_block(&mut self) {
        self.end_text();
        self.gap = Some(vec![(DIM, self.margins.concat().trim_end().to_owned())]);
    }

    fn room(&self) -> usize {
        let room = self.columns.saturating_sub(width(&self.margins.concat()));
        room.max(self.columns / 2)
    }
}

fn style_of(tag: &Tag<'_>, outer: Style) -> Style {
    match tag {
        Tag::Heading { .. } => outer.bold().underline(),
        Tag::Strong | Tag::TableHead => outer.bold(),
        Tag::Emphasis => outer.italic(),
        Tag::Strikethrough => outer.strikethrough(),
        Tag::Link { .. } | Tag::Image { .. } => outer.underline(),
        Tag::CodeBlock(_) => as_code(outer),
        _ => outer,
    }
}

fn as_code(style: Style) -> Style {
    style.fg_color(Some(AnsiColor::Yellow.into()))
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;

    use super::*;
    use crate::console::BOLD;

    fn plain(text: &str, columns: usize) -> String {
        let line = |spans: Vec<Span>| spans.into_iter().map(|it| it.1).collect::<String>() + "\n";
        render(text, columns).into_iter().map(line).collect()
    }

    #[test]
    fn marks_become_styles() {
        let spans = [(DIM, ""), (BOLD, "a"), (PLAIN, " "), (as_code(PLAIN), "b")];
        assert_eq!(
            render("**a** `b`", 80),
            [spans.map(|(style, text)| (style, text.to_owned()))]
        );
    }

    #[test]
    fn blocks_keep_their_shape_when_they_are_wrapped() {
        let text = "# Plan\n9. Read the [guide](https://a.b) of <T> twice\n   - [x] nested\n10. Run\n\n\
            > one\n>\n> two\n\n```sh\nif a\n\tb *c*\n```\nEnd";
        assert_snapshot!(plain(text, 24), @r"
        Plan

        9. Read the guide
           (https://a.b) of <T>
           twice
           • [x] nested
        10. Run

        │ one
        │
        │ two

          if a
              b *c*

        End
        ");
    }

    #[test]
    fn a_table_is_aligned_if_it_fits_and_is_a_list_otherwise() {
        let table = "| Name | Cost |\n|---|---|\n| レジ袋 | 1 |\n| b | 2 |";
        assert_snapshot!(plain(table, 13), @r"
        Name   │ Cost
        ───────┼─────
        レジ袋 │ 1
        b      │ 2
        ");
        assert_eq!(
            plain(table, 12),
            "Name: レジ袋\nCost: 1\n\nName: b\nCost: 2\n"
        );
    }
}
