//! Shi & Chi's model: one invertible filter, sparse inputs, and borders that wrap around.

mod finish;
mod job;
mod judge;
mod moments;
mod present;
mod refit;
mod start;

pub use finish::Periodic;
pub use job::solve;
