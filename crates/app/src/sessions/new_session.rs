//! The description of a session to create.

use chatalog_domain::{
    FolderUri, Key, Layer, Metadata, NativeId, ProviderId, Registration, Timestamp, keys,
};

use super::SessionUpdate;
use crate::Result;

/// A session to register.
#[derive(Debug, Clone)]
#[must_use]
pub struct NewSession {
    pub(super) provider: ProviderId,
    pub(super) id: Option<NativeId>,
    /// Whether `id` is that of the agent's own conversation.
    pub(super) is_backed: bool,
    pub(super) registration: Registration,
    pub(super) started_at: Option<Timestamp>,
    pub(super) modified_at: Option<Timestamp>,
    default_workspace: Option<FolderUri>,
    pub(super) metadata: SessionUpdate,
}

impl NewSession {
    /// Describes a session that the host creates, with a generated id. The provider can have any
    /// name, and `copilot` is an alias of `copilotcli`.
    pub fn new(provider: ProviderId) -> Self {
        Self {
            provider: provider.canonical(),
            id: None,
            is_backed: false,
            registration: Registration::Explicit,
            started_at: None,
            modified_at: None,
            default_workspace: None,
            metadata: SessionUpdate::new(),
        }
    }

    /// Uses the provider's own id, so that an import adds the conversation to this session.
    pub fn id(mut self, id: NativeId) -> Self {
        (self.id, self.is_backed) = (Some(id), true);
        self
    }

    /// Uses an id that the agent does not know. The first message starts a new conversation.
    pub fn own_id(mut self, id: NativeId) -> Self {
        (self.id, self.is_backed) = (Some(id), false);
        self
    }

    /// Sets how the host learned of the session. Only an explicit registration lifts a tombstone. A
    /// discovered session's metadata counts as imported.
    pub fn registration(mut self, registration: Registration) -> Self {
        self.registration = registration;
        self
    }

    /// Sets when the session started and when it was last active. Both default to now.
    pub fn times(mut self, started_at: Timestamp, modified_at: Timestamp) -> Self {
        (self.started_at, self.modified_at) = (Some(started_at), Some(modified_at));
        self
    }

    /// Sets the title.
    pub fn title(mut self, title: &str) -> Self {
        self.metadata = self.metadata.set_text(keys::TITLE.name(), title);
        self
    }

    /// Sets the working directory.
    pub fn workspace(self, folder: FolderUri) -> Self {
        self.set(&keys::WORKING_DIRECTORIES, &vec![folder])
    }

    /// Sets a fallback working directory. It applies only if the session is new, and has neither a
    /// working directory nor [`WORKSPACELESS`](keys::WORKSPACELESS).
    pub fn default_workspace(mut self, folder: FolderUri) -> Self {
        self.default_workspace = Some(folder);
        self
    }

    /// Sets any key, including a [host's own](Key::host).
    pub fn set<T>(mut self, key: &Key<T>, value: &T) -> Self {
        self.metadata = self.metadata.set(key, value);
        self
    }

    /// Sets a key by name, like [`SessionUpdate::set_text`].
    pub fn set_text(mut self, key: &str, text: impl Into<String>) -> Self {
        self.metadata = self.metadata.set_text(key, text);
        self
    }

    pub(crate) fn provider(&self) -> &ProviderId {
        &self.provider
    }

    pub(crate) fn folder(&self) -> Option<FolderUri> {
        let mut metadata = Metadata::default();
        // An invalid value is reported later, when the session is registered.
        self.apply_initial_values(&mut metadata).ok()?;
        metadata.get(&keys::WORKING_DIRECTORIES)?.into_iter().next()
    }

    pub(super) fn apply_initial_values(&self, metadata: &mut Metadata) -> Result<()> {
        self.metadata.apply(metadata)?;
        if let Some(folder) = self.default_workspace.clone()
            && metadata.get(&keys::WORKING_DIRECTORIES).is_none()
            && metadata.get(&keys::WORKSPACELESS) != Some(true)
        {
            let layer = match self.registration {
                Registration::Discovery => Layer::Imported,
                _ => Layer::Stored,
            };
            metadata.set(layer, &keys::WORKING_DIRECTORIES, &vec![folder])?;
        }
        Ok(())
    }
}
