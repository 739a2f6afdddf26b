//! Creating sessions, and registering known ones again.

use chatalog_domain::{
    Backing, ChatEntry, ChatRecord, Envelope, Layer, LedgerEntry, Metadata, Registration,
    SessionRecord, SessionUri, StorageId, keys,
};
use chatalog_ports::LockWait;

use super::{NewSession, Sessions, save_update};
use crate::{Error, Result, Saved};

impl Sessions {
    /// Creates a session. An existing session gets the given metadata and keeps its start time.
    pub(crate) async fn register(&self, mut new: NewSession) -> Result<Saved<SessionUri>> {
        new.metadata.check()?;
        if new.registration == Registration::Discovery {
            new.metadata = new.metadata.into_imported();
        }
        let generated = || self.ids.unique().parse();
        let id = new.id.clone().map_or_else(generated, Ok)?;
        let uri = SessionUri::new(new.provider.clone(), id);

        let exists = new.id.is_some() && self.unblock(&uri, new.registration).await?;
        if !exists {
            let record = self.new_record(&uri, &new).await?;
            if let Some(outcome) = Box::pin(self.store.create_session(record)).await? {
                return Ok(outcome.with(uri));
            }
        }
        let mut locked = self.store.lock(&uri, LockWait::Full).await?;
        (locked.record.envelope).register_again(new.registration, new.modified_at);
        let outcome = Box::pin(save_update(locked, &new.metadata)).await?;
        Ok(outcome.with(uri))
    }

    /// Lifts the tombstone or exclusion that this kind of registration may lift.
    /// Returns whether the session exists.
    async fn unblock(&self, uri: &SessionUri, registration: Registration) -> Result<bool> {
        self.store.apply_deletion_log().await?;
        let mut lifted = Vec::new();
        for standing in self.store.standing(Some(uri)).await? {
            let session = uri.clone();
            let at = self.clock.now();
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
            self.deletion.lift(lifted).await?;
        }
        Ok(self.store.find_entry(uri).await?.is_some())
    }

    async fn new_record(&self, uri: &SessionUri, new: &NewSession) -> Result<SessionRecord> {
        let started_at = new.started_at.unwrap_or_else(|| self.clock.now());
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
            // This is only an initial value. Setting or observing the key later replaces it.
            metadata.set(Layer::Stored, &keys::GIT, &git)?;
        }
        new.apply_initial_values(&mut metadata)?;
        metadata.note_machine(self.machine.as_ref());

        // The storage id is a placeholder, which `create_session` replaces.
        let mut entry = ChatEntry::default_chat(StorageId::new(""));
        let provider = uri.provider().clone();
        entry.backing = new
            .id
            .clone()
            .filter(|_| new.is_backed)
            .map(|id| Backing { provider, id });
        let default_chat = ChatRecord::new(uri.clone(), entry, envelope.modified_at);
        Ok(SessionRecord::new(envelope, metadata, default_chat))
    }
}
