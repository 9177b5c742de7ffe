//! Links the program so that it starts quickly: most of a short `symbolize` goes to loading it.
//!
//! Each step is only an optimization, and is left out if the user's toolchain cannot take it.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

/// The unwinder, linked in. As `libgcc_s.so` it would be one more library to load.
const UNWINDER: &str = "static:-bundle=gcc_eh";
const CODE_ORDER: &str = "startup.ld";

fn main() {
    println!("cargo::rerun-if-changed={CODE_ORDER}");
    let is = |name, value| env::var(name).is_ok_and(|it| it == value);
    if !(is("PROFILE", "release") && is("CARGO_CFG_TARGET_ENV", "gnu")) {
        return;
    }
    if links_with(&format!("-l{UNWINDER}")) == Some(true) {
        println!("cargo::rustc-link-lib={UNWINDER}");
    }
    // gold and mold do not read such a script.
    let script = format!("-T{}", Path::new(env!("CARGO_MANIFEST_DIR")).join(CODE_ORDER).display());
    if links_with(&format!("-Clink-arg={script}")) == Some(true) {
        println!("cargo::rustc-link-arg-bins={script}");
    }
}

/// Whether a trivial program builds with the user's settings and one more flag.
fn links_with(flag: &str) -> Option<bool> {
    let folder = env::var_os("OUT_DIR")?;
    let source = Path::new(&folder).join("probe.rs");
    std::fs::write(&source, "fn main() {}").ok()?;
    let user_flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc.arg(source).arg("--out-dir").arg(folder).arg("--target").arg(env::var_os("TARGET")?);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(user_flags.split('\x1f').filter(|flag| !flag.is_empty())).arg(flag);
    Some(rustc.stdout(Stdio::null()).stderr(Stdio::null()).status().ok()?.success())
}
