//! The link parser and the payload decoder. What they accept must survive being written again.

use chatalog::{FolderUri, SessionLink, SessionUri};
use chatalog_domain::SessionPayload;
use serde_json::json;

use super::Case;
use super::mutator::{Mutator, vocabulary};
use crate::effort::seeds;

const LINKS: [&str; 9] = [
    "agent-host-session://claude/21689c8a-f916",
    "agent-host-session://my-agent/a%2Fb?chat=subagent%2Fa%20b&turn=t%261#end",
    "agent-host-session://x/y?chat=&chat=default&session=codex%3A%2F%25C3%25A9",
    "copilotcli:/s%F0%9F%93%A6",
    "file://host/srv/caf%C3%A9/../shop",
    "/srv/my shop/./",
    r"C:\work\shop",
    r"\\?\UNC\server\share\shop",
    "vscode-remote://ssh-remote+box/srv",
];

/// Whether the text was accepted as anything.
fn check_link(text: &str) -> bool {
    let link = text.parse::<SessionLink>().inspect(|link| {
        let written = link.to_string();
        assert!(written.bytes().all(|it| it.is_ascii_graphic()), "{text:?}");
        assert_eq!(written.parse().as_ref(), Ok(link), "{text:?}");
    });
    let uri = text.parse::<SessionUri>().inspect(|uri| {
        assert_eq!(uri.to_string().parse().as_ref(), Ok(uri), "{text:?}");
        assert_eq!(uri.link().to_string().parse(), Ok(uri.link()), "{text:?}");
    });
    let folder = FolderUri::parse(text).inspect(|folder| {
        assert_eq!(
            FolderUri::parse(folder.as_str()).as_ref(),
            Ok(folder),
            "{text:?}"
        );
        assert!(folder.is_within(folder), "{text:?}");
        assert!(!folder.display_path().starts_with('-'), "{text:?}");
    });
    link.is_ok() || uri.is_ok() || folder.is_ok()
}

/// Whether the text was accepted.
fn check_payload(text: &str) -> bool {
    match SessionPayload::decode(text) {
        Ok(payload) => {
            let sealed = payload.seal().expect(text);
            let again = SessionPayload::decode(sealed.text()).expect(text);
            assert_eq!(again.seal().as_ref(), Ok(&sealed), "{text}");
            true
        }
        Err(error) => {
            assert!(
                !error.to_string().to_lowercase().contains("shop"),
                "{error}"
            );
            false
        }
    }
}

fn payload() -> String {
    let changes = json!({"files": 1, "additions": 2, "deletions": 3});
    let data = json!({
        "title": "Fix the shop 📦", "titleSource": "agent", "activity": "idle", "read": true,
        "archived": false, "workspaceless": true, "spawnDepth": 1, "changes": changes,
        "workingDirectories": ["file:///srv/shop", "vscode-remote://box/shop"],
        "project": {"uri": "file:///srv/shop", "displayName": "Shop"},
        "multiRoot": {"workspaceFile": "file:///srv/shop.code-workspace"},
        "folderPicker": {"hidden": true, "primary": "file:///srv/shop"},
        "git": {"branch": "shop", "ahead": 1, "detachedHead": true},
        "github": {"repo": "shop", "pullRequestUrls": ["https://example.com/shop/pull/1"]},
        "sourceControl": {"outcome": "merge", "commit": "4f2a9c1"},
        "artifacts": [{"id": "plan", "type": "file", "label": "Shop", "uri": "plan.md", "chat": "a"}],
        "createdBy": {"session": "claude:/1234", "chat": "a", "turnId": "t1"},
        "chats": [{"id": "a", "kind": "peer", "title": "Shop", "activity": "error", "changes": changes}],
    });
    json!({"data": data, "payloadVersion": 1}).to_string()
}

#[test]
fn links() {
    let words = [
        "?chat=",
        "&turn=",
        "&session=",
        "default",
        "subagent/",
        ":/",
        "c:",
        r"\",
        "..",
    ];
    let words = words.map(str::to_owned);
    assert!(LINKS.into_iter().all(check_link));
    for seed in seeds(10_000) {
        let (_case, mut mutator) = (Case(seed), Mutator::new(seed, &words));
        let mut text = mutator.pick(&LINKS).as_bytes().to_vec();
        for _ in 0..4 {
            mutator.bytes(&mut text);
            check_link(&String::from_utf8_lossy(&text));
        }
    }
}

#[test]
fn payloads() {
    let (words, sound) = (vocabulary(&["domain/src/payload"]), payload());
    assert!(check_payload(&sound));
    for seed in seeds(1000) {
        let (_case, mut mutator) = (Case(seed), Mutator::new(seed, &words));
        let mut text = sound.clone().into_bytes();
        // What is still accepted is the start of the next step.
        for step in 0..4 {
            let mut changed = mutator.json(&text, sound.as_bytes());
            if step == 3 {
                mutator.bytes(&mut changed);
            }
            if check_payload(&String::from_utf8_lossy(&changed)) {
                text = changed;
            }
        }
    }
}
