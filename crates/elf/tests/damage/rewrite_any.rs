//! What must hold for any bytes at all. The fuzz target calls this too.

use std::path::Path;

use dwindle_elf::{Contents, Draft, Edit, ElfFile, Encoding, Format, Level, Original, Result};

/// Rewrites the file in several ways. Each is refused, or gives a file that opens and in which
/// the untouched sections hold what they did. Returns how many were not refused.
pub fn rewrite_in_every_way(path: &Path) -> usize {
    let compressed = |format| Encoding::Compressed(format, Level::Fast);
    let edits = [(".debug_line", ""), (".debug_str", "changed\0"), (".debug_added", "new")];
    let ways = [
        (Encoding::Plain, &edits[..0]),
        (compressed(Format::Zstd), &edits[..0]),
        (compressed(Format::Zlib), &edits[..]),
    ];
    let edit = |(encoding, sections): (Encoding, &[(&str, &str)])| Edit {
        sections: sections.iter().map(|&(name, text)| (name.into(), text.into())).collect(),
        encoding,
        keep_crc: true,
    };
    ways.into_iter().filter(|&way| rewrite(path, edit(way)).is_ok()).count()
}

fn rewrite(path: &Path, edit: Edit) -> Result<()> {
    let original = Original::open(path)?;
    let mut draft = Draft::replacing(path)?;
    match original.contents()? {
        Contents::Archive(old) => {
            draft.write_archive(&old, edit.encoding)?;
            let Ok(Contents::Archive(new)) = draft.read_back() else { panic!("a broken archive") };
            assert!(old.members().map(|it| it.0).eq(new.members().map(|it| it.0)));
        }
        Contents::Elf(old) => {
            let _ = (old.is_firmware(), old.is_common_file()?);
            if let (true, Ok(frame)) = (old.has_debug_info(), old.frame_of_debug_file()) {
                assert_eq!(frame.sections().len(), old.sections().len());
                assert!(old.removable_symbols().iter().all(|section| !section.is_allocated()));
            }
            let Some(plan) = old.plan(edit)? else { return Ok(()) };
            draft.write_elf(plan)?;
            let Contents::Elf(new) = draft.read_back().unwrap() else { panic!("not ELF") };
            assert_eq!(crc32fast::hash(old.bytes()), crc32fast::hash(new.bytes()));
            for name in [".debug_info", ".debug_abbrev", ".text", ".comment"] {
                assert!(contents(&old, name) == contents(&new, name), "{name} changed");
            }
        }
    }
    Ok(())
}

fn contents(file: &ElfFile, name: &str) -> Option<Vec<u8>> {
    // Damage can give any name to the table of section names, which grows.
    let section = file.section(name).filter(|section| section.kind != object::elf::SHT_STRTAB)?;
    Some(file.section_bytes(section).ok()?.into_owned())
}
