//! Nothing in the program can reach a network.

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

#[test]
fn no_dependency_is_a_network_client() {
    let mut tree = Command::new(env!("CARGO"));
    tree.args([
        "tree",
        "--frozen",
        "--package=chatalog-cli",
        "--all-features",
    ]);
    let tree = tree
        .args(["--edges=normal", "--prefix=none"])
        .output()
        .unwrap();
    assert!(tree.status.success(), "{tree:?}");
    let tree = String::from_utf8(tree.stdout).unwrap();
    let names: BTreeSet<_> = tree.lines().filter_map(|it| it.split(' ').next()).collect();
    assert!(names.contains("rusqlite"));
    for name in names {
        let is_named = |it: &&str| format!("-{name}-").contains(&format!("-{it}-"));
        assert!(!NETWORKING.iter().any(is_named), "{name}");
    }
}

#[test]
fn no_crate_names_a_socket() {
    let sources = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates"));
    assert!(!sources.is_empty());
    for (path, source) in sources {
        let source = String::from_utf8_lossy(&source);
        for word in [
            "::net::",
            "TcpStream",
            "TcpListener",
            "UdpSocket",
            "UnixStream",
        ] {
            assert!(!source.contains(word), "{} uses {word}", path.display());
        }
    }
}
