//! Runs GDB's own tests on programs that went through `dwindle dedup`.

use anyhow::Result;

use crate::shell::Shell;

/// The board that runs dwz on each program demands that every one changes, and a tiny one does not.
const SET_UP: &str = r#"
    rm -rf ./*; apt-get source -q --download-only gdb >&2
    tar xf gdb_*.orig.tar.xz --strip-components 1 --wildcards --no-wildcards-match-slash \
        '*/gdb' '*/include'
    sed -i '/dwz did not modify/,+1d' gdb/contrib/cc-with-tweaks.sh
    printf '#!/bin/sh\ndwindle dedup --json "$1" >> "$REPORTS" 2>&1\n' > dwz; chmod +x dwz"#;

const RUN: &str = r#"
    tests=$PWD/gdb/testsuite; export DWZ=$PWD/dwz REPORTS=$PWD/$FOLDER/reports
    mkdir "$FOLDER"; cd "$FOLDER"
    printf 'set %s_triplet x86_64-pc-linux-gnu\n' build host target > site.exp
    printf 'set srcdir {%s}\nsource $srcdir/lib/append_gdb_boards_dir.exp\n' "$tests" >> site.exp
    runtest --tool gdb --target_board=cc-with-dwz --directory "$FOLDER" GDB="$(command -v gdb)" \
        INTERNAL_GDBFLAGS='-nw -nx -iex "set height 0" -iex "set width 0"' > /dev/null || true
    grep -E '^(FAIL|UNRESOLVED|ERROR):' gdb.sum >&2 || true
    cat gdb.sum reports"#;

pub fn survey(shell: &Shell) -> Result<String> {
    shell.run(SET_UP)?;
    let mut table = String::from(
        "| folder | programs | rewritten | tests passed | failed |\n|---|--:|--:|--:|--:|\n",
    );
    for folder in ["gdb.cp", "gdb.opt"] {
        let log = shell.with("FOLDER", folder).run(RUN)?;
        let count = |starts: &[&str]| {
            let lines = log.lines().map(str::trim_start);
            lines.filter(|line| starts.iter().any(|start| line.starts_with(start))).count()
        };
        table += &format!(
            "| `{folder}` | {} | {} | {} | {} |\n",
            count(&[r#""status":"#]),
            count(&[r#""status": "rewritten""#]),
            count(&["PASS:"]),
            count(&["FAIL:", "UNRESOLVED:"]),
        );
    }
    Ok(table)
}
