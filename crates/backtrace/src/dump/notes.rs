//! The notes of a core. Their layouts are the same on both machines, but for the registers.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;

use object::{LittleEndian, elf};

use crate::headers::{self, field};
use crate::machine::Machine;
use crate::snapshot::{MappedFile, ThreadState};
use crate::{Signal, Thread};

/// The largest is the list of files, which the kernel keeps under 16 MiB.
const MAX_NOTE_SIZE: u64 = 64 << 20;
const AT_ENTRY: u64 = 9;
const AT_SYSINFO_EHDR: u64 = 33;
/// What a debugger that wrote a core saw when it attached.
const SIGSTOP: u32 = 19;
/// SIGILL, SIGBUS, SIGFPE and SIGSEGV.
const FAULTS: [u32; 4] = [4, 7, 8, 11];
/// With other values of `si_code`, a signal was sent, or the processor gave no address.
const FAULT_CODES: std::ops::Range<u64> = 1..0x80;

#[derive(Default)]
pub struct Notes {
    pub pid: Option<u32>,
    pub name: Option<String>,
    pub signal: Option<Signal>,
    pub threads: Vec<ThreadState>,
    pub files: Vec<MappedFile>,
    pub entry: Option<u64>,
    pub vdso: Option<u64>,
}

impl Notes {
    /// Takes the notes before the first damaged one, and says how many bytes it read.
    pub fn read(&mut self, machine: Machine, mut segment: impl Read) -> io::Result<u64> {
        let (mut note, mut total) = (Vec::new(), 0);
        loop {
            note.clear();
            total += segment.by_ref().take(12).read_to_end(&mut note)? as u64;
            let padded = |at| field(&note, at, 4).unwrap_or(0).next_multiple_of(4);
            let (name, contents) = (padded(0), padded(4));
            if name == 0 || name + contents > MAX_NOTE_SIZE {
                return Ok(total);
            }
            total += segment.by_ref().take(name + contents).read_to_end(&mut note)? as u64;
            self.add(machine, &note);
        }
    }

    /// A note that is too short is passed over.
    fn add(&mut self, machine: Machine, bytes: &[u8]) {
        let owners = [elf::ELF_NOTE_CORE, elf::ELF_NOTE_LINUX];
        for note in headers::notes(bytes).filter(|note| owners.contains(&note.name())) {
            let bytes = note.desc();
            match note.n_type(LittleEndian) {
                elf::NT_PRSTATUS => self.add_thread(machine, bytes),
                elf::NT_PRFPREG => self.threads.last_mut().map(|it| it.vectors = bytes.into()),
                elf::NT_ARM_TLS => {
                    self.threads.last_mut().map(|it| it.thread_pointer = field(bytes, 0, 8))
                }
                elf::NT_PRPSINFO => self.add_process(bytes),
                elf::NT_SIGINFO => self.add_fault(bytes),
                elf::NT_AUXV => self.add_auxiliary_vector(bytes),
                elf::NT_FILE => self.add_files(bytes),
                _ => None,
            };
        }
    }

    fn add_thread(&mut self, machine: Machine, status: &[u8]) -> Option<()> {
        let (number, id) = (field(status, 12, 2)? as u32, field(status, 32, 4)? as u32);
        let registers = Some(machine.thread_registers(status.get(112..)?)?);
        if self.threads.is_empty() && number != 0 && number != SIGSTOP {
            self.signal = Some(Signal { number, address: None });
        }
        let thread = Thread { id, name: None, blocked: None };
        let thread_pointer = machine.thread_pointer(&status[112..]);
        self.threads.push(ThreadState { thread, registers, vectors: Vec::new(), thread_pointer });
        Some(())
    }

    fn add_process(&mut self, info: &[u8]) -> Option<()> {
        let name = info.get(40..56)?.split(|&byte| byte == 0).next()?;
        self.name = Some(String::from_utf8_lossy(name).into());
        self.pid = Some(field(info, 24, 4)? as u32);
        Some(())
    }

    fn add_fault(&mut self, info: &[u8]) -> Option<()> {
        let signal = self.signal.as_mut().filter(|_| self.threads.len() == 1)?;
        let (number, code) = (field(info, 0, 4)? as u32, field(info, 8, 4)?);
        if number == signal.number && FAULTS.contains(&number) && FAULT_CODES.contains(&code) {
            signal.address = field(info, 16, 8);
        }
        Some(())
    }

    fn add_auxiliary_vector(&mut self, vector: &[u8]) -> Option<()> {
        for pair in vector.chunks(16) {
            match field(pair, 0, 8)? {
                AT_ENTRY => self.entry = field(pair, 8, 8),
                AT_SYSINFO_EHDR => self.vdso = field(pair, 8, 8),
                _ => {}
            }
        }
        Some(())
    }

    fn add_files(&mut self, list: &[u8]) -> Option<()> {
        let (count, page_size) = (field(list, 0, 8)? as usize, field(list, 8, 8)?);
        let (places, paths) = list[16..].split_at_checked(count.checked_mul(24)?)?;
        for (place, path) in places.chunks(24).zip(paths.split(|&byte| byte == 0)) {
            self.files.push(MappedFile {
                range: field(place, 0, 8)?..field(place, 8, 8)?,
                offset: field(place, 16, 8)?.checked_mul(page_size)?,
                path: OsStr::from_bytes(path).into(),
                inode: 0,
            });
        }
        Some(())
    }
}
