//! Recovers signals from unknown noise and unknown blur.
//!
//! | Job | Call | Method |
//! |---|---|---|
//! | Remove noise | [`denoise::denoise`] | A trained prior (Heckel et al.) |
//! | Fill in what was not measured | [`denoise::recover`] | The same, behind a matrix or a mask |
//! | Remove an unknown blur | [`deconvolve::deconvolve`] | Descent on the sphere (Shi & Chi) |
//! | Remove a known blur | [`deconvolve::restore`] | Least squares in turn with the photo prior |
//! | Learn a prior | [`train::train`] | An autoencoder or a U-Net |
//!
//! Each takes its data as a [`frames::Source`], which any `ndarray` array of `f32` and an [`io::Input`] both
//! are, and a [`Context`]. It checks its own settings, and returns an [`Outcome`] that is owned and `Send`.
//! [`report`] draws and writes what the command does. `examples/` has a program for each job.

#![warn(missing_docs)]

pub mod cli;
pub mod compute;
mod context;
pub mod deconvolve;
pub mod denoise;
mod error;
pub mod frames;
pub mod io;
pub mod noise;
pub mod operator;
mod outcome;
pub mod papers;
pub mod prior;
pub mod report;
pub mod reproduce;
pub mod request;
pub mod simulate;
mod solve;
pub mod train;

pub use context::{Context, Progress, Random};
pub use error::{Error, Result, refuse_unused, spell};
pub use outcome::{Check, Judgement, Limit, Measure, Outcome, Verdict};
