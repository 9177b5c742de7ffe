//! Shrinks ever more of the kernel's modules, linked into one file.

use anyhow::{Result, ensure};

use crate::bench::measure::{debug_bytes, once};
use crate::inputs::RECIPE_STEPS;
use crate::publish::number;
use crate::shell::Shell;

const FETCH: &str = "[ -e list ] || { unpack_kernel; find usr -name '*.ko' | sort > list; }";

/// lld reads a file once, however often it is named, but takes each link to it for another.
const LINK: &str = r#"
    rm -rf copies; mkdir copies
    for copy in $(seq "$COPIES"); do ln -s .. "copies/$copy"; done
    for copy in copies/*; do sed -n "1~$STEP s|^|$copy/|p" list; done > chosen
    ld.lld --noinhibit-exec --unresolved-symbols=ignore-all --allow-multiple-definition \
        @chosen -o in 2> /dev/null"#;

pub fn survey(shell: &Shell) -> Result<String> {
    shell.run(&format!("{RECIPE_STEPS} {FETCH}"))?;
    let mut table =
        String::from("| debug MB | CPU s | CPU s per GB | peak MB |\n|--:|--:|--:|--:|\n");
    for (step, copies) in [("6", "1"), ("1", "1"), ("1", "5")] {
        shell.with("STEP", step).with("COPIES", copies).run(LINK)?;
        let (status, cost) = once(shell, "dwindle shrink in -o out")?;
        ensure!(status.success(), "dwindle shrink failed on {}", shell.path("in").display());
        let size = debug_bytes(&shell.path("in")).unwrap_or_default() as f64 / 1e6;
        let seconds = cost.cpu_seconds;
        let cells = [size, seconds, seconds / size * 1e3, cost.peak_bytes as f64 / 1e6];
        table += &format!("| {} |\n", cells.map(number).join(" | "));
    }
    shell.run("rm in out")?;
    Ok(table)
}
