//! C++ names, as the Itanium ABI mangles them. They are spelled as LLVM's tools spell them.
//!
//! A name is parsed into a tree, since later parts refer back to earlier ones and C++ declarators
//! print inside out. The tree lives in a few vectors that are used again for each name.

mod expressions;
mod names;
mod operators;
mod parser;
mod print;
mod templates;
mod tree;
mod types;

pub use tree::Tree;

/// Real names nest a few dozen levels deep.
const MAX_DEPTH: u32 = 400;
/// References back can double a name's length with every few bytes.
const MAX_OUTPUT: usize = 4 << 20;

impl Tree {
    /// Appends the plain form of a name. After `None`, what was appended is of no use.
    pub fn demangle(&mut self, name: &[u8], out: &mut Vec<u8>) -> Option<()> {
        if name.len() > MAX_OUTPUT {
            return None;
        }
        let mut parse = |as_gcc| parser::Parser::new(name, self, as_gcc).mangled_name();
        // Only clang opens a dependent name with a plain one and closes it with `E`, so GCC's reading
        // fails on most of clang's names, while the reverse would often succeed and be wrong.
        let root = parse(true).or_else(|| parse(false))?;
        print::print(self, name, root, out)
    }
}
