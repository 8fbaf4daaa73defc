//! Ctrl-C and `kill`: unfinished files are removed, and then the signal takes its course.

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::io::Staged;

pub fn watch() -> std::io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let wait = move || signals.forever().try_for_each(|signal| Staged::abandon_all(|| emulate_default_handler(signal)));
    std::thread::Builder::new().spawn(wait).map(drop)
}
