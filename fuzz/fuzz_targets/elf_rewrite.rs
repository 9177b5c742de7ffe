//! No ELF file or archive makes a rewrite panic or give an unsound file.
#![no_main]

#[path = "../../crates/elf/tests/damage/rewrite_any.rs"]
mod rewrite_any;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    rewrite_any::rewrite_in_every_way(file.path());
});
