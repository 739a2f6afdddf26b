//! Finding the session that a person means.

use chatalog_domain::{Backing, NativeId, ProviderId, SessionLink, SessionUri};

use crate::{App, Error, Result};

/// How many matches an ambiguous reference is answered with.
const SHOWN_MATCHES: usize = 10;

impl App {
    /// Resolves a URI, a link, or a unique prefix or suffix of a session's id.
    ///
    /// The URI of an agent's conversation gives the chat that it backs, as does the whole id of a
    /// built-in agent's. Whether a URI or link names an existing session shows when that is read.
    pub async fn resolve(&self, reference: &str) -> Result<SessionLink> {
        let reference = reference.trim();
        if let Some(link) = parse(reference)? {
            return self.follow(link).await;
        }
        let live = self.ports.catalog.find(reference, SHOWN_MATCHES).await?;
        if let Some(session) = only_match(reference, live)? {
            return Ok(session.link());
        }
        if let Ok(id) = reference.parse::<NativeId>() {
            for provider in ProviderId::built_in() {
                let id = id.clone();
                if let Some(chat) = self.backed_by(Backing { provider, id }).await? {
                    return Ok(chat.link());
                }
            }
        }
        let standing = self.ports.tombstones.standing(None).await?;
        let mut blocked = standing
            .into_iter()
            .filter(|it| is_like(it.session(), reference));
        Err(blocked
            .find_map(Error::blocked_by)
            .unwrap_or_else(|| Error::not_found(&reference)))
    }

    /// The link itself, unless it names no session but the conversation behind a chat. So a link
    /// still works after its session has become a part of another.
    pub(crate) async fn follow(&self, link: SessionLink) -> Result<SessionLink> {
        if link.chat().is_some() || self.ports.catalog.entry(link.session()).await?.is_some() {
            return Ok(link);
        }
        let Some(chat) = self.backed_by(Backing::of(link.session())).await? else {
            return Ok(link);
        };
        let turn = link.turn().cloned();
        Ok(turn.into_iter().fold(chat.link(), SessionLink::with_turn))
    }
}

/// The one of `sessions` that a reference means, if any.
pub(crate) fn only_match(
    reference: &str,
    mut sessions: Vec<SessionUri>,
) -> Result<Option<SessionUri>> {
    if let Some(link) = parse(reference)? {
        return Ok(sessions.into_iter().find(|it| it == link.session()));
    }
    let is_exact = |uri: &SessionUri| uri.id().as_str() == reference;
    let has_exact = sessions.iter().any(is_exact);
    sessions.retain(|uri| {
        if has_exact {
            is_exact(uri)
        } else {
            is_like(uri, reference)
        }
    });
    if sessions.len() <= 1 {
        return Ok(sessions.pop());
    }
    sessions.truncate(SHOWN_MATCHES);
    Err(Error::AmbiguousSession {
        reference: reference.to_owned(),
        matches: sessions,
    })
}

/// `None` if the reference is neither a link nor a URI.
fn parse(reference: &str) -> Result<Option<SessionLink>> {
    if reference.contains("://") {
        return Ok(Some(reference.parse()?));
    }
    if !reference.contains(":/") {
        return Ok(None);
    }
    let uri: SessionUri = reference.parse()?;
    let provider = ProviderId::from_name(uri.provider().as_str())?;
    Ok(Some(SessionUri::new(provider, uri.id().clone()).link()))
}

fn is_like(session: &SessionUri, fragment: &str) -> bool {
    let id = session.id().as_str();
    !fragment.is_empty() && (id.starts_with(fragment) || id.ends_with(fragment))
}

#[cfg(test)]
mod tests {
    use chatalog_domain::{DeletedResources, LedgerEntry};
    use chatalog_ports::testing::Mocks;

    use super::*;

    async fn resolve(reference: &str, found: &[&str]) -> Result<String> {
        let mut mocks = Mocks::default();
        let deleted = LedgerEntry::DeleteSession {
            session: "claude:/gone".parse().unwrap(),
            generation: None,
            remains: DeletedResources::default(),
        };
        (mocks.tombstones.expect_standing()).return_once(|_| Ok(vec![deleted]));
        let found = found.iter().map(|uri| uri.parse().unwrap()).collect();
        mocks.catalog.expect_find().return_once(|_, _| Ok(found));
        mocks.catalog.expect_entry().returning(|_| Ok(None));
        mocks.membership.expect_backed_chats().returning(|_, ids| {
            let (session, chat) = ("codex:/ours".parse().unwrap(), "peer".parse().unwrap());
            let backed = chatalog_ports::BackedChat { session, chat };
            Ok(ids
                .into_iter()
                .filter(|id| id.as_str() == "theirs")
                .zip([backed])
                .collect())
        });
        let link = App::new(mocks.into_ports()).resolve(reference).await?;
        Ok(link.to_string().replace("agent-host-session://", ""))
    }

    #[tokio::test]
    async fn uris_links_and_fragments_resolve() {
        for (reference, found, expected) in [
            ("codex:/abc", &[][..], "codex/abc"),
            ("copilot:/abc", &[], "copilotcli/abc"),
            ("codex:/theirs", &[], "codex/ours?chat=peer"),
            (
                "agent-host-session://codex/theirs?turn=t",
                &[],
                "codex/ours?chat=peer&turn=t",
            ),
            ("theirs", &[], "codex/ours?chat=peer"),
            ("agent-host-session://x/a?chat=c", &[], "x/a?chat=c"),
            (" bc\n", &["codex:/abc"], "codex/abc"),
            ("abc", &["codex:/abc", "claude:/abcd"], "codex/abc"),
        ] {
            assert_eq!(resolve(reference, found).await.unwrap(), expected);
        }
    }

    #[tokio::test]
    async fn unknown_deleted_ambiguous_and_malformed_references_are_told_apart() {
        let several = resolve("a", &["codex:/ab", "claude:/ac"]).await;
        assert!(
            matches!(several, Err(Error::AmbiguousSession { matches, .. }) if matches.len() == 2)
        );
        for (reference, found) in [("zz", &[][..]), ("", &["codex:/only"])] {
            let none = resolve(reference, found).await;
            assert!(matches!(none, Err(Error::SessionNotFound { .. })));
        }
        assert!(matches!(
            resolve("gone", &[]).await,
            Err(Error::SessionDeleted { .. })
        ));
        let malformed = resolve("https://example.com/a", &[]).await;
        assert!(matches!(malformed, Err(Error::InvalidId(_))));
    }
}
