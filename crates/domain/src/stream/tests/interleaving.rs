//! Properties over random interleavings of a parent and its nested subagents.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Confirmation, ErrorInfo, Usage};
use EventKind::{Aborted, Cancelled, Idle, MessageEnded, RoundStarted, SubagentEnded, ToolReady};

/// Each agent with the index of its parent.
const AGENTS: [(&str, usize); 5] = [(ROOT, 0), ("a", 0), ("b", 0), ("aa", 1), ("aaa", 3)];

#[derive(Debug, Clone, Copy)]
enum Step {
    /// A chunk. They are all alike, so that only their number can tell them apart.
    Write,
    Think,
    /// The assembled message, then a tool call.
    ToolRound,
    /// The assembled message, then the end of the turn.
    Finish,
    /// A message that was not streamed, then a tool call.
    Say,
    Prompt,
    Cancel,
}

/// What a well-behaved provider knows of one agent, and what its chat must therefore hold.
#[derive(Default)]
struct Model {
    has_started: bool,
    is_running: bool,
    is_cancelled: bool,
    /// The message that is being streamed.
    pending: String,
    /// The index of the part that it goes to.
    open_part: Option<usize>,
    parts: Vec<String>,
    thoughts: usize,
}

impl Model {
    fn write(&mut self, is_heard: bool) {
        if is_heard {
            let open = *self.open_part.get_or_insert(self.parts.len());
            self.parts.resize(open + 1, String::new());
            self.parts[open].push('x');
            self.is_running = true;
        }
        self.pending.push('x');
    }

    /// The assembled message.
    fn close(&mut self) -> EventKind {
        self.open_part = None;
        EventKind::Text(std::mem::take(&mut self.pending))
    }
}

fn play(host: &mut Host, models: &mut [Model; 5], at: usize, step: Step) {
    let (agent, parent) = AGENTS[at];
    let is_stopped = models[0].is_cancelled;
    if !models[at].has_started {
        if models[parent].is_running && !is_stopped {
            let assembled = models[parent].close();
            host.send(AGENTS[parent].0, [assembled])
                .spawn(AGENTS[parent].0, agent);
            (models[at].has_started, models[at].is_running) = (true, true);
        }
        return;
    }
    let is_heard = !is_stopped && !models[at].is_cancelled;
    let call = format!("call{}", host.now);
    let tool = [MessageEnded, ToolReady(request(&call)), result(&call, true)];
    let model = &mut models[at];
    match step {
        Step::Write => {
            model.write(is_heard);
            host.send(agent, [delta("x")]);
        }
        Step::Think => {
            model.thoughts += usize::from(is_heard);
            model.is_running |= is_heard;
            host.send(agent, [thought("y")]);
        }
        Step::ToolRound | Step::Say => {
            if matches!(step, Step::Say) && model.pending.is_empty() {
                model.write(is_heard);
            }
            model.is_running |= is_heard;
            host.send(agent, [model.close()]).send(agent, tool);
        }
        Step::Finish => {
            model.is_running = false;
            let end = if at == 0 {
                Idle
            } else {
                SubagentEnded(Outcome::Complete)
            };
            host.send(agent, [model.close(), end]).wait(250);
        }
        // A provider starts no subagent's turn while the root is stopped.
        Step::Prompt if at != 0 && is_stopped => {}
        Step::Prompt => {
            host.send(
                agent,
                [model.close(), EventKind::prompt("Next"), RoundStarted],
            );
            (model.is_running, model.is_cancelled) = (true, false);
        }
        Step::Cancel if models.iter().any(|it| it.is_running) => {
            host.send(ROOT, [Cancelled, Aborted]);
            for (at, model) in models.iter_mut().enumerate() {
                model.is_cancelled |= std::mem::take(&mut model.is_running) || at == 0;
            }
        }
        Step::Cancel => {}
    }
    // An agent that was idle at the cancellation has no tail.
    if !is_heard && !models[at].is_cancelled {
        models[at].pending.clear();
    }
}

fn step() -> impl Strategy<Value = Step> {
    use Step::{Cancel, Finish, Prompt, Say, Think, ToolRound, Write};
    prop_oneof![
        12 => Just(Write),
        16 => prop::sample::select(&[Think, ToolRound, Finish, Say, Prompt, Prompt][..]),
        1 => Just(Cancel),
    ]
}

fn any_event() -> impl Strategy<Value = EventKind> {
    let error = ErrorInfo::new("api", "Down");
    let mut events = vec![
        EventKind::prompt("Task"),
        requested("Task"),
        RoundStarted,
        delta("x"),
        thought("y"),
        whole("x"),
        whole(""),
        EventKind::Reasoning("y".into()),
        MessageEnded,
        EventKind::Notice("n".into()),
        EventKind::Usage(Usage {
            input_tokens: 1,
            ..Usage::default()
        }),
        EventKind::SubagentStarted(SubagentStart {
            is_phase: true,
            ..SubagentStart::default()
        }),
        SubagentEnded(Outcome::Failed(error.clone())),
        EventKind::subagent_listed(3, Some(Outcome::Cancelled)),
        Idle,
        Aborted,
        Cancelled,
        EventKind::Failed(error),
    ];
    let answers = [
        Permission::Denied,
        Permission::Granted(Confirmation::Setting),
    ];
    for (call, permission) in ["c", "c.2"].into_iter().zip(answers) {
        events.extend([
            input(call),
            EventKind::ToolStarted(request(call)),
            ToolReady(request(call).with_input(call.to_owned())),
            EventKind::PermissionRequested(request(call)),
            EventKind::permission_answered(ToolCallId::new(call), permission),
            result(call, true),
            EventKind::SubagentStarted(start(call)),
        ]);
    }
    prop::sample::select(events)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_text_is_lost_or_doubled(steps in prop::collection::vec((0..AGENTS.len(), step()), 0..120)) {
        let mut host = Host::new("turn");
        let mut models = <[Model; 5]>::default();
        models[0].has_started = true;
        for (at, step) in [(0, Step::Prompt)].into_iter().chain(steps) {
            play(&mut host, &mut models, at, step);
        }
        host.finish();

        for ((agent, _), model) in AGENTS.iter().zip(models).filter(|(_, it)| it.has_started) {
            let mut parts = Vec::new();
            let mut thoughts = 0;
            for part in host.chat(agent).turns.iter().flat_map(|it| &it.response_parts) {
                match part {
                    ResponsePart::Markdown { content, .. } => parts.push(content.clone()),
                    ResponsePart::Reasoning { content, .. } => thoughts += content.len(),
                    _ => {}
                }
            }
            prop_assert_eq!((parts, thoughts), (model.parts, model.thoughts), "{}", agent);
        }
    }

    #[test]
    fn any_events_give_actions_that_both_reducers_accept(
        events in prop::collection::vec((0..3_usize, any_event(), 0..200_i64), 0..120),
    ) {
        let mut host = Host::new("turn");
        for (at, event, pause) in events {
            host.send(AGENTS[at].0, [event]).wait(pause);
        }
        host.finish();
        prop_assert!(host.chats.values().all(|(chat, _)| chat.active_turn.is_none()));
        let much_later = Timestamp::from_millis(i64::MAX);
        prop_assert_eq!(host.machine.tick(much_later), []);
    }
}
