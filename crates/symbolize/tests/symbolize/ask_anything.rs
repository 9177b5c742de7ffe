//! Puts every kind of question to a file, whatever is in it. The fuzzer uses this too.

use std::path::Path;

use dwindle_symbolize::{Code, Declaration, Demangler, Search, Symbol, Symbolizer};

const MAX_ADDRESSES: usize = 48;

/// Returns how many addresses have a source line. Bulk and single answers must be the same.
pub fn ask_anything(path: &Path) -> usize {
    let open = || Symbolizer::open(path, Search::default().into());
    let (Ok(single), Ok(bulk), Ok(ready)) = (open(), open(), open()) else { return 0 };
    let inside = |it: Symbol| [it.size / 3, it.size / 2].map(|part| it.address.wrapping_add(part));
    let mut addresses: Vec<_> = bulk.symbols().filter(|it| it.size > 0).flat_map(inside).collect();
    addresses.drain(..addresses.len().saturating_sub(MAX_ADDRESSES));
    let mut workers = [vec![Vec::new(); addresses.len()]];
    bulk.for_each_code(&addresses, &mut workers, |answers, index, code| {
        answers[index] = summary(code)
    });
    ready.prefetch(&addresses[..addresses.len() / 2], true);
    let (mut demangler, mut placed) = (Demangler::default(), 0);
    for (&address, in_bulk) in addresses.iter().zip(&workers[0]) {
        let code = single.code(address);
        assert!(summary(&code) == *in_bulk, "bulk and single answers differ at {address:#x}");
        assert!(summary(&ready.code(address)) == *in_bulk, "prefetching changes {address:#x}");
        placed += usize::from(code.frames.iter().any(|frame| frame.line > 0));
        for frame in code.frames {
            demangler.demangle(frame.function.unwrap_or_default());
            let _ = (frame.start(), frame.entry.map(Declaration::of));
        }
        let _ = (single.data(address), single.locals(address), single.line_before(address));
    }
    placed
}

fn summary(code: &Code) -> Vec<(Vec<u8>, Vec<u8>, u32)> {
    let frames = code.frames.iter();
    frames
        .map(|it| {
            (
                it.function.unwrap_or_default().into(),
                it.file.unwrap_or_default().path().into(),
                it.line,
            )
        })
        .collect()
}
