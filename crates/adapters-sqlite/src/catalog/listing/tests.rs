use chatalog_domain::Cursor;
use chatalog_ports::contract::samples::{at, filters};
use rusqlite::StatementStatus;

use super::*;
use crate::catalog::schema::SCHEMA;

/// Session `n` begins at `n` seconds and lasts 100 ms, but the first ten last until the end.
fn catalog(sessions: u32) -> Connection {
    let connection = SCHEMA.create_in_memory().unwrap();
    let insert = "
        WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?1)
        INSERT INTO sessions_v2 SELECT
            n, 'codex:/' || n, 'codex', n * 1000, iif(n <= 10, ?1, n) * 1000 + 100, 1, 'discovery',
            n, 'g', 0, 0, NULL, 0, 'idle', 0, 0, 0, 0, 0, NULL, NULL, NULL
        FROM numbers";
    connection.execute(insert, [sessions]).unwrap();
    let folders = "INSERT INTO session_folders SELECT 'file:///srv/shop', modified_time, session_uri FROM sessions_v2";
    connection.execute(folders, []).unwrap();
    connection
}

fn steps(catalog: &Connection, query: &ListQuery) -> i32 {
    let steps = |select| {
        let (sql, parameters) = build(&select).unwrap();
        let mut statement = catalog.prepare(&sql).unwrap();
        let rows = statement.query_map(params_from_iter(parameters), |_| Ok(()));
        rows.unwrap().for_each(Result::unwrap);
        statement.get_status(StatementStatus::VmStep)
    };
    page_statements(query).into_iter().map(steps).sum()
}

#[test]
fn every_page_scans_an_index_and_never_sorts() {
    let connection = catalog(1);
    let plan = |query: &ListQuery| -> Vec<String> {
        let (sql, parameters) = build(&page_statements(query).pop().unwrap()).unwrap();
        let explain = format!("EXPLAIN QUERY PLAN {sql}");
        sql::select(&connection, &explain, params_from_iter(parameters), |row| {
            Ok(row.get(3)?)
        })
        .unwrap()
    };
    for (query, _, index) in filters() {
        let cursor = Cursor::new(at(20), "codex:/b".parse().unwrap());
        let (first, deep) = (plan(&query), plan(&query.after(cursor)));
        assert!(deep[0].starts_with("SEARCH"), "{deep:?}");
        for plan in [first, deep] {
            assert!(plan[0].contains(&format!("_{index}")), "{index}: {plan:?}");
            assert!(!plan.concat().contains("TEMP B-TREE"), "{plan:?}");
        }
    }
}

#[test]
fn a_page_of_earlier_sessions_takes_no_more_steps_in_a_longer_list() {
    let (short, long) = (catalog(200), catalog(900));
    for (query, ..) in filters() {
        let query = query.created_before(at(100_000)).limit(20);
        assert_eq!(steps(&long, &query), steps(&short, &query), "{query:?}");
    }
}

#[test]
fn sessions_that_span_the_time_bound_are_listed_first() {
    let catalog = catalog(200);
    let mut listed = Vec::new();
    let mut query = ListQuery::new().created_before(at(13_050)).limit(4);
    while let entries @ [.., last] = &*page(&catalog, &query).unwrap() {
        listed.extend(entries.iter().map(|it| it.storage.to_string()));
        let last = last.envelope.clone();
        query = query.after(Cursor::new(last.modified_at, last.session));
    }
    assert_eq!(listed.join(" "), "9 8 7 6 5 4 3 2 10 1 13 12 11");
}
