//! lldb's breakpoints, backtraces and values.

use crate::gdb::STOPS;
use crate::questions::Questions;
use crate::subjects::Pair;

pub fn agrees(pair: &Pair, questions: &Questions) {
    let mut commands = vec!["settings set interpreter.stop-command-source-on-error false".into()];
    for place in questions.places {
        commands.push(match place.rsplit_once(':').filter(|it| it.1.parse::<u32>().is_ok()) {
            Some((file, line)) => format!("breakpoint set --file {file} --line {line}"),
            None => format!("breakpoint set --name '{place}'"),
        });
    }
    commands
        .extend(["breakpoint list", "breakpoint delete -f", "b checkpoint", "run"].map(Into::into));
    for stop in 0..STOPS {
        commands.extend(["bt", "up", "frame variable"].map(Into::into));
        // Each expression runs a compiler.
        let expressions = questions.expressions.iter().filter(|_| stop % 6 == 2);
        commands.extend(expressions.map(|it| format!("expression -- {it}")));
        commands.push("continue".into());
    }
    pair.scratch.write("commands", commands.join("\n"));
    let tidy =
        r"sed -E 's/Process [0-9]+/Process/; s/-?[0-9]{17,}|0x0*[1-9a-f][0-9a-f]{9,}/RANDOM/g'";
    let line = format!(
        "lldb -x -b -o 'command source -e false -c false ../commands' program 2>&1 | {tidy}"
    );
    pair.agree(&line, questions.lldb_prints);
}
