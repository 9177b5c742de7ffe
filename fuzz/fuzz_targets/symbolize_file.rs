//! No file makes the symbolizer panic or hang, or answer otherwise in bulk than one at a time.
#![no_main]

#[path = "../../crates/symbolize/tests/symbolize/ask_anything.rs"]
mod ask_anything;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    ask_anything::ask_anything(file.path());
});
