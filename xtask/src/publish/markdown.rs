//! The tables.

use super::number;
use crate::bench::tables::Table;
use crate::inputs::INPUTS;
use crate::results::{Cost, Grid, Verdict};

pub fn costs(table: &Table, grid: &Grid<Cost>) -> String {
    let more = if table.shows_added_time { "added " } else { "" };
    let mut text = format!(
        "| input | tool | {more}wall s | {more}CPU s | peak MB | debug MB |\n\
         |---|---|--:|--:|--:|--:|\n"
    );
    for input in INPUTS {
        let Some(row) = grid.get(input.name) else { continue };
        let mut label = input.name;
        for group in table.groups {
            let mut costs = group.iter().filter_map(|tool| Some((tool.name, row.get(tool.name)?)));
            let mut push = |name: &str, cells: &str| {
                text += &format!("| {} | {name} | {cells} |\n", std::mem::take(&mut label));
            };
            let base = table.shows_added_time.then(|| costs.next()).flatten();
            if let Some((name, Ok(base))) = base {
                push(name, &cells(figures(base, None), None));
            }
            let base = base.and_then(|(_, base)| base.as_ref().ok());
            let mut first = None;
            for (index, (name, cost)) in costs.enumerate() {
                match cost.as_ref().map(|cost| figures(cost, base)) {
                    Ok(figures) => {
                        push(name, &cells(figures, first));
                        first = first.or((index == 0).then_some(figures));
                    }
                    Err(reason) => push(name, &format!("{reason} | | |")),
                }
            }
        }
    }
    text
}

type Figures = [Option<f64>; 4];

fn figures(cost: &Cost, base: Option<&Cost>) -> Figures {
    [
        Some(cost.wall_seconds - base.map_or(0.0, |base| base.wall_seconds)),
        Some(cost.cpu_seconds - base.map_or(0.0, |base| base.cpu_seconds)),
        Some(cost.peak_bytes as f64 / 1e6),
        cost.debug_bytes.map(|bytes| bytes as f64 / 1e6),
    ]
}

fn cells(figures: Figures, reference: Option<Figures>) -> String {
    let cell = |column: usize| match (figures[column], reference.and_then(|it| it[column])) {
        (Some(value), Some(reference)) => format!("{} ({:.2}x)", number(value), value / reference),
        (value, _) => value.map(number).unwrap_or_default(),
    };
    [0, 1, 2, 3].map(cell).join(" | ")
}

pub fn verdicts(grid: &Grid<Verdict>) -> String {
    let mut text = String::from(
        "| input | judge | same | another answer that the input held | fuller | different |\n\
         |---|---|--:|--:|--:|--:|\n",
    );
    for input in INPUTS {
        let mut label = input.name;
        for (judge, verdict) in grid.get(input.name).into_iter().flatten() {
            let cells = match verdict {
                Ok(it) => {
                    format!("{} | {} | {} | {}", it.same, it.also_held, it.fuller, it.different)
                }
                Err(reason) => format!("{reason} | | |"),
            };
            text += &format!("| {} | {judge} | {cells} |\n", std::mem::take(&mut label));
        }
    }
    text
}
