//! Finding the session that a person means.

use chatalog_domain::{ProviderId, SessionLink, SessionUri};

use crate::{App, Error, Result};

/// How many matches an ambiguous reference is answered with.
const SHOWN_MATCHES: usize = 10;

impl App {
    /// Resolves a URI, a link, or a unique prefix or suffix of a session's id.
    ///
    /// Whether a URI or link names an existing session shows when that session is read.
    pub async fn resolve(&self, reference: &str) -> Result<SessionLink> {
        let reference = reference.trim();
        if reference.contains("://") {
            return Ok(reference.parse()?);
        }
        if reference.contains(":/") {
            let uri: SessionUri = reference.parse()?;
            let provider = ProviderId::from_name(uri.provider().as_str())?;
            return Ok(SessionUri::new(provider, uri.id().clone()).link());
        }
        if reference.is_empty() {
            return Err(Error::not_found(&reference));
        }

        let mut matches = self.ports.catalog.find(reference, SHOWN_MATCHES).await?;
        let is_exact = |uri: &SessionUri| uri.id().as_str() == reference;
        if matches.iter().any(is_exact) {
            matches.retain(is_exact);
        }
        match matches.as_slice() {
            [] => Err(Error::not_found(&reference)),
            [only] => Ok(only.link()),
            _ => Err(Error::AmbiguousSession {
                reference: reference.to_owned(),
                matches,
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use chatalog_ports::testing::Mocks;

    use super::*;

    async fn resolve(reference: &str, found: &[&str]) -> Result<String> {
        let mut mocks = Mocks::default();
        let found = found.iter().map(|uri| uri.parse().unwrap()).collect();
        mocks.catalog.expect_find().return_once(|_, _| Ok(found));
        let link = App::new(mocks.into_ports()).resolve(reference).await?;
        Ok(link.to_string().replace("agent-host-session://", ""))
    }

    #[tokio::test]
    async fn uris_links_and_fragments_resolve() {
        for (reference, found, expected) in [
            ("codex:/abc", &[][..], "codex/abc"),
            ("copilot:/abc", &[], "copilotcli/abc"),
            ("agent-host-session://x/a?chat=c", &[], "x/a?chat=c"),
            (" bc\n", &["codex:/abc"], "codex/abc"),
            ("abc", &["codex:/abc", "claude:/abcd"], "codex/abc"),
        ] {
            assert_eq!(resolve(reference, found).await.unwrap(), expected);
        }
    }

    #[tokio::test]
    async fn unknown_ambiguous_and_malformed_references_are_told_apart() {
        let several = resolve("a", &["codex:/ab", "claude:/ac"]).await;
        assert!(
            matches!(several, Err(Error::AmbiguousSession { matches, .. }) if matches.len() == 2)
        );
        for (reference, found) in [("zz", &[][..]), ("", &["codex:/only"])] {
            let none = resolve(reference, found).await;
            assert!(matches!(none, Err(Error::SessionNotFound { .. })));
        }
        let malformed = resolve("https://example.com/a", &[]).await;
        assert!(matches!(malformed, Err(Error::InvalidId(_))));
    }
}
