//! Keeps a mapped input from piling up in memory as a pass goes over it.

use super::Input;

/// Reading a page again costs a fault, so pages are given back only this often in a pass.
const RELEASES_PER_PASS: u64 = 8;
const LEAST_WORTH_RELEASING: u64 = 2 << 20;

pub struct PageReleaser<'r, 'a> {
    input: &'r Input<'a>,
    interval: u64,
    passed: u64,
}

impl<'r, 'a> PageReleaser<'r, 'a> {
    /// For a pass whose steps add up to about `total` bytes.
    pub fn new(input: &'r Input<'a>, total: u64) -> Self {
        let interval = (total / RELEASES_PER_PASS).max(LEAST_WORTH_RELEASING);
        PageReleaser { input, interval, passed: 0 }
    }

    pub fn advance(&mut self, bytes: u64) {
        self.passed += bytes;
        if self.passed >= self.interval {
            self.passed = 0;
            self.input.release_pages();
        }
    }
}
