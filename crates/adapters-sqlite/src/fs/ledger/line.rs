//! One line of the ledger: `{"checksum":"…","entry":{…}}`.
//!
//! An entry names files to erase, and one flipped bit could make it name other files. An entry is
//! therefore used only if its checksum matches.

use chatalog_domain::LedgerEntry;
use chatalog_ports::StoreErrorKind;
use chatalog_sqlite_support::codec::to_json;
use chatalog_sqlite_support::{Failure, Result};
use serde::Deserialize;
use serde_json::value::RawValue;
use twox_hash::XxHash64;

/// The latest entry version that this build understands. An entry without a version has this one.
const VERSION: u64 = 1;

pub(super) enum Line {
    Entry(LedgerEntry),
    /// A damaged line that a repair has overwritten with spaces.
    Blank,
    Damaged,
}

pub(super) fn encode(entry: &LedgerEntry) -> Result<String> {
    Ok(add_checksum(&to_json(entry)?))
}

/// Fails if the entry's version is too new, since skipping it could lose a deletion.
pub(super) fn decode(line: &[u8]) -> Result<Line> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    if line.trim_ascii().is_empty() {
        return Ok(Line::Blank);
    }
    let Some(json) = verify_checksum(line) else {
        return Ok(Line::Damaged);
    };
    if serde_json::from_str(json).is_ok_and(|entry: Versioned| entry.version > VERSION) {
        return Err(Failure::Refused(StoreErrorKind::TooNew));
    }
    Ok(serde_json::from_str(json).map_or(Line::Damaged, Line::Entry))
}

fn add_checksum(json: &str) -> String {
    format!("{{\"checksum\":\"{}\",\"entry\":{json}}}\n", checksum(json))
}

fn verify_checksum(line: &[u8]) -> Option<&str> {
    #[derive(Deserialize)]
    struct Checksummed<'a> {
        checksum: &'a str,
        #[serde(borrow)]
        entry: &'a RawValue,
    }
    let parsed: Checksummed<'_> = serde_json::from_slice(line).ok()?;
    Some(parsed.entry.get()).filter(|json| checksum(json) == parsed.checksum)
}

fn checksum(json: &str) -> String {
    format!("{:016x}", XxHash64::oneshot(0, json.as_bytes()))
}

#[cfg(test)]
mod tests {
    use chatalog_domain::{DeletedResources, StorageId};

    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        // The reference value of XXH64 for no input.
        assert_eq!(
            add_checksum(""),
            "{\"checksum\":\"ef46db3751d8e999\",\"entry\":}\n"
        );
    }

    #[test]
    fn any_flipped_bit_is_damage() {
        let entry = LedgerEntry::DeleteSession {
            session: "a:/b".parse().unwrap(),
            generation: None,
            remains: DeletedResources {
                databases: vec![StorageId::new("ab/12")],
                ..DeletedResources::default()
            },
        };
        let intact = encode(&entry).unwrap().into_bytes();
        assert!(matches!(decode(&intact), Ok(Line::Entry(read)) if read == entry));
        for bit in 0..intact.len() * 8 {
            let mut line = intact.clone();
            line[bit / 8] ^= 1 << (bit % 8);
            assert!(matches!(decode(&line), Ok(Line::Damaged)), "bit {bit}");
        }
    }
}
