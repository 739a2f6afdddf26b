//! Lists a profile's sessions, with fingerprints that show whether they have changed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::hash::{Hash, Hasher};
use std::time::{Duration, SystemTime};

use chatalog_domain::legacy::Era;
use chatalog_domain::{Problem, SessionUri};
use chatalog_ports::legacy::{Survey, SurveyedSession};
use chatalog_ports::{Fingerprint, StoreErrorKind};
use chatalog_sqlite_support::foreign::{self, Reader};
use chatalog_sqlite_support::platform::unless_missing;
use chatalog_sqlite_support::{Failure, Result};
use rusqlite::Connection;
use serde_json::Value;
use twox_hash::XxHash64;

use crate::names::{self, Profile};
use crate::registry::{self, EXCLUSION, PEER_BASE, PROVISIONAL, TOMBSTONE};
use crate::session::BACKING_OF;
use crate::tables;

/// Two writes within this interval can leave a file with the same modification time.
const MTIME_RESOLUTION: Duration = Duration::from_secs(2);

/// The central database's contents, read at once so that VS Code is blocked only briefly.
struct Registries {
    era: Era,
    identities: Vec<Value>,
    details: Vec<Value>,
    keys: BTreeMap<String, String>,
}

struct SessionHash {
    session: SessionUri,
    hasher: XxHash64,
    is_deleted: bool,
}

pub(crate) fn survey(profile: Profile<'_>, reader: &mut Reader) -> Result<Survey> {
    let registries = reader.read(&profile.central(), Registries::read)?;
    let registries = registries.ok_or(Failure::Refused(StoreErrorKind::Missing))?;
    let (mut found, problems) = registries.sessions(profile);
    let backings = registries.backings();

    let mut owners = HashMap::new();
    for uri in found.keys() {
        owners.insert(names::folder_name(uri), uri.clone());
        owners.insert(names::chat_suffix(uri), uri.clone());
    }
    let excluded: HashSet<_> = backings.iter().map(|it| it.id().as_str()).collect();
    let mut strays = Vec::new();
    let mut whole = XxHash64::default();
    for folder in folder_names(profile)? {
        let mut dashes = folder.match_indices('-');
        let by_suffix = || dashes.find_map(|(at, _)| owners.get(&folder[at + 1..]));
        let owner = owners.get(&folder).or_else(by_suffix);
        if let Some(owner) = owner.and_then(|uri| found.get_mut(uri)) {
            hash_files(profile, &folder, &mut owner.hasher)?;
        } else if !excluded.contains(&*folder) && !folder.contains("subagent-") {
            hash_files(profile, &folder, &mut whole)?;
            strays.push(folder);
        }
    }

    let mut sessions = BTreeMap::new();
    for entry in found.into_values() {
        let hash = entry.hasher.finish();
        whole.write_u64(hash);
        let surveyed = SurveyedSession {
            fingerprint: Fingerprint(hash.cast_signed()),
            is_deleted: entry.is_deleted,
        };
        sessions.insert(entry.session, surveyed);
    }
    backings.hash(&mut whole);
    Ok(Survey {
        era: registries.era,
        sessions,
        backings,
        strays,
        fingerprint: Fingerprint(whole.finish().cast_signed()),
        problems,
    })
}

/// The conversation in `folder`, if it backs a chat. The folder is named after the conversation's
/// id, and its database holds the chat's URI.
pub(crate) fn backing_in(profile: Profile<'_>, folder: &str) -> Result<Option<SessionUri>> {
    let keys = tables::read_metadata(&profile.database_in(folder)?)?;
    let conversation = || {
        let (_, owner) = names::chat(keys?.get(BACKING_OF)?)?;
        let owner = names::session(&owner, None)?;
        let id = folder.parse().ok()?;
        Some(SessionUri::new(owner.provider().clone(), id))
    };
    Ok(conversation())
}

pub(crate) fn folder_names(profile: Profile<'_>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let entries = unless_missing(fs::read_dir(profile.folders()))?;
    for entry in entries.into_iter().flatten() {
        let entry = entry?;
        if !entry.file_type()?.is_file() {
            names.extend(entry.file_name().into_string());
        }
    }
    names.sort_unstable();
    Ok(names)
}

fn hash_files(profile: Profile<'_>, folder: &str, hasher: &mut XxHash64) -> Result<()> {
    let stamp = foreign::stamp(&profile.database_in(folder)?);
    (folder, stamp).hash(hasher);
    let is_recent =
        |(_, time): &(u64, SystemTime)| time.elapsed().is_ok_and(|it| it < MTIME_RESOLUTION);
    if stamp.iter().flatten().any(is_recent) {
        SystemTime::now().hash(hasher);
    }
    Ok(())
}

impl Registries {
    fn read(view: &Connection) -> Result<Self> {
        let all = |names: &[&str]| -> Result<_> {
            let rows = names.iter().map(|table| tables::rows(view, table, "", []));
            let tables: Vec<_> = rows.collect::<Result<_>>()?;
            Ok(tables.into_iter().flatten().collect())
        };
        Ok(Self {
            era: registry::era(view)?,
            identities: all(&["sessions", "sessions_v2"])?,
            details: all(&[
                "session_chat_catalogs",
                "session_chats",
                "chats_v2",
                "session_state_values",
            ])?,
            keys: tables::keys(view, "metadata")?.into_iter().collect(),
        })
    }

    /// The sessions, keyed by VS Code's URI, each with a hash of its rows and keys.
    fn sessions(&self, profile: Profile<'_>) -> (BTreeMap<String, SessionHash>, Vec<Problem>) {
        let mut found = BTreeMap::new();
        let mut problems = Vec::new();
        let registered = self.identities.iter().map(|row| {
            let uri = row["session_uri"].as_str().unwrap_or_default();
            (uri, row["provider"].as_str())
        });
        let deleted = self.with_prefix(TOMBSTONE).map(|(uri, _)| (uri, None));
        let all = registered.chain(deleted);
        for (uri, provider) in all.filter(|it| !names::is_subagent(it.0)) {
            let key = |prefix| self.keys.get(&format!("{prefix}{uri}"));
            let is_deleted = key(TOMBSTONE).is_some_and(|it| it == "true");
            match names::session(uri, provider) {
                Some(session) if is_deleted || provider.is_some() => {
                    let mut hasher = XxHash64::default();
                    (is_deleted, key(PROVISIONAL), key(PEER_BASE)).hash(&mut hasher);
                    let entry = SessionHash {
                        session,
                        hasher,
                        is_deleted,
                    };
                    found.insert(uri.to_owned(), entry);
                }
                None if provider.is_some() && !is_deleted => {
                    let cause = format!("{uri:?} is not a session's URI");
                    problems.push(Problem::new(profile.central(), cause));
                }
                _ => {}
            }
        }
        for row in self.identities.iter().chain(&self.details) {
            let own = row["session_uri"].as_str();
            let uri = own.or(row["owner_session_uri"].as_str());
            if let Some(owner) = uri.and_then(|uri| found.get_mut(uri)) {
                row.hash(&mut owner.hasher);
            }
        }
        (found, problems)
    }

    fn backings(&self) -> Vec<SessionUri> {
        let exclusions = self.with_prefix(EXCLUSION);
        let permanent = exclusions.filter(|(_, why)| registry::is_permanent_exclusion(Some(why)));
        let named = permanent.filter_map(|(key, _)| key.split_once(':'));
        let conversations = named.filter(|(_, uri)| !names::is_subagent(uri));
        let session = |(provider, uri)| names::session(uri, Some(provider));
        conversations.filter_map(session).collect()
    }

    fn with_prefix<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let keys = self.keys.iter();
        keys.filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, &**value)))
    }
}
