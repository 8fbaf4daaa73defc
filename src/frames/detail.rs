//! Where pictures have detail, in host memory.

use super::array::{Array, ArrayExt};

/// The differences to the next row and to the next column of pictures `[..., height, width]`, wrapping around.
pub fn gradients(pictures: &Array) -> [Array; 2] {
    [2, 1].map(|back| {
        let next: Vec<isize> = (0..pictures.ndim()).map(|axis| isize::from(axis + back == pictures.ndim())).collect();
        pictures.window(&next, pictures.shape()) - pictures
    })
}

/// The gradient's squared length at each pixel.
pub fn energy(pictures: &Array) -> Array {
    let [down, across] = gradients(pictures);
    down.zip(&across, |down, across| down * down + across * across)
}
