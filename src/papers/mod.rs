//! Each paper's Algorithm 1, whole in one file, from its loss to its read-out.

pub mod heckel;
pub(crate) mod observations;
pub(crate) mod shi_chi;
