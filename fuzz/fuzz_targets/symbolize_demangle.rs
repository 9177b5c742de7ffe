//! No name makes the demangler panic, hang or overflow the stack. Start it with some real names as
//! its corpus, one a file.
#![no_main]

libfuzzer_sys::fuzz_target!(|name: &[u8]| {
    dwindle_symbolize::Demangler::default().demangle(name);
});
