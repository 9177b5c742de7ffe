//! No name makes the demangler panic, hang or overflow the stack.
#![no_main]

libfuzzer_sys::fuzz_target!(|name: &[u8]| {
    dwindle_symbolize::Demangler::default().demangle(name);
});
