//! Each allowed rewrite is accepted, and each way of getting it slightly wrong is not.

use dwindle_verify::verify_sections;

use crate::notation::assemble;

/// A file before and after a right rewrite.
pub struct Rewrite(&'static str, &'static str);

impl Rewrite {
    #[track_caller]
    pub fn new(before: &'static str, after: &'static str) -> Self {
        let rewrite = Self(before, after);
        assert_eq!(rewrite.report(after), "");
        rewrite
    }

    fn report(&self, after: &str) -> String {
        let differences = verify_sections(&assemble(self.0), &assemble(after)).unwrap();
        differences.iter().map(|difference| format!("{difference}\n")).collect()
    }

    /// With the last `right` of the output made `wrong`, the report must say `expected`.
    #[track_caller]
    pub fn refuses(&self, right: &str, wrong: &str, expected: &str) -> &Self {
        let (head, tail) = self.1.rsplit_once(right).expect(right);
        let report = self.report(&format!("{head}{wrong}{tail}"));
        assert!(report.contains(expected), "{right:?} -> {wrong:?} gave {report:?}");
        self
    }
}

#[test]
fn shared_type_must_stay_in_sight_of_each_unit() {
    Rewrite::new(
        "compile_unit name=a.c language=12
           a: structure_type name=list byte_size=8
             member name=next type=@pa
           pa: pointer_type type=@a
           const_type type=@a
         compile_unit name=b.c language=12
           b: structure_type name=list byte_size=8
             member name=next type=@pb
           pb: pointer_type type=@b",
        "shared: partial_unit language=29
           p: pointer_type type=@list
           list: structure_type byte_size=8 name=list
             member name=next type=@p
         compile_unit name=a.c language=12
           imported_unit import=@shared
         compile_unit name=b.c language=12
           imported_unit import=@shared",
    )
    .refuses("imported_unit import=@shared", "", "b.c: structure_type list")
    .refuses("language=29", "language=4", "its language changed")
    .refuses("byte_size=8", "byte_size=16", "DW_AT_byte_size was 8 and is 16")
    .refuses("name=b.c", "name=c.c", "DW_AT_name was \"b.c\" and is \"c.c\"")
    .refuses(
        "p: pointer_type",
        "typedef name=new\n           p: pointer_type",
        "nothing in the original",
    )
    .refuses("compile_unit name=b.c", "partial_unit", "there were 2 units");
}

#[test]
fn types_that_differ_only_far_down_do_not_merge() {
    Rewrite::new(
        "compile_unit name=a.c language=12
           variable name=a type=@qa
           qa: structure_type name=queue
             member name=head type=@na
           na: structure_type name=node byte_size=4
         compile_unit name=b.c language=12
           variable name=b type=@qb
           qb: structure_type name=queue
             member name=head type=@nb
           nb: structure_type name=node byte_size=8",
        "first: partial_unit
           qa: structure_type name=queue
             member name=head type=@na
           na: structure_type name=node byte_size=4
         compile_unit name=a.c language=12
           variable name=a type=@qa
           imported_unit import=@first
         compile_unit name=b.c language=12
           variable name=b type=@qb
           qb: structure_type name=queue
             member name=head type=@nb
           nb: structure_type name=node byte_size=8",
    )
    .refuses("type=@qb", "type=@qa", "DW_AT_byte_size was 8 and is 4")
    .refuses(
        "variable name=b",
        "imported_unit import=@first\n           variable name=b",
        "several meanings",
    );
}

#[test]
fn unit_may_gain_only_enumerators_of_one_meaning() {
    Rewrite::new(
        "compile_unit name=a.c
           enumeration_type name=colour
             enumerator name=RED const_value=1
           enumeration_type name=size
             enumerator name=NONE const_value=1
         compile_unit name=b.c
           enumeration_type name=mode
             enumerator name=NONE const_value=2",
        "colour: partial_unit
           enumeration_type name=colour
             enumerator name=RED const_value=1
         size: partial_unit
           imported_unit import=@colour
           enumeration_type name=size
             enumerator name=NONE const_value=1
         compile_unit name=a.c
           imported_unit import=@size
         compile_unit name=b.c
           enumeration_type name=mode
             enumerator name=NONE const_value=2
           imported_unit import=@colour",
    )
    .refuses("import=@colour", "import=@size", "enumerator size::NONE");
}

#[test]
fn merged_class_holds_the_members_of_its_copies_and_no_others() {
    Rewrite::new(
        "compile_unit name=a.cc language=4
           namespace name=ui decl_line=1
             class_type name=Box byte_size=8
               member name=width data_member_location=0
               member name=height data_member_location=4
               variable name=count declaration
               subprogram name=grow declaration
         compile_unit name=b.cc language=4
           namespace name=ui decl_line=2
             class_type name=Box byte_size=8
               member name=width data_member_location=0
               member name=height data_member_location=4
               subprogram name=turn declaration
               fit: subprogram name=fit linkage_name=_Zfit declaration
           subprogram specification=@fit low_pc=4096 high_pc=8",
        "shared: partial_unit language=4
           namespace name=ui
             class_type name=Box byte_size=8
               subprogram name=turn declaration
               member name=width data_member_location=0
               member name=height data_member_location=4
               subprogram name=grow declaration
               variable name=count declaration
         compile_unit name=a.cc language=4
           namespace name=ui decl_line=1
           imported_unit import=@shared
         compile_unit name=b.cc language=4
           namespace name=ui decl_line=2
             structure_type name=Box declaration
               fit: subprogram name=fit linkage_name=_Zfit declaration
               relay: subprogram specification=@fit
           subprogram specification=@relay linkage_name=_Zfit low_pc=4096 high_pc=8
           imported_unit import=@shared",
    )
    .refuses("subprogram name=turn declaration", "", "subprogram ui::Box::turn")
    .refuses(
        "variable name=count",
        "subprogram name=new\n               variable name=count",
        "ui::Box::new",
    )
    .refuses("member name=height", "member name=depth", "DW_AT_name was \"height\"")
    .refuses("member name=height data_member_location=4", "", "member ui::Box::height")
    .refuses("name=Box declaration", "name=Bag declaration", "ui::Box::fit")
    .refuses("linkage_name=_Zfit low_pc", "linkage_name=_Zfat low_pc", "ui::Box::fit")
    .refuses("specification=@fit", "specification=@fit name=fat", "ui::Box::fit")
    .refuses("specification=@fit", "specification=@fit external", "ui::Box::fit")
    .refuses("specification=@relay", "specification=@relay external", "ui::Box::fit")
    .refuses("decl_line=2", "decl_line=1", "namespace ui")
    .refuses("decl_line=2", "decl_line=2 export_symbols", "ui::Box");
}

#[test]
fn types_of_anonymous_namespaces_do_not_merge() {
    let before = "compile_unit name=a.cc language=4
           namespace
             class_type name=Local
               subprogram name=one declaration
         compile_unit name=b.cc language=4
           namespace
             class_type name=Local
               subprogram name=two declaration";
    let after = "shared: partial_unit
           namespace
             class_type name=Local
               subprogram name=one declaration
               subprogram name=two declaration
         compile_unit name=a.cc language=4
           imported_unit import=@shared
         compile_unit name=b.cc language=4
           imported_unit import=@shared";
    assert!(Rewrite(before, after).report(after).contains("it gained members"));
}

#[test]
fn definition_replaces_a_declaration_only_when_it_is_surely_the_same() {
    Rewrite::new(
        "compile_unit name=a.c
           typedef name=handle type=@pa
           variable name=first type=@pa
           variable name=log type=@fa
           pa: pointer_type type=@na
           na: structure_type name=node declaration
           fa: structure_type name=file declaration
         compile_unit name=b.c
           typedef name=handle type=@pb
           pb: pointer_type type=@nb
           nb: structure_type name=node byte_size=4
           structure_type name=file byte_size=2
         compile_unit name=c.c
           structure_type name=node byte_size=8",
        "shared: partial_unit
           typedef name=handle type=@pb
           pb: pointer_type type=@nb
           nb: structure_type name=node byte_size=4
           file: structure_type name=file byte_size=2
         compile_unit name=a.c
           variable name=first type=@pa
           variable name=log type=@file
           pa: pointer_type type=@na
           na: structure_type name=node declaration
           imported_unit import=@shared
         compile_unit name=b.c
           imported_unit import=@shared
         compile_unit name=c.c
           structure_type name=node byte_size=8",
    )
    .refuses("name=first type=@pa", "name=first type=@pb", "several unlike definitions")
    .refuses(
        "name=file byte_size=2",
        "name=file declaration",
        "DW_AT_byte_size was 2 and is gone",
    );
}

#[test]
fn dead_function_leaves_its_statics_and_their_types() {
    Rewrite::new(
        "compile_unit name=a.c
           subprogram name=unused low_pc=0 high_pc=8
           dead: subprogram name=counter decl_line=3 low_pc=0 high_pc=8
             formal_parameter name=step
             lexical_block low_pc=2 high_pc=4
               state: structure_type name=state byte_size=4
               variable name=count type=@state location=9000
               variable name=discarded location=0
               variable name=local
           subprogram name=main low_pc=4096 high_pc=8
             GNU_call_site low_pc=4100 abstract_origin=@dead",
        "compile_unit name=a.c
           subprogram name=counter decl_line=3
             formal_parameter name=step
             state: structure_type name=state byte_size=4
             variable name=count type=@state location=9000
           stub: subprogram name=counter declaration
           subprogram name=main low_pc=4096 high_pc=8
             GNU_call_site low_pc=4100 abstract_origin=@stub",
    )
    .refuses("variable name=count type=@state location=9000", "", "variable counter::count")
    .refuses("location=9000", "location=9004", "DW_AT_location")
    .refuses("decl_line=3", "decl_line=4", "DW_AT_decl_line was 3 and is 4")
    .refuses("name=step", "name=stride", "counter::stride")
    .refuses("name=counter declaration", "name=unused declaration", "the function is another")
    .refuses("name=main low_pc=4096 high_pc=8", "name=main", "subprogram main");
}

#[test]
fn one_copy_of_duplicate_code_stays_for_each_name() {
    Rewrite::new(
        "compile_unit name=a.cc low_pc=4096 high_pc=8
           subprogram name=twice linkage_name=_Ztwice low_pc=4096 high_pc=8
         compile_unit name=b.cc low_pc=4096 high_pc=16
           subprogram name=twice linkage_name=_Ztwice low_pc=4096 high_pc=8
           subprogram name=own low_pc=4104 high_pc=8
           subprogram name=folded low_pc=4104 high_pc=8",
        "compile_unit name=a.cc low_pc=4096 high_pc=8
           subprogram name=twice linkage_name=_Ztwice low_pc=4096 high_pc=8
         compile_unit name=b.cc low_pc=4104 high_pc=8
           subprogram name=own low_pc=4104 high_pc=8
           subprogram name=folded low_pc=4104 high_pc=8",
    )
    .refuses(
        "subprogram name=twice linkage_name=_Ztwice low_pc=4096 high_pc=8",
        "",
        "subprogram twice",
    )
    .refuses("subprogram name=folded low_pc=4104 high_pc=8", "", "subprogram folded")
    .refuses("b.cc low_pc=4104 high_pc=8", "b.cc low_pc=4104 high_pc=4", "no longer cover the code")
    .refuses("b.cc low_pc=4104 high_pc=8", "b.cc low_pc=4104 high_pc=9", "ranges gained code");
}

#[test]
fn abstract_instance_stays_whole_while_it_is_inlined() {
    Rewrite::new(
        "compile_unit name=a.c
           subprogram name=unused inline=1
           swap: subprogram name=swap inline=1
             left: formal_parameter name=left
             right: formal_parameter name=right
             variable name=spare
           subprogram name=main low_pc=4096 high_pc=8
             inlined_subroutine abstract_origin=@swap low_pc=4098 high_pc=2 call_line=7
               formal_parameter abstract_origin=@left const_value=1",
        "shared: partial_unit
           swap: subprogram name=swap inline=1
             left: formal_parameter name=left
             right: formal_parameter name=right
             variable name=spare
         compile_unit name=a.c
           subprogram name=main low_pc=4096 high_pc=8
             inlined_subroutine abstract_origin=@swap low_pc=4098 high_pc=2 call_line=7
               formal_parameter abstract_origin=@left const_value=1",
    )
    .refuses("variable name=spare", "", "variable swap::spare")
    .refuses("abstract_origin=@left", "abstract_origin=@right", "it refers to another entry")
    .refuses("call_line=7", "call_line=8", "DW_AT_call_line was 7 and is 8")
    .refuses("  formal_parameter abstract", "formal_parameter abstract", "main::left");
}

#[test]
fn using_declaration_stays_in_its_unit_but_a_function_declaration_need_not() {
    let before = "compile_unit name=a.cc
           free: subprogram name=free declaration
           subprogram name=puts declaration
           imported_declaration import=@free";
    let rewrite = Rewrite::new(
        before,
        "partial_unit
           free: subprogram name=free declaration
           subprogram name=puts declaration
         compile_unit name=a.cc
           imported_declaration import=@free",
    );
    rewrite.refuses("subprogram name=puts declaration", "", "subprogram puts");
    let moved = "shared: partial_unit
           free: subprogram name=free declaration
           subprogram name=puts declaration
           imported_declaration import=@free
         compile_unit name=a.cc
           imported_unit import=@shared";
    assert!(rewrite.report(moved).contains("imported_declaration"));
}

#[test]
fn names_in_a_report_are_safe_to_print() {
    let rewrite = Rewrite("compile_unit\n  typedef name=\x1b[2Jname", "");
    assert!(rewrite.report("compile_unit").contains("typedef \\u{1b}[2Jname"));
}

#[test]
fn revisions_of_one_language_may_share_a_type() {
    use gimli::constants::*;
    for (old, new) in [(DW_LANG_C11, DW_LANG_C23), (DW_LANG_C_plus_plus_14, DW_LANG_C_plus_plus_23)]
    {
        let before = format!("compile_unit language={}\n  structure_type name=s", new.0);
        let after = format!(
            "shared: partial_unit language={}
               structure_type name=s
             compile_unit language={}
               imported_unit import=@shared",
            old.0, new.0
        );
        Rewrite::new(before.leak(), after.leak()).refuses(
            &format!("language={}", old.0),
            "language=28",
            "its language changed",
        );
    }
}
