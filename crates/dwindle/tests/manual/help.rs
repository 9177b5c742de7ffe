//! `--help`, and the man pages and completions that are made from it.

use dwindle_testkit::{Scratch, require};

use crate::{commands, scratch};

#[track_caller]
fn examples(scratch: &Scratch, command: &str) -> Vec<String> {
    let help = scratch.run(&format!("{command} --help 2>&1"));
    let (_, examples) = help.split_once("\nExample").unwrap_or_else(|| panic!("{help}"));
    examples.lines().skip(1).map(|line| line.trim().to_owned()).collect()
}

#[test]
fn every_help_shows_an_example_whose_flags_are_accepted() {
    let scratch = scratch();
    let commands = commands(&scratch, "dwindle");
    assert!(commands.iter().any(|command| command == "dwindle train fit"), "{commands:?}");
    for command in commands {
        let examples = examples(&scratch, &command);
        assert!(examples.iter().any(|line| line.contains(&command)), "{command}: {examples:?}");
        // The files are missing, so most fail, but not for their flags.
        for line in examples.iter().filter(|line| line.starts_with("dwindle ")) {
            if !["--pid", "setup"].iter().any(|word| line.contains(word)) {
                let outcome = scratch.try_run(&format!("export HOME=$PWD; {line}"));
                assert!(!outcome.stderr.contains("try '--help'"), "{line}: {outcome:?}");
            }
        }
    }
}

#[test]
fn every_help_starts_with_the_summary_that_its_parent_lists() {
    let scratch = scratch();
    for command in commands(&scratch, "dwindle") {
        let Some((parent, _)) = command.rsplit_once(' ') else { continue };
        let title = scratch.run(&format!("{command} -h | head -n 1"));
        assert!(scratch.run(&format!("{parent} -h")).contains(&title), "{command}: {title}");
    }
}

#[test]
fn drop_ins_show_an_example_too() {
    let scratch = scratch();
    scratch.run("dwindle shims shims");
    for name in ["addr2line", "llvm-symbolizer", "dwz"] {
        // Like dwz, its drop-in ends with a failure after the help.
        let command = format!("sh -c 'shims/{name} $0 || true'");
        assert!(examples(&scratch, &command)[0].starts_with(name));
    }
}

#[test]
fn every_command_has_a_man_page_with_its_example() {
    require!("man");
    let scratch = scratch();
    scratch.run("dwindle man pages/man1");
    for command in commands(&scratch, "dwindle") {
        let name = command.replace(' ', "-");
        let page = scratch.run(&format!("MANWIDTH=200 man -M pages {name}"));
        assert!(page.contains(&examples(&scratch, &command)[0]), "{page}");
    }
}

#[test]
fn bash_completes_commands_and_their_flags() {
    require!("bash");
    let scratch = scratch();
    scratch.run("dwindle completions bash > script");
    for (words, completed) in [("shr", "shrink"), ("train fit --rou", "--rounds")] {
        let offers = scratch.run(&format!(
            r#"bash -c '. ./script; COMP_WORDS=(dwindle {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _dwindle dwindle "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}"'"#
        ));
        assert_eq!(offers.trim(), completed);
    }
}
