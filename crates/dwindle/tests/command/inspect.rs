//! Looks into results with the `object` crate, which shares no logic with our writer.

use std::ops::Range;

use dwindle_testkit::Scratch;
use object::{CompressionFormat, File, Object, ObjectSection};
use serde_json::Value;

pub trait Inspect {
    fn size(&self, name: &str) -> u64;
    /// How the file's `.debug_info` is stored.
    fn compression(&self, name: &str) -> CompressionFormat;
    fn section_range(&self, name: &str, section: &str) -> Range<usize>;
    /// Runs `dwindle --json ARGUMENTS`, which must succeed.
    fn report(&self, arguments: &str) -> Value;
    /// Runs a line that must fail with status 1 and say all these things.
    fn expect_failure(&self, line: &str, phrases: &[&str]);
}

impl Inspect for Scratch {
    fn size(&self, name: &str) -> u64 {
        self.path(name).metadata().unwrap().len()
    }

    fn compression(&self, name: &str) -> CompressionFormat {
        let bytes = self.read(name);
        let file = File::parse(&*bytes).unwrap();
        let info = file.section_by_name(".debug_info").or(file.section_by_name(".debug_info.dwo"));
        info.unwrap().compressed_file_range().unwrap().format
    }

    fn section_range(&self, name: &str, section: &str) -> Range<usize> {
        let bytes = self.read(name);
        let file = File::parse(&*bytes).unwrap();
        let (start, size) = file.section_by_name(section).unwrap().file_range().unwrap();
        start as usize..(start + size) as usize
    }

    #[track_caller]
    fn report(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("dwindle --json {arguments}"))).unwrap()
    }

    #[track_caller]
    fn expect_failure(&self, line: &str, phrases: &[&str]) {
        let outcome = self.try_run(line);
        assert_eq!(outcome.code, Some(1), "{line}: {outcome:?}");
        for phrase in phrases {
            assert!(outcome.stderr.contains(phrase), "no {phrase:?} in {outcome:?}");
        }
        assert!(!outcome.stderr.contains("panic"), "{outcome:?}");
    }
}
