//! Records which profile is attached, and backs a profile up before it is first attached.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use chatalog_domain::Timestamp;
use chatalog_domain::legacy::ProfileLink;
use chatalog_ports::legacy::AttachedProfile;
use serde::{Deserialize, Serialize};

use super::names::Profile;
use super::{snapshot, survey};
use crate::codec::{from_json, to_json};
use crate::failure::Result;
use crate::files::unless_missing;
use crate::platform;

const FILE: &str = "attached.json";

#[derive(Serialize, Deserialize)]
struct Attachment {
    profile: PathBuf,
    since: Timestamp,
}

pub(super) fn read(home: &Path) -> Result<Option<AttachedProfile>> {
    let Some(text) = unless_missing(fs::read_to_string(home.join(FILE)))? else {
        return Ok(None);
    };
    let Attachment { profile, since } = from_json(FILE, &text)?;
    let backup = backup_folder(home, &profile);
    Ok(Some(AttachedProfile {
        profile,
        since,
        backup,
    }))
}

pub(super) fn begin(home: &Path, profile: Profile<'_>, since: Timestamp) -> Result<()> {
    let backup = backup_folder(home, profile.0);
    if !backup.try_exists()? {
        back_up(profile, &backup)?;
    }
    let (partial, profile) = (
        home.join(FILE).with_extension("partial"),
        profile.0.to_owned(),
    );
    let mut file = platform::private_file()
        .create(true)
        .truncate(true)
        .open(&partial)?;
    file.write_all(to_json(&Attachment { profile, since })?.as_bytes())?;
    file.sync_all()?;
    fs::rename(partial, home.join(FILE))?;
    Ok(home.ancestors().take(2).try_for_each(platform::sync_dir)?)
}

pub(super) fn end(home: &Path) -> Result<()> {
    if unless_missing(fs::remove_file(home.join(FILE)))?.is_some() {
        platform::sync_dir(home)?;
    }
    Ok(())
}

fn backup_folder(home: &Path, profile: &Path) -> PathBuf {
    home.join(format!(
        "backup-{}",
        ProfileLink::mark(&profile.to_string_lossy())
    ))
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
        target
            .parent()
            .map(platform::create_private_dir)
            .transpose()?;
        snapshot::copy(&source, &target)?;
    }
    platform::sync_tree(&partial)?;
    Ok(fs::rename(partial, backup)?)
}
