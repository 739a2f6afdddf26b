//! The `chatalog/claude/*` and `chatalog/openai/*` methods: the session stores of the agent SDKs.

use chatalog_domain::sdk::Entry;
use chatalog_domain::sdk::claude::TranscriptKey;
use chatalog_domain::{NativeId, Usage};
use serde::Deserialize;

use crate::error::RpcError;
use crate::services::Services;
use crate::wire::rpc::{Reply, Request, reply};

#[derive(Deserialize)]
struct Keyed {
    key: TranscriptKey,
}

#[derive(Deserialize)]
struct Append {
    key: TranscriptKey,
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListSessions {
    project_key: String,
    format: Option<String>,
}

#[derive(Deserialize)]
struct SaveSummary {
    key: TranscriptKey,
    format: String,
    version: String,
    summary: Entry,
}

/// The params of all `openai` methods.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OpenaiParams {
    session_id: NativeId,
    limit: Option<i64>,
    #[serde(default)]
    items: Vec<Entry>,
    #[serde(default)]
    usage: Usage,
}

pub(super) async fn claude(services: &Services, method: &str, request: &Request) -> Reply {
    let store = &services.app.claude;
    match method {
        "load" => reply(&store.load(&request.params::<Keyed>()?.key).await?),
        "listSubkeys" => reply(&store.subpaths(&request.params::<Keyed>()?.key).await?),
        "listSessions" => {
            let ListSessions {
                project_key,
                format,
            } = request.params()?;
            reply(&store.list(&project_key, format.as_deref()).await?)
        }
        "append" => {
            services.require_writable()?;
            let Append { key, entries } = request.params()?;
            let problems = store.append(&key, &entries).await?;
            reply(&problems.iter().map(ToString::to_string).collect::<Vec<_>>())
        }
        "saveSummary" => {
            services.require_writable()?;
            let SaveSummary {
                key,
                format,
                version,
                summary,
            } = request.params()?;
            reply(&store.save_summary(&key, format, version, &summary).await?)
        }
        "delete" => {
            services.require_writable()?;
            reply(&store.delete(&request.params::<Keyed>()?.key).await?)
        }
        _ => Err(RpcError::no_method(&request.method)),
    }
}

pub(super) async fn openai(services: &Services, method: &str, request: &Request) -> Reply {
    let store = &services.app.openai;
    let OpenaiParams {
        session_id: id,
        limit,
        items,
        usage,
    } = request.params()?;
    if method == "getItems" {
        let limit = limit.map(|it| it.max(0).try_into().unwrap_or(usize::MAX));
        return reply(&store.items(&id, limit).await?);
    }
    services.require_writable()?;
    match method {
        "addItems" => reply(&store.add(&id, items).await?),
        "popItem" => reply(&store.pop(&id).await?),
        "clear" => reply(&store.clear(&id).await?),
        "addUsage" => reply(&store.add_usage(&id, usage).await?),
        _ => Err(RpcError::no_method(&request.method)),
    }
}
