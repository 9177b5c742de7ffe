//! `tune PROGRAM`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use dwindle_policy::Policy;
use dwindle_train::{Program, Subject, Toolchain, Tuned};
use serde_json::json;

use super::{BuildFlags, Lto, check_output, conclude, percent};
use crate::cli::Style;
use crate::report::text;

#[derive(Args)]
pub struct Flags {
    /// The project, as `dwindle train corpus` captured it
    program: PathBuf,
    /// The decisions file. If it exists, the search goes on from it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Start no new builds after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    time: u32,
    /// The kind of link-time optimization that the project is built with [default: as captured]
    #[arg(long, value_enum)]
    lto: Option<Lto>,
    /// The model that the project is built with [default: the one built in]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Another seed tries flips in another order
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    build: BuildFlags,
}

/// The decisions are sorted anew, so these all go to the top.
fn comments_in(text: &str) -> String {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let comments = lines.filter(|line| line.starts_with('#') || line.contains(" # "));
    comments
        .map(|line| format!("{}{line}\n", if line.starts_with('#') { "" } else { "# " }))
        .collect()
}

pub fn run(flags: &Flags, style: Style) -> anyhow::Result<ExitCode> {
    let deadline = Instant::now() + Duration::from_secs(flags.time.into());
    check_output(&flags.output)?;
    let earlier = Some(flags.output.as_path()).filter(|path| path.is_file());
    let policy = Policy::load(flags.model.as_deref(), earlier)?;
    let program = Program::open(&flags.program)?;
    let tools = Toolchain::for_modules(program.llvm(), flags.build.clang.as_deref())?;
    let [subject] = flags.build.subjects(&tools, &program, flags.lto.as_slice())[..] else {
        anyhow::bail!(
            "{} was captured for several kinds of LTO: choose one with --lto",
            text::path(&flags.program)
        );
    };
    let subject = Subject { counts_imports: true, ..subject };
    let describe = |tuned: &Tuned| {
        let Tuned { size_before, size, flips_tried, policy } = tuned;
        let change = percent((*size).max(1) as f64 / (*size_before).max(1) as f64);
        let rules = policy.rules.len();
        format!(
            "{size_before} to {size} bytes ({change}) with {rules} decisions; {flips_tried} flips tried"
        )
    };
    let earlier_text = earlier.map(fs::read).transpose()?.unwrap_or_default();
    let comments = comments_in(&String::from_utf8_lossy(&earlier_text));
    // Each gain is saved at once, so an interrupted search loses nothing.
    let mut saved = earlier.map(|_| policy.rules.clone());
    let mut report = |tuned: &Tuned| {
        if saved.as_ref() != Some(&tuned.policy.rules) {
            dwindle_train::save(
                &flags.output,
                format!("{comments}{}", tuned.policy.rules).as_bytes(),
            )?;
            saved = Some(tuned.policy.rules.clone());
            if !style.quiet && tuned.flips_tried > 0 {
                text::complain(describe(tuned));
            }
        }
        Ok(())
    };
    let tuned = dwindle_train::tune(&subject, policy, flags.seed, deadline, &mut report)?;
    let fields = json!({
        "bytes_before": tuned.size_before,
        "bytes": tuned.size,
        "decisions": tuned.policy.rules.len(),
        "flips_tried": tuned.flips_tried,
    });
    conclude(style, fields, &format!("{}: {}\n", text::path(&flags.output), describe(&tuned)))
}
