//! The registry: the one list of metadata keys. No other code matches on their names.

use std::marker::PhantomData;

use super::{Key, MetadataValue, Precedence, SessionMetadataKey};
use crate::{Changes, FolderUri, GitHubState, GitState, Title, TitleSource};

/// Makes a typed [`Key`] of each entry, and [`ALL`] of them together.
macro_rules! registry {
    ($(
        #[doc = $summary:literal]
        $key:ident: $type:ty {
            name: $name:literal,
            example: $example:literal,
            wins: $precedence:ident,
            project: |$payload:ident, $value:ident| $project:expr,
        }
    )+) => {
        $(
            #[doc = $summary]
            pub static $key: Key<$type> = Key {
                descriptor: SessionMetadataKey {
                    name: $name,
                    summary: $summary,
                    example: $example,
                    precedence: Precedence::$precedence,
                    decode_into: |text, $payload| {
                        let $value = <$type as MetadataValue>::decode(text)?;
                        $project;
                        Ok(())
                    },
                },
                value: PhantomData,
            };
        )+

        /// Every key, in the order in which they are projected.
        pub static ALL: &[&SessionMetadataKey] = &[$($key.descriptor()),+];
    };
}

// Names are stored, so changing one is a migration.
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
    }
    /// Who chose the title: `user` (if not set), `agent` or `auto`.
    TITLE_SOURCE: TitleSource {
        name: "titleSource",
        example: "agent",
        wins: Stored,
        project: |payload, source| payload.title_source = source,
    }
    /// Whether a person has seen the latest activity.
    READ: bool {
        name: "read",
        example: "true",
        wins: Stored,
        project: |payload, read| payload.read = read,
    }
    /// Whether the session is hidden from the usual list.
    ARCHIVED: bool {
        name: "archived",
        example: "true",
        wins: Stored,
        project: |payload, archived| payload.archived = archived,
    }
    /// The folders that the session works in, the main one first.
    WORKING_DIRECTORIES: Vec<FolderUri> {
        name: "workingDirectories",
        example: r#"["file:///srv/shop"]"#,
        wins: Stored,
        project: |payload, folders| payload.working_directories = folders,
    }
    /// The state of the main folder's Git repository.
    GIT: GitState {
        name: "git",
        example: r#"{"branch":"main"}"#,
        wins: Live,
        project: |payload, git| payload.git = Some(git),
    }
    /// The GitHub repository and the pull requests that the session is linked to.
    GITHUB: GitHubState {
        name: "github",
        example: r#"{"owner":"example","repo":"shop"}"#,
        wins: Stored,
        project: |payload, github| payload.github = Some(github),
    }
    /// How many files and lines the session changed.
    CHANGES: Changes {
        name: "changes",
        example: r#"{"files":1,"additions":2,"deletions":3}"#,
        wins: Live,
        project: |payload, changes| payload.changes = Some(changes),
    }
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
    fn every_key_reaches_the_payload_and_survives_its_encoding() {
        for key in ALL {
            let mut payload = SessionPayload::default();
            key.apply(key.example(), &mut payload).unwrap();
            assert_ne!(payload, SessionPayload::default(), "{}", key.name());
            let sealed = payload.clone().seal().unwrap();
            assert_eq!(SessionPayload::decode(sealed.text()), Ok(payload));
        }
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
