//! Rewrites `.debug_macro`, whose lists point at strings, at line tables and at each other.

use gimli::constants::*;

use super::strings::Names;
use super::{Buffer, Moved};
use crate::error::{Result, corrupt, unsupported};
use crate::read::{Input, Kind, Program, Unit};

const WIDE_OFFSETS: u8 = 1;
const HAS_LINE_TABLE: u8 = 2;

struct MacroWriter<'w, 'a> {
    input: &'w Input<'a>,
    lines: &'w Moved,
    names: &'w mut Names,
    output: Buffer,
    /// Where an import's offset goes, its width, and the old offset.
    imports: Vec<(usize, u8, u64)>,
}

pub fn write_macros(
    input: &Input,
    program: &Program,
    lines: &Moved,
    names: &mut Names,
) -> Result<(Buffer, Moved)> {
    let output = Buffer::new(input.big_endian);
    let mut writer = MacroWriter { input, lines, names, output, imports: Vec::new() };
    let mut moved = Moved::new();
    let mut followed = 0;
    for unit in &input.units[program.units.clone()] {
        let lists = unit.root_entry.attributes.iter().filter(|at| at.kind == Kind::Macros);
        let mut pending: Vec<u64> = lists.map(|list| list.value).collect();
        while let Some(offset) = pending.pop() {
            if moved.try_insert(offset, writer.output.len() as u64).is_ok() {
                writer.copy_list(unit, offset)?;
                pending.extend(writer.imports[followed..].iter().rev().map(|import| import.2));
                followed = writer.imports.len();
            }
        }
    }
    for (at, width, offset) in writer.imports {
        writer.output.patch(at, moved[&offset], width)?;
    }
    Ok((writer.output, moved))
}

impl MacroWriter<'_, '_> {
    fn copy_list(&mut self, unit: &Unit, offset: u64) -> Result<()> {
        let program = self.input.program(unit);
        let (mut cursor, output) = (program.cursor(".debug_macro", offset), &mut self.output);
        let (version, flags) = (cursor.uint(2), cursor.byte());
        let truncated = || corrupt!(".debug_macro ends inside the list at {offset:#x}");
        if cursor.overran() {
            return Err(truncated());
        }
        if !matches!(version, 4 | 5) || flags & !(WIDE_OFFSETS | HAS_LINE_TABLE) != 0 {
            return Err(unsupported!(
                "the macros at {offset:#x} have version {version}, flags {flags}"
            ));
        }
        let width = if flags & WIDE_OFFSETS != 0 { 8 } else { 4 };
        output.extend(cursor.since(offset as usize));
        if flags & HAS_LINE_TABLE != 0 {
            let lines = self.lines.get(&cursor.uint(width));
            output.offset(
                *lines.ok_or_else(|| corrupt!("the macros at {offset:#x} name no line table"))?,
                width,
            )?;
        }
        loop {
            let start = cursor.position();
            let opcode = DwMacro(cursor.byte());
            let by_offset = match opcode {
                DW_MACRO_define_strp | DW_MACRO_define_strx => DW_MACRO_define_strp,
                DW_MACRO_undef_strp | DW_MACRO_undef_strx => DW_MACRO_undef_strp,
                DW_MACRO_import => {
                    output.u8(opcode.0);
                    self.imports.push((output.len(), width, cursor.uint(width)));
                    output.uint(0, width);
                    continue;
                }
                _ => {
                    match opcode {
                        DW_MACRO_define | DW_MACRO_undef => _ = (cursor.uleb(), cursor.text()),
                        DW_MACRO_define_sup | DW_MACRO_undef_sup => {
                            _ = (cursor.uleb(), cursor.uint(width))
                        }
                        DW_MACRO_start_file => _ = (cursor.uleb(), cursor.uleb()),
                        DW_MACRO_import_sup => _ = cursor.uint(width),
                        DW_MACRO_end_file | DwMacro(0) => {}
                        _ => return Err(unsupported!("the macros at {offset:#x} hold {opcode}")),
                    }
                    output.extend(cursor.since(start));
                    if cursor.overran() {
                        return Err(truncated());
                    } else if opcode.0 == 0 {
                        return program.allowance.spend(cursor.position() - offset as usize);
                    }
                    continue;
                }
            };
            output.u8(by_offset.0);
            output.uleb(cursor.uleb());
            let string = match opcode == by_offset {
                true => cursor.uint(width),
                false => unit.string_offset(cursor.uleb())?,
            };
            let string = program.origin.saturating_add(program.strings.first_copy(string));
            output.offset(self.names.offset(self.input, string)?, width)?;
        }
    }
}
