//! Neurons' spikes from their calcium traces. Each spike starts a pulse that rises fast and decays.

mod climb;
mod firing;
mod indicator;
mod jumps;
mod member;
mod population;
mod posterior;
mod smoother;
mod state;
mod trace;

pub use population::{Cell, Population};
