//! `--compat`, judged by the readers that need it.

use defmt_decoder::Table;
use dwindle_testkit::{Scratch, require};
use object::CompressionFormat;

use crate::inspect::Inspect;
use crate::{scratch, with_program};

const FOR_CORTEX_M: &str = "clang --target=thumbv7m-none-eabi -gdwarf-4 -nostdlib -fuse-ld=lld";

/// As defmt's own script does, this makes each message's address its number.
const LINKER_SCRIPT: &str = "ENTRY(main)
SECTIONS {
  .text 0 : { *(.text .text.*) }
  /DISCARD/ : { *(.ARM.exidx*) }
  .bss 0x20000000 : { *(.bss .bss.*) }
  .defmt 0 (INFO) : { KEEP(*(.defmt .defmt.*)) }
}";

/// The symbols that defmt's macros would make.
const MESSAGES: &str = r#"
#define IN_TABLE(name, symbol) \
  extern const char name asm(symbol); __attribute__((section(".defmt"))) const char name = 0;
#define LOG(place, text) namespace place { IN_TABLE(DEFMT_LOG_STATEMENT, \
  "{\"package\":\"app\",\"tag\":\"defmt_info\",\"data\":\"" text "\"," \
  "\"disambiguator\":\"1\",\"crate_name\":\"app\"}") }
LOG(boot, "started")
LOG(sensor, "read {=u8}")
IN_TABLE(version, "_defmt_version_ = 4")
IN_TABLE(encoding, "_defmt_encoding_ = raw")
"#;

/// The text and the source line of each message.
fn messages(scratch: &Scratch, name: &str) -> Vec<String> {
    let image = scratch.read(name);
    let table = Table::parse(&image).unwrap().unwrap();
    let describe = |(index, place): (u64, defmt_decoder::Location)| {
        let (frame, _) = table.decode(&[index as u8, 0, 42]).unwrap();
        let file = place.file.file_name().unwrap().display();
        format!("{}:{} {}: {}", file, place.line, place.module, frame.display_message())
    };
    table.get_locations(&image).unwrap().into_iter().map(describe).collect()
}

#[test]
fn defmt_finds_every_message_in_shrunk_firmware() {
    require!("clang", "ld.lld");
    let scratch = scratch();
    scratch.write("image.ld", LINKER_SCRIPT);
    scratch.write("messages.cc", MESSAGES);
    let flags = "-T image.ld -ffunction-sections -Wl,--gc-sections messages.cc";
    scratch.sample(&format!("{FOR_CORTEX_M} {flags}"), "image");
    let expected = ["messages.cc:7 boot: started", "messages.cc:8 sensor: read 42"];
    assert_eq!(messages(&scratch, "image"), expected);
    assert_eq!(scratch.report("shrink image -o shrunk")["files"][0]["verified"], true);
    assert!(scratch.size("shrunk") < scratch.size("image"));
    assert_eq!(messages(&scratch, "shrunk"), expected);
}

#[test]
fn firmware_is_compressed_only_on_request() {
    require!("clang", "ld.lld");
    let scratch = scratch();
    scratch.sample(&format!("{FOR_CORTEX_M} -e main"), "image");
    assert_eq!(scratch.report("compress image")["files"][0]["status"], "skipped");
    assert!(scratch.run("dwindle shrink image").contains("as with --compat"));
    assert_eq!(scratch.compression("image"), CompressionFormat::None);
    scratch.run("dwindle shrink --no-compat image");
    assert_eq!(scratch.compression("image"), CompressionFormat::Zlib);
}

#[test]
fn pahole_sees_the_same_layouts_and_makes_the_same_btf() {
    require!("gcc", "pahole", "readelf");
    let scratch = with_program();
    assert_eq!(scratch.report("shrink --compat program")["files"][0]["verified"], true);
    assert_eq!(scratch.compression("program"), CompressionFormat::None);
    assert!(!scratch.run("readelf -wa program").contains("DW_FORM_ref_addr"));
    let layouts = |file| {
        scratch.run(&format!(
            "pahole --sort {file} 2>&1; pahole --btf_encode_detached=types.btf {file}
             pahole --sort -F btf types.btf; rm types.btf"
        ))
    };
    assert!(layouts("original").contains("width_99"));
    assert_eq!(layouts("program"), layouts("original"));
}

#[test]
fn flags_for_compression_are_refused_with_compat() {
    for flag in ["--format zstd", "--level best"] {
        let outcome = scratch().try_run(&format!("dwindle shrink --compat {flag} program"));
        assert!(outcome.code == Some(2) && outcome.stderr.contains("--compat"), "{outcome:?}");
    }
}
