use std::fs;

use chatalog_domain::legacy::{Era, Marker, Standing};
use chatalog_domain::{Generation, PayloadHash, keys};
use chatalog_ports::testing;
use rusqlite::Connection;
use serde_json::json;
use tempfile::TempDir;

use super::*;

const REGISTRY: &str = "
    CREATE TABLE sessions (session_uri TEXT PRIMARY KEY, provider TEXT, start_time INTEGER);
    CREATE TABLE metadata (key TEXT PRIMARY KEY, value TEXT);
    INSERT INTO sessions VALUES ('claude:/s', 'claude', 1000);";

const CATALOG: &str = "CREATE TABLE sessions_v2 (
    session_uri, provider, start_time, external, registration_source, session_generation,
    source_revision, verified, payload, payload_hash
);";

struct Fixture {
    folder: TempDir,
    store: VsCodeProfiles,
}

fn session() -> SessionUri {
    "claude:/s".parse().unwrap()
}

fn payload(title: &str) -> String {
    let data = json!({"summary": title, "titleSource": "user", "isArchived": true});
    let text = json!({"payloadVersion": 1, "data": data}).to_string();
    format!("'{text}', '{}'", PayloadHash::of(&text).as_str())
}

impl Fixture {
    fn new(sql: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let data_dir = folder.path().join("data");
        let fixture = Self {
            store: VsCodeProfiles::new(&data_dir, VsCodeFolders::default()).unwrap(),
            folder,
        };
        run(&fixture.profile().central(), &format!("{REGISTRY}{sql}"));
        fixture
    }

    fn profile(&self) -> Profile<'_> {
        Profile(self.folder.path())
    }

    fn own(&self, sql: &str) -> Connection {
        let table =
            "CREATE TABLE IF NOT EXISTS session_metadata (key TEXT PRIMARY KEY, value TEXT);";
        run(
            &self.profile().database("claude:/s").unwrap(),
            &format!("{table}{sql}"),
        )
    }

    async fn read(&self) -> ForeignSession {
        self.store
            .read(self.folder.path(), &session(), BTreeMap::new())
            .await
            .unwrap()
    }

    async fn title(&self) -> String {
        self.read().await.state.title.unwrap().text.to_string()
    }

    async fn mirror(&self, write: MirrorWrite) -> bool {
        self.store.mirror(self.folder.path(), write).await.unwrap()
    }

    async fn archiving(&self) -> MirrorWrite {
        let expected = self.read().await.state;
        let mut state = expected.clone();
        state.archived = true;
        MirrorWrite {
            expected,
            revives: false,
            marker: Marker {
                generation: Generation::new("g"),
                serial: 1,
                state,
            },
            record: testing::record("claude:/s", "Ours"),
        }
    }
}

fn run(path: &Path, sql: &str) -> Connection {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let connection = Connection::open(path).unwrap();
    connection.execute_batch(sql).unwrap();
    connection
}

#[test]
fn a_uri_gives_a_folder_inside_the_profile_or_none() {
    for (uri, folder) in [
        ("copilotcli:/s1", "s1"),
        ("ahp-chat://p7/Y29w?generation=2", "p7-Y29w"),
        ("claude:/a%2F..%2F%F0%9F%9A%80", "a-..---"),
    ] {
        assert_eq!(names::folder_name(uri), folder);
    }
    for uri in ["claude:/..", "claude:/%2E", "claude:/"] {
        assert!(Profile(Path::new("p")).database(uri).is_err(), "{uri}");
    }
}

#[test]
fn profiles_are_found_once_in_their_usual_places_and_by_variables() {
    let home = tempfile::tempdir().unwrap();
    let home = home.path().canonicalize().unwrap();
    let profiles = [
        "stick/user-data",
        ".config/Code - Insiders",
        ".vscode-server/data",
    ]
    .map(|it| home.join(it));
    for profile in &profiles {
        run(&Profile(profile).central(), REGISTRY);
    }
    let folders = VsCodeFolders::resolve(&home, |name| match name {
        "VSCODE_PORTABLE" => Some(home.join("stick").into()),
        "XDG_CONFIG_HOME" => Some(home.join(".config").into()),
        _ => None,
    });
    assert_eq!(folders.profiles(), profiles);
}

#[tokio::test]
async fn the_era_is_detected_by_tables_and_only_supported_eras_are_written() {
    for (sql, era) in [
        ("PRAGMA user_version = 22", Era::A),
        (CATALOG, Era::B),
        ("CREATE TABLE chats_v2 (chat_uri)", Era::C),
        ("CREATE TABLE session_state (session_uri)", Era::D),
    ] {
        let Fixture { folder, store } = Fixture::new(sql);
        assert_eq!(store.survey(folder.path()).await.unwrap().era, era);
        assert_eq!(
            store
                .write_tombstone(folder.path(), &session())
                .await
                .is_ok(),
            era <= Era::B
        );
    }
}

#[tokio::test]
async fn a_key_outranks_a_pending_receipt_which_outranks_the_row() {
    let row = format!(
        "INSERT INTO sessions_v2 VALUES ('claude:/s', 'claude', 1000, 0, 'explicit', 'g', 3, 1, {})",
        payload("Row")
    );
    let fixture = Fixture::new(&format!("{CATALOG}{row}"));
    assert_eq!(fixture.title().await, "Row");

    fixture.own(&format!(
        "CREATE TABLE catalog_sync_snapshot (session_generation, source_revision, pending_payload, pending_hash);
         INSERT INTO catalog_sync_snapshot VALUES ('earlier', 4, {})",
        payload("Receipt")
    ));
    assert_eq!(fixture.title().await, "Row");
    fixture.own("UPDATE catalog_sync_snapshot SET session_generation = 'g'");
    assert_eq!(fixture.title().await, "Receipt");

    fixture.own("INSERT INTO session_metadata VALUES ('customTitle', 'Key'), ('isArchived', '')");
    assert_eq!(
        (&*fixture.title().await, fixture.read().await.state.archived),
        ("Key", false)
    );
}

#[tokio::test]
async fn only_permanent_exclusions_hide_a_session() {
    for (reason, standing) in [
        ("backing", Standing::Backing),
        ("staleExternal", Standing::Listed),
    ] {
        let key = format!(
            r#"INSERT INTO metadata VALUES ('sessionsV2Excluded:claude:claude:/s', '{{"reason":"{reason}"}}')"#
        );
        assert_eq!(Fixture::new(&key).read().await.standing, standing);
    }
}

#[tokio::test]
async fn an_invalid_value_is_reported_and_the_others_are_kept() {
    let fixture = Fixture::new("");
    fixture.own(
        r#"INSERT INTO session_metadata VALUES
        ('agentHost.git', '{"branchName":"main","outgoingChanges":2}'),
        ('multiRoot', '{"workspaceFile":7}'),
        ('sessionArtifacts', '[{"id":"a","type":"commit","label":"Fix","commitHash":"4f2"},{"id":"b"}]')"#,
    );
    let ForeignSession {
        facts, problems, ..
    } = fixture.read().await;
    assert_eq!(facts.get(&keys::GIT).unwrap().ahead, Some(2));
    assert_eq!(
        facts.get(&keys::ARTIFACTS).unwrap()[0].uri.as_deref(),
        Some("4f2")
    );
    assert_eq!(problems.len(), 2);
}

#[tokio::test]
async fn a_mirror_write_stores_its_marker_and_raises_the_dirty_counter() {
    let row = "INSERT INTO sessions_v2 (session_uri, provider) VALUES ('claude:/s', 'claude')";
    let fixture = Fixture::new(&format!("{CATALOG}{row}"));
    for counter in ["1", "2"] {
        let write = fixture.archiving().await;
        assert!(fixture.mirror(write.clone()).await);
        let found = fixture.read().await;
        assert_eq!(
            (&found.state, found.marker.as_ref()),
            (&write.marker.state, Some(&write.marker))
        );
        let keys = tables::keys(&run(&fixture.profile().central(), ""), "metadata").unwrap();
        assert_eq!(keys["sessionsV2PayloadDirty:claude:/s"], counter);
    }
}

#[tokio::test]
async fn a_mirror_write_yields_to_a_change_or_deletion_since_the_reading() {
    let fixture = Fixture::new("");
    let write = fixture.archiving().await;
    fixture.own("INSERT INTO session_metadata VALUES ('customTitle', 'Theirs')");
    assert!(!fixture.mirror(write).await);

    let write = fixture.archiving().await;
    fixture
        .store
        .write_tombstone(fixture.folder.path(), &session())
        .await
        .unwrap();
    assert!(!fixture.mirror(write).await);
    assert!(!fixture.read().await.state.archived);
}

#[tokio::test]
async fn a_wal_is_read_without_touching_its_side_files() {
    let fixture = Fixture::new("");
    let _in_use = fixture.own(
        "PRAGMA journal_mode = WAL; INSERT INTO session_metadata VALUES ('customTitle', 'Logged')",
    );
    let shared = fixture.profile().folders().join("s/session.db-shm");
    let before = fs::read(&shared).unwrap();
    assert_eq!(fixture.title().await, "Logged");
    assert_eq!(fs::read(&shared).unwrap(), before);
}
