//! From an address in code to its frames.

use std::ops::ControlFlow;

use dwindle_dwarf::read::{Entry, Error, Lines, Lookup, Memo, Row, SectionId, SourceFile, Unit};
use gimli::constants as dw;

use crate::inlines::Inlines;
use crate::{Symbol, Symbolizer};

/// What is known about an address in code.
#[derive(Clone, Default)]
pub struct Code<'s> {
    /// The innermost first: all but the last were inlined into the next. Empty if nothing is known.
    pub frames: Vec<Frame<'s>>,
    pub symbol: Option<Symbol<'s>>,
    /// Why the frames may be incomplete.
    pub fault: Option<Error>,
}

/// A function, and a place in it. Numbers that are not known are 0.
#[derive(Clone, Copy, Default)]
pub struct Frame<'s> {
    /// Still mangled. The last frame has its symbol's name, such as `parse.cold`.
    pub function: Option<&'s [u8]>,
    pub file: Option<SourceFile<'s>>,
    pub line: u32,
    pub column: u32,
    pub discriminator: u32,
    /// The function or the inlined call, in the debug info.
    pub entry: Option<Entry<'s>>,
}

impl Frame<'_> {
    /// Where the function or the inlined call starts, if the debug info names one place.
    pub fn start(&self) -> Option<u64> {
        let entry = self.entry?;
        entry.unit().address(entry.value(dw::DW_AT_low_pc)?).ok()
    }
}

/// The functions of one unit.
#[derive(Default)]
pub(crate) struct Functions {
    entries: Lookup<u64>,
    inlines: Memo<u64, Inlines>,
}

/// Answers for the addresses of one unit.
pub(crate) struct UnitReader<'s> {
    /// Each part that could be opened.
    unit: Option<Unit<'s>>,
    lines: Option<Lines<'s>>,
    fault: Option<Error>,
    functions: &'s Functions,
    /// When addresses come in order, only the last function is worth keeping.
    is_in_order: bool,
    last: Option<(u64, Inlines)>,
}

impl Symbolizer {
    /// The frames at an address. For a return address, ask for the byte before it.
    pub fn code(&self, address: u64) -> Code<'_> {
        let mut code = Code::default();
        let symbol = self.symbols.before(address);
        let unit = keep_fault(self.unit_at(address, || symbol), &mut code.fault);
        describe(unit.map(|unit| self.reader(unit)).as_mut(), address, symbol, &mut code);
        code
    }

    /// For code that has line 0: the place of the nearest code before it that has a line, within its function.
    pub fn line_before(&self, address: u64) -> Result<Option<Frame<'_>>, Error> {
        self.nearest_line(address, |lines, address| lines.row_at(address))
    }

    /// Like [`Self::line_before`], but from the rows of [`Lines::statement_at`].
    pub fn statement(&self, address: u64, is_next: bool) -> Result<Option<Frame<'_>>, Error> {
        self.nearest_line(address, |lines, address| lines.statement_at(address, is_next))
    }

    fn nearest_line(
        &self,
        address: u64,
        row_at: impl Fn(&Lines, u64) -> Result<Option<Row>, Error>,
    ) -> Result<Option<Frame<'_>>, Error> {
        let symbol = self.symbols.before(address);
        let lines = self.unit_at(address, || symbol)?.and_then(|unit| self.reader(unit).lines);
        let (Some(lines), mut next) = (lines, Some(address)) else { return Ok(None) };
        while let Some(address) =
            next.filter(|&it| symbol.is_none_or(|symbol| symbol.address <= it))
            && let Some(Row { address: start, file, line, column, discriminator, .. }) =
                row_at(&lines, address)?
        {
            if line != 0 {
                let file = lines.file(file.into())?;
                return Ok(Some(Frame { file, line, column, discriminator, ..Frame::default() }));
            }
            next = start.min(address).checked_sub(1);
        }
        Ok(None)
    }

    /// The offset of the unit that describes an address. `symbol` gives the nearest one before it.
    pub(crate) fn unit_at<'s>(
        &self,
        address: u64,
        symbol: impl FnOnce() -> Option<Symbol<'s>>,
    ) -> Result<Option<u64>, Error> {
        let (Ok(debug), true) = (&self.debug, self.is_code(address)) else { return Ok(None) };
        let listed = debug.listed_unit_at(address);
        if let Ok(Some(_)) = listed {
            return listed;
        }
        // The padding after a listed function is no reason to open every unit.
        let before =
            symbol().filter(|symbol| !symbol.covers(address) && self.symbols.are_complete());
        if before.is_some_and(|before| matches!(debug.listed_unit_at(before.address), Ok(Some(_))))
        {
            return listed;
        }
        debug.unlisted_unit_at(address)?.map_or(listed, |unit| Ok(Some(unit)))
    }

    pub(crate) fn reader(&self, offset: u64) -> UnitReader<'_> {
        let mut fault = None;
        let unit = self.debug.as_ref().ok().and_then(|debug| {
            debug.section(SectionId::DebugInfo).expect_rereading(offset);
            keep_fault(debug.unit(offset).map(Some), &mut fault)
        });
        UnitReader {
            lines: unit.and_then(|unit| keep_fault(unit.lines(), &mut fault)),
            // A skeleton may describe the inlined calls itself.
            unit: unit.and_then(|unit| keep_fault(unit.full().map(Some), &mut fault)).or(unit),
            fault,
            functions: self.functions.get(offset, Functions::default),
            is_in_order: false,
            last: None,
        }
    }
}

/// Fills in `code`, whose frames must be empty. `symbol` is the nearest one before the address.
pub(crate) fn describe<'s>(
    reader: Option<&mut UnitReader<'s>>,
    address: u64,
    symbol: Option<Symbol<'s>>,
    code: &mut Code<'s>,
) {
    code.symbol = symbol.filter(|symbol| symbol.covers(address));
    let mut last = reader.map(|reader| reader.add_inlined(address, code)).unwrap_or_default();
    // A symbol without a size may be a mere label inside the function.
    last.function = code.symbol.filter(|symbol| symbol.size > 0).map(|symbol| symbol.name);
    if let (None, Some(entry)) = (last.function, last.entry) {
        last.function = keep_fault(entry.linkage_name(), &mut code.fault);
    }
    last.function = last.function.or(code.symbol.map(|symbol| symbol.name));
    if last.function.is_some() || last.file.is_some() || !code.frames.is_empty() {
        code.frames.push(last);
    }
}

impl<'s> UnitReader<'s> {
    /// This many addresses will follow, in ascending order.
    pub fn expect(&mut self, count: usize) {
        self.is_in_order = true;
        if count > 1 {
            self.functions.entries.expect_many();
            self.lines.inspect(Lines::expect_many);
        }
    }

    /// Builds the indexes that these addresses repay, and returns the entries of their frames. A fault
    /// comes up again with each address.
    pub fn prepare(&mut self, addresses: &[u64], wants_parameters: bool) -> Vec<Entry<'s>> {
        if let (Some(lines), [first, ..]) = (self.lines, addresses) {
            lines.expect_many();
            let _ = lines.row_at(*first);
        }
        self.functions.entries.expect_many();
        let mut entries = Vec::new();
        for &address in addresses {
            let Ok(Some(function)) = self.function_at(address) else { continue };
            let calls = self.inlines(function).at(address);
            entries
                .extend(calls.flat_map(|call| function.unit().entry(call.entry)).chain([function]));
        }
        let frames = entries.iter().filter(|_| wants_parameters);
        let children = frames.flat_map(|frame| frame.children()).flatten();
        let parameters: Vec<_> =
            children.filter(|it| it.tag() == dw::DW_TAG_formal_parameter).collect();
        [entries, parameters].concat()
    }

    pub fn function_at(&self, address: u64) -> Result<Option<Entry<'s>>, Error> {
        let Some(unit) = self.unit else { return self.fault.clone().map_or(Ok(None), Err) };
        let offset = self.functions.entries.find(address, |offer| {
            let mut ranges = Vec::new();
            unit.scan(
                |kind| kind.has_addresses && kind.tag == dw::DW_TAG_subprogram,
                |function| {
                    function.code_ranges(&mut ranges)?;
                    let flow: ControlFlow<()> =
                        ranges.drain(..).try_for_each(|range| offer(range, function.offset()));
                    Ok(flow)
                },
            )
        })?;
        offset.map(|offset| unit.entry(offset)).transpose()
    }

    /// Adds the inlined frames, and returns that of the function itself, without its name.
    fn add_inlined(&mut self, address: u64, code: &mut Code<'s>) -> Frame<'s> {
        let Code { frames, fault, .. } = code;
        *fault = fault.take().or_else(|| self.fault.clone());
        let lines = self.lines;
        let file =
            |number: Option<u32>, fault: &mut _| keep_fault(lines?.file(number?.into()), fault);
        let mut frame = Frame::default();
        if let Some(row) = lines.and_then(|lines| keep_fault(lines.row_at(address), fault)) {
            frame.file = file(Some(row.file), fault);
            (frame.line, frame.column, frame.discriminator) =
                (row.line, row.column, row.discriminator);
        }
        let Some(function) = keep_fault(self.function_at(address), fault) else { return frame };
        let inlines = self.inlines(function);
        for call in inlines.at(address) {
            frame.entry = keep_fault(function.unit().entry(call.entry).map(Some), fault);
            frame.function = frame.entry.and_then(|entry| keep_fault(entry.linkage_name(), fault));
            frames.push(frame);
            let (line, column, discriminator) = (call.line, call.column, call.discriminator);
            frame = Frame {
                file: file(call.file, fault),
                line,
                column,
                discriminator,
                ..Frame::default()
            };
        }
        *fault = fault.take().or_else(|| inlines.fault.clone());
        Frame { entry: Some(function), ..frame }
    }

    fn inlines(&mut self, function: Entry) -> &Inlines {
        if !self.is_in_order {
            return self.functions.inlines.get(function.offset(), || Inlines::of(function));
        }
        self.last.take_if(|(offset, _)| *offset != function.offset());
        &self.last.get_or_insert_with(|| (function.offset(), Inlines::of(function))).1
    }
}

/// A fault costs only the part of the answer that it touches. The first one is kept.
#[inline]
pub(crate) fn keep_fault<T>(
    result: Result<Option<T>, Error>,
    fault: &mut Option<Error>,
) -> Option<T> {
    result.unwrap_or_else(|error| {
        fault.get_or_insert(error);
        None
    })
}
