//! One chat while its records are read.

use std::collections::{HashMap, HashSet};

use chatalog_domain::reading::DiffLineKind;
use chatalog_domain::{Message, Timestamp, TitleSource, Tokens, ToolContent, TurnState, Usage};

use crate::build::{ChatBuilder, ChildChat, Facts, LineCounts, ToolVocabulary, TurnRef};
use crate::digest::digest;

use crate::problems::verdict::{Rule, Verdict};

use crate::spill::Spill;

/// What a [`Dialect`](super::Dialect) writes to.
#[derive(Default)]
pub(crate) struct ChatReader {
    pub(crate) chat: ChatBuilder,
    pub(crate) facts: Facts,
    /// If the chat is a subagent's, its title and the call that started it.
    pub(crate) as_child: ChildChat,
    /// Whether the chat only repeats a conversation of another provider.
    pub(crate) is_copy: bool,
    /// The positions to which the agent's undo command returns, oldest first.
    pub(crate) undo_points: Vec<TurnRef>,
    /// The id of the latest call.
    pub(crate) last_call: String,
    /// The call that started each subagent.
    pub(super) spawns: HashMap<String, String>,
    /// The subagents whose records are among this chat's, by the calls that started them.
    pub(super) inline: Vec<(String, Self)>,
    /// Whether the current record has a part with words that was not understood.
    pub(super) has_unknown_part: bool,
    is_subagent: bool,
    tools: &'static [ToolVocabulary],
    spill: Spill,
    /// Digests of the records that cannot occur twice.
    pub(super) seen: HashSet<u64>,
    /// The turn that was current after each record, by the digest of the record's id.
    turns: HashMap<u64, TurnRef>,
}

impl ChatReader {
    pub(crate) fn new(is_subagent: bool, tools: &'static [ToolVocabulary], spill: &Spill) -> Self {
        Self {
            chat: ChatBuilder::new(is_subagent, tools, spill),
            is_subagent,
            tools,
            spill: spill.clone(),
            ..Self::default()
        }
    }

    pub(crate) fn is_subagent(&self) -> bool {
        self.is_subagent
    }

    /// Runs `add` for a record of this time. If `add` returns `Unused` but has added something, the
    /// record counts as used.
    pub(crate) fn judge(
        &mut self,
        time: Option<Timestamp>,
        add: impl FnOnce(&mut Self) -> Verdict,
    ) -> Verdict {
        self.chat.set_time(time);
        self.facts.started_at = self.facts.started_at.or(time);
        let received = self.chat.received();
        match (add(self), std::mem::take(&mut self.has_unknown_part)) {
            (_, true) => Verdict::UNKNOWN_PART,
            (Verdict::Unused, _) => self.chat.verdict_since(received),
            (verdict, _) => verdict,
        }
    }

    /// Notes that the record `id` has been added, for [`continue_after`](Self::continue_after).
    pub(crate) fn remember(&mut self, id: &str) {
        self.turns.insert(digest(id), self.chat.current());
    }

    /// Rewinds the turns after the record `parent`, or all turns if that is `None`.
    pub(crate) fn continue_after(&mut self, parent: Option<&str>) {
        let known = parent.and_then(|it| self.turns.get(&digest(it))).copied();
        // The first record of a tail always has an earlier parent.
        if known.is_none() && !self.turns.is_empty() {
            self.chat.refer_back();
        }
        if let Some(turn) =
            known.or((parent.is_none() && !self.turns.is_empty()).then(TurnRef::default))
        {
            self.chat.continue_from(turn);
        }
    }

    /// Starts a turn, unless the message is empty. `steers` says that the agent was still at work.
    pub(crate) fn prompt(&mut self, id: Option<String>, message: Message, steers: bool) {
        match (message.is_empty(), steers) {
            (true, _) => {}
            (false, true) => self.chat.steer(id, message),
            (false, false) => self.chat.prompt(id, message),
        }
    }

    /// Adds text from the harness.
    pub(crate) fn inject(&mut self, id: Option<String>, text: String) -> Verdict {
        self.chat.inject(id, text);
        Verdict::LeftOut(Rule::Injected)
    }

    /// Ends the turn, unless it has ended.
    pub(crate) fn end_running(&mut self, state: TurnState) {
        if self.chat.is_running() {
            self.chat.end(state);
        }
    }

    /// Completes a call, and counts the edits that it made. These agents write each result once, so
    /// a second one that differs is added to the first.
    pub(crate) fn result(&mut self, id: &str, mut content: Vec<ToolContent>, success: bool) {
        if let Some(call) = self.chat.call(id).filter(|it| !it.content.is_empty()) {
            content.retain(|it| !call.content.contains(it));
            content.splice(..0, call.content.clone());
        }
        self.chat.tool_result(id, content, success);
        let diffs = self.chat.call(id).filter(|_| success).map(|it| it.diffs());
        for diff in diffs.into_iter().flatten() {
            let count = |kind| diff.count(kind) as u64;
            let lines = LineCounts {
                added: count(DiffLineKind::Added),
                removed: count(DiffLineKind::Removed),
            };
            self.facts.changes.record(id, &diff.path, lines);
        }
    }

    /// Records which call started a subagent.
    pub(crate) fn spawned(&mut self, subagent: Option<String>, call: Option<String>) {
        if let Some((subagent, call)) = subagent.zip(call) {
            self.spawns.entry(subagent).or_insert(call);
        }
    }

    /// The chat of a subagent that has no file of its own.
    pub(crate) fn inline_subagent(&mut self, call: &str) -> &mut Self {
        let at = self
            .inline
            .iter()
            .rposition(|it| it.0 == call)
            .unwrap_or_else(|| {
                self.inline
                    .push((call.to_owned(), Self::new(true, self.tools, &self.spill)));
                self.inline.len() - 1
            });
        &mut self.inline[at].1
    }

    /// Adds the tokens of a model call to the current turn.
    pub(crate) fn usage(&mut self, tokens: Tokens, model: Option<String>) {
        self.chat
            .usage(self.chat.current(), Usage::of_call(tokens, model));
    }

    /// Adds the tokens of the whole chat. They go to its first turn, because a stored turn never gives up
    /// tokens, and so a total that moved with the last turn would count many times.
    pub(crate) fn total_usage(&mut self, tokens: Tokens, model: Option<String>) {
        self.chat
            .usage_at(self.chat.first_turn(), Usage::of_call(tokens, model), None);
    }

    /// Sets the title. A title that no person chose is ignored if it only repeats the first prompt.
    pub(crate) fn title(&mut self, title: Option<String>, is_chosen: bool) {
        let words = |text: &str| text.split_whitespace().collect::<String>();
        let is_repeat = |title: &str| {
            self.chat
                .first_message()
                .is_some_and(|it| words(it).starts_with(words(title).trim_end_matches(['.', '…'])))
        };
        if let Some(title) = title.filter(|it| is_chosen || !is_repeat(it)) {
            let source = if is_chosen {
                TitleSource::User
            } else {
                TitleSource::Agent
            };
            self.facts.title = Some((title, source));
        }
    }
}
