//! What differs between processors. Registers have their DWARF numbers.

use gimli::Register;

use crate::headers::field;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    X86_64,
    Aarch64,
}

/// A function that calls no other may keep variables this far below the stack pointer.
pub const RED_ZONE: u64 = 128;

/// The general registers and the program counter.
const COUNT: usize = 33;

/// The registers of one frame, as far as they are known.
#[derive(Clone, Copy)]
pub struct Registers {
    values: [u64; COUNT],
    known: u64,
    /// Those that still hold what a callee had in them.
    left_over: u64,
}

impl Registers {
    pub const UNKNOWN: Self = Self { values: [0; COUNT], known: 0, left_over: 0 };

    pub fn get(&self, Register(number): Register) -> Option<u64> {
        let value = *self.values.get(usize::from(number))?;
        (self.known >> number & 1 == 1).then_some(value)
    }

    /// What a register holds if no callee has touched it, though each was free to.
    pub fn get_if_untouched(&self, register: Register) -> Option<u64> {
        Self { known: self.known | self.left_over, ..*self }.get(register)
    }

    pub fn set(&mut self, Register(number): Register, value: Option<u64>) {
        if let Some(slot) = self.values.get_mut(usize::from(number)) {
            *slot = value.unwrap_or(0);
            self.left_over &= !(1 << number);
            self.known = self.known & !(1 << number) | u64::from(value.is_some()) << number;
        }
    }

    fn from_words(bytes: &[u8], numbers: impl IntoIterator<Item = u16>) -> Option<Self> {
        let (mut registers, mut words) = (Self::UNKNOWN, bytes.as_chunks().0.iter());
        for number in numbers {
            registers.set(Register(number), Some(u64::from_le_bytes(*words.next()?)));
        }
        Some(registers)
    }
}

impl Machine {
    pub const HOST: Option<Self> = if cfg!(target_arch = "x86_64") {
        Some(Self::X86_64)
    } else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
        Some(Self::Aarch64)
    } else {
        None
    };

    fn pick<T>(self, x86_64: T, aarch64: T) -> T {
        if self == Self::X86_64 { x86_64 } else { aarch64 }
    }

    pub fn program_counter(self) -> Register {
        Register(self.pick(16, 32))
    }

    pub fn stack_pointer(self) -> Register {
        Register(self.pick(7, 31))
    }

    pub fn frame_pointer(self) -> Register {
        Register(self.pick(6, 29))
    }

    /// Where a call leaves its return address, if not on the stack.
    pub fn link_register(self) -> Option<Register> {
        self.pick(None, Some(Register(30)))
    }

    /// Those of a frame's registers that a function must leave as its caller had them.
    pub fn preserved(self, registers: &Registers) -> Registers {
        let mask = self.pick(1 << 3 | 1 << 6 | 0xf << 12, 0x7ff << 19);
        let left_over = (registers.known | registers.left_over) & !mask;
        Registers { known: registers.known & mask, left_over, ..*registers }
    }

    /// An address less the signature that AArch64 may keep in its top bits.
    pub fn code_address(self, address: u64) -> u64 {
        self.pick(address, address & ((1 << 48) - 1))
    }

    /// From the kernel's `user_regs_struct`, as ptrace and cores give it.
    pub fn thread_registers(self, bytes: &[u8]) -> Option<Registers> {
        const NO: u16 = u16::MAX;
        let x86_64 = [15, 14, 13, 12, 6, 3, 11, 10, 9, 8, 0, 2, 1, 4, 5, NO, 16, NO, NO, 7];
        match self {
            Self::X86_64 => Registers::from_words(bytes, x86_64),
            Self::Aarch64 => Registers::from_words(bytes, 0..33),
        }
    }

    /// From `user_regs_struct`. AArch64 keeps it in a set of its own.
    pub fn thread_pointer(self, bytes: &[u8]) -> Option<u64> {
        self.pick(field(bytes, 21 * 8, 8), None)
    }

    /// Where the main program's thread-local variables start.
    pub fn thread_block(self, thread_pointer: u64, size: u64, alignment: u64) -> Option<u64> {
        match self {
            Self::X86_64 => thread_pointer.checked_sub(size.checked_next_multiple_of(alignment)?),
            Self::Aarch64 => thread_pointer.checked_add(16u64.checked_next_multiple_of(alignment)?),
        }
    }

    /// A vector register, from the kernel's set of floating-point registers.
    pub fn vector_register(self, set: &[u8], Register(number): Register) -> Option<&[u8]> {
        let (numbers, start) = self.pick((17..33, 160), (64..96, 0));
        let index = numbers.contains(&number).then(|| usize::from(number - numbers.start))?;
        set.get(start + 16 * index..)?.get(..16)
    }

    /// The code that a signal handler returns to: a call of `rt_sigreturn`.
    pub fn signal_return(self) -> &'static [u8] {
        self.pick(b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", b"\x68\x11\x80\xd2\x01\0\0\xd4")
    }

    /// How far above that code's stack pointer the interrupted registers are, and their size.
    pub fn signal_context(self) -> (u64, usize) {
        self.pick((40, 17 * 8), (312, 33 * 8))
    }

    /// From the kernel's `sigcontext`.
    pub fn interrupted_registers(self, bytes: &[u8]) -> Option<Registers> {
        match self {
            Self::X86_64 => {
                Registers::from_words(bytes, (8..16).chain([5, 4, 6, 3, 1, 0, 2, 7, 16]))
            }
            Self::Aarch64 => Registers::from_words(bytes, 0..33),
        }
    }
}
