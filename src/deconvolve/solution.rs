//! What blind deconvolution found.

use serde::Serialize;

use super::burst::Burst;
use super::periodic::Periodic;
use super::pulses::{Found, Pulses};
use super::settings::Kind;
use crate::context::Context;
use crate::error::{Result, require};
use crate::frames::{Array, ArrayExt, Stack, describe};

/// The common signal, and all that is needed to find the sparse ones.
#[derive(Clone, Debug)]
pub struct Solution {
    /// The model that was used.
    pub kind: Kind,
    /// Why, if the data decided.
    pub chosen_because: Option<&'static str>,
    /// The common signal, `[channels, ...extent]`.
    pub common: Array,
    /// The loss at the start and after each iteration.
    pub losses: Vec<f32>,
    /// What else explains the frames.
    pub details: Details,
    /// The extent of the frames.
    pub(super) extent: Vec<usize>,
}

/// What each kind finds besides the common signal.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "they are the kinds")]
pub enum Details {
    Burst(Burst),
    #[serde(serialize_with = "Pulses::describe")]
    Pulses(Pulses),
    Periodic(Periodic),
}

impl Solution {
    /// Whether the common signal is a picture in its own right, not a pulse or a filter.
    pub fn is_picture(&self) -> bool {
        match &self.details {
            Details::Burst(_) => true,
            Details::Pulses(_) => false,
            Details::Periodic(periodic) => periodic.picture,
        }
    }

    /// The common signal as pictures are stored: with its colours last, and no axis for one.
    pub fn common_as_stored(&self) -> Array {
        let common = self.common.clone();
        if common.shape()[0] == 1 { common.part(0) } else { common.moved(0, self.common.ndim() - 1) }
    }

    /// The extent of each frame's sparse signal.
    pub fn sparse_extent(&self) -> &[usize] {
        match &self.details {
            Details::Burst(burst) => &burst.kernels.shape()[1..],
            Details::Pulses(_) | Details::Periodic(_) => &self.extent,
        }
    }

    /// Computes the sparse signals of the `frames` and hands them to `take` in order, as
    /// `[frames, ...extent]`. They can be as large as the input, so they are never all held. They are 0 where
    /// a sample is missing.
    ///
    /// A pulse or a filter applies to any frames of the size that it was learnt on.
    ///
    /// # Errors
    /// If the frames are of another size, or reading them or `take` fails.
    pub fn for_each_sparse(
        &self,
        frames: &Stack,
        context: &Context,
        mut take: impl FnMut(Array) -> Result<()>,
    ) -> Result<()> {
        self.for_each_part(frames, context, |found| take(found.sparse))
    }

    /// As [`for_each_sparse`](Self::for_each_sparse), with a movie's events and the cells of calcium traces.
    ///
    /// # Errors
    /// If the frames are of another size, or reading them or `take` fails.
    pub fn for_each_part(
        &self,
        frames: &Stack,
        context: &Context,
        mut take: impl FnMut(Found) -> Result<()>,
    ) -> Result<()> {
        let [own, given] = [&self.extent, &frames.extent()].map(|extent| describe(extent));
        require!(own == given, "the solution is for frames of {own}, not {given}");
        match &self.details {
            Details::Burst(burst) => take(burst.kernels.clone().into()),
            Details::Pulses(pulses) => pulses.find(frames, &mut take, context),
            Details::Periodic(periodic) => periodic.find_inputs(frames, &mut |sparse| take(sparse.into()), context),
        }
    }
}
