//! A quick estimate at half size, with roomy kernels. It settles which frames belong, whether they
//! are in sRGB, how they are turned, and how far their blur reaches.

use super::align::rotation;
use super::frames::{Frames, Pose, Window};
use super::kernels::{Kernels, Schedule, estimate, weighted_rms};
use crate::compute::map_parts;
use crate::context::Context;
use crate::error::Result;
use crate::frames::colour::to_srgb;
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt, stats};
use crate::operator::Grid;

/// sRGB is undone if that lowers the residual by this factor. Linear bursts gave 0.89 and more, and
/// sRGB ones 0.56.
const SRGB_GAIN: f32 = 0.8;

/// A survey of a window of under this side goes astray if it is run on, and gets half the rounds.
const SMALL_WINDOW: usize = 192;
const SCHEDULE: Schedule = Schedule { rounds: 10, first_noise: 0.8 };

/// A kernel that starts as a dot stays one. So it starts as a bell of this width, cut off at this share.
const BELL: f32 = 2.0;
const BELL_CUT: f32 = 0.01;

/// A frame does not belong if its residual is this many times the median frame's, and more than this many
/// typical gradients.
const STRANGER: f32 = 3.0;
const STRANGER_FLOOR: f32 = 0.5;

/// A blur reaches as far as it has this share of its peak, which is more than pruning leaves; and a kernel
/// has this many pixels to spare.
const REACH: f32 = 0.03;
const SPARE: usize = 2;

pub struct Survey {
    /// The frames that belong, now turned, and moved so that their kernels are centred.
    pub poses: Vec<Pose>,
    pub srgb: bool,
    /// At full size, `[frames, side, side]`.
    pub kernels: Array,
    /// At half size.
    pub picture: Array,
}

/// An estimate under one assumption about the tone curve.
struct Trial {
    found: Kernels,
    /// The size of each frame's residual, as it would be stored.
    errors: Vec<f32>,
}

/// A frame once its kernel is centred.
struct Settled {
    pose: Pose,
    /// How far the kernel was moved, and how far it reaches then, at full size.
    centre: [isize; 2],
    radius: usize,
}

/// Surveys the window of this `extent` at `corner`, for kernels of this `side` if it is given.
pub fn survey(
    frames: &Frames,
    mut poses: Vec<Pose>,
    corner: [isize; 2],
    extent: [usize; 2],
    side: Option<usize>,
    context: &Context,
) -> Result<Survey> {
    // Blurs may be a quarter of the window across; half of a small one, up to 32 pixels; or as given, up
    // to four fifths.
    let (shortest, device) = (extent[0].min(extent[1]), &context.device);
    let reach = side.map_or((shortest / 16).max((shortest / 8).min(8)), |side| (side / 4 + SPARE).min(shortest / 5));
    let grid = Grid::new(&extent.map(|length| length / 2), &[2 * reach + 1; 2], device);
    let bell = Array::from_fn(&grid.support, |at| {
        (-((at[0].abs_diff(reach).pow(2) + at[1].abs_diff(reach).pow(2)) as f32) / (2.0 * BELL * BELL)).exp()
    });
    let bell = summing_to_one(bell.mapv_into(|value| if value > BELL_CUT { value } else { 0.0 }));
    let schedule = Schedule { rounds: SCHEDULE.rounds / if shortest < SMALL_WINDOW { 2 } else { 1 }, ..SCHEDULE };
    let tones: &[bool] = if frames.has_white { &[false, true] } else { &[false] };
    let (found, srgb) = loop {
        let trial = |&srgb: &bool| {
            let windows = frames.windows(&poses, Window { corner, binning: 2, srgb }, &grid);
            let found =
                estimate(&windows, &grid, &Array::stack(&vec![bell.clone(); poses.len()]), None, schedule, context)?;
            let stored = windows.light.mean_part().zip(&found.residual, |light, residual| {
                if srgb { to_srgb(light) - to_srgb(light - residual) } else { residual }
            });
            Ok(Trial { errors: weighted_rms(&stored.pow2(), &found.trust), found })
        };
        let mut trials = map_parts(device, tones, trial).into_iter().collect::<Result<Vec<_>>>()?;
        let srgb = trials.get(1).is_some_and(|own| stats::rms(&own.errors) < SRGB_GAIN * stats::rms(&trials[0].errors));
        let Trial { found, errors } = trials.swap_remove(usize::from(srgb));
        let (worst, usual) = (stats::argmax(errors.iter().copied()), stats::median(errors.iter().copied()));
        if poses.len() < 3 || errors[worst] < (STRANGER * usual).max(STRANGER_FLOOR * found.unit) {
            break (found, srgb);
        }
        poses.remove(worst);
    };

    let halves: Vec<Array> = found.kernels.parts().collect();
    let settled = map_parts(device, &(0..poses.len()).collect::<Vec<_>>(), |&i| {
        let angle = if i == 0 { 0.0 } else { rotation(frames, [poses[0], poses[i]], [&halves[0], &halves[i]]) };
        let [low, high] = bounds(&box_mean(&halves[i], 2, 1));
        let centre = [0, 1].map(|axis| (low[axis] + high[axis]) as isize - 2 * reach as isize);
        let pose = Pose { angle, shift: [0, 1].map(|axis| poses[i].shift[axis] + centre[axis]), ..poses[i] };
        Settled { pose, centre, radius: (high[0] - low[0]).max(high[1] - low[1]) + SPARE }
    });
    let found_radius = settled.iter().map(|own| own.radius).fold(SPARE, usize::max);
    let radius = side.map_or(found_radius, |side| (side / 2).clamp(1, shortest / 3));
    let doubled = |(half, Settled { centre, .. }): (&Array, &Settled)| {
        let spikes = Array::from_fn(&[2 * radius + 1; 2], |at| {
            let source = [0, 1].map(|axis| {
                (at[axis] + 2 * reach)
                    .checked_add_signed(centre[axis] - radius as isize)
                    .filter(|i| i % 2 == 0 && *i <= 4 * reach)
            });
            source[0].zip(source[1]).map_or(0.0, |(y, x)| half[[y / 2, x / 2]])
        });
        summing_to_one(box_mean(&spikes, 2, 1))
    };
    Ok(Survey {
        kernels: Array::stack(&halves.iter().zip(&settled).map(doubled).collect::<Vec<_>>()),
        poses: settled.into_iter().map(|own| own.pose).collect(),
        srgb,
        picture: found.picture.window(&[0, 0], &grid.extent),
    })
}

/// The first and last row and column that a kernel reaches.
fn bounds(kernel: &Array) -> [[usize; 2]; 2] {
    let least = REACH * stats::extremes(&kernel.values()).1;
    let strong: Vec<_> = kernel.indexed_iter().filter(|(_, value)| **value >= least).map(|(at, _)| at).collect();
    [usize::min, usize::max].map(|pick| [0, 1].map(|axis| strong.iter().map(|at| at[axis]).reduce(pick).unwrap_or(0)))
}

fn summing_to_one(kernel: Array) -> Array {
    let sum = kernel.sum().max(f32::MIN_POSITIVE);
    kernel / sum
}
