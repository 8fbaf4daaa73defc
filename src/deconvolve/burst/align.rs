//! Finding how each frame is moved and turned against the reference.

use burn::tensor::Device;

use super::frames::{Frames, Pose};
use crate::compute::{Fourier, fast_length, map_parts, vector};
use crate::frames::detail::energy;
use crate::frames::{Array, ArrayExt, stats};
use crate::solve::offset;

/// The least cosine between thumbnails of one scene. Unrelated pictures lie below it, and the most
/// blurred true frames at 0.52.
const SAME_SCENE: f32 = 0.35;

/// A rotation is undone if it moves a corner by more pixels than this. Chance gave up to 0.8.
const LEAST_TURN: f32 = 1.0;

/// Thumbnails are shrunk to about the first side, and by 3 as long as they keep the second.
const THUMBNAIL: [usize; 2] = [192, 64];

/// The first frames that are tried as the reference.
const REFERENCES: usize = 8;

/// Rotation is measured on this many blocks a side, of at most this many pixels at half size.
const BLOCKS: usize = 4;
const BLOCK: usize = 128;

/// The poses of the frames that show the scene that most show, the first being the reference; and
/// the corner of a window of this `extent`, near the middle, that has the most detail.
pub fn align(frames: &Frames, extent: [usize; 2]) -> Option<(Vec<Pose>, [isize; 2])> {
    let shortest = frames.extent[0].min(frames.extent[1]);
    let by = (shortest / THUMBNAIL[0]).max((shortest / THUMBNAIL[1]).min(3)).max(1);
    let still: Vec<Pose> =
        (0..frames.count()).map(|frame| Pose { frame, shift: [0; 2], angle: 0.0, pivot: [0.0; 2] }).collect();
    let thumbnails = map_parts(&Device::flex(), &still, |&pose| {
        frames.grey(pose, [0; 2], frames.extent.map(|length| length / by), by)
    });
    let poses = (0..frames.count().min(REFERENCES)).find_map(|reference| {
        let found = map_parts(&Device::flex(), &thumbnails, |thumbnail| offset(&thumbnails[reference], thumbnail));
        let posed = |(pose, (shift, cosine)): (&Pose, ([f32; 2], f32))| {
            (cosine > SAME_SCENE)
                .then(|| Pose { shift: shift.map(|step| (step * by as f32).round() as isize), ..*pose })
        };
        let poses: Vec<Pose> = still.iter().zip(found).skip(reference).filter_map(posed).collect();
        (poses.len() > ((frames.count() - 1) / 2).max(1)).then_some(poses)
    })?;

    let detail = energy(&thumbnails[poses[0].frame]).sqrt();
    // The window may stand a quarter, a half or three quarters of the way across; the middle wins a tie.
    let corners: Vec<[usize; 2]> = (0..9)
        .map(|i| [i / 3, i % 3])
        .map(|at| [0, 1].map(|axis| (frames.extent[axis] - extent[axis]) * [1, 3, 2][at[axis]] / 4))
        .collect();
    let within = |corner: &[usize; 2]| {
        stats::mean(
            &detail.window(&corner.map(|start| (start / by) as isize), &extent.map(|length| length / by)).values(),
        )
    };
    let corner = corners[stats::argmax(corners.iter().map(within))];
    let pivot = [0, 1].map(|axis| (corner[axis] + extent[axis] / 2) as f32);
    Some((poses.into_iter().map(|pose| Pose { pivot, ..pose }).collect(), corner.map(|start| start as isize)))
}

/// The angle by which the second frame is turned against the first, or 0 if it does not matter.
/// Their `kernels` are at half size.
pub fn rotation(frames: &Frames, poses: [Pose; 2], kernels: [&Array; 2]) -> f32 {
    /// The angle must be this many times the scatter of its measurements.
    const SIGNIFICANT: f32 = 2.0;
    let (angle, scatter) = further_rotation(frames, poses, kernels);
    let corner = (frames.extent[0] as f32).hypot(frames.extent[1] as f32) / 2.0;
    if angle.abs() <= SIGNIFICANT * scatter || angle.abs() * corner <= LEAST_TURN {
        return 0.0;
    }
    // One pass falls a tenth or two short.
    angle + further_rotation(frames, [poses[0], Pose { angle, ..poses[1] }], kernels).0
}

/// How a block would move under a rotation of one radian, and how it did.
struct Block {
    arm: [f32; 2],
    shift: [f32; 2],
}

/// The rotation that the poses leave, and its scatter, from the shifts of blocks. Each frame is
/// blurred by the other's kernel, so that the blocks match exactly.
fn further_rotation(frames: &Frames, poses: [Pose; 2], kernels: [&Array; 2]) -> (f32, f32) {
    let (half, radius) = (frames.extent.map(|length| length / 2), kernels[0].shape()[0] / 2);
    let side = (half[0].min(half[1]) / 3).min(BLOCK);
    let fourier = Fourier::new(&[fast_length(side + 2 * radius); 2], &Device::flex());
    let blurs = [kernels[1], kernels[0]].map(|kernel| fourier.kernel(kernel));
    let block = |i: usize| {
        let corner = [(0, i / BLOCKS), (1, i % BLOCKS)]
            .map(|(axis, step)| (half[axis].saturating_sub(side + 2 * radius) * step / (BLOCKS - 1)) as isize);
        let [a, b] = [0, 1].map(|frame| {
            let window = frames.grey(poses[frame], corner.map(|start| 2 * start), [fourier.shape()[0]; 2], 2);
            fourier
                .array(&(&fourier.spectrum(vector(window.into_values(), fourier.device())) * &blurs[frame]))
                .window(&[radius as isize; 2], &[side; 2])
        });
        Block { arm: [corner[1] as f32, -corner[0] as f32], shift: offset(&a, &b).0 }
    };
    let blocks: Vec<_> = (0..BLOCKS * BLOCKS).map(block).collect();
    // The median over pairs of distant blocks ignores the flat ones, and whatever moved.
    let angle = |(i, j): (usize, usize)| {
        let (a, b) = (&blocks[i], &blocks[j]);
        let (arm, moved) =
            ([0, 1].map(|axis| a.arm[axis] - b.arm[axis]), [0, 1].map(|axis| a.shift[axis] - b.shift[axis]));
        let length = arm[0].hypot(arm[1]);
        (length > half[0].min(half[1]) as f32 / 4.0)
            .then(|| (arm[0] * moved[0] + arm[1] * moved[1]) / (length * length))
    };
    let angles: Vec<f32> = (0..blocks.len()).flat_map(|i| (0..i).map(move |j| (i, j))).filter_map(angle).collect();
    let median = stats::median(angles.iter().copied());
    (median, stats::median(angles.iter().map(|angle| (angle - median).abs())))
}
