//! Without the feature `postgres`, nothing in the program can reach a network. Its server only accepts connections.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use crate::sandbox::files;

/// What a Rust program would speak HTTP, TLS, DNS or any other protocol with.
const NETWORKING: [&str; 16] = [
    "attohttpc",
    "curl",
    "h2",
    "hickory",
    "http",
    "hyper",
    "isahc",
    "minreq",
    "native-tls",
    "openssl",
    "opentelemetry",
    "reqwest",
    "rustls",
    "sentry",
    "tungstenite",
    "ureq",
];

/// The crates that the command is built from.
fn dependencies(more: &[&str]) -> BTreeSet<String> {
    let mut tree = Command::new(env!("CARGO"));
    tree.args(["tree", "--frozen", "--package=chatalog-cli"]);
    let tree = tree
        .args(["--edges=normal", "--prefix=none"])
        .args(more)
        .output()
        .unwrap();
    assert!(tree.status.success(), "{tree:?}");
    let tree = String::from_utf8(tree.stdout).unwrap();
    tree.lines()
        .filter_map(|it| it.split(' ').next())
        .map(str::to_owned)
        .collect()
}

#[test]
fn only_the_server_depends_on_a_network_protocol() {
    assert!(!dependencies(&[]).contains("chatalog-adapters-postgres"));
    let networking = |more: &[&str]| {
        let mut names = dependencies(
            &[
                &["--all-features", "--prune=chatalog-adapters-postgres"],
                more,
            ]
            .concat(),
        );
        assert!(names.contains("rusqlite"));
        names.retain(|name| {
            NETWORKING
                .iter()
                .any(|it| format!("-{name}-").contains(&format!("-{it}-")))
        });
        Vec::from_iter(names)
    };
    assert_eq!(networking(&["--prune=chatalog-adapters-ahp"]), [""; 0]);
    assert_eq!(
        networking(&[]),
        ["http", "tokio-tungstenite", "tungstenite"]
    );
}

#[test]
fn only_the_server_names_a_socket_and_it_never_connects() {
    let sources = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates"));
    assert!(!sources.is_empty());
    for (path, source) in sources {
        let source = String::from_utf8_lossy(&source);
        let is_server =
            path.starts_with("adapters-ahp") || path == Path::new("cli/src/commands/serve.rs");
        let sockets = ["::net::", "TcpStream", "TcpListener"]
            .into_iter()
            .filter(|_| !is_server);
        for word in sockets.chain([
            "UdpSocket",
            "UnixStream",
            "TcpSocket",
            "Stream::connect",
            "connect_async",
        ]) {
            assert!(!source.contains(word), "{} uses {word}", path.display());
        }
    }
}
