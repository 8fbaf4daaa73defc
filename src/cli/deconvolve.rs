//! `unsmear deconvolve`.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::json;
use unsmear::deconvolve::{Alignment, Kind, Method, Mgd, Settings, Solution, Start, Verdict, deconvolve};
use unsmear::frames::{Array, Depth, Layout, Sink, Source, Stack, describe, stats};
use unsmear::io::{Format, Input, Staged, files, open_frames, photograph};
use unsmear::{Context, Error, Result, simulate};

use super::flags::{self, Written};
use super::outputs::Outputs;
use super::preview;
use super::sparse::Request;
use super::terminal::Summary;

/// Remove an unknown blur from frames that share a picture or a pulse
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unsmear deconvolve                               the built-in example, on a photograph
  unsmear deconvolve shaken/*.jpg -o sharp         a burst of hand-held photographs
  unsmear deconvolve movie.tif --pixel-size 107    a microscope's PSF, and its molecules
  unsmear deconvolve traces.csv                    a pulse, and the spikes in each column")]
pub struct Flags {
    /// A stack, a table, or files or a folder of frames; with none, a built-in example
    input: Vec<PathBuf>,
    /// The folder to write common, sparse, preview.png and report.json to
    #[arg(short, long, value_name = "DIR", default_value = "deconvolved")]
    output: PathBuf,
    /// The model that the frames follow
    #[arg(long, value_enum, default_value_t)]
    kind: Kind,
    /// How the periodic model is solved
    #[arg(long, value_enum, default_value_t)]
    method: Method,
    /// The results' format [default: like the input's]
    #[arg(long, value_enum)]
    format: Option<Written>,
    /// The input's axes, such as TYX or TYXC
    #[arg(long, value_parser = flags::axes)]
    axes: Option<String>,
    /// The length of the pulse or of the blurs, in samples [default: from the data]
    #[arg(long, value_name = "N", value_parser = flags::count::<4001>)]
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
    #[arg(long, value_name = "FILE", conflicts_with_all = ["size", "method"])]
    common: Option<PathBuf>,
    /// A pixel's width in nanometres, for events.csv [default: the file's own, if it has one]
    #[arg(long, value_name = "NM", value_parser = flags::positive)]
    pixel_size: Option<f32>,
    /// Write the dense sparse file even for a long movie
    #[arg(long, hide_short_help = true)]
    sparse: bool,
    /// Score the common signal against this known answer
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    truth: Option<PathBuf>,
    #[command(flatten)]
    paper: PaperFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With --method mgd or l4")]
struct PaperFlags {
    /// Where the descent begins
    #[arg(long, value_enum, default_value_t, hide_short_help = true)]
    start: Start,
    /// θ in the preconditioner; it only sets the scale
    #[arg(long, default_value_t = Mgd::default().theta, value_parser = flags::share, hide_short_help = true)]
    theta: f32,
    /// μ, the width of log-cosh's smooth part [default: min(10 n^−5/4, 0.05)]
    #[arg(long, value_parser = flags::positive, hide_short_help = true)]
    mu: Option<f32>,
    /// The longest step
    #[arg(long, default_value_t = Mgd::default().step, value_parser = flags::positive, hide_short_help = true)]
    step: f32,
    /// Take exactly --iterations plain gradient steps of --step
    #[arg(long, hide_short_help = true)]
    fixed_step: bool,
    /// The most steps from each start
    #[arg(long, value_name = "N", default_value_t = Mgd::default().iterations, value_parser = flags::count::<10_000_000>, hide_short_help = true)]
    iterations: usize,
    /// The total number of starts [default: ln n]
    #[arg(long, value_name = "N", value_parser = flags::count::<1000>, hide_short_help = true)]
    restarts: Option<usize>,
}

pub fn run(flags: &Flags, context: &Context) -> Result<Summary> {
    let paths = files(&flags.input)?;
    let outputs = Outputs::new(paths.iter().chain(&flags.truth).chain(&flags.common));
    let truth = flags.truth.as_deref().map(signal).transpose()?;
    if paths.is_empty() {
        let recording = simulate::periodic(photograph(128), 1000, 0.1, &mut context.random(0));
        let job = Job {
            flags,
            source: &recording.frames,
            format: flags.format.unwrap_or(Written::Png),
            truth: Some(recording.common),
        };
        return job.run(outputs, context).map_err(|error| error.about(Path::new("the built-in example")));
    }
    let input = open_frames(&paths)?.with_axes(flags.axes.as_deref())?;
    let job = Job { flags, source: &input, format: flags.format.unwrap_or(Written::like(input.format)), truth };
    job.run(outputs, context).map_err(|error| error.about(&flags.input[0]))
}

/// A common signal from a file, as `[channels, ...extent]`.
fn signal(path: &Path) -> Result<Array> {
    let input = Input::open(path)?;
    let layout = input.layout();
    let axes = match (input.format, layout.picture_axes()) {
        (Format::Csv | Format::Tsv, _) if layout.shape[0] > 1 => "YX".into(),
        (_, axes) if axes.starts_with("TY") => axes.replacen('T', "Z", 1),
        (_, axes) => axes,
    };
    let input = input.with_axes(Some(&axes))?;
    let whole = Stack::with_axes(&input, axes).and_then(|stack| stack.read(0..1));
    Ok(whole.map_err(|error| error.about(path))?.part(0))
}

/// A burst's reference frame, and those that were left out, counted from 0 as in `--frames`.
fn burst_notes(alignment: &Alignment, first: usize) -> String {
    let left_out: Vec<usize> = alignment.left_out.iter().map(|frame| first + frame).collect();
    let rest = if left_out.is_empty() { String::new() } else { format!("; left out as not belonging: {left_out:?}") };
    format!("the picture lies where frame {} does, counted from 0{rest}", first + alignment.reference)
}

struct Job<'a> {
    flags: &'a Flags,
    source: &'a dyn Source,
    format: Written,
    truth: Option<Array>,
}

impl Job<'_> {
    fn run(&self, mut outputs: Outputs, context: &Context) -> Result<Summary> {
        let (flags, started) = (self.flags, Instant::now());
        let names =
            [self.format.name("common"), self.format.name("sparse"), "preview.png".into(), "report.json".into()];
        let [common, _, preview, report] = names.each_ref().map(|name| flags.output.join(name));
        let stack = self.stack()?;
        names.iter().try_for_each(|name| outputs.reserve(&flags.output.join(name)))?;
        if self.format == Written::Png && stack.extent().len() != 2 {
            return Err(Error::Usage("png holds only pictures; use --format npy, tiff or csv".into()));
        }
        let PaperFlags { start, theta, mu, step, fixed_step, iterations, restarts } = flags.paper;
        let mgd = Mgd { start, theta, mu, step, fixed_step, iterations, restarts };
        let settings = Settings {
            kind: flags.kind,
            method: flags.method,
            mgd,
            size: flags.size,
            common: flags.common.as_deref().map(signal).transpose()?,
        };

        let solution = deconvolve(&stack, &settings, context)?;
        self.write_common(&mut outputs, &common, &stack, &solution)?;
        let request =
            Request { folder: &flags.output, format: self.format, dense: flags.sparse, pixel_size: flags.pixel_size };
        let (shown, events) = request.write(&mut outputs, &stack, &solution, context)?;
        outputs.figure(&preview, &preview::draw(&stack, &solution, &shown)?)?;

        let colours = if stack.channels() > 1 { format!(", {} channels", stack.channels()) } else { String::new() };
        let (layout, judgement) = (&stack.layout, &solution.judgement);
        let read_as = format!(
            "{} ({}): {} frames of {}{colours}",
            describe(&layout.shape),
            layout.stack_axes(),
            stack.count(),
            describe(&stack.extent())
        );
        let score = self
            .truth
            .as_ref()
            .map(|truth| simulate::Score::new(&solution.common, truth, solution.kind == Kind::Periodic))
            .transpose();
        let score =
            score.map_err(|error| error.about(flags.truth.as_deref().unwrap_or(Path::new("the built-in example"))))?;
        let json = json!({
            "verdict": judgement.verdict, "reason": judgement.reason, "evidence": judgement.evidence,
            "kind": solution.kind, "chosen_because": solution.chosen_because, "read_as": read_as,
            "iterations": solution.losses.len().saturating_sub(1), "loss": solution.losses, "details": solution.details, "truth": score, "events": events,
            "settings": settings, "seed": context.seed, "backend": unsmear::compute::Backend::of(&context.device),
            "seconds": started.elapsed().as_secs_f64(), "version": env!("CARGO_PKG_VERSION"),
        });
        outputs.add(Staged::with_bytes(&report, format!("{json:#}\n").as_bytes())?)?;

        let word = |key: &str| json[key].as_str().unwrap_or_default();
        let because = solution.chosen_because.as_ref().map(|reason| format!(", because {reason}")).unwrap_or_default();
        let mut lines = vec![
            format!("read as {read_as}"),
            format!("kind: {}{because}", word("kind")),
            format!("{}: {}", word("verdict"), judgement.reason),
        ];
        lines.extend(solution.alignment.iter().map(|alignment| burst_notes(alignment, stack.origin().0)));
        lines.extend(events.map(|count| format!("found {count} events")));
        lines.extend(score.map(|score| format!("against the truth: {:.1} dB, match {:.6}", score.psnr, score.cosine)));
        let doubt = (judgement.verdict != Verdict::Recovered).then(|| judgement.reason.clone());
        Ok(Summary { lines, json, doubt, written: outputs.commit()?.to_vec(), ..Summary::default() })
    }

    fn stack(&self) -> Result<Stack<'_>> {
        let stack = Stack::new(self.source)?;
        let stack = self.flags.frames.iter().try_fold(stack, |stack, frames| stack.only_frames(frames.clone()))?;
        let stack = self.flags.channel.iter().try_fold(stack, |stack, &channel| stack.only_channel(channel))?;
        if self.flags.crop.is_empty() { Ok(stack) } else { stack.only_region(&self.flags.crop) }
    }

    /// A burst's picture keeps its frames' depth. Anything else is float32, or in a PNG, stretched.
    fn write_common(&self, outputs: &mut Outputs, path: &Path, stack: &Stack, solution: &Solution) -> Result<()> {
        let (common, mut layout) =
            (&solution.common, stack.frame_layout(&solution.common.shape[1..], solution.common.shape[0]));
        let mut values = common.clone().moved(0, common.shape.len() - 1);
        if solution.kind == Kind::Burst {
            layout.depth = stack.layout.depth;
        } else if self.format == Written::Png {
            outputs.array(&path.with_extension("tif"), &layout, &values.values)?;
            let (low, high) = stats::extremes(&values.values);
            let black = if solution.picture { 0.0 } else { low };
            (values, layout) =
                (values.map(|value| 255.0 * (value - black) / (high - black)), Layout { depth: Depth::U8, ..layout });
        }
        let mut output = outputs.begin(path, &layout)?;
        output.write(&values.values)?;
        outputs.add(output.finish()?)
    }
}
