//! burn's autodiff: taking gradients, and adding operations of our own to its graph.

use std::sync::Arc;

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::{Autodiff, DispatchKindConversion, DispatchTensor, Flex};
use burn::tensor::Tensor;

use super::device::Backend;

/// The values of `loss` at `point`, and the gradient of their sum. Each call has a graph of its own,
/// so threads can differentiate at one point at once.
pub fn value_and_gradient<const D: usize>(
    point: &Tensor<D>,
    loss: impl FnOnce(Tensor<D>) -> Tensor<1>,
) -> (Tensor<1>, Tensor<D>) {
    let tracked = point.clone().without_autodiff().autodiff().require_grad();
    let value = loss(tracked.clone());
    let gradient = tracked.grad_remove(&mut value.backward()).expect("the loss depends on the point");
    (value.without_autodiff(), gradient)
}

/// Turns the gradient of an operation's output into that of its `i`-th input.
type Pullback<const D: usize> = Arc<dyn Fn(usize, Tensor<D>) -> Tensor<1> + Send + Sync>;

/// Enters `output`, computed outside the graph, as a differentiable function of `inputs`.
pub(super) fn attach<const D: usize, const N: usize>(
    inputs: [Tensor<1>; N],
    output: Tensor<D>,
    pullback: impl Fn(usize, Tensor<D>) -> Tensor<1> + Send + Sync + 'static,
) -> Tensor<D> {
    if !inputs.iter().any(Tensor::is_tracked) {
        return output;
    }
    let node = Node(Arc::new(pullback));
    match Backend::of(&output.device()) {
        #[cfg(feature = "ndarray")]
        #[allow(deprecated, reason = "see Backend::open")]
        Backend::Ndarray => node.enter::<burn_ndarray::NdArray, N>(inputs, output),
        #[cfg(feature = "wgpu")]
        Backend::Wgpu => node.enter::<burn_wgpu::Wgpu, N>(inputs, output),
        _ => node.enter::<Flex, N>(inputs, output),
    }
}

struct Node<const D: usize>(Pullback<D>);

const ONE_DEVICE: &str = "an operation's tensors share a device";

impl<const D: usize> Node<D> {
    fn enter<B: burn::backend::Backend, const N: usize>(self, inputs: [Tensor<1>; N], output: Tensor<D>) -> Tensor<D>
    where
        DispatchTensor: DispatchKindConversion<B> + DispatchKindConversion<Autodiff<B>>,
    {
        let parents =
            inputs.map(|input| input.autodiff().try_into_primitive::<Autodiff<B>>().expect(ONE_DEVICE).node());
        let output = output.try_into_primitive::<B>().expect(ONE_DEVICE);
        let step = <Self as Backward<B, N>>::prepare::<NoCheckpointing>(self, parents).compute_bound();
        Tensor::from_primitive::<Autodiff<B>>(match step.stateful() {
            OpsKind::Tracked(step) => step.finish((), output),
            OpsKind::UnTracked(step) => step.finish(output),
        })
    }
}

impl<B: burn::backend::Backend, const D: usize, const N: usize> Backward<B, N> for Node<D>
where
    DispatchTensor: DispatchKindConversion<B>,
{
    type State = ();

    fn backward(self, ops: Ops<(), N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let upstream = Tensor::<D>::from_primitive::<B>(gradients.consume::<B>(&ops.node));
        for (input, parent) in ops.parents.into_iter().enumerate() {
            if let Some(parent) = parent {
                let gradient = (self.0)(input, upstream.clone());
                gradients.register::<B>(parent.id, gradient.try_into_primitive::<B>().expect(ONE_DEVICE));
            }
        }
    }
}

impl<const D: usize> std::fmt::Debug for Node<D> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("custom operation")
    }
}
