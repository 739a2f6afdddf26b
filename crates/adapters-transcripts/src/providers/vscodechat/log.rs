//! Replays a log of changes. Any line can change an earlier turn, so the whole log is needed.

use std::borrow::Cow;
use std::collections::BTreeMap;

use chatalog_domain::Problem;

use crate::json::{Json, Object};
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::problems::verdict::{Rule, Verdict};
use crate::scan::files::SourceFile;
use crate::spill::{Spill, Text};

/// VS Code's paths have up to five keys. The limit bounds the recursion over a [`Node`].
const MAX_PATH: usize = 32;

// The kinds of changes.
const REPLACE_ALL: u8 = 0;
const SET: u8 = 1;
/// Truncates an array to `i` items, and appends to it.
const SPLICE: u8 = 2;
const DELETE: u8 = 3;

const NO_TARGET: Verdict = Verdict::Malformed("the change has no valid target, and was left out");

/// A JSON value, which is split into its parts only when a change reaches into it.
pub(super) enum Node {
    Raw(Text),
    Object(BTreeMap<String, Node>),
    Array(Vec<Node>),
}

/// A session's document, as its file left it.
#[derive(Default)]
pub(super) struct Session {
    /// The JSON of the members other than `requests`.
    pub(super) fields: String,
    pub(super) requests: Vec<Node>,
    /// The requests that the log removed, each with the index that it had.
    pub(super) removed: Vec<(usize, Node)>,
}

struct Replay<'a> {
    state: Node,
    removed: Vec<(usize, Node)>,
    spill: &'a Spill,
}

pub(super) fn replay(
    file: &SourceFile,
    spill: &Spill,
    problems: &mut ReadProblems,
) -> Result<Session, Problem> {
    let mut replay = Replay {
        state: Node::empty(),
        removed: Vec::new(),
        spill,
    };
    lines::read(file, problems, |record, _| replay.apply(&record.fields))?;
    let mut requests = replay.state.members(spill).remove("requests");
    let requests = requests.as_mut().map(|it| std::mem::take(it.items(spill)));
    Ok(Session {
        fields: replay.state.json().into_owned(),
        requests: requests.unwrap_or_default(),
        removed: replay.removed,
    })
}

impl Replay<'_> {
    /// Keeps the requests so far, before a change replaces them all.
    fn remove_requests(&mut self) {
        if let Some(mut requests) = self.state.members(self.spill).remove("requests") {
            self.removed
                .extend(requests.items(self.spill).drain(..).enumerate());
        }
    }

    fn apply(&mut self, change: &Object<'_>) -> Verdict {
        let (spill, value) = (self.spill, change.get("v"));
        let kind = match change.integer::<u8>("kind") {
            Some(REPLACE_ALL) => {
                self.remove_requests();
                self.state = Node::new(value, spill);
                let is_session = value.object().has("requests");
                return if is_session {
                    Verdict::Used
                } else {
                    Verdict::Unknown
                };
            }
            Some(kind @ (SET | SPLICE | DELETE)) => kind,
            // A tool's result is nested too deeply for the search for words.
            _ if change.has("k") => {
                return Verdict::Malformed("the change is of an unknown kind, and was left out");
            }
            _ => return Verdict::Unknown,
        };
        let path: Vec<_> = change.get("k").items().collect();
        let Some(top) = path.first().and_then(|it| it.str()) else {
            return NO_TARGET;
        };
        // The draft changes with every keystroke.
        if top == "inputState" {
            return Verdict::LeftOut(Rule::Status);
        }
        if top == "requests" && path.len() == 1 && kind != SPLICE {
            self.remove_requests();
        }
        let target = self.state.at(&path, spill);
        let Some(target) = target.and_then(|it| {
            if kind == SPLICE {
                it.unless_container('{')
            } else {
                Some(it)
            }
        }) else {
            return NO_TARGET;
        };
        if kind == SPLICE {
            let items = target.items(spill);
            let kept = change.integer("i").unwrap_or(usize::MAX).min(items.len());
            let removed = items.split_off(kept);
            if top == "requests" && path.len() == 1 {
                self.removed.extend((kept..).zip(removed));
            }
            items.extend(value.items().map(|it| Node::new(it, spill)));
        } else {
            // A removal has no value, and a null member reads as absent.
            *target = Node::new(value, spill);
        }
        match &*top {
            "requests" | "customTitle" | "workingDirectory" => Verdict::Used,
            "pendingRequests" => Verdict::LeftOut(Rule::Queue),
            "hasPendingEdits" | "repoData" | "responderUsername" => Verdict::LeftOut(Rule::Status),
            _ => Verdict::Unknown,
        }
    }
}

impl Node {
    pub(super) fn new(value: Json<'_>, spill: &Spill) -> Self {
        Self::Raw(spill.offer_text(value.raw().into()))
    }

    fn empty() -> Self {
        Self::Object(BTreeMap::new())
    }

    pub(super) fn json(&self) -> Cow<'_, str> {
        match self {
            Self::Raw(text) => text.get(),
            Self::Array(items) => {
                let items: Vec<_> = items.iter().map(Self::json).collect();
                format!("[{}]", items.join(",")).into()
            }
            Self::Object(members) => {
                let member = |(name, value): (&String, &Self)| {
                    format!("{}:{}", serde_json::json!(name), value.json())
                };
                let members: Vec<_> = members.iter().map(member).collect();
                format!("{{{}}}", members.join(",")).into()
            }
        }
    }

    /// The value at `path`. It is created if it is missing, as after a damaged line, so that a reply
    /// survives the loss of its request.
    fn at(&mut self, path: &[Json<'_>], spill: &Spill) -> Option<&mut Self> {
        let start = (path.len() <= MAX_PATH).then_some(self)?;
        path.iter().try_fold(start, |node, key| {
            if let Some(name) = key.str() {
                let member = node
                    .unless_container('[')?
                    .members(spill)
                    .entry(name.into_owned());
                return Some(member.or_insert_with(Self::empty));
            }
            let index: usize = key.raw().parse().ok()?;
            let items = node.unless_container('{')?.items(spill);
            if index == items.len() {
                items.push(Self::empty());
            }
            items.get_mut(index)
        })
    }

    /// Returns the node, unless it is a container with this opening bracket. A change that expects the
    /// other kind of container would lose its content.
    fn unless_container(&mut self, bracket: char) -> Option<&mut Self> {
        let is_refused = match self {
            Self::Raw(text) => text.get().starts_with(bracket),
            Self::Object(members) => bracket == '{' && !members.is_empty(),
            Self::Array(_) => bracket == '[',
        };
        (!is_refused).then_some(self)
    }

    /// Any value but an object becomes an empty object.
    fn members(&mut self, spill: &Spill) -> &mut BTreeMap<String, Self> {
        if let Self::Object(members) = self {
            return members;
        }
        let json = self.json();
        let object = Json::validated(&json).object();
        let members = object.members();
        let members = members.map(|(name, it)| (name.into_owned(), Self::new(it, spill)));
        *self = Self::Object(members.collect());
        self.members(spill)
    }

    /// Any value but an array becomes an empty array.
    fn items(&mut self, spill: &Spill) -> &mut Vec<Self> {
        if let Self::Array(items) = self {
            return items;
        }
        let json = self.json();
        let items = Json::validated(&json).items();
        *self = Self::Array(items.map(|it| Self::new(it, spill)).collect());
        self.items(spill)
    }
}
