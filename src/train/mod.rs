//! Making priors: training sets, and the one loop that every network goes through.

mod autoencoder;
mod fit;
mod job;
mod photos;
mod refiner;
mod resumable;
mod set;
mod settings;
mod snapshot;

pub use job::{Curve, Data, Trained, train};
pub use settings::Settings;
pub use snapshot::Epoch;
