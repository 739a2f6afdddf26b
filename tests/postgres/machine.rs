//! The real program with a home and a data directory of its own, on a shared schema.

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;

use crate::sandbox::{Sandbox, document, items};
use crate::server::Tenant;

pub(crate) struct Machine {
    pub(crate) sandbox: Sandbox,
    pub(crate) url: String,
}

impl Machine {
    pub(crate) fn new(tenant: &Tenant, name: &str) -> Self {
        Self::of(Sandbox::new(), tenant, name)
    }

    pub(crate) fn of(sandbox: Sandbox, tenant: &Tenant, name: &str) -> Self {
        fs::create_dir_all(sandbox.data()).unwrap();
        fs::write(
            sandbox.data().join("config.toml"),
            format!("machine = '{name}'\n"),
        )
        .unwrap();
        Self {
            sandbox,
            url: format!("{}&application_name={name}", tenant.url),
        }
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(&[&["--json"], args].concat());
        command.env("CHATALOG_DATABASE_URL", &self.url);
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        document(&self.run(args))
    }

    /// Runs a command that must exit with 1, and returns its standard error.
    #[track_caller]
    pub(crate) fn failure(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    pub(crate) fn rows(&self) -> Vec<Value> {
        items(&self.json(&["list", "--all", "--include-archived"])["sessions"]).to_vec()
    }

    #[track_caller]
    pub(crate) fn assert_healthy(&self) {
        let output = self.run(&["doctor"]);
        assert!(output.status.success(), "{output:?}");
    }
}
