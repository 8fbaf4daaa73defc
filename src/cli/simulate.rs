//! `unsmear simulate`.

use std::path::PathBuf;

use serde_json::json;
use unsmear::frames::{Array, Depth, Layout, Source, Stack, describe};
use unsmear::io::{Input, photograph};
use unsmear::simulate::{self, Recording};
use unsmear::{Context, Error, Result};

use super::flags::{self, Written};
use super::outputs::Outputs;
use super::terminal::Summary;

/// The most values in all frames together; they are made in memory.
const MOST_VALUES: usize = 1 << 29;

/// The side of a simulated blur, in pixels.
const BLUR: usize = 21;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Kind {
    /// A picture or a random filter, circularly convolved with signed spikes
    Periodic,
    /// A picture photographed by a shaking camera
    Burst,
    /// Sparse events through a wavelet (one axis) or a lopsided spot (two or three)
    Pulses,
}

/// Make frames with a known answer
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  unsmear simulate periodic --shape 64 --count 200 -o made
  unsmear deconvolve made/frames.npy --truth made/common.npy")]
pub struct Flags {
    kind: Kind,
    /// The common signal: a picture, or for pulses the pulse [default: built in]
    #[arg(long, value_name = "FILE")]
    picture: Option<PathBuf>,
    /// A frame's size, such as 100 or 64x48; for periodic, that of a random filter
    #[arg(long, value_name = "N[xM]", value_delimiter = 'x', value_parser = flags::count::<MOST_VALUES>)]
    shape: Vec<usize>,
    /// The number of frames [default: 1000 of a picture, 8 of a burst, otherwise 100]
    #[arg(long, value_name = "P", value_parser = flags::count::<MOST_VALUES>)]
    count: Option<usize>,
    /// The share of samples that are spikes [default: 0.1; for pulses 0.03 in traces, otherwise 0.005]
    #[arg(long, value_parser = flags::share)]
    theta: Option<f32>,
    /// A random filter's largest gain over its smallest
    #[arg(long, default_value_t = 8.0, value_parser = flags::at_least_one)]
    kappa: f32,
    /// Gaussian noise, as a share of the frames' standard deviation
    #[arg(long, default_value_t = 0.0, value_parser = flags::non_negative, allow_negative_numbers = true)]
    noise: f32,
    /// The files' format; png is for bursts, and csv for traces
    #[arg(long, value_enum, default_value_t = Written::Npy)]
    format: Written,
    /// The folder to write frames, common and sparse to
    #[arg(short, long, value_name = "DIR", default_value = "simulated")]
    output: PathBuf,
}

pub fn run(flags: &Flags, context: &Context) -> Result<Summary> {
    let mut outputs = Outputs::new(&flags.picture);
    let path = |stem: &str| flags.output.join(flags.format.name(stem));
    outputs.reserve(&path("common"))?;
    let Recording { frames, common, sparse } = record(flags, context)?;
    let (rank, channels) = (sparse.shape.len() - 1, common.shape[0]);
    let axes = &"ZYX"[3 - rank..];
    let colours = format!("{axes}{}", if channels > 1 { "C" } else { "" });
    let common = if channels > 1 { common.moved(0, rank) } else { common.part(0) };
    let layout = |array: &Array, axes: &str| Layout::new(&array.shape).with_axes(axes);
    if flags.format == Written::Png {
        let pictures =
            frames.parts().enumerate().map(|(i, frame)| (flags.output.join(format!("frames/{}.png", i + 1)), frame));
        for (path, picture) in pictures.chain([(path("common"), common)]) {
            outputs.array(
                &path,
                &Layout { depth: Depth::U8, ..layout(&picture, &colours)? },
                &picture.map(|value| value * 255.0).values,
            )?;
            outputs.commit()?;
        }
        outputs.array(&flags.output.join("sparse.tif"), &layout(&sparse, "TYX")?, &sparse.values)?;
    } else {
        for (stem, array, axes) in [
            ("frames", &frames, format!("T{colours}")),
            ("common", &common, colours),
            ("sparse", &sparse, format!("T{axes}")),
        ] {
            outputs.array(&path(stem), &layout(array, &axes)?, &array.values)?;
        }
    }
    let lines = vec![format!("made {} frames of {}", frames.shape[0], describe(&frames.shape[1..]))];
    Ok(Summary {
        lines,
        json: json!({ "shape": frames.shape }),
        written: outputs.commit()?.to_vec(),
        ..Summary::default()
    })
}

fn record(flags: &Flags, context: &Context) -> Result<Recording> {
    let (random, shape) = (&mut context.random(0), &flags.shape[..]);
    let usage = |message: &str| Err(Error::Usage(message.into()));
    let picture =
        flags.picture.as_ref().map(|path| scene(&Input::open(path)?).map_err(|error| error.about(path))).transpose()?;
    let extent = match (flags.kind, &picture, shape) {
        (_, _, [_, _, _, _, ..]) => return usage("--shape takes one to three lengths"),
        (Kind::Periodic | Kind::Burst, Some(_), [_, ..]) => return usage("give --picture or --shape, not both"),
        (Kind::Periodic | Kind::Burst, Some(picture), _) => picture.shape[1..].to_vec(),
        (Kind::Periodic, _, []) => vec![128; 2],
        (Kind::Burst, _, []) => vec![300; 2],
        (Kind::Burst, _, &[side]) => vec![side; 2],
        (Kind::Pulses, _, []) => vec![64; 2],
        _ => shape.to_vec(),
    };
    let count = flags.count.unwrap_or(match flags.kind {
        Kind::Periodic if shape.is_empty() => 1000,
        Kind::Burst => 8,
        _ => 100,
    });
    if extent
        .iter()
        .try_fold(count, |values, &length| values.checked_mul(length))
        .is_none_or(|values| values > MOST_VALUES)
    {
        return usage(&format!("{count} frames of {} are over the limit of {MOST_VALUES} values", describe(&extent)));
    }
    if (flags.format == Written::Png && flags.kind != Kind::Burst) || (flags.format == Written::Csv && extent.len() > 1)
    {
        return usage("this format cannot hold such frames; use npy or tiff");
    }
    let recording = match flags.kind {
        Kind::Periodic => {
            let built_in = || {
                if shape.is_empty() {
                    photograph(128)
                } else {
                    Array::stack(&[simulate::random_filter(shape, flags.kappa, random)])
                }
            };
            let common = picture.unwrap_or_else(built_in);
            simulate::periodic(common, count, flags.theta.unwrap_or(0.1), random)
        }
        Kind::Burst if extent.len() != 2 || extent.iter().any(|&side| side < 3 * BLUR) => {
            return usage("a burst needs a picture of at least 63×63");
        }
        Kind::Burst => {
            let shape = [3, extent[0] + BLUR - 1, extent[1] + BLUR - 1];
            let scene = picture.unwrap_or_else(|| photograph(shape[1].max(shape[2])).window(&[0; 3], &shape));
            simulate::burst(&scene, count, BLUR, random)
        }
        Kind::Pulses => {
            let pulse =
                picture.map_or_else(|| simulate::pulse_shape(extent.len(), random), |picture| picture.mean_part());
            if pulse.shape.len() != extent.len() {
                return usage("the pulse must have as many axes as --shape");
            }
            simulate::pulses(
                &pulse,
                &extent,
                count,
                flags.theta.unwrap_or(if extent.len() == 1 { 0.03 } else { 0.005 }),
                random,
            )
        }
    };
    Ok(recording.noisy(flags.noise, random))
}

/// The first picture of a source, `[channels, ...extent]`, in 0..1 if its depth has a white.
fn scene(source: &dyn Source) -> Result<Array> {
    let white = source.layout().depth.white().unwrap_or(1.0);
    Ok(Stack::pictures(source)?.read(0..1)?.part(0).map(|value| value / white))
}
