//! How many files a command opens, which unlike its time does not depend on the machine's load.

use std::collections::BTreeSet;
use std::mem::MaybeUninit;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::sandbox::Sandbox;

/// The numbers of transcripts, and of sessions' databases, that a command opens.
fn opened(sandbox: &Sandbox, args: &[&str]) -> [usize; 2] {
    let watcher = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).unwrap();
    let transcripts = sandbox.home().join(".claude/projects/shop");
    let databases = sandbox.databases();
    let folders = databases.iter().filter_map(|it| it.parent());
    for folder in folders.chain([&*transcripts]) {
        inotify::add_watch(&watcher, folder, WatchFlags::OPEN).unwrap();
    }
    sandbox.ok(args);

    let (mut buffer, mut names) = ([MaybeUninit::uninit(); 4096], BTreeSet::new());
    let mut events = inotify::Reader::new(&watcher, &mut buffer);
    while let Ok(event) = events.next() {
        let name = event.file_name().map(|it| it.to_str().unwrap().to_owned());
        names.extend(name.map(|name| (event.wd(), name)));
    }
    [".jsonl", ".db"].map(|ending| names.iter().filter(|it| it.1.ends_with(ending)).count())
}

#[test]
fn a_command_opens_only_the_conversations_that_it_is_about() {
    let sandbox = Sandbox::new();
    for number in 0..20 {
        sandbox.write_session(&format!("s{number}"), &["Fix the basket"]);
    }
    assert_eq!(opened(&sandbox, &["import"])[0], 20);
    for args in [
        &["list"][..],
        &["list", "--all", "--workspace", "/srv"],
        &["search", "basket"],
        &["list", "--file", "cart.js"],
        &["usage", "--by", "project"],
        &["import"],
        &[],
    ] {
        assert_eq!(opened(&sandbox, args), [0, 0], "{args:?}");
    }
    assert_eq!(opened(&sandbox, &["show", "claude:/s7"]), [0, 1]);

    sandbox.write_session("s7", &["Fix the basket", "And the till"]);
    assert_eq!(opened(&sandbox, &["import"]), [1, 1]);
    assert_eq!(opened(&sandbox, &["rename", "claude:/s3", "Till"]), [0, 1]);
    assert_eq!(opened(&sandbox, &["search", "till"]), [0, 1]);
}
