//! The 3×3 convolution on the CPU, by Winograd's F(4×4, 3×3) as Lavin and Gray give it.
//!
//! A 6×6 patch and a filter are each transformed so that their product, point by point, transforms
//! back into 4×4 outputs: 36 multiplications for what directly takes 144. Summed over channels, each
//! of the 36 points is a matrix product. Everything is vectorised along the channels.

mod backward;
mod forward;
mod transforms;

pub use backward::filter_gradient;
pub use forward::{Points, correlate};
pub use transforms::CHANNEL_STEP;
