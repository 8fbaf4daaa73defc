//! Hand-held photographs of one scene, or one alone: the picture is common, and each frame's blur is sparse.

mod align;
mod cartoon;
mod compare;
mod field;
mod frames;
mod highlights;
mod job;
mod judge;
mod kernel;
mod kernel_step;
mod knob;
mod merge;
mod patch;
mod pose;
mod pyramid;
mod refine;
mod restore;
mod tone;

pub use job::{Burst, Placement, solve};
