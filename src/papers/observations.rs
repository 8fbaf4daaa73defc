//! Whitened frames in chunks, kept as far as the memory allows and otherwise read again.

use std::ops::Range;

use burn::tensor::Tensor;

use crate::compute::{Fourier, Spectra, Spectrum, largest_tensor, on_cpu, rows, stream};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::frames::{Array, ArrayExt, Stack, stats};
use crate::operator::{Convolution, Damping, Operator, Restricted};

/// The samples of a chunk on the CPU, and on a GPU: enough to hide the cost of a graph or a launch.
const CHUNK: [usize; 2] = [1 << 19, 1 << 24];

/// The fewest frames of a chunk, so that work on each frequency is shared by several.
const FEWEST_FRAMES: usize = 8;

/// A frame that lacks more than this share of its samples is left out.
const MOSTLY_MISSING: f32 = 0.5;

/// Times that the gains are measured again, from frames whose gaps the last gains have filled.
const REMEASUREMENTS: usize = 3;

/// Filters frames by a gain for each frequency.
#[derive(Clone, Debug)]
pub struct Whitener {
    pub fourier: Fourier,
    pub gains: Tensor<1>,
    /// Each channel's value `v` is taken as `(v − offset) / scale`.
    pub offsets: Vec<f32>,
    pub scale: f32,
}

/// A few frames, whitened.
#[derive(Clone)]
pub struct Chunk {
    /// Of the channels' mean.
    pub spectra: Spectra,
    /// The frames that were read, and those of them that are here, counted from the first.
    pub frames: Range<usize>,
    pub present: Vec<usize>,
    /// 1 where a sample is missing, `[count, size]`. The spectra hold a guess there.
    pub gaps: Option<Tensor<2>>,
}

impl Whitener {
    /// How many frames make a chunk. They are transformed in pairs, so it is even.
    pub fn chunk_length(&self) -> usize {
        let device = self.fourier.device();
        (CHUNK[usize::from(!on_cpu(device))].min(largest_tensor(device) / 4) / self.fourier.size()).max(FEWEST_FRAMES)
            / 2
            * 2
    }

    /// `None` if all these frames are missing.
    pub fn read(&self, stack: &Stack, frames: Range<usize>) -> Result<Option<Chunk>> {
        let (offset, gain, device) = (stats::mean(&self.offsets), self.scale.recip(), self.fourier.device());
        let mut grey = stack.read_grey(frames.clone())?.mapv_into(move |value| (value - offset) * gain);
        let (mut present, mut gaps): (Vec<usize>, _) = ((0..frames.len()).collect(), None);
        if grey.has_gaps() {
            present.retain(|&i| stats::mean(&grey.part(i).seen().values()) >= 1.0 - MOSTLY_MISSING);
            grey = grey.select(ndarray::Axis(0), &present);
            gaps = grey.has_gaps().then(|| rows(1.0 - grey.seen(), device));
            grey.mapv_inplace(|value| if value.is_nan() { 0.0 } else { value });
        }
        Ok((!present.is_empty()).then(|| {
            let spectra =
                self.fourier.filtered(&self.fourier.spectra(rows(grey, device)), &Spectrum::real(self.gains.clone()));
            let chunk = Chunk { spectra, frames, present, gaps };
            Chunk { spectra: self.impute(&chunk, chunk.spectra.clone()), ..chunk }
        }))
    }

    /// The chunk's spectra, with its missing samples moved to where they leave least of a whitened
    /// `residual`. If that is the spectra themselves, this is kriging.
    pub fn impute(&self, chunk: &Chunk, residual: Spectra) -> Spectra {
        let Some(gaps) = &chunk.gaps else { return chunk.spectra.clone() };
        let whiten = Convolution::new(&self.fourier, Spectrum::real(self.gains.clone()));
        let operator = Restricted { operator: &whiten, support: gaps.clone() };
        let (undamped, zeros) = (Damping::plain(Tensor::zeros([1], self.fourier.device())), gaps.zeros_like());
        let step = operator.least_squares(operator.adjoint(self.fourier.frames(&residual, None)), &undamped);
        let excess = step(zeros.clone(), &zeros);
        chunk.spectra.clone() - self.fourier.spectra(operator.apply(excess))
    }
}

/// All frames of a stack, whitened.
pub struct Observations<'a> {
    pub stack: &'a Stack<'a>,
    pub whitener: Whitener,
    /// Whether any frame that is here lacks samples.
    pub has_gaps: bool,
    /// The frames of each chunk that is not all missing, and how many of them are present.
    parts: Vec<(Range<usize>, usize)>,
    kept: Vec<Chunk>,
}

impl<'a> Observations<'a> {
    /// Whitens by the `gains` that follow from the frames' summed power and their number. With `centred`,
    /// a constant is taken off first, since it may be a camera's offset.
    pub fn read(
        stack: &'a Stack<'a>,
        centred: bool,
        gains: impl Fn(Tensor<1>, usize) -> Tensor<1>,
        context: &Context,
    ) -> Result<Self> {
        let (size, fourier) = (stack.size(), Fourier::new(&stack.extent(), &context.device));
        let mut whitener =
            Whitener { gains: Tensor::ones([size], fourier.device()), fourier, offsets: Vec::new(), scale: 1.0 };
        let length = whitener.chunk_length();
        let ranges: Vec<_> =
            (0..stack.count()).step_by(length).map(|first| first..stack.count().min(first + length)).collect();
        let first = first_that_varies(stack, &ranges)?.moved(1, 0);
        whitener.offsets =
            first.parts().map(|channel| if centred { stats::mean(&channel.values()) } else { 0.0 }).collect();
        whitener.scale = stats::deviation(&first.values());

        let mut measurements = 0;
        loop {
            let (mut parts, mut kept, mut power, mut gaps) =
                (Vec::new(), Vec::new(), whitener.gains.zeros_like(), false);
            let read = |frames: &Range<usize>| {
                let chunk = context.proceed().and_then(|()| whitener.read(stack, frames.clone()))?;
                Ok(chunk.map(|chunk| (whitener.fourier.cross(&chunk.spectra, &chunk.spectra).re, chunk)))
            };
            stream(&context.device, &ranges, length * size, read, |found| {
                let Some((own, chunk)) = found else { return Ok(()) };
                (power, gaps) = (power.clone() + own, gaps || chunk.gaps.is_some());
                parts.push((chunk.frames.clone(), chunk.present.len()));
                let bytes = size_of::<f32>() * size * length * (1 + usize::from(gaps));
                kept.extend((bytes * parts.len() <= context.memory).then_some(chunk));
                Ok(())
            })?;
            let count = parts.iter().map(|(_, present)| present).sum();
            if count == 0 {
                return Err(Error::Data(
                    "every frame lacks most of its samples, so there is nothing to recover".into(),
                ));
            }
            let old = whitener.gains;
            whitener.gains = gains(power / old.clone().square(), count);
            measurements += 1;
            if !gaps || measurements > REMEASUREMENTS {
                let change = Spectrum::real(whitener.gains.clone() / old);
                let update =
                    |chunk: Chunk| Chunk { spectra: whitener.fourier.filtered(&chunk.spectra, &change), ..chunk };
                return Ok(Self {
                    stack,
                    kept: kept.into_iter().map(update).collect(),
                    whitener,
                    has_gaps: gaps,
                    parts,
                });
            }
        }
    }

    /// The number of chunks.
    pub fn chunks(&self) -> usize {
        self.parts.len()
    }

    /// The number of frames.
    pub fn count(&self) -> usize {
        self.count_in(self.chunks())
    }

    /// The number of frames in the first `chunks` chunks.
    pub fn count_in(&self, chunks: usize) -> usize {
        self.parts[..chunks].iter().map(|(_, present)| present).sum()
    }

    /// The number of leading chunks that hold at least this many frames, or all.
    pub fn chunks_for(&self, frames: usize) -> usize {
        (1..self.chunks()).find(|&chunks| self.count_in(chunks) >= frames).unwrap_or(self.chunks())
    }

    pub fn chunk(&self, index: usize) -> Result<Chunk> {
        let read = || self.whitener.read(self.stack, self.parts[index].0.clone());
        let chunk = self.kept.get(index).map_or_else(read, |kept| Ok(Some(kept.clone())))?;
        chunk.ok_or_else(|| Error::Data("it changed while it was being read".into()))
    }

    /// Folds `work` on each of the first `chunks` chunks, in order, with `add`.
    pub fn sum<T: Send>(
        &self,
        chunks: usize,
        work: impl Fn(&Chunk) -> Result<T> + Sync,
        add: impl Fn(T, T) -> T,
    ) -> Result<T> {
        let (fourier, mut total) = (&self.whitener.fourier, None);
        // A chunk's result is about a frame's worth.
        stream(
            fourier.device(),
            &(0..chunks).collect::<Vec<_>>(),
            fourier.size(),
            |&index| work(&self.chunk(index)?),
            |part| {
                total = total.take().into_iter().chain([part]).reduce(&add);
                Ok(())
            },
        )?;
        Ok(total.expect("there is at least one chunk"))
    }
}

/// The first of these `ranges` of frames that is not constant.
fn first_that_varies(stack: &Stack, ranges: &[Range<usize>]) -> Result<Array> {
    for frames in ranges {
        let frames = stack.read(frames.clone())?;
        let (low, high) = stats::extremes(&frames.values());
        if low < high {
            return Ok(frames);
        }
    }
    Err(Error::Data("its frames are constant or missing, so there is nothing to recover".into()))
}
