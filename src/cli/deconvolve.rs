//! `unsmear deconvolve`.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::flags::{self, Destination, as_flags, choice};
use super::known;
use super::terminal::Summary;
use crate::context::Context;
use crate::deconvolve::{Burst, Details, Kind, Method, Mgd, Settings, Start, deconvolve};
use crate::error::{Result, refuse_unused};
use crate::frames::{Array, Source};
use crate::io::{Format, Input, Listing, Outputs, open_frames, photograph};
use crate::report::{Folder, Record, Tally, write_main_result};
use crate::request::Deconvolution;
use crate::simulate::{self, Score};

/// Remove a blur: camera shake, an unknown one from frames that share a pulse or a filter, or a known one
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unsmear deconvolve                               the built-in example, on a photograph
  unsmear deconvolve shaken.jpg -o sharp.jpg       one shaken photograph
  unsmear deconvolve shaken/*.jpg -o sharp         a burst of hand-held photographs
  unsmear deconvolve movie.tif --pixel-size 107    a microscope's PSF, and its molecules
  unsmear deconvolve traces.csv                    a pulse, and the spikes in each column
  unsmear deconvolve blurred.png --psf kernel.npy -o sharp.png
  unsmear deconvolve stack.tif --psf beads.tif -o sharp.tif
  unsmear deconvolve stack.tif --psf widefield --na 1.4 --wavelength 520")]
pub struct Flags {
    /// A photograph, a stack, a table, or files or a folder of frames; with none, a built-in example
    input: Vec<PathBuf>,
    /// A folder for the results, preview.png and report.json; or a file, such as sharp.png, for the main result alone
    #[arg(short, long, value_name = "OUT", default_value = "deconvolved")]
    output: PathBuf,
    /// The blur, if it is known: a trace or a picture with its origin in the centre; or for a z-stack a stack of a bead, once
    /// or for each channel, or `widefield` or `confocal` to compute it
    #[arg(long, value_name = "FILE", requires = "input")]
    psf: Vec<PathBuf>,
    /// With --psf, the noise's standard deviation in the input's units [default: estimated]
    #[arg(long, allow_negative_numbers = true, hide_short_help = true)]
    sigma: Option<f32>,
    /// The model that the frames follow
    #[arg(long, value_parser = choice::<Kind>(), default_value_t)]
    kind: Kind,
    /// How the periodic model is solved
    #[arg(long, value_parser = choice::<Method>(), default_value_t)]
    method: Method,
    /// The format of the results in a folder [default: like the input's]
    #[arg(long, value_parser = flags::format())]
    format: Option<Format>,
    /// The input's axes, such as TYX or TYXC
    #[arg(long, value_parser = flags::axes)]
    axes: Option<String>,
    /// The array to read from an HDF5 or .npz file, or the series of an OME-TIFF [default: by far the largest]
    #[arg(long, value_name = "NAME", requires = "input")]
    dataset: Option<String>,
    /// The length of the pulse or of the blurs, in samples [default: from the data]
    #[arg(long, value_name = "N")]
    size: Option<usize>,
    /// Use only these frames, counted from 0
    #[arg(long, value_name = "FROM:TO", value_parser = flags::range)]
    frames: Option<Range<usize>>,
    /// Use only this part of each frame: a range per axis, rows first
    #[arg(long, value_name = "FROM:TO,...", value_parser = flags::range, value_delimiter = ',')]
    crop: Vec<Range<usize>>,
    /// Use only this channel, counted from 0
    #[arg(long, value_name = "N", hide_short_help = true)]
    channel: Option<usize>,
    /// Apply this pulse, found earlier, instead of finding one
    #[arg(long, value_name = "FILE")]
    common: Option<PathBuf>,
    /// A pixel's width in nanometres, for a movie's events.csv or a z-stack's PSF [default: the file's own, if it has one]
    #[arg(long, value_name = "NM")]
    pixel_size: Option<f32>,
    /// The camera's counts per photon, for events.csv; 1 keeps the file's units [default: from the noise]
    #[arg(long)]
    gain: Option<f32>,
    /// The camera's value in the dark, for events.csv [default: from the noise]
    #[arg(long, allow_negative_numbers = true, hide_short_help = true)]
    offset: Option<f32>,
    /// Leave the specimen's drift in the positions of events.csv
    #[arg(long, hide_short_help = true)]
    no_drift: bool,
    /// Write the dense sparse file even for a long movie
    #[arg(long, hide_short_help = true)]
    sparse: bool,
    /// Score the common signal against this known answer
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    truth: Option<PathBuf>,
    #[command(flatten)]
    optics: known::OpticsFlags,
    #[command(flatten)]
    paper: PaperFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With --method mgd or l4")]
struct PaperFlags {
    /// Where the descent begins [default: random]
    #[arg(long, value_parser = choice::<Start>(), hide_short_help = true)]
    start: Option<Start>,
    /// θ in the preconditioner; it only sets the scale [default: 0.3]
    #[arg(long, hide_short_help = true)]
    theta: Option<f32>,
    /// μ, the width of log-cosh's smooth part [default: min(10 n^−5/4, 0.05) up to n = 256; then √θ, and at the end 0.05]
    #[arg(long, hide_short_help = true)]
    mu: Option<f32>,
    /// The longest step [default: 0.1]
    #[arg(long, hide_short_help = true)]
    step: Option<f32>,
    /// Take exactly --iterations plain gradient steps of --step
    #[arg(long, hide_short_help = true)]
    fixed_step: bool,
    /// The most steps from each start [default: 200]
    #[arg(long, value_name = "N", hide_short_help = true)]
    iterations: Option<usize>,
    /// The total number of starts [default: ln n]
    #[arg(long, value_name = "N", hide_short_help = true)]
    restarts: Option<usize>,
    /// Differentiate the loss as it is written, with no fused kernel; slower, and the same descent
    #[arg(long, hide_short_help = true)]
    plain: bool,
}

impl Flags {
    fn request(&self) -> Deconvolution {
        let PaperFlags { start, theta, mu, step, fixed_step, iterations, restarts, plain } = self.paper;
        let known::OpticsFlags { na, index, z_step, pinhole, .. } = self.optics;
        let Self { kind, method, size, channel, pixel_size, gain, offset, no_drift, sparse, sigma, .. } = *self;
        Deconvolution {
            mgd: Mgd { start, theta, mu, step, fixed_step, iterations, restarts, plain },
            frames: self.frames.clone(),
            crop: self.crop.clone(),
            wavelength: self.optics.wavelength.clone(),
            kind,
            method,
            size,
            channel,
            pixel_size,
            z_step,
            gain,
            offset,
            no_drift,
            sparse,
            sigma,
            na,
            index,
            pinhole,
        }
    }
}

const EXAMPLE: &str = "the built-in example";

pub fn run(flags: &Flags, context: &Context) -> Result<Summary> {
    let (request, destination) = (flags.request(), Destination::of(&flags.output));
    if let Destination::File(_) = destination {
        let of_events = request.of_events().map(|(name, given)| (name, given && flags.psf.is_empty()));
        let folder_only = [("sparse", flags.sparse), ("format", flags.format.is_some())];
        refuse_unused(&[&of_events[..], &folder_only].concat(), "the output is one file, not a folder")?;
    }
    if !flags.psf.is_empty() {
        request.check_known(&[("common", flags.common.is_some()), ("truth", flags.truth.is_some())])?;
        let (axes, dataset) = (flags.axes.as_deref(), flags.dataset.as_deref());
        let files =
            known::Files { inputs: &flags.input, psf: &flags.psf, axes, dataset, format: flags.format, destination };
        return known::run(&files, &request, context);
    }

    let settings = request.blind(flags.common.as_deref().map(|path| Input::open(path)?.common()).transpose()?)?;
    let listing = Listing::of(&flags.input)?;
    let paths = &listing.files;
    let outputs = Outputs::new(paths.iter().chain(&flags.truth).chain(&flags.common));
    let truth = flags.truth.as_deref().map(|path| Input::open(path)?.common()).transpose()?;
    if paths.is_empty() {
        refuse_unused(
            &[("axes", flags.axes.is_some()), ("truth", truth.is_some())],
            "the built-in example has its own",
        )?;
        let recording = simulate::periodic(photograph(128), 1000, 0.1, &mut context.random(0));
        let job = Job {
            flags,
            settings,
            source: &recording.frames,
            paths: &[],
            like: Format::Png,
            truth: Some(recording.common),
        };
        return job.run(outputs, context).map_err(|error| error.about(Path::new(EXAMPLE)));
    }
    let input = open_frames(paths, flags.dataset.as_deref())?.with_axes(flags.axes.as_deref())?;
    let job = Job { flags, settings, source: &input, paths, like: input.format, truth };
    let mut summary = job.run(outputs, context).map_err(|error| error.about(&flags.input[0]))?;
    summary.lines.splice(1..1, input.remarks());
    Ok(summary.after(&listing))
}

struct Job<'a> {
    flags: &'a Flags,
    settings: Settings,
    source: &'a dyn Source,
    paths: &'a [PathBuf],
    /// The input's format.
    like: Format,
    truth: Option<Array>,
}

impl Job<'_> {
    fn run(&self, mut outputs: Outputs, context: &Context) -> Result<Summary> {
        let (flags, request, started) = (self.flags, self.flags.request(), Instant::now());
        let frames = request.frames(self.source)?;
        let destination = Destination::of(&flags.output);
        let format = flags.format.unwrap_or(self.like.for_results());
        let folder = Folder { path: &flags.output, format, dense: flags.sparse, units: request.units() };
        match destination {
            Destination::File(path) => outputs.reserve(path)?,
            Destination::Folder(_) => folder.reserve(&frames, &outputs)?,
        }

        let mut solution = deconvolve(&frames, &self.settings, context)?;
        solution.judgement.reason = as_flags(&solution.judgement.reason);
        let mut record = Record::blind(&solution, &frames, &self.settings, context);
        let score =
            self.truth.as_ref().map(|truth| Score::new(&solution.common, truth, solution.kind == Kind::Periodic));
        record.truth =
            score.transpose().map_err(|error| error.about(flags.truth.as_deref().unwrap_or(Path::new(EXAMPLE))))?;
        let Tally { events, cells } = match destination {
            Destination::File(path) => write_main_result(path, &frames, &solution, &mut outputs, context)?,
            Destination::Folder(_) => folder.write(&frames, &solution, &mut outputs, context)?,
        };
        (record.events, record.drift) =
            (events.as_ref().map(|own| own.count), events.as_ref().and_then(|own| own.drift));
        record.cells = cells.as_ref();

        let because = solution.chosen_because.map(|reason| format!(", because {reason}")).unwrap_or_default();
        let mut lines = vec![
            format!("read as {}", frames.description()),
            format!("kind: {}{because}", solution.kind),
            format!("{}: {}", solution.judgement.verdict, solution.judgement.reason),
        ];
        if let Details::Burst(burst) = &solution.details {
            lines.extend(self.burst_notes(burst, frames.origin().0));
        }
        lines.extend(
            events.iter().map(|events| as_flags(&events.to_string())).chain(cells.iter().map(ToString::to_string)),
        );
        lines.extend(
            record.truth.map(|score| format!("against the truth: {:.1} dB, match {:.6}", score.psnr, score.cosine)),
        );
        record.seconds = started.elapsed().as_secs_f64();
        Summary::of_deconvolution(lines, &record, &solution.judgement, &destination, outputs)
    }

    /// A burst's reference frame, and those that were left out: by file, or counted from 0 as in `--frames`.
    fn burst_notes(&self, burst: &Burst, first: usize) -> Vec<String> {
        let by_file = self.paths.len() > 1 && self.paths.len() == self.source.layout().shape[0];
        let name = |frame: usize| {
            if by_file {
                self.paths[first + frame].display().to_string()
            } else {
                format!("frame {} (counted from 0)", first + frame)
            }
        };
        let left_out = (0..burst.frames.len()).filter(|&frame| burst.frames[frame].is_none());
        let place = (burst.frames.len() > 1).then(|| format!("the picture lies where {} does", name(burst.reference)));
        place
            .into_iter()
            .chain(left_out.map(|frame| format!("left out {}, which does not show the same scene", name(frame))))
            .collect()
    }
}
