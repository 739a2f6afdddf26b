//! Resolving what a person types to a session.

use chatalog_domain::{Backing, ChatId, ChatUri, NativeId, ProviderId, SessionLink, SessionUri};

use super::Listing;
use crate::{Error, Result};

/// The maximum number of matches in the error for an ambiguous reference.
const SHOWN_MATCHES: usize = 10;
/// A shorter reference is more likely a mistake than the end of a chat's id.
const MIN_CHAT_SUFFIX: usize = 6;

impl Listing {
    /// The providers that have a session.
    pub async fn providers(&self) -> Result<Vec<ProviderId>> {
        Ok(self.catalog.providers().await?)
    }

    /// Resolves a URI, a link, or a unique prefix or suffix of a session's id. A further chat is
    /// `<session>/<chat>`, each a prefix or suffix, or a unique suffix of its own id.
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
        match standing.into_iter().find_map(Error::blocked_by) {
            Some(blocked) => Err(blocked),
            None => self.further_chat(reference).await,
        }
    }

    /// Never gives a default chat, because its link would stand for the whole session.
    async fn further_chat(&self, reference: &str) -> Result<SessionLink> {
        let mut chats = Vec::new();
        if reference.len() >= MIN_CHAT_SUFFIX {
            chats = self.store.find_chats(reference, SHOWN_MATCHES).await?;
        }
        if let [only] = &chats[..] {
            return Ok(only.link());
        }
        // Either id can have a slash of its own.
        for (at, _) in reference.match_indices('/') {
            let (session, chat) = (&reference[..at], &reference[at + 1..]);
            let live = self.catalog.find(session, SHOWN_MATCHES).await?;
            if let Some(session) = only_match(session, live)? {
                let ids = self.store.chat_list(&session).await?.entries.into_iter();
                let chat = only_chat(&session, chat, ids.map(|it| it.id))?;
                return Ok(session.link().with_chat(chat));
            }
        }
        let mut matches: Vec<_> = chats.iter().map(|it| it.session.clone()).collect();
        matches.dedup();
        let reference = reference.to_owned();
        Err(match matches.len() {
            0 => Error::SessionNotFound { reference },
            1 => {
                let matches = chats.into_iter().map(|it| it.id).collect();
                Error::AmbiguousChat { reference, matches }
            }
            _ => Error::AmbiguousSession { reference, matches },
        })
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

/// The one of a session's chats whose id is `fragment`, or else starts or ends with it.
pub(crate) fn only_chat(
    session: &SessionUri,
    fragment: &str,
    ids: impl Iterator<Item = ChatId>,
) -> Result<ChatId> {
    let wanted: ChatId = fragment.parse()?;
    let is_like = |id: &ChatId| {
        let mut names = [id.as_str()].into_iter().chain(id.subagent_name());
        names.any(|it| it.starts_with(fragment) || it.ends_with(fragment))
    };
    let matches: Vec<_> = ids.filter(is_like).collect();
    match matches.as_slice() {
        all if all.contains(&wanted) => Ok(wanted),
        [only] => Ok(only.clone()),
        [] => Err(Error::no_chat(session, &wanted)),
        _ => Err(Error::AmbiguousChat {
            reference: fragment.to_owned(),
            matches,
        }),
    }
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

#[cfg(test)]
mod tests {
    use chatalog_ports::contract::samples::peer;
    use chatalog_ports::testing::{self, MemoryStore};

    use super::*;
    use crate::App;

    /// Gives the session's id and the chat's.
    async fn resolve(reference: &str) -> Result<String> {
        let session = |uri, chats: [&str; 2]| {
            let mut record = testing::record(uri, "Title");
            record.chats.entries = chats.map(peer).into();
            record
        };
        let store = MemoryStore::with(&[
            session("claude:/one-1111", ["subagent/first-aaaaaa", "1-shared"]),
            session("claude:/two-2222", ["subagent/x", "2-shared"]),
        ]);
        let link = App::new(&store.ports()).listing.resolve(reference).await?;
        Ok(format!("{} {}", link.session().id(), link.chat().unwrap()))
    }

    #[tokio::test]
    async fn a_further_chat_is_named_with_its_session_or_alone() {
        for reference in [
            "1111/aaa",
            "one/first",
            "one/subagent/first-aaaaaa",
            "t-aaaaaa",
        ] {
            assert_eq!(
                resolve(reference).await.unwrap(),
                "one-1111 subagent/first-aaaaaa"
            );
        }
        for reference in ["2222/bagent/x", "bagent/x"] {
            assert_eq!(resolve(reference).await.unwrap(), "two-2222 subagent/x");
        }
    }

    #[tokio::test]
    async fn a_reference_that_names_no_single_further_chat_fails() {
        assert!(matches!(
            resolve("shared").await,
            Err(Error::AmbiguousSession { .. })
        ));
        assert!(matches!(
            resolve("one/default").await,
            Err(Error::ChatNotFound { .. })
        ));
        for reference in ["aaa", "three/x"] {
            assert!(matches!(
                resolve(reference).await,
                Err(Error::SessionNotFound { .. })
            ));
        }
    }
}
