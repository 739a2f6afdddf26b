//! The session tools. One dispatcher handles the calls from every protocol.

mod caller;
mod error;
mod freshness;
mod guards;
mod reading;
#[cfg(test)]
mod tests;
mod writing;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use chatalog_domain::stream::{Permission, ToolRequest};
use chatalog_domain::tools::{Call, CallOrigin, RESULT_BYTES, SessionReference, Tool};
use chatalog_domain::{ProviderId, SessionLink, ToolCallId};
use chatalog_ports::{Approval, ApprovalRequest, Clock, Ids, Ports, Quotas};
use futures_util::future::{BoxFuture, TryFutureExt};
use serde_json::Value;

pub use error::{Refusal, ToolError, ToolErrorKind};

use crate::chats::Chats;
use crate::handles::{ChatHandle, Handles};
use crate::import::Importer;
use crate::listing::Listing;
use crate::live::Continuation;
use crate::search::Search;
use crate::store::Store;

type Outcome<T = String> = Result<T, ToolErrorKind>;

/// The session tools for one caller. Clones are cheap.
#[derive(Clone)]
pub struct Tools {
    services: Arc<ToolServices>,
    caller: Option<ChatHandle>,
    /// Whether `caller` was inferred from evidence that can point to the wrong chat.
    is_caller_guessed: bool,
    writes: Writes,
    default_provider: Option<ProviderId>,
    max_bytes: usize,
    is_importing: Arc<AtomicBool>,
}

/// How calls to tools that change something are handled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Writes {
    /// The store's approval handler is asked. Without a handler, the call is denied.
    #[default]
    Ask,
    /// The call runs, because the client that forwards it has already had it approved.
    Approved,
    /// Tools that change something are not offered.
    Off,
}

/// The services and ports that the tools use.
pub(crate) struct ToolServices {
    store: Arc<Store>,
    listing: Arc<Listing>,
    search: Arc<Search>,
    chats: Arc<Chats>,
    importer: Arc<Importer>,
    continuation: Arc<Continuation>,
    handles: Arc<Handles>,
    quotas: Arc<dyn Quotas>,
    approval: Option<Arc<dyn Approval>>,
    clock: Arc<dyn Clock>,
    ids: Arc<dyn Ids>,
}

impl ToolServices {
    pub(crate) fn new(
        ports: &Ports,
        handles: Arc<Handles>,
        search: Arc<Search>,
        importer: Arc<Importer>,
        continuation: Arc<Continuation>,
    ) -> Self {
        Self {
            store: handles.store.clone(),
            listing: handles.listing.clone(),
            chats: handles.chats.clone(),
            search,
            importer,
            continuation,
            handles,
            quotas: ports.storage.quotas.clone(),
            approval: ports.approval.clone(),
            clock: ports.clock.clone(),
            ids: ports.ids.clone(),
        }
    }

    /// Returns the session tools for the agent of the `caller` chat. Pass `None` for an agent that
    /// runs outside Chatalog.
    pub(crate) fn tools(self: &Arc<Self>, caller: Option<SessionLink>) -> Tools {
        Tools {
            services: Arc::clone(self),
            caller: caller.map(|link| self.handles.chat(&link)),
            is_caller_guessed: false,
            writes: Writes::default(),
            default_provider: None,
            max_bytes: RESULT_BYTES,
            is_importing: Arc::default(),
        }
    }
}

impl Tools {
    /// Sets how calls that change something are handled.
    #[must_use]
    pub fn writes(mut self, writes: Writes) -> Self {
        self.writes = writes;
        self
    }

    /// Sets the provider for a new session when neither the call nor the caller supplies one.
    #[must_use]
    pub fn default_provider(mut self, provider: ProviderId) -> Self {
        self.default_provider = Some(provider);
        self
    }

    /// Raises the size limit of a result to `bytes`, for a client that accepts more than the
    /// default of 17,900. The limit cannot be lowered.
    #[must_use]
    pub fn max_result_bytes(mut self, bytes: usize) -> Self {
        self.max_bytes = bytes.max(RESULT_BYTES);
        self
    }

    /// The tools to offer to a model.
    pub fn offered(&self) -> impl Iterator<Item = Tool> + use<> {
        let may_write = self.writes != Writes::Off;
        (Tool::ALL.iter().copied()).filter(move |tool| may_write || tool.is_read_only())
    }

    /// Calls a tool by its name, without any prefix. The result is compact JSON or a sentence. Both
    /// the result and the error's message are meant for the model.
    pub async fn call(&self, name: &str, arguments: Value) -> Result<String, ToolError> {
        self.call_from(None, name, arguments).await
    }

    /// Like [`call`](Self::call). Tools that were given no caller find it from `origin`.
    #[doc(hidden)]
    pub fn call_from<'a>(
        &'a self,
        origin: Option<CallOrigin>,
        name: &'a str,
        arguments: Value,
    ) -> BoxFuture<'a, Result<String, ToolError>> {
        let outcome = async move {
            let tool = self.offered().find(|tool| tool.name() == name);
            let tool = tool.ok_or(ToolErrorKind::UnknownTool)?;
            let call = Call::parse(tool, &arguments)?;
            let needs_caller = tool == Tool::GetCurrentSession || !tool.is_read_only();
            let mut tools = self.clone();
            if let Some(origin) = origin.filter(|_| needs_caller && self.caller.is_none()) {
                tools = tools.identify(&origin, tool, &arguments).await?;
            }
            tools.dispatch(tool, call, &arguments).await
        };
        Box::pin(outcome.map_err(|kind| ToolError::new(name, kind)))
    }

    /// Runs a call. Guards are checked before approval, so that nobody is asked to approve a call
    /// that is then refused.
    async fn dispatch(&self, tool: Tool, call: Call, arguments: &Value) -> Outcome {
        let reference = arguments["session"].as_str();
        let change = match call {
            Call::ListSessions(args, filters) => return self.list_sessions(args, filters).await,
            Call::SearchSessions(args, filters) => {
                return self.search_sessions(args, filters).await;
            }
            Call::GetCurrentSession => return self.get_current_session().await,
            Call::GetSessionContext(args) => return self.get_session_context(args).await,
            Call::CreateSession(args) => self.check_create_session(args).await?,
            Call::CreateChat(args) => self.check_create_chat(args).await?,
            Call::SendMessage(args) => self.check_send_message(args).await?,
            Call::DeleteSession(_) if reference.is_some_and(SessionLink::mentions_a_chat) => {
                return Err(Refusal::ChatLink.into());
            }
            Call::DeleteSession(args) => self.check_delete_session(args).await?,
        };
        let quota = change.quota();
        let work = Box::pin(async {
            if !self.is_approved(tool, arguments).await {
                return Err(ToolErrorKind::NotApproved);
            }
            Ok(self.apply(change).await?)
        });
        match quota {
            Some(quota) => self.with_quota(quota, work).await,
            None => work.await,
        }
    }

    async fn chat(&self, reference: &SessionReference) -> crate::Result<ChatHandle> {
        let link = self.services.listing.resolve(&reference.0).await?;
        Ok(self.services.handles.chat(&link))
    }

    async fn is_approved(&self, tool: Tool, arguments: &Value) -> bool {
        match (self.writes, &self.services.approval) {
            (Writes::Approved, _) => true,
            (Writes::Ask, Some(approval)) => {
                let call =
                    ToolRequest::new(ToolCallId::new(self.services.ids.unique()), tool.name())
                        .with_input(arguments.to_string());
                let chat = self.caller.as_ref().map(ChatHandle::link);
                let answer = approval.approve(ApprovalRequest::new(chat, call)).await;
                matches!(answer, Permission::Granted(_))
            }
            (Writes::Ask, None) | (Writes::Off, _) => false,
        }
    }
}

impl fmt::Debug for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tools")
            .field("caller", &self.caller)
            .field("writes", &self.writes)
            .finish_non_exhaustive()
    }
}
