//! Plain loops, compiled for the processor at hand.

/// Runs `job`, which must be `#[inline(always)]`, with the best vector instructions.
///
/// The bound matters: a closure that is not known to be `FnOnce` is called through a shim, which is
/// compiled without them.
#[inline(always)]
pub fn vectorised<T>(job: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(job)
}
