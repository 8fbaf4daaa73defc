//! Choosing a backend at run time.

use burn::backend::DispatchDevice;
use burn::tensor::Device;
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::error::{Error, Result};

/// One of burn's backends.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    serde::Serialize,
    Display,
    EnumMessage,
    IntoStaticStr,
    VariantArray,
    serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Backend {
    /// As `cpu`, since no GPU has been measured to be faster
    #[default]
    Auto,
    /// burn-flex, the fastest CPU backend
    Cpu,
    /// burn-ndarray, on the CPU
    Ndarray,
    /// burn-wgpu, on a GPU through Vulkan, Metal or DirectX 12
    Wgpu,
}

impl Backend {
    /// The backend's device. `Auto` is the CPU.
    ///
    /// # Errors
    /// If this build lacks the backend, or `Wgpu` finds no adapter.
    pub fn open(self) -> Result<Device> {
        match self {
            Self::Auto | Self::Cpu => Ok(Device::flex()),
            #[cfg(feature = "ndarray")]
            #[allow(deprecated, reason = "slower than flex, and kept as a second opinion")]
            Self::Ndarray => Ok(Device::new(burn_ndarray::NdArrayDevice::Cpu)),
            #[cfg(feature = "wgpu")]
            Self::Wgpu => gpu(),
            #[allow(unreachable_patterns, reason = "reachable when a backend is not built")]
            other => Err(Error::Backend(format!("this build has no {other} backend; use `backend=cpu`"))),
        }
    }

    /// The backend that a device belongs to.
    pub fn of(device: &Device) -> Self {
        match device.clone().without_autodiff().as_dispatch() {
            #[cfg(feature = "ndarray")]
            DispatchDevice::NdArray(_) => Self::Ndarray,
            #[cfg(feature = "wgpu")]
            DispatchDevice::Cube(_) => Self::Wgpu,
            DispatchDevice::Flex(_) | DispatchDevice::Autodiff(_) => Self::Cpu,
        }
    }
}

/// wgpu can be set up only once in a process.
#[cfg(feature = "wgpu")]
fn gpu() -> Result<Device> {
    use std::sync::LazyLock;
    static GPU: LazyLock<std::result::Result<Device, String>> =
        LazyLock::new(|| Device::wgpu_options().init().map_err(|cause: burn_wgpu::WgpuInitError| cause.to_string()));
    GPU.clone().map_err(|cause| {
        let cause = cause.lines().next().unwrap_or_default();
        Error::Backend(format!("wgpu found no graphics adapter ({cause}); install a driver or use `backend=cpu`"))
    })
}

/// Whether the device's tensors lie in host memory, where the CPU kernels can reach them.
pub(crate) fn on_cpu(device: &Device) -> bool {
    Backend::of(device) != Backend::Wgpu
}

/// The most values that one tensor on the device may have. A graphics adapter may allow as few as 32 million.
pub(crate) fn largest_tensor(device: &Device) -> usize {
    match device.clone().without_autodiff().as_dispatch() {
        #[cfg(feature = "wgpu")]
        DispatchDevice::Cube(own) => own.client().properties().memory.max_page_size as usize / size_of::<f32>(),
        _ => usize::MAX,
    }
}

/// What unwinds to [`guarded`].
struct Failure;

/// Ends the job because the device could not do its work. burn reports that only when a result is read.
pub(super) fn fail() -> ! {
    std::panic::resume_unwind(Box::new(Failure))
}

/// Runs a `job`, which unwinds if its work is too much for a graphics adapter.
///
/// # Errors
/// In that case, and if the job fails.
pub fn guarded<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(job)).unwrap_or_else(|cause| {
        if !cause.is::<Failure>() {
            std::panic::resume_unwind(cause);
        }
        Err(Error::Backend("the graphics adapter failed, most likely for lack of memory; use `backend=cpu`".into()))
    })
}
