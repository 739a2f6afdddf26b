//! Records which profile is attached, and backs a profile up before it is first attached.

use std::fs;
use std::path::{Path, PathBuf};

use chatalog_domain::Timestamp;
use chatalog_domain::legacy::ProfileLink;
use chatalog_ports::legacy::AttachedProfile;
use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::codec::{from_json, to_json};
use chatalog_sqlite_support::foreign;
use chatalog_sqlite_support::platform::{self, unless_missing};
use serde::{Deserialize, Serialize};

use crate::names::Profile;
use crate::survey;

const FILE: &str = "attached.json";

#[derive(Serialize, Deserialize)]
struct Attachment {
    profile: PathBuf,
    since: Timestamp,
}

pub(crate) fn read(state_dir: &Path) -> Result<Option<AttachedProfile>> {
    let Some(text) = unless_missing(fs::read_to_string(state_dir.join(FILE)))? else {
        return Ok(None);
    };
    let Attachment { profile, since } = from_json(FILE, &text)?;
    Ok(Some(AttachedProfile {
        backup: backup_folder(state_dir, &profile),
        profile,
        since,
    }))
}

pub(crate) fn begin(state_dir: &Path, profile: Profile<'_>, since: Timestamp) -> Result<()> {
    let backup = backup_folder(state_dir, profile.0);
    if !backup.try_exists()? {
        back_up(profile, &backup)?;
    }
    let partial = state_dir.join(FILE).with_extension("partial");
    let profile = profile.0.to_owned();
    let json = to_json(&Attachment { profile, since })?;
    platform::write_private(&partial, json.as_bytes())?.sync_all()?;
    fs::rename(partial, state_dir.join(FILE))?;
    let mut changed = state_dir.ancestors().take(2);
    Ok(changed.try_for_each(platform::sync_dir)?)
}

pub(crate) fn end(state_dir: &Path) -> Result<()> {
    if unless_missing(fs::remove_file(state_dir.join(FILE)))?.is_some() {
        platform::sync_dir(state_dir)?;
    }
    Ok(())
}

fn backup_folder(state_dir: &Path, profile: &Path) -> PathBuf {
    let mark = ProfileLink::mark(&profile.to_string_lossy());
    state_dir.join(format!("backup-{mark}"))
}

/// Copies every database, in the profile's own layout. The backup gets its final name only when it
/// is complete.
fn back_up(profile: Profile<'_>, backup: &Path) -> Result<()> {
    let partial = backup.with_extension("partial");
    unless_missing(fs::remove_dir_all(&partial))?;
    let copy = Profile(&partial);
    let mut files = vec![(profile.central(), copy.central())];
    for folder in survey::folder_names(profile)? {
        files.push((profile.database_in(&folder)?, copy.database_in(&folder)?));
    }
    for (source, target) in files {
        platform::create_private_parent(&target)?;
        foreign::copy(&source, &target)?;
    }
    platform::sync_files(&partial)?;
    Ok(fs::rename(partial, backup)?)
}
