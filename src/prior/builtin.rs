//! The priors built into the library. `checkpoints/README.md` says how each was made.

use burn::tensor::Device;

use super::Prior;
use crate::error::{Error, Result};

/// The name and the checkpoint of each built-in prior.
pub static BUILT_IN: [(&str, &[u8]); 4] = [
    ("digits", include_bytes!("../../checkpoints/digits.safetensors")),
    ("digits-10", include_bytes!("../../checkpoints/digits-10.safetensors")),
    ("digits-20", include_bytes!("../../checkpoints/digits-20.safetensors")),
    ("photo", include_bytes!("../../checkpoints/photo.safetensors")),
];

impl Prior {
    /// One of [`BUILT_IN`].
    ///
    /// # Errors
    /// If none has this name.
    pub fn built_in(name: &str, device: &Device) -> Result<Self> {
        let found = BUILT_IN.iter().find(|(own, _)| *own == name);
        Self::from_bytes(
            name,
            found.ok_or_else(|| Error::Usage(format!("no built-in prior is named {name}")))?.1,
            device,
        )
    }
}
