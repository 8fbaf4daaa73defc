//! Feeds damaged files to the readers. `docs/architecture.md` says how to run it.
//!
//! The readers are compiled in from their source, since instrumenting all of burn would take far longer than fuzzing.

#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../src/error.rs"]
mod error;
#[path = "../src/frames/mod.rs"]
mod frames;
#[path = "../src/io/mod.rs"]
mod io;

use std::path::PathBuf;
use std::sync::LazyLock;

use frames::Source;

/// Its extension chooses the reader.
static FILE: LazyLock<PathBuf> = LazyLock::new(|| {
    let extension = std::env::var("FORMAT").expect("FORMAT is an extension, such as tif");
    std::env::temp_dir().join(format!("unsmear-fuzz-{}.{extension}", std::process::id()))
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    std::fs::write(&*FILE, bytes).unwrap();
    let Ok(input) = io::Input::open(&FILE) else { return };
    let size = input.layout().size();
    for range in [0..size.min(500), size.saturating_sub(500)..size] {
        assert!(input.read(range.clone()).ok().is_none_or(|values| values.len() == range.len()));
    }
});
