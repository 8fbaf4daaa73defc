//! The steps are `assess` each frame, `deblur` it tile by tile, and `judge` the PSF.

use serde::Serialize;

use super::assess::{assess, gain_of_turning};
use super::deblur::{DECAY, deblur};
use super::psf::Psf;
use crate::compute::map_parts;
use crate::context::Context;
use crate::error::{Result, require, within};
use crate::frames::{Array, ArrayExt, Sink, Source, Stack, stats};
use crate::outcome::{Judgement, Limit, Measure, Outcome};
use crate::prior::{Checkpoint, Refiner};
use crate::solve::{Cut, Tiling};

/// A PSF must explain most of the detail. `benches/verdicts.rs` counts how often this limit and the next are wrong.
const MOST_MISMATCH: f32 = 0.35;
const MOST_GAIN_OF_TURNING: f32 = 1.03;

/// How a known blur was removed.
#[derive(Clone, Debug, Serialize)]
pub struct Restoration {
    /// How the input was read, in words.
    pub read_as: String,
    /// The median frame's noise level, in the data's units.
    pub sigma: f32,
    /// The level of noise that the PSF's own error amounts to there.
    pub psf_error: f32,
    /// The PSF as it was used.
    #[serde(skip)]
    pub psf: Psf,
}

/// Writes `input` without the blur of `psf` to `output`, in the same shape and units. The PSF's rank names the
/// input's last spatial axes, and each trace or picture is restored apart. Missing samples stay NaN.
///
/// `sigma` is the noise's standard deviation. By default it is estimated, with the PSF's own error.
///
/// ```
/// use unsmear::deconvolve::{Psf, restore};
/// use unsmear::frames::ArrayExt;
/// use unsmear::{Context, io::photograph, simulate};
///
/// let (context, mut random) = (Context::default(), Context::default().random(0));
/// let shaken = simulate::burst(&photograph(128), 1, 15, &mut random).noisy(0.02, &mut random);
/// let (blurred, sharp) = (shaken.frames.part(0), shaken.common.moved(0, 2));
///
/// let mut restored = Vec::new();
/// restore(&blurred, &Psf::new(&shaken.sparse.part(0))?, None, &mut restored, &context)?;
/// let psnr = |values: &[f32]| simulate::psnr(values, &sharp.values(), 1.0);
/// assert!(psnr(&restored) > psnr(&blurred.values()) + 6.0);
/// # Ok::<(), unsmear::Error>(())
/// ```
///
/// # Errors
/// If the PSF does not have the input's rank, or reading or writing fails.
pub fn restore(
    input: &dyn Source,
    psf: &Psf,
    sigma: Option<f32>,
    output: &mut dyn Sink,
    context: &Context,
) -> Result<Outcome<Restoration>> {
    within("sigma", sigma, 0.0..=1e15)?;
    let psf = psf.for_layout(&input.layout())?;
    let (stack, prior) = (Stack::planes(input, psf.taps().ndim())?, Checkpoint::built_in("photo", &context.device)?);
    let network = prior.refiner.as_ref().expect("the photo prior is a refiner");
    require!(
        matches!(stack.channels(), 1 | 3),
        "its {} interleaved channels are not colours; put the axis of channels first, or name the `axes`",
        stack.channels()
    );
    let frames = map_parts(&context.device, &(0..stack.count()).collect::<Vec<_>>(), |&frame| {
        assess(&stack, frame, &psf, sigma, context)
    });
    let frames = frames.into_iter().collect::<Result<Vec<_>>>()?;

    // What a tile's unseen margin leaves uncertain dies out within a PSF's length.
    let (side, cell) = (psf.taps().shape().iter().max().copied().unwrap_or(1), network.architecture.cell());
    let longest = Refiner::longest(network, psf.taps().ndim()).max(2 * side);
    let cut = Cut { longest, halo: (Refiner::CONTEXT + side).next_multiple_of(cell), step: cell };
    let sharpen =
        |frame: usize, tile: &Array| Ok((deblur(tile, &psf, &frames[frame].conditions, network, DECAY, context)?, ()));
    Tiling::of_frames(&stack, cut).holding(Refiner::HELD).rewrite("restoring", &stack, sharpen, output, context)?;

    let best = stats::argmax(frames.iter().map(|frame| frame.detail));
    let patch = stack.read_part(best..best + 1, &frames[best].patch)?.part(0);
    let turning = gain_of_turning(&patch, &psf, &frames[best].conditions, network, context)?;
    let mismatch = stats::median(frames.iter().map(|frame| frame.mismatch)).max(frames[best].mismatch);
    let judgement = Judgement::new("the PSF explains which detail the input lacks")
        .expect(Measure::PsfMismatch, mismatch, Limit::Below(MOST_MISMATCH), "the input has detail that this PSF would have removed, so it is not the input's blur; check the PSF's scale and direction")
        .expect(Measure::GainOfTurning, turning, Limit::Below(MOST_GAIN_OF_TURNING), "the input comes out sharper under the PSF turned by 180°; reverse each of its axes");
    let sigma = stats::median(frames.iter().map(|frame| frame.conditions.noise.sigma));
    let psf_error = stats::median(frames.iter().map(|frame| frame.conditions.model_error));
    Ok(Outcome { result: Restoration { read_as: stack.description(), sigma, psf_error, psf }, judgement })
}
