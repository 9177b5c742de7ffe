//! Assembles DWARF 4 from an outline, so that a test can spell out a file before and after.
//!
//! A line is `[label:] tag attribute...`, and deeper lines are its children. An attribute is `flag`,
//! `name=text`, `name=12`, `name=@label`, or `name=^12` for an offset in a common file.
//! `low_pc` is an address, and `location` that of a static. Code lies from 4096 on, so `low_pc=0` is dead.

use std::collections::HashMap;
use std::sync::LazyLock;

use dwindle_dwarf::{Region, Sections};

static CODES: LazyLock<HashMap<&str, u16>> = LazyLock::new(|| {
    let tags = (0..0x5000).filter_map(|code| Some((gimli::DwTag(code).static_string()?, code)));
    let names = (0..0x4000).filter_map(|code| Some((gimli::DwAt(code).static_string()?, code)));
    tags.chain(names).collect()
});

pub fn assemble(outline: &str) -> Sections<'static> {
    let lines = outline.lines().filter(|line| !line.trim().is_empty());
    let lines: Vec<_> = lines.map(|line| (line.len() - line.trim_start().len(), line)).collect();
    let mut file = Assembler::default();
    let mut open: Vec<usize> = Vec::new();
    for (index, &(indent, line)) in lines.iter().enumerate() {
        let starts_unit =
            |line: &str| line.contains("compile_unit") || line.contains("partial_unit");
        if starts_unit(line) {
            file.end_unit(open.drain(..).count());
            file.info.extend([0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 8]);
        }
        while open.pop_if(|outer| *outer >= indent).is_some() {
            file.info.push(0);
        }
        let next = lines.get(index + 1);
        let has_children = next.is_some_and(|next| next.0 > indent && !starts_unit(next.1));
        file.entry(index as u64 + 1, line, has_children);
        open.extend(has_children.then_some(indent));
    }
    file.end_unit(open.len());
    for (at, label) in file.references {
        file.info[at..at + 4].copy_from_slice(&(file.labels[label] as u32).to_le_bytes());
    }
    file.abbreviations.push(0);
    Sections {
        file: None,
        endian: gimli::RunTimeEndian::Little,
        machine: 62,
        regions: vec![Region { address: 4096, size: 4096, executable: true }],
        named: vec![
            (".debug_info".into(), file.info.into()),
            (".debug_abbrev".into(), file.abbreviations.into()),
        ],
    }
}

#[derive(Default)]
struct Assembler<'a> {
    info: Vec<u8>,
    abbreviations: Vec<u8>,
    unit_start: usize,
    labels: HashMap<&'a str, usize>,
    references: Vec<(usize, &'a str)>,
}

impl<'a> Assembler<'a> {
    fn end_unit(&mut self, open_entries: usize) {
        self.info.extend(vec![0; open_entries]);
        if let Some(length) = (self.info.len() - self.unit_start).checked_sub(4) {
            self.info[self.unit_start..][..4].copy_from_slice(&(length as u32).to_le_bytes());
        }
        self.unit_start = self.info.len();
    }

    fn entry(&mut self, code: u64, line: &'a str, has_children: bool) {
        let mut words = line.split_whitespace().peekable();
        if let Some(label) = words.next_if(|word| word.ends_with(':')) {
            self.labels.insert(label.trim_end_matches(':'), self.info.len());
        }
        let tag = CODES[&*format!("DW_TAG_{}", words.next().unwrap())];
        push_number(&mut self.info, code);
        let mut abbreviation = vec![code, tag.into(), has_children.into()];
        for word in words {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            abbreviation.push(CODES[&*format!("DW_AT_{name}")].into());
            abbreviation.push(self.value(name, value).0.into());
        }
        for number in abbreviation.into_iter().chain([0, 0]) {
            push_number(&mut self.abbreviations, number);
        }
    }

    fn value(&mut self, name: &str, value: &'a str) -> gimli::DwForm {
        let (form, bytes) = match (name, value.parse::<u64>(), value.strip_prefix('@')) {
            _ if value.is_empty() => (gimli::DW_FORM_flag_present, vec![]),
            _ if value.starts_with('^') => (
                gimli::DW_FORM_GNU_ref_alt,
                value[1..].parse::<u32>().unwrap().to_le_bytes().into(),
            ),
            ("low_pc", Ok(address), _) => (gimli::DW_FORM_addr, address.to_le_bytes().into()),
            ("location", Ok(address), _) => (
                gimli::DW_FORM_exprloc,
                [&[9, gimli::DW_OP_addr.0][..], &address.to_le_bytes()].concat(),
            ),
            (_, Ok(number), _) => {
                push_number(&mut self.info, number);
                (gimli::DW_FORM_udata, vec![])
            }
            (_, _, Some(label)) => {
                self.references.push((self.info.len(), label));
                (gimli::DW_FORM_ref_addr, vec![0; 4])
            }
            _ => (gimli::DW_FORM_string, [value.as_bytes(), &[0]].concat()),
        };
        self.info.extend(bytes);
        form
    }
}

fn push_number(bytes: &mut Vec<u8>, number: u64) {
    gimli::leb128::write::unsigned(bytes, number).unwrap();
}
