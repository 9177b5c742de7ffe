//! Builds small programs and runs outside tools for tests.
//!
//! ```
//! use dwindle_testkit::{Scratch, require};
//!
//! require!("gcc");
//! let scratch = Scratch::new();
//! scratch.compile("gcc -g", &[("main.c", "int main(void) { return 0; }")], "program");
//! assert_eq!(scratch.run("./program && echo fine"), "fine\n");
//! ```

mod sample;
mod scratch;
mod tools;

pub use scratch::{Outcome, Scratch};
pub use tools::{find_tool, has_tools, own_mounts, search_path, skip};

/// Leaves the test unless all these tools are installed. See [`has_tools`].
#[macro_export]
macro_rules! require {
    ($($tool:expr),+ $(,)?) => {
        if !$crate::has_tools(&[$($tool),+]) {
            return;
        }
    };
}
