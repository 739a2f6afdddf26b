//! The phases of a turn that Copilot divides among several models. Each phase is shown as a chat.
//!
//! A phase's messages and calls arrive as ephemeral events. The events of the phase that Copilot
//! chooses arrive again with a `commitId`, and only those form the root agent's answer.

use std::collections::{HashMap, HashSet};

use chatalog_domain::stream::{EventKind, Outcome, SubagentStart};
use chatalog_domain::{ErrorInfo, NativeId, Title};

use crate::build::events::{DecodeError, native_id};
use crate::json::Object;

#[derive(Debug, Default)]
pub(super) struct Phases {
    /// The phases that have started in the root agent's current turn.
    started: HashSet<NativeId>,
    /// The phase of each call and approval request, because later events omit it.
    owners: HashMap<String, NativeId>,
}

impl Phases {
    /// The phase that an event of the root agent belongs to, with the start events if the phase is
    /// new.
    pub(super) fn attribute(
        &mut self,
        kind: &str,
        event: &Object<'_>,
        data: &Object<'_>,
    ) -> Result<Option<(NativeId, Vec<EventKind>)>, DecodeError> {
        let fusion = data.object("fusion");
        // Token counts stay with the root's turn, where the transcript has them too.
        let is_staged = event.flag("ephemeral")
            && fusion.text("commitId").is_none()
            && kind != "assistant.usage";
        let about = if kind.starts_with("assistant.fusion_phase_") {
            data
        } else {
            &fusion
        };
        let owner = |id: Option<String>| self.owners.get(&id?).cloned();
        let phase = match kind {
            "permission.requested" => owner(data.object("permissionRequest").text("toolCallId")),
            "permission.completed" => owner(data.text("requestId")),
            _ if is_staged || kind.starts_with("assistant.fusion_phase_") => {
                native_id(about.text("phaseId"))?
            }
            _ => None,
        };
        let Some(phase) = phase else {
            return Ok(None);
        };
        let ids = ["toolCallId", "requestId"]
            .into_iter()
            .filter_map(|key| data.text(key));
        self.owners.extend(ids.map(|id| (id, phase.clone())));
        let is_new = self.started.insert(phase.clone());
        let start = if is_new { start(about) } else { Vec::new() };
        Ok(Some((phase, start)))
    }

    /// A new message ends the root agent's turn and its phases. A phase that continues is started
    /// again.
    pub(super) fn next_turn(&mut self) {
        self.started.clear();
    }
}

fn start(about: &Object<'_>) -> Vec<EventKind> {
    let model = about.first_text(&["model", "sourceModel"]);
    let model = model.map(|it| format!(" ({it})")).unwrap_or_default();
    let mut start = SubagentStart::default();
    start.title = Title::shortened(&format!("Phase: {}{model}", about.str("phaseKind")));
    start.is_phase = true;
    vec![EventKind::SubagentStarted(start), EventKind::RoundStarted]
}

/// A review phase prints no messages, so its verdict appears only in its completion event.
pub(super) fn completed(data: &Object<'_>) -> Vec<EventKind> {
    let verdict = EventKind::Text(data.str("content").into_owned());
    vec![verdict, EventKind::SubagentEnded(Outcome::Complete)]
}

pub(super) fn failed(data: &Object<'_>) -> EventKind {
    EventKind::SubagentEnded(if data.str("status") == "cancelled" {
        Outcome::Cancelled
    } else {
        let message = data.first_text(&["errorMessage", "reason"]);
        Outcome::Failed(ErrorInfo::new("phaseFailed", message.unwrap_or_default()))
    })
}
