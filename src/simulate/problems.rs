//! Recordings of each kind, with the truth behind them.

use burn::tensor::Device;
use rand::RngExt;

use super::draws::{bernoulli_gaussian, camera_track, with_noise};
use crate::compute::{Fourier, fast_length, rows, values, vector};
use crate::context::Random;
use crate::frames::{Array, ArrayExt, stats};

/// Frames, and what they were made of.
#[derive(Clone, Debug)]
pub struct Recording {
    /// `[count, ...extent]`, and a last axis of colours if there are several.
    pub frames: Array,
    /// `[channels, ...]`.
    pub common: Array,
    /// `[count, ...]`.
    pub sparse: Array,
}

impl Recording {
    /// The recording with Gaussian noise, as a share of the frames' standard deviation.
    #[must_use]
    pub fn noisy(self, share: f32, random: &mut Random) -> Self {
        let sigma = share * stats::deviation(&self.frames.values());
        Self { frames: with_noise(self.frames, sigma, random), ..self }
    }

    /// Each channel of `common` circularly convolved with each of the `sparse` inputs of its extent.
    pub fn circular(common: Array, sparse: Array) -> Self {
        let fourier = Fourier::new(&common.shape()[1..], &Device::flex());
        let spectra = fourier.spectra(rows(sparse.clone(), fourier.device()));
        let convolve = |channel: Array| {
            Array::new(
                sparse.shape(),
                values(fourier.convolve(&spectra, vector(channel.into_values(), fourier.device()))),
            )
        };
        let mut channels: Vec<Array> = common.parts().map(convolve).collect();
        let frames =
            if channels.len() == 1 { channels.remove(0) } else { Array::stack(&channels).moved(0, sparse.ndim()) };
        Self { frames, common, sparse }
    }
}

/// Shi & Chi's model: `common` `[channels, ...extent]` convolved with Bernoulli–Gaussian inputs.
pub fn periodic(common: Array, count: usize, theta: f32, random: &mut Random) -> Recording {
    let sparse = bernoulli_gaussian(&[&[count], &common.shape()[1..]].concat(), theta, random);
    Recording::circular(common, sparse)
}

/// A `scene` `[channels, height, width]` photographed by a shaking camera, with blurs of `side`
/// pixels. The frames have real borders, so they are smaller than the scene by `side − 1`.
pub fn burst(scene: &Array, count: usize, side: usize, random: &mut Random) -> Recording {
    let kernels: Vec<Array> = (0..count).map(|_| camera_track(side, random)).collect();
    let spread: Vec<Array> = kernels.iter().map(|kernel| kernel.at_origin(&scene.shape()[1..])).collect();
    let Recording { frames, .. } = Recording::circular(scene.clone(), Array::stack(&spread));
    let extent = [scene.shape()[1] + 1 - side, scene.shape()[2] + 1 - side];
    Recording {
        frames: inner(&frames, &extent, side / 2),
        common: inner(scene, &extent, side / 2),
        sparse: Array::stack(&kernels),
    }
}

/// A short pulse of this rank: a mixed-phase wavelet in one dimension, and a lopsided spot in more.
pub fn pulse_shape(rank: usize, random: &mut Random) -> Array {
    if rank == 1 {
        let (pace, phase) = (random.random_range(0.5..0.8), random.random_range(0.5..1.2));
        let wavelet = |t: f32| (t + phase).cos() * (-t * t / 10.0).exp();
        return Array::from_fn(&[41], |at| wavelet((at[0] as f32 - 20.0) * pace));
    }
    let widths: Vec<f32> = (0..rank).map(|_| random.random_range(1.0..1.6)).collect();
    let lobe: Vec<f32> = (0..rank).map(|_| random.random_range(-2.0..2.0)).collect();
    let spot = Array::from_fn(&vec![13; rank], |at| {
        let bump = |shift: f32| {
            (-(0..rank).map(|i| ((at[i] as f32 - 6.0 - shift * lobe[i]) / widths[i]).powi(2)).sum::<f32>() / 2.0).exp()
        };
        bump(0.0) + 0.3 * bump(1.0)
    });
    let sum = spot.sum();
    spot / sum
}

/// Events at a share `theta` of the samples, through a short centred `pulse`, with real borders.
/// They are positive if the pulse is, and otherwise of either sign.
pub fn pulses(pulse: &Array, extent: &[usize], count: usize, theta: f32, random: &mut Random) -> Recording {
    let reach = pulse.shape().iter().max().map_or(0, |side| side / 2);
    let grid: Vec<usize> = extent.iter().map(|length| fast_length(length + 2 * reach)).collect();
    let mut events = bernoulli_gaussian(&[&[count], &grid[..]].concat(), theta, random);
    if stats::extremes(&pulse.values()).0 >= 0.0 {
        events = events.mapv_into(|event| if event == 0.0 { 0.0 } else { 0.5 + event.abs() });
    }
    let Recording { frames, sparse, .. } = Recording::circular(Array::stack(&[pulse.at_origin(&grid)]), events);
    Recording {
        frames: inner(&frames, extent, reach),
        common: Array::stack(std::slice::from_ref(pulse)),
        sparse: inner(&sparse, extent, reach),
    }
}

/// The part of this `extent`, `margin` from the corner, of the axes that follow the first.
fn inner(array: &Array, extent: &[usize], margin: usize) -> Array {
    let mut shape = array.shape().to_vec();
    shape[1..=extent.len()].copy_from_slice(extent);
    array.resampled(&shape, |axis, i| if (1..=extent.len()).contains(&axis) { i + margin } else { i })
}
