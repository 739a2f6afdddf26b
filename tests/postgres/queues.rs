//! Messages for an agent that only one of the machines has.

use std::fs;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::machine::Machine;
use crate::sandbox::{eventually, items};
use crate::server::{self, Tenant};

const AGENT: &str = env!("CARGO_BIN_EXE_scripted-agent");

fn with_agent(tenant: &Tenant, name: &str, command: &str) -> Machine {
    let machine = Machine::new(tenant, name);
    let config = format!(
        "machine = '{name}'\ndefault_provider = 'claude'\n[agents.claude]\ncommand = '{command}'\n"
    );
    fs::write(machine.sandbox.data().join("config.toml"), config).unwrap();
    machine
}

fn create(machine: &Machine, more: &[&str]) -> String {
    let file = machine.sandbox.write("shop/cart.js", "");
    let created = machine.json(
        &[
            &[
                "create",
                "--workspace",
                file.parent().unwrap().to_str().unwrap(),
            ],
            more,
        ]
        .concat(),
    );
    created["session"].as_str().unwrap().to_owned()
}

/// The state of each finished turn.
fn states(machine: &Machine, session: &str) -> Vec<String> {
    let shown = machine.json(&["show", session]);
    items(&shown["chats"][0]["turns"])
        .iter()
        .map(|it| it["state"].as_str().unwrap().to_owned())
        .collect()
}

/// Whether the start of the agent's reply is stored.
fn has_reply(machine: &Machine, session: &str) -> bool {
    let shown = machine.json(&["show", session]);
    shown.to_string().contains("So far.")
}

fn command_line(pid: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default()
}

fn agents(machine: &Machine) -> Vec<String> {
    let pids = fs::read_to_string(machine.sandbox.home().join("pids")).unwrap_or_default();
    pids.lines().map(str::to_owned).collect()
}

struct Watcher(Child);

impl Drop for Watcher {
    fn drop(&mut self) {
        kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_message_waits_for_a_machine_that_has_the_agent_and_its_conversation() {
    let tenant = Tenant::new();
    let [desktop, other] = ["desktop", "other"].map(|name| with_agent(&tenant, name, AGENT));
    let laptop = with_agent(&tenant, "laptop", "/absent/agent");
    let session = create(&desktop, &["--prompt", "One", "--wait"]);

    assert_eq!(other.json(&["send", &session, "Two"])["queued"], true);
    for machine in [&laptop, &other] {
        machine.failure(&["run-queue", &session]);
    }
    assert_eq!(states(&laptop, &session), ["complete"]);

    let _watchers = [&other, &desktop]
        .map(|it| Watcher(it.command(&["run-queue", "--watch"]).spawn().unwrap()));
    assert_eq!(
        laptop.json(&["send", &session, "Three", "--wait"])["turn"]["state"],
        "complete"
    );
    assert_eq!(states(&laptop, &session), ["complete"; 3]);
    assert_eq!(agents(&other), [""; 0]);

    let own = create(&laptop, &[]);
    assert!(
        laptop
            .failure(&["send", &own, "Nobody could run this"])
            .contains("Nothing was sent")
    );
}

#[test]
fn a_sender_that_waits_leaves_no_message_of_another_machine_behind() {
    let tenant = Tenant::new();
    let (desktop, laptop) = (
        with_agent(&tenant, "desktop", AGENT),
        with_agent(&tenant, "laptop", "/absent/agent"),
    );
    let session = create(&desktop, &["--prompt", "One", "--wait"]);
    let mut waiting = desktop
        .command(&["send", &session, "HOLD gate", "--wait"])
        .spawn()
        .unwrap();
    eventually(|| has_reply(&laptop, &session));
    assert_eq!(laptop.json(&["send", &session, "Three"])["queued"], true);
    desktop.sandbox.write("gate", "");
    assert!(waiting.wait().unwrap().success());
    eventually(|| states(&laptop, &session) == ["complete"; 3]);
}

#[test]
fn another_machine_cancels_a_turn_that_a_worker_runs_without_the_password_in_its_arguments() {
    let tenant = Tenant::new();
    let (desktop, laptop) = (
        with_agent(&tenant, "desktop", AGENT),
        Machine::new(&tenant, "laptop"),
    );
    let session = create(
        &desktop,
        &["--database", &desktop.url, "--prompt", "HOLD never"],
    );
    eventually(|| has_reply(&laptop, &session));

    let status = fs::read_to_string(format!("/proc/{}/status", agents(&desktop)[0])).unwrap();
    let worker = command_line(
        status
            .lines()
            .find_map(|it| it.strip_prefix("PPid:"))
            .unwrap()
            .trim(),
    );
    let heard = fs::read_to_string(desktop.sandbox.home().join("heard.jsonl")).unwrap();
    assert!(worker.contains("run-queue") && heard.contains("--database=@"));
    assert!(!(worker + &heard).contains(&server::password()));
    laptop.json(&["cancel", &session]);
    eventually(|| states(&laptop, &session) == ["cancelled"]);
}

#[test]
fn a_restart_stops_the_agent_before_the_next_message_runs() {
    let desktop = with_agent(&Tenant::new(), "desktop", AGENT);
    let session = create(&desktop, &[]);
    let _watcher = Watcher(desktop.command(&["run-queue", "--watch"]).spawn().unwrap());
    desktop.json(&["send", &session, "HOLD never"]);
    eventually(|| has_reply(&desktop, &session));
    assert_eq!(desktop.json(&["send", &session, "Next"])["queued"], true);

    server::while_down(|| {
        eventually(|| command_line(&agents(&desktop)[0]).is_empty());
        let said = desktop.failure(&["list"]);
        assert!(
            said.contains("PostgreSQL at 127.0.0.1") && said.contains("Check the server"),
            "{said}"
        );
    });
    eventually(|| states(&desktop, &session) == ["error", "complete"]);
    assert!(has_reply(&desktop, &session));
    let heard = fs::read_to_string(desktop.sandbox.home().join("heard.jsonl")).unwrap();
    assert_eq!(heard.matches("session/prompt").count(), 2);
}
