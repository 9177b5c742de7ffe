//! Compares a report with what gdb says of the same core. `cargo xtask bt` uses this too.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Flags that have gdb list every frame and its scalars, in its format for programs.
pub const QUESTION: &str = r#"-ex 'thread apply all -c frame apply all -q -c interpreter-exec mi "-stack-info-frame" "-stack-list-variables --simple-values"'"#;

#[derive(Debug, Default)]
pub struct Verdict {
    /// How many agree in function, file and line, and how many gdb shows.
    pub frames: [usize; 2],
    /// How many we show where gdb shows none.
    pub extra_frames: usize,
    /// How many of the scalars in those frames we show alike, and how many gdb shows.
    pub values: [usize; 2],
    /// How many we show otherwise.
    pub wrong: usize,
    pub remarks: BTreeSet<String>,
}

#[derive(Default)]
struct Frame {
    /// In hexadecimal, without leading zeros.
    address: String,
    function: String,
    /// The file's own name and the line.
    place: String,
    /// Whether its code belongs to no file.
    is_generated: bool,
    variables: Vec<(String, String)>,
}

/// `report` must have each thread apart, with locals.
pub fn compare(report: &Value, gdb: &str) -> Verdict {
    let (mut verdict, mut stacks) = (Verdict::default(), BTreeMap::new());
    for stack in report["stacks"].as_array().into_iter().flatten() {
        let frames = stack["frames"].as_array().into_iter().flatten();
        stacks.insert(stack["threads"][0]["id"].to_string(), frames.map(our_frame).collect());
    }
    for (thread, mut theirs) in their_stacks(gdb) {
        let mut ours: Vec<Frame> = stacks.remove(&thread).unwrap_or_default();
        // Beyond code that was made at run time, gdb takes any word on the stack for a frame.
        if let Some(last) = ours.iter().position(|frame| frame.is_generated) {
            ours.truncate(last + 1);
            let same = theirs.iter().position(|it| it.address == ours[last].address);
            theirs.truncate(same.map_or(usize::MAX, |at| at + 1));
        }
        verdict.add_stack(&ours, &theirs);
    }
    verdict.extra_frames += stacks.values().map(Vec::len).sum::<usize>();
    verdict
}

impl Verdict {
    fn add_stack(&mut self, mut ours: &[Frame], mut theirs: &[Frame]) {
        self.frames[1] += theirs.len();
        let agree = |a: &Frame, b: &Frame| a.place == b.place && a.name() == b.name();
        while !ours.is_empty() || !theirs.is_empty() {
            // The nearest pair that agrees.
            let pairs =
                (0..ours.len() + theirs.len()).flat_map(|n| (0..=n).map(move |a| (a, n - a)));
            let mut pairs = pairs.filter(|&(a, b)| a < ours.len() && b < theirs.len());
            let found = pairs.find(|&(a, b)| agree(&ours[a], &theirs[b]));
            let (a, b) = found.unwrap_or((ours.len(), theirs.len()));
            self.extra_frames += a.saturating_sub(b);
            if a + b > 0 {
                let [ours, theirs] = [&ours[..a], &theirs[..b]].map(|frames| {
                    frames
                        .iter()
                        .map(|it| format!("{} {}", it.name(), it.place))
                        .collect::<Vec<_>>()
                });
                self.remarks.insert(format!("frames {ours:?} are gdb's {theirs:?}"));
            }
            if found.is_none() {
                return;
            }
            self.add_frame(&ours[a], &theirs[b]);
            (ours, theirs) = (&ours[a + 1..], &theirs[b + 1..]);
        }
    }

    fn add_frame(&mut self, ours: &Frame, theirs: &Frame) {
        self.frames[0] += 1;
        for (name, shown) in &theirs.variables {
            let Some(expected) = scalar(shown) else { continue };
            // Several variables may have one name.
            let own = ours.variables.iter().filter(|(own, _)| own == name);
            let own: Vec<_> = own.map(|(_, value)| value.as_str()).collect();
            let known: Vec<_> = own.iter().filter_map(|value| scalar(value)).collect();
            self.values[1] += 1;
            if known.iter().any(|it| is_same(it, &expected)) {
                self.values[0] += 1;
                continue;
            }
            let is_wrong = !known.is_empty() && known.len() == own.len();
            self.wrong += usize::from(is_wrong);
            let (fault, place) = (if is_wrong { "WRONG" } else { "missing" }, &theirs.place);
            self.remarks.insert(format!("{fault}: {name} at {place} is {own:?}, not {shown}"));
        }
    }
}

impl Frame {
    /// The function's own name. gdb spells scopes and template arguments as the compiler did, and we
    /// spell them as a demangler does.
    fn name(&self) -> String {
        let (name, operator) =
            self.function.rsplit_once("operator").unwrap_or((&self.function, ""));
        if name.len() < self.function.len() && !operator.starts_with(char::is_alphanumeric) {
            return format!("operator{}", operator.chars().take(2).collect::<String>());
        }
        let (mut depth, mut bare) = (0, String::new());
        for character in self.function.replace("->", "").replace("{{vtable.shim}}", "").chars() {
            depth += i32::from("<([".contains(character));
            bare.extend((depth == 0).then_some(character));
            depth -= i32::from(">)]".contains(character));
        }
        let bare = bare.trim_end_matches(" const").trim_end_matches(':');
        let own = bare.rsplit([':', ' ']).next().unwrap_or_default();
        if own.starts_with('{') { "{closure}" } else { own }.into()
    }
}

fn digits(address: &str) -> String {
    address.trim_start_matches(['0', 'x']).into()
}

fn place(file: &str, line: &str) -> String {
    format!("{}:{line}", file.rsplit('/').next().unwrap_or_default())
}

fn our_frame(frame: &Value) -> Frame {
    let text = |value: &Value| value.as_str().map(String::from);
    let lists = ["arguments", "locals"].into_iter().filter_map(|it| frame[it].as_array());
    let variables = lists.flatten().flat_map(|variable| {
        let name = text(&variable["name"]).unwrap_or_default();
        let on_entry = text(&variable["entry"]).map(|value| (format!("{name}@entry"), value));
        on_entry.into_iter().chain(text(&variable["value"]).map(|value| (name, value)))
    });
    let unnamed = if frame["kind"] == "signal" { "<signal handler called>" } else { "??" };
    Frame {
        address: digits(frame["address"].as_str().unwrap_or_default()),
        function: text(&frame["function"]).unwrap_or(unnamed.into()),
        place: text(&frame["file"])
            .map_or(String::new(), |it| place(&it, &frame["line"].to_string())),
        is_generated: frame["module"].is_null(),
        variables: variables.collect(),
    }
}

/// By thread ID.
fn their_stacks(gdb: &str) -> Vec<(String, Vec<Frame>)> {
    let mut stacks: Vec<(String, Vec<Frame>)> = Vec::new();
    for line in gdb.lines() {
        if let (true, Some((_, rest))) = (line.starts_with("Thread "), line.split_once("LWP ")) {
            stacks.push((rest.chars().take_while(char::is_ascii_digit).collect(), Vec::new()));
        }
        let Some((_, frames)) = stacks.last_mut() else { continue };
        if line.starts_with("^done,frame=") {
            let fields: BTreeMap<_, _> = fields(line).into_iter().collect();
            let place = fields.get("file").zip(fields.get("line")).map(|(a, b)| place(a, b));
            let function = fields.get("func").cloned().unwrap_or_default();
            let address = fields.get("addr").map(|it| digits(it)).unwrap_or_default();
            frames.push(Frame {
                address,
                function,
                place: place.unwrap_or_default(),
                ..Frame::default()
            });
        } else if let (true, Some(frame)) =
            (line.starts_with("^done,variables="), frames.last_mut())
        {
            let mut name = String::new();
            for (key, value) in fields(line) {
                match key {
                    "name" => name = value,
                    "value" => frame.variables.push((name.clone(), value)),
                    _ => {}
                }
            }
        }
    }
    stacks
}

/// Each `key="value"` of a line.
fn fields(mut line: &str) -> Vec<(&str, String)> {
    let mut fields = Vec::new();
    while let Some((before, rest)) = line.split_once("=\"") {
        let (mut value, mut characters) = (String::new(), rest.chars());
        while let Some(character) = characters.next().filter(|&it| it != '"') {
            value.extend(if character == '\\' { characters.next() } else { Some(character) });
        }
        fields.push((before.rsplit([',', '{']).next().unwrap_or_default(), value));
        line = characters.as_str();
    }
    fields
}

/// A number, an address or a name, without what only one of us prints around it.
fn scalar(value: &str) -> Option<String> {
    let word = value.split(' ').next()?.trim_end_matches(':');
    let is_number = word.starts_with(|it: char| it.is_ascii_digit() || "-@".contains(it));
    let is_name = word.starts_with(|it: char| it.is_alphabetic() || it == '_')
        && !value.contains(['{', '(', ' ']);
    (is_number || is_name).then(|| word.rsplit("::").next().map(String::from))?
}

/// gdb prints more digits of a floating-point number than it takes to tell it from the next.
fn is_same(ours: &str, theirs: &str) -> bool {
    let is_float = theirs.contains('.') || theirs.contains("e+") || theirs.contains("e-");
    let numbers = ours.parse::<f64>().ok().zip(theirs.parse::<f64>().ok()).filter(|_| is_float);
    let is_single =
        theirs.bytes().take_while(|&it| it != b'e').filter(u8::is_ascii_digit).count() < 14;
    ours == theirs || numbers.is_some_and(|(a, b)| a == b || is_single && a as f32 == b as f32)
}
