//! Builds the statements that find a page of the list without scanning the sessions outside it.

use chatalog_domain::{
    Cursor, FlagFilters, FolderUri, ListFilter, ListQuery, NameFilters, ProviderId, Timestamp,
};
use sea_query::{Cond, Expr, ExprTrait, JoinType, Order, Query, SelectStatement};

use super::columns::{Column, Table, select_entries, session};

/// The statements to run, in order. The page is a prefix of their concatenated rows.
pub(super) fn page_statements(query: &ListQuery) -> Vec<SelectStatement> {
    let Some(latest) = query.latest_plausible else {
        return newest_first(query);
    };
    let future_start = Timestamp::from_millis(latest.as_millis() + 1);
    let mut future = query.clone();
    future.filter.modified_since = query.filter.modified_since.max(Some(future_start));
    future.after.take_if(|it| it.position().0 <= latest);
    if future.after.is_some() {
        return newest_first(&future);
    }
    let mut statements = newest_first(query);
    for select in &mut statements {
        // The `+` keeps the query planner from starting at this bound instead of at the cursor.
        let is_plausible = "+sessions_v2.modified_time <= ?";
        select.and_where(Expr::cust_with_values(is_plausible, [latest.as_millis()]));
    }
    statements.extend(newest_first(&future));
    statements
}

fn newest_first(query: &ListQuery) -> Vec<SelectStatement> {
    let cursor = query.after.as_ref().map(Cursor::position);
    match query.filter.created_before {
        // A scan from the newest session would visit every session that began after `time`.
        Some(time) if cursor.is_none_or(|(modified, _)| modified > time) => {
            let spanning = sessions_spanning(query, time);
            vec![spanning, index_scan(query, Some(time))]
        }
        _ => vec![index_scan(query, None)],
    }
}

/// Scans an index in list order, starting at the modification time `latest`, or else at the cursor.
fn index_scan(query: &ListQuery, latest: Option<Timestamp>) -> SelectStatement {
    let mut select = select_entries();
    let mut terms = terms(&query.filter);
    let table = if let Some((table, has_term)) = terms.next() {
        let same = session(Column::SessionUri).equals((table, Column::SessionUri));
        select
            .from(table)
            .cross_join(Table::Sessions)
            .and_where(same)
            .and_where(has_term);
        select.cond_where(has_terms(terms));
        table
    } else {
        select.from(Table::Sessions);
        Table::Sessions
    };
    let modified = || Expr::col((table, Column::ModifiedTime));

    let latest = latest.map(|time| modified().lte(time.as_millis()));
    select
        .and_where_option(earliest(&query.filter).map(|time| modified().gte(time.as_millis())))
        .and_where_option(latest.or_else(|| is_after_cursor(query, table)));
    in_list_order(select, query, table)
}

/// Selects the sessions that began by `time` and were modified later. A session whose duration has
/// `n` digits was modified within 10^n ms of `time`, so each `n` needs only a short index range.
fn sessions_spanning(query: &ListQuery, time: Timestamp) -> SelectStatement {
    let time = time.as_millis();
    let spans = (1..=15).map(|digits| (i64::from(digits), time + 10_i64.pow(digits)));
    // The alias `near` keeps the query planner from choosing a filter's index instead.
    let is_near = "length(near.modified_time - near.start_time) = spans.column1
        AND near.modified_time > ? AND near.modified_time < spans.column2 AND near.start_time <= ?";

    let mut select = select_entries();
    select
        .from_values(spans, "spans")
        .join_as(JoinType::CrossJoin, Table::Sessions, "near", Cond::all())
        .cross_join(Table::Sessions)
        .and_where(Expr::cust_with_values(is_near, [time, time]))
        .and_where(session(Column::Id).equals(("near", Column::Id)))
        .cond_where(has_terms(terms(&query.filter)))
        .and_where_option(is_after_cursor(query, Table::Sessions));
    in_list_order(select, query, Table::Sessions)
}

fn in_list_order(mut select: SelectStatement, query: &ListQuery, table: Table) -> SelectStatement {
    if let Some(limit) = query.limit.and_then(|limit| i64::try_from(limit).ok()) {
        select.limit(limit.cast_unsigned());
    }
    select
        .cond_where(conditions(&query.filter))
        .order_by((table, Column::ModifiedTime), Order::Desc)
        .order_by((table, Column::SessionUri), Order::Desc);
    select
}

fn is_after_cursor(query: &ListQuery, table: Table) -> Option<Expr> {
    let (time, last) = query.after.as_ref()?.position();
    let cursor = Expr::tuple([Expr::val(time.as_millis()), Expr::val(last.to_string())]);
    let position = [Column::ModifiedTime, Column::SessionUri].map(|it| Expr::col((table, it)));
    Some(Expr::tuple(position).lt(cursor))
}

/// The filters that have a table of their own, each with the condition on that table.
pub(super) fn terms(filter: &ListFilter) -> impl Iterator<Item = (Table, Expr)> {
    let folder = filter
        .workspace
        .iter()
        .flat_map(|it| it.ancestors().take(1));
    let folder = folder.map(|it| {
        (
            Table::Folders,
            Expr::col((Table::Folders, Column::Folder)).eq(it),
        )
    });
    let values = filter.terms();
    values
        .map(|it| {
            (
                Table::Values,
                Expr::col((Table::Values, Column::Term)).eq(it),
            )
        })
        .chain(folder)
}

/// These filters as lookups, for a statement that does not scan their tables.
pub(super) fn has_terms(terms: impl Iterator<Item = (Table, Expr)>) -> Cond {
    let exists = |(table, has_term)| {
        let same = |column| Expr::col((table, column)).equals((Table::Sessions, column));
        let mut select = Query::select();
        select.expr(Expr::cust("1")).from(table).and_where(has_term);
        Expr::exists(
            select
                .and_where(same(Column::ModifiedTime))
                .and_where(same(Column::SessionUri))
                .take(),
        )
    };
    terms.map(exists).fold(Cond::all(), Cond::add)
}

/// The lower bound on the modification time. No session is modified before it begins, so
/// `created_after` is a bound too.
fn earliest(filter: &ListFilter) -> Option<Timestamp> {
    filter.modified_since.max(filter.created_after)
}

/// All filters except the [`terms`]. Flags are tested without `= 1`, because SQLite uses a partial
/// index only if the condition is written as in the index.
pub(super) fn conditions(filter: &ListFilter) -> Cond {
    // Without `..`, so that a new flag does not compile until it has a condition.
    let FlagFilters {
        with_changes,
        unread,
        with_pull_request,
        pinned: _is_a_term,
    } = filter.flags;
    let flag = |wanted: bool, column| wanted.then(|| session(column));
    let started = || session(Column::StartTime);
    let modified = || session(Column::ModifiedTime);
    let providers = filter.providers.iter().map(ProviderId::as_str);
    let statuses = filter.statuses.iter().map(|it| match it.activity() {
        Some(activity) => session(Column::Activity).eq(activity.name()),
        None => session(Column::Archived),
    });
    Cond::all()
        .add(session(Column::Excluded).not())
        .add(has_names(&filter.names))
        .add_option(filter.sessions.as_ref().map(|it| {
            let sql = "sessions_v2.session_uri IN (SELECT value FROM json_each(?))";
            Expr::cust_with_values(sql, [serde_json::json!(it).to_string()])
        }))
        .add_option(flag(!filter.include_archived, Column::Archived).map(ExprTrait::not))
        .add_option(flag(unread, Column::Unread))
        .add_option(flag(with_changes, Column::HasChanges))
        .add_option(flag(with_pull_request, Column::HasPullRequest))
        .add_option((providers.len() > 0).then(|| session(Column::Provider).is_in(providers)))
        .add_option((statuses.len() > 0).then(|| statuses.fold(Cond::any(), Cond::add)))
        .add_option(earliest(filter).map(|time| modified().gte(time.as_millis())))
        .add_option((filter.created_after).map(|time| started().gte(time.as_millis())))
        .add_option((filter.created_before).map(|time| started().lte(time.as_millis())))
}

/// These filters have no index, so rows are read in list order until the page is full.
fn has_names(names: &NameFilters) -> Cond {
    let NameFilters {
        project,
        branch,
        model,
        machine,
    } = names;
    let is =
        |path: &str, name: &String| Expr::cust_with_values(format!("{} = ?", member(path)), [name]);
    let is_project = |name: &String| {
        let folder = FolderUri::parse(&format!("/{name}"))
            .ok()
            .filter(|it| it.name() == *name);
        let ends_with = folder.as_ref().map(|folder| {
            let sql = format!(
                "substr(rtrim({}, '/'), -length(?)) = ?",
                member("workingDirectories[0]")
            );
            Expr::cust_with_values(sql, [folder.as_str().trim_start_matches("file://"); 2])
        });
        Cond::any()
            .add(is("project.displayName", name))
            .add_option(ends_with)
    };
    Cond::all()
        .add_option(project.as_ref().map(is_project))
        .add_option(branch.as_ref().map(|it| is("git.branch", it)))
        .add_option(model.as_ref().map(|it| {
            let sql = format!(
                "EXISTS (SELECT 1 FROM json_each({}) WHERE instr(lower(value), lower(?)))",
                member("models")
            );
            Expr::cust_with_values(sql, [it])
        }))
        .add_option(machine.as_ref().map(|it| is("machine", it)))
}

/// A member of the payload. The check keeps one damaged payload from failing the list.
fn member(path: &str) -> String {
    format!("iif(json_valid(sessions_v2.payload), sessions_v2.payload ->> '$.data.{path}', NULL)")
}
