//! Many processes while the server is killed and restarted.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::machine::Machine;
use crate::sandbox::{eventually, items};
use crate::server::{self, Tenant};

const MACHINES: usize = 64;

#[derive(Default)]
struct Progress {
    acknowledged: AtomicUsize,
    failed: AtomicUsize,
    is_over: AtomicBool,
}

/// What one machine was told is stored.
#[derive(Default)]
struct Acknowledged {
    sessions: Vec<String>,
    chats: Vec<String>,
    /// How many turns of its transcript an import has read without a problem.
    turns: usize,
}

fn work(machine: &Machine, name: &str, progress: &Progress) -> Acknowledged {
    let run = |args: &[&str]| {
        let output = machine.run(args);
        if output.status.success() {
            progress.acknowledged.fetch_add(1, Relaxed);
            return serde_json::from_slice::<Value>(&output.stdout).ok();
        }
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && said.contains("PostgreSQL"),
            "{args:?}: {said}"
        );
        progress.failed.fetch_add(1, Relaxed);
        thread::sleep(Duration::from_millis(200));
        None
    };
    let (mut stored, mut prompts) = (Acknowledged::default(), Vec::new());
    for step in fastrand::usize(..3).. {
        let id = format!("{name}-{step}");
        match step % 3 {
            _ if progress.is_over.load(Relaxed) => break,
            0 => stored
                .sessions
                .extend(run(&["create", "--id", &id]).map(|_| id)),
            1 => stored
                .chats
                .extend(run(&["chat", "add", "local:/shared", "--title", &id]).map(|_| id)),
            _ => {
                prompts.push("Again");
                machine.sandbox.write_session(name, &prompts);
                if run(&["import"]).is_some_and(|it| items(&it["problems"]).is_empty()) {
                    stored.turns = prompts.len();
                }
            }
        }
    }
    stored
}

#[test]
#[expect(clippy::print_stdout, reason = "a run is reported by its counts")]
fn sixty_four_processes_lose_nothing_while_the_server_is_killed_and_restarted() {
    let (tenant, progress) = (Tenant::new(), Progress::default());
    let names: Vec<_> = (0..MACHINES).map(|it| format!("m{it}")).collect();
    let machines: Vec<_> = names
        .iter()
        .map(|name| Machine::new(&tenant, name))
        .collect();
    let checker = Machine::new(&tenant, "checker");
    checker.json(&["create", "--id", "shared", "--provider", "local"]);

    let acknowledged: Vec<_> = thread::scope(|scope| {
        /// Ends the work even if this thread fails.
        struct End<'a>(&'a AtomicBool);
        impl Drop for End<'_> {
            fn drop(&mut self) {
                self.0.store(true, Relaxed);
            }
        }
        let (end, progress) = (End(&progress.is_over), &progress);
        let workers: Vec<_> = machines
            .iter()
            .zip(&names)
            .map(|(it, name)| scope.spawn(|| work(it, name, progress)))
            .collect();
        let await_work = || {
            let before = progress.acknowledged.load(Relaxed);
            for more in 1..=MACHINES {
                eventually(|| progress.acknowledged.load(Relaxed) >= before + more);
            }
        };
        for _ in crate::effort::seeds(2) {
            await_work();
            server::kill();
            await_work();
            server::while_down(|| ());
        }
        await_work();
        drop(end);
        workers.into_iter().map(|it| it.join().unwrap()).collect()
    });
    println!(
        "{:?} commands succeeded, {:?} failed",
        progress.acknowledged, progress.failed
    );
    assert!(progress.failed.load(Relaxed) > 0);

    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let rows = checker.rows();
    let listed: BTreeSet<_> = rows
        .iter()
        .map(|it| text(&it["session"]).rsplit('/').next().unwrap().to_owned())
        .collect();
    let chats = checker.json(&["chat", "list", "local:/shared"]);
    let titles: BTreeSet<_> = items(&chats["chats"])
        .iter()
        .map(|it| text(&it["title"]))
        .collect();
    let found = checker.json(&["search", "again", "--limit", "100"]);
    for (name, stored) in names.iter().zip(acknowledged) {
        assert!(
            stored.sessions.iter().all(|it| listed.contains(it)),
            "{name}"
        );
        assert!(stored.chats.iter().all(|it| titles.contains(it)), "{name}");
        if stored.turns > 0 {
            let uri = format!("claude:/{name}");
            assert!(
                items(&checker.json(&["show", &uri])["chats"][0]["turns"]).len() >= stored.turns,
                "{name}"
            );
            assert!(
                items(&found["sessions"])
                    .iter()
                    .any(|it| it["session"] == *uri),
                "{name}"
            );
        }
    }
    checker.assert_healthy();
}

#[test]
fn commands_wait_for_a_server_that_has_no_room_for_their_connections() {
    let mut tenant = Tenant::new();
    let (role, password) = (tenant.schema.clone(), server::password());
    server::sql(&format!(
        "CREATE ROLE {role} LOGIN CONNECTION LIMIT 12 PASSWORD '{password}'; CREATE SCHEMA AUTHORIZATION {role}"
    ));
    tenant.url = tenant.url.replace("//chatalog:", &format!("//{role}:"));
    let machine = Machine::new(&tenant, "laptop");
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| machine.json(&["create"]));
        }
    });
    assert_eq!(machine.rows().len(), 16);
}
