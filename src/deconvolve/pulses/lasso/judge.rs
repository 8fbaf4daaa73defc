//! Whether one short pulse and sparse events really explain the frames. `benches/verdicts` counts how often this is wrong.

use crate::frames::{Array, ArrayExt, stats};
use crate::outcome::Limit::{Above, Below};
use crate::outcome::{Judgement, Measure};
use crate::simulate::Score;

/// Each half has twice the whole's error, so two differ by four times that. This is under half of what a match of 0.99 allows.
const MOST_DISAGREEMENT: f32 = 0.018;

/// The share of the signal's energy that may be left beyond the noise, and the share of the pulse's on the rim of its box.
const MOST_UNEXPLAINED: f32 = 0.1;
const MOST_EDGE_SHARE: f32 = 0.01;

/// What the last round left, in units of the noise.
pub struct Findings<'a> {
    /// Of unit length.
    pub pulse: &'a Array,
    /// The pulses that two halves of the recording give, each from its own start.
    pub halves: &'a [Array],
    pub events: &'a Array,
    /// The mean square of the frames without their background, and of what the events leave of them.
    pub powers: [f32; 2],
}

pub fn judge(Findings { pulse, halves, events, powers: [whole, left] }: &Findings) -> Judgement {
    let [a, b] = [0, 1].map(|half| Array::stack(&halves[half..=half]));
    let disagreement = Score::new(&a, &b, false).map_or(1.0, |score| 1.0 - score.cosine);
    let on_rim = |at: &[usize]| at.iter().zip(pulse.shape()).any(|(&i, &side)| side > 1 && i % (side - 1) == 0);
    let edge = (pulse.pow2() * Array::from_fn(pulse.shape(), |at| f32::from(on_rim(at)))).sum();
    let (count, peak) =
        (events.iter().filter(|&&event| event != 0.0).count(), stats::extremes(&pulse.pow2().values()).1);
    Judgement::new("sparse events explain the frames, and two halves of the recording give the same pulse")
        .require(Measure::Events, count as f32, Above(0.0), "nothing that changes from frame to frame stands above the noise; record brighter events, or more of them")
        .of_peak_share(peak)
        .expect(Measure::Disagreement, disagreement, Below(MOST_DISAGREEMENT), "two halves of the recording give different pulses, so the events are too few, faint or dense, or the pulse varies; record for longer, or use `crop` to try one part")
        .expect(Measure::Unexplained, (left - 1.0).max(0.0) / whole.max(f32::MIN_POSITIVE), Below(MOST_UNEXPLAINED), "one pulse leaves much of the signal unexplained; use `frames` or `crop` to try one part")
        .expect(Measure::EdgeShare, edge, Below(MOST_EDGE_SHARE), "the pulse does not die out within its length; try a larger `size`")
}
