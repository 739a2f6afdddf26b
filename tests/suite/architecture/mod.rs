//! The rules of `docs/architecture.md` that a compiler does not check.

mod imports;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cargo_metadata::{DependencyKind, MetadataCommand, Package};

use self::imports::Imports;
use crate::sandbox::files;

/// Each crate, with the crates of the workspace that it may depend on.
const LAYERS: [(&str, &[&str]); 15] = [
    ("domain", &[]),
    ("ports", &["domain"]),
    ("app", &["domain", "ports"]),
    ("adapters-acp", &["domain", "ports"]),
    ("adapters-ahp", &["domain", "ports", "app"]),
    ("adapters-mcp", &["domain", "app"]),
    ("adapters-postgres", &["domain", "ports"]),
    ("sqlite-support", &["domain", "ports"]),
    ("adapters-sqlite", &["domain", "ports", "sqlite-support"]),
    (
        "adapters-transcripts",
        &["domain", "ports", "sqlite-support"],
    ),
    ("adapters-vscode", &["domain", "ports", "sqlite-support"]),
    (
        "chatalog",
        &[
            "domain",
            "ports",
            "app",
            "adapters-acp",
            "adapters-ahp",
            "adapters-mcp",
            "adapters-postgres",
            "adapters-sqlite",
            "adapters-transcripts",
            "adapters-vscode",
        ],
    ),
    ("tui", &["chatalog"]),
    ("cli", &["chatalog", "tui"]),
    ("tests", &["cli"]),
];

/// Each technology, with the crates that may use it.
const TECHNOLOGY: [(&str, &[&str]); 12] = [
    ("agent-client-protocol", &["adapters-acp"]),
    (
        "rusqlite",
        &[
            "sqlite-support",
            "adapters-sqlite",
            "adapters-transcripts",
            "adapters-vscode",
            "tests",
        ],
    ),
    ("sea-query", &["adapters-postgres", "adapters-sqlite"]),
    ("tokio-postgres", &["adapters-postgres"]),
    (
        "tokio",
        &[
            "sqlite-support",
            "app",
            "adapters-acp",
            "adapters-ahp",
            "adapters-mcp",
            "adapters-postgres",
            "adapters-sqlite",
            "adapters-transcripts",
            "chatalog",
            "tui",
            "cli",
        ],
    ),
    (
        "async-trait",
        &[
            "ports",
            "app",
            "adapters-acp",
            "adapters-ahp",
            "adapters-postgres",
            "adapters-sqlite",
            "adapters-transcripts",
            "adapters-vscode",
            "chatalog",
        ],
    ),
    (
        "uuid",
        &["adapters-postgres", "adapters-sqlite", "chatalog"],
    ),
    ("ratatui", &["tui"]),
    ("clap", &["cli"]),
    ("ahp-types", &["adapters-ahp"]),
    ("tokio-tungstenite", &["adapters-ahp"]),
    ("rmcp", &["adapters-mcp"]),
];

/// The modules of `app`, from the bottom up.
const SERVICES: [&str; 21] = [
    "error",
    "outcome",
    "problem",
    "weak_map",
    "store",
    "listing",
    "search",
    "usage",
    "deletion",
    "sessions",
    "chats",
    "maintenance",
    "import",
    "merge",
    "sdk",
    "live",
    "handles",
    "tools",
    "vscode",
    "app",
    "testing",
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

fn sources(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../crates/{name}/src"))
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for (name, _) in LAYERS.iter().filter(|(name, _)| *name != "tests") {
        assert_eq!(Imports::of(&sources(name)).circular(), [""; 0], "in {name}");
    }
}

/// A method call needs no import, so a service must not add methods to the types of another.
#[test]
fn each_service_uses_only_the_services_below_it() {
    let imports = Imports::of(&sources("app"));
    let level = |module: &[String]| {
        let position = |name| SERVICES.iter().position(|it| it == name);
        module
            .first()
            .map(|name| position(name).expect("every module needs a level"))
    };
    let graph = imports.graph();
    assert!(graph.values().flatten().count() > SERVICES.len());
    for (module, used) in graph {
        for used in used {
            assert!(level(&used) <= level(module), "{module:?} uses {used:?}");
        }
    }
    for (module, extended) in imports.extensions() {
        for extended in extended {
            assert_eq!(
                level(&extended),
                level(module),
                "{module:?} extends {extended:?}"
            );
        }
    }
}

/// Clippy's lists in `clippy.toml` keep out I/O, threads and the clock, but cannot name a keyword.
#[test]
fn the_domain_has_no_async() {
    let sources = files(&sources("domain"));
    assert!(!sources.is_empty());
    for (path, source) in sources {
        let source = String::from_utf8(source).unwrap();
        let mut code = source
            .lines()
            .filter(|it| !it.trim_start().starts_with("//"));
        assert!(!code.any(|it| it.contains("async ")), "{}", path.display());
    }
}
