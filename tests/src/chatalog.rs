//! The `chatalog` command, for the suites that run it as a process.

fn main() -> std::process::ExitCode {
    chatalog_cli::main()
}
