//! Teaching the n-h-k-h-n autoencoder of Heckel et al., §7.2.

use burn::optim::ModuleOptimizer;
use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};

use super::Settings;
use super::fit::{Examples, Lesson, Loss, Schedule};
use super::set::Set;
use crate::compute::linalg::{eigen, matrix_power};
use crate::compute::{Adam, indices, rows, tensor, values};
use crate::error::Result;
use crate::frames::{Array, stats};
use crate::prior::{Dense, Generator, Layer, Misfit, Samples};
use crate::simulate::gaussian;
use crate::{Context, Random};

/// The first layer learns on this many principal components, and is folded back afterwards. On
/// digits that is a fifth of the work for no loss.
const COMPONENTS: usize = 128;

pub struct Autoencoder<'a> {
    set: &'a Set<'a>,
    settings: &'a Settings,
    /// From a sample to its principal components.
    project: Layer,
    /// The mean sample, where the layers have biases; the paper's model has none.
    mean: Option<Array>,
    /// Every sample's components, and then the samples themselves, as far as the memory allows.
    kept: [Option<Tensor<2>>; 2],
    device: Device,
}

impl<'a> Autoencoder<'a> {
    pub fn new(set: &'a Set<'a>, settings: &'a Settings, context: &Context) -> Result<Self> {
        let (survey, device) = (set.survey()?, context.device.clone());
        let mean = (!set.samples.pixels).then(|| survey.mean_part().reshaped(&[1, set.size()]));
        let centre = mean.clone().map(|mean| rows(mean, &device));
        let centred = centre.iter().fold(rows(survey, &device), |survey, centre| survey - centre.clone());
        let weight = components(centred, COMPONENTS.max(4 * settings.latent), &mut context.random(1));
        let bias = centre.map(|centre| -centre.matmul(weight.clone()));
        let (width, project) = (weight.dims()[1], Layer { weight, bias });
        let affords = |values: usize| 4 * values * set.count() <= context.memory;
        let kept = [
            affords(width).then(|| set.mapped(width, |samples| project.forward(samples), &device)).transpose()?,
            affords(width + set.size()).then(|| set.mapped(set.size(), |samples| samples, &device)).transpose()?,
        ];
        Ok(Self { set, settings, project, mean, kept, device })
    }

    /// The generator that these weights are, with its latents whitened.
    pub fn finish(&self, weights: &[Tensor<2>]) -> Result<Generator> {
        let [mut encoder, mut decoder] = networks(weights);
        encoder.layers[0] = self.project.then(&encoder.layers[0]);

        // Latents of unit second moment make N(0, I) their prior, and descent well conditioned.
        let latents = encoder.forward(rows(self.set.survey()?, &self.device));
        let centre = self.mean.as_ref().map(|_| latents.clone().mean_dim(0));
        let latents = centre.iter().fold(latents, |latents, centre| latents - centre.clone());
        let moment = latents.clone().transpose().matmul(latents.clone()) / latents.dims()[0] as f32;
        let [shrink, grow] = [-0.5, 0.5].map(|power| matrix_power(moment.clone(), power, 1e-5));
        let bias = centre.clone().map(|centre| -centre.matmul(shrink.clone()));
        encoder.layers[1] = encoder.layers[1].then(&Layer { weight: shrink, bias });
        decoder.layers[0] = Layer { weight: grow, bias: centre }.then(&decoder.layers[0]);

        let mut generator = Generator { decoder, encoder: Some(encoder), samples: self.set.samples.clone() };
        let held_out = rows(self.set.read(&self.set.held_out)?, &self.device);
        let made = generator.reconstruct(held_out.clone()).expect("it has an encoder");
        let residual = Array::new(&[&held_out.dims()[..1], &self.set.samples.shape].concat(), values(made - held_out));
        let error = Some(Misfit::of(&residual));
        let scale = if generator.samples.pixels { 1.0 } else { generator.samples.scale };
        generator.samples = Samples { error, scale, ..generator.samples };
        if generator.samples.pixels {
            // 8-bit pictures do not need the weights' low bits, and without them the file packs to half.
            let layers =
                generator.encoder.iter_mut().chain([&mut generator.decoder]).flat_map(|network| &mut network.layers);
            for Layer { weight, .. } in layers {
                let rounded = values(weight.clone()).into_iter().map(|value| half::bf16::from_f32(value).to_f32());
                *weight = tensor(rounded.collect(), weight.dims(), &self.device);
            }
        }
        Ok(generator)
    }
}

impl Lesson for Autoencoder<'_> {
    fn name(&self) -> &'static str {
        "autoencoder"
    }

    fn schedule(&self) -> Schedule {
        let batch = self.settings.batch.filter(|_| !self.settings.refine).unwrap_or(128);
        // A small set is gone through several times in an epoch. Digits need this many steps.
        let steps = (self.set.training.len() / batch).max(250);
        Schedule {
            epochs: self.settings.epochs.unwrap_or(2300_usize.div_ceil(steps)),
            steps,
            batch,
            share: 64,
            rate: 8e-3,
        }
    }

    fn optimiser(&self) -> ModuleOptimizer {
        Adam.into()
    }

    fn initial_weights(&self, random: &mut Random) -> Vec<Array> {
        let Settings { latent, hidden, .. } = *self.settings;
        let shapes =
            [[self.project.weight.dims()[1], hidden], [hidden, latent], [latent, hidden], [hidden, self.set.size()]];
        let mut weights: Vec<Array> = shapes
            .iter()
            .map(|shape| gaussian(shape, random).map(|value| value * (0.3 / shape[0] as f32).sqrt()))
            .collect();
        if let Some(mean) = &self.mean {
            weights.extend(shapes[..3].iter().map(|shape| Array::zeros(&[1, shape[1]])).chain([mean.clone()]));
        }
        weights
    }

    fn examples(&self, context: Context) -> Examples<'_> {
        let Schedule { steps, batch, .. } = self.schedule();
        let order = self.set.shuffled(steps * batch, &mut context.random(0));
        let places = indices(order.iter().copied(), &self.device);
        Box::new(move |range| {
            let chosen = places.clone().narrow(0, range.start, range.len());
            let [inputs, samples] = self.kept.clone().map(|all| Some(all?.select(0, chosen.clone())));
            let samples =
                samples.map_or_else(|| self.set.read(&order[range]).map(|read| rows(read, &self.device)), Ok)?;
            let inputs = inputs.unwrap_or_else(|| self.project.forward(samples.clone()));
            // The last ReLU passes no gradient to a pixel that it holds at zero, which kills the rarely
            // lit ones for good. So where the target is lit, both are lifted clear of it.
            let lift = self.set.samples.rectified.then(|| samples.clone().sign() * 16.0);
            let target = lift.iter().fold(samples, |target, lift| target + lift.clone());
            Ok(Box::new(move |weights| {
                let output =
                    lift.iter().fold(forward(weights, inputs.clone()), |output, lift| relu(output + lift.clone()));
                (output - target.clone()).square().sum() / target.dims()[1] as f32
            }))
        })
    }

    fn validation(&self, _: &Context) -> Result<Loss> {
        let samples = rows(self.set.read(&self.set.held_out)?, &self.device);
        let (inputs, rectified) = (self.project.forward(samples.clone()), self.set.samples.rectified);
        Ok(Box::new(move |weights| {
            let output = forward(weights, inputs.clone());
            (if rectified { relu(output) } else { output } - samples.clone()).square().mean()
        }))
    }
}

/// The encoder and the decoder of four weights, followed by their biases if they have any.
fn networks(weights: &[Tensor<2>]) -> [Dense; 2] {
    let layer = |i: usize| Layer { weight: weights[i].clone(), bias: weights.get(4 + i).cloned() };
    [0, 2].map(|first| Dense { layers: vec![layer(first), layer(first + 1)] })
}

/// The autoencoder as it is trained, from principal components to just before its last ReLU.
fn forward(weights: &[Tensor<2>], inputs: Tensor<2>) -> Tensor<2> {
    networks(weights).iter().fold(inputs, |values, network| network.forward(values))
}

/// The map `[n, count]` from `samples` `[_, n]` to their leading principal components, by subspace
/// iteration, scaled to a mean variance of a half.
fn components(samples: Tensor<2>, count: usize, random: &mut Random) -> Tensor<2> {
    let ([surveyed, size], device) = (samples.dims(), samples.device());
    let gram = |matrix: Tensor<2>| matrix.clone().transpose().matmul(matrix);
    let mut basis = rows(gaussian(&[size, count.min(size)], random), &device);
    for _ in 0..4 {
        let pulled = samples.clone().transpose().matmul(samples.clone().matmul(basis));
        // Twice, since one pass in `f32` leaves the weakest directions short.
        basis = (0..2).fold(pulled, |basis, _| basis.clone().matmul(matrix_power(gram(basis), -0.5, 1e-6)));
    }
    let (variances, axes) = eigen(gram(samples.matmul(basis.clone())) / surveyed as f32);
    basis.matmul(axes) * (0.7 / stats::mean(&variances).max(1e-20).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{Trips, gpus, noise};
    use crate::train::fit::fit;

    #[test]
    fn on_a_gpu_a_step_never_visits_the_host() {
        for device in gpus() {
            let context = Context::on(device);
            let settings = Settings { latent: 2, hidden: 4, epochs: Some(1), batch: Some(1), refine: false };
            // A tenth are held out, so these make epochs of 252 and 261 steps.
            let [fewer, more] = [280, 290].map(|count| {
                let samples = noise(&[count, 4], 1).map(|value| value.max(0.0));
                let set = Set::new(&samples, false).unwrap();
                let lesson = Autoencoder::new(&set, &settings, &context).unwrap();
                Trips::of(|| fit(&lesson, &mut Default::default(), &mut |_| Ok(()), &context).unwrap())
            });
            assert!(fewer == more && more.reads > 0, "{fewer:?}, {more:?}");
        }
    }
}
