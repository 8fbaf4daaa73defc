//! One short pulse, sparse events, noise and a background, in one to three dimensions.
//!
//! The pulse is learnt from a part of the recording, and then applied to all of it, frame by frame.
//! Each frame is divided by its own noise level, so every threshold here is in units of the noise.

mod background;
mod decay;
mod events;
mod fit;
mod job;
mod judge;
mod learn;
mod model;
mod refit;
mod shape;
mod start;

pub use events::{Event, events};
pub use fit::Events;
pub use job::{Pulses, solve};
