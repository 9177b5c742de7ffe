//! Looks up call frame information, in `.eh_frame` and then in `.debug_frame`.

use std::sync::OnceLock;

use dwindle_dwarf::read::SectionId;
use dwindle_elf::ElfFile;
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice,
    FrameDescriptionEntry, LittleEndian, Register, RegisterRule, UnwindContext, UnwindSection,
    Vendor,
};
use object::elf;

use crate::headers::loaded;
use crate::module::Program;

pub type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// Where each description's code starts, and its offset in the section. By address.
type Index = OnceLock<Vec<(u64, usize)>>;

/// Indexes for the sections that come without one.
#[derive(Default)]
pub struct Tables {
    eh_frame: Index,
    debug_frame: Index,
}

/// How to get from the registers at one address to those of the caller.
pub struct Rules<'a> {
    pub frame_address: CfaRule<usize>,
    pub registers: Vec<(Register, RegisterRule<usize>)>,
    pub return_address: Register,
    pub is_signal: bool,
    /// The section that the rules' expressions are in.
    pub section: &'a [u8],
}

/// `address` is in the file's own terms.
pub fn rules_at(program: &Program, address: u64) -> Option<Rules<'_>> {
    let vendor =
        if program.elf.machine() == elf::EM_AARCH64 { Vendor::AArch64 } else { Vendor::Default };
    from_eh_frame(program, vendor, address).or_else(|| from_debug_frame(program, vendor, address))
}

fn from_eh_frame(program: &Program, vendor: Vendor, address: u64) -> Option<Rules<'_>> {
    let elf = &program.elf;
    let mut bases = BaseAddresses::default();
    let header = elf.segments().iter().find(|it| it.kind == elf::PT_GNU_EH_FRAME).and_then(|it| {
        bases.eh_frame_hdr.section = Some(it.address);
        bases.eh_frame_hdr.data = Some(it.address);
        EhFrameHdr::new(loaded_at(elf, it.address)?, LittleEndian).parse(&bases, 8).ok()
    });
    let (start, bytes) = match elf.section(".eh_frame") {
        Some(section) => (section.address, elf.raw_bytes(section)),
        None => {
            let start = header.as_ref()?.eh_frame_ptr().direct().ok()?;
            (start, loaded_at(elf, start)?)
        }
    };
    let (mut frames, bases) = (EhFrame::new(bytes, LittleEndian), bases.set_eh_frame(start));
    frames.set_address_size(8);
    frames.set_vendor(vendor);
    let description = match header.as_ref().and_then(|header| header.table()) {
        Some(table) => {
            table.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset).ok()
        }
        None => search(&frames, &bases, &program.tables.eh_frame, address),
    };
    run(&description?, &frames, bytes, &bases, address)
}

/// From an address to the end of its segment.
fn loaded_at(elf: &ElfFile, address: u64) -> Option<&[u8]> {
    let segment =
        loaded(elf.segments()).find(|it| address.wrapping_sub(it.address) < it.file_size)?;
    let bytes = elf.bytes().get(segment.offset as usize..)?.get(..segment.file_size as usize)?;
    bytes.get(address.wrapping_sub(segment.address) as usize..)
}

fn from_debug_frame(program: &Program, vendor: Vendor, address: u64) -> Option<Rules<'_>> {
    let section = program.symbolizer().debug_file().ok()?.section(SectionId::DebugFrame);
    let bytes = section.bytes(0..section.size().ok()?).ok()?;
    let (mut frames, bases) = (DebugFrame::new(bytes, LittleEndian), BaseAddresses::default());
    frames.set_address_size(8);
    frames.set_vendor(vendor);
    let description = search(&frames, &bases, &program.tables.debug_frame, address)?;
    run(&description, &frames, bytes, &bases, address)
}

fn search<'a, Section: UnwindSection<Bytes<'a>>>(
    frames: &Section,
    bases: &BaseAddresses,
    index: &Index,
    address: u64,
) -> Option<FrameDescriptionEntry<Bytes<'a>>> {
    let index = index.get_or_init(|| {
        let (mut entries, mut index) = (frames.entries(bases), Vec::new());
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(description) = partial.parse(Section::cie_from_offset)
                // Linkers give address 0 to the code that they discard.
                && description.initial_address() != 0
                && description.len() > 0
            {
                index.push((description.initial_address(), description.offset()));
            }
        }
        index.sort_unstable();
        index
    });
    let &(_, offset) = index[..index.partition_point(|&(start, _)| start <= address)].last()?;
    let description = frames.fde_from_offset(bases, offset.into(), Section::cie_from_offset);
    description.ok().filter(|description| description.contains(address))
}

fn run<'a>(
    description: &FrameDescriptionEntry<Bytes<'a>>,
    frames: &impl UnwindSection<Bytes<'a>>,
    section: &'a [u8],
    bases: &BaseAddresses,
    address: u64,
) -> Option<Rules<'a>> {
    let mut context = UnwindContext::new();
    let row = description.unwind_info_for_address(frames, bases, &mut context, address).ok()?;
    Some(Rules {
        frame_address: row.cfa().clone(),
        registers: row.registers().cloned().collect(),
        return_address: description.cie().return_address_register(),
        is_signal: description.is_signal_trampoline(),
        section,
    })
}
