//! A quick estimate at half size, with roomy kernels. It settles which frames belong, whether they
//! are in sRGB, how they are turned, and how far their blur reaches.

use burn::tensor::Device;

use super::align::rotation;
use super::kernels::{Estimate, estimate};
use super::shots::{Pose, Shots, to_srgb};
use super::slopes::softened;
use crate::compute::map_parts;
use crate::deconvolve::grid::Grid;
use crate::frames::{Array, coordinates, stats};

/// sRGB is undone if that lowers the residual by this factor. Linear bursts gave 0.89 and more, and
/// sRGB ones 0.56.
const SRGB_GAIN: f32 = 0.8;

pub struct Survey {
    /// The frames that belong, now turned, and moved so that their kernels are centred.
    pub poses: Vec<Pose>,
    pub srgb: bool,
    /// At full size, `[frames, side, side]`.
    pub kernels: Array,
    /// At half size.
    pub picture: Array,
}

/// Surveys the window of this `extent` at `corner`, for kernels of this `side` if it is given.
pub fn survey(
    shots: &Shots,
    mut poses: Vec<Pose>,
    (corner, extent): ([isize; 2], [usize; 2]),
    side: Option<usize>,
    device: &Device,
) -> Survey {
    let shortest = extent[0].min(extent[1]);
    let reach = side.map_or((shortest / 16).max((shortest / 8).min(8)), |side| (side / 4 + 2).min(shortest / 5));
    let grid = Grid::new(&extent.map(|length| length / 2), &[2 * reach + 1; 2], device);
    // A kernel that starts as a dot stays one.
    let bell = Array::from_fn(&grid.support, |at| {
        (-((at[0].abs_diff(reach).pow(2) + at[1].abs_diff(reach).pow(2)) as f32) / 8.0).exp()
    });
    let bell = summing_to_one(bell.map(|value| if value > 0.01 { value } else { 0.0 }));
    // A tiny survey goes astray if it is run on.
    let schedule = (if shortest >= 192 { 10 } else { 5 }, 0.8);
    let tones: &[bool] = if shots.has_white { &[false, true] } else { &[false] };
    let (found, srgb) = loop {
        let mut found = map_parts(device, tones, |&srgb| {
            let windows = shots.windows(&poses, (corner, 2), &grid, srgb);
            let found = estimate(&windows, &grid, Array::stack(&vec![bell.clone(); poses.len()]), None, schedule);
            // Residuals are compared as they would be stored.
            let stored = windows.light.mean_part().zip(&found.residual, |light, residual| {
                if srgb { to_srgb(light) - to_srgb(light - residual) } else { residual }
            });
            (errors(&found, &stored), found)
        });
        let srgb = found.get(1).is_some_and(|other| stats::rms(&other.0) < SRGB_GAIN * stats::rms(&found[0].0));
        let (errors, found) = found.swap_remove(usize::from(srgb));
        let worst = stats::argmax(errors.iter().copied());
        if poses.len() < 3 || errors[worst] < (3.0 * stats::median(errors.iter().copied())).max(0.5 * found.unit) {
            break (found, srgb);
        }
        poses.remove(worst);
    };

    let halves: Vec<Array> = found.kernels.parts().collect();
    let settled = map_parts(device, &(0..poses.len()).collect::<Vec<_>>(), |&i| {
        let angle = if i == 0 { 0.0 } else { rotation(shots, [poses[0], poses[i]], [&halves[0], &halves[i]]) };
        let [low, high] = bounds(&softened(&halves[i], 1));
        let centre = [0, 1].map(|axis| (low[axis] + high[axis]) as isize - 2 * reach as isize);
        let pose = Pose { angle, shift: [0, 1].map(|axis| poses[i].shift[axis] + centre[axis]), ..poses[i] };
        (pose, centre, (high[0] - low[0]).max(high[1] - low[1]) + 2)
    });
    let radius =
        side.map_or(settled.iter().map(|own| own.2).fold(2, usize::max), |side| (side / 2).clamp(1, shortest / 3));
    let doubled = |(half, (_, centre, _)): (&Array, &(Pose, [isize; 2], usize))| {
        let spikes = Array::from_fn(&[2 * radius + 1; 2], |at| {
            let source = [0, 1].map(|axis| {
                (at[axis] + 2 * reach)
                    .checked_add_signed(centre[axis] - radius as isize)
                    .filter(|i| i % 2 == 0 && *i <= 4 * reach)
            });
            source[0].zip(source[1]).map_or(0.0, |(y, x)| half.at(&[y / 2, x / 2]))
        });
        summing_to_one(softened(&spikes, 1))
    };
    let kernels = Array::stack(&halves.iter().zip(&settled).map(doubled).collect::<Vec<_>>());
    Survey {
        poses: settled.into_iter().map(|own| own.0).collect(),
        srgb,
        kernels,
        picture: found.picture.window(&[0, 0], &grid.extent),
    }
}

/// The size of each frame's `residual` where it can be trusted.
fn errors(found: &Estimate, residual: &Array) -> Vec<f32> {
    let error = |(residual, trust): (Array, Array)| {
        let squares = residual.map(|residual| residual * residual);
        (stats::dot(&squares.values, &trust.values) as f32 / (trust.values.iter().sum::<f32>() + 1e-6)).sqrt()
    };
    residual.parts().zip(found.trust.parts()).map(error).collect()
}

/// The first and last row and column in which a kernel has 3% of its peak.
fn bounds(kernel: &Array) -> [[usize; 2]; 2] {
    let least = 0.03 * stats::extremes(&kernel.values).1;
    let strong: Vec<Vec<usize>> = (0..kernel.values.len())
        .filter(|&i| kernel.values[i] >= least)
        .map(|i| coordinates(i, &kernel.shape))
        .collect();
    [usize::min, usize::max].map(|pick| [0, 1].map(|axis| strong.iter().map(|at| at[axis]).reduce(pick).unwrap_or(0)))
}

fn summing_to_one(kernel: Array) -> Array {
    let sum = kernel.values.iter().sum::<f32>().max(f32::MIN_POSITIVE);
    kernel.map(|value| value / sum)
}
