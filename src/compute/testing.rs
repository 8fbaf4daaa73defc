//! What tests of tensor code share.

use std::cell::Cell;

use burn::tensor::{Device, Tensor};
use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};

use super::custom::value_and_gradient;
use super::device::{Backend, on_cpu};
use super::host::{scalar, tensor, values};
use crate::frames::{Array, ArrayExt, stats};

/// A device of every backend that runs here. With `UNSMEAR_REQUIRE_WGPU` set, wgpu has to.
pub fn devices() -> Vec<Device> {
    let open = |backend: Backend| match backend.open() {
        Ok(device) => Some(device),
        Err(cause) => {
            assert!(std::env::var_os("UNSMEAR_REQUIRE_WGPU").is_none(), "{cause}");
            // Written past the test harness, which hides what passing tests print.
            let line = format!("skipped on {backend:?}: {cause}\n");
            std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
            None
        }
    };
    [Backend::Cpu, Backend::Ndarray, Backend::Wgpu].into_iter().filter_map(open).collect()
}

/// The devices whose memory is not the host's.
pub fn gpus() -> impl Iterator<Item = Device> {
    devices().into_iter().filter(|device| !on_cpu(device))
}

/// Copies between the host and a GPU, whose work is all handed out by one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Trips {
    pub uploads: usize,
    pub reads: usize,
}

thread_local!(static TRIPS: Cell<Trips> = Cell::default());

impl Trips {
    pub(super) fn count(device: &Device, uploads: usize, reads: usize) {
        if !on_cpu(device) {
            TRIPS.set(Self { uploads: TRIPS.get().uploads + uploads, reads: TRIPS.get().reads + reads });
        }
    }

    /// Those that `job` makes.
    pub fn of<T>(job: impl FnOnce() -> T) -> Self {
        TRIPS.take();
        job();
        TRIPS.take()
    }

    /// Those that a third iteration adds to a `job` of two.
    pub fn of_an_iteration<T>(job: impl Fn(usize) -> T) -> Self {
        let [two, three] = [2, 3].map(|iterations| Self::of(|| job(iterations)));
        assert!(two.uploads > 0, "the job did not use the GPU");
        Self { uploads: three.uploads - two.uploads, reads: three.reads - two.reads }
    }
}

thread_local!(static LAUNCHES: Cell<usize> = Cell::default());

/// The kernels that `job` launches on a GPU.
pub fn launches<T>(job: impl FnOnce() -> T) -> usize {
    #[cfg(feature = "wgpu")]
    {
        use burn_cubecl::cubecl::logging::{LaunchObservation, LaunchObserver};
        struct Counter;
        impl LaunchObserver for Counter {
            fn launched(&self, _: &'static str) {
                LAUNCHES.set(LAUNCHES.get() + 1);
            }
        }
        static WATCHING: std::sync::Once = std::sync::Once::new();
        WATCHING.call_once(|| std::mem::forget(LaunchObservation::new(std::sync::Arc::new(Counter))));
    }
    LAUNCHES.take();
    job();
    LAUNCHES.take()
}

/// Standard Gaussian values.
pub fn noise(shape: &[usize], stream: usize) -> Array {
    let mut random = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(stream as u64);
    Array::from_fn(shape, |_| StandardNormal.sample(&mut random))
}

/// Asserts that the error's root mean square is within `tolerance` of the expected values' own.
#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(actual.len(), expected.len());
    let error = stats::mean_squared_error(actual, expected).sqrt() as f32;
    assert!(error <= tolerance * stats::rms(expected), "off by {error} in {}", stats::rms(expected));
}

/// Asserts that autodiff agrees with central differences along a few random directions.
#[track_caller]
pub fn assert_gradient<const D: usize>(point: &Tensor<D>, loss: impl Fn(Tensor<D>) -> Tensor<1>) {
    let gradient = values(value_and_gradient(point, &loss).1);
    let step = 2e-3 * stats::rms(&values(point.clone()));
    let (slopes, differences): (Vec<f32>, Vec<f32>) = (100..106)
        .map(|stream| {
            let direction = noise(&point.dims(), stream).into_values();
            let offset = tensor(direction.to_vec(), point.dims(), &point.device()) * step;
            let rise = scalar(loss(point.clone() + offset.clone()).sum()) - scalar(loss(point.clone() - offset).sum());
            (stats::dot(&gradient, &direction) as f32, rise / (2.0 * step))
        })
        .unzip();
    assert_close(&slopes, &differences, 0.02);
}
