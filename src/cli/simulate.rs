//! `unsmear simulate`.

use std::path::PathBuf;

use serde_json::json;

use super::flags::{self, choice};
use super::terminal::Summary;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::frames::{Array, ArrayExt, Axes, Depth, Layout, Source, Stack, describe};
use crate::io::{Format, Input, Outputs, photograph};
use crate::simulate::{Kind, Recipe, Recording};

/// Make frames with a known answer
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  unsmear simulate periodic --shape 64 --count 200 -o made
  unsmear deconvolve made/frames.npy --truth made/common.npy")]
pub struct Flags {
    #[arg(value_parser = choice::<Kind>())]
    kind: Kind,
    /// The common signal: a picture, or for pulses the pulse [default: built in]
    #[arg(long, value_name = "FILE")]
    picture: Option<PathBuf>,
    /// A frame's size, such as 100 or 64x48; for periodic, that of a random filter
    #[arg(long, value_name = "N[xM]", value_delimiter = 'x')]
    shape: Vec<usize>,
    /// The number of frames [default: 1000 of a picture, 8 of a burst, otherwise 100]
    #[arg(long, value_name = "P")]
    count: Option<usize>,
    /// The share of samples that are spikes [default: 0.1; for pulses 0.03 in traces, otherwise 0.005]
    #[arg(long)]
    theta: Option<f32>,
    /// A random filter's largest gain over its smallest [default: 8]
    #[arg(long)]
    kappa: Option<f32>,
    /// Gaussian noise, as a share of the frames' standard deviation
    #[arg(long, default_value_t = 0.0, allow_negative_numbers = true)]
    noise: f32,
    /// The files' format; png is for bursts, and csv for traces
    #[arg(long, value_parser = flags::format(), default_value = "npy")]
    format: Format,
    /// The folder to write frames, common and sparse to
    #[arg(short, long, value_name = "DIR", default_value = "simulated")]
    output: PathBuf,
}

pub fn run(flags: &Flags, context: &Context) -> Result<Summary> {
    let mut outputs = Outputs::new(&flags.picture);
    let path = |stem: &str| flags.output.join(flags.format.name(stem));
    outputs.reserve(&path("common"))?;
    let picture =
        flags.picture.as_ref().map(|path| scene(&Input::open(path)?).map_err(|error| error.about(path))).transpose()?;
    let Flags { kind, count, theta, kappa, noise, .. } = *flags;
    let recipe = Recipe { kind, picture, shape: flags.shape.clone(), count, theta, kappa, noise };
    if (flags.format == Format::Png && kind != Kind::Burst)
        || (flags.format == Format::Csv && recipe.extent()?.len() > 1)
    {
        return Err(Error::Usage("this format cannot hold such frames; use npy or tiff".into()));
    }
    let Recording { frames, common, sparse } = recipe.record(photograph, &mut context.random(0))?;
    let (rank, channels) = (sparse.ndim() - 1, common.shape()[0]);
    let common = if channels > 1 { common.moved(0, rank) } else { common.part(0) };
    let layout = |array: &Array, leading, colours| Layout {
        axes: Some(Axes::standard(leading, rank, colours)),
        ..array.layout()
    };
    if flags.format == Format::Png {
        let surplus = flags.output.join(format!("frames/{}.png", frames.shape()[0] + 1));
        if surplus.exists() {
            return Err(Error::file(&surplus, "it would pass for one of the new frames; choose another `output`"));
        }
        let pictures =
            frames.parts().enumerate().map(|(i, frame)| (flags.output.join(format!("frames/{}.png", i + 1)), frame));
        for (path, picture) in pictures.chain([(path("common"), common)]) {
            outputs.array(
                &path,
                &Layout { depth: Depth::U8, ..layout(&picture, 0, channels > 1) },
                &(&picture * 255.0).values(),
            )?;
            outputs.commit()?;
        }
        outputs.array(&flags.output.join("sparse.tif"), &layout(&sparse, 1, false), &sparse.values())?;
    } else {
        let files =
            [("frames", &frames, 1, channels > 1), ("common", &common, 0, channels > 1), ("sparse", &sparse, 1, false)];
        for (stem, array, leading, colours) in files {
            outputs.array(&path(stem), &layout(array, leading, colours), &array.values())?;
        }
    }
    let lines = vec![format!("made {} frames of {}", frames.shape()[0], describe(&frames.shape()[1..]))];
    Ok(Summary {
        lines,
        json: json!({ "shape": frames.shape() }),
        written: outputs.commit()?.to_vec(),
        ..Summary::default()
    })
}

/// The first picture of a source, `[channels, ...extent]`, in 0..1 if its depth has a white.
fn scene(source: &dyn Source) -> Result<Array> {
    let white = source.layout().depth.white().unwrap_or(1.0);
    Ok(Stack::planes(source, 2)?.read(0..1)?.part(0) / white)
}
