//! All that is printed: progress, the summary, and errors.

use std::io::{Write, stderr, stdout};
use std::path::PathBuf;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::{Value, json};

use super::flags::{Destination, as_flags};
use crate::context::Progress;
use crate::error::{Error, Result};
use crate::io::{Listing, Outputs};
use crate::outcome::Judgement;
use crate::report::{Record, commit_folder};

/// What a subcommand has to say when it is done.
#[derive(Default)]
pub struct Summary {
    pub lines: Vec<String>,
    /// The same for programs; an object.
    pub json: Value,
    /// Why the result should not be trusted.
    pub warning: Option<String>,
    pub written: Vec<PathBuf>,
    /// Text that is the result itself, and is printed alone.
    pub verbatim: Option<String>,
}

impl Summary {
    pub fn verbatim(text: String) -> Self {
        Self { verbatim: Some(text), ..Self::default() }
    }

    /// Names what a folder's run left out.
    pub fn after(mut self, listing: &Listing) -> Self {
        self.lines.splice(..0, listing.remark());
        self.json["skipped"] = listing.skipped.iter().map(|path| path.to_string_lossy()).collect();
        self
    }

    /// Adds the `record` to a folder as report.json, and gives all outputs their names.
    pub fn of_deconvolution(
        mut lines: Vec<String>,
        record: &Record,
        judgement: &Judgement,
        destination: &Destination,
        mut outputs: Outputs,
    ) -> Result<Self> {
        let json = json!(record);
        if let Destination::Folder(folder) = destination {
            let kept = commit_folder(folder, json.clone(), &mut outputs)?;
            lines.extend(kept.iter().map(|path| format!("{} is from an earlier run", path.display())));
        }
        Ok(Self {
            lines,
            json,
            warning: judgement.warning().map(as_flags),
            written: outputs.commit()?.to_vec(),
            verbatim: None,
        })
    }
}

/// A number in three significant digits.
pub fn significant(value: f32) -> String {
    format!("{:?}", format!("{value:.2e}").parse().unwrap_or(value))
}

/// A write that fails here, as to a closed pipe, is ignored: the results are in files.
pub struct Terminal {
    bar: ProgressBar,
    quiet: bool,
    json: bool,
}

impl Terminal {
    pub fn new(quiet: bool, json: bool) -> Self {
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left").expect("the template is valid");
        let target = if quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        Self { bar: ProgressBar::with_draw_target(None, target).with_style(style), quiet, json }
    }

    /// Prints the outcome, and returns whether it can be trusted.
    pub fn conclude(&self, outcome: Result<Summary>, time: Duration) -> Result<bool> {
        self.bar.finish_and_clear();
        let mut summary = outcome.inspect_err(|error| {
            // A file's name is the user's own text.
            let message = match error {
                Error::File { path, cause } => Error::file(path, as_flags(cause)).to_string(),
                other => as_flags(&other.to_string()),
            };
            drop(writeln!(stderr(), "error: {}", printable(&message)));
            if self.json {
                drop(writeln!(stdout(), "{}", json!({ "error": message })));
            }
        })?;
        let written: Vec<String> = summary.written.iter().map(|path| path.display().to_string()).collect();
        if let Some(text) = &summary.verbatim {
            drop(write!(stdout(), "{text}"));
        } else if self.json {
            for (key, value) in [
                ("written", json!(written)),
                ("trusted", json!(summary.warning.is_none())),
                ("seconds", json!(time.as_secs_f64())),
            ] {
                summary.json[key] = value;
            }
            drop(writeln!(stdout(), "{:#}", summary.json));
        } else if !self.quiet {
            let files = if written.len() > 7 {
                format!("{} and {} more", written[0], written.len() - 1)
            } else {
                written.join(", ")
            };
            summary.lines.push(format!("wrote {files} in {:.2} s", time.as_secs_f32()));
            summary.lines.iter().for_each(|line| drop(writeln!(stdout(), "{}", printable(line))));
        }
        if let Some(warning) = &summary.warning {
            drop(writeln!(stderr(), "do not trust this result: {}", printable(warning)));
        }
        Ok(summary.warning.is_none())
    }
}

/// One line, in which nothing from a file or its name can steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl Progress for Terminal {
    fn begin(&self, stage: &str, steps: usize) {
        self.bar.reset();
        self.bar.set_length(steps as u64);
        self.bar.set_message(stage.to_owned());
    }

    fn advance(&self, steps: usize) {
        self.bar.inc(steps as u64);
    }

    fn note(&self, line: &str) {
        if !self.quiet {
            self.bar.suspend(|| drop(writeln!(stderr(), "{line}")));
        }
    }
}
