//! `unsmear._core`: the library's jobs, for the Python package. It converts arrays and errors, and decides nothing.

mod call;
mod deconvolve;
mod denoise;
mod given;
mod pieces;
mod reply;
mod train;

use pyo3::prelude::*;

/// As in the command, which is faster with it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _core {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::deconvolve::{deconvolve, restore};
    #[pymodule_export]
    use super::denoise::{denoise, recover};
    #[pymodule_export]
    use super::pieces::{event_table, piece};
    #[pymodule_export]
    use super::train::{load, save, train};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command, and returns its exit code.
    #[pyfunction]
    fn command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| unsmear::cli::run(arguments))
    }
}
