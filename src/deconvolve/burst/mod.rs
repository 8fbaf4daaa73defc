//! Hand-held photographs of one scene, or one alone: the picture is common, and each frame's blur is sparse.
//!
//! `job.rs` has the steps. The settings in these files were chosen on `benches/shake.py`.

mod align;
mod carried;
mod cartoon;
mod compare;
mod details;
mod field;
mod frames;
mod highlights;
mod job;
mod judge;
mod kernel;
mod kernel_step;
mod merge;
mod model;
mod patch;
mod pose;
mod pyramid;
mod reblur;
mod refine;
mod restore;
mod search;
mod tone;

pub use details::{Burst, Placement};
pub use job::solve;
