//! The arguments of each tool. A field's doc comment is the description that a model reads.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::values::{Count, Parsed, SessionReference, Since};
use super::{Detail, Tool, schema};
use crate::{
    Cursor, FlagFilters, FolderUri, ListFilter, ListQuery, NameFilters, ProviderId, SessionLink,
    StatusName, Tag, Timestamp, Title, WorkFilters,
};

/// A call whose arguments are valid.
#[derive(Debug)]
#[expect(missing_docs, reason = "the variants are those of `Tool`")]
pub enum Call {
    ListSessions(ListSessions, Filters),
    GetCurrentSession,
    CreateSession(CreateSession),
    CreateChat(CreateChat),
    SendMessage(SendMessage),
    GetSessionContext(GetSessionContext),
    DeleteSession(DeleteSession),
    SearchSessions(SearchSessions, Filters),
}

/// An invalid argument of a tool call.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{field}`: {rule}")]
#[non_exhaustive]
pub struct InvalidArgument {
    /// The argument's name.
    pub field: String,
    /// What is wrong with the argument.
    pub rule: String,
}

impl InvalidArgument {
    #[doc(hidden)]
    pub fn new(field: impl Display, rule: impl Display) -> Self {
        let field = field.to_string();
        let rule = rule.to_string();
        Self { field, rule }
    }
}

impl Tool {
    /// The JSON Schema of the tool's arguments.
    pub fn input_schema(self) -> Map<String, Value> {
        schema::object(match self {
            Self::ListSessions => vec![schema::of::<ListSessions>(), schema::of::<Filters>()],
            Self::GetCurrentSession => Vec::new(),
            Self::CreateSession => vec![schema::of::<CreateSession>()],
            Self::CreateChat => vec![schema::of::<CreateChat>()],
            Self::SendMessage => vec![schema::of::<SendMessage>()],
            Self::GetSessionContext => vec![schema::of::<GetSessionContext>()],
            Self::DeleteSession => vec![schema::of::<DeleteSession>()],
            Self::SearchSessions => vec![schema::of::<SearchSessions>(), schema::of::<Filters>()],
        })
    }
}

impl Call {
    /// Validates a tool's arguments. `null` means no arguments, and unknown keys are ignored.
    pub fn parse(tool: Tool, arguments: &Value) -> Result<Self, InvalidArgument> {
        let given = match arguments {
            Value::Null => &Map::new(),
            Value::Object(given) => given,
            _ => return Err(InvalidArgument::new("arguments", "expected an object")),
        };
        Ok(match tool {
            Tool::ListSessions => Self::ListSessions(read(given)?, Filters::read(given)?),
            Tool::GetCurrentSession => Self::GetCurrentSession,
            Tool::CreateSession => Self::CreateSession(read(given)?),
            Tool::CreateChat => Self::CreateChat(read(given)?),
            // VS Code's tool can also replace or cancel a message. Such a call must not send the
            // message.
            Tool::SendMessage if given.get("operation").is_some_and(|it| it != "send") => {
                let rule = "a message can only be sent";
                return Err(InvalidArgument::new("operation", rule));
            }
            Tool::SendMessage => Self::SendMessage(read(given)?),
            Tool::GetSessionContext
                if given.contains_key("offset") && !given.contains_key("turn") =>
            {
                return Err(InvalidArgument::new("offset", "it needs `turn` too"));
            }
            Tool::GetSessionContext => Self::GetSessionContext(read(given)?),
            Tool::DeleteSession => Self::DeleteSession(read(given)?),
            Tool::SearchSessions => Self::SearchSessions(read(given)?, Filters::read(given)?),
        })
    }
}

/// Deserializes `T`, after rejecting missing required fields, nulls and empty strings.
fn read<T: DeserializeOwned + JsonSchema>(
    given: &Map<String, Value>,
) -> Result<T, InvalidArgument> {
    let fields = schema::of::<T>();
    for name in fields.properties.keys() {
        let rule = match given.get(name) {
            None if fields.required.iter().any(|it| it == name) => "it is required",
            Some(Value::Null) => "it cannot be null",
            Some(Value::String(text)) if text.is_empty() => "it cannot be empty",
            _ => continue,
        };
        return Err(InvalidArgument::new(name, rule));
    }
    serde_path_to_error::deserialize(given)
        .map_err(|error| InvalidArgument::new(error.path(), error.inner()))
}

fn provider_names() -> String {
    let quoted = |provider: &ProviderId| format!("`{}`", provider.name());
    let names: Vec<_> = ProviderId::built_in().iter().map(quoted).collect();
    names.join(", ")
}

/// The arguments of `list_sessions`, besides the [`Filters`].
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListSessions {
    /// A session's URI, link or short id, to look up that one alone. Other filters then do not
    /// apply, and an archived session is found too.
    pub session: Option<String>,
    /// Only sessions that work in exactly this folder: an absolute path or a URI.
    pub workspace: Option<Parsed<FolderUri>>,
    /// Lists archived sessions too.
    #[serde(default)]
    pub include_archived: bool,
    /// The most sessions to return: 50 by default, and 200 at most.
    limit: Option<Count>,
    /// The `nextCursor` of the previous page. Keep the filters the same.
    pub cursor: Option<Parsed<Cursor>>,
}

impl ListSessions {
    /// The maximum number of rows to return.
    pub fn limit(&self) -> usize {
        self.limit.map_or(50, |it| it.0.min(200) as usize)
    }
}

/// The arguments of `search_sessions`, besides the [`Filters`].
#[derive(Debug, Deserialize, JsonSchema)]
pub struct SearchSessions {
    /// The words that a session must have. Put a phrase in double quotes, and end a prefix with
    /// `*`. Case and accents do not matter.
    pub query: String,
    /// If true, also looks through reasoning, written code, tool output and rewound turns. It is slower.
    #[serde(default)]
    pub everything: bool,
    /// If true, `query` is one regular expression, which is looked for in everything.
    #[serde(default)]
    pub regex: bool,
    /// Only sessions that work in this folder or below it: an absolute path or a URI.
    pub workspace: Option<Parsed<FolderUri>>,
    /// The most sessions to return: 10 by default, and 50 at most.
    limit: Option<Count>,
    /// The `nextCursor` of the previous page. Keep the query and the filters the same.
    cursor: Option<Parsed<u16>>,
}

impl SearchSessions {
    /// The maximum number of sessions to return.
    pub fn limit(&self) -> usize {
        self.limit.map_or(10, |it| it.0.min(50) as usize)
    }

    /// The number of sessions on the earlier pages.
    pub fn skipped(&self) -> usize {
        self.cursor.as_ref().map_or(0, |it| it.0.into())
    }
}

/// The filters that listing and searching share.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Filters {
    #[schemars(description = format!("Only sessions of this agent, such as {}.", provider_names()))]
    provider: Option<Parsed<ProviderId>>,
    /// Only sessions with any of these statuses.
    #[schemars(extend("items" = {
        "type": "string",
        "enum": ["idle", "inProgress", "inputNeeded", "error", "archived"],
    }))]
    status: Option<Vec<Parsed<StatusName>>>,
    // Read separately, because serde loses the name of an invalid field when it flattens.
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    flags: FlagFilters,
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    names: NameFilters,
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    work: WorkFilters,
    /// Only sessions with this tag.
    tag: Option<Parsed<Tag>>,
    /// Only sessions begun at or after this ISO 8601 date or time. It is in UTC unless it says so.
    created_after: Option<Parsed<Timestamp>>,
    /// Only sessions begun at or before this ISO 8601 date or time. A date means 00:00 UTC.
    created_before: Option<Parsed<Timestamp>>,
    /// Only sessions active since this ISO 8601 date or time, or within an age such as `30m`,
    /// `12h`, `7d` or `2w`.
    since: Option<Parsed<Since>>,
}

impl Filters {
    fn read(given: &Map<String, Value>) -> Result<Self, InvalidArgument> {
        let mut filters: Self = read(given)?;
        (filters.flags, filters.names, filters.work) = (read(given)?, read(given)?, read(given)?);
        Ok(filters)
    }

    /// The list's filter, or `None` if no session can pass.
    pub fn into_filter(self, now: Timestamp) -> Option<ListFilter> {
        if self.status.as_ref().is_some_and(Vec::is_empty) {
            return None;
        }
        let statuses = self.status.into_iter().flatten().map(|it| it.0);
        Some(ListFilter {
            providers: self.provider.into_iter().map(|it| it.0).collect(),
            flags: self.flags,
            names: self.names,
            work: self.work,
            tags: self.tag.into_iter().map(|it| it.0).collect(),
            created_after: self.created_after.map(|it| it.0),
            created_before: self.created_before.map(|it| it.0),
            modified_since: self.since.map(|it| it.0.resolve(now)),
            ..statuses.fold(ListQuery::new(), ListQuery::status).filter
        })
    }
}

/// The arguments of `get_session_context`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetSessionContext {
    /// A session's URI, link or short id. A link with `?chat=` selects that chat, and one with
    /// `turn=` that turn and those before it.
    pub session: Parsed<SessionReference>,
    /// `summary`, the default, gives the start of each prompt and reply. `digest` gives whole
    /// replies and the names of the tools called. `full` adds longer prompts and the tools' inputs.
    #[serde(default)]
    #[schemars(with = "String", extend("enum" = ["summary", "digest", "full"]))]
    pub detail: Detail,
    /// The most turns to return: 10 by default, and 50 at most.
    transcript_limit: Option<Count>,
    /// Only turns whose number is below this one.
    before: Option<Count>,
    /// The number of the last turn to return.
    turn: Option<Count>,
    /// The `nextOffset` of a reply that was cut. With its `turn`, this returns the reply's next piece.
    pub offset: Option<u32>,
}

impl GetSessionContext {
    /// The maximum number of turns to read.
    pub fn limit(&self) -> u32 {
        match self.offset {
            Some(_) => 1,
            None => self.transcript_limit.map_or(10, |it| it.0.min(50)),
        }
    }

    /// The number of the requested turn, or `None` if the call pages backwards from that turn.
    pub fn turn(&self) -> Option<u32> {
        let turn = self.turn?.0;
        let pages_back = self.offset.is_none() && self.before.is_some_and(|it| it.0 <= turn);
        (!pages_back).then_some(turn)
    }

    /// The exclusive end position to read to, if given. Positions count from 0, and turn numbers
    /// from 1.
    pub fn end(&self) -> Option<u32> {
        self.turn().or(self.before.map(|it| it.0 - 1))
    }
}

/// The arguments of `create_session`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct CreateSession {
    /// The folder to work in: an absolute path, or the `workingDirectory` of a session.
    pub workspace: Parsed<FolderUri>,
    /// The task, with all that the agent needs to know.
    pub prompt: Parsed<String>,
    /// The agent.
    #[schemars(description = format!("The agent, such as {}. By default, yours.", provider_names()))]
    pub provider: Option<Parsed<ProviderId>>,
}

/// The arguments of `create_chat`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct CreateChat {
    /// The task, with all that the agent needs to know.
    pub prompt: Parsed<String>,
    /// The URI, link or short id of the session to add it to. By default, yours.
    pub session: Option<Parsed<SessionReference>>,
    /// The chat's title. By default, the start of the prompt.
    pub title: Option<Parsed<Title>>,
}

/// The arguments of `send_message`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct SendMessage {
    /// A session's URI, link or short id. A link with `?chat=` selects that chat.
    pub session: Parsed<SessionReference>,
    /// The message. It arrives as text, after a line with your link if that is known.
    pub message: Parsed<String>,
}

/// The arguments of `delete_session`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct DeleteSession {
    /// The session's whole URI or link. `list_sessions` gives that for a short id.
    pub session: Parsed<SessionLink>,
}
