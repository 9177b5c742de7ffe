//! PGO: what `pgo_hooks.h` calls before and after four of LLVM's passes.

mod annotate;
mod copies;
mod describe;
mod instrument;

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::{env, fs, mem};

use dwindle_flow::{Copies, Marker, Tag, variables};

use crate::ir::parts::Module;
use crate::{fail, path_in};
use annotate::Annotator;
use describe::{Described, Describer};

/// Only C++ makes these.
#[allow(dead_code)]
#[repr(i32)]
enum Step {
    EarlyInliner,
    Instrument,
    Lower,
    Annotate,
}

/// What one callback leaves for the next. The passes between them delete no function that is held.
struct Job<'ir> {
    llvm: u32,
    copies: Copies,
    tags: Vec<Tag>,
    reach: copies::Reach,
    functions: Vec<Described<'ir>>,
    marker: Option<Marker>,
    annotator: Option<Annotator<'ir>>,
}

impl<'ir> Job<'ir> {
    fn before(&mut self, module: Module<'ir>, step: Step) {
        match step {
            Step::EarlyInliner => {
                self.tags = describe::tag_sites(module);
                match self.copies {
                    Copies::Split if is_final_build() => {}
                    Copies::Split => self.reach = copies::Reach::of(module),
                    Copies::Agree => copies::defer_private_inlining(module),
                }
            }
            Step::Instrument => {
                copies::group_the_ungrouped(module);
                self.functions = Describer::new(module, &self.tags).describe_all();
            }
            Step::Lower => {}
            Step::Annotate => {
                let functions = Describer::new(module, &self.tags).describe_all();
                self.annotator = Some(Annotator::plan(module, functions));
            }
        }
    }

    fn after(&mut self, module: Module<'ir>, step: Step) {
        match (step, self.copies) {
            (Step::EarlyInliner, Copies::Split) if is_final_build() => {}
            (Step::EarlyInliner, Copies::Split) => copies::split(module, &self.reach),
            (Step::EarlyInliner, Copies::Agree) => copies::allow_private_inlining(module),
            (Step::Instrument, _) => {
                self.marker = instrument::note_unit(
                    module,
                    mem::take(&mut self.functions),
                    self.llvm,
                    self.copies,
                );
            }
            (Step::Lower, _) => {
                self.marker.iter().for_each(|marker| module.keep_record(marker.hash()));
                module.name_profile_by_records();
                instrument::release_constructors(module);
            }
            (Step::Annotate, _) => self.annotator.take().into_iter().for_each(Annotator::apply),
        }
    }
}

fn is_final_build() -> bool {
    path_in(variables::PROFILE).is_some()
}

fn required_path(variable: &str) -> PathBuf {
    path_in(variable).unwrap_or_else(|| fail(format_args!("{variable} is not set")))
}

fn settings() -> String {
    env::var(variables::SETTINGS).unwrap_or_default()
}

/// The file appears whole or not at all, though several compilers may write it at once.
fn write_file(folder: &Path, name: &str, bytes: &[u8]) {
    // Compilers in different containers may have one process ID.
    let writer = RandomState::new().hash_one(());
    let draft = folder.join(format!("draft-{writer:x}-{name}"));
    let written = fs::write(&draft, bytes).and_then(|()| fs::rename(&draft, folder.join(name)));
    written.unwrap_or_else(|error| fail(format_args!("cannot write in {folder:?}: {error}")));
}

#[unsafe(no_mangle)]
extern "C" fn dwindle_pgo_new<'ir>(llvm: u32) -> Option<Box<Job<'ir>>> {
    let copies = Copies::named(&env::var(variables::COPIES).ok()?)?;
    let (tags, reach, functions) = Default::default();
    Some(Box::new(Job { llvm, copies, tags, reach, functions, marker: None, annotator: None }))
}

#[unsafe(no_mangle)]
extern "C" fn dwindle_pgo_step<'ir>(
    job: &mut Job<'ir>,
    module: Module<'ir>,
    step: Step,
    is_done: bool,
) {
    if is_done { job.after(module, step) } else { job.before(module, step) }
}

#[unsafe(no_mangle)]
extern "C" fn dwindle_pgo_drop(_job: Box<Job>) {}
