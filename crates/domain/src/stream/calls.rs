//! The tool calls of a running turn. Providers skip and repeat steps of a call; this module emits
//! each step exactly once.

use std::collections::HashMap;

use super::{Action, Permission, ToolRequest, ToolResult};
use crate::{CancelReason, Confirmation, ToolCallId, ToolContent, TurnId};

/// The calls of one turn, by the provider's ids.
#[derive(Debug)]
pub(super) struct Calls {
    turn: TurnId,
    known: HashMap<ToolCallId, Call>,
    /// How often each id has been published. Some models reuse ids.
    uses: HashMap<ToolCallId, u32>,
}

#[derive(Debug)]
struct Call {
    /// The call's details so far, under its published id.
    request: ToolRequest,
    stage: Stage,
    /// Links to the subagents that the call started.
    links: Vec<ToolContent>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Streaming,
    Waiting,
    Running(Confirmation),
    /// The call was denied. The provider may still send events for it.
    Denied,
    /// The provider has reported the call's result.
    Returned,
}

impl Calls {
    pub(super) fn new(turn: TurnId) -> Self {
        Self {
            turn,
            known: HashMap::new(),
            uses: HashMap::new(),
        }
    }

    pub(super) fn knows(&self, id: &ToolCallId) -> bool {
        self.known.contains_key(id)
    }

    /// Forgets finished calls, so that their ids can be reused for new calls.
    pub(super) fn next_round(&mut self) {
        self.known.retain(|_, call| !call.stage.is_over());
    }

    /// Forgets a finished call if `request` reuses its id for a new call. A provider may repeat the
    /// steps of a denied call, so after a denial the request must differ or ask for approval again.
    pub(super) fn release_id(&mut self, request: &ToolRequest, needs_approval: bool) {
        let is_new_call = |call: &Call| match call.stage {
            Stage::Returned => true,
            Stage::Denied => {
                let old = &call.request;
                let inputs = old.input.as_ref().zip(request.input.as_ref());
                needs_approval || old.name != request.name || inputs.is_some_and(|(a, b)| a != b)
            }
            _ => false,
        };
        if self.known.get(&request.id).is_some_and(is_new_call) {
            self.known.remove(&request.id);
        }
    }

    /// The id under which the latest call with the provider's `id` was published.
    pub(super) fn published(&self, id: &ToolCallId) -> Option<ToolCallId> {
        Some(self.known.get(id)?.request.id.clone())
    }

    /// Starts a call, or updates the details of a call whose arguments are still streaming.
    pub(super) fn announce(&mut self, mut request: ToolRequest) -> Option<Action> {
        if let Some(call) = self.known.get_mut(&request.id) {
            if call.stage == Stage::Streaming {
                call.merge(request);
            }
            return None;
        }
        let id = request.id.clone();
        while let Some(uses) = self.uses.get_mut(&request.id) {
            *uses += 1;
            request.id = ToolCallId::new(format!("{}.{uses}", request.id));
        }
        self.uses.insert(request.id.clone(), 1);
        let start = Action::ToolCallStart {
            turn_id: self.turn.clone(),
            tool_call_id: request.id.clone(),
            tool_name: request.name.clone(),
            display_name: request.name.clone(),
        };
        let call = Call {
            request,
            stage: Stage::Streaming,
            links: Vec::new(),
        };
        self.known.insert(id, call);
        Some(start)
    }

    pub(super) fn input(&self, id: &ToolCallId, content: String) -> Option<Action> {
        let call = self.known.get(id)?;
        (call.stage == Stage::Streaming && !content.is_empty()).then(|| Action::ToolCallDelta {
            turn_id: self.turn.clone(),
            tool_call_id: call.request.id.clone(),
            content,
        })
    }

    /// Moves an announced call to `Waiting` if it `needs_approval`. Otherwise a streaming call
    /// starts running, and a waiting call keeps waiting.
    pub(super) fn ready(&mut self, request: ToolRequest, needs_approval: bool) -> Option<Action> {
        let call = self.known.get_mut(&request.id)?;
        let stage = match call.stage {
            stage if stage.is_over() => return None,
            _ if needs_approval => Stage::Waiting,
            Stage::Streaming => Stage::Running(Confirmation::NotNeeded),
            stage => stage,
        };
        let has_changed = call.merge(request);
        (has_changed || stage != call.stage).then(|| call.enter(stage, &self.turn))
    }

    /// Moves a call that is still streaming to `Running`, because only a running call can have
    /// output.
    pub(super) fn run(&mut self, id: &ToolCallId) -> Option<Action> {
        let call = self.known.get_mut(id)?;
        let running = Stage::Running(Confirmation::NotNeeded);
        (call.stage == Stage::Streaming).then(|| call.enter(running, &self.turn))
    }

    pub(super) fn answer(&mut self, id: &ToolCallId, permission: Permission) -> Option<Action> {
        let call = self.known.get_mut(id);
        let call = call.filter(|it| it.stage == Stage::Waiting)?;
        let (confirmed, reason) = match permission {
            Permission::Granted(confirmed) => (Some(confirmed), None),
            Permission::Denied => (None, Some(CancelReason::Denied)),
        };
        call.stage = confirmed.map_or(Stage::Denied, Stage::Running);
        Some(Action::ToolCallConfirmed {
            turn_id: self.turn.clone(),
            tool_call_id: call.request.id.clone(),
            approved: confirmed.is_some(),
            confirmed,
            reason,
        })
    }

    /// Adds a link to a subagent that the call started.
    pub(super) fn link(&mut self, id: &ToolCallId, link: ToolContent) -> Option<Action> {
        let call = self.known.get_mut(id)?;
        call.links.push(link);
        matches!(call.stage, Stage::Running(_)).then(|| Action::ToolCallContentChanged {
            turn_id: self.turn.clone(),
            tool_call_id: call.request.id.clone(),
            content: call.links.clone(),
        })
    }

    pub(super) fn finish(
        &mut self,
        id: &ToolCallId,
        success: bool,
        mut content: Vec<ToolContent>,
    ) -> Option<Action> {
        let call = self.known.get_mut(id)?;
        call.request.input = None;
        if std::mem::replace(&mut call.stage, Stage::Returned).is_over() {
            return None;
        }
        content.append(&mut call.links);
        Some(Action::ToolCallComplete {
            turn_id: self.turn.clone(),
            tool_call_id: call.request.id.clone(),
            result: ToolResult {
                success,
                past_tense_message: format!("Ran {}", call.request.name),
                content,
            },
        })
    }
}

impl Stage {
    fn is_over(self) -> bool {
        matches!(self, Self::Denied | Self::Returned)
    }
}

impl Call {
    /// Merges in the description and input of `request`. Returns whether either changed.
    fn merge(&mut self, request: ToolRequest) -> bool {
        let update = |known: &mut Option<String>, given: Option<String>| {
            let is_changed = given.is_some() && given != *known;
            *known = given.or(known.take());
            is_changed
        };
        update(&mut self.request.description, request.description)
            | update(&mut self.request.input, request.input)
    }

    fn enter(&mut self, stage: Stage, turn: &TurnId) -> Action {
        self.stage = stage;
        let request = &self.request;
        let description = request.description.as_ref();
        Action::ToolCallReady {
            turn_id: turn.clone(),
            tool_call_id: request.id.clone(),
            invocation_message: description.unwrap_or(&request.name).clone(),
            tool_input: request.input.clone(),
            confirmed: match stage {
                Stage::Running(confirmed) => Some(confirmed),
                _ => None,
            },
        }
    }
}
