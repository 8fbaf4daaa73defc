//! What has been learnt of a movie's molecules, and finding them in any of its frames.

use std::array::from_fn;
use std::ops::Range;

use super::background::Background;
use super::camera::Camera;
use super::frame::Frame;
use super::prior::Prior;
use super::region::in_depth;
use crate::deconvolve::pulses::events::Event;
use crate::deconvolve::pulses::{scene, shape};
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Stack};

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Molecules {
    pub(super) camera: Camera,
    pub(super) prior: Prior,
}

impl Molecules {
    /// Of sum 1.
    pub fn psf(&self) -> &Array {
        &self.prior.psf.samples
    }

    pub fn gain_and_offset(&self) -> Option<[f32; 2]> {
        self.camera.photons.counted.then(|| [self.camera.photons.gain, self.camera.value(0.0)])
    }

    /// What gives the sparse signal and the events of a frame with its number, for those of one `epoch`.
    pub fn localiser(
        &self,
        stack: &Stack,
        epoch: Range<usize>,
    ) -> Result<impl Fn(usize, Array) -> (Array, Vec<Event>) + Sync> {
        let (camera, psf) = (&self.camera, &self.prior.psf);
        let sampled: Vec<Array> =
            scene::sampled(stack, epoch, usize::MAX)?.into_iter().map(|frame| camera.counts(frame)).collect();
        let (background, off_centre) =
            (Background::new(&sampled, &psf.widths[psf.axes()]), shape::off_centre(&psf.samples));
        Ok(move |number: usize, values: Array| {
            let frame = Frame::fit(camera.counts(values.clone()), &background, &self.prior);
            let (shape, mut events) = (in_depth(values.shape()), Vec::new());
            let mut sparse = Array::zeros(values.shape());
            for own in frame.candidates().map(|candidate| candidate.molecule) {
                // One outside the frame is fitted for its light alone.
                if (0..3).any(|axis| !(-0.5..shape[axis] as f32 - 0.5).contains(&own.at[axis])) {
                    continue;
                }
                let brightness = camera.sign * camera.photons.gain * own.photons;
                for corner in 0..8 {
                    let at: [f32; 3] = from_fn(|axis| own.at[axis].floor() + ((corner >> axis) & 1) as f32);
                    let share: f32 = (0..3).map(|axis| 1.0 - (at[axis] - own.at[axis]).abs()).product();
                    sparse.values_mut()[frame.region.nearest(at)] += share * brightness;
                }
                let mut position = own.at;
                psf.axes().zip(&off_centre).for_each(|(axis, offset)| position[axis] += offset);
                events.push(Event {
                    frame: number as u32,
                    position,
                    brightness,
                    background: camera.value(frame.background.values()[frame.region.nearest(own.at)]),
                    sigma: psf.sigma() * own.stretch.exp(),
                    uncertainty: own.place_variance.sqrt(),
                });
            }
            (sparse.zip(&values, |spike, value| if value.is_nan() { 0.0 } else { spike }), events)
        })
    }
}
