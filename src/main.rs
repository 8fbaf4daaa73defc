//! The `unsmear` command.

/// The system allocator hands large blocks back at once, and faulting them in again is a fifth of
/// a training step.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    unsmear::cli::run(std::env::args_os()).into()
}
