//! Calls of a host that keeps the store open.

use std::path::Path;

use chatalog::stream::EventKind;
use chatalog::{ChatHandle, Chatalog, NewSession, ProviderId, Turn, TurnId, TurnQuery};
use rusqlite::Connection;
use tokio::runtime::Runtime;

use crate::Result;
use crate::corpus::Corpus;
use crate::measure::{bound, compare, medians, time};

const ROUNDS: usize = 201;

struct Host {
    runtime: Runtime,
    store: Chatalog,
    corpus: Corpus,
    turns: usize,
}

pub(crate) fn run(work: &Path) -> Result {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let store = runtime.block_on(Chatalog::open(work.join("data")))?;
    let mut host = Host {
        runtime,
        store,
        corpus: Corpus::new(),
        turns: 0,
    };

    let chats = [host.chat(10_000)?, host.chat(10)?];
    let last = |at: usize| {
        Ok(host
            .runtime
            .block_on(chats[at].turns(TurnQuery::last(10)))?)
    };
    compare(
        "Last 10 turns of a 10,000-turn chat",
        medians(ROUNDS, |at| time(|| last(at)))?,
        "10 turns",
        1.5,
    )?;
    let appends = medians(21, |at| {
        let turn = host.turn();
        time(|| Ok(host.runtime.block_on(chats[at].append_turn(turn))?))
    })?;
    compare("Appending a turn to it", appends, "10 turns", 1.5)?;

    let bare = Connection::open(work.join("bare.db"))?;
    bare.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; CREATE TABLE titles (id INTEGER PRIMARY KEY, title TEXT)")?;
    let renames = medians(ROUNDS, |contender| {
        let title = host.corpus.text(6);
        match contender {
            0 => time(|| Ok(host.runtime.block_on(chats[1].session().rename(&title))?)),
            _ => time(|| Ok(bare.execute("REPLACE INTO titles VALUES (1, ?)", [&title])?)),
        }
    })?;
    compare("A durable rename", renames, "one synced commit", 5.0)?;

    let streams = medians(5, |at| {
        let chat = host.chat(0)?;
        time(|| {
            host.runtime
                .block_on(stream(&chat, [1_000_000, 100_000][at]))
        })
    })?;
    bound(
        "Streaming 100,000 deltas into a saved chat",
        streams[1],
        1000.0,
    )?;
    compare("Streaming 1,000,000", streams, "100,000", 12.0)
}

impl Host {
    fn turn(&mut self) -> Turn {
        self.turns += 1;
        Turn::exchange(
            TurnId::new(self.turns.to_string()),
            self.corpus.text(30),
            self.corpus.text(120),
        )
    }

    fn chat(&mut self, turns: usize) -> Result<ChatHandle> {
        let session = self
            .store
            .create_session(NewSession::new(ProviderId::local()));
        let chat = self.runtime.block_on(session)?.value.default_chat();
        for _ in 0..turns {
            let turn = self.turn();
            self.runtime.block_on(chat.append_turn(turn))?;
        }
        Ok(chat)
    }
}

async fn stream(chat: &ChatHandle, deltas: u32) -> Result {
    let mut recording = chat.record().await?;
    recording.feed(EventKind::prompt("Count")).await?;
    for number in 0..deltas {
        recording
            .feed(EventKind::TextDelta(format!("{number:07} ")))
            .await?;
    }
    recording.feed(EventKind::Idle).await?;
    Ok(recording.finish().await.map(drop)?)
}
