//! URIs, and the directories that they lead to.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

pub(crate) fn chat(session: &str, id: &str) -> String {
    format!("ahp-chat://{id}/{}", URL_SAFE_NO_PAD.encode(session))
}

/// The id of a peer, if `uri` names one of this session.
pub(crate) fn peer_id<'a>(session: &str, uri: &'a str) -> Option<&'a str> {
    let (id, _) = uri.strip_prefix("ahp-chat://")?.split_once('/')?;
    (id != "default" && chat(session, id) == uri).then_some(id)
}

pub(crate) fn directory(uri: &str) -> String {
    let rest = uri.split_once(':').map_or(uri, |(_, rest)| rest);
    let kept = |it: char| it.is_ascii_alphanumeric() || "_.-".contains(it);
    rest.trim_start_matches('/').replace(|it| !kept(it), "-")
}
