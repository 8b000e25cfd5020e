//! The `cessy` command.

fn main() -> std::process::ExitCode {
    cessy::cli::main(std::env::args_os(), &[]).into()
}
