//! What Chatalog creates is private, even under a umask that withholds nothing.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use chatalog::NewChat;

use super::confined::confined;
use super::open;
use crate::agents::Stage;
use crate::sandbox::{Sandbox, fixtures, names};

fn is_private(path: &Path) -> bool {
    const GROUP_AND_OTHERS: u32 = 0o077;
    let mode = fs::metadata(path).unwrap().permissions().mode();
    mode == mode & !GROUP_AND_OTHERS
}

/// The person's own `config.toml` is kept private by the folder around it.
fn assert_private(path: &Path) {
    assert!(
        is_private(path) || path.ends_with("config.toml"),
        "{}",
        path.display()
    );
    for entry in fs::read_dir(path).into_iter().flatten() {
        assert_private(&entry.unwrap().path());
    }
}

#[test]
fn a_directory_that_existed_and_all_that_goes_into_it_become_private() {
    confined("umask 0", async {
        let stage = Stage::new();
        assert!(!is_private(&stage.data()));
        stage.write_session("imported", &["A secret"]);
        stage.write_session("deleted", &["Another"]);
        stage.import();
        stage.ok(&["delete", "deleted", "--yes"]);
        stage.ok(&["create", "--no-workspace", "--prompt", "Hello", "--wait"]);
        fs::write(&stage.databases()[0], "garbage, which is set aside").unwrap();
        stage.ok(&["doctor", "--repair"]);

        // An open handle has side files.
        let store = open(&stage).await;
        let session = store.session(&"claude:/imported".parse().unwrap());
        session.add_chat(NewChat::new()).await.unwrap();
        let names = format!("{:?}", names(&stage.data()));
        for kind in [
            "agent-host.db-wal",
            "-shm",
            "search.db",
            "damaged/",
            "deletions",
        ] {
            assert!(names.contains(kind), "{kind} is not in {names}");
        }
        assert!(stage.data().join("scratch").is_dir());
        assert_private(&stage.data());
    });
}

#[test]
fn a_directory_with_other_things_in_it_keeps_its_mode() {
    confined("umask 0", async {
        let sandbox = Sandbox::new();
        let theirs = sandbox.data().join("theirs");
        fs::create_dir_all(&theirs).unwrap();
        sandbox.write_session("a", &["A secret"]);
        sandbox.import();
        assert!(!is_private(&sandbox.data()));
        fs::remove_dir(theirs).unwrap();
        for entry in fs::read_dir(sandbox.data()).unwrap() {
            assert_private(&entry.unwrap().path());
        }
    });
}

#[test]
fn backups_and_action_logs_are_private() {
    confined("umask 0", async {
        let sandbox = Sandbox::new();
        let [log, new, empty] = ["log", "new", "empty"].map(|it| sandbox.home().join(it));
        fs::create_dir_all(&empty).unwrap();
        let stream = fs::File::open(fixtures().join("streams/claude-tools.jsonl")).unwrap();
        let mut record = sandbox.command(&["record", "--from", "claude", "--actions"]);
        assert!(
            record
                .arg(&log)
                .stdin(stream)
                .output()
                .unwrap()
                .status
                .success()
        );
        assert_private(&log);
        for folder in [new, empty] {
            sandbox.ok(&["backup", folder.to_str().unwrap()]);
            assert_private(&folder);
        }
    });
}
