//! `chatalog --help`, with the commands in groups. `clap` itself puts them all under one heading.

use std::fmt::Write as _;

use clap::Command;

pub(super) const MAX_WIDTH: usize = 100;

/// The first command of each group, and the group's heading. A group ends where the next one starts,
/// so every command is in one.
const GROUPS: [(&str, &str); 6] = [
    ("list", "Find and read"),
    ("resume", "Continue"),
    ("rename", "Organise"),
    ("autoimport", "Preserve and repair"),
    ("mcp", "Connect other programs"),
    ("completions", "Get help"),
];

/// Makes the program's own help list its commands in groups.
pub(super) fn with_groups(program: Command) -> Command {
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n{}\n{{all-args}}{{after-help}}",
        groups(program.clone())
    );
    // Hiding the commands keeps them out of `{all-args}`, but also out of the generated usage.
    program
        .mut_subcommands(|it| it.hide(true))
        .override_usage("chatalog [OPTIONS] [COMMAND]")
        .help_template(template)
}

fn groups(mut program: Command) -> String {
    // Building adds the command `help`.
    program.build();
    let header = program.get_styles().get_header();
    let literal = program.get_styles().get_literal();
    let names = program.get_subcommands().map(|it| it.get_name().len());
    let name_width = names.max().unwrap_or(0);
    let indent = " ".repeat(name_width + 4);
    let width = terminal_size::terminal_size().map_or(MAX_WIDTH, |(width, _)| width.0.into());
    let room = width.min(MAX_WIDTH).saturating_sub(indent.len());

    let mut text = String::new();
    for command in program.get_subcommands() {
        let name = command.get_name();
        if let Some((_, heading)) = GROUPS.iter().find(|(first, _)| *first == name) {
            let _infallible = writeln!(text, "\n{header}{heading}:{header:#}");
        }
        let about = command.get_about().unwrap_or_default().to_string();
        let about = textwrap::wrap(&about, room).join(&format!("\n{indent}"));
        let _infallible = writeln!(text, "  {literal}{name:name_width$}{literal:#}  {about}");
    }
    text
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::Cli;

    fn help(words: &[&str]) -> String {
        let words: Vec<_> = ["chatalog"].iter().chain(words).map(Into::into).collect();
        Cli::from_words(&words).unwrap_err().to_string()
    }

    #[test]
    fn every_command_is_listed_once_and_every_heading_is_used() {
        for request in ["--help", "-h", "help"] {
            let help = help(&[request]);
            assert!(help.contains("[COMMAND]\n\nFind and read:\n"), "{help}");
            for (first, heading) in GROUPS {
                assert!(
                    help.contains(&format!("\n{heading}:\n  {first} ")),
                    "{help}"
                );
            }
            for name in Cli::command().get_subcommands().map(Command::get_name) {
                assert_eq!(help.matches(&format!("\n  {name} ")).count(), 1, "{name}");
            }
        }
    }

    #[test]
    fn a_command_keeps_its_own_help() {
        for request in [["tag", "--help"], ["help", "tag"]] {
            let help = help(&request);
            assert!(
                help.contains("Usage: chatalog tag [OPTIONS] <COMMAND>\n\nCommands:\n  add "),
                "{help}"
            );
        }
    }
}
