//! Damaged debug info gives fewer answers, never a panic or a hang.

use dwindle_elf::ElfFile;
use dwindle_testkit::{Scratch, require};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::ask_anything::ask_anything;
use crate::seeded;

const SOURCE: &str = "
    struct Pair { int parts[2]; __attribute__((always_inline)) int sum() { return parts[0] + parts[1]; } };
    Pair pairs[4];
    template <int step> __attribute__((noinline)) int walk(int count) {
      volatile int total = 0;
      for (int index = 0; index < count; index += step) total = total + pairs[index].sum();
      return total;
    }
    int main(int count, char **) { return walk<1>(count) + walk<2>(count); }
";

#[test]
fn damaged_sections_never_panic() {
    require!("g++", "clang++", "dwz");
    let scratch = Scratch::new();
    scratch.write("main.cc", SOURCE);
    for build in [
        "g++ -g -O2 main.cc -o sound; cp sound twin; dwz -m common sound twin",
        "g++ -gdwarf-4 -O2 -fdebug-types-section main.cc -o sound",
        "g++ -g -gz -O2 main.cc -o sound",
        "clang++ -g -O2 -ffunction-sections main.cc -o sound",
        "clang++ -g -O2 -c main.cc -o sound",
    ] {
        scratch.run(build);
        assert!(ask_anything(&scratch.path("sound")) >= 4, "{build}");
        let (sound, file) = (scratch.read("sound"), ElfFile::open(scratch.path("sound")).unwrap());
        let read = file.sections().iter().filter(|it| !it.is_allocated() && it.has_bytes());
        let places: Vec<_> =
            read.flat_map(|it| it.offset as usize..(it.offset + it.size) as usize).collect();
        let value = prop_oneof![0..40u8, Just(0xff), any::<u8>()];
        let damages = prop::collection::vec((prop::sample::select(places), value), 1..8);
        let result = TestRunner::new(seeded(300)).run(&damages, |damages| {
            let mut bytes = sound.clone();
            damages.into_iter().for_each(|(place, value)| bytes[place] = value);
            ask_anything(&scratch.write("damaged", bytes));
            Ok(())
        });
        result.unwrap_or_else(|failure| panic!("{build}: {failure}"));
    }
}
