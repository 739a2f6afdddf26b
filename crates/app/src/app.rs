//! Wiring the services together.

use std::convert::Infallible;
use std::sync::Arc;

use chatalog_domain::SessionLink;
use chatalog_ports::Ports;
use chatalog_ports::legacy::LegacyStore;

use crate::chats::Chats;
use crate::deletion::Deletion;
use crate::handles::Handles;
use crate::import::Importer;
use crate::listing::Listing;
use crate::live::{Continuation, Queue, Recorder, Subscriptions};
use crate::maintenance::{Reconciler, Recovery, Schedule};
use crate::merge::Merging;
use crate::sdk::{ClaudeStore, OpenaiStore};
use crate::search::Search;
use crate::sessions::Sessions;
use crate::store::Store;
use crate::tools::{ToolServices, Tools};
use crate::usage::Accounting;
use crate::vscode::{Legacy, VsCode};

/// The services that the facade calls.
#[expect(missing_docs, reason = "each field is documented by its type")]
pub struct App {
    pub listing: Arc<Listing>,
    pub search: Arc<Search>,
    pub accounting: Accounting,
    pub deletion: Arc<Deletion>,
    pub reconciler: Arc<Reconciler>,
    pub recovery: Recovery,
    pub importer: Arc<Importer>,
    pub merging: Merging,
    pub claude: ClaudeStore,
    pub openai: OpenaiStore,
    pub handles: Arc<Handles>,
    pub legacy: Legacy,
    tools: Arc<ToolServices>,
}

/// The services that read and write through one store.
pub(crate) struct Core {
    store: Arc<Store>,
    listing: Arc<Listing>,
    deletion: Arc<Deletion>,
    sessions: Arc<Sessions>,
    chats: Arc<Chats>,
}

impl App {
    /// Builds every service from the ports.
    ///
    /// Hosts and tools write through a store that VS Code observes. Imports, maintenance and the VS
    /// Code service use a store without an observer, because they either synchronise all sessions
    /// when they finish or change nothing that is mirrored.
    pub fn new(ports: &Ports) -> Self {
        let core = Core::new(ports, Store::new(ports));
        let profiles = ports.profiles.clone();
        let vscode = profiles.map(|profiles| Arc::new(core.vscode(ports, profiles)));
        let store = core.store;
        let listing = core.listing;
        let deletion = core.deletion;
        let search = Arc::new(Search::new(ports, store.clone(), listing.clone()));
        let reconciler = Arc::new(Reconciler::new(ports, store.clone(), deletion.clone()));
        let recovery = Recovery::new(ports, search.clone(), reconciler.clone());
        let observed = Core::new(ports, store.observed_by(vscode.clone().map(|it| it as _)));
        let merging = Merging::new(
            ports,
            store.clone(),
            search.clone(),
            core.chats.clone(),
            reconciler.clone(),
        );
        let importer = Importer::new(
            ports,
            store,
            search.clone(),
            deletion.clone(),
            core.chats,
            reconciler.clone(),
        );
        let importer = Arc::new(importer.with_hook(vscode.clone().map(|it| it as _)));

        let claude = ClaudeStore::new(
            ports,
            observed.store.clone(),
            observed.listing.clone(),
            observed.deletion.clone(),
            observed.sessions.clone(),
            importer.clone(),
        );
        let openai = OpenaiStore::new(ports, observed.store.clone(), observed.sessions.clone());
        let store = observed.store.clone();
        let chats = observed.chats.clone();
        let continuation = Arc::new(Continuation::new(ports, store, chats));
        let handles = Arc::new(observed.into_handles(ports, continuation.clone()));
        let tools = ToolServices::new(
            ports,
            handles.clone(),
            search.clone(),
            importer.clone(),
            continuation,
        );
        Self {
            legacy: Legacy::new(vscode, importer.clone()),
            tools: Arc::new(tools),
            listing,
            accounting: Accounting::new(ports, search.clone()),
            search,
            deletion,
            reconciler,
            recovery,
            merging,
            importer,
            claude,
            openai,
            handles,
        }
    }

    /// Returns the session tools for the agent of the `caller` chat. Pass `None` for an agent that
    /// runs outside Chatalog.
    pub fn tools(&self, caller: Option<SessionLink>) -> Tools {
        self.tools.tools(caller)
    }

    /// Keeps running the messages that any machine queues, for the chats that this one can run.
    pub async fn run_queues(&self) -> crate::Result<Infallible> {
        self.handles.queue.run_all().await
    }

    /// Reconciles and verifies all sessions once, and then follows the schedule. It never returns.
    pub async fn maintain(&self, schedule: Schedule) -> Infallible {
        let observed = &self.handles.store;
        self.reconciler.maintain(schedule, observed).await
    }
}

impl Core {
    pub(crate) fn new(ports: &Ports, store: Store) -> Self {
        let store = Arc::new(store);
        let listing = Arc::new(Listing::new(ports, store.clone()));
        let deletion = Arc::new(Deletion::new(ports, store.clone()));
        let sessions = Arc::new(Sessions::new(ports, store.clone(), deletion.clone()));
        let chats = Arc::new(Chats::new(
            ports,
            store.clone(),
            listing.clone(),
            deletion.clone(),
            sessions.clone(),
        ));
        Self {
            store,
            listing,
            deletion,
            sessions,
            chats,
        }
    }

    pub(crate) fn vscode(&self, ports: &Ports, profiles: Arc<dyn LegacyStore>) -> VsCode {
        let store = self.store.clone();
        let deletion = self.deletion.clone();
        VsCode::new(ports, store, deletion, self.chats.clone(), profiles)
    }

    fn into_handles(self, ports: &Ports, continuation: Arc<Continuation>) -> Handles {
        let store = self.store.clone();
        let sessions = self.sessions.clone();
        let recorder = Arc::new(Recorder::new(ports, store, sessions, self.chats.clone()));
        let transcripts = continuation.transcripts.clone();
        let queue = Queue::new(ports, recorder.clone(), continuation);
        Handles {
            subscriptions: Arc::new(Subscriptions::new(ports, &recorder, self.listing.clone())),
            queue: Arc::new(queue),
            transcripts,
            recorder,
            store: self.store,
            listing: self.listing,
            deletion: self.deletion,
            sessions: self.sessions,
            chats: self.chats,
        }
    }
}
