//! A trace or a picture under a blur that is known.

mod assess;
mod deblur;
mod job;
mod judge;
mod psf;

pub use job::{Restoration, restore};
pub use psf::Psf;
