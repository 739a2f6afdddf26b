//! Converts folders, Git state and other session metadata from VS Code's format to ours.

use chatalog_domain::{Artifact, Layer, Metadata, MetadataValue, SessionMetadataKey, keys};
use serde_json::{Value, json};

use crate::names;
use crate::tables::{self, Keys, json_object};

/// Returns the metadata for the migrated layer, and a message for each invalid value that is left
/// out.
pub(crate) fn read(stored: &Keys, payload: &Value) -> (Metadata, Vec<String>) {
    let meta = &payload["_meta"];
    let text = |key: &str| stored.get(key).map(String::as_str);
    // An empty stored value means that it was cleared, so the cached value does not apply.
    let value = |key, cached: &Value| {
        text(key).map_or_else(|| cached.clone(), |it| tables::parse(Some(it)))
    };
    let single_folder = text("copilot.workingDirectory").filter(|it| !it.is_empty());
    let folders = [
        tables::parse(text("agentHost.sessionWorkingDirectories")),
        payload["workingDirectories"].clone(),
        tables::parse(text("claude.workingDirectories")),
        tables::parse(text("copilot.workingDirectories")),
        single_folder.map(|it| vec![it]).into(),
    ];
    let folders = folders.into_iter().find(|it| !it[0].is_null());
    let folders = folders.unwrap_or_default();
    let project_uri = text("copilot.project.uri");
    let project = match (project_uri, text("copilot.project.displayName")) {
        (Some(uri), Some(name)) if payload["project"].is_null() && !uri.is_empty() => {
            json!({"uri": uri, "displayName": name})
        }
        _ => payload["project"].clone(),
    };
    let by_folder = value("agentHost.githubData", &meta["githubData"]);
    let first_folder = by_folder.get(folders[0].as_str().unwrap_or_default());
    let links = first_folder.or_else(|| by_folder.as_object()?.values().next());
    let links = links.map_or_else(|| value("agentHost.github", &meta["github"]), Value::clone);
    let repository = value("agentHost.git", &meta["git"]);
    let listed = value("sessionArtifacts", &meta["agentHost/sessionArtifacts"]);
    let (artifacts, dropped) = artifacts(&listed);
    let multi_root = value("multiRoot", &meta["multiRoot"]);
    let picker = value("vscode.folderPicker", &meta["vscode.folderPicker"]);
    let source_control = value("agentHost.sourceControl", &meta["vscode.sourceControl"]);
    let changes = value("agentHost.changes", &payload["changes"]);
    let cached_parent = &meta["agentHost/createdBySession"];
    let parent = value("agentHost.createdBySession", cached_parent);
    let is_workspaceless = value("agentHost.workspaceless", &meta["workspaceless"]) == true;

    let workspaceless = is_workspaceless.then_some(true).into();
    let values: [(&SessionMetadataKey, Value); 11] = [
        (keys::WORKING_DIRECTORIES.descriptor(), folders),
        (keys::PROJECT.descriptor(), project),
        (keys::MULTI_ROOT.descriptor(), multi_root),
        (keys::FOLDER_PICKER.descriptor(), picker),
        (keys::WORKSPACELESS.descriptor(), workspaceless),
        (keys::GIT.descriptor(), git(&repository)),
        (keys::GITHUB.descriptor(), github(links, &repository)),
        (keys::SOURCE_CONTROL.descriptor(), outcome(&source_control)),
        (keys::CHANGES.descriptor(), changes),
        (keys::ARTIFACTS.descriptor(), artifacts),
        (keys::CREATED_BY.descriptor(), creator(&parent)),
    ];
    let mut metadata = Metadata::default();
    let mut rejected = Vec::new();
    let is_set = |value: &Value| !value.is_null() && *value != json!({});
    for (key, value) in values.into_iter().filter(|(_, it)| is_set(it)) {
        let name = key.name();
        let stored = metadata.set_text(Layer::Migrated, name, value.to_string());
        if stored.is_err() {
            rejected.push(format!("the value for `{name}` is invalid, and left out"));
        }
    }
    if dropped > 0 {
        let cause = format!("{dropped} of its artifacts are invalid, and left out");
        rejected.push(cause);
    }
    (metadata, rejected)
}

fn git(theirs: &Value) -> Value {
    let names = [
        ("branch", "branchName"),
        ("baseBranch", "baseBranchName"),
        ("upstreamBranch", "upstreamBranchName"),
        ("ahead", "outgoingChanges"),
        ("behind", "incomingChanges"),
        ("uncommittedChanges", "uncommittedChanges"),
        ("detachedHead", "isDetachedHead"),
    ];
    json_object(names.map(|(ours, name)| (ours, theirs[name].clone())))
}

fn github(links: Value, git: &Value) -> Value {
    let mut ours = json_object([
        ("owner", git["githubOwner"].clone()),
        ("repo", git["githubRepo"].clone()),
    ]);
    if let (Value::Object(ours), Value::Object(links)) = (&mut ours, links) {
        ours.extend(links);
    }
    ours
}

fn outcome(theirs: &Value) -> Value {
    match (theirs["latestOutcome"].as_str(), &theirs["merge"]["commit"]) {
        (Some("pullRequest"), _) => json!({"outcome": "pullRequest"}),
        (_, Value::Null) => Value::Null,
        (_, commit) => json!({"outcome": "merge", "commit": commit}),
    }
}

fn creator(theirs: &Value) -> Value {
    json_object([
        ("session", theirs["session"].clone()),
        ("chat", peer_id(&theirs["chat"])),
        ("turnId", theirs["turnId"].clone()),
    ])
}

/// Returns the valid artifacts, and the number of invalid or duplicate ones.
fn artifacts(theirs: &Value) -> (Value, usize) {
    let all = theirs.as_array().map_or(&[][..], Vec::as_slice);
    let mut valid = Vec::<Value>::new();
    for theirs in all {
        let places = ["link", "uri", "commitHash"];
        let place = places.into_iter().find_map(|it| theirs.get(it));
        let same = ["id", "type", "label"].map(|name| (name, theirs[name].clone()));
        let ours = json_object(same.into_iter().chain([
            ("uri", place.cloned().into()),
            ("chat", peer_id(&theirs["chat"])),
        ]));
        if Vec::<Artifact>::decode(&format!("[{ours}]")).is_ok()
            && valid.iter().all(|it| it["id"] != ours["id"])
        {
            valid.push(ours);
        }
    }
    let dropped = all.len() - valid.len();
    (Some(valid).filter(|it| !it.is_empty()).into(), dropped)
}

fn peer_id(uri: &Value) -> Value {
    let chat = uri.as_str().and_then(names::chat);
    let peer = chat.filter(|(id, _)| !id.is_default());
    peer.map(|(id, _)| id.to_string()).into()
}
