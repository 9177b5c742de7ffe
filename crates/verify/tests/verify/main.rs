//! The checker must accept every allowed rewrite, and refuse every other.

mod container;
mod corruption;
mod mutation;
mod notation;
mod programs;
mod rewrites;
