//! `docs/reference.md`, which is the program's help as one page.

use std::fmt::{self, Write};
use std::fs;
use std::path::{Path, PathBuf};

use clap::{Arg, Command};

const UPDATE: &str = "cargo test --workspace --test suite write_the_reference -- --ignored";

fn path() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/reference.md")
}

#[test]
fn the_reference_is_current() {
    let written = fs::read_to_string(path()).unwrap().replace("\r\n", "\n");
    assert!(written == reference(), "the help changed: run `{UPDATE}`");
}

#[test]
#[ignore = "writes into the checkout"]
fn write_the_reference() {
    fs::write(path(), reference()).unwrap();
}

#[test]
fn everything_has_help() {
    for command in commands() {
        let name = name(&command);
        assert!(command.get_about().is_some(), "{name}");
        for argument in command.get_arguments() {
            assert!(argument.get_help().is_some(), "{name} {argument}");
        }
    }
}

#[test]
fn every_example_is_valid_usage() {
    let commands = commands();
    let examples: Vec<_> = commands.iter().flat_map(examples).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let words = shlex::split(&example.replace(['(', ')'], " ")).unwrap();
        let start = words.iter().rposition(|word| word == "chatalog").unwrap();
        let words = words[start..].iter().take_while(|word| *word != ">");
        if let Err(error) = chatalog_cli::grammar().try_get_matches_from(words) {
            panic!("{example}: {error}");
        }
    }
}

/// The program and each of its commands, in the order of the help.
fn commands() -> Vec<Command> {
    let mut program = chatalog_cli::grammar().disable_help_subcommand(true);
    program.build();
    let (mut all, mut next) = (Vec::new(), vec![program]);
    while let Some(command) = next.pop() {
        let subcommands: Vec<_> = command.get_subcommands().cloned().collect();
        next.extend(subcommands.into_iter().rev());
        all.push(command);
    }
    all
}

fn name(command: &Command) -> &str {
    command.get_bin_name().unwrap()
}

fn examples(command: &Command) -> Vec<String> {
    let text = command.get_after_help().map(ToString::to_string);
    let text = text.unwrap_or_default();
    text.lines().skip(1).map(|it| it.trim().into()).collect()
}

fn reference() -> String {
    let mut page = String::from(
        "# Command reference\n\n\
        This page is generated from the text of `--help`. [Commands](commands.md) explains how\n\
        sessions are named, the search syntax and the JSON.\n",
    );
    for command in commands() {
        section(command, &mut page).unwrap();
    }
    page
}

fn section(mut command: Command, page: &mut String) -> fmt::Result {
    let usage = command.render_usage().to_string().replace("Usage: ", "");
    let (name, about) = (name(&command), command.get_about().unwrap());
    writeln!(page, "\n## `{name}`\n\n{about}.\n\n```text\n{usage}\n```")?;

    // The program's own filters are those of `list`, and its global options are every command's.
    let is_shown = |argument: &&Arg| match name {
        "chatalog" => argument.is_global_set(),
        _ => !argument.is_global_set() && argument.get_id() != "help",
    };
    let arguments: Vec<_> = command.get_arguments().filter(is_shown).collect();
    if name == "chatalog" {
        writeln!(
            page,
            "\nBy itself it takes the options of `list`. Every command takes these:"
        )?;
    }
    if !arguments.is_empty() {
        writeln!(page, "\n| Argument | Meaning |\n|---|---|")?;
    }
    for argument in arguments {
        let short = argument.get_short().map(|short| format!("-{short}, "));
        let short = short.unwrap_or_default();
        writeln!(page, "| `{short}{argument}` | {} |", meaning(argument))?;
    }
    let examples = examples(&command);
    if !examples.is_empty() {
        writeln!(page, "\n```sh\n{}\n```", examples.join("\n"))?;
    }
    Ok(())
}

fn meaning(argument: &Arg) -> String {
    let mut text = argument.get_help().unwrap().to_string();
    if !argument.get_action().takes_values() {
        return text;
    }
    for default in argument.get_default_values() {
        write!(text, " [default: {}]", default.display()).unwrap();
    }
    for value in argument.get_possible_values() {
        let help = value.get_help().map(|help| format!(": {help}"));
        write!(
            text,
            "<br>`{}`{}",
            value.get_name(),
            help.unwrap_or_default()
        )
        .unwrap();
    }
    text
}
