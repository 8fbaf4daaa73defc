//! The command line: flags, progress and summaries. One file per subcommand.

mod deconvolve;
mod denoise;
mod digits;
mod flags;
#[cfg(unix)]
mod interrupt;
mod known;
mod prior;
mod recover;
mod reproduce;
mod run;
mod simulate;
mod terminal;
mod train;

pub use run::run;
