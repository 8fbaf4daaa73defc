//! The steps are `assess` each frame, `deblur` it tile by tile, and `judge` the PSF.

use super::assess::{Assessment, assess};
use super::deblur::{Conditions, DECAY, deblur};
use super::judge::judge;
use super::psf::Psf;
use super::restoration::{Learnt, Restoration};
use super::tone::is_srgb;
use super::volume::restore_volumes;
use crate::compute::map_parts;
use crate::context::Context;
use crate::error::{Result, require, within};
use crate::frames::{Array, ArrayExt, InLight, Sink, Source, Stack, stats};
use crate::noise::Noise;
use crate::outcome::Outcome;
use crate::prior::{Checkpoint, Frozen, Refiner};
use crate::solve::{Cut, Tiling};

/// Writes `input` without the blur of `psf` to `output`, in the same shape and units. The PSF's rank names the
/// input's last spatial axes, and each trace, picture or volume is restored apart. Missing samples stay NaN.
///
/// `sigma` is the noise's standard deviation. By default it is estimated; the PSF's own error always is.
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
    restore_fitted(input, psf.for_layout(&input.layout())?, sigma, output, context)
}

/// As [`restore`], with a PSF that suits the input already.
pub fn restore_fitted(
    input: &dyn Source,
    psf: Psf,
    sigma: Option<f32>,
    output: &mut dyn Sink,
    context: &Context,
) -> Result<Outcome<Restoration>> {
    within("sigma", sigma, 0.0..=1e15)?;
    if psf.taps().ndim() == 3 {
        return restore_volumes(input, psf, sigma, &[], output, context);
    }
    let stack = Stack::planes(input, psf.taps().ndim())?;
    require!(
        matches!(stack.channels(), 1 | 3),
        "its {} interleaved channels are not colours; put the axis of channels first, or name the `axes`",
        stack.channels()
    );
    let each = |look: &(dyn Fn(usize) -> Result<Assessment> + Sync)| -> Result<Vec<_>> {
        map_parts(&context.device, &(0..stack.count()).collect::<Vec<_>>(), |&frame| look(frame)).into_iter().collect()
    };
    let frames = each(&|frame| assess(&stack, frame, &psf, noise_of(&stack, frame, sigma)?, None, context))?;
    require!(frames.iter().any(|frame| frame.conditions.levels.low.is_finite()), "all its samples are missing");

    let best = most_detailed(&frames);
    if let Some(white) = stack.layout.depth.white().filter(|_| psf.taps().ndim() == 2) {
        let patch = stack.read_part(best..best + 1, &frames[best].patch)?.part(0);
        let light = InLight { stored: input, white };
        let stack = Stack::planes(&light, 2)?;
        let look =
            |frame: usize| assess(&stack, frame, &psf, frames[frame].conditions.noise.clone(), Some(white), context);
        if is_srgb(&patch, white, &psf, [&frames[best].conditions, &look(best)?.conditions], context)? {
            return sharpen(&stack, &each(&look)?, psf, &mut InLight { stored: output, white }, context);
        }
    }
    sharpen(&stack, &frames, psf, output, context)
}

/// Writes a piece of a larger input whose PSF was judged already, and which is `srgb` or not. Its frames are assessed unless
/// their conditions are `given`.
pub fn restore_piece(
    piece: &dyn Source,
    psf: &Psf,
    sigma: Option<f32>,
    srgb: bool,
    given: &[Conditions],
    output: &mut dyn Sink,
    context: &Context,
) -> Result<()> {
    let (stored, white) = (Stack::planes(piece, psf.taps().ndim())?, piece.layout().depth.white().filter(|_| srgb));
    let light = white.map(|white| InLight { stored: piece, white });
    let stack = Stack::planes(light.as_ref().map_or(piece, |light| light), psf.taps().ndim())?;
    let of_frame = |frame: usize| match given.get(frame) {
        Some(conditions) => Ok(conditions.clone()),
        None => Ok(assess(&stack, frame, psf, noise_of(&stored, frame, sigma)?, white, context)?.conditions),
    };
    let conditions = (0..stack.count()).map(of_frame).collect::<Result<Vec<_>>>()?;
    let network = &Checkpoint::photo_network(&context.device)?;
    match white {
        Some(white) => deblur_all(&stack, &conditions, psf, network, &mut InLight { stored: output, white }, context),
        None => deblur_all(&stack, &conditions, psf, network, output, context),
    }
    .map(drop)
}

fn noise_of(stack: &Stack, frame: usize, sigma: Option<f32>) -> Result<Noise> {
    sigma.map_or_else(|| Ok(Noise::of_frame(stack, frame)?.finest()), |sigma| Ok(Noise::white(sigma)))
}

/// How a spatial axis is cut.
pub fn spatial_cut(psf: &Psf, context: &Context) -> Result<Cut> {
    Ok(cut_for(psf, &Checkpoint::photo_network(&context.device)?))
}

/// What a tile's unseen margin leaves uncertain dies out within a PSF's length.
fn cut_for(psf: &Psf, network: &Frozen) -> Cut {
    let (side, cell) = (psf.taps().shape().iter().max().copied().unwrap_or(1), network.architecture().cell());
    let longest = Refiner::longest(network, psf.taps().ndim()).max(2 * side);
    Cut { longest, halo: (Refiner::CONTEXT + side).next_multiple_of(cell), step: cell }
}

/// Writes all frames, and returns each tile's residual.
fn deblur_all(
    stack: &Stack,
    conditions: &[Conditions],
    psf: &Psf,
    network: &Frozen,
    output: &mut dyn Sink,
    context: &Context,
) -> Result<Vec<f32>> {
    let of_tile = |frame: usize, tile: &Array| deblur(tile, psf, &conditions[frame], network, DECAY, context);
    Tiling::of_frames(stack, cut_for(psf, network)).holding(Refiner::HELD).rewrite(
        "restoring",
        stack,
        of_tile,
        output,
        context,
    )
}

fn most_detailed(frames: &[Assessment]) -> usize {
    stats::argmax(frames.iter().map(|frame| frame.detail))
}

fn sharpen(
    stack: &Stack,
    frames: &[Assessment],
    psf: Psf,
    output: &mut dyn Sink,
    context: &Context,
) -> Result<Outcome<Restoration>> {
    let network = &Checkpoint::photo_network(&context.device)?;
    let planes: Vec<_> = frames.iter().map(|frame| frame.conditions.clone()).collect();
    let residuals = deblur_all(stack, &planes, &psf, network, output, context)?;

    let best = most_detailed(frames);
    let patch = stack.read_part(best..best + 1, &frames[best].patch)?.part(0);
    let mismatch = stats::median(frames.iter().map(|frame| frame.mismatch)).max(frames[best].mismatch);
    let judgement =
        judge(&patch, &psf, &frames[best].conditions, [mismatch, stats::rms(&residuals)], network, context)?;
    let srgb = frames[best].conditions.srgb.is_some();
    let sigma = stats::median(frames.iter().map(|frame| frame.conditions.noise.sigma));
    let psf_error = stats::median(frames.iter().map(|frame| frame.conditions.model_error));
    let result = Restoration {
        read_as: stack.description(),
        sigma,
        psf_error,
        srgb,
        volumes: Vec::new(),
        sections: None,
        psf,
        learnt: Learnt { planes, volumes: Vec::new() },
    };
    Ok(Outcome { result, judgement })
}
