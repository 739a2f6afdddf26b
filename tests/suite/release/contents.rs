//! Everything in a data directory, as JSON.

use chatalog::{ChatHandle, Chatalog, ListQuery, Result, SearchQuery};
use serde_json::{Map, Value, json};

/// Words of a title, of a host's turn, of imported turns, and of what was deleted.
const SEARCHES: [&str; 5] = ["basket", "quantity", "shipping", "レジ", "forgotten"];

pub(super) async fn of(store: &Chatalog) -> Result<Value> {
    let mut sessions = Vec::new();
    let all = ListQuery::new().include_archived().all();
    for row in store.list(all).await?.sessions {
        let session = store.session(&row.session);
        let mut chats = Vec::new();
        for info in session.chats().await? {
            let mut chat = of_chat(&session.chat(info.id.clone())).await?;
            chat["info"] = json!(info);
            chats.push(chat);
        }
        let metadata = session.metadata().await?.into_iter();
        let metadata: Map<_, _> = metadata.map(|it| (it.key.clone(), json!(it))).collect();
        sessions.push(json!({
            "row": row, "external": row.external, "registration": row.registration,
            "metadata": metadata, "chats": chats,
        }));
    }

    // Ranks and snippets may improve, so only which sessions are found counts.
    let mut searches = Map::new();
    for words in SEARCHES {
        let hits = store.search(SearchQuery::new(words)).await?.sessions;
        let mut found: Vec<_> = hits.into_iter().map(|hit| hit.row.session).collect();
        found.sort();
        searches.insert(words.to_owned(), json!(found));
    }
    let exclusions = store.exclusions().await?;
    Ok(json!({"sessions": sessions, "searches": searches, "exclusions": exclusions}))
}

async fn of_chat(chat: &ChatHandle) -> Result<Value> {
    let text = |bytes: Option<Vec<u8>>| bytes.map(|it| String::from_utf8(it).unwrap());
    let (mut attachments, mut edits) = (Vec::new(), Vec::new());
    for info in chat.attachments().await? {
        let content = text(chat.attachment(&info.name).await?);
        attachments.push(json!({"info": info, "content": content}));
    }
    for summary in chat.file_edits().await? {
        let edit = chat.file_edit(&summary).await?.unwrap();
        let (before, after) = (text(edit.before), text(edit.after));
        edits.push(json!({"summary": summary, "before": before, "after": after}));
    }
    Ok(json!({
        "chat": chat.read().await?, "folders": chat.folders().await?, "draft": chat.draft().await?,
        "annotations": chat.annotations().await?, "reviewedFiles": chat.reviewed_files().await?,
        "changesets": chat.changesets().await?, "queue": chat.queue().await?,
        "attachments": attachments, "edits": edits,
    }))
}

/// The places where `found` lacks something that `expected` has. It may have further members.
pub(super) fn losses(expected: &Value, found: &Value, place: &str) -> Vec<String> {
    match (expected, found) {
        (Value::Object(members), Value::Object(_)) => (members.iter())
            .flat_map(|(name, value)| losses(value, &found[name], &format!("{place}.{name}")))
            .collect(),
        (Value::Array(wanted), Value::Array(items)) if wanted.len() == items.len() => {
            (wanted.iter().zip(items).enumerate())
                .flat_map(|(at, (wanted, item))| losses(wanted, item, &format!("{place}[{at}]")))
                .collect()
        }
        _ if expected == found => Vec::new(),
        _ => vec![format!("{place} is {found} instead of {expected}")],
    }
}

#[test]
fn only_a_further_member_is_no_loss() {
    let count = |found| losses(&json!({"turns": [{"id": 1}]}), &found, "").len();
    assert_eq!(count(json!({"turns": [{"id": 1, "new": 2}], "new": 3})), 0);
    for turns in [json!([{}]), json!([{"id": 2}]), json!([]), json!(null)] {
        assert_eq!(count(json!({"turns": turns})), 1);
    }
}
