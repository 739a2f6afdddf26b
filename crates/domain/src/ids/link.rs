//! The URIs of sessions and chats, and the links that open them.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::json::json_as_text;
use crate::{ChatId, InvalidId, NativeId, ProviderId, TurnId};

/// Everything but the unreserved characters of RFC 3986.
pub(crate) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

const CHAT_PREFIX: &str = "ahp-chat://";
const LINK_PREFIX: &str = "agent-host-session://";

/// The identity of a session: `<provider>:/<id>`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct SessionUri {
    provider: ProviderId,
    id: NativeId,
}

impl SessionUri {
    /// The session that `provider` knows as `id`.
    pub fn new(provider: ProviderId, id: NativeId) -> Self {
        Self { provider, id }
    }

    /// The agent that runs the session.
    pub fn provider(&self) -> &ProviderId {
        &self.provider
    }

    /// The id after the scheme.
    pub fn id(&self) -> &NativeId {
        &self.id
    }

    /// The link to the session's default chat.
    pub fn link(&self) -> SessionLink {
        SessionLink {
            session: self.clone(),
            chat: None,
            turn: None,
        }
    }

    /// The URI of one of the session's chats.
    pub fn chat(&self, chat: &ChatId) -> ChatUri {
        let session = URL_SAFE_NO_PAD.encode(self.to_string());
        ChatUri(match chat.subagent_name() {
            Some(name) => format!("{CHAT_PREFIX}subagent/{session}/{}", encode(name)),
            None => format!("{CHAT_PREFIX}{}/{session}", encode(chat.as_str())),
        })
    }

    /// Percent-encodes an id, or part of an id, as it appears in a URI.
    #[doc(hidden)]
    pub fn encode_id(id: &str) -> String {
        encode(id).to_string()
    }

    fn from_encoded(provider: &str, id: &str) -> Option<Self> {
        Some(Self::new(provider.parse().ok()?, decode(id)?.parse().ok()?))
    }
}

impl fmt::Display for SessionUri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:/{}", self.provider, encode(self.id.as_str()))
    }
}

impl FromStr for SessionUri {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let parts = text.split_once(":/").filter(|(_, id)| !id.starts_with('/'));
        let uri = parts.and_then(|(provider, id)| Self::from_encoded(provider, id));
        uri.ok_or(InvalidId {
            kind: "session URI",
            rule: "it must look like `provider:/id`",
        })
    }
}

json_as_text!(SessionUri, InvalidId);

/// The `ahp-chat:` URI of a chat. [`link`](Self::link) says which chat it names.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ChatUri(String);

impl ChatUri {
    /// The URI as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The link that opens the chat. It fails if Chatalog did not make this URI.
    pub fn link(&self) -> Result<SessionLink, InvalidId> {
        let parse = || {
            let path: Vec<_> = self.0.strip_prefix(CHAT_PREFIX)?.split('/').collect();
            let (chat, session) = match path[..] {
                ["subagent", session, name] => {
                    (ChatId::subagent(&decode(name)?.parse().ok()?), session)
                }
                [chat, session] => (decode(chat)?.parse(), session),
                _ => return None,
            };
            let session = String::from_utf8(URL_SAFE_NO_PAD.decode(session).ok()?).ok()?;
            Some(
                session
                    .parse::<SessionUri>()
                    .ok()?
                    .link()
                    .with_chat(chat.ok()?),
            )
        };
        parse().ok_or(InvalidId {
            kind: "chat URI",
            rule: "it must be the `resource` of a chat",
        })
    }
}

impl FromStr for ChatUri {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let uri = Self(text.to_owned());
        uri.link().and(Ok(uri))
    }
}

impl fmt::Display for ChatUri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// An `agent-host-session://<provider>/<id>` link, which can point at one chat and turn.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct SessionLink {
    session: SessionUri,
    chat: Option<ChatId>,
    turn: Option<TurnId>,
}

impl SessionLink {
    /// Points the link at a chat. The default chat is implied, and so never written.
    #[must_use]
    pub fn with_chat(mut self, chat: ChatId) -> Self {
        self.chat = Some(chat).filter(|chat| !chat.is_default());
        self
    }

    /// Whether the text of a link has a `chat` parameter. Parsing drops a parameter that is empty or
    /// names the default chat, so check the text before changing or deleting a whole session.
    pub fn mentions_a_chat(text: &str) -> bool {
        let rest = text.strip_prefix(LINK_PREFIX);
        let query = rest.and_then(|it| it.split_once('?'));
        query.is_some_and(|(_, query)| query.split('&').any(|pair| pair.starts_with("chat=")))
    }

    /// Points the link at a turn.
    #[must_use]
    pub fn with_turn(mut self, turn: TurnId) -> Self {
        self.turn = Some(turn);
        self
    }

    /// The session that the link opens.
    pub fn session(&self) -> &SessionUri {
        &self.session
    }

    /// The chat that the link opens, or `None` for the default chat.
    pub fn chat(&self) -> Option<&ChatId> {
        self.chat.as_ref()
    }

    /// The turn that the link points at.
    pub fn turn(&self) -> Option<&TurnId> {
        self.turn.as_ref()
    }
}

impl fmt::Display for SessionLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SessionUri { provider, id } = &self.session;
        write!(f, "{LINK_PREFIX}{provider}/{}", encode(id.as_str()))?;
        let mut separator = '?';
        if let Some(chat) = &self.chat {
            write!(f, "?chat={}", encode(chat.as_str()))?;
            separator = '&';
        }
        match &self.turn {
            Some(turn) => write!(f, "{separator}turn={}", encode(turn.as_str())),
            None => Ok(()),
        }
    }
}

impl FromStr for SessionLink {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let invalid = |rule| InvalidId { kind: "link", rule };
        let malformed = || invalid("it must look like `agent-host-session://provider/id`");

        let rest = text.strip_prefix(LINK_PREFIX).ok_or_else(malformed)?;
        let rest = rest.split_once('#').map_or(rest, |(rest, _)| rest);
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (provider, id) = path.split_once('/').ok_or_else(malformed)?;

        // A malformed parameter is an error: ignoring it would address the wrong chat.
        let parameter = |name: &str| {
            let mut pairs = query.split('&').filter_map(|pair| pair.split_once('='));
            let pair = pairs.find(|(key, value)| *key == name && !value.is_empty());
            let decoded =
                pair.map(|(_, value)| decode(value).ok_or(invalid("a parameter is badly encoded")));
            decoded.transpose()
        };
        let session = match parameter("session")? {
            Some(uri) => uri.parse()?,
            None => SessionUri::from_encoded(provider, id).ok_or_else(malformed)?,
        };
        let mut link = session.link();
        if let Some(chat) = parameter("chat")? {
            link = link.with_chat(chat.parse()?);
        }
        link.turn = parameter("turn")?.map(TurnId::new);
        Ok(link)
    }
}

json_as_text!(SessionLink, InvalidId);

fn encode(text: &str) -> impl fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

/// Percent-decodes once. Returns `None` if a `%` does not start a valid escape.
fn decode(text: &str) -> Option<Cow<'_, str>> {
    let is_escape = |rest: &str| {
        let digits = rest.as_bytes().get(..2);
        digits.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    };
    let well_formed = text.split('%').skip(1).all(is_escape);
    well_formed.then(|| percent_decode_str(text).decode_utf8().ok())?
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn session() -> SessionUri {
        "copilotcli:/s1".parse().unwrap()
    }

    #[test]
    fn a_link_moves_the_scheme_to_the_authority() {
        let link = session().link();
        assert_eq!(link.to_string(), "agent-host-session://copilotcli/s1");
        let link = link.with_chat("a b".parse().unwrap());
        assert_eq!(
            link.with_turn(TurnId::new("t&1")).to_string(),
            "agent-host-session://copilotcli/s1?chat=a%20b&turn=t%261"
        );
    }

    #[test]
    fn the_default_chat_is_never_written_or_read() {
        let plain = session().link();
        assert_eq!(plain.clone().with_chat(ChatId::default_chat()), plain);
        for query in ["?chat=default", "?chat=", "?other=1", "#chat=x"] {
            assert_eq!(format!("{plain}{query}").parse(), Ok(plain.clone()));
        }
    }

    #[test]
    fn the_first_non_empty_parameter_wins_and_session_overrides_the_path() {
        let text = "agent-host-session://x/y?chat=&chat=a&chat=b&session=copilotcli%3A%2Fs1";
        let expected = session().link().with_chat("a".parse().unwrap());
        assert_eq!(text.parse(), Ok(expected));
    }

    #[test]
    fn malformed_links_and_uris_are_refused() {
        for text in [
            "https://copilotcli/s1",
            "agent-host-session:///s1",
            "agent-host-session://copilotcli/",
            "agent-host-session://copilotcli",
            "agent-host-session://copilotcli/s1?chat=%ZZ",
        ] {
            assert!(text.parse::<SessionLink>().is_err(), "{text}");
        }
        for text in ["s1", "claude:/", ":/s1", "https://example.com/s1"] {
            assert!(text.parse::<SessionUri>().is_err(), "{text}");
        }
    }

    #[test]
    fn chat_uris_embed_their_session() {
        let subagent = ChatId::subagent(&"a/9".parse().unwrap()).unwrap();
        assert_eq!(
            session().chat(&ChatId::default_chat()).as_str(),
            "ahp-chat://default/Y29waWxvdGNsaTovczE"
        );
        assert_eq!(
            session().chat(&subagent).as_str(),
            "ahp-chat://subagent/Y29waWxvdGNsaTovczE/a%2F9"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_ids_round_trip(id in "\\PC{1,20}", chat in "\\PC{1,20}", turn in "\\PC{1,20}") {
            let uri = SessionUri::new(ProviderId::codex(), id.parse().unwrap());
            let link = uri.link().with_chat(chat.parse().unwrap()).with_turn(TurnId::new(turn));
            prop_assert_eq!(uri.to_string().parse(), Ok(uri));
            prop_assert_eq!(link.to_string().parse(), Ok(link));
        }
    }
}
