//! Each kind of damage, in the log of each agent.

use std::fs;

use super::agents::{Agent, TALK, assert_talk, lines};
use crate::sandbox::{Sandbox, items};

/// A file that is damaged around the second reply, which is on line 5.
struct Case {
    /// It gets the lines before that reply, its own line, and those after it.
    damage: fn(&[String], &str, &str) -> Vec<u8>,
    reply: &'static str,
    reported_lines: &'static [u64],
}

impl Case {
    /// Imports it for every agent, and checks it once its source is gone.
    fn check(&self) {
        let sandbox = Sandbox::new();
        let paths = Agent::ALL.map(|agent| {
            let lines = lines(&agent.records("s", &TALK));
            let content = (self.damage)(&lines[..4], &lines[4], &lines[5..].concat());
            sandbox.write(agent.path("s"), content)
        });
        let report = sandbox.json(&["import"]);
        assert_eq!(report["added"], paths.len());
        fs::remove_dir_all(sandbox.home()).unwrap();
        sandbox.import();

        for (agent, path) in Agent::ALL.into_iter().zip(paths) {
            let talk = [TALK[0], (TALK[1].0, self.reply), TALK[2]];
            assert_talk(&sandbox, &agent.uri("s"), &talk);
            let problems = items(&report["problems"]).iter();
            let own = problems.filter(|it| it["path"] == path.to_str().unwrap());
            let lines: Vec<_> = own.map(|it| it["line"].as_u64().unwrap()).collect();
            assert_eq!(lines, self.reported_lines, "{agent:?}");
        }
    }
}

#[test]
fn a_torn_line_in_the_index_of_codex_is_reported_once() {
    let sandbox = Sandbox::new();
    Agent::Codex.write(&sandbox, "s", &Agent::Codex.records("s", &TALK));
    let index = "{\"id\":\"torn\n{\"id\":\"s\",\"thread_name\":\"Named\"}\n";
    let index = sandbox.write(".codex/session_index.jsonl", index);
    let report = sandbox.json(&["import"]);
    let named = items(&report["problems"]).iter().map(|it| &it["path"]);
    assert_eq!(named.collect::<Vec<_>>(), [index.to_str().unwrap()]);
    assert_eq!(sandbox.import(), [0, 0, 1]);
    assert_eq!(sandbox.rows()[0]["title"], "Named");
}

#[test]
fn a_subagent_that_names_no_session_gets_one() {
    let sandbox = Sandbox::new();
    sandbox.write_session("agent-x", &["Audit"]);
    assert_eq!([sandbox.import(), sandbox.import()], [[1, 0, 0], [0, 0, 1]]);
    let chats = &sandbox.json(&["show", "claude:/agent-x"])["chats"];
    assert_eq!(chats[1]["turns"][0]["message"]["text"], "Audit");
}

/// Declares a test: `name, reply, reported lines, damage`.
macro_rules! cases {
    ($($(#[$doc:meta])* $name:ident, $reply:expr, $lines:expr, $damage:expr;)+) => {$(
        $(#[$doc])*
        #[test]
        fn $name() {
            Case { damage: $damage, reply: $reply, reported_lines: &$lines }.check();
        }
    )+};
}

const INTACT: &str = TALK[1].1;

fn join(head: &[String], rest: &[&str]) -> Vec<u8> {
    (head.concat() + &rest.concat()).into_bytes()
}

cases! {
    a_byte_order_mark_and_crlf_are_no_damage, INTACT, [], |head, own, tail| {
        let text = format!("\u{feff}{}\n{own}{tail}", head.concat());
        text.replace('\n', "\r\n").into_bytes()
    };
    the_last_line_needs_no_break, INTACT, [], |head, own, tail| join(head, &[own, tail.trim_end()]);
    a_line_that_is_being_written_waits, INTACT, [], |head, own, tail| {
        join(head, &[own, tail, &own[..30]])
    };
    /// <https://github.com/github/copilot-cli/issues/2217>
    nul_padding_is_ignored, INTACT, [], |head, own, tail| {
        join(head, &[&"\0".repeat(900), own, tail, &"\0".repeat(1728)])
    };
    /// <https://github.com/github/copilot-cli/issues/4098>
    a_whole_record_after_a_torn_one_is_read_once, INTACT, [5], |head, own, tail| {
        join(head, &[&own[..own.len() / 2], own, tail])
    };
    a_torn_record_costs_only_itself, "", [5], |head, own, tail| join(head, &[&own[..20], "\n", tail]);
    a_line_that_is_not_json_is_reported, INTACT, [5], |head, own, tail| {
        join(head, &["zsh: killed\n", own, tail])
    };
    /// <https://github.com/github/copilot-cli/issues/2649>
    raw_line_breaks_in_a_string_are_mended, "It now\nlasts a\nweek.", [5], |head, own, tail| {
        join(head, &[&own.replace("now lasts a ", "now\nlasts a\n"), tail])
    };
    /// <https://github.com/PureWeen/PolyPilot/pull/385>
    an_unknown_record_is_no_problem, INTACT, [], |head, own, tail| {
        join(head, &["{\"type\":\"from-the-future\",\"message\":7}\n", own, tail])
    };
    repeated_records_count_once, INTACT, [], |head, own, tail| {
        join(head, &[&head[2], &head[3], own, own, tail])
    };
    /// <https://github.com/anthropics/claude-code/issues/56064>
    half_a_surrogate_pair_is_replaced, "It now lasts a \u{fffd}.", [], |head, own, tail| {
        join(head, &[&own.replace("week", "\\ud83d"), tail])
    };
    bytes_that_are_not_utf8_are_replaced, "It now lasts a w\u{fffd}ek.", [5], |head, own, tail| {
        let mut bytes = join(head, &[own, tail]);
        bytes[head.concat().len() + own.find("eek").unwrap()] = 0xe9;
        bytes
    };
    /// <https://github.com/github/copilot-cli/issues/2012>
    a_line_separator_ends_no_line, "It now lasts a\u{2028}week\u{2029}.", [], |head, own, tail| {
        join(head, &[&own.replace(" week", "\u{2028}week\u{2029}"), tail])
    };
    the_same_answer_twice_is_kept, TALK[0].1, [], |head, own, tail| {
        join(head, &[&own.replace(INTACT, TALK[0].1), tail])
    };
    an_oversized_record_is_passed_over, INTACT, [5], |head, own, tail| {
        join(head, &["{\"text\":\"", &"x".repeat(65 << 20), "\"}\n", own, tail])
    };
}
