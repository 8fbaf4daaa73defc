//! Solvers. They know nothing of the jobs that they serve.

mod admm;
pub mod lbfgs;
mod shift;
pub mod sphere;
mod tiling;

pub use admm::{Admm, Problem};
pub use shift::offset;
pub use tiling::{Cut, Tile, Tiling};
