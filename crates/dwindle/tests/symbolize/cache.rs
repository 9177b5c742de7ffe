//! The cache saves time, and never changes an answer.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use dwindle_testkit::require;

use crate::{Folder, assert_same};

/// A `program` whose `.debug_info` is a few megabytes in one zlib stream, without an address table.
fn with_large_program() -> (Folder, String) {
    let folder = Folder::new();
    let member = |index: u64| {
        format!("char m{};", index.wrapping_mul(0x9e37_79b9_7f4a_7c15) % 0xff_ffff_ffff)
    };
    let shape = |index: u64| {
        format!(
            "struct s{index} {{ {} }};\n",
            (0..30).map(|it| member(index * 30 + it)).collect::<String>()
        )
    };
    folder.write("filler.c", (0..3000).map(shape).collect::<String>());
    folder.run(
        "gcc -g -fno-eliminate-unused-debug-types -fno-merge-debug-strings -c filler.c
         g++ -g -O2 filler.o shapes.cc main.cc -o plain
         objcopy -R .debug_aranges --compress-debug-sections plain program",
    );
    folder.list_addresses("program", |name| name == "main");
    let answers = folder.answers("-e plain");
    (folder, answers)
}

fn entries(folder: &Folder) -> u64 {
    let report: serde_json::Value =
        serde_json::from_str(&folder.run("dwindle cache --json")).unwrap();
    report["entries"].as_u64().unwrap()
}

#[test]
fn cache_is_private_bounded_and_safe_to_damage() {
    require!("gcc", "g++", "llvm-nm");
    let (folder, expected) = with_large_program();
    assert_same(&folder.answers("-e program --no-cache"), &expected, "without the cache");
    assert_eq!(entries(&folder), 0);
    for what in ["filling the cache", "with the cache"] {
        assert_same(&folder.answers("-e program"), &expected, what);
    }
    let report: serde_json::Value =
        serde_json::from_str(&folder.run("dwindle cache --json")).unwrap();
    let cache = report["folder"].as_str().unwrap();
    let files: Vec<_> = fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().path()).collect();
    for kind in [".debug_info.checkpoints", ".debug_info.addresses"] {
        assert!(files.iter().any(|file| file.to_string_lossy().contains(kind)), "{files:?}");
    }
    for path in files.iter().chain([&cache.into()]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o77, 0, "{path:?}");
    }

    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.iter_mut().skip(9).step_by(23).for_each(|it| *it ^= 4),
        |bytes| bytes.truncate(bytes.len() / 2),
        Vec::clear,
    ];
    for damage in damages {
        for file in &files {
            let mut bytes = fs::read(file).unwrap();
            damage(&mut bytes);
            fs::write(file, bytes).unwrap();
        }
        assert_same(&folder.answers("-e program"), &expected, "with a damaged cache");
    }

    // The same name and build ID, and other offsets.
    folder.run("objcopy --compress-debug-sections plain other; cat other > program");
    assert_same(&folder.answers("-e program"), &expected, "after the file changed");

    fs::write(format!("{cache}/server.dwindle"), "not ours").unwrap();
    assert!(folder.run("dwindle cache --clear").contains("removed"));
    assert_eq!(fs::read_dir(cache).unwrap().count(), 1);
    for variable in ["DWINDLE_CACHE_MB=0", "DWINDLE_NO_CACHE=1", "DWINDLE_CACHE_DIR=program/inside"]
    {
        assert_same(
            &folder.run(&format!("{variable} dwindle symbolize -e program < addresses")),
            &expected,
            variable,
        );
        assert_eq!(entries(&folder), 0, "{variable}");
    }
}
