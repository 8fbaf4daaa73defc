//! Fourier transforms of one to three axes on the CPU, on rustfft.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rustfft::algorithm::BluesteinsAlgorithm;
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftDirection, FftPlanner};

use super::simd::vectorised;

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
}

/// Buffers for a block of signals. Each thread keeps its own from call to call.
#[derive(Default)]
pub struct Work {
    pub data: Vec<Complex32>,
    spare: Vec<Complex32>,
    scratch: Vec<Complex32>,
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
        static PLANNER: LazyLock<Mutex<FftPlanner<f32>>> = LazyLock::new(|| Mutex::new(FftPlanner::new()));
        let mut planner = PLANNER.lock().unwrap_or_else(PoisonError::into_inner);
        let both = [FftDirection::Forward, FftDirection::Inverse];
        let axes = shape.iter().map(|&length| both.map(|direction| planned(&mut planner, length, direction)));
        Self { axes: axes.collect(), size: shape.iter().product() }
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

    /// Transposes each signal, seen as a matrix of this `width`.
    fn rotate(&self, work: &mut Work, width: usize) {
        work.spare.resize(work.data.len(), Complex32::ZERO);
        for (from, to) in work.data.chunks_exact(self.size).zip(work.spare.chunks_exact_mut(self.size)) {
            transpose(bytemuck::cast_slice(from), bytemuck::cast_slice_mut(to), width);
        }
        std::mem::swap(&mut work.data, &mut work.spare);
    }
}

type Pair = [f32; 2];

pub fn transpose(from: &[Pair], to: &mut [Pair], width: usize) {
    let height = from.len() / width;
    let (rows, columns) = transpose_tiles(from, to, width, height);
    for row in 0..height {
        for column in if row < rows { columns } else { 0 }..width {
            to[column * height + row] = from[row * width + column];
        }
    }
}

/// Transposes as much as whole tiles cover, and returns how many rows and columns that was.
#[cfg(target_arch = "x86_64")]
fn transpose_tiles(from: &[Pair], to: &mut [Pair], width: usize, height: usize) -> (usize, usize) {
    use std::arch::x86_64::__m256d;
    let Some(simd) = pulp::x86::V3::try_new() else { return (0, 0) };
    let (rows, columns) = (height / 4 * 4, width / 4 * 4);
    simd.vectorize(
        #[inline(always)]
        || {
            let avx = simd.avx;
            // Eight rows at a time fill whole cache lines of the output.
            for band in (0..rows).step_by(8) {
                for column in (0..columns).step_by(4) {
                    for row in (band..rows.min(band + 8)).step_by(4) {
                        let [a, b, c, d]: [__m256d; 4] = std::array::from_fn(|i| {
                            bytemuck::pod_read_unaligned(bytemuck::cast_slice(&from[(row + i) * width + column..][..4]))
                        });
                        let even = [avx._mm256_unpacklo_pd(a, b), avx._mm256_unpacklo_pd(c, d)];
                        let odd = [avx._mm256_unpackhi_pd(a, b), avx._mm256_unpackhi_pd(c, d)];
                        let tile = [
                            avx._mm256_permute2f128_pd::<0x20>(even[0], even[1]),
                            avx._mm256_permute2f128_pd::<0x20>(odd[0], odd[1]),
                            avx._mm256_permute2f128_pd::<0x31>(even[0], even[1]),
                            avx._mm256_permute2f128_pd::<0x31>(odd[0], odd[1]),
                        ];
                        for (i, line) in tile.into_iter().enumerate() {
                            to[(column + i) * height + row..][..4]
                                .copy_from_slice(&bytemuck::cast::<_, [Pair; 4]>(line));
                        }
                    }
                }
            }
        },
    );
    (rows, columns)
}

#[cfg(not(target_arch = "x86_64"))]
fn transpose_tiles(_: &[Pair], _: &mut [Pair], _: usize, _: usize) -> (usize, usize) {
    (0, 0)
}
