//! No flags and no files make a command of the `dwindle` on the path panic, hang, take all memory,
//! print a control code or spoil an input. `$ENTRY` picks one command or drop-in.
#![no_main]

mod entries;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering};
use std::{env, fs};

use entries::{BARRED_FLAGS, LINES, WORDS};
use libfuzzer_sys::arbitrary::{self, Arbitrary};

const CAPS: [&str; 6] = ["timeout", "-k1", "60", "prlimit", "--data=2147483648", "--core=0"];
/// The last is cargo's own. A panic ends with it too, but says so.
const STATUSES: [i32; 4] = [0, 1, 2, 101];
const SIGSEGV: i32 = 11;

/// The command is another process, so each kind of message stands in for a path through it.
#[unsafe(link_section = "__libfuzzer_extra_counters")]
#[used]
static MESSAGES_SEEN: [AtomicU8; 1 << 14] = [const { AtomicU8::new(0) }; _];

#[derive(Arbitrary, Debug)]
struct Case {
    line: u8,
    damage: Vec<(u8, Place, Damage)>,
    edits: Vec<(u8, Edit)>,
}

/// Headers and tables are at the two ends of most formats.
#[derive(Arbitrary, Debug)]
enum Place {
    FromStart(u16),
    FromEnd(u16),
    Anywhere(u32),
}

#[derive(Arbitrary, Debug)]
enum Damage {
    Set(u8),
    Flip(u8),
    Fill(u8),
    Insert(u8),
    Repeat(u8),
    Cut,
}

#[derive(Arbitrary, Debug)]
enum Edit {
    Remove,
    Replace(u8),
    Flag(u8),
    FlagAndWord(u8, u8),
}

struct Entry {
    words: Vec<&'static str>,
    /// How many of them name the command.
    name_length: usize,
    input: Option<&'static str>,
    flags: Vec<String>,
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let wanted = env::var("ENTRY").unwrap_or_default();
    let entry = |line: &&'static str| {
        let (line, input) = line.split_once(" < ").map_or((*line, None), |(a, b)| (a, Some(b)));
        let words: Vec<_> = line.split(' ').collect();
        let name_length = match words[..2] {
            ["dwindle", "pgo" | "train"] => 3,
            ["dwindle", _] => 2,
            _ => 1,
        };
        let name = &words[..name_length];
        (wanted.is_empty() || name.contains(&&*wanted)).then_some(())?;
        let help = Command::new(name[0]).args(&name[1..]).arg("--help").output().unwrap();
        let help = String::from_utf8_lossy_owned(help.stdout);
        let flags = help.split(|it: char| !it.is_ascii_alphanumeric() && it != '-');
        let flags = flags.filter(|word| word.starts_with('-') && !BARRED_FLAGS.contains(word));
        Some(Entry { words, name_length, input, flags: flags.map(String::from).collect() })
    };
    LINES.iter().filter_map(entry).collect()
});

fn pick<T>(items: &[T], number: u8) -> &T {
    &items[usize::from(number) % items.len()]
}

fn damage(bytes: &mut Vec<u8>, place: &Place, damage: &Damage) -> Option<()> {
    let length = bytes.len();
    let at = match *place {
        Place::FromStart(at) => usize::from(at % 4096).checked_rem(length)?,
        Place::FromEnd(at) => {
            length.checked_sub(1 + usize::from(at % 4096).checked_rem(length)?)?
        }
        Place::Anywhere(at) => (at as usize).checked_rem(length)?,
    };
    let up_to = |count: u8| at..length.min(at + usize::from(count));
    match *damage {
        Damage::Set(byte) => bytes[at] = byte,
        Damage::Flip(bit) => bytes[at] ^= 1 << (bit % 8),
        Damage::Fill(count) => bytes[up_to(count % 9)].fill(0xff),
        Damage::Insert(byte) => bytes.insert(at, byte),
        Damage::Repeat(count) => drop(bytes.splice(at..at, bytes[up_to(count)].to_vec())),
        Damage::Cut => bytes.truncate(at),
    }
    Some(())
}

fn arguments<'a>(entry: &'a Entry, edits: &[(u8, Edit)]) -> Vec<&'a OsStr> {
    let (name, rest) = entry.words.split_at(entry.name_length);
    let mut rest: Vec<_> = rest.iter().map(OsStr::new).collect();
    let word = |number| OsStr::from_bytes(pick(WORDS, number));
    let flag = |number| OsStr::new(pick(&entry.flags, number));
    for (at, edit) in edits.iter().take(4) {
        let at = usize::from(*at) % (rest.len() + 1);
        let (removed, added) = match *edit {
            Edit::Remove => (1, vec![]),
            Edit::Replace(number) => (1, vec![word(number)]),
            Edit::Flag(number) => (0, vec![flag(number)]),
            Edit::FlagAndWord(one, other) => (0, vec![flag(one), word(other)]),
        };
        rest.splice(at..rest.len().min(at + removed), added);
    }
    name.iter().map(OsStr::new).chain(rest).collect()
}

/// The seeds that the line names, each with its path.
fn files(entry: &Entry) -> Vec<(String, Vec<u8>)> {
    let words = entry.words[entry.name_length..].iter().chain(&entry.input);
    let names = words.filter_map(|word| word.rsplit(['=', '@']).next());
    let names = names.filter(|name| !name.starts_with(['/', '-']));
    let seeds = Path::new("seeds");
    let found = names.flat_map(|name| walkdir::WalkDir::new(seeds.join(name))).flatten();
    let file = |found: walkdir::DirEntry| {
        let name = found.path().strip_prefix(seeds).ok()?.to_str()?;
        Some((name.to_owned(), fs::read(found.path()).ok()?))
    };
    found.filter_map(file).collect::<BTreeMap<_, _>>().into_iter().collect()
}

fn run(folder: &Path, arguments: &[&OsStr], input: Option<&str>) -> Output {
    let open = |name| fs::File::open(folder.join(name)).unwrap().into();
    let mut command = Command::new(CAPS[0]);
    command.args(&CAPS[1..]).args(arguments).current_dir(folder);
    command.env("DWINDLE_CACHE_DIR", folder.join("cache")).env_remove("DEBUGINFOD_URLS");
    command.stdin(input.map_or_else(Stdio::null, open)).output().unwrap()
}

fn count_message(line: u8, message: &[u8]) {
    let mut hasher = DefaultHasher::new();
    let words = message.split(|byte| b" \n".contains(byte)).take(30);
    let words = words.filter(|word| word.iter().all(u8::is_ascii_lowercase));
    (usize::from(line) % ENTRIES.len(), words.collect::<Vec<_>>()).hash(&mut hasher);
    MESSAGES_SEEN[hasher.finish() as usize % MESSAGES_SEEN.len()].store(1, Ordering::Relaxed);
}

libfuzzer_sys::fuzz_target!(|case: Case| {
    let entry = pick(&ENTRIES, case.line);
    let mut files = files(entry);
    for (file, place, kind) in &case.damage {
        if let Some(file) = usize::from(*file).checked_rem(files.len()) {
            damage(&mut files[file].1, place, kind);
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for (name, bytes) in &files {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), bytes).unwrap();
    }
    let arguments = arguments(entry, &case.edits);
    let Output { status, stdout, stderr } = run(folder, &arguments, entry.input);
    count_message(case.line, &stderr);
    let require = |holds: bool, promise: &str| {
        if !holds {
            let kept = format!("failed/{}", folder.file_name().unwrap().display());
            Command::new("cp").arg("-r").arg(folder).arg(&kept).status().unwrap();
            let stderr = String::from_utf8_lossy(&stderr);
            panic!("{arguments:?} in {kept} must {promise}; {status}: {stderr:.2000}");
        }
    };
    // GNU ld crashes on some damaged objects, and `ld.dwindle` ends as its linker did.
    let is_linkers = entry.words[0] == "ld.dwindle" && status.signal() == Some(SIGSEGV);
    require(is_linkers || status.code().is_some_and(|it| STATUSES.contains(&it)), "end in order");
    require(!String::from_utf8_lossy(&stderr).contains("panicked"), "not panic");
    // Drop-ins print what their peers print, and so do the compilers that `cc` and `cargo` run.
    if entry.words[0] == "dwindle" && !matches!(entry.words[1], "cc" | "cargo") {
        require(!stdout.contains(&0x1b) && !stderr.contains(&0x1b), "print no control code");
    }
    // An edit may have made an input an output.
    if case.edits.is_empty() {
        for (name, before) in files.iter().filter(|(name, _)| name != "decisions") {
            if fs::read(folder.join(name)).ok().as_ref() != Some(before) {
                fs::write(folder.join("before"), before).unwrap();
                let verify = ["dwindle", "verify", "before", name].map(OsStr::new);
                let is_whole = run(folder, &verify, None).status.success();
                require(is_whole || entry.words.contains(&"--split"), "lose nothing");
            }
        }
    }
});
