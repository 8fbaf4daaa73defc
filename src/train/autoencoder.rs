//! Training the n-h-k-h-n autoencoder of Heckel et al., §7.2.

use burn::module::Module;
use burn::nn::Linear;
use burn::optim::Optimizer;
use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};

use super::components::{FAINTEST, principal_components};
use super::fit::{Examples, Schedule, Scored, Task};
use super::set::Set;
use super::settings::Settings;
use crate::compute::linalg::matrix_power;
use crate::compute::modules::{weights, with_weights};
use crate::compute::{Adam, indices, rows, scalar, values};
use crate::context::{Context, Random};
use crate::error::Result;
use crate::frames::{Array, ArrayExt, stats};
use crate::prior::{Dense, Generator, Misfit, compose, linear};
use crate::simulate::gaussian;

/// The first layer learns on this many principal components, or so many for each latent, and is folded back
/// afterwards. On digits that is a fifth of the work for no loss.
const COMPONENTS: usize = 128;
const COMPONENTS_PER_LATENT: usize = 4;

/// The mean variance that they are scaled to: that of a ReLU's output.
const COMPONENT_VARIANCE: f32 = 0.5;

/// A run has about this many steps, which digits need to reach the error of the peers in `benches/`. A
/// small set is gone through several times in an epoch, so that one has at least the second number.
const STEPS: usize = 2300;
const FEWEST_STEPS: usize = 250;

/// The batch, the share of it that is worth a thread, the rate, and a first weight's variance times its inputs.
/// `cargo bench --bench speed` holds them to the peers' error.
const BATCH: usize = 128;
const SHARE: usize = 64;
const RATE: f64 = 8e-3;
const INITIAL_VARIANCE: f32 = 0.3;

/// The last ReLU passes no gradient to a pixel that it holds at zero, which kills the rarely lit ones for good.
/// So where the target is lit, both are lifted by this much, which no output falls below zero by.
const LIFT: f32 = 16.0;

/// The network as it is trained: from principal components to just before its last ReLU.
#[derive(Module, Debug)]
pub struct Autoencoder {
    encoder: Dense,
    decoder: Dense,
}

impl Autoencoder {
    fn forward(&self, components: Tensor<2>) -> Tensor<2> {
        self.decoder.forward(self.encoder.forward(components))
    }
}

/// Teaching it to give back a set's samples.
pub struct Reconstruction<'a> {
    set: &'a Set<'a>,
    settings: &'a Settings,
    /// From a sample to its principal components.
    project: Linear,
    /// The mean sample, `[1, n]`.
    mean: Tensor<2>,
    /// Every sample's components, and then the samples themselves, as far as the memory allows.
    kept: [Option<Tensor<2>>; 2],
    device: Device,
}

/// Samples `[count, n]` with a guess at what is missing, and 0 there and 1 elsewhere if anything is.
struct Targets {
    samples: Tensor<2>,
    seen: Option<Tensor<2>>,
}

impl Targets {
    /// What an `output` misses them by.
    fn misses(&self, output: Tensor<2>) -> Tensor<2> {
        let misses = output - self.samples.clone();
        self.seen.clone().map_or(misses.clone(), |seen| misses * seen)
    }
}

impl<'a> Reconstruction<'a> {
    pub fn new(set: &'a Set<'a>, settings: &'a Settings, context: &Context) -> Result<Self> {
        let (survey, device) = (rows(set.survey()?, &context.device), context.device.clone());
        // The paper's model, which is for pixels, has no biases.
        let mean = survey.clone().mean_dim(0);
        let centre = (!set.samples.pixels).then(|| mean.clone());
        let count = COMPONENTS.max(COMPONENTS_PER_LATENT * settings.latent);
        let (variances, axes) = principal_components(about(survey, centre.as_ref()), count, &mut context.random(1));
        let weight = axes * (COMPONENT_VARIANCE / stats::mean(&variances).max(f32::MIN_POSITIVE)).sqrt();
        let (width, project) = (weight.dims()[1], linear(weight.clone(), centre.map(|centre| -centre.matmul(weight))));
        let affords = |values: usize| size_of::<f32>() * values * set.count() <= context.memory;
        let whole = affords(width + set.size()) && !set.has_gaps;
        let kept = [
            affords(width).then(|| set.mapped(width, |samples| project.forward(samples), &device)).transpose()?,
            whole.then(|| set.mapped(set.size(), |samples| samples, &device)).transpose()?,
        ];
        Ok(Self { set, settings, project, mean, kept, device })
    }

    /// The generator that a trained network is, with its latents whitened.
    pub fn finish(&self, Autoencoder { mut encoder, mut decoder }: Autoencoder) -> Result<Generator> {
        encoder.layers[0] = compose(&self.project, &encoder.layers[0]);

        // Latents of unit second moment make N(0, I) their prior, and descent well conditioned.
        let latents = encoder.forward(rows(self.set.survey()?, &self.device));
        let centre = self.has_biases().then(|| latents.clone().mean_dim(0));
        let latents = about(latents, centre.as_ref());
        let moment = latents.clone().transpose().matmul(latents.clone()) / latents.dims()[0] as f32;
        let [shrink, grow] = [-0.5, 0.5].map(|power| matrix_power(moment.clone(), power, FAINTEST));
        let bias = centre.clone().map(|centre| -centre.matmul(shrink.clone()));
        encoder.layers[1] = compose(&encoder.layers[1], &linear(shrink, bias));
        decoder.layers[0] = compose(&linear(grow, centre), &decoder.layers[0]);

        let mut generator = Generator { decoder, encoder: Some(encoder), samples: self.set.samples.clone() };
        let held_out = self.targets(&self.set.held_out)?;
        let made = generator.reconstruct(held_out.samples.clone()).expect("it has an encoder");
        let shape = [&[self.set.held_out.len()], &self.set.samples.shape[..]].concat();
        let mut error = Misfit::of(&Array::new(&shape, values(held_out.misses(made))));
        error.mean_square /= held_out.seen.map_or(1.0, |seen| scalar(seen.mean()).max(f32::EPSILON));
        error.mean_square += self.set.shrinkage.as_ref().map_or(0.0, |shrinkage| shrinkage.lost);
        generator.samples.error = Some(error);
        if !generator.samples.pixels {
            return Ok(generator);
        }
        // 8-bit pictures do not need the weights' low bits, and without them the file packs to half.
        generator.samples.scale = 1.0;
        let rounded =
            weights(&generator).into_iter().map(|own| own.mapv_into(|value| half::bf16::from_f32(value).to_f32()));
        Ok(with_weights(generator, rounded.collect()))
    }

    fn has_biases(&self) -> bool {
        !self.set.samples.pixels
    }

    fn targets(&self, which: &[usize]) -> Result<Targets> {
        let samples = self.set.read(which)?;
        let seen = self.set.has_gaps.then(|| rows(samples.seen(), &self.device));
        Ok(Targets { samples: rows(self.set.completed(samples), &self.device), seen })
    }
}

impl Task for Reconstruction<'_> {
    const NAME: &'static str = "autoencoder";
    type Network = Autoencoder;

    fn schedule(&self) -> Schedule {
        let batch = self.settings.batch.filter(|_| !self.settings.refine).unwrap_or(BATCH);
        let steps = (self.set.training.len() / batch).max(FEWEST_STEPS);
        Schedule {
            epochs: self.settings.epochs.unwrap_or(STEPS.div_ceil(steps)),
            steps,
            batch,
            share: SHARE,
            rate: RATE,
        }
    }

    fn optimiser(&self) -> impl Optimizer {
        Adam
    }

    fn network(&self, random: &mut Random, _: &Context) -> Autoencoder {
        let Settings { latent, hidden, .. } = *self.settings;
        let mut layer = |inputs: usize, bias: Tensor<2>| {
            let weight = rows(gaussian(&[inputs, bias.dims()[1]], random), &self.device);
            linear(weight * (INITIAL_VARIANCE / inputs as f32).sqrt(), self.has_biases().then_some(bias))
        };
        let zeros = |outputs: usize| Tensor::zeros([1, outputs], &self.device);
        Autoencoder {
            encoder: Dense {
                layers: vec![layer(self.project.weight.dims()[1], zeros(hidden)), layer(hidden, zeros(latent))],
            },
            decoder: Dense { layers: vec![layer(latent, zeros(hidden)), layer(hidden, self.mean.clone())] },
        }
    }

    fn examples(&self, context: Context) -> Examples<'_, Autoencoder> {
        let Schedule { steps, batch, .. } = self.schedule();
        let order = self.set.shuffled(steps * batch, &mut context.random(0));
        let places = indices(order.iter().copied(), &self.device);
        Box::new(move |range| {
            let chosen = places.clone().narrow(0, range.start, range.len());
            let [inputs, samples] = self.kept.clone().map(|all| Some(all?.select(0, chosen.clone())));
            let mut targets =
                samples.map_or_else(|| self.targets(&order[range]), |samples| Ok(Targets { samples, seen: None }))?;
            let inputs = inputs.unwrap_or_else(|| self.project.forward(targets.samples.clone()));
            let lift = self.set.samples.rectified.then(|| targets.samples.clone().sign() * LIFT);
            if let Some(lift) = &lift {
                targets.samples = targets.samples + lift.clone();
            }
            Ok(Box::new(move |network| {
                let mut output = network.forward(inputs.clone());
                if let Some(lift) = &lift {
                    output = relu(output + lift.clone());
                }
                targets.misses(output).square().sum() / targets.samples.dims()[1] as f32
            }))
        })
    }

    fn validation(&self, _: &Context) -> Result<Scored<Autoencoder>> {
        let targets = self.targets(&self.set.held_out)?;
        let (inputs, rectified) = (self.project.forward(targets.samples.clone()), self.set.samples.rectified);
        let baseline = targets.misses(self.mean.clone()).square().mean();
        let loss = move |network: &Autoencoder| {
            let output = network.forward(inputs.clone());
            targets.misses(if rectified { relu(output) } else { output }).square().mean()
        };
        Ok(Scored { loss: Box::new(loss), baseline })
    }
}

/// Rows about a `centre`, if there is one.
fn about(rows: Tensor<2>, centre: Option<&Tensor<2>>) -> Tensor<2> {
    match centre {
        Some(centre) => rows - centre.clone(),
        None => rows,
    }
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
                let samples = noise(&[count, 4], 1).mapv(|value| value.max(0.0));
                let set = Set::new(&samples, false, &context).unwrap();
                let task = Reconstruction::new(&set, &settings, &context).unwrap();
                Trips::of(|| fit(&task, Default::default(), &mut |_| Ok(()), &context).unwrap())
            });
            assert!(fewer == more && more.reads > 0, "{fewer:?}, {more:?}");
        }
    }
}
