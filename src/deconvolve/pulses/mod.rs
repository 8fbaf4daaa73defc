//! One short pulse, sparse events, noise and a background, in one to three dimensions.
//!
//! The pulse is learnt from a part of the recording, and then applied to all of it, frame by frame. There are three models:
//! `cells` for calcium traces, `molecules` for movies of spots, and a `lasso` for any other pulse.

mod cells;
mod drift;
mod events;
mod found;
mod job;
mod lasso;
mod molecules;
mod scene;
mod shape;

pub use cells::Cell;
pub use drift::{Drift, Landmarks};
pub use events::{Event, Events};
pub use found::{Found, Pulses};
pub use job::solve;
