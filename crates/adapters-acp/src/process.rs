//! An agent's process group: starting it, reading its output and stopping it.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use agent_client_protocol::TransportFrame;
use chatalog_domain::limits;
use futures_util::StreamExt;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStdin, Command};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

use crate::AgentCommand;
use crate::platform::Group;

/// How long an agent gets to save its files and exit, once its stdin is closed.
const EXIT_WAIT: Duration = Duration::from_secs(2);
/// The timeout for steps that should be immediate, such as exiting after a signal.
pub(crate) const SHORT_WAIT: Duration = Duration::from_secs(1);
const STDERR_BYTES: usize = 4096;
const QUOTED_CHARS: usize = 200;

/// An agent's process. Dropping it kills the process and its descendants.
pub(crate) struct Process {
    group: Group,
    readers: JoinSet<()>,
    pub(crate) exit_diagnostics: watch::Receiver<ExitDiagnostics>,
}

/// The pipes to a process. `messages` ends when stdout closes, or at the first line that is not a
/// JSON-RPC message.
pub(crate) struct Pipes {
    pub(crate) input: ChildStdin,
    pub(crate) messages: mpsc::UnboundedReceiver<String>,
}

/// The facts that explain why a process stopped.
#[derive(Debug, Clone, Default)]
pub(crate) struct ExitDiagnostics {
    /// The exit status, unless the process had to be terminated.
    status: Option<ExitStatus>,
    /// The start of the first line on stdout that was not a JSON-RPC message.
    invalid_line: Option<String>,
    stderr: Vec<u8>,
}

impl Process {
    pub(crate) fn start(
        program: &Path,
        agent: &AgentCommand,
        folder: &Path,
    ) -> io::Result<(Self, Pipes)> {
        let mut command = Command::new(program);
        command
            .args(&agent.args)
            .env("PWD", folder)
            .envs(&agent.env)
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut group = Group::spawn(command.into())?;
        let child = &mut group.leader;
        let input = child.stdin().take().ok_or(io::ErrorKind::BrokenPipe)?;
        let output = child.stdout().take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stderr = child.stderr().take().ok_or(io::ErrorKind::BrokenPipe)?;

        let (diagnostics, exit_diagnostics) = watch::channel(ExitDiagnostics::default());
        let (sender, messages) = mpsc::unbounded_channel();
        let mut readers = JoinSet::new();
        readers.spawn(read_messages(output, sender, diagnostics.clone()));
        readers.spawn(read_stderr(stderr, diagnostics));
        let process = Self {
            group,
            readers,
            exit_diagnostics,
        };
        Ok((process, Pipes { input, messages }))
    }

    /// Waits for the leader, and then kills whatever it left running.
    pub(crate) async fn exit(&mut self) -> Option<ExitStatus> {
        // The wrapper's own `wait` can block until the whole group has exited.
        let status = self.group.leader.inner_mut().wait().await;
        self.group.kill();
        status.ok()
    }

    /// Stops a process whose stdin has been closed: waits, then terminates, then kills.
    pub(crate) async fn stop(mut self) -> ExitDiagnostics {
        let status = timeout(EXIT_WAIT, self.exit()).await.ok().flatten();
        self.group.terminate();
        let _ = timeout(SHORT_WAIT, self.exit()).await;
        self.group.kill();
        let _ = timeout(SHORT_WAIT, self.exit()).await;
        // A process that has left the group can hold the pipes open for ever.
        let read = async { while self.readers.join_next().await.is_some() {} };
        let _ = timeout(SHORT_WAIT, read).await;
        let mut diagnostics = self.exit_diagnostics.borrow().clone();
        diagnostics.status = status;
        diagnostics
    }
}

impl ExitDiagnostics {
    /// Why the agent stopped responding.
    pub(crate) fn cause(&self) -> String {
        match (&self.invalid_line, self.status) {
            (Some(line), _) => format!("the agent printed something other than ACP: {line}"),
            (None, Some(status)) => format!("the agent stopped before it had answered ({status})"),
            (None, None) => "the agent closed its output before it had answered".to_owned(),
        }
    }

    /// Adds the end of the agent's stderr to a message.
    pub(crate) fn explain(&self, message: &str) -> String {
        match String::from_utf8_lossy(&self.stderr).trim() {
            "" => message.to_owned(),
            stderr => format!("{message}\nThe end of its stderr:\n{stderr}"),
        }
    }
}

/// Forwards each line of stdout to `messages`. Keeps reading after the receiver is dropped, since a
/// broken pipe could crash an agent that is saving its files.
async fn read_messages(
    output: impl AsyncRead + Unpin,
    messages: mpsc::UnboundedSender<String>,
    diagnostics: watch::Sender<ExitDiagnostics>,
) {
    // Not `LinesCodec`, which fails on a line that is not UTF-8.
    let codec = AnyDelimiterCodec::new_with_max_length(vec![b'\n'], vec![], limits::RECORD_BYTES);
    let mut lines = FramedRead::new(output, codec);
    let invalid_line = loop {
        let mut bytes = match lines.next().await {
            Some(Ok(line)) => Vec::from(line),
            Some(Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) => {
                break "a line of more than 64 MiB".to_owned();
            }
            Some(Err(AnyDelimiterCodecError::Io(_))) | None => return,
        };
        chatalog_domain::mend_surrogates(&mut bytes);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim();
        if let TransportFrame::Single(_) = TransportFrame::parse_json(line) {
            let _ = messages.send(line.to_owned());
        } else if !line.is_empty() {
            break line.chars().take(QUOTED_CHARS).collect();
        }
    };
    diagnostics.send_modify(|diagnostics| diagnostics.invalid_line = Some(invalid_line));
    drop(messages);
    let _ = tokio::io::copy(lines.get_mut(), &mut tokio::io::sink()).await;
}

async fn read_stderr(
    mut stderr: impl AsyncRead + Unpin,
    diagnostics: watch::Sender<ExitDiagnostics>,
) {
    let mut chunk = vec![0; STDERR_BYTES];
    while let Ok(read @ 1..) = stderr.read(&mut chunk).await {
        diagnostics.send_modify(|ExitDiagnostics { stderr: tail, .. }| {
            tail.extend(&chunk[..read]);
            tail.drain(..tail.len().saturating_sub(STDERR_BYTES));
        });
    }
}
