//! `unsmear reproduce`.

use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;
use strum::VariantArray;

use super::flags::choice;
use super::terminal::Summary;
use crate::context::Context;
use crate::error::{Result, refuse_unused};
use crate::io::{Outputs, Rows};
use crate::reproduce::{Effort, Experiment};

/// Redo the experiments of both papers, as pictures and tables
#[derive(clap::Args)]
#[command(after_help = "Example:\n  unsmear reproduce digit-grid synthetic-rate --quick")]
pub struct Flags {
    /// The figures to make; with none, all
    #[arg(value_name = "FIGURE", value_parser = choice::<Experiment>())]
    figures: Vec<Experiment>,
    /// The folder to write NAME.png and NAME.csv to
    #[arg(short, long, value_name = "DIR", default_value = "figures")]
    output: PathBuf,
    /// Trials behind each number [default: the figure's own]
    #[arg(long, value_name = "N")]
    trials: Option<usize>,
    /// Coarse versions, in under a minute
    #[arg(long)]
    quick: bool,
}

pub fn run(flags: &Flags, context: &Context) -> Result<Summary> {
    let figures = if flags.figures.is_empty() { Experiment::VARIANTS } else { &flags.figures };
    let unused = flags.trials.is_some() && !figures.iter().any(|figure| figure.has_trials());
    refuse_unused(&[("trials", unused)], "these figures each show one problem")?;
    let (mut outputs, mut seconds) = (Outputs::new([]), serde_json::Map::new());
    for figure in figures {
        let name = <&str>::from(figure);
        let (path, started) = (flags.output.join(name), Instant::now());
        outputs.reserve(&path.with_extension("png"))?;
        let made = figure.run(Effort { trials: flags.trials, quick: flags.quick }, context)?;
        let mut table = Rows::create(&path.with_extension("csv"), made.columns)?;
        made.rows.iter().try_for_each(|row| table.write(row))?;
        outputs.picture(&path.with_extension("png"), &made.figure.draw())?;
        outputs.add(table.finish()?)?;
        outputs.commit()?;
        context.progress.note(&format!("{name}: {:.1} s", started.elapsed().as_secs_f32()));
        seconds.insert(name.into(), json!(started.elapsed().as_secs_f64()));
    }
    Ok(Summary { json: json!({ "figures": seconds }), written: outputs.commit()?.to_vec(), ..Summary::default() })
}
