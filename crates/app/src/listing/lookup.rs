//! Resolving what a person types to a session.

use chatalog_domain::{Backing, ChatUri, NativeId, ProviderId, SessionLink, SessionUri};

use super::Listing;
use crate::{Error, Result};

/// The maximum number of matches in the error for an ambiguous reference.
const SHOWN_MATCHES: usize = 10;

impl Listing {
    /// The providers that have a session.
    pub async fn providers(&self) -> Result<Vec<ProviderId>> {
        Ok(self.catalog.providers().await?)
    }

    /// Resolves a URI, a link, or a unique prefix or suffix of a session's id.
    ///
    /// The URI of an agent's conversation resolves to the chat that it backs. For a built-in agent,
    /// so does the conversation's full id. A URI or link is not checked here: reading it fails if
    /// the session does not exist.
    pub async fn resolve(&self, reference: &str) -> Result<SessionLink> {
        let reference = reference.trim();
        if let Some(link) = parse(reference)? {
            return self.follow(link).await;
        }
        let live = self.catalog.find(reference, SHOWN_MATCHES).await?;
        if let Some(session) = only_match(reference, live)? {
            return Ok(session.link());
        }
        if let Ok(id) = reference.parse::<NativeId>() {
            for provider in ProviderId::built_in() {
                let id = id.clone();
                if let Some(chat) = self.store.backed_by(Backing { provider, id }).await? {
                    return Ok(chat.link());
                }
            }
        }
        let mut standing = self.store.standing(None).await?;
        standing.retain(|it| is_like(it.session(), reference));
        let blocked = standing.into_iter().find_map(Error::blocked_by);
        Err(blocked.unwrap_or_else(|| Error::not_found(&reference)))
    }

    /// Redirects a link that names an agent's conversation to the chat that it backs. A link thus
    /// still works after its session was merged into another.
    async fn follow(&self, link: SessionLink) -> Result<SessionLink> {
        if link.chat().is_some() || self.catalog.entry(link.session()).await?.is_some() {
            return Ok(link);
        }
        let Some(chat) = self.store.backed_by(Backing::of(link.session())).await? else {
            return Ok(link);
        };
        let turn = link.turn().cloned();
        Ok(turn.into_iter().fold(chat.link(), SessionLink::with_turn))
    }
}

/// Returns the session in `sessions` that a reference matches, if any. Several matches are an
/// error.
pub(crate) fn only_match(
    reference: &str,
    mut sessions: Vec<SessionUri>,
) -> Result<Option<SessionUri>> {
    if let Some(link) = parse(reference)? {
        return Ok(sessions.into_iter().find(|it| it == link.session()));
    }
    let is_exact = |uri: &SessionUri| uri.id().as_str() == reference;
    let has_exact = sessions.iter().any(is_exact);
    if has_exact {
        sessions.retain(is_exact);
    } else {
        sessions.retain(|uri| is_like(uri, reference));
    }
    if sessions.len() <= 1 {
        return Ok(sessions.pop());
    }
    sessions.truncate(SHOWN_MATCHES);
    Err(Error::AmbiguousSession {
        reference: reference.to_owned(),
        matches: sessions,
    })
}

/// Returns `None` if the reference is neither a link nor a URI.
fn parse(reference: &str) -> Result<Option<SessionLink>> {
    if let Ok(uri) = reference.parse::<ChatUri>() {
        return Ok(Some(uri.link()?));
    }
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
