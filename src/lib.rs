//! Recovers signals from unknown noise and unknown blur.
//!
//! | Job | Call | Method |
//! |---|---|---|
//! | Remove noise | [`denoise::denoise`] | A trained prior (Heckel et al.) |
//! | Fill in what was not measured | [`denoise::recover`] | The same, behind a matrix or a mask |
//! | Remove an unknown blur | [`deconvolve::deconvolve`] | Descent on the sphere (Shi & Chi) |
//! | Learn a prior | [`train::train`] | An autoencoder or a convolutional hourglass |
//!
//! Each takes its data as a [`frames::Source`], which an in-memory [`frames::Array`] and an
//! [`io::Input`] both are, and a [`Context`]. `examples/` has a program for each.

#![warn(missing_docs)]

pub mod compute;
mod context;
pub mod deconvolve;
pub mod denoise;
mod error;
pub mod frames;
pub mod io;
pub(crate) mod optim;
pub mod plot;
pub mod prior;
pub mod reproduce;
pub mod simulate;
pub mod train;

pub use context::{Context, Progress, Random};
pub use error::{Error, Result};
