//! The command line of Chatalog: arguments in, text out.
//!
//! This is a library only so that tests can build the program. Hosts use the `chatalog` crate.

mod approval;
mod args;
mod commands;
mod console;
mod context;
mod database;
mod error;
mod filters;
mod platform;
mod relaunch;
mod schedule;
mod time_arg;
mod view;

use std::env;
use std::io::{self, BufWriter, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::SystemTime;

use chatalog::{AgentFolders, Chatalog};

use commands::{Cli, Directories};
use console::{Console, Screen};
use context::Context;
use error::{Failure, Result};
use view::pipe::Pipe;

/// On Linux, SQLite and Zstandard use this allocator too. The system's took an eighth of an import's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The allocator's usual reservations do not fit under a small memory limit, and without one it wastes
/// much of what is allowed.
const ARENA_KIB: std::ffi::c_long = 32 << 10;

/// Without a limit, Tokio adds a thread whenever work arrives just before one is idle again, and each
/// keeps megabytes of buffers. Servers have none, since any number of their clients may wait for locks.
const COMMAND_THREADS: usize = 8;

/// Runs the program.
#[doc(hidden)]
pub fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_reserve, ARENA_KIB);
    let args = Cli::from_command_line();
    // The standard streams are not locked, because some commands use them on another thread.
    let mut out = Pipe::new(BufWriter::new(io::stdout()));
    let mut input = io::BufReader::new(io::stdin());
    let mut console = Console {
        keyboard: io::stdin().is_terminal().then_some(&mut input),
        out: &mut out,
        err: &mut io::stderr(),
        screen: Screen::of(&io::stdout()),
        err_screen: Screen::of(&io::stderr()),
        json: args.json,
    };
    let serves_stdio = args.serves_stdio();
    let result = run(args, &mut console);
    // The process is about to exit, so stop the allocator from releasing its pages one by one.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
    // A server's last write can be stuck on a client that reads nothing, and hold the stream's lock.
    let flushed = if serves_stdio {
        Ok(())
    } else {
        console.out.flush()
    };
    match result.and(flushed.map_err(Failure::from)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(&mut console),
    }
}

/// The commands and their options, for the tests that keep the reference current.
#[doc(hidden)]
pub fn grammar() -> clap::Command {
    <Cli as clap::CommandFactory>::command()
}

fn run(args: Cli, console: &mut Console<'_>) -> Result<()> {
    if let Some(result) = args.run_without_store(console) {
        return result;
    }
    let data_dir = data_dir(&args.dirs)?;
    let database = database::url(args.dirs.database.as_deref())?;
    if args.needs_data() && database.is_none() && matches!(data_dir.try_exists(), Ok(false)) {
        return Err(Failure::NoData(data_dir));
    }
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let is_server = args.is_server();
    if !is_server {
        runtime.max_blocking_threads(COMMAND_THREADS);
    }
    let runtime = runtime.enable_all().build().map_err(Failure::System)?;
    let result = runtime.block_on(async {
        let mut builder = Chatalog::builder(&data_dir);
        if let Some(agents) = agent_folders(&args.dirs) {
            builder = builder.agent_folders(agents);
        }
        if console.keyboard.is_some() {
            builder = builder.approval(approval::Terminal::default());
        }
        if let Some(url) = &database {
            builder = builder.database(if is_server {
                url.clone()
            } else {
                database::with_small_pool(url)
            });
        }
        builder = relaunch::configure(
            builder,
            &data_dir,
            args.dirs.home.as_deref(),
            database.clone(),
        );
        #[cfg(feature = "legacy")]
        let builder = builder.vscode(vscode_folders(&args.dirs));
        let context = Context {
            store: if args.is_repair() {
                builder.open_for_repair().await?
            } else {
                builder.open().await?
            },
            data_dir,
            database,
            now: SystemTime::now().into(),
        };
        Box::pin(commands::run(&context, args, console)).await
    });
    if is_server {
        // The server's import may be waiting for another process's import. Abandoning it is safe.
        runtime.shutdown_background();
    }
    result
}

fn data_dir(dirs: &Directories) -> Result<PathBuf> {
    let chosen = dirs.data_dir.clone();
    (chosen.or_else(Chatalog::default_directory)).ok_or(Failure::NoDataDir)
}

#[cfg(feature = "legacy")]
fn vscode_folders(dirs: &Directories) -> chatalog::legacy::VsCodeFolders {
    use chatalog::legacy::VsCodeFolders;
    let usual = || env::home_dir().map(VsCodeFolders::from_environment);
    let chosen = dirs.home.as_ref().map(VsCodeFolders::under);
    chosen.or_else(usual).unwrap_or_default()
}

fn agent_folders(dirs: &Directories) -> Option<AgentFolders> {
    match &dirs.home {
        // Use an absolute path, so that an import from another directory recognises the same files.
        Some(home) => Some(AgentFolders::under(
            std::path::absolute(home).unwrap_or(home.clone()),
        )),
        None => env::home_dir().map(AgentFolders::from_environment),
    }
}
