//! Linking subagents to the tool calls that started them.

use std::collections::{HashMap, HashSet};
use std::iter;
use std::path::{Path, PathBuf};

use chatalog_domain::{
    ChatId, History, Message, MessageOrigin, NativeId, Spawn, Subagent, Title, Transcript,
};

use super::vocabulary::ToolVocabulary;
use crate::json::Object;
use crate::problems::ReadProblems;
use crate::problems::verdict::Rule;
use crate::spill::Spill;

/// A subagent's chat as a reader found it, before it is linked to a call.
#[derive(Default)]
pub(crate) struct ChildChat {
    /// Must be stable across reads. Chats of one session with the same id are merged.
    pub(crate) id: String,
    /// Whether the provider knows `id` as a separate conversation.
    pub(crate) is_backing: bool,
    pub(crate) title: Option<String>,
    /// The id of the call that started the subagent. If `None`, the call is found by matching its
    /// task.
    pub(crate) call: Option<String>,
    /// Whether to leave the subagent out if no call started it.
    pub(crate) needs_call: bool,
    /// Whether an earlier read has linked the subagent, to a call that this read has not seen.
    pub(crate) is_linked: bool,
    pub(crate) history: History,
    /// The subagent's file, or `None` if its records are in the parent's file.
    pub(crate) path: Option<PathBuf>,
}

/// A call that may have started a subagent.
struct SpawnCall {
    spawn: Spawn,
    task: Option<String>,
    description: Option<String>,
}

/// Follows `parent` to the root conversation, which need not exist any more. Returns `id` on a
/// cycle.
pub(crate) fn root_of<'a>(id: &'a str, parent: impl Fn(&str) -> Option<&'a str>) -> &'a str {
    let mut current = id;
    let mut seen = HashSet::new();
    while let Some(parent) = parent(current) {
        if !seen.insert(current) {
            return id;
        }
        current = parent;
    }
    current
}

/// Links each subagent to the call that started it, in `main` or in another subagent's chat.
pub(super) fn resolve(
    main: &History,
    children: Vec<ChildChat>,
    vocabularies: &[ToolVocabulary],
    path: &Path,
    spill: &Spill,
    problems: &mut ReadProblems,
) -> Vec<Subagent> {
    for empty in children.iter().filter(|it| it.history.is_empty()) {
        if let Some(path) = &empty.path {
            problems.leave_out_file(path, Rule::NoConversation);
        }
    }
    let mut named = Vec::new();
    for child in merge_by_id(children, spill) {
        match (child.id.parse()).and_then(|id: NativeId| Ok((ChatId::subagent(&id)?, id))) {
            Ok((chat, id)) => named.push((chat, id, child)),
            Err(cause) => problems.damaged(path, format!("a subagent was left out: {cause}")),
        }
    }
    if named.is_empty() {
        return Vec::new();
    }
    named.sort_by_key(|(.., child)| child.history.turns.first().and_then(|it| it.started_at));

    let claimed: HashSet<_> = named.iter().filter_map(|it| it.2.call.clone()).collect();
    let chats = (named.iter()).map(|(chat, _, child)| (chat.clone(), &child.history));
    let chats = iter::once((ChatId::default_chat(), main)).chain(chats);
    let calls = spawn_calls(chats, &claimed, vocabularies, spill);
    let by_id = calls.iter().map(|it| (it.spawn.call.as_str(), it));
    let by_id: HashMap<_, _> = by_id.collect();
    let is_unclaimed = |it: &&SpawnCall| !claimed.contains(it.spawn.call.as_str());
    let mut unclaimed: Vec<_> = calls.iter().filter(is_unclaimed).collect();

    let mut subagents = Vec::new();
    for (chat, id, mut child) in named {
        let caller = if child.is_linked {
            None
        } else if let Some(call) = &child.call {
            by_id.get(call.as_str()).copied()
        } else {
            let first = child
                .history
                .turns
                .first()
                .map(|it| spill.whole(&child.history, it));
            let found = first.and_then(|it| find_caller(&it.message.text, &unclaimed));
            found.map(|at| unclaimed.remove(at))
        };
        // An outline can lack a message that its turn has. Restoring the turn then replaces this task.
        if let Some(first) = child
            .history
            .turns
            .first_mut()
            .filter(|it| it.message.is_empty())
        {
            let task = caller.and_then(|caller| caller.task.clone());
            first.message = Message::new(MessageOrigin::Agent, task.unwrap_or_default());
        }
        if caller.is_some() || !child.needs_call {
            let title = child.title.or_else(|| caller?.description.clone());
            subagents.push(Subagent {
                chat,
                backing: child.is_backing.then_some(id),
                title: title.as_deref().and_then(Title::shortened),
                spawn: caller.map(|caller| caller.spawn.clone()),
                history: child.history,
            });
        } else {
            problems.leave_out_file(child.path.as_deref().unwrap_or(path), Rule::Housekeeping);
        }
    }
    subagents
}

/// Whether the transcript has a call of a spawning tool that none of its subagents came from.
pub(crate) fn has_unclaimed_call(
    read: &Transcript,
    vocabularies: &[ToolVocabulary],
    spill: &Spill,
) -> bool {
    let claimed: HashSet<_> = read
        .subagents
        .iter()
        .filter_map(|it| Some(&it.spawn.as_ref()?.call))
        .collect();
    let chats = read.histories().map(|it| (ChatId::default_chat(), it));
    spawn_calls(chats, &HashSet::new(), vocabularies, spill)
        .iter()
        .any(|it| !claimed.contains(&it.spawn.call))
}

/// The index of the call whose task matches a subagent's first message. An agent may wrap the task
/// in a template, so a substring also matches.
fn find_caller(message: &str, spawn_calls: &[&SpawnCall]) -> Option<usize> {
    /// A shorter task could occur in a message by chance.
    const MIN_TASK_BYTES: usize = 16;
    let tasks = || {
        spawn_calls
            .iter()
            .map(|it| it.task.as_deref().map(str::trim))
    };
    let is_quoted = |task: &str| task.len() >= MIN_TASK_BYTES && message.contains(task);
    (tasks().position(|task| task == Some(message.trim())))
        .or_else(|| tasks().position(|task| task.is_some_and(is_quoted)))
}

/// Merges chats with the same id. A subagent's records can be both in its parent's file and in its
/// own.
fn merge_by_id(children: Vec<ChildChat>, spill: &Spill) -> Vec<ChildChat> {
    let mut joined = Vec::<ChildChat>::new();
    let mut indexes = HashMap::new();
    for child in children.into_iter().filter(|it| !it.history.is_empty()) {
        let index = *indexes.entry(child.id.clone()).or_insert(joined.len());
        match joined.get_mut(index) {
            Some(first) => first.merge(child, spill),
            None => joined.push(child),
        }
    }
    joined
}

impl ChildChat {
    fn merge(&mut self, mut other: Self, spill: &Spill) {
        spill.restore_all(&mut self.history);
        spill.restore_all(&mut other.history);
        self.title = self.title.take().or(other.title);
        self.call = self.call.take().or(other.call);
        self.is_backing |= other.is_backing;
        self.needs_call &= other.needs_call;

        let own = std::mem::take(&mut self.history);
        self.history.last_activity = own.last_activity.max(other.history.last_activity);
        self.history.record_times = [&own, &other.history].map(|it| &*it.record_times).concat();
        for stored in other.history.merge(&own.merge(&[])) {
            match stored.position {
                Some(_) => self.history.turns.push(stored.turn),
                None => self.history.rewound.push(stored.turn),
            }
        }
    }
}

/// Collects the calls of spawning tools, and any other call that a subagent names as its origin.
fn spawn_calls<'a>(
    chats: impl Iterator<Item = (ChatId, &'a History)>,
    claimed: &HashSet<String>,
    vocabularies: &[ToolVocabulary],
    spill: &Spill,
) -> Vec<SpawnCall> {
    let mut spawn_calls = Vec::new();
    let mut seen = HashSet::new();
    let turns = chats.flat_map(|(chat, history)| {
        history
            .all_turns()
            .map(move |turn| (chat.clone(), spill.whole(history, turn)))
    });
    for (parent, turn) in turns {
        for call in turn.tool_calls() {
            let id = &call.tool_call_id;
            let mut tools = vocabularies.iter().flat_map(|it| it.spawning_tools);
            let tool = tools.find(|(name, _)| *name == call.tool_name);
            let wanted = tool.is_some() || claimed.contains(id.as_str());
            // A subagent can inherit its parent's calls, so a call belongs to the first chat that
            // has it.
            if wanted && seen.insert(id.clone()) {
                let input = call.tool_input.as_deref().and_then(Object::parse);
                let input = input.unwrap_or_default();
                spawn_calls.push(SpawnCall {
                    spawn: Spawn {
                        parent: parent.clone(),
                        call: id.clone(),
                    },
                    task: tool.and_then(|(_, argument)| input.text(argument)),
                    description: input.text("description"),
                });
            }
        }
    }
    spawn_calls
}

#[cfg(test)]
mod tests {
    use chatalog_domain::{Turn, TurnId};

    use super::*;

    #[test]
    fn two_chats_of_one_subagent_are_merged() {
        let turn = |id: &&str| Turn::exchange(TurnId::new(*id), *id, "Done");
        let child = |turns: &[&str]| ChildChat {
            id: "x".to_owned(),
            history: History {
                turns: turns.iter().map(turn).collect(),
                ..History::default()
            },
            ..ChildChat::default()
        };
        let children = vec![child(&["a", "b"]), child(&["b", "c"])];
        let problems = &mut ReadProblems::default();
        let found = resolve(
            &History::default(),
            children,
            &[],
            Path::new(""),
            &Spill::default(),
            problems,
        );
        let ids = found
            .iter()
            .map(|it| it.history.turns.iter().map(|turn| turn.id.as_str()));
        assert_eq!(
            ids.map(Vec::from_iter).collect::<Vec<_>>(),
            [["a", "b", "c"]]
        );
    }
}
