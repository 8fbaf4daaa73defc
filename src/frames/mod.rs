//! Signals as solvers see them: arrays, their axes and units, and sources and sinks that work a part
//! at a time. NaN is a missing sample throughout.

mod array;
mod axes;
pub(crate) mod colour;
pub(crate) mod detail;
pub(crate) mod filter;
mod index;
mod layout;
mod notes;
pub(crate) mod packed;
mod signal;
mod spool;
mod srgb;
mod stack;
pub mod stats;
mod stream;
mod volumes;

pub use array::{Array, ArrayExt};
pub use axes::{Axes, AxisKind};
pub(crate) use index::{coordinates, flat_index, for_each_index, lengths};
pub use layout::{Depth, Layout, describe};
pub use notes::{Calibration, Labels, Notes, Objective, nanometres};
pub use signal::check_region;
pub(crate) use signal::check_values;
pub use signal::{Described, Signal};
pub(crate) use spool::Spool;
pub(crate) use srgb::InLight;
pub use stack::Stack;
pub use stream::{Sink, Source, read_all, read_regions};
pub(crate) use volumes::Volumes;
