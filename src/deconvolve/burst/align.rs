//! Finding how each frame is moved and turned against the reference.

use burn::tensor::Device;

use super::shots::{Pose, Shots};
use super::slopes::{energy, slopes, softened};
use crate::compute::{Fourier, fast_length, map_parts, rows, vector};
use crate::frames::{Array, stats};

/// The least cosine between thumbnails of one scene. Unrelated pictures lie below it, and the most
/// blurred true frames at 0.52.
const SAME_SCENE: f32 = 0.35;

/// A rotation is undone if it moves a corner by more pixels than this. Chance gave up to 0.8.
const LEAST_TURN: f32 = 1.0;

/// The poses of the frames that show the scene that most show, the first being the reference; and
/// the corner of a window of this `extent`, near the middle, that has the most detail.
pub fn align(shots: &Shots, extent: [usize; 2]) -> Option<(Vec<Pose>, [isize; 2])> {
    let shortest = shots.extent[0].min(shots.extent[1]);
    let by = (shortest / 192).max((shortest / 64).min(3)).max(1);
    let still: Vec<Pose> =
        (0..shots.count()).map(|frame| Pose { frame, shift: [0; 2], angle: 0.0, pivot: [0.0; 2] }).collect();
    let thumbnails = map_parts(&Device::flex(), &still, |&pose| {
        shots.grey(pose, [0; 2], shots.extent.map(|length| length / by), by)
    });
    let poses = (0..shots.count().min(8)).find_map(|reference| {
        let found = map_parts(&Device::flex(), &thumbnails, |thumbnail| offset(&thumbnails[reference], thumbnail));
        let posed = |(pose, (shift, cosine)): (&Pose, ([f32; 2], f32))| {
            (cosine > SAME_SCENE)
                .then(|| Pose { shift: shift.map(|step| (step * by as f32).round() as isize), ..*pose })
        };
        let poses: Vec<Pose> = still.iter().zip(found).skip(reference).filter_map(posed).collect();
        (poses.len() > ((shots.count() - 1) / 2).max(1)).then_some(poses)
    })?;

    let detail = energy(&thumbnails[poses[0].frame]).map(f32::sqrt);
    let corners: Vec<[usize; 2]> = (0..9)
        .map(|i| [i / 3, i % 3])
        .map(|at| [0, 1].map(|axis| (shots.extent[axis] - extent[axis]) * [1, 3, 2][at[axis]] / 4))
        .collect();
    let within = |corner: &[usize; 2]| {
        stats::mean(
            &detail.window(&corner.map(|start| (start / by) as isize), &extent.map(|length| length / by)).values,
        )
    };
    let corner = corners[stats::argmax(corners.iter().map(within))];
    let pivot = [0, 1].map(|axis| (corner[axis] + extent[axis] / 2) as f32);
    Some((poses.into_iter().map(|pose| Pose { pivot, ..pose }).collect(), corner.map(|start| start as isize)))
}

/// The shift d, to a fraction of a pixel, at which b(p + d) is most like a(p); and the cosine
/// between their slopes there.
fn offset(a: &Array, b: &Array) -> ([f32; 2], f32) {
    let (shape, reach) = ([a.shape[0], a.shape[1]], a.shape[0].min(a.shape[1]) / 4);
    let grid = shape.map(|length| fast_length(length * 5 / 4));
    let fourier = Fourier::new(&grid, &Device::flex());
    let fade = Array::from_fn(&shape, |at| {
        (0..2).map(|axis| at[axis].min(shape[axis] - 1 - at[axis]).saturating_sub(1).min(8) as f32).product()
    });
    let [a, b] = [a, b].map(|picture| {
        let both = slopes(rows(Array::stack(&[softened(picture, 1)]), fourier.device()), shape)
            .map(|slope| Array::new(&shape, crate::compute::values(slope)));
        fourier.spectra(rows(
            Array::stack(&both).zip(&fade, |slope, weight| slope * weight).unit().padded(&[2, grid[0], grid[1]]),
            fourier.device(),
        ))
    });
    let cosines = fourier.array(&fourier.cross(&a, &b)).around_origin(&[2 * reach + 3; 2]);
    let peak: Vec<usize> = cosines.middle(2 * reach + 1).peak().iter().map(|i| i + 1).collect();
    let along = |axis: usize| {
        let [before, top, after] = [0, 1, 2]
            .map(|step| cosines.at(&[0, 1].map(|own| if own == axis { peak[own] + step - 1 } else { peak[own] })));
        peak[axis] as f32 - (reach + 1) as f32
            + ((after - before) / (4.0 * top - 2.0 * before - 2.0 * after).max(1e-30)).clamp(-0.5, 0.5)
    };
    ([along(0), along(1)], cosines.at(&peak))
}

/// The angle by which the second frame is turned against the first, or 0 if it does not matter.
/// Their `kernels` are at half size.
pub fn rotation(shots: &Shots, poses: [Pose; 2], kernels: [&Array; 2]) -> f32 {
    let (angle, scatter) = further_rotation(shots, poses, kernels);
    let corner = (shots.extent[0] as f32).hypot(shots.extent[1] as f32) / 2.0;
    if angle.abs() <= 2.0 * scatter || angle.abs() * corner <= LEAST_TURN {
        return 0.0;
    }
    // One pass falls a tenth or two short.
    angle + further_rotation(shots, [poses[0], Pose { angle, ..poses[1] }], kernels).0
}

/// The rotation that the poses leave, and its scatter, from the shifts of 4×4 blocks. Each frame is
/// blurred by the other's kernel, so that the blocks match exactly.
fn further_rotation(shots: &Shots, poses: [Pose; 2], kernels: [&Array; 2]) -> (f32, f32) {
    let (half, radius) = (shots.extent.map(|length| length / 2), kernels[0].shape[0] / 2);
    let side = (half[0].min(half[1]) / 3).min(128);
    let fourier = Fourier::new(&[fast_length(side + 2 * radius); 2], &Device::flex());
    let blurs = [kernels[1], kernels[0]].map(|kernel| fourier.kernel(kernel));
    let block = |i: usize| {
        let corner = [(0, i / 4), (1, i % 4)]
            .map(|(axis, step)| (half[axis].saturating_sub(side + 2 * radius) * step / 3) as isize);
        let [a, b] = [0, 1].map(|frame| {
            let window = shots.grey(poses[frame], corner.map(|start| 2 * start), [fourier.shape()[0]; 2], 2);
            fourier
                .array(&(&fourier.spectrum(vector(window.values, fourier.device())) * &blurs[frame]))
                .window(&[radius as isize; 2], &[side; 2])
        });
        ([corner[1] as f32, -corner[0] as f32], offset(&a, &b).0)
    };
    let blocks: Vec<_> = (0..16).map(block).collect();
    // The median over pairs of distant blocks ignores the flat ones, and whatever moved.
    let angle = |(i, j): (usize, usize)| {
        let (a, b) = (blocks[i], blocks[j]);
        let (arm, moved) = ([0, 1].map(|axis| a.0[axis] - b.0[axis]), [0, 1].map(|axis| a.1[axis] - b.1[axis]));
        let length = arm[0].hypot(arm[1]);
        (length > half[0].min(half[1]) as f32 / 4.0)
            .then(|| (arm[0] * moved[0] + arm[1] * moved[1]) / (length * length))
    };
    let angles: Vec<f32> = (0..16).flat_map(|i| (0..i).map(move |j| (i, j))).filter_map(angle).collect();
    let median = stats::median(angles.iter().copied());
    (median, stats::median(angles.iter().map(|angle| (angle - median).abs())))
}
