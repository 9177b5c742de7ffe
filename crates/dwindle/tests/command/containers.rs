//! Every kind of file that holds debug sections.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use dwindle_testkit::{Scratch, require};
use object::read::elf::ElfFile64;
use object::{CompressionFormat, Endianness, Object, ObjectSection};

use crate::inspect::Inspect;
use crate::{scratch, with_program};

/// The name and the bytes of each section.
fn sections(scratch: &Scratch, name: &str) -> Vec<(String, Vec<u8>)> {
    let bytes = scratch.read(name);
    let file = object::File::parse(&*bytes).unwrap();
    file.sections().map(|it| (it.name().unwrap().into(), it.data().unwrap().into())).collect()
}

/// Shrinks and compresses copies of the file. llvm-dwarfdump must read the same from the
/// compressed one, and every section must come back byte for byte.
#[track_caller]
fn round_trip(scratch: &Scratch, name: &str) {
    let dump = |file| scratch.run(&format!("llvm-dwarfdump --all - < {file} | tail -n +2"));
    for (format, expected) in
        [("zlib", CompressionFormat::Zlib), ("zstd", CompressionFormat::Zstandard)]
    {
        scratch.run(&format!("dwindle compress --format {format} {name} -o packed"));
        assert_eq!(scratch.compression("packed"), expected, "{name}");
        assert!(scratch.size("packed") < scratch.size(name));
        assert!(dump("packed") == dump(name), "{name} reads differently as {format}");
        scratch.run("dwindle decompress packed");
        assert!(sections(scratch, "packed") == sections(scratch, name), "{name} as {format}");
    }
    assert_eq!(scratch.report(&format!("shrink {name} -o shrunk"))["files"][0]["verified"], true);
}

#[test]
fn programs_libraries_and_debug_files_round_trip() {
    require!("gcc", "objcopy", "llvm-dwarfdump");
    let scratch = with_program();
    scratch.run("gcc -g -shared -fPIC unit_?.c -o lib.so; objcopy --only-keep-debug program debug");
    for name in ["program", "lib.so", "debug"] {
        round_trip(&scratch, name);
    }
}

#[test]
fn every_class_and_byte_order_round_trips() {
    require!("clang", "ld.lld", "llvm-dwarfdump");
    let scratch = scratch();
    for target in ["i386", "armv7", "aarch64", "powerpc", "powerpc64", "mips"] {
        let compiler = format!("clang --target={target}-linux-gnu -g -fPIC");
        scratch.sample(&format!("{compiler} -shared -nostdlib -fuse-ld=lld"), target);
        scratch.run(&format!("{compiler} -c main.c -o {target}.o"));
        round_trip(&scratch, target);
        round_trip(&scratch, &format!("{target}.o"));
    }
}

#[test]
fn risc_v_attributes_segment_follows_its_section() {
    require!("clang", "ld.lld");
    let scratch = scratch();
    scratch.sample("clang --target=riscv64-linux -g -fPIC -shared -nostdlib -fuse-ld=lld", "lib");
    scratch.run("dwindle compress lib -o packed; dwindle decompress packed -o back; cmp lib back");
    let attributes = scratch.section_range("packed", ".riscv.attributes");
    assert!(attributes.start < scratch.section_range("lib", ".riscv.attributes").start);
    let packed = scratch.read("packed");
    let file = ElfFile64::<Endianness>::parse(&*packed).unwrap();
    let segment = file.elf_program_headers().last().unwrap();
    assert_eq!(segment.p_offset.get(file.endian()), attributes.start as u64);
    assert_eq!(crc32fast::hash(&packed), crc32fast::hash(&scratch.read("lib")));
}

#[test]
fn split_dwarf_files_round_trip_and_are_found() {
    require!("gcc", "llvm-dwp", "llvm-dwarfdump", "gdb");
    let scratch = scratch();
    scratch.write_sample(100);
    scratch.run("gcc -gdwarf-4 -gsplit-dwarf -c *.c; gcc *.o -o program");
    scratch.run("llvm-dwp *.dwo -o package.dwp");
    round_trip(&scratch, "main.dwo");
    round_trip(&scratch, "package.dwp");
    let ask = "gdb -nx -batch -ex 'ptype root' program";
    assert!(scratch.run(&format!("dwindle shrink -q .; {ask}")).contains("width_0"));
    let line = format!("rm *.dwo; mv package.dwp program.dwp; {ask}");
    assert!(scratch.run(&line).contains("width_0"));
}

#[test]
fn linkers_make_the_same_program_from_compressed_objects_and_archives() {
    require!("gcc", "ar", "ld.gold", "ld.lld", "mold");
    let scratch = scratch();
    scratch.write_sample(5000);
    for (bits, emulation) in [(64, "elf_x86_64"), (32, "elf_i386")] {
        scratch.run(&format!(
            "rm -rf plain packed; mkdir plain; cd plain; gcc -m{bits} -g -c ../*.c
             mv unit_1.o a_name_of_more_than_sixteen_letters.o; printf odd > notes.txt
             ar rc lib.a unit_0.o notes.txt a_name*.o unit_2.o
             cd ..; dwindle shrink plain -o packed"
        ));
        assert!(scratch.size("packed/lib.a") < scratch.size("plain/lib.a"));
        for linker in ["ld.bfd", "ld.gold", "ld.lld", "mold"] {
            scratch.run(&format!(
                "for kind in plain packed; do
                   (cd $kind; {linker} -m {emulation} -e main main.o lib.a -o program)
                 done
                 cmp plain/program packed/program"
            ));
        }
        scratch.run("dwindle decompress packed/lib.a; dwindle verify plain/lib.a packed/lib.a");
    }
}

#[test]
fn archive_with_a_64_bit_index_still_links() {
    require!("gcc", "llvm-ar");
    let scratch = with_program();
    scratch.run("gcc -g -c *.c; SYM64_THRESHOLD=1 llvm-ar rc lib.a unit_?.o");
    assert!(scratch.read("lib.a").starts_with(b"!<arch>\n/SYM64/"));
    assert_eq!(scratch.report("compress lib.a")["total"]["rewritten"], 1);
    scratch.run("gcc main.o lib.a -o program; ./program");
}

#[test]
fn thin_archive_is_skipped_with_its_reason() {
    require!("gcc", "ar");
    let scratch = with_program();
    scratch.run("gcc -g -c main.c; ar rcT lib.a main.o");
    let report = scratch.report("compress lib.a");
    assert!(report["files"][0]["reason"].as_str().unwrap().contains("thin archive"));
    scratch.run("ar rc whole.a main.o; ar rcT over.a whole.a");
    assert!(scratch.run("dwindle compress over.a 2>&1").contains("make it again"));
    assert_eq!(scratch.report("compress lib.a main.o")["files"][0]["status"], "rewritten");
}

#[test]
fn thin_archive_follows_its_objects() {
    require!("gcc", "ar");
    let scratch = with_program();
    scratch
        .run("mkdir -p tree/units; cd tree/units; gcc -g -c ../../unit_?.c; ar rcT ../lib.a *.o");
    let jobs = [("shrink tree -o out", "out"), ("shrink tree", "tree"), ("decompress out", "out")];
    for (job, root) in jobs {
        scratch.run(&format!(
            r"dwindle {job}; cd {root}; ar rcT fresh.a units/*.o; cmp fresh.a lib.a
              printf 'create whole.a\naddlib lib.a\nsave\nend\n' | ar -M
              gcc ../main.c whole.a -o ../linked; rm fresh.a whole.a"
        ));
    }
}

#[test]
fn rustc_links_a_compressed_rlib() {
    require!("rustc");
    let scratch = scratch();
    scratch.write("part.rs", "pub fn word() -> String { format!(\"{:?}\", vec![4, 2]) }");
    scratch.write("main.rs", "fn main() { print!(\"{}\", part::word()) }");
    scratch.run("rustc -g --crate-type rlib part.rs");
    assert_eq!(scratch.report("shrink libpart.rlib")["files"][0]["verified"], true);
    let line = "rustc --edition 2024 -g --extern part=libpart.rlib main.rs; ./main";
    assert_eq!(scratch.run(line), "[4, 2]");
}

#[test]
fn kernel_module_is_compressed_unless_it_is_signed() {
    require!("gcc", "llvm-dwarfdump");
    let scratch = scratch();
    scratch.sample("gcc -g -r -nostdlib", "plain.ko");
    round_trip(&scratch, "plain.ko");

    let signature = b"SIGNATURE\0\0\x02\0\0\0\0\0\0\0\0\x09~Module signature appended~\n";
    let signed = [&scratch.read("plain.ko")[..], signature].concat();
    scratch.write("signed.ko", &signed);
    assert_eq!(scratch.report("shrink signed.ko")["files"][0]["status"], "skipped");
    assert!(scratch.read("signed.ko") == signed);
    scratch.run("dwindle shrink --drop-signature signed.ko");
    assert!(sections(&scratch, "signed.ko") == sections(&scratch, "shrunk"));
    assert!(!scratch.read("signed.ko").ends_with(b"appended~\n"));
}

#[test]
fn object_with_70_000_sections_round_trips_and_links() {
    require!("gcc", "llvm-dwarfdump", "ld.lld");
    let scratch = with_program();
    let mut assembly = scratch.run("gcc -g -S main.c -o -");
    for index in 0..70_000 {
        writeln!(assembly, ".section .part{index},\"a\"\npart{index}: .byte 1").unwrap();
    }
    scratch.write("many.s", assembly);
    scratch.run("gcc -c many.s");
    round_trip(&scratch, "many.o");
    scratch
        .run("mv shrunk shrunk.o; gcc -fuse-ld=lld -Wl,--gc-sections shrunk.o unit_?.c; ./a.out");
}

#[test]
fn old_zdebug_sections_become_standard_ones() {
    require!("gcc", "objcopy");
    let scratch = with_program();
    scratch.run("gcc -g -c main.c; objcopy --compress-debug-sections=zlib-gnu main.o old.o");
    let names = |file| scratch.run(&format!("readelf -SW {file}"));
    assert!(names("old.o").contains(".zdebug_info"));
    for job in ["compress", "decompress"] {
        scratch.run(&format!("dwindle {job} old.o -o new.o; dwindle verify old.o new.o"));
        assert!(names("new.o").contains(".rela.debug_info") && !names("new.o").contains("zdebug"));
        scratch.run("gcc new.o unit_?.c; ./a.out");
    }
}

#[test]
fn loaded_section_and_one_that_would_grow_stay_plain() {
    require!("gcc");
    let scratch = with_program();
    let extra = ".section .debug_loaded,\"a\"\n.fill 9999\n.section .debug_tiny,\"\"\n.byte 1\n";
    scratch.write("extra.s", extra);
    scratch.run("gcc -g -S main.c -o - | cat - extra.s | gcc -c -x assembler - -o both.o");
    scratch.run("dwindle compress both.o");
    assert_eq!(scratch.compression("both.o"), CompressionFormat::Zlib);
    assert_eq!(scratch.section_range("both.o", ".debug_loaded").len(), 9999);
    assert_eq!(scratch.section_range("both.o", ".debug_tiny").len(), 1);
}

/// Keeps the length of what it is given, and the place and value of each byte that is not zero.
#[derive(Default)]
struct Marks {
    length: u64,
    found: Vec<(u64, u8)>,
}

impl Write for Marks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        static ZEROS: [u8; 4096] = [0; 4096];
        for page in bytes.chunks(ZEROS.len()) {
            if page != &ZEROS[..page.len()] {
                let placed = (self.length..).zip(page.iter().copied());
                self.found.extend(placed.filter(|&(_, byte)| byte != 0));
            }
            self.length += page.len() as u64;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The input is sparse and the way back is streamed, so this needs no 4 GiB of disk or memory.
#[test]
#[ignore = "takes a minute in a debug build"]
fn section_over_4_gib_round_trips() {
    require!("gcc");
    const SIZE: u64 = (1 << 32) + 12_345;
    let marks = [(0, 1), ((1 << 32) - 1, 2), (1 << 32, 3), (SIZE - 1, 4)];
    let scratch = scratch();
    let path =
        scratch.compile("gcc -c", &[("huge.s", ".section .debug_info\n.byte 0\n")], "huge.o");
    let small = scratch.read("huge.o");
    let index =
        object::File::parse(&*small).unwrap().section_by_name(".debug_info").unwrap().index();
    let table = u64::from_le_bytes(small[40..48].try_into().unwrap());
    let (file, start) = (File::options().write(true).open(path).unwrap(), small.len() as u64);
    let offset_and_size = [start.to_le_bytes(), SIZE.to_le_bytes()].concat();
    file.write_all_at(&offset_and_size, table + 64 * index.0 as u64 + 24).unwrap();
    for (offset, byte) in marks {
        file.write_all_at(&[byte], start + offset).unwrap();
    }

    scratch.run("dwindle compress --level fast huge.o");
    let packed = scratch.read("huge.o");
    let packed = object::File::parse(&*packed).unwrap();
    let stream = packed.section_by_name(".debug_info").unwrap().compressed_data().unwrap();
    let (format, mut sink) = (dwindle_codec::Format::Zlib, Marks::default());
    let read_at = Box::new(|offset, buffer: &mut [u8]| {
        std::io::Read::read_exact(&mut &stream.data[offset as usize..], buffer)
    });
    let (len, size) = (stream.data.len() as u64, stream.uncompressed_size);
    let streams = [dwindle_codec::Stream { len, read_at, format, size }];
    dwindle_codec::decompress_in_turn(&streams, |streams| streams.write_next(&mut sink)).unwrap();
    assert_eq!((sink.length, &sink.found[..]), (SIZE, &marks[..]));
}

#[test]
fn allocated_section_that_no_segment_holds_may_move() {
    require!("gcc", "objcopy");
    let scratch = with_program();
    scratch.run(
        "echo words > extra; objcopy --add-section .extra=extra program \
         --set-section-flags .extra=alloc,contents,load --change-section-address .extra=0x900000",
    );
    assert_eq!(scratch.report("shrink program")["files"][0]["verified"], true);
    assert!(sections(&scratch, "program").contains(&(".extra".into(), b"words\n".into())));
}
