//! The rules of `docs/architecture.md` that a compiler does not check.

use std::collections::BTreeSet;
use std::path::Path;

use cargo_metadata::{DependencyKind, MetadataCommand, Package};

use crate::sandbox::files;

/// Each crate, with the crates of the workspace that it may depend on.
const LAYERS: [(&str, &[&str]); 10] = [
    ("domain", &[]),
    ("ports", &["domain"]),
    ("app", &["domain", "ports"]),
    ("adapters-acp", &["domain", "ports"]),
    ("adapters-mcp", &["domain", "app"]),
    ("adapters-sqlite", &["domain", "ports"]),
    ("adapters-transcripts", &["domain", "ports"]),
    (
        "chatalog",
        &[
            "domain",
            "ports",
            "app",
            "adapters-acp",
            "adapters-mcp",
            "adapters-sqlite",
            "adapters-transcripts",
        ],
    ),
    ("cli", &["chatalog"]),
    ("tests", &["cli"]),
];

/// Each technology, with the crates that may use it.
const TECHNOLOGY: [(&str, &[&str]); 8] = [
    ("agent-client-protocol", &["adapters-acp"]),
    (
        "rusqlite",
        &["adapters-sqlite", "adapters-transcripts", "tests"],
    ),
    ("sea-query", &["adapters-sqlite"]),
    (
        "tokio",
        &[
            "app",
            "adapters-acp",
            "adapters-mcp",
            "adapters-sqlite",
            "adapters-transcripts",
            "chatalog",
            "cli",
        ],
    ),
    (
        "async-trait",
        &[
            "ports",
            "adapters-acp",
            "adapters-sqlite",
            "adapters-transcripts",
            "chatalog",
        ],
    ),
    ("uuid", &["adapters-sqlite", "chatalog"]),
    ("clap", &["cli"]),
    ("rmcp", &["adapters-mcp"]),
];

fn packages() -> Vec<Package> {
    MetadataCommand::new().no_deps().exec().unwrap().packages
}

fn short(name: &str) -> &str {
    name.strip_prefix("chatalog-").unwrap_or(name)
}

fn dependencies(package: &Package) -> impl Iterator<Item = &str> {
    let shipped = package
        .dependencies
        .iter()
        .filter(|it| it.kind != DependencyKind::Development);
    shipped.map(|dependency| dependency.name.as_str())
}

#[test]
fn each_crate_depends_only_on_the_layers_below_it() {
    let packages = packages();
    let found: BTreeSet<_> = packages.iter().map(|it| short(&it.name)).collect();
    assert_eq!(
        found,
        LAYERS.map(|(name, _)| name).into(),
        "every crate needs a rule"
    );

    for package in &packages {
        let name = short(&package.name);
        let (_, allowed) = LAYERS.iter().find(|(layer, _)| *layer == name).unwrap();
        for ours in dependencies(package).filter(|it| it.starts_with("chatalog")) {
            assert!(
                allowed.contains(&short(ours)),
                "{name} must not depend on {ours}"
            );
        }
    }
}

#[test]
fn technology_stays_in_its_adapters() {
    for package in &packages() {
        let name = short(&package.name);
        for (technology, users) in TECHNOLOGY {
            let uses = dependencies(package).any(|it| it == technology);
            assert!(
                !uses || users.contains(&name),
                "{name} must not use {technology}"
            );
        }
    }
}

/// Clippy's lists in `clippy.toml` keep out I/O, threads and the clock, but cannot name a keyword.
#[test]
fn the_domain_has_no_async() {
    let sources = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/domain/src"));
    assert!(!sources.is_empty());
    for (path, source) in sources {
        let source = String::from_utf8(source).unwrap();
        let mut code = source
            .lines()
            .filter(|it| !it.trim_start().starts_with("//"));
        assert!(!code.any(|it| it.contains("async ")), "{}", path.display());
    }
}
