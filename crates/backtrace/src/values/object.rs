//! The bytes of a variable, wherever they are, and the reasons for not having them.

use std::rc::Rc;

use crate::space::Space;

/// Printed in the place of a value.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Unknown {
    #[error("<optimized out>")]
    OptimizedOut,
    #[error("<synthetic pointer>")]
    SyntheticPointer,
    #[error("<no memory at {0:#x}>")]
    NoMemory(u64),
    #[error("<incomplete type>")]
    IncompleteType,
    #[error("<unsupported>")]
    Unsupported,
    #[error("<unreadable debug info>")]
    Damaged,
}

pub type Known<T> = Result<T, Unknown>;

impl From<dwindle_dwarf::read::Error> for Unknown {
    fn from(_: dwindle_dwarf::read::Error) -> Self {
        Self::Damaged
    }
}

impl From<gimli::Error> for Unknown {
    fn from(_: gimli::Error) -> Self {
        Self::Unsupported
    }
}

#[derive(Clone)]
pub enum Object {
    Memory(u64),
    /// Gathered from registers, constants and pieces, and where in them the object starts.
    Bytes(Rc<[Known<u8>]>, u64),
}

impl Object {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::Bytes(bytes.iter().copied().map(Ok).collect(), 0)
    }

    /// The part that starts this far in.
    pub fn at(&self, offset: u64) -> Self {
        match self {
            Self::Memory(address) => Self::Memory(address.wrapping_add(offset)),
            Self::Bytes(bytes, start) => Self::Bytes(bytes.clone(), start.saturating_add(offset)),
        }
    }

    pub fn read(&self, space: &Space, buffer: &mut [u8]) -> Known<()> {
        match self {
            Self::Memory(address) => {
                space.read(*address, buffer).ok_or(Unknown::NoMemory(*address))
            }
            Self::Bytes(bytes, start) => {
                let part = bytes.get(*start as usize..).and_then(|it| it.get(..buffer.len()));
                for (slot, byte) in buffer.iter_mut().zip(part.ok_or(Unknown::OptimizedOut)?) {
                    *slot = (*byte)?;
                }
                Ok(())
            }
        }
    }

    /// An unsigned number of up to 16 bytes.
    pub fn number(&self, space: &Space, size: u64) -> Known<u128> {
        let mut bytes = [0; 16];
        self.read(space, bytes.get_mut(..size as usize).ok_or(Unknown::Unsupported)?)?;
        Ok(u128::from_le_bytes(bytes))
    }
}
