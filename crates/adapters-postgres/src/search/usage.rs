//! The table `spendings`.

use std::collections::HashMap;
use std::ops::Range;

use chatalog_domain::usage::UsageSum;
use chatalog_domain::{Timestamp, Tokens};
use chatalog_ports::{IndexPage, UsageSelection};

use crate::codec::{Result, damaged, parse, texts, utf8};
use crate::connection::Connection;

/// The position of rewound turns.
const REWOUND: i64 = -1;

/// Replaces what a page's turns spent. Returns the calls that must be [counted again](recount).
pub(super) async fn replace(
    transaction: &Connection,
    chat: i64,
    page: &IndexPage,
) -> Result<Vec<i64>> {
    let end = page.progress.rest.map_or(i64::MAX, |it| it.position.into());
    let current = page.start.map(|start| start.position.into()..end);
    let ranges: Vec<Range<i64>> = current
        .into_iter()
        .chain(page.rewound.as_ref().map(|_| REWOUND..0))
        .collect();
    let mut calls = Vec::new();
    if page.expected.is_some() {
        for Range { start, end } in ranges {
            let sql = "DELETE FROM spendings WHERE chat = $1 AND position >= $2 AND position < $3 RETURNING call";
            calls.extend(
                transaction
                    .column::<i64>(sql, &[&chat, &start, &end])
                    .await?,
            );
        }
    }

    let all = page.spent.iter().chain(page.rewound.iter().flatten());
    let spent: HashMap<_, _> = all
        .map(|it| ((it.position.map_or(REWOUND, i64::from), it.key), it))
        .collect();
    if spent.is_empty() {
        return Ok(calls);
    }
    let (positions, new_calls): (Vec<_>, Vec<_>) = spent.keys().copied().unzip();
    let (quarters, models): (Vec<_>, Vec<_>) = spent
        .values()
        .map(|it| (it.quarter.as_millis(), it.model.as_bytes()))
        .unzip();
    let counts = spent.values().flat_map(|it| {
        it.tokens
            .counts()
            .into_iter()
            .chain([it.tokens.cache_write_hour_tokens])
    });
    let counts: Vec<_> = counts.map(u64::cast_signed).collect();
    let sql = "INSERT INTO spendings (chat, position, call, quarter, model, tokens)
               SELECT $1, position, call, quarter, model, ($6::bigint[])[5 * n - 4:5 * n]
               FROM unnest($2::bigint[], $3::bigint[], $4::bigint[], $5::bytea[]) WITH ORDINALITY AS new (position, call, quarter, model, n)
               ON CONFLICT (chat, position, call) DO UPDATE SET quarter = excluded.quarter, model = excluded.model, tokens = excluded.tokens";
    transaction
        .execute(
            sql,
            &[&chat, &positions, &new_calls, &quarters, &models, &counts],
        )
        .await?;
    Ok([calls, new_calls].concat())
}

/// Lets the earliest spending of each call count, and of several the one whose chat was indexed first.
pub(super) async fn recount(transaction: &Connection, calls: &[i64]) -> Result<()> {
    let sql = "UPDATE spendings SET counts = is_first FROM (
                   SELECT chat, position, call, counts AS counted,
                       row_number() OVER (PARTITION BY call ORDER BY quarter, chat, position) = 1 AS is_first
                   FROM spendings WHERE call = ANY ($1)
               ) AS copy WHERE counted <> is_first
               AND (spendings.chat, spendings.position, spendings.call) = (copy.chat, copy.position, copy.call)";
    transaction.execute(sql, &[&calls]).await.map(drop)
}

type SumRow = (
    Option<String>,
    Option<Vec<u8>>,
    Option<i64>,
    Vec<u8>,
    Vec<i64>,
);

pub(super) async fn sums(
    connection: &Connection,
    selection: &UsageSelection,
) -> Result<Vec<UsageSum>> {
    let UsageSelection {
        quarters,
        sessions,
        by_session,
    } = selection;
    let groups = if *by_session {
        "session_uri, project, NULL::bigint"
    } else {
        "NULL::text, NULL::bytea, quarter"
    };
    let totals = [1, 2, 3, 4, 5]
        .map(|it| format!("least(sum(tokens[{it}]), {})::bigint", i64::MAX))
        .join(", ");
    let sql = format!(
        "SELECT {groups}, model, ARRAY[{totals}] FROM spendings JOIN search_chats ON id = chat
         WHERE counts AND quarter >= $1 AND quarter < $2 AND ($3::text[] IS NULL OR session_uri IN (SELECT unnest($3)))
         GROUP BY 1, 2, 3, 4 ORDER BY 3, 1, 4"
    );
    let rows = connection
        .rows(
            &sql,
            &[
                &quarters.start,
                &quarters.end,
                &sessions.as_ref().map(texts),
            ],
        )
        .await?;
    let sum = |(session, project, quarter, model, counts): SumRow| {
        let counts = <[i64; 5]>::try_from(counts).map_err(|_| damaged("a sum of tokens"))?;
        let [most @ .., hour] = counts.map(i64::cast_unsigned);
        Ok(UsageSum {
            session: session.as_deref().map(parse).transpose()?,
            project: project.map(utf8).transpose()?,
            quarter: quarter.map(Timestamp::from_millis),
            model: utf8(model)?,
            tokens: Tokens::new(most).with_hour_cache(hour),
        })
    };
    rows.into_iter().map(sum).collect()
}
