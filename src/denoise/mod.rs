//! Denoising and recovery with a trained prior (Heckel et al.).
//!
//! The default method runs the paper's [Algorithm 1](crate::papers::heckel), and then gives back the
//! detail that the generator lacks: by a refiner where the prior has one, and otherwise by letting the
//! generator's layers stray. Pictures of any size go through a refiner alone, and the frames of a
//! movie help each other.

mod batch;
mod blanks;
mod choice;
mod curvature;
mod descent;
mod finish;
mod in_distribution;
mod job;
mod map_refinement;
mod movie;
mod pictures;
mod pieces;
mod recover;
mod refine;
mod restorer;
mod samples;
mod settings;
mod traces;

pub use descent::{Descent, SignFlip, Start};
pub(crate) use descent::{Projection, Search};
pub use job::{denoise, denoised_layout};
pub(crate) use pieces::Shared as SharedDenoising;
pub use recover::{Measurement, check_matrix, recover, recovered_layout};
pub use settings::{Across, Method, Report, Settings};
