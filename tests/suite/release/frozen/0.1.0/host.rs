//! A host written against Chatalog 0.1.0. Every later version must compile and run it unchanged.
//!
//! It depends on `chatalog`, `serde_json` and `tokio` (with `macros` and `rt`), and so can be the
//! `main.rs` of a crate of its own. Its feature `legacy` stands for Chatalog's.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use chatalog::stream::{
    Action, ActionLog, ActionRecord, AgentEvent, Decoder, Difference, DifferingAction, ErrorPart, EventKind,
    Fact, InvalidAction, InvalidLine, Order, Outcome, Permission, Spawned, SubagentStart,
    ToolRequest, ToolResult, Update,
};
use chatalog::{
    Activity, AgentCommand, AgentError, AgentErrorKind, AgentFolders, Annotation, Approval,
    ApprovalRequest, Approve, Artifact, ArtifactKind, Attachment, AttachmentInfo, Backing,
    BackupReport, Builder, CancelReason, ChangeFeed, ChangedFile, Changes, Changeset, Chat,
    ChatEvent, ChatHandle, ChatId, ChatInfo, ChatKind, ChatOrigin, ChatSummary, ChatUri, Chatalog,
    Config, ConfigError, Confirmation, Conversation, CreatedBy, Cursor, DataProblem, DeleteOutcome,
    DoctorReport, Error, ErrorInfo, Exclusion, FileEdit, FileEditSummary, Finding, FindingKind,
    FolderPicker, FolderUri, GitHubState, GitHubSummary, GitState, ImportOptions, ImportProgress,
    ImportReport, InvalidArgument, InvalidCursor, InvalidId, InvalidTimestamp, InvalidValue, Key,
    Layer, LinkKind, ListQuery, McpError, Message, MessageOrigin, MetadataEntry,
    MetadataValue, MultiRoot, NativeId, NewChat, NewSession, OpenLink, PartId, Precedence, Problem,
    Project, Prompt, Provider, ProviderConversation, ProviderEntry, ProviderError, ProviderId, PullRequestState,
    QueuedMessage, RebuildReport, ReconcileReport, Recorded, Recording, Refusal, Registration,
    ResponsePart, ResumeCommand, ReviewedFile, RowHealth, Saved, Schedule, SearchHit, SearchMatch,
    SearchQuery, SearchResults, SearchedFolder, Selection, Sent, Session, SessionEvent,
    SessionLink, SessionMetadataKey, SessionPage, SessionRow, SessionUpdate, SessionUri, Snippet,
    SourceControl, Status, StatusName, StoreError, StoreErrorKind, Subscription, Timestamp, Title,
    TitleSource, Tool, ToolCall, ToolCallId, ToolContent, ToolError, ToolErrorKind, ToolServer,
    ToolStatus, Tools, Turn, TurnId, TurnPage, TurnQuery, TurnState, UnknownStatus, UnreadableChat,
    Upkeep, Usage, WriteOutcome, Writes, async_trait, keys, limits, serve_mcp,
};
use serde_json::{Map, Value, json};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    let scratch = std::env::args_os().nth(1).ok_or("give an empty folder")?;
    Box::pin(run(Path::new(&scratch))).await
}

/// Works in `scratch`. Its future is `Send`, and so is that of every call that it makes.
pub fn run(scratch: &Path) -> impl Future<Output = Result> + Send {
    async move {
        let store = open(scratch).await?;
        let upkeep: Upkeep = store.start_upkeep(
            Schedule::new()
                .reconcile_every(Duration::from_secs(3600))
                .verify_every(Duration::from_secs(3600)),
        );
        upkeep.stop().await;
        names()?;
        Box::pin(import(&store)).await?;
        let session = Box::pin(create(&store)).await?;
        Box::pin(metadata(&session)).await?;
        Box::pin(turns(&session.default_chat())).await?;
        Box::pin(items(&session.default_chat())).await?;
        Box::pin(chats(&store, &session)).await?;
        Box::pin(find(&store, &session)).await?;
        Box::pin(record(&store)).await?;
        Box::pin(tools(&store, &session)).await?;
        #[cfg(feature = "legacy")]
        Box::pin(legacy::mirror(&store, scratch)).await?;
        Box::pin(remove(&store, &session)).await?;
        Box::pin(maintain(&store, scratch)).await
    }
}

struct Notebook;

#[async_trait]
impl Provider for Notebook {
    fn id(&self) -> ProviderId {
        "notebook".parse().unwrap()
    }

    async fn conversations(&self) -> std::result::Result<Vec<ProviderEntry>, ProviderError> {
        Ok(vec![ProviderEntry::new("page-1".parse()?, 1)])
    }

    async fn read(&self, id: &NativeId) -> std::result::Result<ProviderConversation, ProviderError> {
        let turn = Turn::exchange(TurnId::new("t1"), "Plan the sale", "On Friday.");
        let mut conversation = ProviderConversation::new(Timestamp::from_millis(1000), vec![turn]);
        conversation.title = Some(id.to_string());
        conversation.folder = Some(FolderUri::parse("/srv/notes")?);
        Ok(conversation)
    }

    async fn changed(&self) {
        std::future::pending().await
    }
}

struct OnlyDeletions;

#[async_trait]
impl Approval for OnlyDeletions {
    async fn approve(&self, request: ApprovalRequest) -> Permission {
        if request.call.name == "delete_session" { Permission::Granted(Confirmation::Setting) } else { Permission::Denied }
    }
}

fn provider() -> ProviderId {
    "my-agent".parse().unwrap()
}

async fn open(scratch: &Path) -> Result<Chatalog> {
    let mut agent = AgentCommand::new(scratch.join("no-such-agent"));
    agent.args.push("--acp".into());
    agent.env.insert("MODEL".into(), "small".into());
    (agent.mode, agent.start_timeout) = (None, Duration::from_secs(5));
    let builder: Builder = Chatalog::builder(scratch.join("data"))
        .agent_folders(AgentFolders::under(scratch))
        .provider(Notebook)
        .approval(OnlyDeletions)
        .agent_command(provider(), agent)
        .tool_servers(|chat| vec![ToolServer::new("host", "/bin/host", vec![chat.to_string()])]);
    #[cfg(feature = "legacy")]
    let builder = builder.vscode(chatalog::legacy::VsCodeFolders::under(scratch));
    let store = builder.open().await?;

    let config: Config = Config::read(scratch.join("data"))?;
    assert_eq!((&config.default_provider, config.agents_may_write), (&ProviderId::local(), false));
    assert_eq!(config.agent(&ProviderId::codex()), AgentCommand::known(&ProviderId::codex()));
    Ok(store)
}

fn names() -> Result {
    let known = [ProviderId::claude(), ProviderId::codex(), ProviderId::copilot(), ProviderId::gemini(), ProviderId::opencode()];
    assert!(known.iter().all(|it| ProviderId::built_in().contains(it)));
    let copilot = ProviderId::from_name("copilot")?;
    assert_eq!((copilot.as_str(), copilot.name()), ("copilotcli", "copilot"));

    let uri = SessionUri::new(ProviderId::claude(), "0123456789".parse()?);
    assert_eq!((uri.provider().as_str(), uri.id().short()), ("claude", "23456789"));
    let link = uri.link().with_chat("side".parse()?).with_turn(TurnId::new("t1"));
    assert_eq!(link.to_string(), "agent-host-session://claude/0123456789?chat=side&turn=t1");
    assert_eq!((link.session(), link.turn().map(TurnId::as_str)), (&uri, Some("t1")));
    assert_eq!(link.chat().map(ChatId::short), Some("side"));
    assert!(uri.chat(&ChatId::default_chat()).as_str().starts_with("ahp-chat:"));

    let folder: FolderUri = "/srv/shop/cart".parse()?;
    assert_eq!((folder.as_str(), &*folder.display_path()), ("file:///srv/shop/cart", "/srv/shop/cart"));
    assert!(folder.is_within(&FolderUri::parse("/srv")?));
    assert_eq!(FolderUri::try_from(Path::new("/srv/shop/cart"))?, folder);
    assert_eq!(Timestamp::from(std::time::UNIX_EPOCH + Duration::from_secs(2)).as_millis(), 2000);
    let time: Timestamp = "1970-01-01T00:00:02Z".parse()?;
    assert_eq!((time.as_millis(), time.since(Timestamp::default())), (2000, Duration::from_secs(2)));
    assert_eq!(Title::shortened(" a\nb ").as_ref().map(Title::as_str), Some("a b"));

    let bytes: [usize; 3] = [limits::ID_BYTES, limits::METADATA_VALUE_BYTES, limits::RECORD_BYTES];
    assert!(bytes.iter().zip([512, 1 << 20, 64 << 20]).all(|(now, then)| *now >= then));
    let counts: [u64; 6] = [limits::NAME_CHARS, limits::URI_CHARS, limits::PEER_CHATS, limits::PULL_REQUESTS, limits::QUEUED_MESSAGES, limits::WORKING_DIRECTORIES];
    assert!(counts.iter().zip([1024, 4096, 1000, 10, 1000, 1000]).all(|(now, then)| *now >= then));
    Ok(())
}

async fn import(store: &Chatalog) -> Result {
    let options = ImportOptions::new().provider(Notebook.id()).skip_verification().on_progress(|step| {
        if let ImportProgress::Reading { done, total, .. } = step {
            assert!(done <= total);
        }
    });
    let report: ImportReport = store.import(options).await?;
    assert_eq!((report.added, report.updated, report.problems.len()), (1, 0, 0));
    let mut unchanged = 0;
    let once = |report: ImportReport| {
        unchanged = report.unchanged;
        ControlFlow::Break(())
    };
    store.watch(ImportOptions::new().provider(Notebook.id()), once).await?;
    assert_eq!(unchanged, 1);
    let row = store.session(&"notebook:/page-1".parse()?).row().await?;
    assert!(row.external && row.registration == Registration::Discovery);
    Ok(())
}

async fn create(store: &Chatalog) -> Result<Session> {
    let mut feed: ChangeFeed = store.changes().await?;
    assert_eq!(feed.try_next().await?, None);
    let new = NewSession::new(provider())
        .id("basket".parse()?)
        .registration(Registration::Explicit)
        .times(Timestamp::from_millis(1000), Timestamp::from_millis(2000))
        .title("Fix the basket")
        .default_workspace("/srv".parse()?)
        .workspace("/srv/shop".parse()?)
        .set(&keys::SPAWN_DEPTH, &1);
    let Saved { value: session, outcome, .. } = store.create_session(new).await?;
    assert!(matches!(outcome, WriteOutcome::Listed));
    let (SessionEvent::Added(row) | SessionEvent::Changed(row)) = feed.next().await? else {
        return Err("the session was not announced".into());
    };
    assert_eq!(&row.session, session.uri());
    Ok(session)
}

async fn round_trip<T: MetadataValue + PartialEq + Debug + Sync>(session: &Session, key: &Key<T>, value: T) -> Result {
    session.set(key, &value).await?;
    assert_eq!(session.get(key).await?, Some(value), "{}", key.name());
    Ok(())
}

async fn metadata(session: &Session) -> Result {
    let shop: FolderUri = "/srv/shop".parse()?;
    let mut git = GitState::default();
    git.branch = Some("main".into());
    let mut github = GitHubState::default();
    github.pull_request_urls.push("https://example.com/pull/1".into());
    github.pull_request_state = Some(PullRequestState::Open);
    let mut picker = FolderPicker::default();
    (picker.hidden, picker.primary) = (true, Some(shop.clone()));

    round_trip(session, &keys::TITLE, "Basket".parse()?).await?;
    round_trip(session, &keys::TITLE_SOURCE, TitleSource::Agent).await?;
    round_trip(session, &keys::READ, true).await?;
    round_trip(session, &keys::ARCHIVED, false).await?;
    round_trip(session, &keys::PROJECT, Project::new(shop.clone(), "Shop")).await?;
    round_trip(session, &keys::WORKING_DIRECTORIES, vec![shop.clone()]).await?;
    round_trip(session, &keys::MULTI_ROOT, MultiRoot::new(shop)).await?;
    round_trip(session, &keys::FOLDER_PICKER, picker).await?;
    round_trip(session, &keys::WORKSPACELESS, false).await?;
    round_trip(session, &keys::GIT, git.clone()).await?;
    round_trip(session, &keys::GITHUB, github).await?;
    round_trip(session, &keys::SOURCE_CONTROL, SourceControl::merge("4f2a9c1")).await?;
    round_trip(session, &keys::CHANGES, Changes::new(1, 2, 3)).await?;
    round_trip(session, &keys::ARTIFACTS, vec![Artifact::new("plan", ArtifactKind::File, "Plan")]).await?;
    round_trip(session, &keys::CREATED_BY, CreatedBy::new("claude:/1234".parse()?)).await?;
    round_trip(session, &keys::SPAWN_DEPTH, 2).await?;

    let update = SessionUpdate::new().set(&keys::READ, &true).observe(&keys::GIT, &git).set_text("host.pin", "3").unset(keys::SPAWN_DEPTH.name());
    session.update(update).await?;
    session.rename("Fix the basket").await?;
    let entries: Vec<MetadataEntry> = session.metadata().await?;
    assert!(entries.iter().any(|it| (&*it.key, &*it.value, it.layer) == ("host.pin", "3", Layer::Stored)));
    assert_eq!(keys::GIT.descriptor().precedence(), Precedence::Live);
    for key in keys::ALL {
        let key: &SessionMetadataKey = keys::find(key.name()).ok_or("not registered")?;
        key.check(key.example())?;
        assert!(!key.summary().is_empty());
    }
    Ok(())
}

async fn turns(chat: &ChatHandle) -> Result {
    let mut message = Message::new(MessageOrigin::User, "Multiply by the quantity");
    message.attachments = vec![Attachment::embedded("Sketch", "image/png", "AA=="), Attachment::resource("Cart", "file:///cart.js")];
    assert!(!message.is_empty() && message.attachments[0].label() == "Sketch");
    let (mut edit, mut shell) = (ToolCall::running(ToolCallId::new("c1"), "edit"), ToolCall::running(ToolCallId::new("c2"), "shell"));
    let helper = chat.session().uri().chat(&ChatId::subagent(&"helper".parse()?)?);
    edit.content = vec![ToolContent::text("Edited."), ToolContent::embedded("image/png", "AA=="), ToolContent::subagent(helper, "Helper")];
    edit.complete(true);
    shell.cancel(CancelReason::Denied);
    assert!(!edit.is_running() && !edit.has_failed() && shell.was_denied());

    let mut turn = Turn::new(TurnId::new("t1"), message);
    turn.push_reasoning("The sum ignores it.");
    turn.push_tool_call(edit);
    turn.push_tool_call(shell);
    turn.response_parts.push(ResponsePart::notice("Compacted"));
    turn.push_markdown("Done.");
    let mut usage = Usage::default();
    usage.input_tokens = 60;
    usage += usage.clone();
    (turn.started_at, turn.duration) = (Some(Timestamp::from_millis(3000)), Some(500));
    (turn.state, turn.usage) = (TurnState::Complete, Some(usage));
    assert_eq!((turn.ended_at(), turn.tool_calls().count()), (Some(Timestamp::from_millis(3500)), 2));
    chat.append_turn(turn.clone()).await?;
    assert!(matches!(chat.append_turn(turn.clone()).await, Err(Error::DuplicateTurn { .. })));

    let mut failed = Turn::new(TurnId::new("t2"), Message::user("Again"));
    failed.fail(ErrorInfo::new("overloaded", "The model is busy."));
    chat.append_turn(failed).await?;
    let page: TurnPage = chat.turns(TurnQuery::last(1).before(2)).await?;
    assert!(page.has_earlier() && page.start == 1 && page.turns[0].state == TurnState::Error);
    chat.truncate(Some(&turn.id)).await?;
    assert_eq!(chat.read().await?.all_turns().collect::<Vec<_>>(), [&turn]);
    Ok(())
}

async fn items(chat: &ChatHandle) -> Result {
    let draft = Message::user("Now add a test");
    chat.set_draft(Some(&draft)).await?;
    assert_eq!(chat.draft().await?, Some(draft));

    chat.attach("notes.txt", "text/plain", b"Round".to_vec()).await?;
    assert_eq!(chat.attachments().await?[0].size, 5);
    chat.detach("notes.txt").await?;
    assert_eq!(chat.attachment("notes.txt").await?, None);

    let note = Annotation::new("n1", "Check the rounding");
    chat.annotate(&note).await?;
    assert_eq!(chat.annotations().await?, [note]);
    chat.remove_annotation("n1").await?;

    let reviewed = ReviewedFile::new("cart.js", "4f2a9c1");
    chat.mark_reviewed(&reviewed).await?;
    assert_eq!(chat.reviewed_files().await?, [reviewed]);
    chat.unmark_reviewed("cart.js").await?;

    let changeset = Changeset::new("branch", "This branch", vec![ChangedFile::new("cart.js", 1, 1)]);
    chat.set_changeset(&changeset).await?;
    assert_eq!(chat.changesets().await?, [changeset]);
    chat.remove_changeset("branch").await?;

    let edit = FileEdit::new(TurnId::new("t1"), ToolCallId::new("c1"), "cart.js").before("a\n").after("b\n");
    chat.record_edit(edit.clone()).await?;
    let summaries = chat.file_edits().await?;
    assert_eq!(chat.file_edit(&summaries[0]).await?, Some(edit));
    Ok(())
}

async fn chats(store: &Chatalog, session: &Session) -> Result {
    let (first, about) = (TurnId::new("t1"), session.uri().chat(&ChatId::default_chat()));
    let fork = session.default_chat().fork(Some(&first), NewChat::new().title("Another way")).await?.value;
    let origin = ChatOrigin::side_chat(about.clone(), first.clone(), Some(Selection::new("Done")));
    let backing = Backing { provider: ProviderId::claude(), id: "aside".parse()? };
    let new = NewChat::new().origin(origin).backing(backing).folders(vec!["/srv/shop/cart".parse()?]);
    let aside = session.add_chat(new).await?.value;
    aside.move_to(0).await?;
    aside.rename("Aside").await?;
    aside.set_folders(Vec::new()).await?;
    assert_eq!(aside.folders().await?, ["/srv/shop".parse()?]);
    assert_eq!(aside.resume_command().await?.to_string(), "cd /srv/shop && claude --resume aside");
    fork.set_backing(Backing::of(&"my-agent:/fork".parse()?)).await?;

    let listed: Vec<ChatInfo> = session.chats().await?;
    assert!(listed[0].id.is_default() && listed[1].kind == ChatKind::Peer);
    assert_eq!(listed[2].origin, Some(ChatOrigin::fork(about.clone(), first)));
    assert_ne!(listed[2].origin, Some(ChatOrigin::tool(about, ToolCallId::new("c1"))));
    assert_eq!(session.chats_with_titles().await?, session.chats().await?);
    assert_eq!(fork.find_turn("1").await?, fork.read().await?.turns[0].id);
    assert_eq!(session.find_chat(fork.id().short()).await?.link(), store.chat(&fork.link()).link());
    assert!(matches!(session.chat(aside.id().clone()).remove().await?, DeleteOutcome::Removed));
    Ok(())
}

async fn find(store: &Chatalog, session: &Session) -> Result {
    let query = ListQuery::new()
        .provider(provider())
        .workspace("/srv".parse()?)
        .status(StatusName::Activity(Activity::Idle))
        .include_archived()
        .unread()
        .with_changes()
        .with_pull_request()
        .created_after(Timestamp::from_millis(1000))
        .created_before(Timestamp::from_millis(1000))
        .modified_since(Timestamp::from_millis(2000));
    let rows = store.list(query.clone().all()).await?.sessions;
    assert_eq!(rows, [session.row().await?]);
    assert!(rows[0].health.is_current() && !rows[0].status.activity.is_running());
    assert_eq!(rows[0].status.activity.name(), "idle");
    assert!(rows[0].changes.is_some_and(|it| !it.is_empty()));

    let page: SessionPage = store.list(ListQuery::new().limit(1)).await?;
    let cursor: Cursor = page.next_cursor.ok_or("no second page")?.to_string().parse()?;
    assert_eq!(store.list(ListQuery::default().after(cursor)).await?.sessions.len(), 1);

    let found: SearchResults = store.search(SearchQuery::new("quantity").limit(5).filter(query)).await?;
    let pieces: Vec<(String, bool)> = found.sessions[0].matches[0].snippet.pieces().collect();
    assert!(pieces.contains(&("quantity".into(), true)));

    let conversation: Conversation = store.conversation(&store.resolve("bask").await?).await?;
    assert_eq!(conversation, session.conversation().await?);
    let last = conversation.page(TurnQuery::last(1));
    assert!(last.usage().input_tokens == 120 && last.markdown().to_string().contains("Done."));
    Ok(())
}

async fn record(store: &Chatalog) -> Result {
    let mut decoder = Decoder::for_provider(&ProviderId::claude()).ok_or("no decoder")?;
    assert!(matches!(decoder.decode("torn"), Err(InvalidLine { line: 1, .. })));
    assert_eq!((Decoder::claude().decode("")?, Decoder::copilot().decode(b"")?), (vec![], vec![]));

    let opening = [AgentEvent::new(EventKind::Fact(Fact::Backing("live".parse()?)))];
    assert!(!opening[0].shows_conversation());
    let mut recording: Recording = store.record_session(provider(), &opening).await?;
    let chat = recording.chat().clone();
    assert!(matches!(chat.record().await, Err(Error::ChatBusy { .. })));
    let mut subscription: Subscription = chat.subscribe().await?;
    let ChatEvent::Snapshot(mut view) = subscription.next().await? else {
        return Err("no snapshot".into());
    };

    let (call, helper): (_, NativeId) = (ToolCallId::new("c1"), "helper".parse()?);
    let request = ToolRequest::new(call.clone(), "task").with_description("Audit".to_owned()).with_input("{}".to_owned());
    let mut start = SubagentStart::default();
    (start.call, start.prompt) = (Some(call.clone()), Some("Audit".into()));
    let by_helper = |kind| AgentEvent::new(kind).by(helper.clone()).at(None);
    let events: Vec<AgentEvent> = vec![
        EventKind::turn_requested(Some(TurnId::new("t1")), Message::user("Audit")).into(),
        EventKind::user_message(None, Message::user("Audit")).into(),
        EventKind::ReasoningDelta("Hm.".into()).into(),
        EventKind::tool_input(call.clone(), Some("task".into()), "{}").into(),
        EventKind::PermissionRequested(request.clone()).into(),
        EventKind::permission_answered(call.clone(), Permission::Granted(Confirmation::UserAction)).into(),
        by_helper(EventKind::SubagentStarted(start)),
        by_helper(EventKind::Text("Fine.".into())),
        by_helper(EventKind::subagent_listed(recording.revision(), None)),
        by_helper(EventKind::SubagentEnded(Outcome::Complete)),
        EventKind::tool_finished(call, true, vec![ToolContent::text("Fine.")]).into(),
        EventKind::TextDelta("All is well.".into()).into(),
        EventKind::from(Outcome::Complete).into(),
    ];
    let mut updates = Vec::new();
    for event in events {
        updates.extend(recording.feed(event).await?);
    }
    recording.save().await?;
    let recorded: Recorded = recording.finish().await?;
    updates.extend(recorded.updates);

    let mut log = String::new();
    for update in updates {
        if let Update::Action { chat: id, action, .. } = update {
            if id.is_default() {
                view.apply(&action)?;
                assert_eq!((action.turn_id().as_str(), action.ends_turn()), ("t1", view.active_turn.is_none()));
            }
            log += &format!("{}\n", json!(ActionRecord::new(chat.session().uri().chat(&id), action)));
        }
    }
    assert_eq!(view.turns[0].response_parts, recorded.chat.read().await?.turns[0].response_parts);
    assert_eq!(chat.session().chats().await?[1].kind, ChatKind::Subagent);
    assert_eq!(chat.wait_for(&TurnId::new("t1")).await?.state, TurnState::Complete);
    let snapshot: ActionLog = log.parse()?;
    assert_eq!(snapshot.compare(&snapshot, Order::Strict), None);
    assert!(snapshot.compare(&"".parse()?, Order::PerChat).is_some());

    let prompt = Prompt::new(Message::user("Go on")).approve(Approve::All).hops(1).in_this_process();
    let Err(Error::Agent(error)) = chat.send(prompt).await else {
        return Err("a missing agent ran".into());
    };
    assert_eq!(error.kind(), AgentErrorKind::NotInstalled);
    assert_eq!((chat.queue().await?, chat.cancel().await?), (vec![], None));
    assert!(!chat.cancel_turn(&TurnId::new("t1")).await?);
    Ok(chat.run_queue().await?)
}

async fn tools(store: &Chatalog, session: &Session) -> Result {
    let tools: Tools = store.tools(session.uri().link()).default_provider(provider());
    assert_eq!(tools.offered().collect::<Vec<_>>(), Tool::ALL);
    assert!(store.tools(None).writes(Writes::Off).offered().all(Tool::is_read_only));
    let tool = Tool::recognise("mcp__chatalog__delete_session").ok_or("not recognised")?;
    let schema: Map<String, Value> = tool.input_schema();
    assert!(tool.is_destructive() && !tool.description().is_empty() && schema.contains_key("properties"));

    let current = tools.call(Tool::GetCurrentSession.name(), Value::Null).await?;
    assert_eq!(OpenLink::in_result(&current).map(|it| it.kind), Some(LinkKind::Session));
    let own: ToolError = tools.call(tool.name(), json!({"session": session.uri()})).await.unwrap_err();
    assert!(matches!(own.kind(), ToolErrorKind::Refused(Refusal::OwnSession)));
    tools.call(tool.name(), json!({"session": "my-agent:/live"})).await?;
    let request = ApprovalRequest::new(None, ToolRequest::new(ToolCallId::new("c1"), "shell"));
    assert_eq!(OnlyDeletions.approve(request).await, Permission::Denied);
    Ok(())
}

async fn remove(store: &Chatalog, session: &Session) -> Result {
    store.exclude(session.uri(), "A test").await?;
    assert_eq!(store.exclusions().await?[0].reason, "A test");
    store.include(session.uri()).await?;
    session.delete().await?;
    let error = session.row().await.unwrap_err();
    assert!(matches!(error, Error::SessionDeleted { .. }) && !error.with_cause().is_empty());
    assert_eq!(&store.restore("basket").await?, session.uri());
    Ok(())
}

async fn maintain(store: &Chatalog, scratch: &Path) -> Result {
    assert!(store.reconcile().await?.failed.is_empty() && store.verify().await?.failed.is_empty());
    assert!(store.doctor().await?.is_healthy() && store.repair().await?.findings.is_empty());
    assert_eq!(store.backup(scratch.join("copy")).await?.sessions, 1);
    let copy = Chatalog::builder(scratch.join("copy")).open_for_repair().await?;
    assert!(copy.rebuild().await?.problems.is_empty());
    let copy = Chatalog::open(scratch.join("copy")).await?;
    assert_eq!(copy.list(ListQuery::new()).await?.sessions.len(), 1);
    Ok(())
}

// The rest only has to compile.

/// The calls that need an agent, the environment or the standard streams.
fn with_the_world(store: Chatalog, home: PathBuf) -> impl Future<Output = Result> + Send + 'static {
    async move {
        let builder = Chatalog::builder(Chatalog::default_directory().ok_or("no home")?).agent_folders(AgentFolders::from_environment(&home));
        builder.workers("/bin/host", ["run-queue"]).open().await?;
        let mut sent: Sent = store.start_session(NewSession::new(provider()), "Hello").await?;
        let _: Turn = sent.wait().await?;
        sent.chat.send(String::from("Again")).await?;
        sent.chat.record().await?.feed(EventKind::prompt("Hello")).await?;
        tokio::spawn(store.tools(None).keep_fresh());
        Ok(serve_mcp(store.tools(None)).await?)
    }
}

/// Names fields of structs, with their types.
macro_rules! fields {
    ($($type:ty { $($field:ident: $of:ty),+ })+) => {$(
        let _ = |it: &mut $type| { $(let _: &mut $of = &mut it.$field;)+ };
    )+};
}

/// Names variants of enums, with the types of their fields.
macro_rules! variants {
    ($($type:ident { $($variant:ident $({ $($field:tt: $of:ty),+ })?),+ })+) => {$($(
        let _ = |it: &$type| if let $type::$variant { .. } = it {};
        $($(let _ = |it: &$type| if let $type::$variant { $field: value, .. } = it { let _: &$of = value; };)+)?
    )+)+};
}

/// Requires traits of types.
macro_rules! implement {
    ($([$($bound:tt)+] $($type:ty),+;)+) => {$({
        fn check<T: $($bound)+ + Debug + Send + Sync + 'static>() {}
        $(check::<$type>();)+
    })+};
}

/// Requires that types can be written as JSON, and with `both` also read.
macro_rules! serde {
    (both $($type:ty),+) => { $(let _ = |it: $type| serde_json::from_value::<$type>(json!(it));)+ };
    ($($type:ty),+) => { $(let _ = |it: $type| json!(it);)+ };
}

fn shapes() {
    fields! {
        ActionRecord { channel: ChatUri, action: Action }
        AgentCommand { program: PathBuf, args: Vec<String>, env: BTreeMap<String, String>, mode: Option<String>, start_timeout: Duration }
        AgentEvent { agent: Option<NativeId>, at: Option<Timestamp>, kind: EventKind }
        Annotation { id: String, text: String, turn: Option<TurnId>, path: Option<String>, line: Option<u32>, resolved: bool }
        ApprovalRequest { chat: Option<SessionLink>, call: ToolRequest }
        Artifact { id: String, kind: ArtifactKind, label: String, uri: Option<String>, chat: Option<ChatId> }
        AttachmentInfo { name: String, content_type: String, size: u64 }
        BackupReport { sessions: usize, problems: Vec<DataProblem> }
        DataProblem { session: Option<SessionUri>, message: String }
        ChangedFile { path: String, additions: u32, deletions: u32 }
        Changes { files: u32, additions: u32, deletions: u32 }
        Changeset { id: String, label: String, files: Vec<ChangedFile> }
        Chat { id: ChatId, kind: ChatKind, resource: ChatUri, open_link: SessionLink, title: String, activity: Activity, modified_at: Timestamp, origin: Option<ChatOrigin>, turns: Vec<Turn>, active_turn: Option<Turn>, queued_messages: Vec<QueuedMessage> }
        ChatInfo { id: ChatId, kind: ChatKind, resource: ChatUri, open_link: SessionLink, title: Option<Title>, origin: Option<ChatOrigin>, inherited_turn: Option<TurnId>, backing: Option<Backing> }
        ChatSummary { id: ChatId, kind: ChatKind, title: Option<Title>, activity: Activity, changes: Option<Changes> }
        Conversation { session: SessionRow, chats: Vec<Chat>, earlier_turns: usize, unreadable_chats: Vec<UnreadableChat> }
        CreatedBy { session: SessionUri, chat: Option<ChatId>, turn_id: Option<TurnId> }
        Difference { chat: String, channel: String, index: usize, first: Option<DifferingAction>, second: Option<DifferingAction> }
        DifferingAction { line: usize, chat: String, action: String }
        DoctorReport { sessions: usize, findings: Vec<Finding> }
        ErrorInfo { error_type: String, message: String }
        ErrorPart { error: ErrorInfo }
        Exclusion { session: SessionUri, reason: String, at: Timestamp }
        FileEdit { turn: TurnId, tool_call: ToolCallId, path: String, before: Option<Vec<u8>>, after: Option<Vec<u8>> }
        FileEditSummary { turn: TurnId, tool_call: ToolCallId, file: ChangedFile }
        Finding { kind: FindingKind, session: Option<SessionUri>, chat: Option<ChatId>, message: String, repaired: bool }
        GitHubState { owner: Option<String>, repo: Option<String>, pull_request_urls: Vec<String>, pull_request_state: Option<PullRequestState>, issue_urls: Vec<String> }
        GitHubSummary { owner: Option<String>, repo: Option<String>, pull_request_url: Option<String>, pull_request_state: Option<PullRequestState> }
        GitState { branch: Option<String>, base_branch: Option<String>, upstream_branch: Option<String>, ahead: Option<u32>, behind: Option<u32>, uncommitted_changes: Option<u32>, detached_head: bool }
        ImportReport { added: usize, updated: usize, unchanged: usize, problems: Vec<Problem>, unknown_records: u64, searched: Vec<SearchedFolder> }
        InvalidArgument { field: String, rule: String }
        InvalidLine { line: usize, cause: String }
        Message { text: String, origin: MessageOrigin, attachments: Vec<Attachment> }
        MultiRoot { workspace_file: FolderUri }
        OpenLink { link: SessionLink, kind: LinkKind }
        Problem { path: PathBuf, line: Option<u64>, message: String }
        Project { uri: FolderUri, display_name: String }
        ProviderConversation { started_at: Timestamp, turns: Vec<Turn>, title: Option<String>, folder: Option<FolderUri> }
        QueuedMessage { id: TurnId, message: Message, approve: Approve, hops: u32, cancelled: bool }
        RebuildReport { recovered: usize, repaired: usize, old_catalog: Option<String>, problems: Vec<DataProblem> }
        ReconcileReport { repaired: usize, failed: Vec<SessionUri> }
        ResumeCommand { program: String, args: Vec<String>, folder: Option<String> }
        ReviewedFile { path: String, version: String }
        SearchHit { row: SessionRow, matches: Vec<SearchMatch> }
        SearchMatch { chat: ChatId, turn: Option<TurnId>, turn_number: Option<u32>, open_link: SessionLink, snippet: Snippet }
        ProviderEntry { id: NativeId, version: i64 }
        SearchResults { sessions: Vec<SearchHit>, problems: Vec<DataProblem> }
        SearchedFolder { provider: ProviderId, path: PathBuf, exists: bool }
        Selection { text: String }
        Sent { chat: ChatHandle, turn: TurnId, queued: bool }
        SessionRow {
            session: SessionUri, open_link: SessionLink, provider: ProviderId, title: Option<Title>, title_source: TitleSource, status: Status, unread: bool,
            working_directory: Option<FolderUri>, working_directories: Vec<FolderUri>, project: Option<String>, project_uri: Option<FolderUri>,
            created_at: Timestamp, modified_at: Timestamp, changes: Option<Changes>, git: Option<GitState>, github: Option<GitHubSummary>,
            multi_root: Option<MultiRoot>, folder_picker: Option<FolderPicker>, workspaceless: bool, source_control: Option<SourceControl>,
            artifacts: Vec<Artifact>, created_by: Option<CreatedBy>, spawn_depth: Option<u32>, chats: Vec<ChatSummary>, external: bool,
            registration: Registration, health: RowHealth
        }
        Snippet { text: String, highlights: Vec<[usize; 2]> }
        Spawned { chat: ChatId, origin: Option<ChatOrigin>, title: Option<Title> }
        Status { activity: Activity, archived: bool }
        SubagentStart { call: Option<ToolCallId>, title: Option<Title>, prompt: Option<String>, is_phase: bool }
        ToolCall { tool_call_id: ToolCallId, tool_name: String, display_name: String, invocation_message: String, tool_input: Option<String>, status: ToolStatus, content: Vec<ToolContent> }
        ToolRequest { id: ToolCallId, name: String, description: Option<String>, input: Option<String> }
        ToolResult { success: bool, past_tense_message: String, content: Vec<ToolContent> }
        Turn { id: TurnId, aliases: Vec<TurnId>, state: TurnState, started_at: Option<Timestamp>, duration: Option<u64>, message: Message, response_parts: Vec<ResponsePart>, usage: Option<Usage> }
        UnreadableChat { id: ChatId, message: String }
        Usage { input_tokens: u64, output_tokens: u64, cache_read_tokens: u64, cache_write_tokens: u64, model: Option<String> }
    }

    variants! {
        Action {
            TurnStarted { turn_id: TurnId, started_at: Timestamp, message: Message },
            ResponsePart { turn_id: TurnId, part: ResponsePart },
            Delta { turn_id: TurnId, part_id: PartId, content: String },
            Reasoning { turn_id: TurnId, part_id: PartId, content: String },
            ToolCallStart { turn_id: TurnId, tool_call_id: ToolCallId, tool_name: String, display_name: String },
            ToolCallDelta { turn_id: TurnId, tool_call_id: ToolCallId, content: String },
            ToolCallReady { turn_id: TurnId, tool_call_id: ToolCallId, invocation_message: String, tool_input: Option<String>, confirmed: Option<Confirmation> },
            ToolCallConfirmed { turn_id: TurnId, tool_call_id: ToolCallId, approved: bool, confirmed: Option<Confirmation>, reason: Option<CancelReason> },
            ToolCallContentChanged { turn_id: TurnId, tool_call_id: ToolCallId, content: Vec<ToolContent> },
            ToolCallComplete { turn_id: TurnId, tool_call_id: ToolCallId, result: ToolResult },
            Usage { turn_id: TurnId, usage: Usage },
            TurnComplete { turn_id: TurnId, duration: u64 },
            TurnCancelled { turn_id: TurnId, duration: u64 },
            Error { turn_id: TurnId, duration: u64, part: ErrorPart }
        }
        Activity { Idle, InProgress, Error, InputNeeded }
        AgentErrorKind { NotConfigured, NotInstalled, NoFolder, NoHistory, RunningElsewhere, Failed }
        Approve { Ask, All, None }
        ArtifactKind { PullRequest, Issue, Commit, Website, File, Resource }
        Attachment { EmbeddedResource { label: String, data: String, content_type: String }, Resource { label: String, uri: String } }
        CancelReason { Skipped, Denied }
        ChatEvent { Snapshot { 0: Box<Chat> }, Action { 0: Action } }
        ChatKind { Default, Peer, Subagent, Hidden }
        ChatOrigin { User, Fork { chat: ChatUri, turn_id: TurnId }, SideChat { chat: ChatUri, turn_id: TurnId, selection: Option<Selection> }, Tool { chat: ChatUri, tool_call_id: ToolCallId } }
        Confirmation { NotNeeded, UserAction, Setting }
        DeleteOutcome { Removed, Unfinished { 0: Box<Error> } }
        Error {
            SessionNotFound { reference: String }, SessionDeleted { session: SessionUri }, SessionExcluded { session: SessionUri, reason: String },
            NotDeleted { reference: String }, AmbiguousSession { reference: String, matches: Vec<SessionUri> },
            ChatNotFound { session: SessionUri, chat: ChatId }, AmbiguousChat { reference: String, matches: Vec<ChatId> },
            TurnNotFound { chat: ChatId, turn: TurnId }, DuplicateTurn { chat: ChatId, turn: TurnId }, ChatBusy { session: SessionUri, chat: ChatId },
            BackingTaken { session: SessionUri }, NoReader { provider: ProviderId, available: Vec<ProviderId> }, Conflict { session: SessionUri },
            Agent { 0: AgentError }, InvalidId { 0: InvalidId }, Invalid { 0: InvalidValue }, Store { 0: StoreError }
        }
        EventKind {
            TurnRequested { turn: Option<TurnId>, message: Message }, UserMessage { turn: Option<TurnId>, message: Message }, TurnNamed { 0: TurnId },
            RoundStarted, TextDelta { 0: String }, ReasoningDelta { 0: String }, Text { 0: String }, Reasoning { 0: String }, MessageEnded,
            Notice { 0: String }, ToolStarted { 0: ToolRequest }, ToolInput { call: ToolCallId, name: Option<String>, delta: String },
            ToolReady { 0: ToolRequest }, PermissionRequested { 0: ToolRequest }, PermissionAnswered { call: ToolCallId, permission: Permission },
            ToolFinished { call: ToolCallId, success: bool, content: Vec<ToolContent> }, Usage { 0: Usage }, SubagentStarted { 0: SubagentStart },
            SubagentEnded { 0: Outcome }, SubagentListed { revision: u64, outcome: Option<Outcome> }, Idle, Aborted, Cancelled,
            Failed { 0: ErrorInfo }, Fact { 0: Fact }
        }
        Fact { Backing { 0: NativeId }, WorkingDirectory { 0: String }, Model { 0: String }, Title { 0: Title } }
        FindingKind {
            CatalogLost, LedgerIncomplete, DatabaseMissing, DatabaseDamaged, DatabaseUnavailable, Orphan, PayloadInvalid, HashMismatch,
            PayloadDiffers, IndexDiffers, CopyDiffers, InvalidValue
        }
        ImportProgress { Waiting, Reading { done: usize, total: usize } }
        InvalidAction {
            TurnRunning { 0: TurnId }, DuplicateTurn { 0: TurnId }, TurnNotRunning { 0: TurnId }, DuplicatePart { 0: PartId }, UnknownPart { 0: PartId },
            WrongPartKind, DuplicateCall { 0: ToolCallId }, UnknownCall { 0: ToolCallId }, WrongCallState { 0: ToolCallId }
        }
        Layer { Imported, Migrated, Live, Stored }
        LinkKind { Session, Chat }
        MessageOrigin { User, Agent, Tool, Automation, SystemNotification }
        Outcome { Complete, Cancelled, Failed { 0: ErrorInfo } }
        Permission { Granted { 0: Confirmation }, Denied }
        Precedence { Stored, Live }
        PullRequestState { Open, Closed, Merged }
        Refusal { NoCaller, OwnChat, OwnSession, ChatLink, TooDeep, FanOut { what: &'static str, limit: u32 }, Loop }
        Registration { Explicit, Restore, Discovery }
        ResponsePart {
            Markdown { id: PartId, content: String }, Reasoning { id: PartId, content: String }, ToolCall { tool_call: Box<ToolCall> },
            Error { error: ErrorInfo }, SystemNotification { content: String }
        }
        RowHealth { Current, Stale, IdentityOnly }
        SessionEvent { Added { 0: Box<SessionRow> }, Changed { 0: Box<SessionRow> }, Removed { session: SessionUri }, Reset }
        SourceControl { Merge { commit: String }, PullRequest }
        StatusName { Activity { 0: Activity }, Archived }
        StoreErrorKind { Busy, Missing, Damaged, Incomplete, UnfinishedBackup, Foreign, TooNew, Unavailable }
        TitleSource { User, Agent, Auto }
        Tool { ListSessions, GetCurrentSession, CreateSession, CreateChat, SendMessage, GetSessionContext, DeleteSession, SearchSessions }
        ToolContent { Text { text: String }, EmbeddedResource { data: String, content_type: String }, Subagent { resource: ChatUri, title: String } }
        ToolErrorKind { UnknownTool, InvalidArgument { 0: InvalidArgument }, NotApproved, Refused { 0: Refusal }, Failed { 0: Box<Error> } }
        ToolStatus {
            Streaming { partial_input: String }, PendingConfirmation, Running { confirmed: Confirmation },
            Completed { success: bool, past_tense_message: String, confirmed: Confirmation }, Cancelled { reason: CancelReason }
        }
        TurnState { InProgress, Complete, Cancelled, Error }
        Update {
            Action { chat: ChatId, action: Action }, Spawned { 0: Spawned }, TurnNamed { chat: ChatId, turn: TurnId, alias: TurnId },
            Fact { 0: Fact }, Discarded { agent: NativeId, events: usize }
        }
        WriteOutcome { Listed, Unchanged, ListBehind { 0: Box<Error> }, MirrorBehind { 0: Box<Error> } }
        Writes { Ask, Approved, Off }
    }
    let _: fn(&StoreError) -> StoreErrorKind = StoreError::kind;
    let _: &str = PartId::new("p0").as_str();

    implement! {
        [Sized] Builder, ChangeFeed, Decoder, DeleteOutcome, Key<bool>, Recorded, Recording, Saved<Session>, Sent, SessionMetadataKey, Subscription, Upkeep, WriteOutcome;
        [Clone] ChatHandle, Chatalog, NewSession, Prompt, ProviderConversation, Session, Tools;
        [Clone + Default] ImportOptions, NewChat, SessionUpdate;
        [Clone + Eq] DataProblem, ImportProgress, ProviderEntry, TurnQuery;
        [Clone + Eq] Action, ActionRecord, AgentCommand, AgentEvent, AgentFolders, Annotation, ApprovalRequest, Artifact, Attachment, AttachmentInfo,
            BackupReport, ChangedFile, Changeset, Chat, ChatEvent, ChatInfo, ChatOrigin, ChatSummary, Config, Conversation, CreatedBy, Difference,
            DoctorReport, ErrorInfo, EventKind, Exclusion, Fact, FileEdit, FileEditSummary, Finding, GitHubSummary, ImportReport, Message, MetadataEntry,
            MultiRoot, OpenLink, Outcome, Problem, Project, QueuedMessage, RebuildReport, ReconcileReport, ResponsePart, ResumeCommand, ReviewedFile,
            SearchHit, SearchMatch, SearchQuery, SearchResults, SearchedFolder, Selection, SessionEvent, SessionPage, SessionRow, Snippet, SourceControl,
            ToolCall, ToolContent, ToolRequest, ToolResult, ToolServer, ToolStatus, Turn, TurnPage, UnreadableChat, Update;
        [Clone + Eq + Default] FolderPicker, GitHubState, GitState, ListQuery, SubagentStart, Usage;
        [Copy + Eq] AgentErrorKind, ArtifactKind, CancelReason, Confirmation, LinkKind, Permission, Precedence, PullRequestState,
            Refusal, RowHealth, StoreErrorKind;
        [Copy + Eq + Default] Approve, Changes, Order, Schedule, Status, TitleSource, Writes;
        [Copy + Eq + Hash] MessageOrigin, Registration, StatusName, Tool, TurnState;
        [Copy + Ord + Hash] Activity, ChatKind, FindingKind, Layer, Timestamp;
        [Clone + Ord + Hash + Display] ChatId, FolderUri, NativeId, PartId, ProviderId, SessionUri, ToolCallId, TurnId;
        [Clone + Eq + Hash + Display] ChatUri, SessionLink, Title;
        [Display] Difference, Problem, ActionLog, Status, Timestamp, Tool;
        [FromStr<Err = InvalidId>] ChatId, NativeId, ProviderId, SessionLink, SessionUri;
        [FromStr<Err = InvalidValue>] FolderUri, Title;
        [FromStr<Err = InvalidCursor>] Cursor;
        [FromStr<Err = InvalidTimestamp>] Timestamp;
        [FromStr<Err = UnknownStatus>] StatusName;
        [std::error::Error] AgentError, ConfigError, Error, InvalidAction, InvalidArgument, InvalidCursor, InvalidId, InvalidLine, InvalidTimestamp,
            InvalidValue, McpError, Refusal, StoreError, ToolError, UnknownStatus;
    }

    serde!(both Action, ActionRecord, Annotation, Artifact, AttachmentInfo, Backing, Changes, Changeset, ChatId, ChatOrigin, ChatSummary, CreatedBy,
        Exclusion, FileEditSummary, FolderPicker, FolderUri, GitHubState, GitState, Message, MultiRoot, Project, QueuedMessage, ReviewedFile,
        SessionUri, SourceControl, Timestamp, Title, ToolCall, Turn, Usage);
    serde!(BackupReport, Chat, ChatInfo, Conversation, Cursor, Difference, DoctorReport, ImportReport, MetadataEntry, RebuildReport, ResumeCommand,
        SearchResults, SessionLink, SessionMetadataKey, SessionPage, SessionRow, Status);
    let _: chatalog::Result<()> = Err(Error::from("".parse::<Title>().unwrap_err()));
}

#[cfg(feature = "legacy")]
mod legacy {
    use chatalog::legacy::{Conflict, ConflictField, Era, Legacy, LegacyError, LegacyStatus, Mirror, ProfileReport, VsCodeFolders};

    use super::*;

    pub async fn mirror(store: &Chatalog, scratch: &Path) -> Result {
        let legacy: Legacy = store.legacy();
        assert!(matches!(legacy.attach(scratch).await, Err(Error::Legacy(LegacyError::NotAProfile { .. }))));
        assert!(matches!(legacy.sync().await, Err(Error::Legacy(LegacyError::NotAttached))));
        assert_eq!(json!(legacy.status().await?)["attached"], false);
        assert_eq!(legacy.detach().await?, None::<PathBuf>);
        assert!(Era::B.is_supported());
        Ok(())
    }

    fn shapes(home: &Path) {
        let _ = (VsCodeFolders::from_environment(home), ImportOptions::new().vscode(home));
        fields! {
            Conflict { session: SessionUri, chat: Option<ChatId>, field: ConflictField, kept: String, overridden: String }
            ImportReport { profiles: Vec<ProfileReport> }
            LegacyStatus { mirror: Option<Mirror> }
            Mirror { profile: PathBuf, era: Era, since: Timestamp, backup: PathBuf, pending: Vec<SessionUri> }
            ProfileReport { path: PathBuf, era: Era, complete: bool, mirrored: usize, deleted: Vec<SessionUri>, hidden: Vec<SessionUri>, conflicts: Vec<Conflict>, unreferenced: Vec<String> }
        }
        variants! {
            ConflictField { Title, PeerOrder, Draft }
            Era { A, B, C, D }
            LegacyError { NotAProfile { folder: PathBuf }, UnsupportedEra { profile: PathBuf, era: Era }, NotAttached, AlreadyAttached { profile: PathBuf }, Profile { 0: StoreError } }
        }
        implement! {
            [Clone] Legacy;
            [Clone + Eq] Conflict, LegacyStatus, Mirror, ProfileReport, VsCodeFolders;
            [Copy + Ord + Display] Era;
            [std::error::Error] LegacyError;
        }
    }
}
