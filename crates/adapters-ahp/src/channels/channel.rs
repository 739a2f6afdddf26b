//! A channel of any kind.

use std::sync::Arc;

use ahp_types::ROOT_RESOURCE_URI;
use serde_json::value::RawValue;

use super::chat::ChatChannel;
use super::root::Root;
use super::session::SessionChannel;
use super::subscriber::Subscriber;
use crate::error::Result;
use crate::hub::Dispatch;
use crate::services::Services;
use crate::wire::actions::{ClientAction, unsupported};

pub(crate) enum Channel {
    Root(Arc<Root>),
    Session(Arc<SessionChannel>),
    Chat(Arc<ChatChannel>),
}

impl Channel {
    /// Subscribes, and returns the snapshot.
    pub(crate) async fn subscribe(&self, subscriber: Subscriber<'_>) -> Result<Box<RawValue>> {
        match self {
            Self::Root(root) => root.subscribe(subscriber),
            Self::Session(session) => session.subscribe(subscriber).await,
            Self::Chat(chat) => chat.subscribe(subscriber).await,
        }
    }

    /// Applies and echoes an action, or else rejects it.
    pub(crate) async fn dispatch(&self, services: &Services, dispatch: Dispatch) {
        let apply = async {
            let action: ClientAction = serde_json::from_str(dispatch.action.get())?;
            if action.is_write() {
                services.require_writable()?;
            }
            match self {
                Self::Root(_) => Err(unsupported()),
                Self::Session(session) => session.dispatch(action, &dispatch).await,
                Self::Chat(chat) => Box::pin(chat.dispatch(action, &dispatch)).await,
            }
        };
        if let Err(reason) = apply.await {
            services
                .hub
                .reject(&self.name(), dispatch, &reason.to_string());
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Root(_) => ROOT_RESOURCE_URI.to_owned(),
            Self::Session(session) => session.handle.uri().to_string(),
            Self::Chat(chat) => chat.handle.uri().to_string(),
        }
    }
}
