//! The table `items`. The content of a raw log is compressed.

use chatalog_domain::{Item, ItemKey, ItemKind, StorageId};

use crate::codec::{Result, compress, decompress, digest, from_name, to_name, utf8};
use crate::connection::Connection;

const SELECT: &str =
    "SELECT kind, name, json, content, second_content FROM items WHERE storage = $1";

type ItemRow = (String, Vec<u8>, Vec<u8>, Option<Vec<u8>>, Option<Vec<u8>>);

pub(super) async fn list(
    view: &Connection,
    storage: &StorageId,
    kind: ItemKind,
) -> Result<Vec<String>> {
    let sql = "SELECT json FROM items WHERE storage = $1 AND kind = $2 ORDER BY id";
    view.column(sql, &[&storage.as_str(), &to_name(&kind)?])
        .await?
        .into_iter()
        .map(utf8)
        .collect()
}

pub(super) async fn of_kind(
    view: &Connection,
    storage: &StorageId,
    kind: ItemKind,
) -> Result<Vec<Item>> {
    let sql = format!("{SELECT} AND kind = $2 ORDER BY id");
    view.rows(&sql, &[&storage.as_str(), &to_name(&kind)?])
        .await?
        .into_iter()
        .map(decode)
        .collect()
}

pub(super) async fn read(
    view: &Connection,
    storage: &StorageId,
    key: &ItemKey,
) -> Result<Option<Item>> {
    let sql = format!("{SELECT} AND kind = $2 AND digest = $3");
    view.row(
        &sql,
        &[&storage.as_str(), &to_name(&key.kind)?, &digest(&key.name)],
    )
    .await?
    .map(decode)
    .transpose()
}

/// Every item in order, or what is wrong with it. Each is decoded only when it is asked for.
pub(super) async fn all(
    view: &Connection,
    storage: &StorageId,
) -> Result<impl Iterator<Item = Result<Item>> + use<>> {
    Ok(view
        .rows(&format!("{SELECT} ORDER BY id"), &[&storage.as_str()])
        .await?
        .into_iter()
        .map(decode))
}

fn decode((kind, name, json, mut content, second): ItemRow) -> Result<Item> {
    let kind: ItemKind = from_name("an item's kind", &kind)?;
    if let Some(frame) = content.as_mut().filter(|_| kind.is_raw()) {
        *frame = decompress("the raw log", frame)?;
    }
    Ok(Item {
        key: ItemKey {
            kind,
            name: utf8(name)?,
        },
        json: utf8(json)?,
        contents: [content, second],
    })
}

pub(super) async fn remove(
    transaction: &Connection,
    storage: &StorageId,
    key: &ItemKey,
) -> Result<()> {
    let sql = "DELETE FROM items WHERE storage = $1 AND kind = $2 AND digest = $3";
    transaction
        .execute(
            sql,
            &[&storage.as_str(), &to_name(&key.kind)?, &digest(&key.name)],
        )
        .await
        .map(drop)
}

pub(super) async fn put(
    transaction: &Connection,
    storage: &StorageId,
    items: &[Item],
) -> Result<()> {
    let sql = "INSERT INTO items (storage, kind, digest, name, json, content, second_content)
               VALUES ($1, $2, $3, $4, $5, $6, $7)
               ON CONFLICT (storage, kind, digest) DO UPDATE SET json = $5, content = $6, second_content = $7";
    for Item {
        key: ItemKey { kind, name },
        json,
        contents: [first, second],
    } in items
    {
        let frame = first
            .as_deref()
            .filter(|_| kind.is_raw())
            .map(compress)
            .transpose()?;
        let kind = to_name(kind)?;
        let first = frame.as_ref().or(first.as_ref());
        transaction
            .execute(
                sql,
                &[
                    &storage.as_str(),
                    &kind,
                    &digest(name),
                    &name.as_bytes(),
                    &json.as_bytes(),
                    &first,
                    second,
                ],
            )
            .await?;
    }
    Ok(())
}
