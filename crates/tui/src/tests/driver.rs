//! The picker without its threads, so that a test decides when requests are answered.

use chatalog::{Chatalog, ListQuery};
use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use jiff::tz::TimeZone;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::text::Span;

use super::samples::{self, Sample};
use crate::backend::{jobs, list, pages};
use crate::clock::Clock;
use crate::messages::{self, Reply};
use crate::options::Options;
use crate::state::{Effect, State};
use crate::view;

pub(super) struct Driver {
    pub(super) state: State,
    pub(super) size: (u16, u16),
    pub(super) has_colour: bool,
    /// The effects other than jobs.
    pub(super) effects: Vec<Effect>,
    store: Chatalog,
}

impl Driver {
    pub(super) async fn open(sample: &Sample, words: &str, size: (u16, u16)) -> Self {
        let mut driver = Self {
            state: State::new(Options {
                words: words.to_owned(),
                ..Options::default()
            }),
            size,
            has_colour: true,
            effects: Vec::new(),
            store: sample.store.clone(),
        };
        driver.receive(Reply::Imported { problems: 0 }).await;
        driver
    }

    /// Presses keys without answering any request. `^x` is Ctrl-X, and a word that names no key is typed.
    pub(super) fn type_ahead(&mut self, keys: &str) {
        for word in keys.split(' ') {
            let (text, modifiers) = match word.strip_prefix('^') {
                Some(letter) => (letter, KeyModifiers::CONTROL),
                None => (word, KeyModifiers::NONE),
            };
            let named = [
                KeyCode::Enter,
                KeyCode::Esc,
                KeyCode::Tab,
                KeyCode::Up,
                KeyCode::Down,
                KeyCode::Left,
                KeyCode::Right,
                KeyCode::PageDown,
                KeyCode::PageUp,
            ];
            let codes = match named.into_iter().find(|it| format!("{it:?}") == word) {
                Some(code) => vec![code],
                None => text.chars().map(KeyCode::Char).collect(),
            };
            for code in codes {
                self.state
                    .handle(&Event::Key(KeyEvent::new(code, modifiers)));
            }
        }
    }

    pub(super) async fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            self.type_ahead(key);
            self.settle().await;
        }
    }

    pub(super) async fn receive(&mut self, reply: Reply) {
        self.state.receive(reply);
        self.settle().await;
    }

    pub(super) async fn list_reply(&self) -> Reply {
        let request = self.state.sessions.request().clone();
        let (_client, server) = messages::channels();
        let entries =
            list::entries(&self.store, &ListQuery::new(), &request, &server.replies).await;
        Reply::Listed(request, entries.map_err(|it| it.with_cause()))
    }

    /// Answers requests until there are none.
    pub(super) async fn settle(&mut self) {
        loop {
            self.buffer();
            let reply = match (self.state.effects.pop(), self.state.reading().cloned()) {
                (Some(Effect::Run(job)), _) => jobs::run(&self.store, job).await,
                (Some(effect), _) => {
                    self.effects.push(effect);
                    continue;
                }
                (None, Some(request)) => {
                    let page = pages::read(&self.store, &request, || false).await;
                    Reply::Read(request, page.map_err(|it| it.to_string()))
                }
                (None, None) if self.state.is_waiting() => self.list_reply().await,
                (None, None) => return,
            };
            self.state.receive(reply);
        }
    }

    pub(super) fn buffer(&mut self) -> Buffer {
        let clock = Clock {
            now: samples::now(),
            zone: TimeZone::UTC,
        };
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        let frame =
            terminal.draw(|frame| view::draw(frame, &mut self.state, &clock, self.has_colour));
        frame.unwrap().buffer.clone()
    }

    pub(super) fn screen(&mut self) -> String {
        let buffer = self.buffer();
        let rows = buffer
            .content
            .chunks(buffer.area.width.max(1).into())
            .map(|cells| {
                let mut row = String::new();
                let mut column = 0;
                while let Some(cell) = cells.get(column) {
                    row.push_str(cell.symbol());
                    column += Span::raw(cell.symbol()).width().max(1);
                }
                row.trim_end().to_owned()
            });
        rows.collect::<Vec<_>>().join("\n")
    }

    pub(super) fn ids(&self) -> Vec<&str> {
        let entries = self.state.sessions.entries.iter();
        entries.map(|it| it.row.session.id().as_str()).collect()
    }

    pub(super) fn selected(&self) -> &str {
        self.state.row().unwrap().session.id().as_str()
    }
}
