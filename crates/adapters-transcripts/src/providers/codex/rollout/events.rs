//! Reads a rollout's events, which are what the user saw.

use chatalog_domain::{ErrorInfo, TitleSource, TurnState};

use super::Rollout;
use crate::digest::digest;
use crate::json::{Json, Object};
use crate::problems::verdict::{Rule, Verdict};
use crate::providers::codex::entry::{Channel, Entry};
use crate::providers::codex::{edits, items, prompts};

/// Substrings of the event and item names, in lower case and without `_`, that only report the
/// harness's state or repeat a call from the response items.
const STATUS: [&str; 25] = [
    "approvalrequest",
    "background",
    "begin",
    "collab",
    "delta",
    "deprecation",
    "exitedreviewmode",
    "extension",
    "guardian",
    "hook",
    "image",
    "itemstarted",
    "mcpstartup",
    "planupdate",
    "rawresponse",
    "reroute",
    "sessionconfigured",
    "streamerror",
    "subagentactivity",
    "threadgoal",
    "toolcall",
    "turndiff",
    "undo",
    "warning",
    "websearch",
];

impl Rollout {
    pub(super) fn event(&mut self, event: &Object<'_>) -> Verdict {
        let text = |name| event.str(name).into_owned();
        match &*event.str("type") {
            "task_started" | "turn_started" => {
                let earlier = self.turn.start(event.text("turn_id"));
                self.write(earlier);
                self.began_turn = self.turn.is_blank();
                return Verdict::Used;
            }
            "task_complete" | "turn_complete" => {
                if event.has("error") {
                    self.push(Entry::Error(error(event.get("error"))));
                }
                self.push(Entry::Reply(Channel::Echo, text("last_agent_message")));
                self.turn.end(TurnState::Complete);
            }
            "turn_aborted" => self.turn.end(TurnState::Cancelled),
            "error" => self.push(Entry::Error(items::error(event))),
            "user_message" if event.get("message").str().is_none() => {}
            "user_message" => match prompts::from_event(event) {
                Some(prompt) => self.push(prompt),
                None => return Verdict::LeftOut(Rule::Injected),
            },
            "agent_message" => self.push(Entry::Reply(Channel::Event, text("message"))),
            "agent_reasoning" | "agent_reasoning_raw_content" => {
                self.push(Entry::Reasoning(Channel::Event, text("text")));
            }
            "context_compacted" => self.push(Entry::Compaction(Channel::Event, String::new())),
            "item_completed" => return self.completed(&event.object("item"), "id"),
            "token_count" => {
                self.token_count(&event.object("info"));
                return Verdict::Used;
            }
            "thread_settings_applied" => {
                self.settings(&event.object("thread_settings"));
                return Verdict::LeftOut(Rule::Status);
            }
            "thread_goal_updated" => {
                let goal = event.object("goal").text("objective");
                let known = std::mem::replace(&mut self.state.goal, goal.as_ref().map(digest));
                self.extend(goal.filter(|it| known != Some(digest(it))).map(Entry::Goal));
                return Verdict::LeftOut(Rule::Status);
            }
            "thread_name_updated" => {
                self.out.facts.title = event.text("thread_name").map(|it| (it, TitleSource::User));
                return Verdict::Used;
            }
            "thread_rolled_back" => {
                self.flush();
                self.chat.rewind(event.integer("num_turns").unwrap_or(0));
            }
            _ => return self.completed(event, "call_id"),
        }
        Verdict::Unused
    }

    /// Reads a completed third-generation item, or the equivalent second-generation `*_end` event.
    fn completed(&mut self, item: &Object<'_>, id_field: &str) -> Verdict {
        let call = item.first_text(&[id_field, "event_id"]).unwrap_or_default();
        let receivers = (item.get("receiver_thread_ids").items()).filter_map(Json::str);
        let receivers = receivers.filter(|_| item.str("tool").starts_with("spawn"));
        let started = item
            .text("agent_thread_id")
            .filter(|_| item.str("kind") == "started");
        let children = (receivers.map(Into::into))
            .chain(started)
            .chain(item.text("new_thread_id"));
        for child in children {
            self.out.spawns.entry(child).or_insert(call.clone());
        }

        let entry = items::completed(item, &call);
        if let Some(Entry::Outcome { success: true, .. }) = entry
            && item.has("changes")
        {
            self.patches.remove(&call);
            for (file, change) in item.object("changes").members() {
                let lines = edits::line_counts(&change.object());
                self.out.facts.changes.record(&call, &file, lines);
            }
        }
        let name = item.str("type").to_lowercase().replace('_', "");
        let verdict = match &entry {
            Some(Entry::Prompt(..) | Entry::Reply(..)) if items::has_unknown_part(item) => {
                Verdict::UNKNOWN_PART
            }
            None if name == "usermessage" && item.has("content") => {
                Verdict::LeftOut(Rule::Injected)
            }
            None if name.ends_with("message") => Verdict::Unused,
            None if STATUS.iter().any(|it| name.contains(it)) => Verdict::LeftOut(Rule::Status),
            _ => Verdict::Unused,
        };
        self.extend(entry);
        verdict
    }

    /// Codex repeats this event without a new request, so usage is counted only when the total
    /// changes.
    fn token_count(&mut self, info: &Object<'_>) {
        let total = info.object("total_token_usage");
        let total = (total.count("input_tokens"), total.count("output_tokens"));
        if info.has("last_token_usage") && self.state.total_tokens.replace(total) != Some(total) {
            let usage = items::usage(&info.object("last_token_usage"), self.state.model.clone());
            self.push(Entry::Usage(Channel::Event, usage));
        }
    }
}

fn error(json: Json<'_>) -> ErrorInfo {
    match json.str() {
        Some(message) => ErrorInfo::new("other", message),
        None => items::error(&json.object()),
    }
}
