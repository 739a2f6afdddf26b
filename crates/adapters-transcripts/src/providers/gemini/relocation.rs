//! Choosing the project folder for revived chats. Gemini CLI names it after the working directory's last
//! part, so on another machine the same name can belong to another directory.

use std::collections::BTreeMap;
use std::path::Path;

use chatalog_domain::FolderUri;
use chatalog_ports::{Destination, Original};

use super::projects::{MARKER, Projects};
use crate::originals::{from_text, with_second_part};
use crate::problems::ReadProblems;
use crate::scan::files;

pub(super) fn relocate(root: &Path, files: &mut Vec<Original>, destination: &Destination) {
    let Some(folder) = destination.folder.as_ref().map(FolderUri::display_path) else {
        return;
    };
    let owners = owners(root);
    // An original's name is `tmp/<project>/...`.
    let kept = files.last().and_then(|it| it.info.name.split('/').nth(1));
    let kept = kept.unwrap_or_default().to_owned();
    let owner = |name: &String| owners.get(name).and_then(Option::as_ref);
    let is_free = |name: &String| owner(name).is_none_or(|it| *it == folder);
    let is_marked = |name: &&String| {
        owner(name) == Some(&folder) && root.join("tmp").join(name).join(MARKER).exists()
    };
    let project = match [&kept].into_iter().chain(owners.keys()).find(is_marked) {
        Some(name) => name.clone(),
        None if !destination.is_moved && is_free(&kept) => return,
        None => free_name(&folder, is_free),
    };
    files.retain(|it| it.role != MARKER);
    files.insert(0, from_text(format!("tmp/{project}/{MARKER}"), folder));
    for file in files {
        file.info.name = with_second_part(&file.info.name, &project);
    }
}

/// The working directory of each project, where that is known.
fn owners(root: &Path) -> BTreeMap<String, Option<String>> {
    let (root, problems) = (root.to_owned(), &mut ReadProblems::default());
    let mut projects = Projects::new([&root, &root]);
    let entries = files::list(&root.join("tmp"), problems).into_iter();
    entries
        .map(|it| {
            (
                it.name.clone(),
                projects.folder(&it, problems).read(problems),
            )
        })
        .collect()
}

/// The first free project name that Gemini CLI would derive from `folder`.
fn free_name(folder: &str, is_free: impl Fn(&String) -> bool) -> String {
    let last = folder
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let words: Vec<_> = last
        .split(|it: char| !it.is_ascii_alphanumeric())
        .filter(|it| !it.is_empty())
        .collect();
    let name = if words.is_empty() {
        "project".to_owned()
    } else {
        words.join("-")
    };
    let numbered = (1..u32::MAX).map(|number| format!("{name}-{number}"));
    [name.clone()]
        .into_iter()
        .chain(numbered)
        .find(is_free)
        .unwrap_or(name.clone())
}
