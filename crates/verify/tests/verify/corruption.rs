//! Damaged input gets a verdict or an error, never a panic or a hang.

use std::assert_matches;

use dwindle_testkit::require;
use dwindle_verify::{Error, Side, verify_meaning, verify_sections};
use fastrand::Rng;

use crate::notation::assemble;
use crate::programs::{build, bytes_mut};

#[test]
fn random_damage_never_panics() {
    require!("gcc", "g++", "clang++");
    let compilers = [
        "gcc -g3 -O2 -gpubnames",
        "gcc -gdwarf-3 -O1",
        "g++ -g -O2 -flto",
        "g++ -gdwarf-4 -fdebug-types-section",
        "gcc -gdwarf-4 -O2 -gsplit-dwarf",
        "clang++ -g -O2 -gpubnames",
    ];
    let mut random = Rng::with_seed(1);
    for compiler in compilers {
        let intact = build(compiler);
        let mut refused = 0;
        for round in 0..600 {
            let mut damaged = intact.clone();
            let name = &intact.named[random.usize(..intact.named.len())].0;
            let bytes = bytes_mut(&mut damaged, if round % 2 == 0 { ".debug_info" } else { name });
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                bytes[at] = [0, 0xff, random.u8(..), bytes[at] ^ 1][random.usize(..4)];
            }
            if round % 15 == 0 {
                bytes.truncate(random.usize(..bytes.len()));
            }
            for (before, after) in [(&intact, &damaged), (&damaged, &intact), (&damaged, &damaged)]
            {
                refused += u32::from(!verify_meaning(before, after).is_ok_and(|it| it.is_empty()));
            }
        }
        assert!(refused > 600, "{compiler}: only {refused} were refused");
    }
}

#[test]
fn cut_unit_is_an_error_that_names_the_file() {
    let intact = assemble("compile_unit name=a.c\n  base_type name=int");
    let mut cut = intact.clone();
    bytes_mut(&mut cut, ".debug_info").truncate(15);
    let error = verify_sections(&intact, &cut).unwrap_err();
    assert_matches!(error, Error::Section { side: Side::After, .. }, "{error}");
}

#[test]
fn declaration_that_is_its_own_specification_is_an_error() {
    let looped = assemble(
        "compile_unit name=a.cc
           a: subprogram specification=@b
           b: subprogram specification=@a",
    );
    assert!(verify_meaning(&looped, &looped).unwrap_err().to_string().contains("its own"));
}

#[test]
fn deep_nesting_and_long_chains_need_no_stack() {
    const LENGTH: usize = 100_000;
    let chain = |last: &str| {
        let links = (0..LENGTH).map(|n| format!("  t{n}: pointer_type type=@t{}\n", n + 1));
        let links: String = links.collect();
        assemble(&format!(
            "compile_unit\n  variable name=v type=@t0\n{links}  t{LENGTH}: base_type name={last}"
        ))
    };
    assert_eq!(verify_meaning(&chain("int"), &chain("int")).unwrap(), []);
    assert_ne!(verify_meaning(&chain("int"), &chain("long")).unwrap(), []);

    // Abbreviation 3 is the outer block's, which has children and no attributes.
    let mut nested = assemble("compile_unit\n subprogram\n  lexical_block\n   lexical_block");
    let info = bytes_mut(&mut nested, ".debug_info");
    info.splice(13..13, [3; LENGTH]);
    info.extend([0; LENGTH]);
    let length = info.len() as u32 - 4;
    info[..4].copy_from_slice(&length.to_le_bytes());
    assert_eq!(verify_meaning(&nested, &nested).unwrap(), []);
}

#[test]
fn deeply_nested_scopes_need_no_stack() {
    const DEPTH: usize = 30_000;
    for scope in ["namespace name=n", "structure_type name=s", "subprogram name=f"] {
        let mut nested = assemble(&format!("compile_unit\n {scope}\n  typedef name=t"));
        let info = bytes_mut(&mut nested, ".debug_info");
        // The scope's entry is its code, a letter and a zero.
        let entry = info[12..15].repeat(DEPTH);
        info.splice(12..12, entry);
        info.extend([0; DEPTH]);
        let length = info.len() as u32 - 4;
        info[..4].copy_from_slice(&length.to_le_bytes());
        assert_eq!(verify_meaning(&nested, &nested).unwrap(), [], "{scope}");
    }
}

#[test]
fn lists_and_strings_without_their_terminators_get_no_verdict() {
    const COUNT: u32 = 20_000;
    const STRIDE: u32 = 32;
    for (name, form, section) in [
        ("ranges", gimli::DW_FORM_sec_offset, ".debug_ranges"),
        ("location", gimli::DW_FORM_sec_offset, ".debug_loc"),
        ("name", gimli::DW_FORM_strp, ".debug_str"),
    ] {
        let mut file = assemble(&format!("compile_unit\n variable {name}"));
        // The last attribute's form comes before the zeros that end its list and the table.
        *bytes_mut(&mut file, ".debug_abbrev").iter_mut().nth_back(3).unwrap() = form.0 as u8;
        let info = bytes_mut(&mut file, ".debug_info");
        let entry = |index: u32| [&[2][..], &(index * STRIDE).to_le_bytes()].concat();
        info.splice(12..13, (0..COUNT).flat_map(entry));
        let length = info.len() as u32 - 4;
        info[..4].copy_from_slice(&length.to_le_bytes());
        let bytes = [vec![0xff; (COUNT * STRIDE) as usize], vec![0; 16]].concat();
        file.named.push((section.into(), bytes.into()));
        let error = verify_meaning(&file, &file).unwrap_err();
        assert!(error.to_string().contains("overlap"), "{section}: {error}");
    }
}

#[test]
fn entry_with_too_many_attributes_gets_no_verdict() {
    let file = assemble(&format!("compile_unit\n variable {}", "external ".repeat(1025)));
    assert!(verify_meaning(&file, &file).unwrap_err().to_string().contains("more attributes"));
}
