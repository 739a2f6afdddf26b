//! The registry: the one list of metadata keys.

use std::collections::BTreeSet;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::key::Rules;
use super::value::{from_json, to_json};
use super::{Key, MetadataValue, Precedence, SessionMetadataKey};
use crate::{
    Artifact, Changes, CreatedBy, FolderPicker, FolderUri, GitHubState, GitState, HostValues,
    MultiRoot, Project, SessionLink, SessionUri, SourceControl, Tag, Title, TitleSource, limits,
};

/// Declares a typed [`Key`] for each entry, and the list [`ALL`].
///
/// `project` writes a value into the payload. `recover` reads the value back, for when a session's
/// database is lost and only the payload remains. Any of the [`Rules`] may follow.
macro_rules! registry {
    ($(
        #[doc = $summary:literal]
        $key:ident: $type:ty {
            name: $name:literal,
            example: $example:literal,
            wins: $precedence:ident,
            project: |$payload:ident, $value:ident| $project:expr,
            recover: |$cached:ident| $recover:expr,
            $($rule:ident: $setting:expr,)*
        }
    )+) => {
        $(
            #[doc = $summary]
            pub static $key: Key<$type> = Key {
                descriptor: &SessionMetadataKey {
                    name: $name,
                    summary: $summary,
                    example: $example,
                    precedence: Precedence::$precedence,
                    decode_into: |text, $payload| {
                        let $value = <$type as MetadataValue>::decode(text)?;
                        $project;
                        Ok(())
                    },
                    recover: |$cached| {
                        let value: Option<$type> = $recover;
                        value?.encode().ok()
                    },
                    rules: Rules { $($rule: $setting,)* ..Rules::NONE },
                },
                member: None,
                encode: <$type as MetadataValue>::encode,
                decode: <$type as MetadataValue>::decode,
            };
        )+

        /// Every key, in the order in which they are projected.
        pub static ALL: &[&SessionMetadataKey] = &[$($key.descriptor()),+];
    };
}

// Names are stored, so a rename needs a migration. No other code matches on the names.
registry! {
    /// The session's title. Without one, that of its default chat is listed.
    TITLE: Title {
        name: "title",
        example: "Fix the basket",
        wins: Stored,
        project: |payload, title| {
            payload.title = Some(title);
            payload.title_source = TitleSource::User;
        },
        recover: |payload| payload.title.clone().filter(|_| payload.title_source != TitleSource::Auto),
        set_on_chat: Some(|chat, text| {
            (chat.title, chat.title_source) = (Some(text.parse()?), TitleSource::User);
            Ok(())
        }),
    }
    /// Who chose the title: `user` (if not set), `agent` or `auto`.
    TITLE_SOURCE: TitleSource {
        name: "titleSource",
        example: "agent",
        wins: Stored,
        project: |payload, source| payload.title_source = source,
        recover: |payload| Some(payload.title_source).filter(|it| *it == TitleSource::Agent),
        describes: Some(TITLE.name()),
    }
    /// Whether a person has seen the latest activity.
    READ: bool {
        name: "read",
        example: "true",
        wins: Stored,
        project: |payload, read| payload.read = read,
        recover: |payload| Some(payload.read),
    }
    /// Whether the session is hidden from the usual list.
    ARCHIVED: bool {
        name: "archived",
        example: "true",
        wins: Stored,
        project: |payload, archived| payload.archived = archived,
        recover: |payload| payload.archived.then_some(true),
    }
    /// The project that the session belongs to.
    PROJECT: Project {
        name: "project",
        example: r#"{"uri":"file:///srv/shop","displayName":"Shop"}"#,
        wins: Stored,
        project: |payload, project| payload.project = Some(project),
        recover: |payload| payload.project.clone(),
    }
    /// The folders that the session works in, the main one first.
    WORKING_DIRECTORIES: Vec<FolderUri> {
        name: "workingDirectories",
        example: r#"["file:///srv/shop"]"#,
        wins: Stored,
        project: |payload, folders| payload.working_directories = folders,
        recover: |payload| Some(payload.working_directories.clone()).filter(|it| !it.is_empty()),
    }
    /// The editor workspace that joins the session's folders.
    MULTI_ROOT: MultiRoot {
        name: "multiRoot",
        example: r#"{"workspaceFile":"file:///srv/shop.code-workspace"}"#,
        wins: Stored,
        project: |payload, workspace| payload.multi_root = Some(workspace),
        recover: |payload| payload.multi_root.clone(),
    }
    /// Whether a host lets the person choose among the folders.
    FOLDER_PICKER: FolderPicker {
        name: "folderPicker",
        example: r#"{"hidden":true,"primary":"file:///srv/shop"}"#,
        wins: Stored,
        project: |payload, picker| payload.folder_picker = Some(picker),
        recover: |payload| payload.folder_picker.clone(),
    }
    /// Whether the session is meant to have no folder.
    WORKSPACELESS: bool {
        name: "workspaceless",
        example: "true",
        wins: Stored,
        project: |payload, workspaceless| payload.workspaceless = workspaceless,
        recover: |payload| payload.workspaceless.then_some(true),
    }
    /// The state of the main folder's Git repository.
    GIT: GitState {
        name: "git",
        example: r#"{"branch":"main","ahead":1,"detachedHead":true}"#,
        wins: Live,
        project: |payload, git| payload.git = (git != GitState::default()).then_some(git),
        recover: |payload| payload.git.clone(),
    }
    /// The GitHub repository, pull requests and issues that the session is linked to.
    GITHUB: GitHubState {
        name: "github",
        example: r#"{"owner":"example","repo":"shop","pullRequestUrls":["https://github.com/example/shop/pull/1"],"pullRequestState":"open"}"#,
        wins: Stored,
        project: |payload, github| payload.github = Some(github),
        recover: |payload| payload.github.clone(),
    }
    /// How the session's work last left its branch.
    SOURCE_CONTROL: SourceControl {
        name: "sourceControl",
        example: r#"{"outcome":"merge","commit":"4f2a9c1"}"#,
        wins: Stored,
        project: |payload, outcome| payload.source_control = Some(outcome),
        recover: |payload| payload.source_control.clone(),
    }
    /// How many files and lines the session changed.
    CHANGES: Changes {
        name: "changes",
        example: r#"{"files":1,"additions":2,"deletions":3}"#,
        wins: Live,
        project: |payload, changes| payload.changes = Some(changes),
        recover: |payload| payload.changes,
        is_recorded: |payload| payload.changes.is_some(),
    }
    /// What the session produced. Lists have the last 100.
    ARTIFACTS: Vec<Artifact> {
        name: "artifacts",
        example: r#"[{"id":"plan","type":"file","label":"Plan","uri":"docs/plan.md"}]"#,
        wins: Stored,
        project: |payload, artifacts| payload.artifacts = last_artifacts(artifacts),
        recover: |payload| Some(payload.artifacts.clone()).filter(|it| !it.is_empty()),
    }
    /// The session whose agent created this one.
    CREATED_BY: CreatedBy {
        name: "createdBy",
        example: r#"{"session":"claude:/1234","turnId":"t1"}"#,
        wins: Stored,
        project: |payload, creator| payload.created_by = Some(creator),
        recover: |payload| payload.created_by.clone(),
    }
    /// How many sessions, each created by an agent of the one before, lead to this one.
    SPAWN_DEPTH: u32 {
        name: "spawnDepth",
        example: "1",
        wins: Stored,
        project: |payload, depth| payload.spawn_depth = Some(depth),
        recover: |payload| payload.spawn_depth,
    }
    /// Whether the last import found that the agent no longer has the transcript.
    SOURCE_MISSING: bool {
        name: "chatalog.sourceMissing",
        example: "true",
        wins: Stored,
        project: |payload, is_missing| payload.source_missing = is_missing,
        recover: |payload| payload.source_missing.then_some(true),
    }
    /// The machine on which the session was first stored.
    MACHINE: Title {
        name: "chatalog.machine",
        example: "laptop",
        wins: Stored,
        project: |payload, name| payload.machine = Some(name),
        recover: |payload| payload.machine.clone(),
    }
    /// The chat whose work this session took over.
    HANDOFF_FROM: SessionLink {
        name: "chatalog.handoffFrom",
        example: "agent-host-session://claude/1234",
        wins: Stored,
        project: |payload, chat| payload.handoff_from = Some(chat),
        recover: |payload| payload.handoff_from.clone(),
    }
    /// The last 100 sessions that took over this session's work.
    HANDOFF_TO: Vec<SessionUri> {
        name: "chatalog.handoffTo",
        example: r#"["codex:/5678"]"#,
        wins: Stored,
        project: |payload, sessions| payload.handoff_to = sessions,
        recover: |payload| Some(payload.handoff_to.clone()).filter(|it| !it.is_empty()),
    }
    /// Whether a person has marked the session as one to keep at hand.
    PINNED: bool {
        name: "chatalog.pinned",
        example: "true",
        wins: Stored,
        project: |payload, pinned| payload.pinned = pinned,
        recover: |payload| payload.pinned.then_some(true),
    }
    /// The session's tags.
    TAGS: BTreeSet<Tag> {
        name: "chatalog.tags",
        example: r#"["bug","review"]"#,
        wins: Stored,
        project: |payload, tags| payload.tags = tags,
        recover: |payload| Some(payload.tags.clone()).filter(|it| !it.is_empty()),
    }
    /// Whether the conversation can be continued only in the editor that holds it.
    EDITOR_ONLY: bool {
        name: "chatalog.editorOnly",
        example: "true",
        wins: Stored,
        project: |payload, is_set| payload.editor_only = is_set,
        recover: |payload| payload.editor_only.then_some(true),
    }
    /// The values of a host's own keys, by name. Lists show them, and can filter by them.
    HOST: HostValues {
        name: "chatalog.host",
        example: r#"{"priority":3}"#,
        wins: Stored,
        project: |payload, values| payload.host.merge(values),
        recover: |payload| Some(payload.host.clone()).filter(|it| !it.is_empty()),
    }
}

impl<T: Serialize + DeserializeOwned> Key<T> {
    /// A host's own key, whose values are stored as JSON, shown in rows and indexed.
    ///
    /// A session has up to 64 such keys. A value has up to 4 KiB, and its numbers lie within
    /// ±(2^53 − 1). The name must not be that of a registered key, or start with `chatalog.`.
    pub const fn host(name: &'static str) -> Self {
        Self {
            descriptor: HOST.descriptor,
            member: Some(name),
            // JSON has no NaN, for example, and a value that cannot be read back must not be stored.
            encode: |value| to_json(value).and_then(|json| from_json::<T>(&json).and(Ok(json))),
            decode: from_json,
        }
    }
}

/// The descriptor of a registered key. Any other name is a host's own.
pub fn find(name: &str) -> Option<&'static SessionMetadataKey> {
    ALL.iter().copied().find(|key| key.name == name)
}

fn last_artifacts(mut artifacts: Vec<Artifact>) -> Vec<Artifact> {
    let listed = limits::LISTED_ARTIFACTS.try_into().unwrap_or(usize::MAX);
    artifacts.split_off(artifacts.len().saturating_sub(listed))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::SessionPayload;

    #[test]
    fn names_are_unique() {
        let names: HashSet<_> = ALL.iter().map(|key| key.name()).collect();
        assert_eq!(names.len(), ALL.len());
    }

    #[test]
    fn new_keys_use_the_chatalog_prefix() {
        const KEYS_IN_FIRST_RELEASE: usize = 16;
        let bare = ALL.iter().filter(|it| !it.name().starts_with("chatalog."));
        assert_eq!(bare.count(), KEYS_IN_FIRST_RELEASE);
    }

    #[test]
    fn every_key_reaches_the_payload_and_survives_its_encoding() {
        for key in ALL {
            let mut payload = SessionPayload::default();
            key.apply(key.example(), &mut payload).unwrap();
            assert_ne!(payload, SessionPayload::default(), "{}", key.name());
            assert_eq!((key.recover)(&payload).as_deref(), Some(key.example()));
            let sealed = payload.clone().seal().unwrap();
            assert_eq!(SessionPayload::decode(sealed.text()), Ok(payload));
        }
    }

    #[test]
    fn of_102_artifacts_the_last_100_are_listed() {
        let artifact = |n: u8| Artifact::new(n.to_string(), crate::ArtifactKind::File, "File");
        let all = (0..102).map(artifact).collect::<Vec<_>>();
        let mut payload = SessionPayload::default();
        ARTIFACTS
            .descriptor()
            .apply(&all.encode().unwrap(), &mut payload)
            .unwrap();
        assert_eq!(payload.seal().unwrap().data().artifacts, all[2..]);
    }

    #[test]
    fn every_key_refuses_blank_and_oversized_values() {
        for key in ALL {
            let padded = format!("{}{}", key.example(), " ".repeat(1 << 20));
            assert!(key.check("").is_err(), "{}", key.name());
            assert!(key.check(&padded).is_err(), "{}", key.name());
        }
    }
}
