//! Arrays as solvers see them: axes, units, and sources and sinks that work chunk by chunk.

mod array;
mod layout;
mod stack;
pub mod stats;
mod stream;

pub use array::Array;
pub(crate) use array::{coordinates, flat_index};
pub use layout::{Calibration, Depth, Layout, Notes, describe, nanometres};
pub use stack::Stack;
pub use stream::{Sink, Source, read_all};

/// Brightness, red against blue, and green against both. Being orthonormal, it keeps noise white;
/// it leaves nearly all detail in the first plane.
pub(crate) const OPPONENT_COLOURS: [[f32; 3]; 3] = {
    use std::f32::consts::FRAC_1_SQRT_2 as HALF;
    let (third, sixth) = (0.577_350_26, 0.408_248_3);
    [[third, third, third], [HALF, 0.0, -HALF], [sixth, -2.0 * sixth, sixth]]
};
