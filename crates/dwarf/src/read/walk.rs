//! Walks over entries: a subtree that stays in memory, or a whole unit that does not.

use std::ops::ControlFlow;

use gimli::constants as dw;

use super::cursor::Cursor;
use super::{Abbreviation, Entry, Result, Unit, Value};

/// An entry and its descendants, in file order.
pub struct Entries<'d> {
    unit: Unit<'d>,
    /// The offset of `window` in the section.
    offset: u64,
    window: &'d [u8],
    depth: usize,
    is_done: bool,
}

impl<'d> Unit<'d> {
    /// `None` for the zero that ends a list of children. The caller checks the cursor for overrun first.
    #[inline(always)]
    pub(super) fn read_entry(
        self,
        cursor: &mut Cursor<'d>,
        offset: u64,
    ) -> Result<Option<Entry<'d>>> {
        let table = &*self.data.abbreviations;
        let code = cursor.uleb();
        if code == 0 {
            return Ok(None);
        }
        let start = cursor.position();
        if let Some(abbreviation) = table.get(code)
            && table.skip(abbreviation, cursor).is_some()
        {
            Ok(Some(Entry { unit: self, offset, abbreviation, bytes: cursor.since(start) }))
        } else if cursor.overran() {
            Ok(None)
        } else {
            Err(self.section().damaged(offset, "an unknown abbreviation or form"))
        }
    }

    /// Visits the entries of the kinds that are `wanted`, without keeping the unit in memory.
    pub fn scan(
        self,
        wanted: impl Fn(&Abbreviation) -> bool,
        mut visit: impl FnMut(Entry) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (section, header) = (self.section(), &self.data.header);
        section.stream(header.root..header.end, |offset, bytes| {
            let (unit, mut cursor): (Unit, _) = (self, section.cursor(bytes));
            while !cursor.is_done() {
                let start = cursor.position();
                let entry = unit.read_entry(&mut cursor, offset + start as u64)?;
                if cursor.overran() {
                    return Ok(ControlFlow::Continue(start));
                }
                if let Some(entry) = entry.filter(|entry| wanted(entry.abbreviation))
                    && visit(entry)?.is_break()
                {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(bytes.len()))
        })
    }
}

impl<'d> Entry<'d> {
    pub fn tree(self) -> Entries<'d> {
        Entries { unit: self.unit, offset: self.offset, window: &[], depth: 0, is_done: false }
    }

    pub fn children(self) -> Result<Vec<Entry<'d>>> {
        let (mut tree, mut children) = (self.tree(), Vec::new());
        while let Some((depth, entry)) = tree.next_entry()? {
            if depth == 1 {
                children.push(entry);
                tree.skip_children(entry)?;
            }
        }
        Ok(children)
    }
}

impl<'d> Entries<'d> {
    /// The next entry, and how far below the first it is.
    #[inline(always)]
    pub fn next_entry(&mut self) -> Result<Option<(usize, Entry<'d>)>> {
        while !self.is_done {
            let depth = self.depth;
            if let Some(entry) = self.step()? {
                return Ok(Some((depth, entry)));
            }
        }
        Ok(None)
    }

    /// Passes over the descendants of the entry that was returned last.
    pub fn skip_children(&mut self, last: Entry<'d>) -> Result<()> {
        if !last.abbreviation.has_children {
            return Ok(());
        }
        let outer = self.depth.saturating_sub(1);
        if let Some(Value::UnitReference(sibling)) = last.value(dw::DW_AT_sibling)
            && let sibling = self.unit.span().start.saturating_add(sibling)
            && (self.offset..=self.unit.span().end).contains(&sibling)
        {
            self.window = self.window.get((sibling - self.offset) as usize..).unwrap_or_default();
            (self.offset, self.depth, self.is_done) = (sibling, outer, outer == 0);
        }
        while self.depth > outer && !self.is_done {
            self.step()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn step(&mut self) -> Result<Option<Entry<'d>>> {
        let mut cursor = self.unit.section().cursor(self.window);
        let entry = self.unit.read_entry(&mut cursor, self.offset)?;
        let Some(rest) = self.window.get(cursor.position()..) else {
            return self.widen().map(|()| None);
        };
        self.window = rest;
        self.offset += cursor.position() as u64;
        match entry {
            Some(entry) => self.depth += usize::from(entry.abbreviation.has_children),
            None => self.depth = self.depth.saturating_sub(1),
        }
        self.is_done = self.depth == 0;
        Ok(entry)
    }

    #[inline(never)]
    fn widen(&mut self) -> Result<()> {
        let (section, left) = (self.unit.section(), self.unit.span().end - self.offset);
        let window = match self.window.len() {
            // Some producers leave out the zeros at the end of a unit.
            0 if left == 0 => {
                self.is_done = true;
                return Ok(());
            }
            0 => section.window(self.offset)?,
            len if len as u64 == left => return Err(self.unit.damaged("it ends inside an entry")),
            len => section.wider_window(self.offset, len)?,
        };
        self.window = &window[..left.min(window.len() as u64) as usize];
        Ok(())
    }
}
