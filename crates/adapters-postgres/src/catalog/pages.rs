//! Builds the statements that find a page of the list.

use chatalog_domain::{Cursor, ListFilter, ListQuery, SessionUri, Timestamp};
use sea_query::{Expr, ExprTrait, Order, Query, SelectStatement};

use super::entries::COLUMNS;
use super::filters::{conditions, conditions_with, earliest, is_among, terms};
use crate::codec::Result;
use crate::connection::Statement;

/// The statements to run, in order. The page is a prefix of their concatenated rows.
pub(super) fn page(query: &ListQuery) -> Result<Vec<Statement>> {
    let Some(latest) = query.latest_plausible else {
        return Ok(vec![newest_first(query, None)?]);
    };
    // Sessions that a wrong clock has dated in the future come last.
    let is_in_future = query
        .after
        .as_ref()
        .is_some_and(|it| it.position().0 > latest);
    let mut future = query.clone();
    future.after.take_if(|_| !is_in_future);
    let after_latest = Timestamp::from_millis(latest.as_millis() + 1);
    future.filter.modified_since = query.filter.modified_since.max(Some(after_latest));
    let plausible = (!is_in_future).then(|| newest_first(query, Some(latest.as_millis())));
    plausible
        .into_iter()
        .chain([newest_first(&future, None)])
        .collect()
}

pub(super) fn among(sessions: &[SessionUri], filter: &ListFilter) -> Result<Statement> {
    Statement::new(select_entries().cond_where(conditions(filter).add(is_among(sessions))))
}

fn select_entries() -> SelectStatement {
    Query::select()
        .expr(Expr::cust(COLUMNS))
        .from("sessions")
        .take()
}

/// Walks an index in list order, from the cursor or else from the time `latest`.
fn newest_first(query: &ListQuery, latest: Option<i64>) -> Result<Statement> {
    let mut select = select_entries();
    let mut terms = terms(&query.filter);
    let mut table = "sessions";
    if !terms.is_empty() {
        table = "session_terms";
        let same = Expr::col((table, "session_uri")).equals(("sessions", "session_uri"));
        select
            .inner_join(table, same)
            .and_where(Expr::col((table, "term")).eq(terms.remove(0)));
    }
    let position = ["modified_time", "session_uri"].map(|it| Expr::col((table, it)));
    let modified = || position[0].clone();
    let start = match query.after.as_ref().map(Cursor::position) {
        Some((time, last)) => {
            let cursor = Expr::tuple([Expr::val(time.as_millis()), Expr::val(last.to_string())]);
            Some(Expr::tuple(position.clone()).lt(cursor))
        }
        None => latest.map(|time| modified().lte(time)),
    };
    if let Some(limit) = query.limit.and_then(|limit| i64::try_from(limit).ok()) {
        select.limit(limit.cast_unsigned());
    }
    select
        .cond_where(conditions_with(&query.filter, terms))
        .and_where_option(start)
        .and_where_option(earliest(&query.filter).map(|time| modified().gte(time.as_millis())))
        .order_by((table, "modified_time"), Order::Desc)
        .order_by((table, "session_uri"), Order::Desc);
    Statement::new(&select)
}
