//! Stands in for the system's libm, which would take a tenth of a short run to load.
//!
//! The progress bar's estimate is its only user. Code of ours calls the `libm` crate, whose results
//! are also the same on every machine.
#![allow(unsafe_code)]

// SAFETY: this has the signature and the meaning of the C function whose name it takes.
#[unsafe(no_mangle)]
extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    libm::pow(base, exponent)
}
