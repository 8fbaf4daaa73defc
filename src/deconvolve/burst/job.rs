//! The steps are `find` the field of kernels, `restore` the picture tile by tile, and `judge`.

use super::details::{Burst, Placement};
use super::frames::Frames;
use super::judge::{Blur, judge, left_alone};
use super::model::Model;
use super::search::{MANY, find};
use super::tone::Tone;
use crate::compute::both;
use crate::context::Context;
use crate::deconvolve::estimate::Estimate;
use crate::error::{Result, require};
use crate::frames::filter::filled;
use crate::frames::{Array, ArrayExt, Stack, describe};
use crate::noise::Noise;
use crate::outcome::{Judgement, Limit, Measure, Outcome, Verdict};
use crate::prior::{Checkpoint, Frozen};

/// The shortest side that still holds a blur and some picture around it.
const SMALLEST: usize = 32;

/// `side` is that of the blurs, if it is known.
pub fn solve(stack: &Stack, side: Option<usize>, context: &Context) -> Result<Outcome<Estimate<Burst>>> {
    let extent = stack.extent();
    require!(
        extent.len() == 2 && extent[0].min(extent[1]) >= SMALLEST,
        "a burst needs pictures of at least {SMALLEST}×{SMALLEST}, not {}",
        describe(&extent)
    );
    require!(stack.is_grey_or_colour(), "its {} channels are not colours; choose one with `channel`", stack.channels());
    let noise = Noise::of_frame(stack, 0)?;
    // A camera's colours share part of their noise, so their mean has more than the root's share.
    let frames = Frames::read(stack, noise.finest().sigma / (stack.channels() as f32).powf(0.25), context)?;
    if frames.are_copies() {
        return only_first(stack, Measure::DistinctFrames, "the frames are copies of one photograph; give it alone");
    }
    let first = attempt(stack, &frames, &noise, side, false, context)?;
    if first.judgement.verdict != Verdict::Doubtful || frames.count() as f32 <= MANY {
        return Ok(first);
    }
    let second = attempt(stack, &frames, &noise, side, true, context)?;
    Ok(if second.judgement.verdict == Verdict::Recovered { second } else { first })
}

fn attempt(
    stack: &Stack,
    frames: &Frames,
    noise: &Noise,
    side: Option<usize>,
    late: bool,
    context: &Context,
) -> Result<Outcome<Estimate<Burst>>> {
    let network = || Checkpoint::photo_network(&context.device).inspect(Frozen::prepare);
    let (found, network) = both(&context.device, || find(frames, side, late, context), network);
    let Some(mut found) = found? else {
        let reason =
            "the frames do not show one scene, so this is just the first; give photographs taken moments apart";
        return only_first(stack, Measure::FramesThatMatch, reason);
    };
    let blur = Blur::of(&found);
    if let Blur::Absent = blur {
        (found.field, found.tone) = (found.field.without_blur(), Tone::Linear);
    }
    let model = Model::new(frames, &found, side, noise);
    if let (Blur::Absent, 1) = (blur, frames.count()) {
        return Ok(Outcome { judgement: left_alone(noise), result: model.estimate(first(stack)?, &[]) });
    }
    let (common, findings) = model.restore(!matches!(blur, Blur::Absent), &network?, context)?;
    let judgement = judge(&findings.iter().map(|own| own.evidence).collect::<Vec<_>>(), blur);
    let common = if frames.count() == 1 && judgement.verdict == Verdict::Failed { first(stack)? } else { common };
    Ok(Outcome { result: model.estimate(common, &findings), judgement })
}

fn first(stack: &Stack) -> Result<Array> {
    Ok(filled(stack.read(0..1)?.part(0), 2))
}

/// The first frame as it is, since by this `measure` there is only one.
fn only_first(stack: &Stack, measure: Measure, reason: &str) -> Result<Outcome<Estimate<Burst>>> {
    let judgement = Judgement::new("").require(measure, 1.0, Limit::Above(1.0), reason);
    let mut frames = vec![None; stack.count()];
    frames[0] = Some(Placement { gain: 1.0, offset: 0.0, shift: [0; 2], degrees: 0.0, pivot: [0.0; 2] });
    let kernels = Array::from_fn(&[stack.count(), 1, 1], |at| f32::from(at[0] == 0));
    let field = kernels.clone().reshaped(&[1, 1, stack.count(), 1, 1]);
    let details = Burst { reference: 0, srgb: false, noise: 0.0, frames, field, kernels };
    Ok(Outcome { result: Estimate { common: first(stack)?, losses: Vec::new(), details }, judgement })
}
