//! The photograph that is built in for examples.

use image::imageops::FilterType;

use crate::frames::{Array, ArrayExt};

/// NASA's portrait of Eileen Collins, `[3, side, side]` in 0..1.
pub fn photograph(side: usize) -> Array {
    let whole = image::load_from_memory(include_bytes!("../../data/photos/astronaut.png"))
        .expect("the built-in photograph is whole");
    let picture = whole.resize_exact(side as u32, side as u32, FilterType::Lanczos3).into_rgb32f();
    Array::new(&[side, side, 3], picture.into_raw()).moved(2, 0)
}
