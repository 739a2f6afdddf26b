//! `workspace.yaml`, the only place that records a rename.

use std::collections::HashMap;

use chatalog_domain::{Title, TitleSource};
use yaml_rust2::ScanError;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use crate::build::Facts;
use crate::digest::digest;
use crate::json::parse_bool;
use crate::problems::ReadProblems;
use crate::scan::files::SourceFile;

const NULL: [&str; 4] = ["~", "null", "Null", "NULL"];

/// Sets the title from the file, and fills any facts that the events did not provide.
/// `first_message` is a digest of the title that the first message would give.
pub(super) fn apply(
    file: &SourceFile,
    facts: &mut Facts,
    first_message: Option<u64>,
    problems: &mut ReadProblems,
) {
    let Some(text) = file.text(problems) else {
        return;
    };
    let mut fields = HashMap::new();
    if let Err(error) = read_scalars(&text, &mut fields) {
        let cause = "the file is not valid YAML from here on";
        problems.damaged_line(&file.path, error.marker().line() as u64, cause);
    }

    let mut take = |name: &str| fields.remove(name).filter(|it| !it.trim().is_empty());
    facts.folder = facts.folder.take().or(take("cwd"));
    facts.branch = facts.branch.take().or(take("branch"));
    facts.started_at = (facts.started_at).or(take("created_at").and_then(|it| it.parse().ok()));
    if let Some(repository) = take("repository").filter(|_| facts.github.repo.is_none()) {
        facts.repository(&repository);
    }
    if let Some(name) = take("name").or(take("summary")) {
        let source = match take("user_named").as_deref().and_then(parse_bool) {
            Some(true) => TitleSource::User,
            _ if Title::shortened(&name).as_ref().map(digest) == first_message => TitleSource::Auto,
            _ => TitleSource::Agent,
        };
        facts.title = Some((name, source));
    }
}

/// Collects the scalars of the top-level mapping as they are written, so that a title such as
/// `1.10` stays text. No tree is built and no alias expanded.
fn read_scalars(text: &str, fields: &mut HashMap<String, String>) -> Result<(), ScanError> {
    let mut parser = Parser::new_from_str(text);
    let mut depth = 0_usize;
    let mut key = None;
    loop {
        match parser.next_token()?.0 {
            Event::StreamEnd => return Ok(()),
            Event::MappingStart(..) | Event::SequenceStart(..) => (depth, key) = (depth + 1, None),
            Event::MappingEnd | Event::SequenceEnd => depth = depth.saturating_sub(1),
            Event::Alias(_) => key = None,
            Event::Scalar(value, style, ..) if depth == 1 => match key.take() {
                None => key = Some(value),
                Some(_) if style == TScalarStyle::Plain && NULL.contains(&&*value) => {}
                Some(key) => drop(fields.insert(key, value)),
            },
            _ => {}
        }
    }
}
