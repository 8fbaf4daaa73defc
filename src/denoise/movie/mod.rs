//! Denoising across time or depth.
//!
//! A scene that stays in place is its mean, which the network cleans, and changes, which are few and local. Any
//! other is merged with the neighbouring frames that match it, and goes through the network frame by frame.

mod block;
mod job;
mod moving;
mod sequence;
mod still;
mod wavelets;
mod whitening;

pub use job::{denoise_movie, division_in_time};
pub use sequence::Sequence;
