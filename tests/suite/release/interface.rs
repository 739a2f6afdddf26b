//! The commands, options, JSON members, tool arguments and server methods that releases had.
//!
//! Each is a line of a release's `interface.txt`. Later versions may add lines, and lose none.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use chatalog::Tool;
use clap::Command;
use serde_json::{Value, json};

use super::server::{self, Client};
use super::{releases, with_data_of};
use crate::sandbox::{Sandbox, fixtures, items};

type Lines = BTreeSet<String>;

/// Runs of the commands that print JSON, in an order in which each has something to say.
const SCRIPT: &str = r#"
    list --all --include-archived
    list --limit 1
    search shipping
    show basket
    show basket --last 1
    show 02bedee9
    show waiting
    show basket --turn 1 --rewound
    export basket
    meta keys
    meta get basket
    meta get basket title
    meta set basket title Basket
    meta unset basket title
    chat list basket
    chat add basket
    chat fork basket
    chat rename basket Main
    chat move agent-host-session://my-agent/basket?chat=PEER 1
    chat remove agent-host-session://my-agent/basket?chat=PEER --yes
    archive --provider claude --dry-run
    rename basket Basket
    archive basket
    unarchive basket
    pin basket
    unpin basket
    tag add basket bug
    tag remove basket bug
    usage
    usage --by session
    search --regex ship+ing
    mcp --setup codex
    search --everything shipping
    mark-read basket
    mark-unread basket
    tool list_sessions {"limit":5}
    tool search_sessions {"query":"shipping"}
    tool get_session_context {"session":"my-agent:/basket","detail":"full"}
    tool get_current_session --as my-agent:/basket
    tool delete_session {"session":"my-agent:/waiting"} --yes
    create --id scripted --no-workspace --provider scripted
    tool send_message {"session":"scripted:/scripted","message":"Hi"} --yes
    send scripted Hello --wait
    cancel scripted
    run-queue scripted
    record --from claude --actions actions.jsonl
    compare actions.jsonl empty.jsonl
    delete scripted --yes
    import
    handoff basket --print
    handoff branching --to scripted --prompt Onwards --wait
    resume torn
    revive torn
    show claude:/branching --rewound
    doctor
    rebuild
    backup copy
    merge copy
    completions bash
"#;

/// The commands that the script leaves out. `browse` needs a terminal, and `autoimport` the system's
/// scheduler. The others are run apart from the script.
const UNSCRIPTED: [&str; 4] = ["autoimport", "browse", "legacy", "serve"];

/// The scripts of requests to the server, in order.
const REQUESTS: [&str; 5] = [
    server::HANDSHAKE,
    server::SDK_WRITES,
    server::SDK_READS,
    server::SESSIONS,
    LAST_REQUESTS,
];

const LAST_REQUESTS: &str = r#"
    chatalog/unfollow {"id":3}
    chatalog/createSession {"provider":"scripted","id":"asked"}
    chatalog/send {"channel":"asked","text":"Hello","turnId":"t3","approveAll":true,"asText":true}
    chatalog/followTurn {"id":4,"channel":"asked","turnId":"t3"}
    chatalog/deleteSession {"channel":"openai-agents:/sdk"}
"#;

#[cfg(feature = "legacy")]
pub(super) fn freeze(release: &Path) {
    let lines = Vec::from_iter(interface(release));
    fs::write(release.join("interface.txt"), lines.join("\n") + "\n").unwrap();
}

#[test]
fn nothing_that_a_release_had_is_gone() {
    let is_built = |line: &&str| {
        cfg!(feature = "legacy") || !(line.contains(" legacy") || line.contains("--vscode"))
    };
    for release in releases() {
        let promised = fs::read_to_string(release.join("interface.txt")).unwrap();
        let present = interface(&release);
        let promised = promised.lines().filter(is_built);
        // A command that no longer requires anything has lost nothing.
        let is_kept = |line: &str| {
            let relaxed = |(name, _)| present.contains(&format!("{name} requires []"));
            present.contains(line) || line.split_once(" requires ").is_some_and(relaxed)
        };
        let gone: Vec<_> = promised.filter(|line| !is_kept(line)).collect();
        assert!(gone.is_empty(), "{}: {gone:#?}", release.display());
    }
}

#[test]
fn the_scripts_have_every_command_and_every_method() {
    for command in chatalog_cli::grammar().get_subcommands() {
        let name = command.get_name();
        let inner = command
            .get_subcommands()
            .map(|it| format!("{name} {}", it.get_name()));
        for words in inner.chain([name.to_owned()]) {
            let is_run = SCRIPT.lines().any(|it| it.trim().starts_with(&words));
            assert!(is_run || UNSCRIPTED.contains(&name), "{words}");
        }
    }

    let scripts = REQUESTS.concat();
    let requests = server::parse(&scripts);
    let called: Vec<_> = requests
        .iter()
        .filter_map(|it| it.0.rsplit('/').next())
        .collect();
    let handlers = [
        include_str!("../../../crates/adapters-ahp/src/methods/mod.rs"),
        include_str!("../../../crates/adapters-ahp/src/methods/sdk_stores.rs"),
    ];
    let arms = handlers
        .iter()
        .flat_map(|it| it.lines())
        .filter(|it| it.contains("\" =>"));
    let mut uncalled: Vec<_> = arms.filter_map(|it| it.split('"').nth(1)).collect();
    uncalled.retain(|it| !called.contains(it));
    // That one needs a second connection to the same server, which `serving` has.
    assert_eq!(uncalled, ["reconnect"]);
}

/// Today's interface, as it shows over a release's data.
fn interface(release: &Path) -> Lines {
    let (mut lines, mut grammar) = (Lines::new(), chatalog_cli::grammar());
    grammar.build();
    usage(&grammar, "usage chatalog", &mut lines);
    for tool in Tool::ALL {
        schema(*tool, &mut lines);
    }
    let sandbox = with_data_of(release);
    prepare(&sandbox);
    let peer = sandbox.json(&["chat", "add", "basket"]);
    let (_, peer) = peer["openLink"]
        .as_str()
        .unwrap()
        .split_once("chat=")
        .unwrap();
    for line in SCRIPT.replace("PEER", peer).trim().lines() {
        output(&sandbox, line, &mut lines);
    }
    address(&sandbox, &mut lines);
    methods(&sandbox, &mut lines);
    #[cfg(feature = "legacy")]
    {
        create_profile(&sandbox);
        for command in ["attach profile", "sync", "status", "detach"] {
            output(&sandbox, &format!("legacy {command}"), &mut lines);
        }
    }
    lines
}

fn usage(command: &Command, name: &str, lines: &mut Lines) {
    let mut required = Vec::new();
    // A global option counts where it is declared, and every command has `--help`.
    let is_top = command.get_name() == "chatalog";
    let arguments = command.get_arguments();
    for argument in arguments.filter(|it| is_top || !it.is_global_set() && it.get_id() != "help") {
        let long = argument.get_long().map(|long| format!("--{long}"));
        let id = long.unwrap_or_else(|| format!("#{}", argument.get_index().unwrap()));
        let takes_value = argument.get_action().takes_values();
        let defaults = argument.get_default_values().iter().filter(|_| takes_value);
        let is_repeatable = matches!(argument.get_action(), clap::ArgAction::Append);

        let mut facts = vec![
            if takes_value {
                "takes a value"
            } else {
                "is a flag"
            }
            .to_owned(),
        ];
        facts.extend(
            argument
                .get_short()
                .map(|short| format!("is also -{short}")),
        );
        facts.extend(is_repeatable.then(|| "can be repeated".to_owned()));
        facts.extend(argument.is_global_set().then(|| "is global".to_owned()));
        facts.extend(defaults.map(|it| format!("defaults to {}", it.display())));
        for value in argument.get_possible_values() {
            facts.extend(
                value
                    .get_name_and_aliases()
                    .map(|it| format!("can be {it}")),
            );
        }
        lines.extend(facts.iter().map(|fact| format!("{name} {id} {fact}")));
        required.extend(argument.is_required_set().then_some(id));
    }
    // One line, so that a further requirement counts as a loss.
    lines.insert(format!("{name} requires [{}]", required.join(" ")));
    for sub in command
        .get_subcommands()
        .filter(|it| it.get_name() != "help")
    {
        usage(sub, &format!("{name} {}", sub.get_name()), lines);
    }
}

fn schema(tool: Tool, lines: &mut Lines) {
    let schema = Value::Object(tool.input_schema());
    let required = Value::from(items(&schema["required"]));
    lines.insert(format!("schema {tool} requires {required}"));
    lines.insert(format!("schema {tool} reads only: {}", tool.is_read_only()));
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        lines.insert(format!("schema {tool} .{name} is {}", property["type"]));
        let choices = [&property["enum"], &property["items"]["enum"]].map(items);
        lines.extend(
            (choices.concat().iter()).map(|it| format!("schema {tool} .{name} can be {it}")),
        );
    }
}

/// Notes the members of what `serve` prints as it starts.
fn address(sandbox: &Sandbox, lines: &mut Lines) {
    let mut command = sandbox.command(&["serve", "--json", "--no-import"]);
    let mut process = command.spawn().unwrap();
    let printed = BufReader::new(process.stdout.take().unwrap())
        .lines()
        .next();
    process.kill().unwrap();
    process.wait().unwrap();
    let printed = serde_json::from_str(&printed.unwrap().unwrap()).unwrap();
    members(&printed, "json serve ", lines);
}

/// Notes that each method takes its params, and the members of its result, its events and an error.
fn methods(sandbox: &Sandbox, lines: &mut Lines) {
    let mut client = Client::connect(sandbox);
    for (method, params) in server::parse(&REQUESTS.concat()) {
        lines.insert(format!("server {method} succeeds"));
        let result = client.call(method, &params);
        members(&result, &format!("server {method} "), lines);
        // An event is awaited before the next request, which could change what it has.
        let (follower, event) = match method {
            "chatalog/followChat" | "chatalog/followTurn" => {
                (method, client.first_event(|it| it["id"] == params["id"]))
            }
            "chatalog/setHostValues" => {
                let has_values = |it: &Value| it["event"]["data"]["host"] == params["values"];
                ("chatalog/followList", client.first_event(has_values))
            }
            _ => continue,
        };
        members(&event, &format!("server {follower} event "), lines);
    }
    let failure = client.respond("chatalog/read", &json!({"channel": "local:/absent"}));
    members(&failure["error"], "server error ", lines);
}

/// Gives the script an agent, a damaged transcript and a file to compare with.
fn prepare(sandbox: &Sandbox) {
    let agent = env!("CARGO_BIN_EXE_scripted-agent");
    let config = format!("[agents.scripted]\ncommand = '{agent}'");
    fs::write(sandbox.data().join("config.toml"), config).unwrap();
    let torn = format!("{{\"type\n{}", crate::sandbox::transcript(&["One"]));
    sandbox.write(".claude/projects/shop/torn.jsonl", torn);
    sandbox.write("empty.jsonl", "");
    super::write_rewound(sandbox, "branching");
}

#[cfg(feature = "legacy")]
fn create_profile(sandbox: &Sandbox) {
    let requests = File::open(sandbox.write("requests", "[\"start\"]\n")).unwrap();
    let started = std::process::Command::new(env!("CARGO_BIN_EXE_older-build"))
        .arg("catalog")
        .args([sandbox.home().join("profile"), sandbox.home()])
        .env_clear()
        .stdin(requests)
        .output();
    assert!(started.unwrap().status.success());
}

/// Runs a line of the script, and notes its exit status and the members of its JSON.
fn output(sandbox: &Sandbox, line: &str, lines: &mut Lines) {
    let words: Vec<_> = line.split_whitespace().collect();
    let stream = File::open(fixtures().join("streams/claude-tools.jsonl")).unwrap();
    let mut command = sandbox.command(&[&["--json"], &words[..]].concat());
    let ran = command.current_dir(sandbox.home()).stdin(stream).output();
    let ran = ran.unwrap();
    let Ok(document) = serde_json::from_slice(&ran.stdout) else {
        panic!("{line}: {ran:?}");
    };
    let is_group = matches!(words[0], "chat" | "legacy" | "meta" | "tag" | "tool");
    let name = format!("json {} ", words[..=usize::from(is_group)].join(" "));
    lines.insert(format!("{name}exits with {}", ran.status.code().unwrap()));
    members(&document, &name, lines);
}

fn members(value: &Value, place: &str, lines: &mut Lines) {
    let kind = match value {
        Value::Null => return,
        Value::Object(all) => {
            for (name, member) in all {
                members(member, &format!("{place}.{name}"), lines);
            }
            return;
        }
        Value::Array(all) => {
            for item in all {
                members(item, &format!("{place}[]"), lines);
            }
            "a list"
        }
        Value::Bool(_) => "a flag",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
    };
    lines.insert(format!("{place} is {kind}"));
}
