//! What stands for the GPU's transform in a build without `wgpu`: a type that has no values.

use burn::tensor::{Device, Tensor};

pub enum Stockham {}

impl Stockham {
    pub fn new(_: &[usize], _: &Device) -> Option<Self> {
        None
    }

    pub fn forward(&self, _: Tensor<3>) -> Tensor<3> {
        match *self {}
    }

    pub fn inverse(&self, _: Tensor<3>) -> Tensor<3> {
        match *self {}
    }

    pub fn multiply(&self, _: Tensor<3>, _: Tensor<3>, _: bool) -> Tensor<3> {
        match *self {}
    }
}
