//! Named arrays with text metadata, to and from the bytes of a safetensors file.

use std::collections::{BTreeMap, HashMap};

use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::error::{Error, Result, require};
use crate::frames::{Array, ArrayExt};

#[derive(Default)]
pub struct Tensors {
    pub arrays: BTreeMap<String, Array>,
    pub metadata: HashMap<String, String>,
}

impl Tensors {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let damaged = |cause| Error::Data(format!("not a safetensors file, or a damaged one ({cause})"));
        let metadata = SafeTensors::read_metadata(bytes).map_err(damaged)?.1.metadata().clone().unwrap_or_default();
        let mut arrays = BTreeMap::new();
        for (name, view) in SafeTensors::deserialize(bytes).map_err(damaged)?.tensors() {
            let values = match view.dtype() {
                Dtype::F32 => decode(view.data(), f32::from_le_bytes),
                Dtype::F64 => decode(view.data(), |bytes| f64::from_le_bytes(bytes) as f32),
                Dtype::F16 => decode(view.data(), |bytes| f16::from_le_bytes(bytes).to_f32()),
                Dtype::BF16 => decode(view.data(), |bytes| bf16::from_le_bytes(bytes).to_f32()),
                other => {
                    return Err(Error::Data(format!("the tensor {name} holds {other}, not floating-point numbers")));
                }
            };
            require!(!values.is_empty(), "the tensor {name} is empty");
            require!(
                values.iter().fold(true, |all, value| all & value.is_finite()),
                "the tensor {name} holds NaN or infinity"
            );
            arrays.insert(name, Array::new(view.shape(), values));
        }
        Ok(Self { arrays, metadata })
    }

    /// The file's bytes. Arrays whose names are `halved` are stored in half precision.
    pub fn to_bytes(&self, halved: impl Fn(&str) -> bool) -> Vec<u8> {
        let encode = |(name, array): (&String, &Array)| -> (Dtype, Vec<u8>) {
            if halved(name) {
                (Dtype::F16, array.values().iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect())
            } else {
                (Dtype::F32, array.values().iter().flat_map(|value| value.to_le_bytes()).collect())
            }
        };
        let encoded: Vec<_> = self.arrays.iter().map(encode).collect();
        let views = self.arrays.iter().zip(&encoded).map(|((name, array), (dtype, bytes))| {
            (name, TensorView::new(*dtype, array.shape().to_vec(), bytes).expect("an array fills its shape"))
        });
        safetensors::serialize(views, Some(self.metadata.clone())).expect("the views are consistent")
    }
}

fn decode<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&bytes| value(bytes)).collect()
}
