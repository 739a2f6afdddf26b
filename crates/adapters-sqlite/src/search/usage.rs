//! The tables `spendings` and `usage`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use chatalog_domain::usage::{Spending, UsageSum};
use chatalog_domain::{SessionUri, Timestamp, Tokens};
use chatalog_ports::{IndexPage, UsageSelection};
use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::codec::{parse, text};
use chatalog_sqlite_support::sql::{execute, select};
use rusqlite::{Connection, Row};

/// The position of rewound turns.
const REWOUND: i64 = -1;

/// The key of a row of `usage`: a quarter, a model and a chat.
type Group = (i64, String, i64);

/// Adds and removes spendings, and collects the resulting changes to the sums in `usage`.
pub(super) struct Changes<'a> {
    index: &'a Connection,
    sums: BTreeMap<Group, [i64; 5]>,
}

impl<'a> Changes<'a> {
    pub(super) fn new(index: &'a Connection) -> Self {
        Self {
            index,
            sums: BTreeMap::new(),
        }
    }

    pub(super) fn apply(&mut self, chat: i64, page: &IndexPage) -> Result<()> {
        let end = page.progress.rest.map_or(i64::MAX, |it| it.position.into());
        let current = page.start.map(|start| start.position.into()..end);
        let rewound = page.rewound.as_ref().map(|_| REWOUND..0);
        for positions in current
            .into_iter()
            .chain(rewound)
            .filter(|_| page.expected.is_some())
        {
            self.remove(chat, positions)?;
        }
        page.spent
            .iter()
            .chain(page.rewound.iter().flatten())
            .try_for_each(|it| self.add(chat, it))
    }

    pub(super) fn remove(&mut self, chat: i64, positions: Range<i64>) -> Result<()> {
        let sql =
            "SELECT position, key FROM spendings WHERE chat = ? AND position >= ? AND position < ?";
        let old: Vec<(i64, i64)> = select(
            self.index,
            sql,
            (chat, positions.start, positions.end),
            |row| Ok((row.get(0)?, row.get(1)?)),
        )?;
        for (position, key) in old {
            self.count(key, -1)?;
            let sql = "DELETE FROM spendings WHERE chat = ? AND position = ? AND key = ?";
            execute(self.index, sql, (chat, position, key))?;
            self.count(key, 1)?;
        }
        Ok(())
    }

    fn add(&mut self, chat: i64, spent: &Spending) -> Result<()> {
        let has_copy = self.count(spent.key, -1)?;
        let (position, quarter) = (
            spent.position.map_or(REWOUND, i64::from),
            spent.quarter.as_millis(),
        );
        let [input, output, read, written] = spent.tokens.counts().map(u64::cast_signed);
        let hour = spent.tokens.cache_write_hour_tokens.cast_signed();
        let values = (
            chat,
            position,
            spent.key,
            quarter,
            &spent.model,
            input,
            output,
            read,
            written,
            hour,
        );
        execute(
            self.index,
            "REPLACE INTO spendings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            values,
        )?;
        if has_copy {
            self.count(spent.key, 1)?;
        } else {
            self.change(
                (quarter, spent.model.clone(), chat),
                [input, output, read, written, hour],
            );
        }
        Ok(())
    }

    /// Adds or subtracts the spending that counts for this key. Returns whether there is one.
    fn count(&mut self, key: i64, sign: i64) -> Result<bool> {
        let sql =
            "SELECT quarter, model, chat, input, output, cache_read, cache_write, cache_write_hour FROM spendings
                   WHERE key = ? ORDER BY quarter, chat LIMIT 1";
        let read = |row: &Row<'_>| Ok(((row.get(0)?, row.get(1)?, row.get(2)?), counts(row)?));
        let Some((group, counts)) = select(self.index, sql, [key], read)?.pop() else {
            return Ok(false);
        };
        self.change(group, counts.map(|it| it * sign));
        Ok(true)
    }

    fn change(&mut self, group: Group, by: [i64; 5]) {
        for (sum, by) in self.sums.entry(group).or_default().iter_mut().zip(by) {
            *sum += by;
        }
    }

    /// Updates the sums.
    pub(super) fn finish(self) -> Result<()> {
        for ((quarter, model, chat), [input, output, read, written, hour]) in
            self.sums.into_iter().filter(|(_, by)| *by != [0; 5])
        {
            let sql = "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET input = input + ?4,
                       output = output + ?5, cache_read = cache_read + ?6, cache_write = cache_write + ?7,
                       cache_write_hour = cache_write_hour + ?8";
            execute(
                self.index,
                sql,
                (quarter, &model, chat, input, output, read, written, hour),
            )?;
            if input <= 0 && output <= 0 {
                let sql = "DELETE FROM usage WHERE (quarter, model, chat) = (?, ?, ?)
                           AND input + output + cache_read + cache_write = 0";
                execute(self.index, sql, (quarter, &model, chat))?;
            }
        }
        Ok(())
    }
}

fn counts(row: &Row<'_>) -> Result<[i64; 5]> {
    Ok([
        row.get(3)?,
        row.get(4)?,
        row.get(5)?,
        row.get(6)?,
        row.get(7)?,
    ])
}

pub(super) fn sums(index: &Connection, selection: &UsageSelection) -> Result<Vec<UsageSum>> {
    let UsageSelection {
        quarters,
        sessions,
        by_session,
    } = selection;
    let chats = (*by_session || sessions.is_some())
        .then(|| selected_chats(index, sessions.as_deref()))
        .transpose()?;
    let mut select = index.prepare("SELECT * FROM usage WHERE quarter >= ? AND quarter < ?")?;
    let mut rows = select.query([quarters.start, quarters.end])?;
    // Summed here, since SQLite would sort all the rows to group them by chat.
    let (mut sums, mut places) = (Vec::<UsageSum>::new(), HashMap::<i64, Vec<usize>>::new());
    while let Some(row) = rows.next()? {
        let (quarter, model, chat) = (row.get(0)?, text(row, 1)?, row.get(2)?);
        let session = match &chats {
            Some(chats) if !chats.contains_key(&chat) => continue,
            chats => chats
                .as_ref()
                .and_then(|it| it.get(&chat))
                .filter(|_| *by_session),
        };
        let [most @ .., hour] = counts(row)?.map(i64::cast_unsigned);
        let tokens = Tokens::new(most).with_hour_cache(hour);
        let quarter = (!by_session).then(|| Timestamp::from_millis(quarter));
        let is_same = |at: &usize| sums[*at].quarter == quarter && sums[*at].model == model;
        let known = match session {
            Some(_) => places
                .get(&chat)
                .into_iter()
                .flatten()
                .copied()
                .find(is_same),
            None => sums.len().checked_sub(1).filter(is_same),
        };
        if let Some(at) = known {
            sums[at].tokens += tokens;
            continue;
        }
        if session.is_some() {
            places.entry(chat).or_default().push(sums.len());
        }
        sums.push(UsageSum {
            session: session.map(|it| it.0.clone()),
            project: session.and_then(|it| it.1.clone()),
            quarter,
            model: model.to_owned(),
            tokens,
        });
    }
    Ok(sums)
}

/// The session and project of each chat that belongs to one of `sessions`.
fn selected_chats(
    index: &Connection,
    sessions: Option<&[SessionUri]>,
) -> Result<HashMap<i64, (SessionUri, Option<String>)>> {
    let wanted = sessions.map(HashSet::<_>::from_iter);
    let read = |row: &Row<'_>| {
        Ok((
            row.get(0)?,
            (parse("a session's URI", text(row, 1)?)?, row.get(2)?),
        ))
    };
    let chats = select(
        index,
        "SELECT id, session_uri, project FROM chats",
        [],
        read,
    )?
    .into_iter();
    Ok(chats
        .filter(|(_, (session, _))| wanted.as_ref().is_none_or(|it| it.contains(session)))
        .collect())
}
