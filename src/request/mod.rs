//! What a user asks for, as the command and the Python package both put it: each option by its name, the checks on how they
//! go together, and what follows from them. A [`Plan`] divides the work among machines.

mod deconvolution;
mod denoising;
mod plan;
mod resources;
mod training;

pub use deconvolution::{Blur, Deconvolution, Known};
pub use denoising::{Denoising, load_prior, psnr_against};
pub use plan::{Piece, Plan};
pub use resources::Resources;
pub use training::{Examples, Model, Training};
