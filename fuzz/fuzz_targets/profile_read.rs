//! No indexed profile, printed module or symbol makes its reader panic or hang.
#![no_main]

use dwindle_flow::names;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    dwindle_profile::indexed::read(bytes);
    let _ = dwindle_profile::trace::Module::parse(bytes);
    for name in String::from_utf8_lossy(bytes).split_whitespace() {
        let _ = (names::stable(name), names::family(name), names::is_constructor(name));
    }
});
