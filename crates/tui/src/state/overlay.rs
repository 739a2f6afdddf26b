//! The help, menus and questions, which take all keys while they are open.

use chatalog::{ChatId, ProviderId, SessionLink, SessionUri};
use crossterm::event::{Event, KeyCode};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::keys;
use crate::text::printable;

/// How many items a page key skips in a menu.
const MENU_PAGE: usize = 10;

/// The longest title, and more than any search needs.
const PASTE_CHARS: usize = 1024;

pub(crate) enum Overlay {
    Help,
    Menu(Menu),
    Question(Question, Input),
}

pub(crate) struct Menu {
    pub(crate) title: &'static str,
    pub(crate) items: Vec<(String, Answer)>,
    pub(crate) selected: usize,
}

pub(crate) enum Question {
    Title(SessionUri),
    Find,
}

/// What the person has chosen or typed.
#[derive(Clone)]
pub(crate) enum Answer {
    HandOff(SessionLink, ProviderId),
    Providers(Vec<ProviderId>),
    Chat(ChatId),
    Title(SessionUri, String),
    Find(String),
    Nothing,
}

impl Overlay {
    pub(super) fn menu(title: &'static str, items: Vec<(String, Answer)>, selected: usize) -> Self {
        Self::Menu(Menu {
            title,
            items,
            selected,
        })
    }

    /// Returns an answer if the event closes the overlay.
    pub(super) fn handle(&mut self, event: &Event) -> Option<Answer> {
        let key = event.as_key_event();
        match (self, key.map(|it| it.code)) {
            (Self::Help, Some(_)) | (_, Some(KeyCode::Esc)) => return Some(Answer::Nothing),
            (Self::Menu(menu), Some(KeyCode::Enter)) => {
                return menu
                    .items
                    .get(menu.selected)
                    .map(|(_, answer)| answer.clone());
            }
            (Self::Menu(menu), _) => {
                let next = keys::step(key?)?.apply(menu.selected, MENU_PAGE);
                menu.selected = next.min(menu.items.len().saturating_sub(1));
            }
            (Self::Question(question, input), Some(KeyCode::Enter)) => {
                let text = input.value().trim().to_owned();
                return Some(match question {
                    Question::Title(session) => Answer::Title(session.clone(), text),
                    Question::Find => Answer::Find(text),
                });
            }
            (Self::Question(_, input), _) => edit(input, event),
            (Self::Help, None) => {}
        }
        None
    }
}

/// Applies a key or a paste to a line of text.
pub(super) fn edit(input: &mut Input, event: &Event) {
    if let Event::Paste(text) = event {
        for c in printable(text).chars().take(PASTE_CHARS) {
            input.handle(InputRequest::InsertChar(c));
        }
    } else {
        input.handle_event(event);
    }
}
