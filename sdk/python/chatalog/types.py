"""The JSON that calls take and return. It is that of `chatalog --json`, and can gain members."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, Required, TypeAlias, TypedDict

Json: TypeAlias = "None | bool | int | float | str | Sequence[Json] | Mapping[str, Json]"
JsonObject: TypeAlias = dict[str, Json]


class Filters(TypedDict, total=False):
    """Which sessions to look at. Times are in the form of RFC 3339."""

    providers: list[str]
    workspace: str | os.PathLike[str]
    statuses: list[Literal["idle", "inProgress", "inputNeeded", "error", "archived"]]
    include_archived: bool
    unread: bool
    with_changes: bool
    with_pull_request: bool
    pinned: bool
    tags: list[str]
    project: str
    branch: str
    model: str
    machine: str
    file: str
    commit: str
    host: JsonObject
    created_after: str
    created_before: str
    modified_since: str


class Usage(TypedDict, total=False):
    """Tokens. `inputTokens` leaves out those that were read from a cache or written to one."""

    inputTokens: int
    outputTokens: int
    cacheReadTokens: int
    cacheWriteTokens: int
    model: str


class Changes(TypedDict, total=False):
    files: int
    additions: int
    deletions: int


class Row(TypedDict, total=False):
    """A session as lists show it."""

    session: Required[str]
    openLink: Required[str]
    provider: Required[str]
    status: Required[str]
    titleSource: Required[Literal["user", "agent", "auto"]]
    title: str
    unread: bool
    pinned: bool
    sourceMissing: bool
    editorOnly: bool
    tags: list[str]
    turnCount: int
    models: list[str]
    usage: Usage
    machine: str
    workingDirectory: str
    workingDirectories: list[str]
    project: str
    projectUri: str
    createdAt: str
    modifiedAt: str
    changes: Changes
    git: JsonObject
    github: JsonObject
    host: JsonObject
    chats: list[JsonObject]
    handoffFrom: str
    handoffTo: list[str]
    health: Literal["stale", "identityOnly"]


class Page(TypedDict):
    sessions: list[Row]
    nextCursor: NotRequired[str]


class Match(TypedDict):
    chat: str
    openLink: str
    snippet: str
    highlights: list[list[int]]
    turn: NotRequired[str]
    turnNumber: NotRequired[int]
    rewound: NotRequired[bool]


class SearchHit(Row):
    matches: list[Match]


class Problem(TypedDict):
    message: str
    session: NotRequired[str]


class SearchResults(TypedDict):
    sessions: list[SearchHit]
    problems: NotRequired[list[Problem]]


class UsageTotal(TypedDict):
    inputTokens: int
    outputTokens: int
    cacheReadTokens: int
    cacheWriteTokens: int
    cost: NotRequired[float]


class UsageRow(UsageTotal):
    key: str


class UsageReport(TypedDict):
    rows: list[UsageRow]
    total: UsageTotal
    unpricedModels: list[str]
    problems: NotRequired[list[Problem]]


class Origin(TypedDict):
    kind: Literal["user", "agent", "tool", "automation", "systemNotification"]


class Message(TypedDict):
    text: str
    origin: Origin
    attachments: NotRequired[list[JsonObject]]
    _meta: NotRequired[JsonObject]


class TextPart(TypedDict):
    kind: Literal["markdown", "reasoning"]
    id: str
    content: str
    _meta: NotRequired[JsonObject]


class ToolCall(TypedDict):
    """A completed call needs `success`, `pastTenseMessage` and `confirmed`."""

    toolCallId: str
    toolName: str
    displayName: str
    invocationMessage: str
    status: Literal["streaming", "pending-confirmation", "running", "completed", "cancelled"]
    toolInput: NotRequired[str]
    success: NotRequired[bool]
    pastTenseMessage: NotRequired[str]
    confirmed: NotRequired[Literal["not-needed", "user-action", "setting"]]
    reason: NotRequired[Literal["skipped", "denied"]]
    content: NotRequired[list[JsonObject]]
    _meta: NotRequired[JsonObject]


class ToolCallPart(TypedDict):
    kind: Literal["toolCall"]
    toolCall: ToolCall


class ErrorInfo(TypedDict):
    errorType: str
    message: str


class ErrorPart(TypedDict):
    kind: Literal["error"]
    error: ErrorInfo


class NoticePart(TypedDict):
    kind: Literal["systemNotification"]
    content: str
    origin: NotRequired[Origin]


class Turn(TypedDict):
    id: str
    state: Literal["inProgress", "complete", "cancelled", "error"]
    message: Message
    responseParts: list[TextPart | ToolCallPart | ErrorPart | NoticePart]
    startedAt: NotRequired[str]
    duration: NotRequired[int]
    usage: NotRequired[Usage]
    _meta: NotRequired[JsonObject]


class Chat(TypedDict):
    id: str
    kind: Literal["default", "peer", "subagent", "hidden"]
    resource: str
    openLink: str
    title: str
    status: int
    modifiedAt: NotRequired[str]
    turns: list[Turn]
    activeTurn: NotRequired[Turn]
    omittedTurns: NotRequired[int]
    origin: NotRequired[JsonObject]
    queuedMessages: NotRequired[list[JsonObject]]


class RewoundTurn(TypedDict):
    chat: str
    turn: Turn
    before: NotRequired[str]


class UnreadableChat(TypedDict):
    id: str
    message: str


class Conversation(TypedDict):
    session: Row
    chats: list[Chat]
    earlierTurns: NotRequired[int]
    laterTurns: NotRequired[int]
    rewoundTurns: NotRequired[list[RewoundTurn]]
    unreadableChats: NotRequired[list[UnreadableChat]]


EventType: TypeAlias = Literal[
    "turnRequested",
    "userMessage",
    "turnNamed",
    "roundStarted",
    "textDelta",
    "reasoningDelta",
    "text",
    "reasoning",
    "messageEnded",
    "notice",
    "toolStarted",
    "toolInput",
    "toolReady",
    "permissionRequested",
    "permissionAnswered",
    "toolFinished",
    "lateToolOutput",
    "turnMeta",
    "textMeta",
    "reasoningMeta",
    "toolMeta",
    "subagentLinked",
    "usage",
    "subagentStarted",
    "subagentEnded",
    "subagentListed",
    "idle",
    "aborted",
    "cancelled",
    "failed",
    "fact",
]


class AgentEvent(TypedDict):
    """Something that an agent, or the subagent `agent`, did."""

    type: EventType
    data: NotRequired[Json]
    agent: NotRequired[str]
    at: NotRequired[str]


class RowEvent(TypedDict):
    type: Literal["added", "changed"]
    data: Row


class Removed(TypedDict):
    session: str


class RemovedEvent(TypedDict):
    type: Literal["removed"]
    data: Removed


class ResetEvent(TypedDict):
    """The changes are unknown, so list again."""

    type: Literal["reset"]


ListEvent: TypeAlias = RowEvent | RemovedEvent | ResetEvent


class SnapshotEvent(TypedDict):
    type: Literal["snapshot"]
    data: Chat


class ActionEvent(TypedDict):
    """An action of the Agent Host Protocol, such as `chat/delta`."""

    type: Literal["action"]
    data: JsonObject


class DetailEvent(TypedDict):
    type: Literal["title", "draft", "queue"]
    data: Json


ChatEvent: TypeAlias = SnapshotEvent | ActionEvent | DetailEvent


class Sent(TypedDict):
    session: str
    openLink: str
    turnId: str
    queued: bool


class Tool(TypedDict):
    name: str
    description: str
    inputSchema: JsonObject


class ToolResult(TypedDict):
    text: str
    isError: bool
