//! Entries that several units or files reach.

use dwindle_dwarf::Sections;
use dwindle_elf::ElfFile;
use dwindle_testkit::{Scratch, require};
use dwindle_verify::{CommonFile, CommonFiles, Input, verify_with_common};

use crate::notation::assemble;
use crate::programs::C;
use crate::rewrites::Rewrite;

#[test]
fn member_reached_from_another_unit_may_stand_in_a_shell_of_its_own_unit() {
    Rewrite::new(
        "compile_unit name=lto language=4
           variable name=box type=@box
           subprogram specification=@open low_pc=4096 high_pc=8
         compile_unit name=a.cc language=4
           box: class_type name=Box byte_size=8
             open: subprogram name=open declaration
             subprogram name=shut declaration",
        "shared: partial_unit language=4
           box: class_type name=Box byte_size=8
             open: subprogram name=open declaration
         compile_unit name=lto language=4
           variable name=box type=@box
           subprogram specification=@open low_pc=4096 high_pc=8
         compile_unit name=a.cc language=4
           imported_unit import=@shared
           class_type name=Box declaration
             subprogram name=shut declaration",
    )
    .refuses("subprogram name=shut declaration", "", "Box::shut");
}

#[test]
fn shell_must_bear_the_name_of_its_members_class() {
    Rewrite::new(
        "compile_unit name=a.cc language=4
           class_type name=Box byte_size=8
             open: subprogram name=open declaration",
        "compile_unit name=a.cc language=4
           class_type name=Box byte_size=8
             open: subprogram name=open declaration
           class_type name=Box declaration
             subprogram specification=@open",
    )
    .refuses("name=Box declaration", "name=Bag declaration", "class_type Bag");
}

#[test]
fn each_unit_must_see_what_a_shared_unit_of_the_original_held() {
    Rewrite::new(
        "old: partial_unit
           typedef name=first
           typedef name=second
         compile_unit name=a.c
           imported_unit import=@old
         compile_unit name=b.c
           imported_unit import=@old",
        "one: partial_unit
           typedef name=first
         two: partial_unit
           typedef name=second
         compile_unit name=a.c
           imported_unit import=@one
           imported_unit import=@two
         compile_unit name=b.c
           imported_unit import=@one
           imported_unit import=@two",
    )
    .refuses("imported_unit import=@two", "", "b.c: typedef second");
}

#[test]
fn member_may_be_in_each_of_two_merged_classes() {
    Rewrite::new(
        "compile_unit name=a.cc language=4
           class_type name=Box byte_size=8
           class_type name=Box byte_size=8
             subprogram name=open declaration",
        "shared: partial_unit language=4 low_pc=1 high_pc=1
           class_type name=Box byte_size=8
             subprogram name=open declaration
           class_type name=Box byte_size=8
             subprogram name=open declaration
         compile_unit name=a.cc language=4
           imported_unit import=@shared",
    )
    .refuses("name=open", "name=shut", "Box::shut")
    .refuses("low_pc=1", "low_pc=4096", "it claims code");
}

#[test]
fn declaration_gets_no_definition_that_only_another_file_had() {
    require!("gcc");
    let scratch = Scratch::new();
    let elf = &ElfFile::open(scratch.compile("gcc", C, "program")).unwrap();
    let common = assemble("partial_unit\n structure_type name=node byte_size=4");
    let common = CommonFile::new(&common).unwrap();
    let report = |before: &str, after: &str| {
        let (old, mut new): (_, Sections) = (assemble(before), assemble(after));
        new.named.push((".gnu_debugaltlink".into(), b"common\0".into()));
        let common = CommonFiles { before: None, after: Some(&common) };
        let [before, after] = [&old, &new].map(|sections| Input { elf, sections });
        format!("{:?}", verify_with_common(&before, &after, common).unwrap())
    };
    // Offset 11 is the common file's root.
    let declares = "compile_unit\n structure_type name=node declaration\n";
    let defines = "compile_unit\n structure_type name=node byte_size=4\n";
    let imports = "compile_unit\n imported_unit import=^11\n";
    assert_eq!(report(&[declares, defines].concat(), &imports.repeat(2)), "[]");
    assert!(report(declares, imports).contains("another file's"));
}
