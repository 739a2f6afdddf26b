//! Which port calls commit without a sync, as the adapter's source has it.
//!
//! A connection's setting cannot be seen from outside. Reading the source makes sure that whoever
//! relaxes one has the power cuts rewind those commits.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use super::injector::FaultKind;
use super::operation::Operation::On;
use super::reference::Change;
use super::sabotage::{COMMIT, Sabotage, assert_caught, rename};
use super::scene::{Case, LOGGED};
use crate::sandbox::files;

struct Function {
    /// The port that it implements a method of.
    port: Option<String>,
    name: String,
    body: String,
}

/// The methods, as `Port::method`, that lower `synchronous` or use a function that does.
pub(super) static UNSYNCED_CALLS: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/adapters-sqlite/src");
    let mut sources = files(&root);
    sources.retain(|path, _| !path.ends_with("tests.rs"));
    let sources = sources.values().map(|it| str::from_utf8(it).unwrap());
    unsynced_calls(sources.flat_map(functions).collect())
});

fn unsynced_calls(mut synced: Vec<Function>) -> BTreeSet<String> {
    let relaxes = |line: &str| line.contains("synchronous") && !line.contains("FULL");
    let direct = synced.extract_if(.., |it| it.body.lines().any(relaxes));
    let (mut open, mut calls) = (direct.collect::<Vec<_>>(), BTreeSet::new());
    while let Some(Function { port, name, .. }) = open.pop() {
        if let Some(port) = port {
            calls.insert(format!("{port}::{name}"));
        } else {
            let mentions = |body: &str| words(body).any(|word| word == name);
            open.extend(synced.extract_if(.., |it| mentions(&it.body)));
        }
    }
    calls
}

/// Relies on the layout that `rustfmt` gives.
fn functions(source: &str) -> Vec<Function> {
    let (mut found, mut port) = (Vec::<Function>::new(), None);
    let lines = source.lines().take_while(|line| *line != "mod tests {");
    for line in lines.filter(|line| !line.trim_start().starts_with("//")) {
        match words(line).collect::<Vec<_>>()[..] {
            ["impl", name, "for", ..] => port = Some(name.to_owned()),
            [] if line == "}" => port = None,
            _ => {}
        }
        if let Some(name) = words(line).skip_while(|word| *word != "fn").nth(1) {
            let (port, name, body) = (port.clone(), name.to_owned(), String::new());
            found.push(Function { port, name, body });
        } else if let Some(function) = found.last_mut() {
            function.body.extend([line, "\n"]);
        }
    }
    found
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|it: char| !it.is_alphanumeric() && it != '_');
    parts.filter(|word| !word.is_empty())
}

#[test]
fn a_relaxed_setting_is_traced_to_the_calls_that_use_it() {
    let source = "impl Port for Store {
        async fn careful() {
            pragma(synchronous, FULL)
        }
        async fn hasty() {
            hurry()
        }\n}
    fn hurry() {
        pragma(synchronous, OFF)\n}";
    let calls = unsynced_calls(functions(source));
    assert_eq!(calls, ["Port::hasty".to_owned()].into());
    assert!(UNSYNCED_CALLS.contains("SessionWriter::acknowledge"));
}

#[test]
fn without_a_sync_a_power_cut_loses_what_was_acknowledged() {
    let deletion = Case::of(On("a", Change::Delete)).at("Tombstones::apply");
    for (call, case, symptom) in [
        (
            COMMIT,
            rename().at("Catalog::store_payload"),
            "PayloadDiffers",
        ),
        (LOGGED, deletion, "LedgerIncomplete"),
    ] {
        assert_caught(
            Sabotage::Sync(call),
            case,
            &[FaultKind::PowerCut(0)],
            symptom,
        );
    }
}
