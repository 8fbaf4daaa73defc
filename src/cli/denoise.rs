//! `unsmear denoise`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::json;
use unsmear::denoise::{Descent, Method, Report, Settings, SignFlip, Start, denoise};
use unsmear::frames::{Layout, Sink, Source, describe, read_all, stats};
use unsmear::io::{Format, Input, files};
use unsmear::prior::{BUILT_IN, Prior};
use unsmear::{Context, Error, Result};

use super::outputs::Outputs;
use super::terminal::Summary;
use super::{digits, flags};

/// Remove noise from pictures, stacks or samples
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unsmear denoise                           the built-in example, on handwritten digits
  unsmear denoise noisy.jpg -o clean.png    a photograph
  unsmear denoise spectra.npy --prior spectra.safetensors")]
pub struct Flags {
    /// Files or folders; with none, noise is added to MNIST test digits and removed
    input: Vec<PathBuf>,
    /// A file, or a folder for several inputs [default: NAME-denoised.EXT, or denoised/]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    prior: PriorFlags,
}

/// The flags that `denoise` and `recover` share.
#[derive(clap::Args)]
pub struct PriorFlags {
    /// A checkpoint, or one of digits, digits-10, digits-20 and photo [default: by content]
    #[arg(long, value_name = "PRIOR")]
    prior: Option<PathBuf>,
    /// The noise's standard deviation, in the input's units [default: estimated]
    #[arg(long, value_parser = flags::non_negative, allow_negative_numbers = true)]
    pub sigma: Option<f32>,
    /// How the prior is applied
    #[arg(long, value_enum, default_value_t)]
    method: Method,
    /// The input's axes, such as TYX or YXC
    #[arg(long, value_parser = flags::axes)]
    pub axes: Option<String>,
    /// Score the result against this known answer
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    truth: Option<PathBuf>,
    /// Also write each sample's latent to this file
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    latents: Option<PathBuf>,
    /// Where the descent begins
    #[arg(long, value_enum, default_value_t, hide_short_help = true)]
    start: Start,
    /// When a latent x is replaced by −x, if that fits better
    #[arg(long, value_enum, default_value_t, hide_short_help = true)]
    sign_flip: SignFlip,
    /// The total number of starts [default: 1 from the encoder, otherwise 4]
    #[arg(long, value_name = "N", value_parser = flags::count::<1000>, hide_short_help = true)]
    restarts: Option<usize>,
    /// The most steps from each start [default: 300]
    #[arg(long, value_name = "N", value_parser = flags::count::<10_000_000>, hide_short_help = true)]
    iterations: Option<usize>,
    /// Take exactly --iterations plain gradient steps of --step
    #[arg(long, hide_short_help = true)]
    fixed_step: bool,
    /// The size of a fixed step [default: one over the largest curvature]
    #[arg(long, value_parser = flags::positive, requires = "fixed_step", hide_short_help = true)]
    step: Option<f32>,
}

impl PriorFlags {
    pub fn settings(&self, context: &Context) -> Result<Settings> {
        let Self { sigma, method, start, sign_flip, restarts, iterations, fixed_step, step, .. } = *self;
        let descent = Descent { start, sign_flip, restarts, iterations, fixed_step, step };
        let prior = self.prior.as_deref().map(|name| load_prior(name, context)).transpose()?;
        Ok(Settings { prior, sigma, method, descent, keep_latents: self.latents.is_some() })
    }

    /// The files that these flags have read.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.prior.iter().chain(&self.truth)
    }

    /// Runs `job` into a new file of this layout, scores it and stages it with its latents.
    pub fn restore(
        &self,
        outputs: &mut Outputs,
        path: &Path,
        layout: &Layout,
        job: impl FnOnce(&mut dyn Sink) -> Result<Report>,
    ) -> Result<Summary> {
        let mut output = outputs.begin(path, layout)?;
        self.latents.iter().try_for_each(|path| outputs.reserve(path))?;
        let (report, psnr) = if let Some(path) = &self.truth {
            let (truth, mut result) = (Input::open(path)?, Vec::new());
            if truth.layout().size() != layout.size() {
                return Err(Error::file(
                    path,
                    format!("it is {}, but the result is {}", describe(&truth.layout().shape), describe(&layout.shape)),
                ));
            }
            let (values, report) = (read_all(&truth)?.values, job(&mut result)?);
            output.write(&result)?;
            let (low, high) = stats::extremes(&values);
            (
                report,
                Some(unsmear::simulate::psnr(&result, &values, truth.layout().depth.white().unwrap_or(high - low))),
            )
        } else {
            (job(&mut output)?, None)
        };
        outputs.add(output.finish()?)?;
        if let (Some(path), Some(latents)) = (&self.latents, &report.latents) {
            outputs.array(path, &latents.layout(), &latents.values)?;
        }
        let noise = report.sigma.map(|sigma| {
            format!(", noise level {}{}", significant(sigma), if self.sigma.is_some() { "" } else { " (estimated)" })
        });
        let mut lines =
            vec![format!("read as {}", report.read_as), format!("prior {}{}", report.prior, noise.unwrap_or_default())];
        lines.extend(psnr.map(|psnr| format!("{psnr:.2} dB against the truth")));
        let mut json = json!(report);
        json["psnr"] = json!(psnr);
        Ok(Summary { lines, json, doubt: report.doubt, ..Summary::default() })
    }
}

/// A built-in prior of this name, or else a checkpoint.
fn load_prior(name: &Path, context: &Context) -> Result<Prior> {
    let text = name.to_string_lossy();
    if BUILT_IN.iter().any(|(own, _)| *own == text) {
        return Prior::built_in(&text, &context.device);
    }
    let names = BUILT_IN.map(|(name, _)| name).join(", ");
    let bytes = std::fs::read(name)
        .map_err(|cause| Error::file(name, format!("{cause}; give a checkpoint or one of {names}")))?;
    Prior::from_bytes(&text, &bytes, &context.device).map_err(|error| error.about(name))
}

fn significant(value: f32) -> String {
    format!("{:?}", format!("{value:.2e}").parse().unwrap_or(value))
}

pub fn run(flags: &Flags, context: &Context) -> Result<Summary> {
    let settings = flags.prior.settings(context)?;
    let paths = files(&flags.input)?;
    let mut outputs = Outputs::new(paths.iter().chain(flags.prior.inputs()));
    if paths.is_empty() {
        return digits::run(settings, flags.output.as_deref().unwrap_or(Path::new("digits.png")), outputs, context);
    }
    if paths.len() > 1 && (flags.prior.truth.is_some() || flags.prior.latents.is_some()) {
        return Err(Error::Usage("--truth and --latents go with a single input".into()));
    }
    // Every file is opened and every destination tried before any work is done.
    let open = |path: &PathBuf| Input::open(path)?.with_axes(flags.prior.axes.as_deref());
    paths.iter().skip(1).try_for_each(|path| open(path).map(drop))?;
    let first = open(&paths[0])?;
    let destinations = destinations(flags, &paths)?;
    destinations.iter().try_for_each(|path| outputs.reserve(path))?;

    let (mut summary, mut each) = (Summary::default(), Vec::new());
    for (input, destination) in std::iter::once(Ok(first)).chain(paths[1..].iter().map(open)).zip(&destinations) {
        let input = input?;
        let job =
            |sink: &mut dyn Sink| denoise(&input, sink, &settings, context).map_err(|error| error.about(&input.path));
        let mut own = flags.prior.restore(&mut outputs, destination, &input.layout(), job)?;
        summary.written = outputs.commit()?.to_vec();
        summary.lines.push(format!("{}: {}", input.path.display(), own.lines.join("; ")));
        summary.doubt = summary.doubt.or(own.doubt.map(|doubt| format!("{}: {doubt}", input.path.display())));
        own.json["input"] = json!(input.path.to_string_lossy());
        each.push(own.json);
    }
    summary.json = json!({ "inputs": each });
    Ok(summary)
}

/// Where each input's result goes.
fn destinations(flags: &Flags, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let name = |path: &PathBuf| {
        let name = PathBuf::from(path.file_name().unwrap_or_default());
        if matches!(Format::of(path), Ok(Format::Npz)) { name.with_extension("npy") } else { name }
    };
    let single = flags.input.len() == 1 && !flags.input[0].is_dir();
    let folder = match &flags.output {
        None if single => {
            // Fiji goes by both endings of NAME.ome.tif.
            let name = name(&paths[0]);
            let stem = Path::new(name.file_stem().unwrap_or_default());
            let ome = stem.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("ome"));
            let mut renamed = if ome { stem.file_stem().unwrap_or_default() } else { stem.as_os_str() }.to_owned();
            renamed.extend([
                if ome { "-denoised.ome." } else { "-denoised." }.as_ref(),
                name.extension().unwrap_or_default(),
            ]);
            return Ok(vec![renamed.into()]);
        }
        None => Path::new("denoised"),
        Some(folder) if folder.is_dir() || folder.extension().is_none() => folder,
        Some(file) if paths.len() == 1 => return Ok(vec![file.clone()]),
        Some(file) if Format::of(file).is_ok() => {
            return Err(Error::Usage(format!("there are {} inputs, so -o must name a folder", paths.len())));
        }
        Some(folder) => folder,
    };
    let mut seen = HashSet::new();
    match paths.iter().find(|path| !seen.insert(name(path).to_string_lossy().to_lowercase())) {
        Some(twin) => Err(Error::file(
            twin,
            "another input has the same name, so their results would collide; denoise them separately",
        )),
        None => Ok(paths.iter().map(|path| folder.join(name(path))).collect()),
    }
}
