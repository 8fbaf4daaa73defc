//! Making priors: training sets, and the one loop that every network goes through.

mod autoencoder;
mod components;
mod data;
mod example;
mod exposure;
mod fit;
mod job;
mod noisy;
mod photos;
mod refiner;
mod resumable;
mod set;
mod settings;
mod shrinkage;
mod snapshot;

pub use data::Data;
pub use job::{Curve, Trained, train};
pub use settings::Settings;
pub use snapshot::Epoch;
