//! Fourier transforms of one to three axes on the CPU, on rustfft.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rustfft::algorithm::BluesteinsAlgorithm;
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftDirection, FftPlanner};

use super::planes::{Buffers, Planes};
use super::simd::vectorised;
use super::transpose::transpose;

/// Complex values transformed together: with their scratch, they stay in a core's own cache.
const BLOCK: usize = 4096;

/// Unnormalised transforms of one shape.
///
/// Each axis is transformed while it is last, and then rotated to the front. The final rotation is
/// skipped, so a spectrum's axes are the signal's rotated left by one.
pub struct Plan {
    /// Forward and inverse, for each axis.
    axes: Vec<[Arc<dyn Fft<f32>>; 2]>,
    size: usize,
    /// For each line of a spectrum, the one that holds its negative frequencies.
    mirrors: Vec<usize>,
    /// For a real picture that has no other to share a transform with.
    planes: Option<Planes>,
}

/// Buffers for a block of signals. Each thread keeps its own from call to call.
#[derive(Default)]
pub struct Work {
    pub data: Vec<Complex32>,
    spare: Vec<Complex32>,
    scratch: Vec<Complex32>,
    buffers: Buffers,
}

/// Forward and inverse.
pub fn transforms(length: usize) -> [Arc<dyn Fft<f32>>; 2] {
    static PLANNER: LazyLock<Mutex<FftPlanner<f32>>> = LazyLock::new(|| Mutex::new(FftPlanner::new()));
    let mut planner = PLANNER.lock().unwrap_or_else(PoisonError::into_inner);
    [FftDirection::Forward, FftDirection::Inverse].map(|direction| planned(&mut planner, length, direction))
}

/// rustfft takes a prime factor by Rader's algorithm. For a short length with a large one, Bluestein's on a power of two is
/// quicker: by a quarter at 127, and threefold at 118.
fn planned(planner: &mut FftPlanner<f32>, length: usize, direction: FftDirection) -> Arc<dyn Fft<f32>> {
    const LONGEST: usize = 256;
    const SMALL_FACTOR: usize = 50;
    let is_prime = |number: usize| (2..=number.isqrt()).all(|factor| !number.is_multiple_of(factor));
    if length <= LONGEST && (SMALL_FACTOR..=length).any(|factor| length.is_multiple_of(factor) && is_prime(factor)) {
        return Arc::new(BluesteinsAlgorithm::new(
            length,
            planner.plan_fft((2 * length).next_power_of_two(), direction),
        ));
    }
    planner.plan_fft(length, direction)
}

impl Plan {
    pub fn new(shape: &[usize]) -> Self {
        let planes = match *shape {
            [height, width] if width.is_multiple_of(2) => Some(Planes::new([height, width / 2].map(transforms))),
            _ => None,
        };
        Self {
            axes: shape.iter().map(|&length| transforms(length)).collect(),
            size: shape.iter().product(),
            mirrors: positions(&[&[1], &shape[1..]].concat(), &vec![0; shape.len()], true),
            planes,
        }
    }

    /// How many complex values to transform together: a whole number of signals.
    pub fn block(&self) -> usize {
        (BLOCK / self.size).max(1) * self.size
    }

    /// Lends this thread's buffers to `job`, which is compiled for the best vector instructions.
    #[inline(always)]
    pub fn with_work<T>(&self, job: impl FnOnce(&mut Work) -> T) -> T {
        thread_local!(static WORK: RefCell<Work> = RefCell::default());
        WORK.with_borrow_mut(|work| {
            let scratch = self.axes.iter().flatten().map(|fft| fft.get_inplace_scratch_len()).max();
            work.scratch.resize(scratch.unwrap_or(0), Complex32::ZERO);
            vectorised(
                #[inline(always)]
                || job(work),
            )
        })
    }

    /// Transforms each signal in `work.data`.
    pub fn forward(&self, work: &mut Work) {
        for (axis, [fft, _]) in self.axes.iter().enumerate().rev() {
            fft.process_with_scratch(&mut work.data, &mut work.scratch);
            if axis > 0 {
                self.rotate(work, fft.len());
            }
        }
    }

    /// Undoes [`forward`](Self::forward), but for a factor of the signal's size.
    pub fn inverse(&self, work: &mut Work) {
        for (axis, [_, fft]) in self.axes.iter().enumerate() {
            if axis > 0 {
                self.rotate(work, self.size / fft.len());
            }
            fft.process_with_scratch(&mut work.data, &mut work.scratch);
        }
    }

    /// Puts the spectrum of one real `signal` in `work.data`.
    #[inline(always)]
    pub fn forward_real(&self, signal: &[f32], work: &mut Work) {
        let Some(planes) = &self.planes else {
            work.data.clear();
            work.data.extend(signal.iter().map(|&re| Complex32::new(re, 0.0)));
            return self.forward(work);
        };
        work.data.resize(self.size, Complex32::ZERO);
        let (length, (half, rest)) = (self.axes[0][0].len(), work.data.split_at_mut(planes.frequencies()));
        planes.forward(signal, half, &mut work.buffers);
        for (line, mirror) in rest.chunks_mut(length).zip(&self.mirrors[half.len() / length..]) {
            with_mirror(line, &half[mirror * length..][..length], |_, mirrored| mirrored);
        }
    }

    /// Appends to the `signals` the real part of the one whose spectrum is in `work.data`. This undoes the transform whole.
    #[inline(always)]
    pub fn inverse_real(&self, work: &mut Work, signals: &mut Vec<f32>) {
        let (scale, start) = (1.0 / self.size as f32, signals.len());
        let Some(planes) = &self.planes else {
            self.inverse(work);
            return signals.extend(work.data.iter().map(|value| value.re * scale));
        };
        work.spare.resize(planes.frequencies(), Complex32::ZERO);
        self.real_part(&work.data, 2.0 * scale, &mut work.spare);
        signals.resize(start + self.size, 0.0);
        planes.inverse(&mut work.spare, &mut signals[start..], &mut work.buffers);
    }

    /// The first lines of the spectrum of a complex signal's real part, times a `factor`.
    #[inline(always)]
    pub fn real_part(&self, spectrum: &[Complex32], factor: f32, lines: &mut [Complex32]) {
        let length = self.axes[0][0].len();
        for ((line, own), mirror) in lines.chunks_mut(length).zip(spectrum.chunks(length)).zip(&self.mirrors) {
            line.copy_from_slice(own);
            with_mirror(line, &spectrum[mirror * length..][..length], |own, other| (own + other) * (factor / 2.0));
        }
    }

    /// Transposes each signal, seen as a matrix of this `width`.
    fn rotate(&self, work: &mut Work, width: usize) {
        work.spare.resize(work.data.len(), Complex32::ZERO);
        for (from, to) in work.data.chunks_exact(self.size).zip(work.spare.chunks_exact_mut(self.size)) {
            transpose([self.size / width, width], (from, width), (to, self.size / width));
        }
        std::mem::swap(&mut work.data, &mut work.spare);
    }
}

/// Each of a line's values, combined with the conjugate of the one in its negative's place in a `mirrored` line.
#[inline(always)]
fn with_mirror(line: &mut [Complex32], mirrored: &[Complex32], combine: impl Fn(Complex32, Complex32) -> Complex32) {
    line[0] = combine(line[0], mirrored[0].conj());
    line[1..].iter_mut().zip(mirrored[1..].iter().rev()).for_each(|(own, other)| *own = combine(*own, other.conj()));
}

/// For each frequency a in a spectrum's order, the position of a + `steps`, or of its negative.
pub fn positions(shape: &[usize], steps: &[usize], negated: bool) -> Vec<usize> {
    (1..shape.len()).chain([0]).fold(vec![0], |outer, axis| {
        let length = shape[axis];
        let ahead = (0..length).map(|i| (i + steps[axis]) % length);
        let places: Vec<usize> = ahead.map(|place| if negated { (length - place) % length } else { place }).collect();
        outer.iter().flat_map(|start| places.iter().map(move |place| start * length + place)).collect()
    })
}
