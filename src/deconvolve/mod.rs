//! Deconvolution: blind, of frames that share one signal (Shi & Chi), or with a known PSF.
//!
//! In [`deconvolve`], every frame is one *common* signal convolved with a *sparse* one of its own. [`Kind`]
//! says which of the two is the picture and which the blur. In [`restore`] the blur is given, and the signal
//! may be anything.

mod blind;
mod burst;
mod choose;
mod estimate;
mod known;
mod mgd;
mod periodic;
mod pulses;
mod settings;
mod solution;
mod spectrum;

pub use blind::deconvolve;
pub use burst::{Burst, Placement};
pub use known::{Microscope, Optics, Psf, Restoration, Sections, Volume, restore};
pub(crate) use known::{Shared as SharedRestoration, restore_fitted};
pub use mgd::{Mgd, Start};
pub use periodic::Periodic;
pub use pulses::{Cell, Drift, Event, Events, Found, Landmarks, Pulses};
pub use settings::{Kind, Method, Settings};
pub use solution::{Details, Solution};

pub use crate::outcome::{Judgement, Verdict};
pub use crate::papers::shi_chi::Stop;
