//! `chatalog record`.

use std::fs::File;
use std::io::{self, BufRead, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use chatalog::stream::{ActionRecord, AgentEvent, Decoder, EventKind, Update};
use chatalog::{ProviderId, SessionUri, limits};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use crate::args::examples;
use crate::console::Console;
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::platform::{Interrupts, create_private};
use crate::view::text::count;

/// How long to keep reading after Ctrl-C. The agent gets the signal too, and may print last lines.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
/// How many bad lines get a warning each. Further ones are only counted.
const MAX_LINE_WARNINGS: usize = 10;

const EXAMPLES: &str = examples![
    "copilot --output-format json -p Hello | chatalog record --from copilot",
    "claude -p Hello --output-format stream-json --verbose | chatalog record --from claude",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(help = format!("Whose output it is: {}, run as in the examples", recordable_names()))]
    #[arg(long, value_name = "NAME", value_parser = recordable)]
    from: ProviderId,
    /// Also write the actions to this file, as JSON lines for `chatalog compare`
    #[arg(long, value_name = "FILE")]
    actions: Option<PathBuf>,
}

fn recordable(name: &str) -> std::result::Result<ProviderId, String> {
    let provider = ProviderId::from_name(name).ok().filter(has_decoder);
    provider.ok_or_else(|| format!("expected {}", recordable_names()))
}

fn recordable_names() -> String {
    let recordable = ProviderId::built_in().into_iter().filter(has_decoder);
    let names: Vec<_> = recordable.map(|it| it.name().to_owned()).collect();
    names.join(" or ")
}

fn has_decoder(provider: &ProviderId) -> bool {
    Decoder::for_provider(provider).is_some()
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let mut input = Input {
        lines: read_lines(),
        decoder: Decoder::for_provider(&args.from).ok_or(Failure::NothingToRecord)?,
        interrupts: Interrupts::catch().map_err(Failure::System)?,
        deadline: None,
        bad_lines: 0,
    };
    let mut events = Vec::new();
    while !events.iter().any(AgentEvent::shows_conversation) {
        events.extend(input.next(console).await.ok_or(Failure::NothingToRecord)?);
    }
    let path = args.actions.as_deref();
    let mut log = path.map(ActionFile::create).transpose()?;
    let mut recording = context.store.record_session(args.from, &events).await?;
    let session = recording.chat().session().uri().clone();

    let mut report_all = |updates: Vec<Update>, console: &mut Console<'_>| {
        for update in updates {
            report(update, &session, log.as_mut(), console);
        }
    };
    loop {
        for event in events {
            report_all(recording.feed(event).await?, console);
        }
        match input.next(console).await {
            Some(more) => events = more,
            None => break,
        }
    }
    if input.deadline.is_some() {
        report_all(recording.feed(EventKind::Cancelled).await?, console);
    }
    let recorded = recording.finish().await?;
    report_all(recorded.updates, console);
    let link = recorded.chat.link();

    if input.bad_lines > MAX_LINE_WARNINGS {
        let lines = count(input.bad_lines, "line");
        console.warn(&format!("{lines} were left out in all"));
    }
    let document =
        json!({"session": link.session(), "openLink": link, "badLines": input.bad_lines});
    console.result(&document, &link.session().to_string())?;
    log.map_or(Ok(()), ActionFile::close)
}

fn report(
    update: Update,
    session: &SessionUri,
    log: Option<&mut ActionFile>,
    console: &mut Console<'_>,
) {
    match (update, log) {
        (Update::Action { chat, action, .. }, Some(log)) => {
            log.write(&ActionRecord::new(session.chat(&chat), action));
        }
        (Update::Discarded { agent, events, .. }, _) => {
            let events = count(events, "event");
            console.warn(&format!(
                "left out {events} of the subagent {agent}, which never started"
            ));
        }
        _ => {}
    }
}

struct Input {
    lines: mpsc::Receiver<io::Result<Vec<u8>>>,
    decoder: Decoder,
    interrupts: Interrupts,
    /// When to stop reading, after an interrupt.
    deadline: Option<Instant>,
    bad_lines: usize,
}

impl Input {
    /// The events of the next line. `None` once the input has ended or the deadline has passed.
    async fn next(&mut self, console: &mut Console<'_>) -> Option<Vec<AgentEvent>> {
        let line = loop {
            let expired = async {
                match self.deadline {
                    Some(deadline) => sleep_until(deadline).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                () = expired => return None,
                () = self.interrupts.next() => {}
                line = self.lines.recv() => break line?,
            }
            self.deadline.get_or_insert(Instant::now() + GRACE_PERIOD);
        };
        let line =
            line.inspect_err(|error| console.warn(&format!("the input was cut short: {error}")));
        Some(self.decoder.decode(line.ok()?).unwrap_or_else(|error| {
            self.bad_lines += 1;
            if self.bad_lines <= MAX_LINE_WARNINGS {
                console.warn(&error.to_string());
            }
            Vec::new()
        }))
    }
}

/// Reads stdin on a detached thread, since the read cannot be interrupted. An overlong line is cut
/// to one byte over the limit, so that the decoder still counts it and reports it as too long.
fn read_lines() -> mpsc::Receiver<io::Result<Vec<u8>>> {
    let (sender, lines) = mpsc::channel(256);
    thread::spawn(move || {
        let mut input = io::stdin().lock();
        let longest = limits::RECORD_BYTES + 1;
        loop {
            let mut line = Vec::new();
            let mut bounded = (&mut input).take(longest as u64);
            let read = match bounded.read_until(b'\n', &mut line) {
                Ok(0) => return,
                Ok(read) if read == longest && !line.ends_with(b"\n") => input.skip_until(b'\n'),
                read => read,
            };
            let has_failed = read.is_err();
            if sender.blocking_send(read.map(|_| line)).is_err() || has_failed {
                return;
            }
        }
    });
    lines
}

/// The file of `--actions`. A write error is reported only by `close`, so the recording continues.
struct ActionFile {
    path: PathBuf,
    file: io::Result<BufWriter<File>>,
}

impl ActionFile {
    fn create(path: &Path) -> Result<Self> {
        let file = create_private(path).map_err(|cause| Failure::action_file(path, cause))?;
        Ok(Self {
            path: path.to_owned(),
            file: Ok(BufWriter::new(file)),
        })
    }

    fn write(&mut self, record: &ActionRecord) {
        if let Ok(file) = &mut self.file {
            let written = serde_json::to_writer(&mut *file, record).map_err(io::Error::from);
            if let Err(error) = written.and_then(|()| writeln!(file)) {
                self.file = Err(error);
            }
        }
    }

    fn close(self) -> Result<()> {
        let flushed = self.file.and_then(|mut file| file.flush());
        flushed.map_err(|cause| Failure::ActionsNotWritten(self.path, cause))
    }
}
