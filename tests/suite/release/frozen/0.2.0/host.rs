//! A host written against what Chatalog 0.2.0 added. Every later version must compile and run it unchanged.
//!
//! It depends on `chatalog` (with `testing`), `serde_json` and `tokio` (with `rt`), and so can be the
//! `main.rs` of a crate of its own. Functions whose names start with `compiles_` are never called.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chatalog::legacy::{LegacyError, LegacyStatus};
use chatalog::stream::{Action, AgentEvent, EventKind, InvalidAction, Permission, ToolRequest, Update};
use chatalog::testing::{self, MemoryStore, Operation, TestClock, errors};
use chatalog::{
    Agent, AgentErrorKind, AgentFailure, AgentFolders, AgentTurn, AhpError, AhpListener, AhpServer, Annotation,
    Approval, ApprovalRequest, Backing, Builder, Changeset, ChatEvent, ChatHandle, ChatId, ChatUri, Chatalog,
    Confirmation, Conversation, DataProblem, DiffLine, DiffLineKind, Error, Export, ExportFormat, ExportOptions,
    FileDiff, FileEdit, FolderUri, HostValues, ImportOptions, Key, ListQuery, LogRecord, MergeOptions, MergeReport,
    Message, MessageOrigin, Meta, NativeId, NewChat, NewSession, PartId, Problem, Prompt, Provider,
    ProviderConversation, ProviderEntry, ProviderError, ProviderId, ProviderSubagent, ReadOptions, Refusal,
    ResponsePart, ReviewedFile, ReviveOptions, Revived, RewoundTurn, Saved, Schedule, SearchQuery, SessionLink,
    SessionRow, SessionSubscription, SessionUpdate, SessionUri, StoreErrorKind, SubscriptionEvent, Tag, Timestamp,
    Title, Tokens, Tool, ToolCall, ToolCallId, ToolContent, ToolServer, TranscriptState, Turn, TurnError, TurnId,
    TurnQuery, TurnRange, Usage, UsageGrouping, UsageQuery, UsageReport, UsageResults, UsageRow, UsageTotal,
    WriteOutcome, Writes, async_trait, blocking, is_terminal_control, keys, limits, printable, without_colours,
};
use serde_json::{Value, json};

type Result<T = ()> = std::result::Result<T, AgentFailure>;

static TICKET: Key<u32> = Key::host("ticket");

fn main() -> Result {
    run(Path::new(&std::env::args_os().nth(1).ok_or("give an empty folder")?))
}

/// Works in `scratch`.
pub fn run(scratch: &Path) -> Result {
    values()?;
    chatalog::Config::check(scratch)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(Box::pin(with_tokio(scratch)))?;
    without_tokio(scratch)
}

/// The return type checks that the future of every call in here is `Send`.
fn with_tokio(scratch: &Path) -> impl Future<Output = Result> + Send {
    async move {
        assert!(matches!(blocking::Chatalog::open(scratch.join("unused")), Err(Error::InsideRuntime)));
        let store = Chatalog::builder(scratch.join("data"))
            .agent_folders(AgentFolders::under(scratch))
            .keep_originals(true)
            .machine("desk".parse()?)
            .provider(Notebook)
            .agent(shop(), agent)
            .open()
            .await?;
        let chat = Box::pin(converse(&store)).await?;
        Box::pin(organise(&store, &chat)).await?;
        Box::pin(read(&store, &chat)).await?;
        Box::pin(follow(&store, &chat)).await?;
        Box::pin(record(&chat)).await?;
        Box::pin(import_and_revive(&store, scratch)).await?;
        Box::pin(merge(&store, scratch)).await?;
        Box::pin(serve(&store)).await?;
        Box::pin(test_in_memory()).await?;
        Ok(store.close().await?)
    }
}

fn shop() -> ProviderId {
    "shop".parse().unwrap()
}

fn values() -> Result {
    let mut meta = Meta::new().with("a", 1)?;
    meta.insert("b", "two")?;
    meta.merge(Meta::try_from(BTreeMap::from([("c".to_owned(), json!(3))]))?);
    assert_eq!((meta.remove("a"), meta.get("b").cloned()), (Some(json!(1)), Some(json!("two"))));
    assert!(meta.iter().map(|(name, _)| name).eq(["b", "c"]) && Meta::default().is_empty());

    let mut notice = ResponsePart::notice_from(MessageOrigin::User, "Compacted");
    *notice.meta_mut() = meta.clone();
    assert_eq!(notice.meta(), &meta);
    let mut message = Message::user("Hello");
    message.meta = meta;
    assert!(!Turn::new(TurnId::new("t1"), message).is_preamble());

    let mut call = ToolCall::running(ToolCallId::new("c1"), "Edit");
    call.tool_input = Some(json!({"file_path": "cart.js", "old_string": "a\n", "new_string": "b\n"}).to_string());
    let (arguments, diffs): (Vec<(String, String)>, Vec<FileDiff>) = (call.arguments(), call.diffs());
    assert!(arguments.iter().any(|(_, value)| value == "cart.js"));
    let DiffLine { kind, text, .. } = diffs[0].lines.last().ok_or("no line")?;
    assert_eq!((&*diffs[0].path, kind.sign(), &**text), ("cart.js", '+', "b"));
    let kinds = [DiffLineKind::Context, DiffLineKind::Added, DiffLineKind::Removed, DiffLineKind::Gap];
    assert_eq!(kinds.map(|it| diffs[0].count(it)), [0, 1, 1, 0]);

    let (harmless, plain): (Cow<'_, str>, Cow<'_, str>) = (printable("\x1b[2J"), without_colours("\x1b[31mred"));
    assert!(is_terminal_control('\x1b') && !harmless.contains('\x1b') && plain == "red");

    let tag = Tag::try_from("bug".to_owned())?;
    assert_eq!((tag.as_str(), tag.to_string()), ("bug", "bug".to_owned()));
    assert_eq!("2..4".parse::<TurnRange>()?, TurnRange::new(2, 4)?);
    assert_eq!(FolderUri::parse("/srv/shop")?.name(), "shop");
    assert!(!ChatId::default_chat().is_subagent());
    assert!(SessionLink::mentions_a_chat("agent-host-session://shop/a?chat=b"));
    let claude = ProviderId::claude();
    assert!(claude.has_default_agent() && claude.takes_handoffs() && claude.display_name().contains("Claude"));
    assert!(claude.variables().contains(&"CLAUDE_CONFIG_DIR"));
    assert_eq!(Prompt::from("/compact now").command(), Some("/compact"));
    assert_eq!(Chatalog::DATABASE_VARIABLE, "CHATALOG_DATABASE_URL");
    assert!(limits::HOST_KEYS >= 64 && limits::HOST_VALUE_BYTES >= 4096 && limits::JSON_DEPTH >= 64);
    let _: ToolServer = ToolServer::new("host", "/bin/host", vec![]).env([("A".to_owned(), "b".to_owned())]);

    let query: ListQuery = serde_json::from_value(json!({"providers": ["shop"], "host": {"ticket": 42}, "limit": 10}))?;
    assert_eq!(serde_json::to_value(query)?["host"]["ticket"], 42);
    let event: AgentEvent = serde_json::from_value(json!({"type": "textDelta", "data": "Hi"}))?;
    assert_eq!(event.kind, EventKind::TextDelta("Hi".into()));
    Ok(())
}

async fn agent(turn: AgentTurn) -> Result {
    assert!(turn.prompt().contains(&turn.message().text) && !turn.is_cancelled());
    if turn.message().text == "Wait" {
        turn.emit(EventKind::Text("Waiting".into())).await?;
        turn.chat().cancel().await?;
        turn.cancelled().await;
        return match turn.emit(EventKind::Text("Too late".into())).await {
            Err(TurnError::Cancelled | TurnError::Ended) => Ok(()),
            Err(TurnError::Failed(error)) => Err(Error::with_cause(&error).into()),
            _ => Err("it went on".into()),
        };
    }
    let (history, meta): (Vec<Turn>, _) = (turn.history().await?, Meta::new().with("signature", "c2ln")?);
    turn.emit(EventKind::ReasoningDelta(format!("{} so far", history.len()))).await?;
    turn.emit(EventKind::ReasoningMeta(meta.clone())).await?;
    turn.emit(EventKind::TurnMeta(meta.clone())).await?;

    let call = ToolCallId::new("c1");
    if turn.ask(ToolRequest::new(call.clone(), "edit")).await? {
        let _: WriteOutcome = turn.record_edit(&call, "cart.js", None, Some(b"a\n")).await?;
        let verdict = turn.start_subagent(&call, "Review", "Check it", Reviewer).await?.wait().await?.reply();
        turn.emit(EventKind::tool_meta(call.clone(), meta.clone())).await?;
        turn.emit(EventKind::tool_finished(call.clone(), true, vec![ToolContent::text(verdict)])).await?;
        turn.emit(EventKind::late_tool_output(call, vec![ToolContent::text("Formatted")])).await?;
    }
    let mut usage = Usage::default();
    (usage.input_tokens, usage.cache_write_tokens, usage.cache_write_hour_tokens) = (10, 4, 3);
    usage.model = Some("small".into());
    turn.emit(EventKind::Usage(usage)).await?;
    turn.emit(EventKind::TextDelta("Done.".into())).await?;
    turn.emit(EventKind::TextMeta(meta)).await?;
    Ok(turn.chat().append_log(Some(turn.id()), [turn.prompt()]).await?)
}

struct Reviewer;

#[async_trait]
impl Agent for Reviewer {
    async fn run(&self, turn: AgentTurn) -> Result {
        let listed = turn.tools().max_result_bytes(20_000).call("list_sessions", json!({})).await?;
        assert!(listed.contains("shop:/") && !turn.store().list(ListQuery::new()).await?.sessions.is_empty());
        Ok(turn.emit(EventKind::Text("Fine".into())).await?)
    }
}

struct Granting;

#[async_trait]
impl Approval for Granting {
    async fn approve(&self, _: ApprovalRequest) -> Permission {
        Permission::Granted(Confirmation::Setting)
    }
}

async fn converse(store: &Chatalog) -> Result<ChatHandle> {
    let new = NewSession::new(shop()).own_id("basket".parse()?).workspace(std::env::temp_dir().to_str().ok_or("path")?.parse()?);
    let created = store.create_session(new.set(&TICKET, &41).set_text("note", "a")).await?;
    let chat = Saved::map(created, |it| it.default_chat()).value;

    let mut sent = chat.send(Prompt::from("/fix the total").as_text().id(TurnId::new("t1")).approval(Granting)).await?;
    let turn = sent.wait().await?;
    assert_eq!((turn.reply(), turn.id.as_str(), sent.elsewhere), ("Done.".to_owned(), "t1", false));
    assert_eq!(turn.meta.get("signature"), Some(&json!("c2ln")));
    let tokens: Tokens = turn.usage.as_ref().ok_or("no usage")?.tokens();
    let Tokens { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cache_write_hour_tokens, .. } = tokens;
    assert_eq!([input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cache_write_hour_tokens], [10, 0, 0, 4, 3]);
    let mut sum = Tokens::default();
    sum += tokens;
    assert_eq!(sum, tokens);
    let log: Vec<LogRecord> = chat.log().await?;
    assert_eq!((log[0].turn.as_ref(), log[0].data.ends_with(b"the total")), (Some(&turn.id), true));

    assert_eq!(json!(chat.send("Wait").await?.wait().await?.state), "cancelled");
    chat.truncate_with_subagents(Some(&turn.id)).await?;
    chat.send("Again").await?.wait().await?;
    assert!(!chat.replace_queued(&turn.id, Some(Message::user("Other"))).await?);
    chat.reorder_queue(&[]).await?;
    for queued in chat.queue().await? {
        let _: (Option<SessionLink>, bool) = (queued.sender, queued.as_text);
    }

    assert!(chat.brief().await?.contains("the total"));
    let command = chat.handoff_command(&ProviderId::codex(), Path::new("brief.md")).await?;
    assert!(!command.opens_editor);
    let mut handed = chat.hand_off(shop(), "Go on").await?;
    handed.wait().await?;
    let (old, new) = (chat.session().row().await?, handed.chat.session().row().await?);
    assert_eq!(new.handoff_from.as_ref().map(SessionLink::session), Some(&old.session));
    assert_eq!(old.handoff_to, [new.session]);
    handed.chat.session().delete().await?;
    Ok(chat)
}

async fn organise(store: &Chatalog, chat: &ChatHandle) -> Result {
    let (session, tag): (_, Tag) = (chat.session(), "bug".parse()?);
    assert_eq!(session.modify(&TICKET, |old| old.map(|it| it + 1)).await?.value, Some(42));
    assert_eq!(session.modify_text("note", |old| old.map(|it| it + "b")).await?.value.as_deref(), Some("ab"));
    let tags = BTreeSet::from([tag.clone()]);
    session.update(SessionUpdate::new().set(&keys::PINNED, &true).set(&keys::TAGS, &tags)).await?;
    let _: (&Key<bool>, &Key<bool>, &Key<Title>) = (&keys::SOURCE_MISSING, &keys::EDITOR_ONLY, &keys::MACHINE);
    let _: (&Key<SessionLink>, &Key<Vec<SessionUri>>) = (&keys::HANDOFF_FROM, &keys::HANDOFF_TO);
    let host: HostValues = session.get(&keys::HOST).await?.ok_or("no values")?;
    assert_eq!((host.get("ticket"), host.iter().count(), host.is_empty()), (Some(&json!(42)), 1, false));

    let query = ListQuery::new().pinned().tag(tag).model("small").machine("desk");
    let row: SessionRow = store.list(query.with_value(&TICKET, &42)?).await?.sessions.remove(0);
    assert_eq!((row.get(&TICKET), row.pinned, row.tags, row.host), (Some(42), true, tags, host));
    assert_eq!((row.turn_count, row.models, row.machine), (Some(2), vec!["small".to_owned()], Some("desk".parse()?)));
    assert_eq!((row.usage.map(|it| it.input_tokens), row.source_missing, row.editor_only), (Some(20), false, false));
    assert!(store.list(ListQuery::new().project("none").branch("none").file("none").commit("4f2a9c1")).await?.sessions.is_empty());

    let peer = session.add_chat(NewChat::new().id("aside".parse()?)).await?.value;
    let uri: ChatUri = peer.uri();
    assert_eq!((uri.link()?, store.chat_by_uri(&uri)?.link()), (peer.link(), peer.link()));
    let again = session.add_chat(NewChat::new().id("aside".parse()?)).await;
    assert!(matches!(again, Err(Error::DuplicateChat { session: _, chat, .. }) if &chat == peer.id()));
    Ok(())
}

async fn read(store: &Chatalog, chat: &ChatHandle) -> Result {
    let link = chat.link();
    let page: Conversation = store.conversation_with(&link, ReadOptions::new().page(TurnQuery::last(1))).await?;
    assert_eq!((page.chats[0].turns.len(), page.later_turns), (1, 0));
    let first = TurnRange::new(1, 1)?;
    for options in [ReadOptions::new().turns(first), ReadOptions::default().turn(TurnId::new("t1")), ReadOptions::new().page(TurnQuery::last(1))] {
        let read = store.conversation_with(&link, options.rewound()).await?;
        assert_eq!((read.chats[0].turns.len(), read.rewound_turns.len()), (1, 0));
        for RewoundTurn { chat, before, turn, .. } in read.rewound_turns {
            let _: (ChatId, Option<TurnId>, Turn) = (chat, before, turn);
        }
    }
    let brief = ExportOptions::new(ExportFormat::Html).turns(first).redact().without_tool_output();
    for options in [brief, ExportFormat::Markdown.into(), ExportFormat::Json.into()] {
        let (mut export, mut text): (Export, _) = (store.export(&link, options).await?, String::new());
        while let Some(piece) = export.next_piece().await? {
            text += &piece;
        }
        assert!(text.contains("Done.") && export.unreadable_chats().is_empty() && export.secrets() == 0);
    }

    for query in [SearchQuery::new("tot").as_typed(), SearchQuery::new("so far").everything(), SearchQuery::new("to+tal").regex()] {
        let found = store.search(query).await?;
        assert!(!found.partial && !found.sessions[0].matches[0].rewound);
    }

    use UsageGrouping::{Day, Model, Month, Project, Provider, Session, Week};
    for grouping in [Day, Week, Month, Project, Provider, Model, Session] {
        let query = UsageQuery::new().by(grouping).filter(ListQuery::new().provider(shop())).utc_offset(3600);
        let query = query.since(Timestamp::from_millis(0)).until(Timestamp::from_millis(99_999_999_999_999));
        let UsageResults { report, problems, .. } = store.usage(query).await?;
        let UsageReport { rows, total, unpriced_models, .. } = report;
        let UsageTotal { tokens, cost, unpriced, .. } = total;
        let UsageRow { key, total: _, .. } = &rows[0];
        let _: (&String, Option<f64>, &Vec<DataProblem>) = (key, cost, &problems);
        assert_eq!((tokens.input_tokens, unpriced, unpriced_models), (20, true, vec!["small".to_owned()]));
    }
    Ok(())
}

async fn follow(store: &Chatalog, chat: &ChatHandle) -> Result {
    let (mut shown, mut events) = (chat.read().await?, chat.subscribe_to_last(1).await?);
    let applied: std::result::Result<(), InvalidAction> = events.next().await?.apply_to(&mut shown);
    assert_eq!((applied.is_ok(), shown.turns.len(), shown.omitted_turns), (true, 1, 1));

    let session = store.create_session(NewSession::new(shop())).await?.value;
    let mut events: SessionSubscription = session.subscribe().await?;
    session.delete().await?;
    loop {
        match events.next().await? {
            SubscriptionEvent::Row(row) => assert_eq!(&row.session, session.uri()),
            SubscriptionEvent::Chats(chats) => assert_eq!(chats.len(), 1),
            SubscriptionEvent::Chat { chat, event: _, .. } => assert!(chat.is_default()),
            SubscriptionEvent::Removed => return Ok(()),
            _ => {}
        }
    }
}

async fn record(chat: &ChatHandle) -> Result {
    let (mut recording, call) = (chat.record().await?, ToolCallId::new("c1"));
    recording.feed(EventKind::prompt("Once more")).await?;
    recording.feed(EventKind::ToolReady(ToolRequest::new(call.clone(), "edit"))).await?;
    recording.record_edit(&call, "total.js", Some(b"a\n"), None).await?;
    recording.truncate(Some(&TurnId::new("t1"))).await?;
    recording.truncate_with_subagents(None).await?;
    recording.finish().await?;
    assert!(chat.read().await?.turns.is_empty());
    Ok(())
}

struct Notebook;

#[async_trait]
impl Provider for Notebook {
    fn id(&self) -> ProviderId {
        "notebook".parse().unwrap()
    }

    async fn conversations(&self) -> std::result::Result<Vec<ProviderEntry>, ProviderError> {
        Ok(vec![ProviderEntry::new("page".parse()?, 1)])
    }

    async fn read(&self, _: &NativeId) -> std::result::Result<ProviderConversation, ProviderError> {
        let turn = Turn::exchange(TurnId::new("t1"), "Plan the sale", "On Friday.");
        let mut helper = ProviderSubagent::new("helper".parse()?, vec![turn.clone()]);
        (helper.call, helper.parent, helper.title, helper.edits) = (None::<ToolCallId>, None::<NativeId>, Some("Helper".to_owned()), vec![]);
        assert_eq!((helper.id.as_str(), helper.turns.len()), ("helper", 1));
        let mut conversation = ProviderConversation::new(Timestamp::from_millis(1000), vec![turn]);
        conversation.subagents = vec![helper];
        conversation.edits = Vec::<FileEdit>::new();
        conversation.metadata = SessionUpdate::new().set(&TICKET, &7);
        Ok(conversation)
    }
}

async fn import_and_revive(store: &Chatalog, scratch: &Path) -> Result {
    let path = scratch.join(".claude/projects/shop/kept.jsonl");
    std::fs::create_dir_all(scratch.join(".claude/projects/shop"))?;
    std::fs::write(&path, json!({"type": "user", "uuid": "a", "message": {"content": "Hello"}}).to_string() + "\n")?;
    let report = store.import(ImportOptions::new().lock_timeout(Duration::from_secs(60))).await?;
    let _: BTreeMap<String, u64> = report.left_out;
    let page = store.session(&"notebook:/page".parse()?);
    assert_eq!((page.chats().await?.len(), page.get(&TICKET).await?), (2, Some(7)));

    let chat = store.session(&"claude:/kept".parse()?).default_chat();
    assert!(matches!(chat.transcript_state().await?, TranscriptState::Available));
    std::fs::remove_file(&path)?;
    assert!(matches!(chat.transcript_state().await?, TranscriptState::Revivable));
    let _: ReviveOptions = ReviveOptions::default().workspace("/srv/shop".parse()?);
    let Revived { session, files, problems, .. } = chat.revive(ReviveOptions::new().earlier(0)).await?;
    let _: (SessionUri, Vec<Problem>) = (session, problems);
    assert!(files.len() == 1 && files[0].exists() && path.exists());
    Ok(())
}

async fn merge(store: &Chatalog, scratch: &Path) -> Result {
    assert_eq!(store.backup(scratch.join("backup")).await?.unchanged, 0);
    let other = Chatalog::open(scratch.join("other")).await?;
    let _: MergeOptions = MergeOptions::default();
    let report = other.merge(scratch.join("backup"), MergeOptions::new().machine("laptop".parse()?)).await?;
    let MergeReport { added, updated, unchanged, skipped, problems, .. } = report;
    assert_eq!(([added, updated, unchanged, skipped], problems.len()), ([3, 0, 0, 0], 0));
    Ok(())
}

async fn serve(store: &Chatalog) -> Result {
    let server: AhpServer = store.ahp_server().token("secret").allow_origin("http://localhost:3000");
    let listener: AhpListener = server.read_only(true).imports(false).listen("127.0.0.1:0".parse()?).await?;
    let address: SocketAddr = listener.address();
    assert!(listener.url().contains(&address.to_string()) && listener.token() == "secret");
    listener.serve(async {}).await?;
    let refused = store.ahp_server().token("").listen("127.0.0.1:0".parse()?).await;
    assert!(matches!(refused, Err(AhpError::EmptyToken)));
    Ok(())
}

async fn test_in_memory() -> Result {
    let (memory, clock) = (MemoryStore::new(), TestClock::new(Timestamp::from_millis(0)));
    clock.set(Timestamp::from_millis(1000));
    clock.advance(Duration::from_secs(1));
    let store = memory.builder().clock(&clock).open().await?;
    let session = store.create_session(NewSession::new(shop())).await?.value;
    assert_eq!(session.row().await?.created_at, clock.now());
    memory.fail_once(Operation::UpdateList, StoreErrorKind::Unreachable);
    assert!(matches!(session.rename("Behind").await?, WriteOutcome::ListBehind(_)));
    for operation in [Operation::Read, Operation::Write, Operation::List] {
        memory.fail(operation, StoreErrorKind::Unreachable);
    }
    assert!(session.rename("Lost").await.is_err());
    memory.heal();
    assert_eq!(json!(session.row().await?.title), "Behind");

    let (uri, chat, turn) = (session.uri().clone(), ChatId::default_chat(), TurnId::new("t1"));
    let made = testing::conversation(testing::row(uri.clone()), vec![testing::chat(&uri.link(), vec![])]);
    assert_eq!(made.session.session, uri);
    let failures: [Error; 14] = [
        errors::session_not_found("a"),
        errors::session_deleted(uri.clone()),
        errors::session_excluded(uri.clone(), "A test"),
        errors::ambiguous_session("a", vec![uri.clone()]),
        errors::chat_not_found(uri.clone(), chat.clone()),
        errors::duplicate_chat(uri.clone(), chat.clone()),
        errors::chat_busy(uri.clone(), chat.clone()),
        errors::turn_not_found(chat.clone(), turn.clone()),
        errors::duplicate_turn(chat, turn),
        errors::backing_taken(uri.clone()),
        errors::conflict(uri),
        errors::invalid("a rule"),
        errors::agent(AgentErrorKind::NeedsRevival, "Gone"),
        errors::store(StoreErrorKind::Unsupported),
    ];
    assert!(failures.iter().all(|it| !it.to_string().is_empty()));
    Ok(())
}

async fn compiles_what_needs_more_than_a_folder(builder: Builder, store: &Chatalog) -> Result {
    let _: Builder = builder.database("postgres://user@host/sessions");
    store.ahp_server().serve_stdio(async {}).await?;
    let _: Infallible = store.run_queues().await?;
    Ok(())
}

fn compiles_variants(action: Action, update: Update, kind: EventKind, event: ChatEvent, error: Error, ahp: AhpError, call: ToolCall) {
    if let Action::Meta { turn_id, part_id, tool_call_id, meta, .. } = action {
        let _: (TurnId, Option<PartId>, Option<ToolCallId>, Meta) = (turn_id, part_id, tool_call_id, meta);
    }
    if let Update::LateToolOutput { chat, call, content, .. } = update {
        let _: (ChatId, ToolCallId, Vec<ToolContent>) = (chat, call, content);
    }
    match kind {
        EventKind::LateToolOutput { call, content, .. } => drop::<(ToolCallId, Vec<ToolContent>)>((call, content)),
        EventKind::ToolMeta { call, meta, .. } => drop::<(ToolCallId, Meta)>((call, meta)),
        _ => {}
    }
    match event {
        ChatEvent::Title(title) => drop::<String>(title),
        ChatEvent::Draft(draft) => drop::<Option<Message>>(draft),
        ChatEvent::Queue(queue) => drop::<Vec<chatalog::QueuedMessage>>(queue),
        _ => {}
    }
    match error {
        Error::NotRevived { problem, .. } => drop::<Problem>(problem),
        Error::NoRuntime | Error::Legacy(LegacyError::Disabled) => {}
        _ => {}
    }
    match ahp {
        AhpError::Listen { address, cause, .. } => drop::<(SocketAddr, std::io::Error)>((address, cause)),
        AhpError::Input(cause) => drop::<std::io::Error>(cause),
        AhpError::Store(cause) => drop::<Error>(cause),
        AhpError::SlowClient => {}
        _ => {}
    }
    let _: Meta = call.meta;
    let _ = (TranscriptState::Outdated, TranscriptState::Lost, StoreErrorKind::LeaseLost, StoreErrorKind::OutOfMemory);
    let _ = |refusal: Refusal| matches!(refusal, Refusal::Running);
}

fn blocking_agent(turn: blocking::AgentTurn) -> Result {
    assert!(turn.prompt() == turn.message().text && turn.history()?.is_empty() && !turn.is_cancelled());
    let (_, _): (blocking::Chatalog, blocking::Tools) = (turn.store(), turn.tools());
    let call = ToolCallId::new("c1");
    assert!(turn.ask(ToolRequest::new(call.clone(), "edit"))?);
    turn.record_edit(&call, "cart.js", None, Some(b"a\n"))?;
    let review = |turn: blocking::AgentTurn| -> Result { Ok(turn.emit(EventKind::Text("Fine".into()))?) };
    let verdict = turn.start_subagent(&call, "Review", "Check it", review)?.wait()?.reply();
    turn.emit(EventKind::tool_finished(call, true, vec![]))?;
    turn.emit(EventKind::Text(verdict))?;
    Ok(turn.chat().append_log(Some(turn.id()), ["raw"])?)
}

fn without_tokio(scratch: &Path) -> Result {
    let builder = blocking::Chatalog::builder(scratch.join("blocking")).blocking_agent(shop(), blocking_agent);
    let store: blocking::Chatalog = builder.blocking_approval(|_| Permission::Granted(Confirmation::Setting)).open_blocking()?;
    let mut changes: blocking::ChangeFeed = store.changes()?;
    let mut sent: blocking::Sent = store.start_session(NewSession::new(shop()), "Fix the total")?;
    assert_eq!((sent.wait()?.reply(), sent.queued()), ("Fine".to_owned(), false));
    assert!(!sent.elsewhere());
    let chat: blocking::ChatHandle = sent.chat();
    let session: blocking::Session = chat.session();
    assert_eq!(chat.log()?[0].turn.as_ref(), Some(sent.turn()));
    changes.recv()?;
    let (mut of_chat, mut of_session): (blocking::Subscription, blocking::SessionSubscription) = (chat.subscribe()?, session.subscribe()?);
    assert!(of_chat.recv_timeout(Duration::from_secs(60))?.is_some());
    of_session.recv()?;

    let mut recording: blocking::Recording = chat.record()?;
    recording.feed(EventKind::prompt("More"))?;
    recording.save()?;
    let recorded: blocking::Recorded = recording.finish()?;
    assert_eq!((recorded.chat().read()?.turns.len(), recorded.updates().is_empty()), (2, false));
    let mut export: blocking::Export = store.export(&chat.link(), ExportFormat::Markdown)?;
    assert!(export.next_piece()?.is_some() && export.secrets() == 0 && export.unreadable_chats().is_empty());
    assert_eq!(store.search(SearchQuery::new("total"))?.sessions.len(), 1);
    assert!(store.doctor()?.findings.is_empty());
    Ok(store.close()?)
}

fn compiles_blocking_store(builder: Builder, folder: &Path, link: &SessionLink, uri: &ChatUri, new: NewSession, writes: Writes) -> Result {
    let (store, session) = (builder.open_for_repair_blocking()?, link.session());
    let _: (blocking::Session, blocking::ChatHandle, blocking::ChatHandle) = (store.session(session), store.chat(link), store.chat_by_uri(uri)?);
    let _: Saved<blocking::Session> = store.create_session(new)?;
    let _: blocking::Recording = store.record_session(shop(), &[])?;
    let _ = (store.import(ImportOptions::new())?.added, store.list(ListQuery::new())?.sessions, store.usage(UsageQuery::new())?.report);
    let _: [Conversation; 2] = [store.conversation(link)?, store.conversation_with(link, ReadOptions::new())?];
    let _: (SessionLink, SessionUri) = (store.resolve("a")?, store.restore("a")?);
    let _ = (store.exclude(session, "A test")?, store.include(session)?, store.exclusions()?);
    let _ = (store.reconcile()?, store.verify()?, store.repair()?, store.rebuild()?, store.start_upkeep(Schedule::new())?);
    let _ = (store.backup(folder)?, store.merge(folder, MergeOptions::new())?);
    let _ = (store.changes()?.try_next()?, store.changes()?.recv_timeout(Duration::ZERO)?);
    store.watch(ImportOptions::new(), |_| ControlFlow::Break(()))?;

    let legacy: blocking::Legacy = store.legacy();
    let _: (_, _, LegacyStatus, Option<PathBuf>) = (legacy.attach(folder)?.added, legacy.sync()?.added, legacy.status()?, legacy.detach()?);
    let tools = store.tools(link.clone()).writes(writes).default_provider(shop()).max_result_bytes(20_000);
    let _: (Vec<Tool>, String) = (tools.offered().collect(), tools.call("list_sessions", Value::Null)?);
    let _: Infallible = store.run_queues()?;
    Ok(())
}

fn compiles_blocking_session(session: &blocking::Session) -> Result {
    let _: (&SessionUri, SessionRow, Conversation, Option<u32>) = (session.uri(), session.row()?, session.conversation()?, session.get(&TICKET)?);
    let _ = (session.metadata()?, session.chats()?, session.chats_with_titles()?);
    let _: [WriteOutcome; 3] = [session.set(&TICKET, &1)?, session.rename("A")?, session.update(SessionUpdate::new())?];
    let _ = (session.modify(&TICKET, |old| old)?.value, session.modify_text("note", |old| old)?.value);
    let _: [blocking::ChatHandle; 4] = [session.default_chat(), session.chat(ChatId::default_chat()), session.find_chat("a")?, session.add_chat(NewChat::new())?.value];
    let _ = (session.subscribe()?.recv_timeout(Duration::ZERO)?, session.delete()?);
    Ok(())
}

fn compiles_blocking_chat(chat: &blocking::ChatHandle, turn: Turn, backing: Backing, edit: FileEdit, items: (&Annotation, &ReviewedFile, &Changeset)) -> Result {
    let (id, call): (TurnId, _) = (chat.find_turn("1")?, ToolCallId::new("c1"));
    let _: (&ChatId, ChatUri, String) = (chat.id(), chat.uri(), chat.brief()?);
    let _: [WriteOutcome; 8] = [
        chat.rename("A")?, chat.set_folders(chat.folders()?)?, chat.set_backing(backing)?, chat.append_turn(turn)?,
        chat.truncate(None)?, chat.truncate_with_subagents(Some(&id))?, chat.move_to(0)?, chat.record_edit(edit)?,
    ];
    let _ = (chat.resume_command()?, chat.handoff_command(&shop(), Path::new("a"))?, chat.transcript_state()?, chat.revive(ReviveOptions::new())?);
    let _: (_, blocking::ChatHandle) = (chat.turns(TurnQuery::last(1))?, chat.fork(Some(&id), NewChat::new())?.value);
    chat.set_draft(chat.draft()?.as_ref())?;
    let _ = (chat.attach("a", "text/plain", vec![])?, chat.attachments()?, chat.attachment("a")?, chat.detach("a")?);
    let _ = (chat.annotate(items.0)?, chat.annotations()?, chat.remove_annotation("a")?);
    let _ = (chat.mark_reviewed(items.1)?, chat.reviewed_files()?, chat.unmark_reviewed("a")?);
    let _ = (chat.set_changeset(items.2)?, chat.changesets()?, chat.remove_changeset("a")?);
    let _: Option<FileEdit> = chat.file_edit(&chat.file_edits()?[0])?;
    let _: ChatEvent = chat.subscribe_to_last(1)?.recv()?;
    let _: [blocking::Sent; 2] = [chat.send("A")?, chat.hand_off(shop(), "A")?];
    let _ = (chat.queue()?, chat.replace_queued(&id, None)?, chat.reorder_queue(&[])?, chat.run_queue()?);
    let _: (Option<TurnId>, bool, Turn) = (chat.cancel()?, chat.cancel_turn(&id)?, chat.wait_for(&id)?);

    let mut recording = chat.record()?;
    let _: (blocking::ChatHandle, u64) = (recording.chat(), recording.revision());
    let _: [WriteOutcome; 3] = [recording.record_edit(&call, "a", None, None)?, recording.truncate(None)?, recording.truncate_with_subagents(None)?];
    chat.remove()?;
    Ok(())
}
