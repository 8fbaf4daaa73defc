//! Finding which frames show one scene, and about how far each is shifted.

use burn::tensor::Device;

use super::frames::Frames;
use crate::compute::map_parts;
use crate::frames::ArrayExt;
use crate::solve::offset;

/// The first frames that are tried as the reference.
const REFERENCES: usize = 8;

/// Two thumbnails show one scene if their detail agrees by this cosine at the best shift.
const SAME_SCENE: f32 = 0.35;

/// The `thumbnails` that show the scene that most show, with their shifts against the first of them.
pub fn align(thumbnails: &Frames) -> Option<Vec<(usize, [f32; 2])>> {
    let count = thumbnails.count();
    let pictures: Vec<_> = (0..count).map(|frame| thumbnails.whole(frame).mean_part()).collect();
    (0..count.min(REFERENCES)).find_map(|reference| {
        let found =
            map_parts(&Device::flex(), &pictures[reference + 1..], |picture| offset(&pictures[reference], picture));
        let others = (reference + 1..).zip(found).filter(|(_, (_, cosine))| *cosine > SAME_SCENE);
        let shifts: Vec<_> =
            std::iter::once((reference, [0.0; 2])).chain(others.map(|(frame, (shift, _))| (frame, shift))).collect();
        (count == 1 || shifts.len() > ((count - 1) / 2).max(1)).then_some(shifts)
    })
}
