//! Every experiment of both papers, computed with the papers' algorithms. One file per figure.

mod digit_grid;
mod experiment;
mod hourglass_rate;
mod image_recovery;
mod latent_landscape;
mod learned_rate;
mod literal;
mod reproduction;
mod sensing_rate;
mod sphere_convergence;
mod sphere_landscape;
mod success_rates;
mod synthetic_rate;

pub use experiment::Experiment;
pub use reproduction::{Effort, Reproduction};
