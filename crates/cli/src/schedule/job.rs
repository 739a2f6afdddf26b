//! The hourly import, in the syntax of each scheduler.

use std::env;
use std::ffi::OsString;
use std::fmt::Write as _;

use super::error::ScheduleError;
use crate::relaunch::agent_variables;

pub(super) const LAUNCHD_LABEL: &str = "chatalog.import";

/// `Persistent` makes up for a run that the machine slept through.
pub(super) const SYSTEMD_TIMER: &str = "[Unit]\nDescription=Run Chatalog's import every hour\n\n\
    [Timer]\nOnCalendar=hourly\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n";

pub(crate) struct Job {
    /// The program and its arguments.
    words: Vec<String>,
    variables: Vec<(String, String)>,
}

impl Job {
    /// An import by this program, with these options.
    pub(crate) fn import(options: Vec<OsString>) -> Result<Self, ScheduleError> {
        let program = env::current_exe()
            .map_err(|error| ScheduleError::Io("this program's path".into(), error))?;
        let words = [program.into()]
            .into_iter()
            .chain(options)
            .chain(["import".into()]);
        let words = words
            .map(|it: OsString| it.into_string().ok())
            .collect::<Option<Vec<_>>>();
        let (words, variables) = words.zip(agent_variables()).ok_or(ScheduleError::BadPath)?;
        let mut texts = words.iter().chain(variables.iter().map(|(_, value)| value));
        if texts.any(|it| it.contains(char::is_control)) {
            return Err(ScheduleError::BadPath);
        }
        Ok(Self { words, variables })
    }

    /// The command for a scheduler that gives it no environment.
    fn with_variables(&self) -> impl Iterator<Item = String> {
        let settings = self
            .variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let env = (!self.variables.is_empty()).then(|| "/usr/bin/env".to_owned());
        env.into_iter().chain(settings).chain(self.words.clone())
    }

    pub(super) fn systemd_service(&self) -> String {
        let quote = |word: String| {
            format!(
                "\"{}\"",
                word.replace('\\', r"\\")
                    .replace('"', "\\\"")
                    .replace('%', "%%")
            )
        };
        // The prefix `:` keeps systemd from substituting variables.
        let command = self
            .with_variables()
            .map(quote)
            .collect::<Vec<_>>()
            .join(" ");
        format!(
            "[Unit]\nDescription=Import the agents' sessions into Chatalog\n\n[Service]\nType=oneshot\nNice=10\nExecStart=:{command}\n"
        )
    }

    pub(super) fn launchd_agent(&self) -> String {
        let mut arguments = String::new();
        for word in self.with_variables() {
            let text = word
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;");
            let _infallible = writeln!(arguments, "    <string>{text}</string>");
        }
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{LAUNCHD_LABEL}</string>
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>StartInterval</key><integer>3600</integer>
  <key>RunAtLoad</key><true/>
  <key>ProcessType</key><string>Background</string>
</dict>
</plist>
"#
        )
    }

    /// A line for a crontab, or on Windows the command that creates a task.
    pub(crate) fn line(&self) -> String {
        if cfg!(windows) {
            let words = self
                .words
                .iter()
                .map(|it| format!("\\\"{it}\\\""))
                .collect::<Vec<_>>();
            return format!(
                "schtasks /Create /SC HOURLY /TN Chatalog /TR \"{}\"",
                words.join(" ")
            );
        }
        // Cron reads a bare `%` as a line break, and drops the backslash before it.
        let quote =
            |word: String| format!("'{}'", word.replace('\'', r"'\''").replace('%', r"'\%'"));
        format!(
            "0 * * * * {} >/dev/null",
            self.with_variables()
                .map(quote)
                .collect::<Vec<_>>()
                .join(" ")
        )
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_one_word_in_every_syntax() {
        let job = Job {
            words: vec!["/bin/chatalog".into(), r#"/a b/%h$X"'\<&"#.into()],
            variables: vec![("CODEX_HOME".into(), "/c".into())],
        };
        let service =
            r#"ExecStart=:"/usr/bin/env" "CODEX_HOME=/c" "/bin/chatalog" "/a b/%%h$X\"'\\<&""#;
        assert_eq!(job.systemd_service().lines().last(), Some(service));
        assert!(
            job.launchd_agent()
                .contains(r#"<string>/a b/%h$X"'\&lt;&amp;</string>"#)
        );
        let words = shlex::split(&job.line()).unwrap();
        assert_eq!(words[5..9], job.with_variables().collect::<Vec<_>>());
    }
}
