//! The checker must accept every allowed rewrite, and refuse every other.

mod container;
mod corruption;
mod indexes;
mod mutation;
mod notation;
mod overlap;
mod programs;
mod rewrites;
mod sharing;
mod survey;
