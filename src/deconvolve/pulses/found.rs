//! A model of pulses that has been learnt, and applying it to a whole recording.

use std::ops::Range;

use burn::tensor::Device;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::cells::{Cell, Population};
use super::events::{Event, Events, peaks};
use super::lasso::{self, Normalised};
use super::molecules::Molecules;
use crate::compute::{aligned_ranges, frames_at_once, ranges, stream};
use crate::context::Context;
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Stack, stats};
use crate::noise::without_blanks;
use crate::solve::{Cut, Division};

/// A movie's scene is measured anew after at most this many frames, since it bleaches unevenly and drifts.
const EPOCH: usize = 500;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Model {
    Lasso(Box<lasso::Model>),
    Molecules(Box<Molecules>),
    Cells(Population),
}

/// What explains a recording of pulses, besides the pulse and each frame's own smooth drift.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Pulses {
    /// The median frame's noise level, in the recording's units.
    pub noise: f32,
    #[serde(with = "crate::frames::packed")]
    pub(super) scene: Array,
    pub(super) model: Model,
    /// What the model's events are multiplied by.
    pub(super) unit: f32,
}

/// What was found in a few frames.
pub struct Found {
    /// Their sparse signals, `[frames, ...extent]`.
    pub sparse: Array,
    /// A movie's events.
    pub events: Vec<Event>,
    /// One for each trace, if they are calcium traces.
    pub cells: Vec<Cell>,
}

impl From<Array> for Found {
    fn from(sparse: Array) -> Self {
        Self { sparse, events: Vec::new(), cells: Vec::new() }
    }
}

impl Pulses {
    /// What the events are like.
    pub fn events(&self) -> Events {
        match &self.model {
            Model::Lasso(model) => model.kind,
            Model::Molecules(_) => Events::Positive,
            Model::Cells(_) => Events::OneSided,
        }
    }

    /// The values that a photon adds, and the value of no light, if a movie's noise shows them.
    pub fn gain_and_offset(&self) -> Option<[f32; 2]> {
        if let Model::Molecules(molecules) = &self.model { molecules.gain_and_offset() } else { None }
    }

    /// How the `frames` may be cut into pieces that give the same as the whole.
    pub(crate) fn cut(&self, frames: &Stack, context: &Context) -> Cut {
        let fitting = (Division::budget(context) / frames.size()).max(1);
        match self.model {
            Model::Molecules(_) => Cut::every(EPOCH),
            Model::Lasso(_) | Model::Cells(_) => Cut::every(fitting),
        }
    }

    /// Hands `take` what `work` finds in each of the `parts`, given the number of its first frame.
    fn run(
        &self,
        stack: &Stack,
        (device, parts): (&Device, &[Range<usize>]),
        work: impl Fn(usize, Array) -> Result<Found> + Sync,
        take: &mut dyn FnMut(Found) -> Result<()>,
        context: &Context,
    ) -> Result<()> {
        let each = |part: &Range<usize>| {
            let found = work(part.start, stack.read_grey(part.clone())?)?;
            context.advance(part.len()).map(|()| Found { sparse: found.sparse * self.unit, ..found })
        };
        stream(device, parts, stack.size() * parts[0].len(), each, take)
    }

    /// Hands what these frames hold to `take`, a few frames at a time.
    pub(crate) fn find(
        &self,
        stack: &Stack,
        take: &mut dyn FnMut(Found) -> Result<()>,
        context: &Context,
    ) -> Result<()> {
        context.progress.begin("finding the events", stack.count());
        let (host, one_by_one) =
            (Device::flex(), |frames: Range<usize>| frames.map(|frame| frame..frame + 1).collect::<Vec<_>>());
        match &self.model {
            Model::Cells(population) => {
                let work = |_, trace: Array| {
                    let (spikes, cell) = population.fit(trace.part(0));
                    Ok(Found { cells: vec![cell], ..Array::stack(&[spikes]).into() })
                };
                self.run(stack, (&host, &one_by_one(0..stack.count())), work, take, context)
            }
            Model::Molecules(molecules) => ranges(stack.count(), EPOCH).into_iter().try_for_each(|epoch| {
                let localise = molecules.localiser(stack, epoch.clone())?;
                let work = |number, frame: Array| {
                    let (sparse, events) = localise(number, frame.part(0));
                    Ok(Found { events, ..Array::stack(&[sparse]).into() })
                };
                self.run(stack, (&host, &one_by_one(epoch)), work, take, context)
            }),
            Model::Lasso(model) => {
                let (extent, device) = (stack.extent(), &context.device);
                let find = model.finder(&extent, context);
                let work = |first: usize, frames: Array| {
                    let frames = Array::stack(&frames.parts().map(without_blanks).collect::<Vec<_>>());
                    let sparse = find(&Normalised::new(frames, &self.scene))?;
                    let pictures = sparse.parts().zip(first..).filter(|(spikes, _)| spikes.ndim() > 1);
                    let events = pictures
                        .flat_map(|(spikes, frame)| peaks(frame, &(spikes * self.unit), &model.pulse))
                        .collect();
                    Ok(Found { events, ..sparse.into() })
                };
                let parts = aligned_ranges(stack.count(), frames_at_once(stack.size(), device), 2);
                self.run(stack, (device, &parts), work, take, context)
            }
        }
    }
}

impl Pulses {
    /// What a report says of them.
    pub(crate) fn describe<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let mut details = json!({
            "events": self.events(),
            "noise": self.noise,
            "background": {"static_median": stats::median(self.scene.iter().copied()), "drift": "each frame's own, and smooth"},
            "response": "linear",
        });
        if let Model::Cells(Population { indicator, .. }) = &self.model {
            (details["rise"], details["decay"]) = (indicator.rise.into(), indicator.decay.into());
            if let Some(knee) = indicator.knee {
                details["response"] = format!(
                    "supralinear: pulse ⊛ sparse is k·asinh(trace / k), with k {knee} times the trace's deviation"
                )
                .into();
            }
        }
        if let Some([gain, offset]) = self.gain_and_offset() {
            (details["gain"], details["offset"]) = (gain.into(), offset.into());
        }
        details.serialize(serializer)
    }
}
