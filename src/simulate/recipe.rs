//! A recording from a few settings, each with a default.

use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::draws::random_filter;
use super::problems::{Recording, burst, periodic, pulse_shape, pulses};
use crate::context::Random;
use crate::error::{Error, Result, refuse_unused, require, within};
use crate::frames::{Array, ArrayExt, describe};

/// The most values in all frames together; they are made in memory.
const MOST_VALUES: usize = 1 << 29;

/// The side of a blur, in pixels; a picture is at least three of them across.
const BLUR: usize = 21;

/// What is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// A picture or a random filter, circularly convolved with signed spikes
    Periodic,
    /// A picture photographed by a shaking camera
    Burst,
    /// Sparse events through a wavelet (one axis) or a lopsided spot (two or three)
    Pulses,
}

/// The settings of a simulation. The periodic model's defaults are those of Shi & Chi, §4.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// The model.
    pub kind: Kind,
    /// The common signal `[channels, ...extent]`: a picture, or for pulses the pulse.
    pub picture: Option<Array>,
    /// A frame's extent, unless it is empty; for the periodic model, that of a random filter.
    pub shape: Vec<usize>,
    /// The number of frames: by default 1000 of a picture, 8 of a burst, and otherwise 100.
    pub count: Option<usize>,
    /// The share of samples that are spikes: by default 0.1, and for pulses 0.03 in traces and otherwise 0.005.
    pub theta: Option<f32>,
    /// A random filter's largest gain over its smallest; 8 by default.
    pub kappa: Option<f32>,
    /// Gaussian noise, as a share of the frames' standard deviation.
    pub noise: f32,
}

impl Recipe {
    /// The extent of a frame.
    ///
    /// # Errors
    /// If the shape is wrong, or given beside a picture.
    pub fn extent(&self) -> Result<Vec<usize>> {
        self.shape.iter().try_for_each(|&length| within("shape", Some(length), 1..=MOST_VALUES))?;
        Ok(match (self.kind, &self.picture, &self.shape[..]) {
            (_, _, [_, _, _, _, ..]) => return Err(Error::Usage("`shape` takes one to three lengths".into())),
            (Kind::Periodic | Kind::Burst, Some(_), [_, ..]) => {
                return Err(Error::Usage("give `picture` or `shape`, not both".into()));
            }
            (Kind::Periodic | Kind::Burst, Some(picture), _) => picture.shape()[1..].to_vec(),
            (Kind::Periodic, _, []) => vec![128; 2],
            (Kind::Burst, _, []) => vec![300; 2],
            (Kind::Burst, _, &[side]) => vec![side; 2],
            (Kind::Pulses, _, []) => vec![64; 2],
            _ => self.shape.clone(),
        })
    }

    /// Makes the recording. Where it needs a picture and has none, `photograph` gives one of a side.
    ///
    /// # Errors
    /// If a setting is out of range or would be ignored, or the frames would be too large.
    pub fn record(self, photograph: impl Fn(usize) -> Array, random: &mut Random) -> Result<Recording> {
        let extent = self.extent()?;
        let Self { kind, picture, shape, count, theta, kappa, noise } = self;
        within("count", count, 1..=MOST_VALUES)?;
        within("theta", theta, 1e-6..=1.0)?;
        within("kappa", kappa, 1.0..=1e9)?;
        within("noise", Some(noise), 0.0..=1e15)?;
        refuse_unused(&[("theta", theta.is_some() && kind == Kind::Burst)], "a burst has no spikes")?;
        refuse_unused(
            &[("kappa", kappa.is_some() && (kind != Kind::Periodic || shape.is_empty()))],
            "there is no random filter",
        )?;
        require!(
            !picture.as_ref().is_some_and(Array::has_gaps),
            "the picture holds NaN; a simulation needs every sample"
        );
        let count = count.unwrap_or(match kind {
            Kind::Periodic if shape.is_empty() => 1000,
            Kind::Burst => 8,
            _ => 100,
        });
        let usage = |message: String| Err(Error::Usage(message));
        let colours = match &picture {
            _ if kind == Kind::Pulses || (kind == Kind::Periodic && !shape.is_empty()) => 1,
            Some(picture) => picture.shape()[0],
            None => 3,
        };
        if extent
            .iter()
            .try_fold(count * colours, |values, &length| values.checked_mul(length))
            .is_none_or(|values| values > MOST_VALUES)
        {
            return usage(format!(
                "{count} frames of {} are over the limit of {MOST_VALUES} values",
                describe(&[extent, Vec::from_iter((colours > 1).then_some(colours))].concat())
            ));
        }
        let recording = match kind {
            Kind::Periodic if shape.is_empty() => {
                periodic(picture.unwrap_or_else(|| photograph(extent[0])), count, theta.unwrap_or(0.1), random)
            }
            Kind::Periodic => {
                let filter = Array::stack(&[random_filter(&shape, kappa.unwrap_or(8.0), random)]);
                periodic(filter, count, theta.unwrap_or(0.1), random)
            }
            Kind::Burst if extent.len() != 2 || extent.iter().any(|&side| side < 3 * BLUR) => {
                return usage(format!("a burst needs a picture of at least {}", describe(&[3 * BLUR; 2])));
            }
            Kind::Burst => {
                let shape = [3, extent[0] + BLUR - 1, extent[1] + BLUR - 1];
                burst(
                    &picture.unwrap_or_else(|| photograph(shape[1].max(shape[2])).window(&[0; 3], &shape)),
                    count,
                    BLUR,
                    random,
                )
            }
            Kind::Pulses => {
                let pulse = picture.map_or_else(|| pulse_shape(extent.len(), random), |picture| picture.mean_part());
                if pulse.ndim() != extent.len() {
                    return usage("the pulse must have as many axes as `shape`".into());
                }
                pulses(&pulse, &extent, count, theta.unwrap_or(if extent.len() == 1 { 0.03 } else { 0.005 }), random)
            }
        };
        Ok(recording.noisy(noise, random))
    }
}
