//! What only a real process shows: streams, statuses and the environment.

use std::fs;

use crate::sandbox::{Sandbox, document, items, transcript};

#[test]
fn without_a_command_it_imports_and_lists_while_list_never_imports() {
    let sandbox = Sandbox::new();
    sandbox.write_session("abc", &["Fix the basket"]);
    assert!(sandbox.rows().is_empty());
    let table = sandbox.text(&[]);
    assert!(
        table.contains("Fix the basket") && !table.contains('\u{1b}'),
        "{table}"
    );
}

#[test]
fn pages_add_up_to_the_whole_list() {
    let sandbox = Sandbox::with_recordings();
    sandbox.import();
    let mut page = sandbox.json(&["list", "-n", "10"]);
    let mut rows = items(&page["sessions"]).to_vec();
    while let Some(cursor) = page["nextCursor"].as_str() {
        page = sandbox.json(&["list", "-n", "10", "--cursor", cursor]);
        rows.extend_from_slice(items(&page["sessions"]));
    }
    assert_eq!(rows, items(&sandbox.json(&["list", "--all"])["sessions"]));
    assert_eq!(rows.len(), 25);
}

#[test]
fn here_means_the_current_folder_and_below() {
    let sandbox = Sandbox::new();
    let inside = sandbox.write("code/shop/file", "").canonicalize().unwrap();
    let cwd = serde_json::to_string(inside.parent().unwrap()).unwrap();
    sandbox.write(
        ".claude/projects/p/in.jsonl",
        transcript(&["In"]).replace("\"/srv/shop\"", &cwd),
    );
    sandbox.write_session("out", &["Out"]);

    let mut command = sandbox.command(&["--here", "--json"]);
    command.current_dir(sandbox.home().join("code"));
    let page = document(&command.output().unwrap());
    let titles: Vec<_> = items(&page["sessions"])
        .iter()
        .map(|row| &row["title"])
        .collect();
    assert_eq!(titles, ["In"]);
}

#[test]
fn an_agents_variable_counts_unless_a_home_is_given() {
    let sandbox = Sandbox::new();
    sandbox.write("moved/projects/p/a.jsonl", transcript(&["One"]));
    let home = sandbox.home();
    let added = |args: &[&str]| {
        let mut command = sandbox.command(&[&["import", "--json"], args].concat());
        command.env("CLAUDE_CONFIG_DIR", home.join("moved"));
        document(&command.output().unwrap())["added"].clone()
    };
    assert_eq!(added(&["--home", home.to_str().unwrap()]), 0);
    assert_eq!(added(&[]), 1);
}

#[test]
fn wrong_usage_exits_with_2_and_a_failure_with_1() {
    let sandbox = Sandbox::new();
    for args in [
        &["list", "--limit", "0"][..],
        &["list", "--limit", "1", "--all"],
        &["list", "--cursor", "nonsense"],
        &["list", "--since", "soon"],
        &["list", "--status", "busy"],
        &["archive", "--model", ""],
        &["import", "--provider", "unheard-of"],
        &["--unread", "import"],
    ] {
        assert_eq!(sandbox.failure(args).0, Some(2), "{args:?}");
    }
    assert_eq!(sandbox.failure(&["show", "claude:/none"]).0, Some(1));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let sandbox = Sandbox::with_imported("a", &[&"A long prompt. ".repeat(50_000)]);
    for args in [&["show", "a"][..], &["show", "a", "--json"]] {
        let mut show = sandbox.command(args).spawn().unwrap();
        drop(show.stdout.take());
        let output = show.wait_with_output().unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{output:?}"
        );
    }
}

#[cfg(unix)]
#[test]
fn the_data_directory_is_private() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::with_imported("a", &["A secret"]);
    for file in crate::sandbox::names(&sandbox.data()) {
        for path in file.ancestors() {
            let mode = fs::metadata(sandbox.data().join(path))
                .unwrap()
                .permissions()
                .mode();
            assert_eq!(mode & 0o077, 0, "{}", path.display());
        }
    }
}

#[test]
fn a_link_to_one_chat_changes_no_whole_session() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--id", "s"]);
    let chat = sandbox.json(&["chat", "add", "s"]);
    let (link, before) = (chat["openLink"].as_str().unwrap(), sandbox.rows());
    for args in [
        &["archive", link][..],
        &["meta", "set", link, "title", "New"],
        &["delete", link, "--yes"],
    ] {
        assert_eq!(sandbox.failure(args).0, Some(2), "{args:?}");
    }
    for chat in ["", "default"] {
        let link = format!("agent-host-session://local/s?chat={chat}");
        assert_eq!(sandbox.failure(&["delete", &link, "--yes"]).0, Some(2));
        let arguments = serde_json::json!({"session": link}).to_string();
        let (status, _) = sandbox.failure(&["tool", "delete_session", &arguments, "--yes"]);
        assert_eq!(status, Some(1));
    }
    assert_eq!(sandbox.rows(), before);
}

#[test]
fn a_reader_that_has_gone_stops_no_deletion_and_hides_no_failure() {
    let sandbox = Sandbox::new();
    // Together, the lines that name them are more than is buffered.
    let (title, ids) = ("語".repeat(1000), ["a", "b", "c", "d", "e"]);
    for id in ids {
        sandbox.ok(&["create", "--id", id, "--title", &title]);
    }
    let (_, unread) = std::io::pipe().unwrap();
    let mut delete = sandbox.command(&[&["delete", "--yes"][..], &ids].concat());
    delete.stdout(unread.try_clone().unwrap());
    assert!(delete.status().unwrap().success() && sandbox.rows().is_empty());

    std::fs::remove_file(sandbox.data().join("deletions.jsonl")).unwrap();
    let mut doctor = sandbox.command(&["doctor", "--json"]);
    assert_eq!(
        doctor.stdout(unread).output().unwrap().status.code(),
        Some(1)
    );
}

#[test]
fn creating_a_session_again_changes_only_what_is_given() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    let mut rows = sandbox.rows();
    sandbox.all_ok(&["create --provider claude --id a"]);
    // Creating a discovered session makes it the caller's own.
    rows[0]["external"] = false.into();
    rows[0]["registration"] = "explicit".into();
    assert_eq!(sandbox.rows(), rows);
    sandbox.all_ok(&["create --provider claude --id a --workspace /srv/till"]);
    assert_eq!(sandbox.rows()[0]["workingDirectory"], "file:///srv/till");
}

#[test]
fn a_slip_in_a_providers_name_or_in_the_settings_is_pointed_out() {
    let sandbox = Sandbox::new();
    for (provider, is_known) in [("claude", true), ("local", true), ("cluade", false)] {
        let (status, said) = sandbox.failure(&["create", "--provider", provider]);
        assert_eq!((status, said.is_empty()), (Some(0), is_known), "{said}");
    }
    for (settings, warning) in [
        ("\n[agents", "config.toml: line 2"),
        ("keep_original = false", "`keep_original` is not a setting"),
        ("keep_originals = 'no'", "config.toml: line 1"),
        ("[prices.gpt-5.5]", "config.toml: line 1"),
    ] {
        std::fs::write(sandbox.data().join("config.toml"), settings).unwrap();
        sandbox.assert_says(&["doctor"], warning);
    }
}
