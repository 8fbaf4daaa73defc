//! `unsmear denoise`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::digits;
use super::prior::PriorFlags;
use super::terminal::Summary;
use crate::compute::stream;
use crate::context::Context;
use crate::denoise::{Settings, denoise, denoised_layout};
use crate::error::{Error, Result, refuse_unused};
use crate::frames::{Sink, Source};
use crate::io::{Format, Input, Listing, Outputs};
use crate::prior::Refiner;
use crate::report::{Excerpt, denoising_preview};

/// Files of up to this many values cannot keep all threads busy, and are denoised side by side.
const SMALL: usize = 1 << 20;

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
    /// Draw the input, the result and what was removed, as a PNG or a JPEG
    #[arg(long, value_name = "FILE")]
    preview: Option<PathBuf>,
    #[command(flatten)]
    prior: PriorFlags,
}

pub fn run(flags: &Flags, context: &Context) -> Result<Summary> {
    let settings = flags.prior.settings(context)?;
    let listing = Listing::of(&flags.input)?;
    let paths = &listing.files;
    let outputs = Outputs::new(paths.iter().chain(flags.prior.inputs()));
    if paths.is_empty() {
        flags.prior.refuse_single("the built-in example has no use for it")?;
        refuse_unused(
            &[
                ("axes", flags.prior.axes.is_some()),
                ("dataset", flags.prior.dataset.is_some()),
                ("preview", flags.preview.is_some()),
            ],
            "the built-in example has its own",
        )?;
        return digits::run(&settings, flags.output.as_deref().unwrap_or(Path::new("digits.png")), outputs, context);
    }
    settings.validate()?;
    if paths.len() > 1 {
        flags.prior.refuse_single("it goes with a single input")?;
        refuse_unused(&[("preview", flags.preview.is_some())], "it goes with a single input")?;
    }
    // Every file is opened and every destination tried before any work is done.
    let open = |path: &PathBuf| flags.prior.open(path);
    let largest = paths.iter().skip(1).try_fold(0, |most, path| open(path).map(|own| own.layout().size().max(most)))?;
    let first = open(&paths[0])?;
    let largest = largest.max(first.layout().size());
    let destinations = destinations(flags, paths)?;
    outputs.reserve_all(destinations.iter().chain(&flags.preview).chain(&flags.prior.latents))?;
    if flags.preview.as_deref().is_some_and(|path| !matches!(Format::of(path), Ok(Format::Png | Format::Jpeg))) {
        return Err(Error::Usage("`preview` must name a .png or a .jpg file".into()));
    }

    let side_by_side = paths.len() > 1 && largest <= SMALL;
    let quiet = Context { seed: context.seed, ..context.inner(0) };
    if side_by_side {
        context.progress.begin("denoising", paths.len());
    }
    let work = |&i: &usize| {
        let (later, mut staged) = ((i > 0).then(|| open(&paths[i])).transpose()?, outputs.part());
        let (input, inner) = (later.as_ref().unwrap_or(&first), if side_by_side { &quiet } else { context });
        let own = denoise_file(flags, &settings, input, &destinations[i], &mut staged, inner)?;
        context.progress.advance(usize::from(side_by_side));
        Ok((&paths[i], own, staged))
    };
    let (mut summary, mut each) = (Summary::default(), Vec::new());
    for some in (0..paths.len()).collect::<Vec<_>>().chunks(if side_by_side { paths.len() } else { 1 }) {
        stream(&context.device, some, largest.saturating_mul(Refiner::HELD), work, |(path, mut own, mut staged)| {
            summary.written.extend_from_slice(staged.commit()?);
            summary.lines.push(format!("{}: {}", path.display(), own.lines.join("; ")));
            summary.warning =
                summary.warning.take().or(own.warning.map(|warning| format!("{}: {warning}", path.display())));
            own.json["input"] = json!(path.to_string_lossy());
            each.push(own.json);
            Ok(())
        })
        .map_err(|error| after_others(error, each.len(), &destinations[0]))?;
    }
    summary.json = json!({ "inputs": each });
    Ok(summary.after(&listing))
}

/// An `error` that ended the run after this many results were written, of which this was the `first`.
fn after_others(error: Error, written: usize, first: &Path) -> Error {
    match (error, first.parent()) {
        (Error::File { path, cause }, Some(folder)) if written > 0 => Error::file(
            &path,
            format!("{cause}; only the inputs before it ({written}) have their results in {}", folder.display()),
        ),
        (other, _) => other,
    }
}

/// Stages the result of one `input`, and its preview.
fn denoise_file(
    flags: &Flags,
    settings: &Settings,
    input: &Input,
    destination: &Path,
    outputs: &mut Outputs,
    context: &Context,
) -> Result<Summary> {
    let mut preview = None;
    let mut job = |sink: &mut dyn Sink| {
        if flags.preview.is_none() {
            return denoise(input, sink, settings, context);
        }
        let mut excerpt = Excerpt::new(input, 2, sink)?;
        let report = denoise(input, &mut excerpt, settings, context)?;
        preview = Some(denoising_preview(excerpt, &report)?);
        Ok(report)
    };
    let about_input = |sink: &mut dyn Sink| job(sink).map_err(|error: Error| error.about(&input.path));
    let (usual, format) = (input.layout(), Format::of(destination)?);
    let rounds = matches!(format, Format::Tiff | Format::Png | Format::Jpeg) && settings.sigma != Some(0.0);
    let wanted = if rounds { denoised_layout(input).map_err(|error| error.about(&input.path))? } else { usual.clone() };
    let layout = if format == Format::Tiff { &wanted } else { &usual };
    let mut own = flags.prior.restore(outputs, destination, layout, about_input)?;
    own.lines.splice(1..1, input.remarks());
    own.lines.extend(match format {
        _ if wanted == usual => None,
        Format::Tiff => Some("it has few counts, so the result is in floating point".into()),
        _ => Some("it has few counts, whose fractions a .tif would keep".into()),
    });
    flags.preview.iter().zip(preview).try_for_each(|(path, figure)| outputs.picture(path, &figure.draw()))?;
    Ok(own)
}

/// Where each input's result goes.
fn destinations(flags: &Flags, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let name = |path: &PathBuf| {
        let name = PathBuf::from(path.file_name().unwrap_or_default());
        if Format::of(path).is_ok_and(|format| !format.is_written()) { name.with_extension("npy") } else { name }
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
