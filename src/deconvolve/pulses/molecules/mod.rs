//! Single molecules: each is placed between pixels by the maximum of its photons' likelihood, jointly with its neighbours.

mod background;
mod camera;
mod frame;
mod group;
mod judge;
mod learn;
mod lesson;
mod model;
mod prior;
mod psf;
mod region;
mod spline;
mod trials;
mod variation;

pub use learn::learn;
pub use model::Molecules;
