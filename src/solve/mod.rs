//! Solvers. They know nothing of the jobs that they serve.

mod admm;
mod division;
pub mod lbfgs;
mod lucy;
mod shift;
pub mod sphere;
mod tiling;

pub use admm::{Admm, Problem};
pub use division::Division;
pub use lucy::{Counts, LEAST_BACKGROUND, MOST_ROUNDS, richardson_lucy};
pub use shift::offset;
pub use tiling::{Cut, Tile, Tiling};
