//! Hand-held photographs of one scene: the picture is common, and each frame's blur is sparse.

mod align;
mod exposure;
mod frames;
mod job;
mod judge;
mod kernels;
mod observed;
mod restore;
mod simplex;
mod survey;

pub use job::{Burst, Placement, solve};
