//! The frames' spectra after Shi & Chi's preconditioner R (eq. 18).

use std::ops::Range;

use burn::tensor::Tensor;

use crate::Context;
use crate::compute::{Fourier, Spectra, Spectrum, lanes, map_parts, on_cpu, rows, scalar, stream};
use crate::error::{Result, require};
use crate::frames::{Stack, stats};

/// Power below this share of the mean is the rounding of `f32`, and is not amplified further.
const FAINTEST: f32 = 1e-13;

/// Frames in chunks, whitened: R y. As many chunks as the memory allows are kept.
pub struct Whitened<'a> {
    pub stack: &'a Stack<'a>,
    pub fourier: Fourier,
    /// The frames of each chunk.
    pub chunks: Vec<Range<usize>>,
    kept: Vec<Spectra>,
    /// R is circulant, so it is a gain for each frequency.
    pub gains: Tensor<1>,
    /// Each channel's value `v` is taken as `(v − offset) / scale`.
    pub offsets: Vec<f32>,
    pub scale: f32,
    /// The variance of a whitened frame.
    pub theta: f32,
}

impl<'a> Whitened<'a> {
    /// With `centred`, a constant is taken off the frames first, since it may be a camera's offset.
    pub fn new(stack: &'a Stack<'a>, theta: f32, centred: bool, context: &Context) -> Result<Self> {
        let (size, count, device) = (stack.size(), stack.count(), &context.device);
        // Frames are transformed in pairs, so a chunk holds an even number.
        let frames = (if on_cpu(device) { 1 << 19 } else { 1 << 24 } / size).max(8) / 2 * 2;
        let chunks: Vec<_> = (0..count).step_by(frames).map(|first| first..count.min(first + frames)).collect();
        let first = stack.read(chunks[0].clone())?.moved(1, 0);
        let offsets = first.parts().map(|channel| if centred { stats::mean(&channel.values) } else { 0.0 }).collect();
        let scale = stats::deviation(&first.values);
        require!(scale > 0.0, "its first {} frames are constant, so there is nothing to recover", chunks[0].len());

        let fourier = Fourier::new(&stack.extent(), device);
        let mut data = Self {
            stack,
            fourier,
            chunks,
            kept: Vec::new(),
            gains: Tensor::zeros([size], device),
            offsets,
            scale,
            theta,
        };
        let (mut kept, mut power) = (Vec::new(), data.gains.clone());
        let transform = |frames: &Range<usize>| {
            data.read(frames).map(|spectra| (data.fourier.cross(&spectra, &spectra).re, spectra))
        };
        stream(device, &data.chunks, transform, |(own, spectra)| {
            power = power.clone() + own;
            kept.extend(Some(spectra).filter(|_| 4 * size * frames * (kept.len() + 1) <= context.memory));
            Ok(())
        })?;
        let floor = FAINTEST * scalar(power.clone().mean());
        data.gains = (power.clamp_min(floor.max(1e-20)) / (theta * (size * count) as f32)).sqrt().recip();
        let whiten = Spectrum::real(data.gains.clone());
        data.kept = kept.into_iter().map(|spectra| data.fourier.filtered(&spectra, &whiten)).collect();
        Ok(data)
    }

    /// The spectra of the channels' mean, before whitening.
    fn read(&self, frames: &Range<usize>) -> Result<Spectra> {
        let (offset, gain) = (stats::mean(&self.offsets), self.scale.recip());
        let grey = self.stack.read_grey(frames.clone())?.map(|value| (value - offset) * gain);
        Ok(self.fourier.spectra(rows(grey, self.fourier.device())))
    }

    /// The whitened spectra of one chunk.
    pub fn chunk(&self, index: usize) -> Result<Spectra> {
        match self.kept.get(index) {
            Some(spectra) => Ok(spectra.clone()),
            None => Ok(self.fourier.filtered(&self.read(&self.chunks[index])?, &Spectrum::real(self.gains.clone()))),
        }
    }

    /// The number of leading chunks that hold at least this many frames, or all.
    pub fn chunks_for(&self, frames: usize) -> usize {
        frames.div_ceil(self.chunks[0].len()).min(self.chunks.len())
    }

    /// Folds `work` on each of the first `chunks` chunks, in order, with `add`.
    pub fn sum<T: Send>(
        &self,
        chunks: usize,
        work: impl Fn(usize, &Spectra) -> Result<T> + Sync,
        add: impl Fn(T, T) -> T,
    ) -> Result<T> {
        // A wave's results are held together, and each may be a few frames' worth.
        let (mut total, wave) = (None, ((1 << 20) / self.fourier.size()).min(64).max(2 * lanes(self.fourier.device())));
        for wave in (0..chunks).collect::<Vec<_>>().chunks(wave) {
            for part in map_parts(self.fourier.device(), wave, |&index| work(index, &self.chunk(index)?)) {
                total = Some(match total {
                    Some(total) => add(total, part?),
                    None => part?,
                });
            }
        }
        Ok(total.expect("there is at least one chunk"))
    }
}
