//! Streams deltas into a chat, and prints how fast that went:
//! `cargo run --release -p chatalog --example stream -- DIR DELTAS`.

use std::io::{Write, stdout};
use std::time::Instant;

use chatalog::stream::EventKind;
use chatalog::{Chatalog, NewSession, ProviderId};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let store = Chatalog::open(args.next().ok_or("give a data directory")?).await?;
    let deltas: u32 = args.next().ok_or("give a number of deltas")?.parse()?;
    let session = store.create_session(NewSession::new(ProviderId::local()));
    let chat = session.await?.value.default_chat();

    let (start, mut recording) = (Instant::now(), chat.record().await?);
    recording.feed(EventKind::prompt("Count")).await?;
    for number in 0..deltas {
        let delta = EventKind::TextDelta(format!("{number:07} "));
        recording.feed(delta).await?;
    }
    recording.feed(EventKind::Idle).await?;
    recording.finish().await?;

    let seconds = start.elapsed().as_secs_f64();
    let rate = f64::from(deltas) / seconds;
    Ok(writeln!(
        stdout(),
        "{seconds:.3} s, {rate:.0} deltas a second"
    )?)
}
