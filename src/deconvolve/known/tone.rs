//! Whether a picture was blurred as it is stored, or in light that was then stored in sRGB.
//!
//! Under the wrong curve, every strong edge rings. So the most detailed patch is restored both ways, and the result wins that
//! has the sparser gradients for how well it explains the patch. `benches/known_blur.py` has pictures of both kinds.

use super::deblur::{Conditions, ROUGH, deblur};
use super::psf::Psf;
use crate::compute::{Fourier, map_parts, rows, values};
use crate::context::Context;
use crate::error::Result;
use crate::frames::colour::{to_light, to_srgb};
use crate::frames::detail::energy;
use crate::frames::{Array, ArrayExt, stats};
use crate::prior::Checkpoint;

/// A result costs the mean logarithm of its gradients, plus that of its residual. Gradients below this share of white count alike.
const FLAT: f32 = 0.003;

/// Its gradients are counted in this power of their usual size. Otherwise grey print would beat the black that it stands for.
const RELATIVE: f32 = 0.2;

/// What sRGB must gain. In a dark picture the curve is straight, and makes no difference.
const LEAST_GAIN: f32 = 0.002;

/// Of a stored `patch` `[channels, height, width]` with this `white`, given the `conditions` of its values and of their light.
pub fn is_srgb(patch: &Array, white: f32, psf: &Psf, conditions: [&Conditions; 2], context: &Context) -> Result<bool> {
    let (network, middle) = (&Checkpoint::photo_network(&context.device)?, patch.shape()[0] / 2);
    // The curve acts on each channel, not on their mean.
    let (stored, extent) = (&patch.parts_in(&(middle..middle + 1)), &patch.shape()[1..]);
    let (fourier, sides) = (Fourier::new(extent, &context.device), psf.taps().shape());
    // Where the PSF stays within the patch. In a thin one that is nowhere, and the gradients alone decide.
    let inner = |all: Array| {
        let shape = [0, 1].map(|axis| (extent[axis] + 1).saturating_sub(sides[axis]));
        all.part(0).window(&[0, 1].map(|axis| sides[axis] as isize / 2), &shape)
    };
    let cost = |own: &&Conditions| {
        let curve = |with: fn(f32) -> f32, values: Array| {
            if own.srgb.is_some() { values.mapv_into(|value| with(value / white) * white) } else { values }
        };
        // An error of the PSF would hide the ringing.
        let exact = &Conditions { model_error: 0.0, ..(*own).clone() };
        let (sharp, _) = deblur(&curve(to_light, stored.clone()), psf, exact, network, ROUGH, context)?;
        let blurred = fourier.filter(rows(sharp.clone(), &context.device), &fourier.kernel(psf.taps()));
        let blurred = curve(to_srgb, Array::new(stored.shape(), values(blurred)));
        let residual = stats::rms(&inner(blurred.zip(stored, |own, stored| own.min(white) - stored)).values());
        let edges = energy(&curve(to_srgb, sharp).part(0)).sqrt() + FLAT * white;
        let usual = stats::rms(&edges.values());
        Ok(stats::mean(&edges.ln().values()) - RELATIVE * usual.ln() + residual.max(f32::MIN_POSITIVE).ln())
    };
    let costs = map_parts(&context.device, &conditions, cost).into_iter().collect::<Result<Vec<f32>>>()?;
    Ok(costs[1] < costs[0] - LEAST_GAIN)
}
