//! The sessions to offer: those that match the words, or else the pinned and the recent ones.

use std::collections::HashSet;

use chatalog::{Chatalog, ListQuery, Result, SearchQuery};

use crate::messages::{Entry, Listing, Replies, Reply};

pub(crate) async fn entries(
    store: &Chatalog,
    filter: &ListQuery,
    Listing { scope, limit, .. }: &Listing,
    replies: &Replies,
) -> Result<Vec<Entry>> {
    let providers = scope.providers.iter().cloned();
    let mut query = providers
        .fold(filter.clone(), ListQuery::provider)
        .limit(*limit);
    if scope.include_archived {
        query = query.include_archived();
    }
    if scope.words.is_empty() {
        let mut rows = store.list(query.clone().pinned()).await?.sessions;
        rows.extend(store.list(query).await?.sessions);
        let mut seen = HashSet::new();
        rows.retain(|row| seen.insert(row.session.clone()));
        let entry = |row| Entry {
            row,
            matches: Vec::new(),
        };
        return Ok(rows.into_iter().take(*limit).map(entry).collect());
    }
    let search = SearchQuery::new(&scope.words).as_typed();
    let found = store.search(search.filter(query).limit(*limit)).await?;
    for problem in found.problems {
        replies.send(Reply::Failed(problem.to_string()));
    }
    let hits = found.sessions.into_iter();
    Ok(hits
        .map(|hit| Entry {
            row: hit.row,
            matches: hit.matches,
        })
        .collect())
}
