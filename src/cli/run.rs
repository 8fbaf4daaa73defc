//! The subcommands, the flags that they share, and the exit code.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Instant;

use clap::{CommandFactory, Parser, Subcommand};

use super::terminal::{Summary, Terminal};
use super::{deconvolve, denoise, flags, recover, reproduce, simulate, train};
use crate::compute::{Backend, guarded};
use crate::error::{Error, Result};
use crate::request::Resources;

/// Recovers signals from unknown noise and unknown blur.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 110,
    after_help = "\
Try it with no input:
  unsmear denoise       denoises handwritten digits
  unsmear deconvolve    recovers a photograph from frames that look like noise

Exit codes: 0 done; 1 bad input; 2 wrong usage; 3 done, but the result should not be trusted."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Subcommand)]
enum Command {
    Denoise(denoise::Flags),
    Deconvolve(deconvolve::Flags),
    Recover(recover::Flags),
    Train(train::Flags),
    Simulate(simulate::Flags),
    Reproduce(reproduce::Flags),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  unsmear completions bash > ~/.local/share/bash-completion/completions/unsmear")]
    Completions {
        shell: clap_complete::Shell,
    },
}

#[derive(clap::Args)]
#[command(next_help_heading = "Shared options", next_display_order = 100)]
struct Shared {
    /// Where to compute
    #[arg(long, global = true, value_parser = flags::choice::<Backend>(), default_value_t = Backend::Auto)]
    backend: Backend,
    /// Threads to use [default: one per core]
    #[arg(long, global = true, value_name = "N", hide_short_help = true)]
    threads: Option<usize>,
    /// Megabytes to spend on keeping data at hand instead of reading it again [default: 192; on a GPU 1024]
    #[arg(long, global = true, value_name = "MB", hide_short_help = true)]
    memory: Option<u32>,
    /// Seed of all random draws
    #[arg(long, global = true, default_value_t = 0, hide_short_help = true)]
    seed: u64,
    /// Print only errors and doubts
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Print the summary as JSON
    #[arg(long, global = true)]
    json: bool,
}

/// Runs the command with these `arguments`, of which the first is its name, and returns its exit code. It sets up the
/// process's threads and signals, and wrong usage ends the process.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let Cli { command, shared } = Cli::parse_from(arguments);
    let (terminal, started) = (Arc::new(Terminal::new(shared.quiet, shared.json)), Instant::now());
    let outcome = guarded(|| execute(command, &shared, terminal.clone()));
    match terminal.conclude(outcome, started.elapsed()) {
        Ok(true) => 0,
        Err(Error::Usage(_)) => 2,
        Err(_) => 1,
        Ok(false) => 3,
    }
}

fn execute(command: Command, shared: &Shared, progress: Arc<Terminal>) -> Result<Summary> {
    let Shared { backend, threads, memory, seed, .. } = *shared;
    let resources = Resources { backend, threads, memory, seed };
    let threads = resources.threads()?.use_current_thread();
    threads
        .build_global()
        .map_err(|cause| Error::Backend(format!("no threads could be started ({cause}); try --threads 1")))?;
    #[cfg(unix)]
    super::interrupt::watch().map_err(|cause| Error::Backend(format!("no thread could be started ({cause})")))?;
    let context = resources.context(progress)?;
    match command {
        Command::Denoise(flags) => denoise::run(&flags, &context),
        Command::Deconvolve(flags) => deconvolve::run(&flags, &context),
        Command::Recover(flags) => recover::run(&flags, &context),
        Command::Train(flags) => train::run(&flags, &context),
        Command::Simulate(flags) => simulate::run(&flags, &context),
        Command::Reproduce(flags) => reproduce::run(&flags, &context),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "unsmear", &mut script);
            Ok(Summary::verbatim(String::from_utf8_lossy(&script).into_owned()))
        }
    }
}
