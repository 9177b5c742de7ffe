//! No core, and no program beside a sound core, makes `bt` panic or hang.
#![no_main]

use std::fs::{self, File};

use dwindle_backtrace::{Options, Values, of_core};

/// The programs that `fuzz/seeds` has crashed.
const CRASHED: [&str; 3] = ["crash-c", "crash-cpp", "kinds"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let mut options = Options { values: Values::Full, ..Options::default() };
    let is_program = bytes.starts_with(b"\x7fELF") && matches!(bytes.get(16), Some(2 | 3));
    let core = match is_program {
        false => file.path().to_owned(),
        true => {
            options.executable = Some(file.path().into());
            // A seed ends in the number of its core.
            let name = CRASHED[usize::from(bytes[bytes.len() - 1]) % CRASHED.len()];
            format!("seeds/{name}.core").into()
        }
    };
    let _ = of_core(File::open(core).unwrap(), &options);
});
