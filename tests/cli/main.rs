//! Drives the real binary as a user would.

mod backends;
mod deconvolve;
mod denoise;
mod files;
mod formats;
mod known_blur;
mod library;
mod manual;
mod misleading;
mod missing;
mod mistakes;
mod molecules;
mod movies;
mod pictures;
mod real_noise;
mod reproduce;
mod shake;
mod traces;
mod train;
mod volumes;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use unsmear::frames::{Array, ArrayExt, Layout, Source, read_all};
use unsmear::io::{Input, stage_array};
use unsmear::{Context, Random};

/// An empty folder to run in.
struct Desk(tempfile::TempDir);

/// A finished run.
struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The binary with these arguments, which are split at spaces.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_unsmear"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Runs to this exit code, and returns the summary.
    #[track_caller]
    fn exits(&self, code: i32, arguments: &str) -> Value {
        let run = self.run(&format!("{arguments} --json"));
        assert_eq!(run.code, code, "{arguments}\n{}", run.stderr);
        serde_json::from_str(&run.stdout).unwrap()
    }

    #[track_caller]
    fn ok(&self, arguments: &str) -> Value {
        self.exits(0, arguments)
    }

    /// Runs to this exit code, with a message of these words; for bad input, of one line.
    #[track_caller]
    fn refuses(&self, code: i32, arguments: &str, words: &[&str]) {
        let run = self.run(arguments);
        let said = words.iter().all(|word| run.stderr.contains(word));
        assert!(run.code == code && said, "{arguments} exited {}: {}", run.code, run.stderr);
        assert!(code == 2 || run.stderr.lines().count() == 1, "{}", run.stderr);
    }

    fn save(&self, name: &str, array: &Array) {
        self.save_as(name, &array.layout(), array);
    }

    fn save_as(&self, name: &str, layout: &Layout, array: &Array) {
        stage_array(&self.path(name), layout, &array.values()).unwrap().commit().unwrap();
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    fn layout(&self, name: &str) -> Layout {
        Input::open(&self.path(name)).unwrap().layout()
    }

    /// A file in which nothing is missing.
    #[track_caller]
    fn load(&self, name: &str) -> Array {
        let array = self.load_with_gaps(name);
        assert!(!array.has_gaps(), "{name} holds NaN");
        array
    }

    fn load_with_gaps(&self, name: &str) -> Array {
        read_all(&Input::open(&self.path(name)).unwrap()).unwrap()
    }
}

impl Run {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(!stderr.contains("panicked"), "{command:?}\n{stderr}");
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }
}

fn random(stream: usize) -> Random {
    Context::default().random(stream)
}

fn number(value: &Value) -> f32 {
    value.as_f64().unwrap() as f32
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}
