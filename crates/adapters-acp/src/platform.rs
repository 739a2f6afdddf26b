//! The operations on processes and folders that differ between systems.

use std::fs::DirBuilder;
use std::io;
use std::path::Path;

use process_wrap::tokio::{ChildWrapper, CommandWrap};

/// A process with its descendants: a process group on Unix, and a job object on Windows. The group
/// does not get the terminal's Ctrl-C, and dropping it kills every member.
pub(crate) struct Group {
    pub(crate) leader: Box<dyn ChildWrapper>,
    /// A killed group gets no more signals, because its id may be reused.
    #[cfg(unix)]
    is_killed: bool,
    /// Closing the job kills its processes.
    #[cfg(windows)]
    job: Option<win32job::Job>,
}

#[cfg(unix)]
impl Group {
    pub(crate) fn spawn(mut command: CommandWrap) -> io::Result<Self> {
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        Ok(Self {
            leader: command.spawn()?,
            is_killed: false,
        })
    }

    /// Asks every member to exit.
    pub(crate) fn terminate(&mut self) {
        const SIGTERM: i32 = 15;
        if !self.is_killed {
            let _ = self.leader.signal(SIGTERM);
        }
    }

    pub(crate) fn kill(&mut self) {
        if !std::mem::replace(&mut self.is_killed, true) {
            let _ = self.leader.start_kill();
        }
    }
}

#[cfg(windows)]
impl Group {
    /// Killing the leader alone is not enough: for an agent from npm, the leader is only `cmd.exe`.
    pub(crate) fn spawn(mut command: CommandWrap) -> io::Result<Self> {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        // A worker that the agent's tool server starts must be able to leave the job. The job of
        // `process_wrap` forbids that.
        let mut limits = win32job::ExtendedLimitInfo::new();
        limits.limit_kill_on_job_close().limit_breakaway_ok();
        let job = win32job::Job::create_with_limit_info(&limits)?;
        (command.command_mut()).creation_flags(CREATE_NEW_PROCESS_GROUP);
        let leader = command.spawn()?;
        if let Some(handle) = leader.process_handle() {
            job.assign_process(std::os::windows::io::AsRawHandle::as_raw_handle(&handle) as isize)?;
        }
        Ok(Self {
            leader,
            job: Some(job),
        })
    }

    /// Windows has no SIGTERM, so this kills the group.
    pub(crate) fn terminate(&mut self) {
        self.kill();
    }

    pub(crate) fn kill(&mut self) {
        self.job = None;
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Creates a folder and its missing parents, accessible only to their owner.
pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
