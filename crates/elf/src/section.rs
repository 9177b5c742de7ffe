//! One section header, the same for every class and byte order.

use std::borrow::Cow;
use std::ops::Range;

use object::elf;

/// A section header. Type and flags are the `SHT_*` and `SHF_*` constants of [`object::elf`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Section {
    /// The name as stored, with bytes that are not UTF-8 replaced.
    pub name: String,
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub address: u64,
    pub offset: u64,
    /// The size in the file, which for a compressed section is the compressed size.
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub alignment: u64,
    pub entry_size: u64,
    pub(crate) name_offset: u32,
}

impl Section {
    pub fn is_allocated(&self) -> bool {
        self.has(elf::SHF_ALLOC)
    }

    pub fn is_executable(&self) -> bool {
        self.has(elf::SHF_EXECINSTR)
    }

    /// Whether a linker keeps or drops it together with others.
    pub fn is_in_group(&self) -> bool {
        self.has(elf::SHF_GROUP)
    }

    /// Whether the section takes room in the file.
    pub fn has_bytes(&self) -> bool {
        self.kind != elf::SHT_NOBITS && self.kind != elf::SHT_NULL
    }

    /// Whether this is a `.debug_*` or `.zdebug_*` section that is stored and never loaded.
    pub fn is_debug(&self) -> bool {
        self.has_bytes() && !self.is_allocated() && self.plain_name().starts_with(".debug_")
    }

    /// The name, with the old `.zdebug_x` spelled `.debug_x`.
    pub fn plain_name(&self) -> Cow<'_, str> {
        match self.name.strip_prefix(".zdebug_") {
            Some(rest) => format!(".debug_{rest}").into(),
            None => self.name.as_str().into(),
        }
    }

    /// Whether this holds relocations that the loader never sees.
    pub(crate) fn is_relocations(&self) -> bool {
        [elf::SHT_REL, elf::SHT_RELA, elf::SHT_CREL].contains(&self.kind) && !self.is_allocated()
    }

    /// Only on RISC-V: other machines give the same type number other meanings.
    pub(crate) fn is_riscv_attributes(&self) -> bool {
        self.kind == elf::SHT_RISCV_ATTRIBUTES && !self.is_allocated()
    }

    pub(crate) fn has(&self, flag: elf::SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }

    /// The bytes that the section takes in the file. Opening the file checks that they exist.
    pub(crate) fn file_range(&self) -> Range<u64> {
        if self.has_bytes() && self.size > 0 {
            self.offset..self.offset.saturating_add(self.size)
        } else {
            0..0
        }
    }
}
