//! What a registry needs of each crate, and what keeps the inner ones in step.

use std::fs;

use cargo_metadata::{MetadataCommand, Package};

use crate::sandbox::Sandbox;

fn published() -> Vec<Package> {
    let mut packages = MetadataCommand::new().no_deps().exec().unwrap().packages;
    packages.retain(|package| package.publish.is_none());
    assert!(!packages.is_empty());
    packages
}

#[test]
fn each_crate_is_described_and_carries_its_licences() {
    for package in published() {
        let (name, folder) = (&package.name, package.manifest_path.parent().unwrap());
        assert!(package.description.is_some(), "{name}");
        assert!((1..=5).contains(&package.keywords.len()), "{name}");
        assert!(package.readme().is_some_and(|it| it.exists()), "{name}");
        for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
            assert!(fs::exists(folder.join(licence)).unwrap(), "{name}");
        }
    }
}

#[test]
fn our_crates_need_each_others_exact_versions() {
    for package in published() {
        for ours in package.dependencies.iter().filter(|it| it.path.is_some()) {
            let exact = format!("={}", package.version);
            assert_eq!(ours.req.to_string(), exact, "{}", ours.name);
        }
    }
}

#[test]
fn completions_need_no_data_directory() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let output = sandbox.command(&["completions", shell]).output().unwrap();
        let script = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{shell}");
        assert!(script.contains("include-archived"), "{shell}");
    }
    assert!(!sandbox.data().exists());
}
