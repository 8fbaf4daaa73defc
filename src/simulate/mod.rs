//! Inputs with known answers, and scores against them: for users, figures, training and tests.

mod camera;
mod draws;
mod events;
mod leaves;
mod microscope;
mod problems;
mod recipe;
mod score;

pub(crate) use camera::{compressed, photographed, saturated};
pub(crate) use draws::log_uniform;
pub use draws::{bernoulli_gaussian, camera_track, gaussian, random_filter, with_noise};
pub use events::{Spot, calcium, photon_counts, spots};
pub(crate) use leaves::dead_leaves;
pub(crate) use microscope::{Detector, specimen};
pub use problems::{Recording, burst, periodic, pulse_shape, pulses};
pub use recipe::{Kind, Recipe};
pub use score::{Score, aligned, inverse_filter_score, psnr};
