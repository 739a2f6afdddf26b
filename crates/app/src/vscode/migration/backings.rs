//! Hiding the conversations that back chats in a profile, and so are not sessions of their own.

use std::collections::HashMap;

use chatalog_domain::{ExclusionSource, SessionUri};

use super::Migration;
use crate::Result;
use crate::vscode::sync::known_providers;

impl Migration<'_> {
    /// Excludes the conversations that are backings in the profile but back no chat in Chatalog.
    /// They belong to deleted sessions and chats, whose transcripts stay on disk.
    pub(super) async fn hide_backings(&mut self) -> Result<()> {
        let vscode = self.sync.vscode;
        let mut backings = std::mem::take(&mut self.backings);
        let mut strays = std::mem::take(&mut self.survey.strays);
        for provider in known_providers() {
            let named = strays.iter().filter_map(|folder| folder.parse().ok());
            let uris = named.map(|id| SessionUri::new(provider.clone(), id));
            let open = self.unclaimed(uris.collect()).await?;
            strays.retain(|folder| open.iter().any(|it| it.id().as_str() == folder));
        }
        for folder in strays {
            match vscode.profiles.backing_in(self.profile(), &folder).await {
                Ok(Some(backing)) => backings.push(backing),
                Ok(None) => self.report.unreferenced.push(folder),
                Err(error) => self.report_skipped(&folder, &error.into()),
            }
        }
        backings.retain(|it| self.is_wanted(it) && self.sync.restored_at(it).is_none());
        let profile = self.sync.name();
        let source = ExclusionSource::BackingInProfile { profile };
        let open = self.unclaimed(backings).await?;
        for session in &open {
            if vscode.store.find_entry(session).await?.is_some() {
                self.report.hidden.push(session.clone());
            }
        }
        let exclude = |session| self.sync.exclusion(session, source.clone());
        let entries = open.iter().map(exclude).collect();
        vscode.store.log_entries(entries).await
    }

    /// Returns the `conversations` that are not deleted or excluded, and back no chat of another
    /// session.
    async fn unclaimed(&self, conversations: Vec<SessionUri>) -> Result<Vec<SessionUri>> {
        let tombstones = &self.sync.vscode.tombstones;
        let membership = &self.sync.vscode.membership;
        let mut by_provider = HashMap::<_, Vec<_>>::new();
        for it in conversations {
            let ids = by_provider.entry(it.provider().clone()).or_default();
            ids.push(it.id().clone());
        }
        let mut open = Vec::new();
        for (provider, ids) in by_provider {
            let blocked = tombstones.blocked_ids(&provider, ids.clone()).await?;
            let backed = membership.backed_chats(&provider, ids.clone()).await?;
            for id in ids.into_iter().filter(|id| !blocked.contains(id)) {
                let uri = SessionUri::new(provider.clone(), id);
                if backed.get(uri.id()).is_none_or(|chat| chat.session == uri) {
                    open.push(uri);
                }
            }
        }
        Ok(open)
    }
}
