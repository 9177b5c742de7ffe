//! Names are demangled as LLVM demangles them, and no name can exhaust time, memory or the stack.

use dwindle_symbolize::Demangler;
use dwindle_testkit::{Scratch, require};
use proptest::prelude::*;

use crate::seeded;

fn demangle(name: &str) -> String {
    String::from_utf8_lossy(Demangler::default().demangle(name.as_bytes())).into()
}

#[test]
fn what_compilers_mangle_reads_as_llvm_spells_it() {
    require!("g++", "clang++", "llvm-cxxfilt");
    let scratch = Scratch::new();
    scratch.write("names.cc", include_str!("names.cc"));
    for compiler in ["g++", "clang++"] {
        scratch.run(&format!(
            "{compiler} -w -std=c++20 -c names.cc; nm -j names.o | grep ^_Z > names"
        ));
        let (names, judged) = (scratch.run("cat names"), scratch.run("llvm-cxxfilt < names"));
        assert!(names.lines().count() > 1000);
        for (name, theirs) in names.lines().zip(judged.lines()) {
            // LLVM leaves an empty pack unexpanded if the name declares its parameter.
            let (ours, theirs) = (demangle(name), theirs.replace("<...>", "<>"));
            // clang numbers the substitutions in an inheriting constructor's name as no demangler does.
            let is_unjudged = theirs == name || (compiler == "clang++" && name.contains("CI2"));
            assert!(ours != name && (ours == theirs || is_unjudged), "{name}\n{ours}\n{theirs}");
        }
    }
}

#[test]
fn suffixes_stay_and_other_names_are_left_alone() {
    for (name, plain) in [
        ("_Z5parsei.cold.1", "parse(int) (.cold.1)"),
        ("_ZdlPv@@GLIBCXX_3.4", "operator delete(void*)@@GLIBCXX_3.4"),
        (
            "_ZN4tool9Job$LT$T$GT$3run17h0123456789abcdefE",
            "_ZN4tool9Job$LT$T$GT$3run17h0123456789abcdefE",
        ),
        ("_ZN4tool12Job$LT$T$GT$3run17h0123456789abcdefE.llvm.42", "tool::Job<T>::run"),
        ("_RNvCs1234_4tool3run", "tool::run"),
        ("_ZN4tool5countE", "tool::count"),
        ("_Zebra", "_Zebra"),
        ("_RESET", "_RESET"),
        ("i", "i"),
    ] {
        assert_eq!(demangle(name), plain);
    }
}

#[test]
fn names_past_the_limits_stay_mangled() {
    let in_base_36 = |index: u32| char::from_digit(index, 36).unwrap().to_ascii_uppercase();
    let doubling: String =
        (0..35).map(|index| format!("S_IS{0}_S{0}_E", in_base_36(index))).collect();
    for name in [
        format!("_Z1f{}i", "P".repeat(100_000)),
        format!("_Z1fI{}E", "J".repeat(100_000)),
        format!("_Z{}", "Z".repeat(100_000)),
        format!("_Z1fDT{}", "ng".repeat(100_000)),
        format!("_ZN{}E", "1a".repeat(100_000)),
        format!("_Z1f1aIiE{doubling}"),
        "_ZN1acvT_IS0_EEv".into(),
    ] {
        assert!(demangle(&name) == name, "{name:.30}");
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn remembered_names_are_the_same_as_fresh_ones(
        names in prop::collection::vec("_Z(N|I|E|S_|S0_|St|T_|1a|Dp|J|P|R|K|F|A1_|Z|Ul|L|X|sr|cv|C1|v|i|_){1,14}", 1..4),
    ) {
        let mut demangler = Demangler::default();
        for name in names.iter().chain(&names) {
            prop_assert_eq!(demangler.demangle(name.as_bytes()), demangle(name).into_bytes());
        }
    }
}
