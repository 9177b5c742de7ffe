//! Notes where LLVM has put each function's counters.

use dwindle_flow::wire::Wire;
use dwindle_flow::{Copies, Function, Marker, Node, Unit, names, variables};

use super::describe::{Described, ValueMap};
use super::{required_path, settings, write_file};
use crate::ir::parts::{Module, Sort, linkage};
use crate::ir::{self, Block};

/// The counter in a block, and LLVM's hash of the block's function.
type Counters<'ir> = ValueMap<'ir, (usize, u64)>;

pub fn note_unit<'ir>(
    module: Module<'ir>,
    functions: Vec<Described<'ir>>,
    llvm: u32,
    copies: Copies,
) -> Option<Marker> {
    let counters = find_counters(module);
    let functions: Vec<_> =
        functions.into_iter().filter_map(|it| with_counters(it, &counters)).collect();
    if functions.is_empty() {
        return None;
    }
    let bytes = Unit { source: module.source(), settings: settings(), functions }.to_bytes();
    let marker = Marker::new(llvm, copies, &bytes);
    write_file(
        &required_path(variables::UNITS),
        &format!("{}.dwindle-cache", marker.cache_name()),
        &bytes,
    );
    module.add_record(Marker::NAME, marker.hash());
    Some(marker)
}

/// LLVM keeps each inline function, even once it is inlined everywhere, so as to know it as the
/// target of an indirect call. A constructor never is one. Letting those go pays for the marker.
pub fn release_constructors(module: Module) {
    let is_inline = |it: &ir::Function| it.llvm_linkage() == linkage::LINK_ONCE_ODR;
    let inline = module.definitions().filter(is_inline);
    inline.filter(|it| names::is_constructor(&it.name())).for_each(ir::Function::forget_address);
}

fn find_counters(module: Module) -> Counters {
    let increments =
        module.function(c"llvm.instrprof.increment").into_iter().flat_map(|it| it.calls());
    // The arguments are the function's name, its hash, how many counters it has, and this one.
    let counters = increments.filter_map(|call| {
        match [1, 3].map(|index| call.arguments().nth(index).map(|it| it.sort())) {
            [Some(Sort::Number(hash)), Some(Sort::Number(counter))] => {
                Some((call.instruction().block().value(), (counter as usize, hash)))
            }
            _ => None,
        }
    });
    counters.collect()
}

/// `None` for a function that LLVM does not count.
fn with_counters<'ir>(described: Described<'ir>, counters: &Counters<'ir>) -> Option<Function> {
    let Described { function, shape, ends, .. } = described;
    let mut blocks: Vec<Block> = ends.iter().map(|end| end.block()).collect();
    let mut numbers: ValueMap<usize> = blocks.iter().map(|block| block.value()).zip(0..).collect();
    for block in function.blocks() {
        numbers.entry(block.value()).or_insert_with(|| {
            blocks.push(block);
            blocks.len() - 1
        });
    }
    let counter = |block: &Block<'ir>| counters.get(&block.value()).copied();
    let node = |block: &Block<'ir>| Node {
        successors: block.successors().map(|it| numbers[&it.value()]).collect(),
        counter: counter(block).map(|(counter, _)| counter),
    };
    let (_, hash) = blocks.iter().find_map(counter)?;
    Some(Function {
        name: function.profile_name(),
        hash,
        shape,
        nodes: blocks.iter().map(node).collect(),
    })
}
