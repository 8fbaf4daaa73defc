//! Reading sRGB pictures as the light that they stand for, and writing light as sRGB.

use std::ops::Range;

use super::array::Array;
use super::colour::{to_light, to_srgb};
use super::layout::Layout;
use super::stream::{Sink, Source};
use crate::error::Result;

/// A source or a sink of sRGB values, as one of light with the same white.
pub struct InLight<T> {
    pub stored: T,
    pub white: f32,
}

impl<T> InLight<T> {
    fn decode(&self, value: f32) -> f32 {
        to_light(value / self.white) * self.white
    }
}

impl Source for InLight<&dyn Source> {
    fn layout(&self) -> Layout {
        self.stored.layout()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        Ok(self.stored.read(range)?.into_iter().map(|value| self.decode(value)).collect())
    }

    fn read_region(&self, region: &[Range<usize>]) -> Result<Array> {
        Ok(self.stored.read_region(region)?.mapv_into(|value| self.decode(value)))
    }
}

impl Sink for InLight<&mut dyn Sink> {
    fn write(&mut self, light: &[f32]) -> Result<()> {
        self.stored.write(&light.iter().map(|value| to_srgb(value / self.white) * self.white).collect::<Vec<_>>())
    }
}
