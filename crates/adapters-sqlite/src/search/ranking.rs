//! Ranks sessions. Each term is a separate query, so the terms may match in different documents.

use std::collections::HashMap;

use chatalog_domain::search::Term;
use chatalog_ports::{DocumentId, Ranked};
use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::codec::{parse, text};
use rusqlite::Connection;

/// How much more a match in a title counts than one in the turns.
const TITLE_WEIGHT: f64 = 3.0;

/// Up to this many matches, scoring them all takes only a few milliseconds.
const ALWAYS_SCORED: u32 = 4096;

/// The BM25 score of a term that most documents contain: almost zero, however often it occurs.
const COMMON_TERM_SCORE: f64 = 1e-6;

/// A session that matches every term so far.
#[derive(Default)]
struct Candidate {
    modified_time: i64,
    /// The BM25 score and id of its best document for each term.
    best: Vec<(f64, i64)>,
}

pub(super) fn rank(index: &Connection, terms: &[Term]) -> Result<Vec<Ranked>> {
    let mut select = index.prepare(
        "SELECT session_uri, modified_time, coalesce(?3, -bm25(words)) * iif(is_title, ?2, 1), id
         FROM words CROSS JOIN documents ON id = words.rowid WHERE words MATCH ?1",
    )?;
    let mut candidates = HashMap::<String, Candidate>::new();
    for (at, term) in terms.iter().enumerate() {
        let expression = expression(term);
        let fixed_score = is_common_term(index, &expression)?.then_some(COMMON_TERM_SCORE);
        let mut rows = select.query((expression, TITLE_WEIGHT, fixed_score))?;
        while let Some(row) = rows.next()? {
            let candidate = match at {
                0 => Some(candidates.entry(text(row, 0)?.to_owned()).or_default()),
                _ => candidates.get_mut(text(row, 0)?),
            };
            let (Some(candidate), (score, id)) = (candidate, (row.get(2)?, row.get(3)?)) else {
                continue;
            };
            candidate.modified_time = row.get(1)?;
            match candidate.best.get_mut(at) {
                Some(best) if best.0 < score => *best = (score, id),
                Some(_) => {}
                None => candidate.best.push((score, id)),
            }
        }
        candidates.retain(|_, candidate| candidate.best.len() > at);
    }

    let score =
        |(uri, it): (String, Candidate)| (it.best.iter().map(|best| best.0).sum::<f64>(), uri, it);
    let mut scored: Vec<_> = candidates.into_iter().map(score).collect();
    scored.sort_unstable_by(|a, b| {
        b.0.total_cmp(&a.0)
            .then_with(|| (b.2.modified_time, &b.1).cmp(&(a.2.modified_time, &a.1)))
    });
    let ranked = |(_, uri, candidate): (f64, String, Candidate)| {
        let mut ids: Vec<_> = candidate.best.into_iter().map(|(_, id)| id).collect();
        ids.sort_unstable();
        ids.dedup();
        Ok(Ranked {
            session: parse("a session's URI", &uri)?,
            documents: ids.into_iter().map(DocumentId).collect(),
        })
    };
    scored.into_iter().map(ranked).collect()
}

pub(super) fn present(index: &Connection, terms: Vec<Term>) -> Result<Vec<Term>> {
    let sql = "SELECT 1 FROM words CROSS JOIN documents ON id = words.rowid WHERE words MATCH ?";
    let (mut select, mut present) = (index.prepare(sql)?, Vec::new());
    for term in terms {
        if select.exists([expression(&term)])? {
            present.push(term);
        }
    }
    Ok(present)
}

/// Whether the index is large and most of its documents match. Scoring such a term would dominate
/// the search time and barely change the ranking.
fn is_common_term(index: &Connection, expression: &str) -> Result<bool> {
    let sql = "SELECT iif(matches > ?2, matches * 2 > (SELECT count(*) FROM documents), 0)
               FROM (SELECT count(*) AS matches FROM words WHERE words MATCH ?1)";
    let mut select = index.prepare_cached(sql)?;
    Ok(select.query_one((expression, ALWAYS_SCORED), |row| row.get(0))?)
}

/// The FTS5 query for a term. Quoting disables operators, and the words contain no quotes.
fn expression(term: &Term) -> String {
    let wildcard = if term.is_prefix { "*" } else { "" };
    let quote = |words: &Vec<String>| format!("\"{}\"{wildcard}", words.join(" "));
    let phrases: Vec<_> = term.phrases.iter().map(quote).collect();
    phrases.join(" OR ")
}

#[cfg(test)]
mod tests {
    use chatalog_domain::search::SearchQuery;

    use super::*;

    /// The top result. The first session is the newest, and the ninth has its words twice.
    fn best(sessions: u32, query: &str) -> String {
        let index = super::super::SCHEMA.create_in_memory().unwrap();
        let fill = format!(
            "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < {sessions})
             INSERT INTO documents SELECT i, 'a:/' || i, -i, 0, 0 FROM n;
             INSERT INTO words (rowid, text)
             SELECT id, iif(id = 9, 'the the cart cart', iif(id < 9, 'the cart a b', 'the a b c'))
             FROM documents"
        );
        index.execute_batch(&fill).unwrap();
        let ranked = rank(&index, &SearchQuery::new(query).terms().unwrap()).unwrap();
        ranked[0].session.to_string()
    }

    #[test]
    fn scoring_is_skipped_only_for_a_common_term_in_a_large_index() {
        assert_eq!(best(ALWAYS_SCORED, "the"), "a:/9");
        assert_eq!(best(ALWAYS_SCORED + 1, "the"), "a:/1");
        assert_eq!(best(ALWAYS_SCORED + 1, "the cart"), "a:/9");
    }
}
