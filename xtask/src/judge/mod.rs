//! Has outside symbolizers compare a file with its shrunk copy.

mod answers;
mod held;

use std::collections::BTreeMap;
use std::path::{self, Path};

use anyhow::{Result, ensure};

use crate::addresses;
use crate::inputs::{Input, Kind};
use crate::results::{Results, Verdict};
use crate::shell::{Shell, TIMED_OUT};
use answers::Answers;

const TIME_LIMIT_SECONDS: u32 = 300;
const SHOWN_DIFFERENCES: usize = 3;

/// A tool, its flags, and how many addresses it is asked about.
const JUDGES: [(&str, &str, usize); 3] = [
    ("llvm-symbolizer", "--addresses --no-demangle", 10_000),
    ("eu-addr2line", "-afi", 200),
    ("addr2line", "-afi", 200),
];

/// The number of threads must not matter, and a second run must change nothing.
const SHRINK_THREE_WAYS: &str = r#"dwindle shrink -j8 "$IN" -o shrunk
    dwindle shrink -j1 --no-verify "$IN" -o again; cmp shrunk again
    dwindle shrink again; cmp shrunk again; rm again"#;

type Verdicts = BTreeMap<String, Result<Verdict, String>>;

pub fn run(shell: &Shell, inputs: &[&Input]) -> Result<()> {
    let mut failed = Vec::new();
    for input in inputs.iter().filter(|input| matches!(input.kind, Kind::Program { .. })) {
        let with_input = input.prepare(shell)?;
        with_input.run(SHRINK_THREE_WAYS)?;
        if let Kind::Program { arguments: Some(arguments), .. } = input.kind {
            with_input.run(&format!("./shrunk {arguments}"))?;
        }
        let verdicts = judge(shell, &input.path(shell), &shell.path("shrunk"))?;
        failed.extend((!has_passed(&verdicts)).then_some(input.name));
        Results::record(|results| drop(results.verdicts.insert(input.name.into(), verdicts)))?;
    }
    shell.run("rm -f shrunk")?;
    ensure!(failed.is_empty(), "a judge found differences in {}", failed.join(", "));
    Ok(())
}

pub fn run_on_pair(shell: &Shell, before: &Path, after: &Path) -> Result<()> {
    let verdicts = judge(shell, &path::absolute(before)?, &path::absolute(after)?)?;
    ensure!(has_passed(&verdicts), "a judge found differences");
    Ok(())
}

fn has_passed(verdicts: &Verdicts) -> bool {
    verdicts.values().flatten().all(|verdict| verdict.different == 0)
}

fn judge(shell: &Shell, before: &Path, after: &Path) -> Result<Verdicts> {
    let mut verdicts = Verdicts::new();
    for (tool, flags, count) in JUDGES {
        addresses::write_sample(before, count, &shell.path("addresses"))?;
        let line = format!(r#"{tool} {flags} -e "$FILE" < addresses"#);
        let ask = |file| ask(&shell.with("FILE", file), &line, count);
        let verdict = match rayon::join(|| ask(before), || ask(after)) {
            (Ok(None), _) => Err(format!("over {TIME_LIMIT_SECONDS} s on the original")),
            (old, new) => {
                Ok(compare(before, &old?.unwrap_or_default(), &new?.unwrap_or_default())?)
            }
        };
        eprintln!("{}, {tool}: {verdict:?}", before.display());
        verdicts.insert(tool.into(), verdict);
    }
    Ok(verdicts)
}

/// `None` when the time ran out. The exit status says little: eu-addr2line's is 1 if it knows
/// nothing about the last address.
fn ask(shell: &Shell, line: &str, count: usize) -> Result<Option<Answers>> {
    let output = shell.command(line, TIME_LIMIT_SECONDS).output()?;
    if output.status.code() == Some(TIMED_OUT) {
        return Ok(None);
    }
    let answers = answers::parse(&String::from_utf8_lossy(&output.stdout));
    ensure!(answers.len() == count, "`{line}`: {}", String::from_utf8_lossy(&output.stderr));
    Ok(Some(answers))
}

fn compare(original: &Path, old: &Answers, new: &Answers) -> Result<Verdict> {
    let changed = old.iter().enumerate().filter(|(index, answer)| new.get(*index) != Some(answer));
    let changed: Vec<_> = changed.map(|(index, old)| (old, new.get(index))).collect();
    let held = held::collect(original, changed.iter().map(|(old, _)| old.address).collect())?;
    let mut verdict = Verdict { same: old.len() - changed.len(), ..Verdict::default() };
    for (old, new) in changed {
        let count = match new.filter(|new| held.gives(old, new)) {
            Some(_) if held.is_ambiguous(old) => Some(&mut verdict.also_held),
            Some(new) if old.says_less_than(new) => Some(&mut verdict.fuller),
            _ => None,
        };
        if let Some(count) = count {
            *count += 1;
            continue;
        }
        verdict.different += 1;
        if verdict.different <= SHOWN_DIFFERENCES {
            eprintln!("before: {old}\nafter: {}", new.map(ToString::to_string).unwrap_or_default());
        }
    }
    Ok(verdict)
}

#[cfg(test)]
mod tests {
    use dwindle_testkit::{Scratch, require};

    use super::*;

    /// Both units hold `twice`, on different lines, and GNU ld points both at the copy it keeps.
    fn build(scratch: &Scratch, lines: [usize; 2], output: &str) {
        let source = |line, user| {
            let twice = "inline int twice(int n) { int sum = n; sum += n; return sum; }";
            format!("#line {line}\n{twice}\n#line 90\nint {user}() {{ return twice(0); }}\n")
        };
        let (first, second) = (source(lines[0], "main"), source(lines[1], "other"));
        scratch.compile("g++ -g -fuse-ld=bfd", &[("a.cc", &first), ("b.cc", &second)], output);
    }

    #[test]
    fn only_an_answer_that_the_original_held_is_accepted() {
        require!("g++", "llvm-symbolizer", "eu-addr2line", "addr2line");
        let scratch = Scratch::new();
        build(&scratch, [10, 20], "original");
        build(&scratch, [30, 30], "wrong");
        let shell = Shell::new(&scratch.path("")).unwrap();
        let original = scratch.path("original");
        assert!(has_passed(&judge(&shell, &original, &original).unwrap()));
        let verdicts = judge(&shell, &original, &scratch.path("wrong")).unwrap();
        assert!(verdicts.values().all(|verdict| verdict.as_ref().unwrap().different > 0));

        let address = scratch.run("nm original | sed -n 's/ W _Z5twicei//p'");
        let at = |place| answers::parse(&format!("0x{address}_Z5twicei\n{place}\n"));
        let also_held = |place| compare(&original, &at("a.cc:10"), &at(place)).unwrap().also_held;
        assert_eq!(["b.cc:20", "b.cc:10", "b.cc:21"].map(also_held), [1, 0, 0]);

        let address = scratch.run("nm original | sed -n 's/ T main//p'");
        let at = |place| answers::parse(&format!("0x{address}main\n{place}\n"));
        let fuller = |old, new| compare(&original, &at(old), &at(new)).unwrap().fuller;
        assert_eq!([fuller("??:0", "a.cc:90"), fuller("??:0", "a.cc:91")], [1, 0]);
        assert_eq!(fuller("a.cc:90", "??:0"), 0);
    }
}
