//! Trained networks and their file format, which `docs/formats.md` describes.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use burn::nn::Linear;
use burn::tensor::{Device, Tensor};
use serde::de::DeserializeOwned;

use super::dense::{Dense, linear};
use super::generator::{Generator, Samples};
use super::tensors::Tensors;
use super::unet::{Architecture, Frozen};
use crate::compute::modules::weights;
use crate::compute::{array, rows};
use crate::error::{Error, Result, require};
use crate::frames::{ArrayExt, describe};

/// The version of the checkpoints that this release writes. It reads every earlier one.
pub const FORMAT_VERSION: u32 = 2;

/// The name and the bytes of each built-in checkpoint. `checkpoints/README.md` says how each was made.
pub static BUILT_IN: [(&str, &[u8]); 4] = [
    ("digits", include_bytes!("../../checkpoints/digits.safetensors")),
    ("digits-10", include_bytes!("../../checkpoints/digits-10.safetensors")),
    ("digits-20", include_bytes!("../../checkpoints/digits-20.safetensors")),
    ("photo", include_bytes!("../../checkpoints/photo.safetensors")),
];

/// The most levels, channels and blocks of a refiner; metadata that asks for more is damaged.
const MOST_LEVELS: usize = 5;
const MOST_CHANNELS: usize = 4096;
const MOST_BLOCKS: usize = 64;

/// A trained prior: a generator, a refiner, or both.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    /// What to call it in a report.
    pub name: String,
    /// Maps a few numbers to a whole sample of a fixed shape.
    pub generator: Option<Generator>,
    /// Takes the noise out of pictures of any size or, beside a generator, out of its samples.
    pub refiner: Option<Frozen>,
}

impl Checkpoint {
    /// One of [`BUILT_IN`]. Reading one takes as long as a small job, so a process keeps it.
    ///
    /// # Errors
    /// If none has this name.
    pub fn built_in(name: &str, device: &Device) -> Result<Self> {
        static READ: Mutex<Vec<(Device, Checkpoint)>> = Mutex::new(Vec::new());
        let mut read = READ.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, known)) = read.iter().find(|(own, known)| own == device && known.name == name) {
            return Ok(known.clone());
        }
        let found = BUILT_IN.iter().find(|(own, _)| *own == name);
        let (_, bytes) = found.ok_or_else(|| Error::Usage(format!("no built-in prior is named {name}")))?;
        Self::from_bytes(name, bytes, device).inspect(|own| read.push((device.clone(), own.clone())))
    }

    /// The built-in network for pictures.
    pub(crate) fn photo_network(device: &Device) -> Result<Frozen> {
        Ok(Self::built_in("photo", device)?.refiner.expect("the photo prior is a refiner"))
    }

    /// Reads a checkpoint, or bare decoder weights.
    ///
    /// # Errors
    /// If the bytes are damaged, from a later release, or hold a tensor that is not understood.
    pub fn from_bytes(name: &str, bytes: &[u8], device: &Device) -> Result<Self> {
        let mut file = Tensors::parse(bytes)?;
        let version = described::<u32>(&file, "format_version")?.unwrap_or(FORMAT_VERSION);
        require!(
            version <= FORMAT_VERSION,
            "its format version is {version}, and this unsmear reads up to {FORMAT_VERSION}; upgrade unsmear"
        );
        let generator = take_generator(&mut file, device)?;
        let refiner = described(&file, "refiner")?.map(|shape| take_refiner(&mut file, shape, device)).transpose()?;
        if let Some(name) = file.arrays.keys().next() {
            return Err(Error::Data(format!(
                "the tensor {name} is not understood; a generator's are decoder.0.weight, decoder.1.weight and so on"
            )));
        }
        require!(generator.is_some() || refiner.is_some(), "it holds no tensors");
        if let Some(refiner) = &refiner {
            let guide = generator.as_ref().map(|generator| generator.samples.shape.len());
            require!(
                guide == refiner.architecture().guided.then_some(2),
                "its refiner and its generator do not belong together"
            );
        }
        Ok(Self { name: name.to_owned(), generator, refiner })
    }

    /// The checkpoint's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = Tensors::default();
        file.metadata.insert("format_version".into(), FORMAT_VERSION.to_string());
        if let Some(generator) = &self.generator {
            file.metadata.insert("generator".into(), serde_json::json!(generator.samples).to_string());
            let halves = [("decoder", Some(&generator.decoder)), ("encoder", generator.encoder.as_ref())];
            for (half, network) in halves {
                for (i, layer) in network.iter().flat_map(|network| network.layers.iter().enumerate()) {
                    file.arrays.insert(format!("{half}.{i}.weight"), array(layer.weight.val()).reversed_axes());
                    file.arrays.extend(layer.bias.as_ref().map(|bias| (format!("{half}.{i}.bias"), array(bias.val()))));
                }
            }
        }
        if let Some(refiner) = &self.refiner {
            file.metadata.insert("refiner".into(), serde_json::json!(refiner.architecture()).to_string());
            let weights = weights(refiner.network()).into_iter().enumerate();
            file.arrays.extend(weights.map(|(i, weight)| (format!("refiner.{i}.weight"), weight.reversed_axes())));
        }
        file.to_bytes(|name| name.starts_with("refiner"))
    }
}

fn described<T: DeserializeOwned>(file: &Tensors, key: &str) -> Result<Option<T>> {
    let parsed = file.metadata.get(key).map(|text| serde_json::from_str(text)).transpose();
    parsed.map_err(|cause| Error::Data(format!("its metadata for {key} is damaged ({cause})")))
}

fn take_weight(file: &mut Tensors, name: &str, device: &Device) -> Result<Option<Tensor<2>>> {
    let Some(weight) = file.arrays.remove(name) else { return Ok(None) };
    require!(weight.ndim() == 2, "the tensor {name} is {}, not a matrix", describe(weight.shape()));
    Ok(Some(rows(weight.moved(1, 0), device)))
}

/// The layers whose names begin with that of this `half`.
fn take_dense(file: &mut Tensors, half: &str, device: &Device) -> Result<Option<Dense>> {
    let mut layers: Vec<Linear> = Vec::new();
    // PyTorch numbers the activations too, so there may be gaps.
    let number = |name: &String| name.strip_prefix(half)?.strip_suffix(".weight")?.parse().ok();
    for i in file.arrays.keys().filter_map(number).collect::<BTreeSet<usize>>() {
        let Some(weight) = take_weight(file, &format!("{half}{i}.weight"), device)? else { continue };
        let [inputs, outputs] = weight.dims();
        let given = layers.last().map_or(inputs, |layer| layer.weight.dims()[1]);
        require!(
            given == inputs,
            "{half}{i}.weight takes {inputs} values, but the layer before gives {given}; weights are laid out [out, in]"
        );
        let bias = file.arrays.remove(&format!("{half}{i}.bias"));
        require!(
            bias.iter().all(|bias| bias.shape() == [outputs]),
            "{half}{i}.bias does not have the layer's {outputs} values"
        );
        layers.push(linear(weight, bias.map(|bias| rows(bias.reshaped(&[1, outputs]), device))));
    }
    Ok((!layers.is_empty()).then_some(Dense { layers }))
}

fn take_generator(file: &mut Tensors, device: &Device) -> Result<Option<Generator>> {
    // A decoder that was saved by itself may have any name, or none.
    let of_layer =
        |name: &String| Some(name.strip_suffix(".weight")?.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned());
    let names: BTreeSet<String> = file.arrays.keys().filter_map(of_layer).collect();
    let own = names.first().filter(|name| names.len() == 1 && !["encoder.", "refiner."].contains(&name.as_str()));
    let Some(decoder) = take_dense(file, own.map_or("decoder.", String::as_str), device)? else { return Ok(None) };
    let ends = |network: &Dense| (network.widths()[0], network.widths()[network.layers.len()]);
    let (latent, size) = ends(&decoder);
    let encoder = take_dense(file, "encoder.", device)?;
    require!(
        encoder.iter().all(|encoder| ends(encoder) == (size, latent)),
        "its encoder does not map the decoder's {size} values to {latent}"
    );
    let samples = described(file, "generator")?.unwrap_or_else(|| Samples::undescribed(size));
    let described_size = samples.shape.iter().try_fold(1usize, |size, &length| size.checked_mul(length));
    require!(
        described_size == Some(size) && samples.scale > 0.0,
        "its metadata does not fit its decoder's {size} values"
    );
    Ok(Some(Generator { decoder, encoder, samples }))
}

fn take_refiner(file: &mut Tensors, architecture: Architecture, device: &Device) -> Result<Frozen> {
    let Architecture { widths, blocks, .. } = &architecture;
    require!(
        widths.len() == blocks.len()
            && (1..=MOST_LEVELS).contains(&widths.len())
            && widths.iter().all(|&width| width <= MOST_CHANNELS)
            && !(architecture.guided && architecture.colours)
            && blocks.iter().all(|&count| count <= MOST_BLOCKS),
        "its metadata for the refiner is damaged"
    );
    let mut names = (0..).map(|i| format!("refiner.{i}.weight"));
    let network = architecture.build(|shape, _| {
        let name = names.next().unwrap_or_default();
        let weight = take_weight(file, &name, device)?.filter(|weight| weight.dims() == shape);
        weight.ok_or_else(|| Error::Data(format!("the tensor {name} is missing or has the wrong shape")))
    });
    network.map(Frozen::new)
}
