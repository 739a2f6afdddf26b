//! Wrong usage.

use super::*;

const URL: &str = "postgres://ann:hunter2@localhost/app";

fn parse(line: &str) -> std::result::Result<Cli, String> {
    let line = format!("chatalog {line}").replace("URL", URL);
    let words: Vec<_> = line.split(' ').map(Into::into).collect();
    Cli::from_words(&words).map_err(|error| error.to_string())
}

#[test]
fn a_misplaced_database_url_is_refused_without_being_quoted() {
    for line in [
        "URL",
        "list URL",
        "list --database:URL",
        "list --limit URL",
        "list --provider URL",
        "show a --turn URL",
        "show a URL",
        "export a --format URL",
        "--data-dir URL",
        "list --home URL",
        "import --vscode a --vscode URL",
        "backup URL",
        "merge URL",
        "legacy attach URL",
    ] {
        let message = parse(line).unwrap_err();
        assert!(
            message.contains("to --database") && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[test]
fn a_database_url_can_be_text_and_other_arguments_are_still_quoted() {
    for line in ["list --database URL", "search URL", "send a URL"] {
        parse(line).unwrap();
    }
    assert!(parse("list shop").unwrap_err().contains("'shop'"));
}
