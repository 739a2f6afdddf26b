//! The tools that change nothing.

use std::sync::atomic::Ordering::Relaxed;

use chatalog_domain::search::SearchQuery;
use chatalog_domain::tools::{
    ContextWindow, Filters, GetSessionContext, InvalidArgument, ListSessions, RowPage,
    SearchSessions, SessionContext, fit_row,
};
use chatalog_domain::{
    Cursor, InvalidValue, ListFilter, ListQuery, SessionPage, SessionRow, SessionUri,
};
use serde::Serialize;
use serde_json::json;

use super::{Outcome, Refusal, ToolServices, Tools};
use crate::{DataProblem, Error, Result, SearchResults};

/// How many rows are read at once when filtering by an exact folder.
const SCANNED_ROWS: usize = 256;

/// How many of a search's problems are given. The rest are counted.
const SHOWN_PROBLEMS: usize = 3;

const WIDEN_WORDS: &str = "No session has all these words. Try fewer or other words, without \
    quotes, or end a word with * to match its start.";
const WIDEN_SCOPE: &str = " Set `everything` to search tool output and reasoning too.";
const WIDEN_FILTERS: &str = "No session passes the filters and has all these words. Leave out \
    `workspace` and the other filters, try fewer words, or end a word with * to match its start.";

/// The fields of a list or search result besides its sessions.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Notes {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<DataProblem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more_problems: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    /// Whether there may be sessions that are not imported yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    importing: bool,
}

impl Tools {
    pub(super) async fn list_sessions(&self, args: ListSessions, filters: Filters) -> Outcome {
        let notes = self.notes();
        let mut found = SessionPage::default();
        if let Some(reference) = &args.session {
            match self.services.listing.resolve(reference).await {
                Ok(link) => found.sessions.extend(self.row(link.session()).await?),
                Err(error)
                    if error.is_missing_session() || matches!(error, Error::InvalidId(_)) => {}
                Err(error) => return Err(error.into()),
            }
        } else if let Some(filter) = filters.into_filter(self.services.clock.now()) {
            found = self.page(args, filter).await?;
        }
        let rows = &found.sessions;
        let cursor_after = |index: usize| match rows.get(index + 1) {
            Some(_) => Some(cursor_after(&rows[index]).to_string()),
            None => found.next_cursor.as_ref().map(Cursor::to_string),
        };
        compact(RowPage::new(rows, cursor_after, notes, self.max_bytes))
    }

    pub(super) async fn search_sessions(&self, args: SearchSessions, filters: Filters) -> Outcome {
        let mut notes = self.notes();
        let skipped = args.skipped();
        let end = skipped + args.limit();
        // Ask for one extra session, to learn whether there is a next page.
        let mut query = SearchQuery::new(&args.query).limit(end + 1);
        if args.everything {
            query = query.everything();
        }
        if args.regex {
            query = query.regex();
        }
        query
            .terms()
            .and(query.scan())
            .map_err(|rule| InvalidArgument::new("query", rule))?;
        let mut found = SearchResults::default();
        let mut hint = WIDEN_FILTERS;
        if let Some(mut filter) = filters.into_filter(self.services.clock.now()) {
            filter.workspace = args.workspace.map(|it| it.0);
            if filter == ListFilter::default() {
                hint = WIDEN_WORDS;
            }
            query.filter = filter;
            found = self.services.search.search(query).await?;
        }

        let total = found.sessions.len();
        let is_widest = args.everything || args.regex;
        let scope = if is_widest { "" } else { WIDEN_SCOPE };
        notes.hint = (total == 0).then(|| [hint, scope].concat());
        notes.more_problems =
            (found.problems.len().checked_sub(SHOWN_PROBLEMS)).filter(|it| *it > 0);
        notes.problems = found.problems.into_iter().take(SHOWN_PROBLEMS).collect();
        let page = skipped..end.min(total);
        let hits = found.sessions.get(page).unwrap_or_default();
        let cursor_after = |index: usize| {
            let given = skipped + index + 1;
            (given < total).then(|| given.to_string())
        };
        compact(RowPage::new(hits, cursor_after, notes, self.max_bytes))
    }

    pub(super) async fn get_current_session(&self) -> Outcome {
        let link = self.caller.as_ref().ok_or(Refusal::NoCaller)?.link();
        match self.row(link.session()).await? {
            Some(mut row) => {
                row.open_link = link;
                compact(fit_row(&row, self.max_bytes))
            }
            None => Ok(json!({"session": link.session(), "openLink": link}).to_string()),
        }
    }

    pub(super) async fn get_session_context(&self, args: GetSessionContext) -> Outcome {
        let link = self.services.listing.resolve(&args.session.0.0).await?;
        let handle = self.services.handles.chat(&link);
        let ToolServices { store, chats, .. } = &*self.services;
        let chat = &handle.chat;
        store.before_read(&chat.session).await;
        let mut end = args.end();
        let mut later = 0;
        let mut turn_not_found = false;
        if let (None, Some(turn)) = (end, link.turn()) {
            let storage = store.storage(chat).await?;
            match chats.position(chat, &storage, turn).await {
                Ok(position) => {
                    let (last, _) = chats.window(chat, 1, u32::MAX).await?;
                    (end, later) = (Some(position + 1), last.saturating_sub(position));
                }
                // A link can refer to a turn that has since been rewound.
                Err(crate::Error::TurnNotFound { .. }) => turn_not_found = true,
                Err(error) => return Err(error.into()),
            }
        }
        let end = end.unwrap_or(u32::MAX);
        let (earlier, chat) = chats.window(chat, args.limit(), end).await?;
        let window = ContextWindow {
            turns: chat.all_turns().collect(),
            earlier: earlier as usize,
            later: later as usize,
            turn_not_found,
            offset: args.offset.map(|it| it as usize),
        };
        let last = window.earlier + window.turns.len();
        if args.turn().is_some_and(|turn| turn as usize > last) {
            return Err(InvalidArgument::new("turn", format!("the chat has {last} turns")).into());
        }
        let context = SessionContext::new(handle.link(), args.detail, &window, self.max_bytes);
        compact(Ok(context))
    }

    fn notes(&self) -> Notes {
        Notes {
            importing: self.is_importing.load(Relaxed),
            ..Notes::default()
        }
    }

    async fn row(&self, session: &SessionUri) -> Result<Option<SessionRow>> {
        Ok(match self.services.store.find_entry(session).await? {
            Some(entry) => Some(self.services.listing.row(entry).await),
            None => None,
        })
    }

    /// Reads a page of the sessions in exactly the requested folder. The catalog's filter includes
    /// subfolders, so this may read several catalog pages.
    async fn page(&self, args: ListSessions, filter: ListFilter) -> Result<SessionPage> {
        let limit = args.limit();
        let folder = args.workspace.map(|it| it.0);
        let is_wanted =
            |row: &SessionRow| (folder.iter()).all(|it| row.working_directories.contains(it));
        let mut query = ListQuery::new().limit(limit);
        (query.filter, query.after) = (filter, args.cursor.map(|it| it.0));
        query.filter.include_archived |= args.include_archived;
        query.filter.workspace.clone_from(&folder);
        if folder.is_none() {
            return self.services.search.list(query).await;
        }

        let mut page = SessionPage::default();
        // Collect one extra row, to learn whether there is a next page.
        while page.sessions.len() <= limit {
            let scan = query.clone().limit(SCANNED_ROWS);
            let next = self.services.search.list(scan).await?;
            (page.sessions).extend(next.sessions.into_iter().filter(is_wanted));
            query.after = next.next_cursor;
            if query.after.is_none() {
                break;
            }
        }
        if page.sessions.len() > limit {
            page.sessions.truncate(limit);
            page.next_cursor = page.sessions.last().map(cursor_after);
        }
        Ok(page)
    }
}

fn cursor_after(row: &SessionRow) -> Cursor {
    Cursor::new(row.modified_at, row.session.clone())
}

fn compact(result: serde_json::Result<impl Serialize>) -> Outcome {
    let json = result.and_then(|it| serde_json::to_string(&it));
    Ok(json.map_err(|cause| Error::from(InvalidValue::new(cause.to_string())))?)
}
