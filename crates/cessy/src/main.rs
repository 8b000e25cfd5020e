//! The `cessy` command.

/// It takes huge pages from the system, which saves most page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cessy::cli::main(std::env::args_os(), &[]).into()
}
