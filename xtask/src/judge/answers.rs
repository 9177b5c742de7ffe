//! Reads what the symbolizers print: an address, then a function and a place for each frame.

use std::fmt;

pub type Answers = Vec<Answer>;

#[derive(PartialEq)]
pub struct Answer {
    pub address: u64,
    /// The innermost first.
    pub frames: Vec<Frame>,
}

#[derive(PartialEq)]
pub struct Frame {
    function: String,
    place: String,
}

impl Answer {
    /// Whether this has no place where the other has one, or fewer frames.
    pub fn says_less_than(&self, other: &Self) -> bool {
        self.frames.len() < other.frames.len() || (!self.has_place() && other.has_place())
    }

    pub fn has_place(&self) -> bool {
        self.frames.first().is_some_and(|frame| frame.place().0 != "??")
    }
}

impl Frame {
    pub fn function(&self) -> &str {
        self.function.split(" inlined at ").next().unwrap_or_default()
    }

    /// The file's own name, the line, and the column if the tool prints it.
    pub fn place(&self) -> (&str, u64, Option<u64>) {
        let place = self.place.split(" (discriminator").next().unwrap_or_default();
        let mut parts = place.rsplit('/').next().unwrap_or_default().split(':');
        let file = parts.next().unwrap_or_default();
        let mut number = || parts.next().and_then(|part| part.parse().ok());
        (file, number().unwrap_or(0), number())
    }
}

pub fn parse(text: &str) -> Answers {
    let mut answers = Answers::new();
    let mut lines = text.lines().filter(|line| !line.is_empty());
    while let Some(line) = lines.next() {
        let address = line.strip_prefix("0x").and_then(|it| u64::from_str_radix(it, 16).ok());
        if let Some(address) = address {
            answers.push(Answer { address, frames: Vec::new() });
        } else if let Some(answer) = answers.last_mut() {
            let place = lines.next().unwrap_or_default().into();
            answer.frames.push(Frame { function: line.into(), place });
        }
    }
    answers
}

impl fmt::Display for Answer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#x}", self.address)?;
        self.frames.iter().try_for_each(|it| write!(formatter, "\n  {} {}", it.function, it.place))
    }
}
