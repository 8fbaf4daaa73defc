//! The weights of a burn module, in the order of its fields.

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::optim::GradientsParams;
use burn::tensor::Tensor;

use super::host::{array, tensor};
use crate::frames::{Array, ArrayExt};

/// Each of the module's weights, in host memory.
pub fn weights(module: &impl Module) -> Vec<Array> {
    struct Collect(Vec<Array>);
    impl ModuleVisitor for Collect {
        fn visit_float<const D: usize>(&mut self, weight: &Param<Tensor<D>>) {
            self.0.push(array(weight.val()));
        }
    }
    let mut collect = Collect(Vec::new());
    module.visit(&mut collect);
    collect.0
}

/// The module with other weights, which have the shapes that [`weights`] gives.
pub fn with_weights<M: Module>(module: M, weights: Vec<Array>) -> M {
    struct Replace(std::vec::IntoIter<Array>);
    impl ModuleMapper for Replace {
        fn map_float<const D: usize>(&mut self, weight: Param<Tensor<D>>) -> Param<Tensor<D>> {
            let values = self.0.next().expect("there is an array for each weight").into_values();
            weight.map(|old| tensor(values, old.dims(), &old.device()))
        }
    }
    module.map(&mut Replace(weights.into_iter()))
}

/// The value of `loss` and its gradient in the module's weights. Each call has a graph of its own, so
/// threads can differentiate one module at once.
pub fn value_and_module_gradient<M: Module>(
    module: &M,
    loss: impl FnOnce(&M) -> Tensor<1>,
) -> (Tensor<1>, GradientsParams) {
    let tracked = module.valid().train();
    let value = loss(&tracked);
    let gradient = GradientsParams::from_grads(value.backward(), &tracked);
    (value.without_autodiff(), gradient)
}
