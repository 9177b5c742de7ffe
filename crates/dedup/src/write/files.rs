//! The line table of a partial unit: the files that its entries name, and no rows.

use std::borrow::Cow;

use gimli::constants::*;
use hashbrown::HashMap;

use super::Buffer;
use super::strings::Paths;
use crate::error::Result;
use crate::read::{Input, LineTable, Unit};

/// How many operands each standard opcode takes.
const OPCODE_LENGTHS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];

#[derive(Default)]
pub struct FileTable {
    /// Indexes of a line table of the input, and of a file in it.
    files: Vec<(usize, usize)>,
    numbers: HashMap<u64, u64>,
}

impl FileTable {
    /// The number in this table of the file that `unit` calls `number`. 0 is no file.
    pub fn number(&mut self, input: &Input, unit: &Unit, number: u64) -> u64 {
        let Some(table) = unit.line_table else { return 0 };
        let Some(file) = input.line_tables[table].file_index(number) else { return 0 };
        *self.numbers.entry(input.line_tables[table].files[file].key).or_insert_with(|| {
            self.files.push((table, file));
            self.files.len() as u64
        })
    }

    /// `model` is the unit whose compilation directory and encoding the partial unit has. With no
    /// `paths`, the table holds them itself.
    pub fn write<'a>(
        &self,
        input: &Input<'a>,
        model: &Unit,
        output: &mut Buffer,
        mut paths: Option<&mut Paths<'a>>,
    ) -> Result<()> {
        let encoding = model.encoding;
        let base = input.line_table(model).map_or(&[][..], |lines| lines.directories[0]);
        let mut directories = vec![Cow::Borrowed(base)];
        let mut indexes = HashMap::new();
        let mut files = Vec::new();
        for &(table, file) in &self.files {
            let table = &input.line_tables[table];
            let index =
                directory(table, table.files[file].directory, base).map_or(0, |directory| {
                    *indexes.entry(directory.clone()).or_insert_with(|| {
                        directories.push(directory);
                        directories.len() as u64 - 1
                    })
                });
            files.push((table.files[file].name, index, table.checksums.get(file)));
        }

        let table = output.open_table(encoding.offset_size);
        output.uint(encoding.version.into(), 2);
        if encoding.version >= 5 {
            output.extend(&[encoding.address_size, 0]);
        }
        let header = output.open_length(encoding.offset_size);
        // Instruction length, operations in each, is_stmt, line base, line range, opcode base.
        let parameters = [1, 1, 1, -5i8 as u8, 14, OPCODE_LENGTHS.len() as u8 + 1];
        output.extend(&parameters[usize::from(encoding.version < 4)..]);
        output.extend(&OPCODE_LENGTHS);
        if encoding.version >= 5 {
            let form = if paths.is_some() { DW_FORM_line_strp } else { DW_FORM_string };
            let path_format = [DW_LNCT_path.0 as u8, form.0 as u8];
            let mut path = |output: &mut Buffer, path: Cow<'a, [u8]>| {
                match &mut paths {
                    Some(paths) => output.offset(paths.offset(path), encoding.offset_size)?,
                    None => output.string(&path),
                }
                Result::Ok(())
            };
            output.u8(1);
            output.extend(&path_format);
            output.uleb(directories.len() as u64);
            directories.into_iter().try_for_each(|directory| path(output, directory))?;
            // File 0 should be the unit's own source. Some readers take it for none, so it is unused.
            files.insert(0, files.first().copied().unwrap_or((b"<artificial>", 0, None)));
            let has_checksums = files.iter().all(|file| file.2.is_some());
            output.u8(2 + u8::from(has_checksums));
            output.extend(&path_format);
            output.extend(&[DW_LNCT_directory_index.0 as u8, DW_FORM_udata.0 as u8]);
            if has_checksums {
                output.extend(&[DW_LNCT_MD5.0 as u8, DW_FORM_data16.0 as u8]);
            }
            output.uleb(files.len() as u64);
            for (name, directory, checksum) in files {
                path(output, name.into())?;
                output.uleb(directory);
                output.extend(checksum.filter(|_| has_checksums).map_or(&[], |checksum| checksum));
            }
        } else {
            directories[1..].iter().for_each(|directory| output.string(directory));
            output.u8(0);
            for (name, directory, _) in files {
                output.string(name);
                output.uleb(directory);
                // No time and no size.
                output.extend(&[0, 0]);
            }
            output.u8(0);
        }
        output.close_table(&header)?;
        output.close_table(&table)
    }
}

/// How to spell a directory of `table` under the compilation directory `base`. `None` for `base`.
fn directory<'a>(table: &LineTable<'a>, index: u32, base: &[u8]) -> Option<Cow<'a, [u8]>> {
    if table.directories[0] == base {
        let directory = table.directories[index as usize];
        return (index != 0 && !directory.is_empty()).then_some(directory.into());
    }
    let rooted = table.rooted_directory(index);
    let is_anchored = rooted.starts_with(b"/") || rooted.starts_with(b"./");
    Some(if is_anchored { rooted } else { [b"./", &*rooted].concat().into() })
}
