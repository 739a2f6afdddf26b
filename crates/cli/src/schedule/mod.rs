//! Installing a job in the user's own scheduler.

mod error;
mod job;

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

pub(crate) use self::error::ScheduleError;
pub(crate) use self::job::Job;

const TIMER: &str = "chatalog-import.timer";

pub(crate) enum Scheduler {
    /// With the folder of the user's units.
    Systemd(PathBuf),
    /// With the file of the launch agent.
    Launchd(PathBuf),
}

impl Scheduler {
    /// `None` if this user has neither.
    pub(crate) fn find() -> Option<Self> {
        let home = env::home_dir()?;
        if cfg!(target_os = "macos") {
            return Some(Self::Launchd(
                home.join(format!("Library/LaunchAgents/{}.plist", job::LAUNCHD_LABEL)),
            ));
        }
        systemctl(&["show-environment"]).ok()?;
        let chosen = env::var_os("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .filter(|it| it.is_absolute());
        Some(Self::Systemd(
            chosen.unwrap_or(home.join(".config")).join("systemd/user"),
        ))
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Systemd(_) => "systemd",
            Self::Launchd(_) => "launchd",
        }
    }

    /// The job's files that exist.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        self.paths().into_iter().filter(|it| it.exists()).collect()
    }

    fn paths(&self) -> Vec<PathBuf> {
        match self {
            Self::Systemd(folder) => vec![
                folder.join(TIMER).with_extension("service"),
                folder.join(TIMER),
            ],
            Self::Launchd(file) => vec![file.clone()],
        }
    }

    pub(crate) fn is_enabled(&self) -> bool {
        match self {
            Self::Systemd(_) => systemctl(&["is-active", TIMER]).is_ok(),
            Self::Launchd(_) => run("launchctl", &["list", job::LAUNCHD_LABEL]).is_ok(),
        }
    }

    /// Writes the job's files, and returns each with its content.
    pub(crate) fn write(&self, job: &Job) -> Result<Vec<(PathBuf, String)>, ScheduleError> {
        let contents = match self {
            Self::Systemd(_) => vec![job.systemd_service(), job::SYSTEMD_TIMER.to_owned()],
            Self::Launchd(_) => vec![job.launchd_agent()],
        };
        let files = self.paths().into_iter().zip(contents).collect::<Vec<_>>();
        for (path, content) in &files {
            let written = path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(path, content));
            written.map_err(|error| ScheduleError::Io(path.clone(), error))?;
        }
        Ok(files)
    }

    /// Has the scheduler take up what was [written](Self::write).
    pub(crate) fn start(&self) -> Result<(), ScheduleError> {
        match self {
            Self::Systemd(_) => {
                systemctl(&["daemon-reload"]).and_then(|()| systemctl(&["enable", "--now", TIMER]))
            }
            Self::Launchd(file) => {
                self.stop()?;
                run("launchctl", &["load", "-w", &file.to_string_lossy()])
            }
        }
    }

    fn stop(&self) -> Result<(), ScheduleError> {
        match self {
            Self::Systemd(folder) if folder.join(TIMER).exists() => {
                systemctl(&["disable", "--now", TIMER])
            }
            Self::Launchd(_) if self.is_enabled() => {
                run("launchctl", &["remove", job::LAUNCHD_LABEL])
            }
            _ => Ok(()),
        }
    }

    /// Stops the job, and returns the files that were removed.
    pub(crate) fn remove(&self) -> Result<Vec<PathBuf>, ScheduleError> {
        self.stop()?;
        let files = self.files();
        for path in &files {
            fs::remove_file(path).map_err(|error| ScheduleError::Io(path.clone(), error))?;
        }
        Ok(files)
    }
}

fn systemctl(args: &[&str]) -> Result<(), ScheduleError> {
    run("systemctl", &[&["--user"], args].concat())
}

fn run(program: &str, args: &[&str]) -> Result<(), ScheduleError> {
    let output = Command::new(program)
        .args(args)
        .output()
        .map_err(|error| ScheduleError::Io(program.into(), error))?;
    output
        .status
        .success()
        .then_some(())
        .ok_or_else(|| ScheduleError::Refused {
            command: format!("{program} {}", args.join(" ")),
            message: String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        })
}
