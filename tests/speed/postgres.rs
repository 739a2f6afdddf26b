//! PostgreSQL on the server of `.ci/postgres`: a page of a long list, and the rate of writes beside SQLite.

use std::io::{Write, stdout};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use chatalog::{ChatHandle, Chatalog, FolderUri, ListQuery, NewSession, ProviderId, Turn, TurnId};
use tokio::runtime::Runtime;
use tokio_postgres::NoTls;

use crate::Result;
use crate::corpus::Corpus;
use crate::measure::{compare, medians, time};

const FEW: usize = 1000;
const PROJECTS: usize = 10;
const WRITING_TIME: Duration = Duration::from_secs(8);

/// Adds `{copies}` older copies of each row of the catalog. A list reads nothing else.
const MULTIPLY: &str = "
    CREATE TEMPORARY TABLE originals AS SELECT * FROM sessions;
    INSERT INTO sessions SELECT session_uri || '-' || n, provider, encoded_id || '-' || n, start_time - n * 3600000,
        modified_time - n * 3600000, external, registration, storage || n, generation, dirty_epoch, clean_epoch,
        verified_fingerprint, excluded, chats_revision, activity, archived, unread, has_changes, has_pull_request, models,
        terms, revision, payload_hash, payload
    FROM generate_series({copies}::bigint, 1, -1) AS n, LATERAL (SELECT * FROM originals WHERE n > 0) AS original;
    INSERT INTO session_terms SELECT unnest(terms), modified_time, session_uri FROM sessions
    WHERE session_uri NOT IN (SELECT session_uri FROM originals) ORDER BY 1, 2, 3;
    DROP TABLE originals";

struct Bench<'a> {
    runtime: Runtime,
    work: &'a Path,
    address: String,
}

pub(crate) fn run(work: &Path) -> Result {
    let server =
        env::var_os("CHATALOG_TEST_POSTGRES").ok_or("`.ci/postgres` must run this part")?;
    let address = fs::read_to_string(Path::new(&server).join("url"))?
        .trim()
        .to_owned();
    let bench = Bench {
        runtime: Runtime::new()?,
        work,
        address,
    };
    // The writes come first, since the server is busy for a while after the long list is made.
    for writers in [1, 8, 64] {
        let name = format!("writers_{writers}");
        let ours = bench.write_rate(writers, || bench.open(&name))?;
        let sqlite = bench.write_rate(writers, || {
            Ok(bench.runtime.block_on(Chatalog::open(work.join(&name)))?)
        })?;
        let ratio = ours / sqlite;
        writeln!(
            stdout(),
            "| Turns appended on PostgreSQL, writers: {writers} | {ours:.0}/s | {sqlite:.0}/s (SQLite) | {ratio:.2}× | |"
        )?;
    }
    bench.pages(env::var("CHATALOG_BENCH_SESSIONS").map_or(Ok(1_000_000), |it| it.parse())?)
}

impl Bench<'_> {
    fn open(&self, schema: &str) -> Result<Chatalog> {
        let url = format!("{}?sslmode=disable&schema={schema}", self.address);
        Ok(self.runtime.block_on(
            Chatalog::builder(self.work.join("settings"))
                .database(url)
                .open(),
        )?)
    }

    fn sql(&self, schema: &str, statements: &[&str]) -> Result {
        self.runtime.block_on(async {
            let (client, connection) = tokio_postgres::connect(&self.address, NoTls).await?;
            tokio::spawn(connection);
            client
                .batch_execute(&format!(
                    "SET search_path = {schema}; SET work_mem = '256MB'"
                ))
                .await?;
            for statement in statements {
                client.batch_execute(statement).await?;
            }
            Ok(())
        })
    }

    /// Each writer has its own store, as a process would, and its own session.
    fn write_rate(&self, writers: usize, open: impl Fn() -> Result<Chatalog>) -> Result<f64> {
        let (mut corpus, mut chats) = (Corpus::new(), Vec::new());
        for _ in 0..writers {
            let session = self
                .runtime
                .block_on(open()?.create_session(NewSession::new(ProviderId::local())))?;
            let (chat, texts) = (
                session.value.default_chat(),
                [corpus.text(30), corpus.text(120)],
            );
            // This opens the connections.
            self.runtime.block_on(chat.rename("Writer"))?;
            chats.push((chat, texts));
        }
        let start = Instant::now();
        let tasks: Vec<_> = chats
            .into_iter()
            .map(|(chat, texts)| self.runtime.spawn(append(chat, texts, start)))
            .collect();
        let mut total = 0;
        for task in tasks {
            total += self.runtime.block_on(task)??;
        }
        Ok(f64::from(total) / start.elapsed().as_secs_f64())
    }

    fn pages(&self, many: usize) -> Result {
        let stores = [self.list_of("many", many)?, self.list_of("few", FEW)?];
        let first = ListQuery::new().limit(50);
        for (what, query) in [
            ("A page", first.clone()),
            ("A page of one project", first.project("project-3")),
        ] {
            let list = |at: usize| -> Result {
                let page = self.runtime.block_on(stores[at].list(query.clone()))?;
                (page.sessions.len() == 50)
                    .then_some(())
                    .ok_or("the page is not full".into())
            };
            compare(
                &format!("{what} on PostgreSQL, at {many} sessions"),
                medians(501, |at| time(|| list(at)))?,
                "1,000",
                1.5,
            )?;
        }
        Ok(())
    }

    fn list_of(&self, schema: &str, sessions: usize) -> Result<Chatalog> {
        let (store, mut corpus) = (self.open(schema)?, Corpus::new());
        for number in 0..FEW {
            let folder = FolderUri::parse(&format!("/srv/project-{}", number % PROJECTS))?;
            let new = NewSession::new(ProviderId::local())
                .title(&corpus.text(6))
                .workspace(folder);
            self.runtime.block_on(store.create_session(new))?;
        }
        let multiply = MULTIPLY.replace("{copies}", &(sessions / FEW - 1).to_string());
        self.sql(
            schema,
            &[
                &multiply,
                "VACUUM ANALYZE sessions, session_terms",
                "CHECKPOINT",
            ],
        )?;
        Ok(store)
    }
}

/// Appends turns until the time is up, and returns their number.
async fn append(
    chat: ChatHandle,
    [prompt, reply]: [String; 2],
    start: Instant,
) -> chatalog::Result<u32> {
    let mut count = 0;
    while start.elapsed() < WRITING_TIME {
        count += 1;
        chat.append_turn(Turn::exchange(
            TurnId::new(count.to_string()),
            prompt.clone(),
            reply.clone(),
        ))
        .await?;
    }
    Ok(count)
}
