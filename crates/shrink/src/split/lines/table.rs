//! A line table with only the files in use, and only the rows that change an answer.

use std::collections::HashMap;

use gimli::write::{Address, FileId, LineProgram, LineString, LineStringTable};
use gimli::{ColumnType, Encoding, LineEncoding, Range};

use super::{Code, Unit};

pub struct Table<'a, 'data> {
    pub program: LineProgram,
    old: Unit<'a, 'data>,
    strings: &'a mut LineStringTable,
    files: HashMap<u64, Option<FileId>>,
}

/// File, line and column.
type Place = (u64, u64, u64);

impl<'a, 'data> Table<'a, 'data> {
    pub fn new(old: Unit<'a, 'data>, encoding: Encoding, strings: &'a mut LineStringTable) -> Self {
        let [folder, name] = [old.comp_dir, old.name].map(|text| {
            LineString::new(text.map_or(&[][..], |text| text.slice()), encoding, strings)
        });
        let mut program =
            LineProgram::new(encoding, LineEncoding::default(), folder, None, name, None);
        // A sequence starts in file 1, but in file 0 for binutils 2.40. No row is in this file 1,
        // so every sequence names its own.
        let unused = LineString::new(&b"<none>"[..], encoding, strings);
        program.add_file(unused, program.default_directory(), None);
        Self { program, old, strings, files: HashMap::new() }
    }

    /// The file with this index in the old table, if there is one.
    pub fn file(&mut self, index: u64) -> gimli::Result<Option<FileId>> {
        if let Some(&known) = self.files.get(&index) {
            return Ok(known);
        }
        let (old, encoding) = (self.old, self.program.encoding());
        let Some(header) = old.line_program.as_ref().map(|it| it.header()) else { return Ok(None) };
        let Some(file) = header.file(index) else { return Ok(None) };
        let mut text = |value| {
            old.attr_string(value).map(|it| LineString::new(it.slice(), encoding, self.strings))
        };
        let folder = match file.directory(header).filter(|_| file.directory_index() != 0) {
            Some(folder) => self.program.add_directory(text(folder)?),
            None => self.program.default_directory(),
        };
        let id = Some(self.program.add_file(text(file.path_name())?, folder, None));
        self.files.insert(index, id);
        Ok(id)
    }

    /// Copies the sequences of live code, and returns what they cover.
    pub fn copy_rows(&mut self, code: Code) -> gimli::Result<Vec<Range>> {
        let mut covered = Vec::new();
        let Some(mut rows) = self.old.line_program.clone().map(|it| it.rows()) else {
            return Ok(covered);
        };
        let mut sequence: Vec<(u64, Place)> = Vec::new();
        while let Some((_, row)) = rows.next_row()? {
            // Of the rows at one address, readers take the last.
            while sequence.pop_if(|(address, _)| *address >= row.address()).is_some() {}
            let column = match row.column() {
                ColumnType::LeftEdge => 0,
                ColumnType::Column(column) => column.get(),
            };
            let place = (row.file_index(), row.line().map_or(0, u64::from), column);
            if !row.end_sequence() {
                let is_new = sequence.last().is_none_or(|(_, last)| *last != place);
                sequence.extend(is_new.then_some((row.address(), place)));
                continue;
            }
            if let Some(&(begin, _)) = sequence.first().filter(|(begin, _)| code.contains(*begin)) {
                let range = Range { begin, end: row.address() };
                self.add_sequence(range, &sequence)?;
                covered.push(range);
            }
            sequence.clear();
        }
        Ok(covered)
    }

    fn add_sequence(&mut self, range: Range, rows: &[(u64, Place)]) -> gimli::Result<()> {
        self.program.begin_sequence(Some(Address::Constant(range.begin)));
        for &(address, (file, line, column)) in rows {
            let Some(file) = self.file(file)? else { continue };
            let row = self.program.row();
            (row.address_offset, row.file) = (address - range.begin, file);
            (row.line, row.column) = (line, column);
            self.program.generate_row();
        }
        self.program.end_sequence(range.end - range.begin);
        Ok(())
    }
}
