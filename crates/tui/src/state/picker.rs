//! The whole state, and its transitions.

use chatalog::{ChatInfo, ImportProgress, ProviderId, SessionRow, SessionUri, Title};
use crossterm::event::Event;
use tui_input::Input;

use super::keys::{self, Action, SessionAction};
use super::overlay::{self, Answer, Overlay, Question};
use super::pager::Pager;
use super::sessions::Sessions;
use crate::messages::{Change, Job, Reading, Reply};
use crate::options::{Choice, Options};
use crate::text::printable;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) search: Input,
    pub(crate) sessions: Sessions,
    /// The selected session's conversation.
    pub(crate) pager: Option<Pager>,
    /// The session in the reader, while the pager fills the screen. It may have left the list.
    pub(crate) reader: Option<SessionRow>,
    pub(crate) overlay: Option<Overlay>,
    /// Shown until the next key.
    pub(crate) notice: Option<Notice>,
    /// The progress of the first import.
    pub(crate) progress: Option<ImportProgress>,
    pub(crate) has_imported: bool,
    pub(crate) has_import_problems: bool,
    pub(crate) effects: Vec<Effect>,
    /// An action whose key came before the results of the search.
    deferred: Option<SessionAction>,
    pager_size: (usize, usize),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Notice {
    Info(String),
    Error(String),
}

/// What the event loop has to do.
#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    Run(Job),
    Copy(String),
    Quit(Option<Choice>),
}

impl State {
    pub(crate) fn new(options: Options) -> Self {
        let mut state = Self {
            search: Input::new(printable(&options.words).into_owned()),
            ..Self::default()
        };
        (state.sessions).change_scope(|it| it.providers = options.providers);
        state.apply_search();
        state
    }

    pub(crate) fn reading(&self) -> Option<&Reading> {
        self.pager.as_ref()?.request()
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.sessions.is_waiting() || self.reading().is_some()
    }

    /// The session that keys act on.
    pub(crate) fn row(&self) -> Option<&SessionRow> {
        self.reader
            .as_ref()
            .or(self.sessions.current().map(|it| &it.row))
    }

    pub(crate) fn resize_pager(&mut self, width: usize, height: usize) {
        self.pager_size = (width, height);
        if let Some(pager) = &mut self.pager {
            pager.resize(width, height);
        }
    }

    pub(crate) fn handle(&mut self, event: &Event) {
        let key = event.as_key_press_event();
        if key.is_none() && !event.is_paste() {
            return;
        }
        self.notice = None;
        self.deferred = None;
        if key.is_some_and(|key| keys::is_control(key, 'c')) {
            self.effects.push(Effect::Quit(None));
        } else if let Some(overlay) = &mut self.overlay {
            if let Some(answer) = overlay.handle(event) {
                self.overlay = None;
                self.answer(answer);
            }
        } else if self.reader.is_some() {
            if let Some(action) = key.and_then(keys::in_reader) {
                self.act(action);
            }
        } else if let Some(action) = key.and_then(keys::in_list) {
            self.act(action);
        } else {
            overlay::edit(&mut self.search, event);
            self.apply_search();
        }
    }

    pub(crate) fn receive(&mut self, reply: Reply) {
        match reply {
            Reply::Listed(request, entries) => {
                let was_stale = self.sessions.is_stale();
                // The first import fills the list from above, and must not carry the selection down.
                let keep_top = self.progress.is_some() && self.reader.is_none();
                self.sessions.receive(request, entries, keep_top);
                if !self.sessions.is_stale() {
                    self.pager.take_if(|_| was_stale);
                    self.follow_selection();
                    if let Some(action) = self.deferred.take() {
                        self.act_on_session(action);
                    }
                }
            }
            Reply::Read(request, page) => {
                let notice = self
                    .pager
                    .as_mut()
                    .and_then(|it| it.receive(&request, page));
                self.inform(notice);
            }
            Reply::Chats(session, chats) => {
                let is_wanted = self.reader.as_ref().is_some_and(|it| it.session == session);
                if is_wanted && self.overlay.is_none() {
                    self.offer_chats(chats);
                }
            }
            Reply::Changed(sessions) => {
                self.sessions.refresh();
                if let Some(pager) = &mut self.pager
                    && sessions.is_none_or(|it| it.contains(pager.session()))
                {
                    pager.refresh();
                }
            }
            Reply::Importing(progress) => {
                self.progress = Some(progress).filter(|_| !self.has_imported);
            }
            Reply::Imported { problems } => {
                self.progress = None;
                self.has_imported = true;
                self.has_import_problems |= problems > 0;
            }
            Reply::Edited(row, message) => {
                self.update_row(&row);
                self.sessions.refresh();
                self.inform(Some(message.to_owned()));
            }
            Reply::Failed(message) => self.notice = Some(Notice::Error(message)),
        }
    }

    fn act(&mut self, action: Action) {
        match (action, &mut self.pager) {
            (Action::Quit, _) => self.effects.push(Effect::Quit(None)),
            (Action::Help, _) => self.overlay = Some(Overlay::Help),
            (Action::ChooseAgent, _) => self.offer_agents(),
            (Action::ToggleArchived, _) => {
                self.sessions.change_scope(|it| it.include_archived ^= true);
            }
            (Action::Session(action), _) if self.sessions.is_stale() => {
                self.deferred = Some(action);
            }
            (Action::Session(action), _) => self.act_on_session(action),
            (Action::Select(step), _) => {
                self.sessions.step(step);
                self.follow_selection();
            }
            (_, None) => {}
            (Action::Scroll(step), Some(pager)) => pager.scroll(step),
            (Action::Edge(direction), Some(pager)) => pager.go_to_edge(direction),
            (Action::Seek(direction, mark), Some(pager)) => {
                self.notice = pager.seek(direction, mark).map(Notice::Info);
            }
            (Action::OpenSubagent, Some(pager)) => {
                if !pager.open_subagent() {
                    self.inform(Some(
                        "No subagent is in view. Press s for the next one.".to_owned(),
                    ));
                }
            }
            (Action::ChooseChat, Some(pager)) => {
                self.effects
                    .push(Effect::Run(Job::ListChats(pager.session().clone())));
            }
            (Action::Find, _) => {
                self.overlay = Some(Overlay::Question(Question::Find, Input::default()));
            }
            (Action::ToggleDetails, Some(pager)) => pager.toggle_details(),
            (Action::Back | Action::CloseReader, Some(pager)) => {
                if action == Action::CloseReader || !pager.back() {
                    self.reader = None;
                    self.follow_selection();
                }
            }
        }
    }

    fn act_on_session(&mut self, action: SessionAction) {
        let (Some(row), Some(pager)) = (self.row().cloned(), &self.pager) else {
            return;
        };
        let link = pager.link();
        match action {
            SessionAction::Resume => self.effects.push(Effect::Quit(Some(Choice::Resume(link)))),
            SessionAction::HandOff => {
                let others = ProviderId::built_in()
                    .into_iter()
                    .filter(|it| *it != row.provider && it.takes_handoffs());
                let item = |it: ProviderId| {
                    (
                        it.display_name().to_owned(),
                        Answer::HandOff(link.clone(), it),
                    )
                };
                self.overlay = Some(Overlay::menu("Hand off to", others.map(item).collect(), 0));
            }
            SessionAction::Rename => {
                let title = Input::new(
                    printable(row.title.as_ref().map_or("", Title::as_str)).into_owned(),
                );
                self.overlay = Some(Overlay::Question(Question::Title(row.session), title));
            }
            SessionAction::Pin => self.edit(row.session, Change::Pinned(!row.pinned)),
            SessionAction::Archive => {
                self.edit(row.session, Change::Archived(!row.status.archived));
            }
            SessionAction::CopyId => {
                let id = row.session.id().to_string();
                self.inform(Some(format!("Sent {id} to the terminal's clipboard.")));
                self.effects.push(Effect::Copy(id));
            }
            SessionAction::Read => self.reader = Some(row),
        }
    }

    fn answer(&mut self, answer: Answer) {
        match (answer, &mut self.pager) {
            (Answer::HandOff(link, provider), _) => {
                self.effects
                    .push(Effect::Quit(Some(Choice::HandOff(link, provider))));
            }
            (Answer::Providers(providers), _) => {
                self.sessions.change_scope(|it| it.providers = providers);
            }
            (Answer::Title(session, title), _) => self.edit(session, Change::Title(title)),
            (Answer::Chat(chat), Some(pager)) => pager.open(chat),
            (Answer::Find(text), Some(pager)) => pager.find(&text),
            (Answer::Nothing, _) | (_, None) => {}
        }
    }

    fn edit(&mut self, session: SessionUri, change: Change) {
        self.effects.push(Effect::Run(Job::Edit(session, change)));
    }

    /// Shows a change at once, and also in a reader whose session has left the list.
    fn update_row(&mut self, row: &SessionRow) {
        let listed = self.sessions.entries.iter_mut().map(|it| &mut it.row);
        for old in listed
            .chain(&mut self.reader)
            .filter(|it| it.session == row.session)
        {
            old.clone_from(row);
        }
    }

    fn offer_agents(&mut self) {
        let agents = ProviderId::built_in();
        let is_shown = |it: &ProviderId| self.sessions.scope().providers.contains(it);
        let selected = agents.iter().position(is_shown).map_or(0, |at| at + 1);
        let all = ("All agents".to_owned(), Answer::Providers(Vec::new()));
        let item = |it: ProviderId| (it.display_name().to_owned(), Answer::Providers(vec![it]));
        let items = [all].into_iter().chain(agents.into_iter().map(item));
        self.overlay = Some(Overlay::menu("Show sessions of", items.collect(), selected));
    }

    fn offer_chats(&mut self, chats: Vec<ChatInfo>) {
        let current = self.pager.as_ref().map(Pager::chat);
        let selected = chats.iter().position(|it| Some(&it.id) == current);
        let item = |chat: ChatInfo| {
            let title = chat.title.as_ref().map_or(chat.id.short(), Title::as_str);
            let label = match &chat.id {
                id if id.is_default() => "Main chat".to_owned(),
                id if id.is_subagent() => format!("Subagent: {title}"),
                _ => format!("Chat: {title}"),
            };
            (label, Answer::Chat(chat.id))
        };
        let items = chats.into_iter().map(item).collect();
        self.overlay = Some(Overlay::menu("Chats", items, selected.unwrap_or(0)));
    }

    fn apply_search(&mut self) {
        // A space at the end is kept, since it says that the last word is complete.
        let typed = self.search.value().trim_start();
        // One letter starts a word in nearly every session, which makes it the slowest search.
        let before = typed.strip_suffix(|c: char| c.is_ascii_alphanumeric());
        let words = before.filter(|it| it.is_empty() || it.ends_with(' '));
        let words = words.unwrap_or(typed).to_owned();
        self.sessions.change_scope(|it| it.words = words);
    }

    /// Points the pager at the selected session. An open reader keeps its session.
    fn follow_selection(&mut self) {
        let selected = self.sessions.current();
        if self.reader.is_none()
            && self.pager.as_ref().map(Pager::session) != selected.map(|it| &it.row.session)
        {
            self.pager = selected.map(Pager::new);
            self.resize_pager(self.pager_size.0, self.pager_size.1);
        }
    }

    fn inform(&mut self, message: Option<String>) {
        if let Some(message) = message {
            self.notice = Some(Notice::Info(message));
        }
    }
}
