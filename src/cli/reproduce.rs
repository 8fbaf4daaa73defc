//! `unsmear reproduce`.

use std::path::PathBuf;
use std::time::Instant;

use clap::ValueEnum;
use serde_json::json;
use unsmear::io::Rows;
use unsmear::reproduce::{Effort, Experiment};
use unsmear::{Context, Result};

use super::flags;
use super::outputs::Outputs;
use super::terminal::Summary;

/// Redo the experiments of both papers, as pictures and tables
#[derive(clap::Args)]
#[command(after_help = "Example:\n  unsmear reproduce digit-grid synthetic-rate --quick")]
pub struct Flags {
    /// The figures to make; with none, all
    #[arg(value_name = "FIGURE")]
    figures: Vec<Experiment>,
    /// The folder to write NAME.png and NAME.csv to
    #[arg(short, long, value_name = "DIR", default_value = "figures")]
    output: PathBuf,
    /// Trials behind each number [default: the figure's own]
    #[arg(long, value_name = "N", value_parser = flags::count::<10_000>)]
    trials: Option<usize>,
    /// Coarse versions, in under a minute
    #[arg(long)]
    quick: bool,
}

pub fn run(flags: &Flags, context: &Context) -> Result<Summary> {
    let figures = if flags.figures.is_empty() { Experiment::value_variants() } else { &flags.figures };
    let (mut outputs, mut seconds) = (Outputs::new([]), serde_json::Map::new());
    for figure in figures {
        let name = figure.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
        let (path, started) = (flags.output.join(&name), Instant::now());
        outputs.reserve(&path.with_extension("png"))?;
        let made = figure.run(Effort { trials: flags.trials, quick: flags.quick }, context)?;
        let mut table = Rows::create(&path.with_extension("csv"), made.columns)?;
        made.rows.iter().try_for_each(|row| table.write(row))?;
        outputs.figure(&path.with_extension("png"), &made.figure)?;
        outputs.add(table.finish()?)?;
        outputs.commit()?;
        context.progress.note(&format!("{name}: {:.1} s", started.elapsed().as_secs_f32()));
        seconds.insert(name, json!(started.elapsed().as_secs_f64()));
    }
    Ok(Summary { json: json!({ "figures": seconds }), written: outputs.commit()?.to_vec(), ..Summary::default() })
}
