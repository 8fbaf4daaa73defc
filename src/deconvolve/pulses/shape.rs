//! Where a pulse sits in its box.

use crate::frames::{Array, ArrayExt};

/// The pulse in a box of this `shape` whose middle is at `origin`; zero beyond its own box.
fn boxed(pulse: &Array, origin: &[usize], shape: &[usize]) -> Array {
    Array::from_fn(shape, |at| {
        let source = (0..at.len())
            .map(|axis| (at[axis] + origin[axis]).checked_sub(shape[axis] / 2).filter(|&i| i < pulse.shape()[axis]));
        source.collect::<Option<Vec<_>>>().map_or(0.0, |source| pulse[&source[..]])
    })
}

/// A centred pulse in a box of other odd sides.
pub fn resized(pulse: &Array, shape: &[usize]) -> Array {
    boxed(pulse, &pulse.shape().iter().map(|side| side / 2).collect::<Vec<_>>(), shape)
}

/// The centre of a pulse's energy.
fn centroid(pulse: &Array) -> Vec<f32> {
    let energy = pulse.clone().unit().pow2();
    let along = |axis: usize| energy.indexed_iter().map(|(at, share)| at[axis] as f32 * share).sum();
    (0..pulse.ndim()).map(along).collect()
}

/// A pulse is centred to the nearest sample. This is the rest of the way along each axis, which belongs to its events.
pub fn off_centre(pulse: &Array) -> Vec<f32> {
    centroid(pulse).iter().zip(pulse.shape()).map(|(centre, side)| centre - (side / 2) as f32).collect()
}

/// A trace's pulse is centred on its peak, and a picture's on its energy.
pub fn centred(pulse: &Array) -> Array {
    let origin = match pulse.ndim() {
        1 => pulse.abs().peak(),
        _ => centroid(pulse).iter().map(|position| position.round() as usize).collect(),
    };
    boxed(pulse, &origin, pulse.shape())
}
