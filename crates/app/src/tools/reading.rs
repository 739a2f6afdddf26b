//! The tools that change nothing.

use std::sync::atomic::Ordering::Relaxed;

use chatalog_domain::search::SearchQuery;
use chatalog_domain::tools::{
    Filters, GetSessionContext, InvalidArgument, ListSessions, SearchSessions, SessionContext,
    parse_reference,
};
use chatalog_domain::{
    Chat, Cursor, InvalidValue, ListFilter, ListQuery, SessionPage, SessionRow, SessionUri,
};
use chatalog_ports::TurnScope;
use serde::Serialize;
use serde_json::json;

use super::{Outcome, Refusal, Tools};
use crate::{ChatHandle, Error, Result, SearchResults};

/// How many rows are looked through at once for those of one folder.
const SCANNED_ROWS: usize = 256;

/// Sessions, and whether there may be more that are not imported yet.
#[derive(Serialize)]
struct Found<T> {
    #[serde(flatten)]
    found: T,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    importing: bool,
}

impl Tools {
    pub(super) async fn list_sessions(&self, args: ListSessions, filters: Filters) -> Outcome {
        let importing = self.is_importing.load(Relaxed);
        let mut found = SessionPage::default();
        if let Some(reference) = &args.session {
            if let Ok(link) = parse_reference(reference) {
                let link = self.app.follow(link).await?;
                found.sessions.extend(self.row(link.session()).await?);
            }
        } else if let Some(filter) = filters.into_filter() {
            found = self.page(args, filter).await?;
        }
        compact(&Found { found, importing })
    }

    pub(super) async fn search_sessions(&self, args: SearchSessions, filters: Filters) -> Outcome {
        let importing = self.is_importing.load(Relaxed);
        let mut query = SearchQuery::new(&args.query).limit(args.limit());
        (query.terms()).map_err(|rule| InvalidArgument::new("query", rule))?;
        let mut found = SearchResults::default();
        if let Some(mut filter) = filters.into_filter() {
            filter.workspace = args.workspace.map(|it| it.0);
            query.filter = filter;
            found = self.app.search(query).await?;
        }
        compact(&Found { found, importing })
    }

    pub(super) async fn get_current_session(&self) -> Outcome {
        let link = self.caller.as_ref().ok_or(Refusal::NoCaller)?.link();
        match self.row(link.session()).await? {
            Some(mut row) => {
                row.open_link = link;
                compact(&row)
            }
            None => compact(&json!({"session": link.session(), "openLink": link})),
        }
    }

    pub(super) async fn get_session_context(&self, args: GetSessionContext) -> Outcome {
        let handle = self.chat(&args.session.0).await?;
        self.app.opening(&handle.session.uri).await;
        let (earlier, chat) = self.window(&handle, args.limit(), args.end()).await?;
        let turns: Vec<_> = chat.all_turns().collect();
        let context = SessionContext::new(handle.link(), args.detail, earlier as usize, &turns);
        compact(&context)
    }

    /// A chat with only its last `limit` turns below the position `before`, and how many turns
    /// precede those.
    pub(super) async fn window(
        &self,
        chat: &ChatHandle,
        limit: u32,
        before: u32,
    ) -> Result<(u32, Chat)> {
        let (storage, scope) = (chat.storage().await?, TurnScope::Last { limit, before });
        let stored = self.app.read_chat(&storage, scope).await?;
        let earlier = stored.turns.first().and_then(|it| it.position).unwrap_or(0);
        let turns = stored.turns.into_iter().map(|it| it.turn).collect();
        Ok((
            earlier,
            Chat::at(self.app.ports.clock.now(), stored.record, turns),
        ))
    }

    async fn row(&self, session: &SessionUri) -> Result<Option<SessionRow>> {
        Ok(match self.app.ports.catalog.entry(session).await? {
            Some(entry) => Some(self.app.row_of(entry).await.0),
            None => None,
        })
    }

    /// The catalog's filter takes in subfolders, so this may need several of its pages.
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
            return self.app.list(query).await;
        }

        let mut page = SessionPage::default();
        // One row more tells whether there is a next page.
        while page.sessions.len() <= limit {
            let next = self.app.list(query.clone().limit(SCANNED_ROWS)).await?;
            (page.sessions).extend(next.sessions.into_iter().filter(is_wanted));
            query.after = next.next_cursor;
            if query.after.is_none() {
                break;
            }
        }
        if page.sessions.len() > limit {
            page.sessions.truncate(limit);
            let last = page.sessions.last();
            page.next_cursor = last.map(|it| Cursor::new(it.modified_at, it.session.clone()));
        }
        Ok(page)
    }
}

fn compact(result: &impl Serialize) -> Outcome {
    let unwritable = |cause: serde_json::Error| Error::from(InvalidValue::new(cause.to_string()));
    Ok(serde_json::to_string(result).map_err(unwritable)?)
}
