fn tally(words: &[String]) -> usize {
    words.iter().filter(|word| word.len() > 1).map(|word| word.trim().len()).sum()
}

fn main() {
    let mut words: Vec<String> = std::env::args().skip(1).collect();
    words.retain(|word| word != "skip");
    let flags = (cfg!(from_config), cfg!(probe_saw_nightly));
    println!("{} {} {flags:?}", tally(&words), tally(&words[1..]));
}
