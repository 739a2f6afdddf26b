//! Creating sessions, and registering known ones again.

use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatKind, ChatRecord, Envelope, FolderUri, Generation, Key, Layer,
    LedgerEntry, Metadata, MetadataValue, NativeId, ProviderId, Receipt, Registration, Revision,
    SessionRecord, SessionUri, Timestamp, keys,
};
use chatalog_ports::{ChatEdit, LockWait, NewDatabase, NewEntry, RegisterOutcome, SessionChange};

use super::{Session, SessionUpdate};
use crate::{App, Error, Result, Saved, WriteOutcome, write};

/// A session to register.
#[derive(Debug, Clone)]
#[must_use]
pub struct NewSession {
    provider: ProviderId,
    id: Option<NativeId>,
    registration: Registration,
    started_at: Option<Timestamp>,
    modified_at: Option<Timestamp>,
    default_workspace: Option<FolderUri>,
    metadata: SessionUpdate,
}

impl NewSession {
    /// A session that the host creates, with a generated id. The provider can have any name, and
    /// `copilot` stands for `copilotcli`.
    pub fn new(provider: ProviderId) -> Self {
        Self {
            provider: provider.canonical(),
            id: None,
            registration: Registration::Explicit,
            started_at: None,
            modified_at: None,
            default_workspace: None,
            metadata: SessionUpdate::new(),
        }
    }

    /// Uses the provider's own id, so that an import knows the conversation as this session's.
    pub fn id(mut self, id: NativeId) -> Self {
        self.id = Some(id);
        self
    }

    /// Says how the host came by the session. Only an explicit registration lifts a tombstone, and
    /// a discovered session's metadata counts as imported.
    pub fn registration(mut self, registration: Registration) -> Self {
        self.registration = registration;
        self
    }

    /// Says when it began and when it was last active, if that was not just now.
    pub fn times(mut self, started_at: Timestamp, modified_at: Timestamp) -> Self {
        (self.started_at, self.modified_at) = (Some(started_at), Some(modified_at));
        self
    }

    /// Gives it a title.
    pub fn title(mut self, title: &str) -> Self {
        self.metadata = self
            .metadata
            .set_text(keys::TITLE.descriptor().name(), title);
        self
    }

    /// Gives it a working directory.
    pub fn workspace(self, folder: FolderUri) -> Self {
        self.set(&keys::WORKING_DIRECTORIES, &vec![folder])
    }

    /// Gives it a working directory only if it is new, and is given neither another nor
    /// [`WORKSPACELESS`](keys::WORKSPACELESS).
    pub fn default_workspace(mut self, folder: FolderUri) -> Self {
        self.default_workspace = Some(folder);
        self
    }

    /// Gives any registered key a value.
    pub fn set<T: MetadataValue>(mut self, key: &Key<T>, value: &T) -> Self {
        self.metadata = self.metadata.set(key, value);
        self
    }

    pub(crate) fn provider(&self) -> &ProviderId {
        &self.provider
    }

    pub(crate) fn folder(&self) -> Option<FolderUri> {
        let mut metadata = Metadata::default();
        // An invalid value shows when the session is registered.
        self.apply_first_values(&mut metadata).ok()?;
        metadata.get(&keys::WORKING_DIRECTORIES)?.into_iter().next()
    }

    fn apply_first_values(&self, metadata: &mut Metadata) -> Result<()> {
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

impl App {
    /// Creates a session. If it exists, it takes the given metadata and keeps its start.
    pub async fn register(&self, mut new: NewSession) -> Result<Saved<Session>> {
        new.metadata.check()?;
        if new.registration == Registration::Discovery {
            new.metadata = new.metadata.into_imported();
        }
        let generated = || self.ports.ids.unique().parse();
        let uri = SessionUri::new(
            new.provider.clone(),
            new.id.clone().map_or_else(generated, Ok)?,
        );

        let exists = new.id.is_some() && self.admit(&uri, new.registration).await?;
        let created = if exists {
            RegisterOutcome::Exists
        } else {
            self.create(&uri, &new).await?
        };
        let outcome = match created {
            RegisterOutcome::Registered => WriteOutcome::Listed,
            RegisterOutcome::Exists => {
                let mut locked = self.lock(&uri, LockWait::Full).await?;
                (locked.record.envelope).register_again(new.registration, new.modified_at);
                new.metadata.apply(&mut locked.record.metadata)?;
                locked.save().await?
            }
            RegisterOutcome::BackingTaken => return Err(Error::BackingTaken { session: uri }),
            RegisterOutcome::Deleted => return Err(Error::SessionDeleted { session: uri }),
        };
        let session = self.session(uri);
        Ok(session.mirrored(outcome).await.with(session))
    }

    /// Lifts what this kind of registration may lift. Returns whether the session exists.
    async fn admit(&self, uri: &SessionUri, registration: Registration) -> Result<bool> {
        self.apply_deletion_log().await?;
        let mut lifted = Vec::new();
        for standing in self.ports.tombstones.standing(Some(uri.clone())).await? {
            let (session, at) = (uri.clone(), self.ports.clock.now());
            match (&standing, registration) {
                (LedgerEntry::DeleteSession { .. }, Registration::Explicit) => {
                    lifted.push(LedgerEntry::Restore { session, at });
                }
                (LedgerEntry::Exclude(_), Registration::Explicit | Registration::Restore) => {
                    lifted.push(LedgerEntry::Include { session, at });
                }
                _ => Error::blocked_by(standing).map_or(Ok(()), Err)?,
            }
        }
        if !lifted.is_empty() {
            self.lift(lifted).await?;
        }
        Ok(self.ports.catalog.entry(uri).await?.is_some())
    }

    async fn create(&self, uri: &SessionUri, new: &NewSession) -> Result<RegisterOutcome> {
        let started_at = new.started_at.unwrap_or_else(|| self.ports.clock.now());
        let envelope = Envelope {
            session: uri.clone(),
            started_at,
            modified_at: started_at.max(new.modified_at.unwrap_or_default()),
            external: new.registration == Registration::Discovery,
            registration: new.registration,
        };
        let mut metadata = Metadata::default();
        metadata.set(Layer::Imported, &keys::READ, &true)?;
        if new.registration == Registration::Explicit
            && let Some(git) = self.repository(new.folder()).await
        {
            // It is a first value, which both a setting and a later observation replace.
            metadata.set(Layer::Stored, &keys::GIT, &git)?;
        }
        new.apply_first_values(&mut metadata)?;

        let batch = self.ports.staging.begin().await?;
        let mut entry = ChatEntry::new(ChatId::default_chat(), ChatKind::Default, batch.allocate());
        let provider = uri.provider().clone();
        entry.backing = new.id.clone().map(|id| Backing { provider, id });
        let default_chat = ChatRecord::new(uri.clone(), entry, envelope.modified_at);
        let record = SessionRecord::new(envelope, metadata, default_chat);
        let generation = Generation::new(self.ports.ids.unique());
        let (database, entry) =
            first_version(record, ChatEdit::default(), generation, Revision(0))?;

        let storage = entry.storage.clone();
        batch.create(vec![database]).await?;
        batch.publish().await?;
        let outcome = self.ports.catalog.register(vec![entry]).await?.pop();
        let unwanted = (outcome != Some(RegisterOutcome::Registered)).then_some(storage);
        crate::upkeep::settle_quietly(&*batch, unwanted.into_iter().collect()).await;
        outcome.ok_or_else(|| Error::Conflict {
            session: uri.clone(),
        })
    }
}

/// A session's new database, and the catalog entry that will name it.
pub(crate) fn first_version(
    record: SessionRecord,
    edit: ChatEdit,
    generation: Generation,
    revision: Revision,
) -> Result<(NewDatabase, NewEntry)> {
    let first = write::project(&record, generation, revision)?;
    // The database is not used before the catalog has this payload, so nothing is pending.
    let receipt = Receipt::acknowledged(first.generation.clone(), revision, &first.payload);
    let entry = NewEntry::of(&record, first);
    let change = SessionChange {
        record,
        receipt,
        edit,
    };
    Ok((NewDatabase::Session(Box::new(change)), entry))
}
