//! Ranks sessions. Each term is looked up by itself, so the terms may match in different documents.

use chatalog_domain::search::Term;
use chatalog_ports::{DocumentId, Ranked, WantedHits};
use sea_query::{Expr, ExprTrait, Order, Query};

use super::words;
use crate::catalog::filters::conditions;
use crate::codec::{Result, bigint, parse, to_json};
use crate::connection::{Connection, Statement, get};

/// The phrases in `$1`, as rows of the term's number, the `query` and the `phrase`. A rank is
/// taken of `any_word`, since that of `query` would depend on positions.
const PHRASES: &str =
    "SELECT (it ->> 0)::bigint AS term, (it ->> 1)::tsquery AS query, it ->> 2 AS phrase,
                           replace(it ->> 1, '&', '|')::tsquery AS any_word
                       FROM json_array_elements($1::text::json) AS it";
const MATCHES: &str = "words @@ query AND (phrase = '' OR strpos(text, phrase) > 0)";
/// How much more a match in a title counts than one in the turns.
const TITLE_WEIGHT: u8 = 3;

fn phrases(terms: &[Term]) -> Result<String> {
    let mut rows = Vec::new();
    for (number, term) in terms.iter().enumerate() {
        let phrases = term
            .phrases
            .iter()
            .map(|it| words::phrase(it, term.is_prefix));
        rows.extend(phrases.map(|it| (number, it.query, it.text)));
    }
    to_json(&rows)
}

fn statement(terms: &[Term], wanted: Option<&WantedHits>) -> Result<Statement> {
    // `OFFSET 0` makes the server parse each query once, instead of for each row.
    let best = format!(
        "(SELECT DISTINCT ON (session_uri, term) session_uri, modified_time, id,
              ts_rank(words, any_word)::float8 * CASE WHEN is_title THEN {TITLE_WEIGHT} ELSE 1 END AS score
          FROM ({PHRASES} OFFSET 0) AS phrases JOIN search_segments ON {MATCHES} JOIN search_documents ON id = document
          ORDER BY session_uri, term, score DESC, id) AS best"
    );
    let scored = format!(
        "best.session_uri, array_agg(DISTINCT id) AS documents, sum(score) AS score, max(best.modified_time) AS time
         FROM {best} GROUP BY 1 HAVING count(*) = {}",
        terms.len()
    );
    let mut select = Query::select();
    let scored = Query::select()
        .expr(Expr::cust_with_values(scored, [phrases(terms)?]))
        .take();
    select
        .columns([("scored", "session_uri"), ("scored", "documents")])
        .from_subquery(scored, "scored");
    for column in ["score", "time", "session_uri"] {
        select.order_by(("scored", column), Order::Desc);
    }
    if let Some(WantedHits { filter, limit }) = wanted {
        let same = Expr::col(("sessions", "session_uri")).equals(("scored", "session_uri"));
        select
            .inner_join("sessions", same)
            .cond_where(conditions(filter))
            .limit(bigint(*limit).cast_unsigned());
    }
    Statement::new(&select)
}

pub(super) async fn rank(
    connection: &Connection,
    terms: &[Term],
    wanted: Option<&WantedHits>,
) -> Result<Vec<Ranked>> {
    let ranked = |row| {
        Ok(Ranked {
            session: parse(&get::<String>(row, 0)?)?,
            documents: get::<Vec<i64>>(row, 1)?
                .into_iter()
                .map(DocumentId)
                .collect(),
        })
    };
    connection
        .query_built(statement(terms, wanted)?)
        .await?
        .iter()
        .map(ranked)
        .collect()
}

pub(super) async fn present(connection: &Connection, terms: Vec<Term>) -> Result<Vec<Term>> {
    let sql = format!(
        "SELECT term FROM ({PHRASES} OFFSET 0) AS phrases WHERE EXISTS (SELECT 1 FROM search_segments WHERE {MATCHES})"
    );
    let found = connection.column::<i64>(&sql, &[&phrases(&terms)?]).await?;
    Ok((0..)
        .zip(terms)
        .filter(|(number, _)| found.contains(number))
        .map(|(_, term)| term)
        .collect())
}
