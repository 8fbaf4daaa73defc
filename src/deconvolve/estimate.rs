//! What each kind of blind deconvolution finds.

use crate::frames::Array;

/// A common signal, and the kind's own `details`.
pub struct Estimate<D> {
    /// `[channels, ...extent]`.
    pub common: Array,
    /// At the start and after each iteration.
    pub losses: Vec<f32>,
    pub details: D,
}
