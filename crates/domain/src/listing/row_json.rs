//! Reading a row from its JSON.

use std::collections::BTreeSet;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::{FolderUri, HostValues, Registration, RowHealth, SessionRow, Timestamp};

// This is written out because one member, `workingDirectory`, can stand for two fields.
impl<'de> Deserialize<'de> for SessionRow {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        Members(Map::deserialize(json)?)
            .into_row()
            .map_err(D::Error::custom)
    }
}

struct Members(Map<String, Value>);

impl Members {
    fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<T, String> {
        T::deserialize(self.0.remove(name).unwrap_or_default())
            .map_err(|cause| format!("{name}: {cause}"))
    }

    fn take_or<T: DeserializeOwned>(&mut self, name: &str, default: T) -> Result<T, String> {
        Ok(self.take::<Option<T>>(name)?.unwrap_or(default))
    }

    fn into_row(mut self) -> Result<SessionRow, String> {
        let folder: Option<FolderUri> = self.take("workingDirectory")?;
        Ok(SessionRow {
            session: self.take("session")?,
            open_link: self.take("openLink")?,
            provider: self.take("provider")?,
            title: self.take("title")?,
            title_source: self.take("titleSource")?,
            status: self.take("status")?,
            project: self.take("project")?,
            project_uri: self.take("projectUri")?,
            changes: self.take("changes")?,
            git: self.take("git")?,
            github: self.take("github")?,
            multi_root: self.take("multiRoot")?,
            folder_picker: self.take("folderPicker")?,
            source_control: self.take("sourceControl")?,
            created_by: self.take("createdBy")?,
            spawn_depth: self.take("spawnDepth")?,
            unread: self.take_or("unread", false)?,
            created_at: self.take_or("createdAt", Timestamp::default())?,
            modified_at: self.take_or("modifiedAt", Timestamp::default())?,
            workspaceless: self.take_or("workspaceless", false)?,
            artifacts: self.take_or("artifacts", Vec::new())?,
            source_missing: self.take_or("sourceMissing", false)?,
            editor_only: self.take_or("editorOnly", false)?,
            machine: self.take("machine")?,
            handoff_from: self.take("handoffFrom")?,
            handoff_to: self.take_or("handoffTo", Vec::new())?,
            turn_count: self.take("turnCount")?,
            models: self.take_or("models", Vec::new())?,
            usage: self.take("usage")?,
            pinned: self.take_or("pinned", false)?,
            tags: self.take_or("tags", BTreeSet::new())?,
            host: self.take_or("host", HostValues::default())?,
            chats: self.take_or("chats", Vec::new())?,
            working_directories: self
                .take_or("workingDirectories", Vec::from_iter(folder.clone()))?,
            working_directory: folder,
            external: self.take_or("external", true)?,
            registration: self.take_or("registration", Registration::Discovery)?,
            health: self.take_or("health", RowHealth::Current)?,
        })
    }
}
