//! An array in a serialised struct: `#[serde(with = "packed")]`.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::array::{Array, ArrayExt};

pub fn serialize<S: Serializer>(array: &Array, serializer: S) -> Result<S::Ok, S::Error> {
    (array.shape(), array.values()).serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Array, D::Error> {
    let (shape, values): (Vec<usize>, Vec<f32>) = Deserialize::deserialize(deserializer)?;
    Array::from_shape_vec(shape, values).map_err(D::Error::custom)
}
