//! A trace, a picture or a volume under a blur that is known.

mod assess;
mod beads;
mod deblur;
mod diffraction;
mod job;
mod judge;
mod optics;
mod pieces;
mod psf;
mod restoration;
mod tone;
mod volume;

pub use job::{restore, restore_fitted};
pub use optics::{Microscope, Optics};
pub use pieces::Shared;
pub use psf::Psf;
pub use restoration::{Restoration, Sections, Volume};
