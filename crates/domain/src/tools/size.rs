//! Limiting the size of results, so that clients do not truncate them.

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

/// The default limit on a result, in bytes. Copilot CLI replaces a result of about 20 KB with the
/// path of a file, and Codex cuts the middle out of a large one.
pub const RESULT_BYTES: usize = 17_900;

/// The members that are never dropped from a row.
const REQUIRED_MEMBERS: [&str; 2] = ["session", "openLink"];

/// The result of a list or a search.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RowPage<N> {
    sessions: Vec<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
    #[serde(flatten)]
    notes: N,
}

impl<N: Serialize> RowPage<N> {
    /// The first `rows` that fit into `max_bytes` together with `notes`, and always at least one.
    /// `cursor_after` returns the cursor after the row at an index, or `None` if no rows follow.
    pub fn new(
        rows: &[impl Serialize],
        cursor_after: impl Fn(usize) -> Option<String>,
        notes: N,
        max_bytes: usize,
    ) -> serde_json::Result<Self> {
        let mut page = Self {
            sessions: Vec::new(),
            next_cursor: None,
            notes,
        };
        let mut used = size(&page) + r#","nextCursor":"#.len();
        for (index, row) in rows.iter().enumerate() {
            let cursor = cursor_after(index);
            let budget = max_bytes.saturating_sub(used + size(&cursor));
            if index > 0 && size(row) > budget {
                break;
            }
            let row = fit_row(row, budget)?;
            used += row.get().len() + ",".len();
            page.sessions.push(row);
            page.next_cursor = cursor;
        }
        Ok(page)
    }
}

/// Serializes a row within `max_bytes`. While the row is too large, its largest member is halved if
/// it is a list, and dropped otherwise. Such a row is marked `truncated`.
pub fn fit_row(row: &impl Serialize, max_bytes: usize) -> serde_json::Result<Box<RawValue>> {
    let whole = to_raw_value(row)?;
    if whole.get().len() <= max_bytes {
        return Ok(whole);
    }
    let mut members: serde_json::Map<_, _> = serde_json::from_str(whole.get())?;
    let budget = max_bytes.saturating_sub(r#","truncated":true"#.len());
    while size(&members) > budget
        && let Some((name, largest)) = (members.iter_mut())
            .filter(|(name, _)| !REQUIRED_MEMBERS.contains(&name.as_str()))
            .max_by_key(|(_, value)| size(value))
    {
        if let Some(items) = largest.as_array_mut().filter(|items| items.len() > 1) {
            items.truncate(items.len() / 2);
        } else {
            let name = name.clone();
            members.remove(&name);
        }
    }
    members.insert("truncated".to_owned(), true.into());
    to_raw_value(&members)
}

/// Trims `text` and truncates it to `limit` characters. Truncated text ends with `…`.
pub fn shorten(text: &str, limit: usize) -> String {
    let mut chars = text.trim().chars();
    let mut kept: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        kept.pop();
        kept.push('…');
    }
    kept
}

/// The length of a value as compact JSON.
pub(super) fn size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
