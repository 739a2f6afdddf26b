//! The `chatalog` command.

fn main() -> std::process::ExitCode {
    chatalog_cli::main()
}
