//! Which of a stack's frames follow each other.

use crate::frames::{AxisKind, Stack};

/// Smaller pictures are samples, not a movie's frames.
const SHORTEST_SIDE: usize = 16;

/// The fewest moments that are held at once, and the most values in so many: 32 slices of 2048×2048.
pub const FEWEST_HELD: usize = 32;
const MOST_VALUES: usize = 1 << 27;

/// A stack's frames as `[runs, length, lanes]`: separate runs, each of moments that follow each other, each of
/// which has several frames, such as channels.
pub struct Sequence {
    /// The source's axis that counts the moments.
    pub axis: usize,
    pub runs: usize,
    pub length: usize,
    pub lanes: usize,
}

impl Sequence {
    pub fn along(stack: &Stack, axis: usize) -> Self {
        let shape = &stack.layout.shape;
        let lanes = shape[axis + 1..stack.space()[0]].iter().product();
        Self { axis, runs: shape[..axis].iter().product(), length: shape[axis], lanes }
    }

    /// Along the longest axis of time or depth of which enough can be held at once, if there is one.
    pub fn of(stack: &Stack) -> Option<Self> {
        let (axes, shape, extent) = (stack.layout.axes.as_ref()?, &stack.layout.shape, stack.extent());
        let leading = axes.iter().position(|&axis| axis == AxisKind::Y).filter(|_| extent.len() == 2)?;
        let fits = |own: &Self| {
            own.length.min(FEWEST_HELD) * own.lanes * stack.stored_channels() * stack.size() <= MOST_VALUES
        };
        let candidates = (0..leading)
            .filter(|&axis| axes[axis] != AxisKind::C && shape[axis] > 1)
            .map(|axis| Self::along(stack, axis));
        candidates
            .filter(fits)
            .max_by_key(|own| own.length)
            .filter(|_| extent.iter().all(|&side| side >= SHORTEST_SIDE))
    }
}
