//! Opponent colours, and sRGB's tone curve.

use std::f32::consts::FRAC_1_SQRT_2;
use std::sync::LazyLock;

use super::array::{Array, ArrayExt};

/// Brightness, red against blue, and green against both. Being orthonormal, it keeps noise white;
/// it leaves nearly all detail in the first plane.
pub const OPPONENT: [[f32; 3]; 3] = {
    let (third, sixth) = (0.577_350_26, 0.408_248_3);
    [[third, third, third], [FRAC_1_SQRT_2, 0.0, -FRAC_1_SQRT_2], [sixth, -2.0 * sixth, sixth]]
};

/// Channels `[channels, ...]` in [`OPPONENT`] colours. Any number but three is left as it is.
pub fn to_opponent(channels: Array) -> Array {
    mixed(channels, |to, from| OPPONENT[to][from])
}

/// Undoes [`to_opponent`].
pub fn from_opponent(planes: Array) -> Array {
    mixed(planes, |to, from| OPPONENT[from][to])
}

fn mixed(planes: Array, weight: impl Fn(usize, usize) -> f32) -> Array {
    if planes.shape()[0] != 3 {
        return planes;
    }
    let (values, size) = (planes.values(), planes.len() / 3);
    let [a, b, c] = [0, 1, 2].map(|plane| &values[plane * size..][..size]);
    let mut mixed = Vec::with_capacity(values.len());
    for to in 0..3 {
        let [u, v, w] = [0, 1, 2].map(|from| weight(to, from));
        mixed.extend(a.iter().zip(b).zip(c).map(|((a, b), c)| u * a + v * b + w * c));
    }
    Array::new(planes.shape(), mixed)
}

/// The light behind a value that is stored in sRGB (IEC 61966-2-1), both with a white of 1.
pub fn to_light(stored: f32) -> f32 {
    // A table, interpolated, is several times quicker than the power, and right to a millionth.
    static TABLE: LazyLock<Vec<f32>> = LazyLock::new(|| (0..=1280).map(|i| exact(i as f32 / 1024.0)).collect());
    fn exact(stored: f32) -> f32 {
        if stored > 0.04045 { ((stored + 0.055) / 1.055).powf(2.4) } else { stored / 12.92 }
    }
    let (place, index) = (stored * 1024.0, (stored * 1024.0) as usize);
    match TABLE.get(index..index.saturating_add(2)) {
        Some(&[low, high]) => low + (high - low) * (place - index as f32),
        _ => exact(stored),
    }
}

/// Undoes [`to_light`].
pub fn to_srgb(light: f32) -> f32 {
    if light > 0.003_130_8 { 1.055 * light.powf(1.0 / 2.4) - 0.055 } else { light * 12.92 }
}
