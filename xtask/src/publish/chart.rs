//! The README's chart: `dwindle shrink` beside today's tools, in time, memory and size.

use super::number;
use crate::bench::tables::{OBJCOPY, PIPELINE, SHRINK};
use crate::inputs::INPUTS;
use crate::results::{Cost, Grid};

const LABEL_WIDTH: usize = 120;
const PANEL_WIDTH: usize = 240;
const LONGEST_BAR: f64 = 165.0;
const HEAD_HEIGHT: usize = 64;
const ROW_HEIGHT: usize = 40;
const BAR_HEIGHT: usize = 14;
/// The peer's, then ours.
const COLOURS: [&str; 2] = ["#b4bac2", "#1769c2"];

struct Panel {
    title: &'static str,
    unit: &'static str,
    value: fn(&Cost) -> f64,
}

const PANELS: [Panel; 3] = [
    Panel { title: "Wall time", unit: "s", value: |cost| cost.wall_seconds },
    Panel { title: "Peak memory", unit: "MB", value: |cost| cost.peak_bytes as f64 / 1e6 },
    Panel {
        title: "Debug info left",
        unit: "MB",
        value: |cost| cost.debug_bytes.unwrap_or(0) as f64 / 1e6,
    },
];

pub fn render(grid: &Grid<Cost>) -> String {
    let mut shapes = String::new();
    let legend =
        ["dwz + objcopy (* objcopy alone: dwz fails)", "dwindle shrink, which also verifies"];
    for (index, (colour, words)) in COLOURS.iter().zip(legend).enumerate() {
        let x = LABEL_WIDTH + index * PANEL_WIDTH * 3 / 2;
        shapes += &(bar(x, 10, 14.0, colour) + &text(x + 20, 10, "normal", words));
    }
    for (index, panel) in PANELS.iter().enumerate() {
        shapes += &text(LABEL_WIDTH + index * PANEL_WIDTH, 40, "bold", panel.title);
    }
    let mut y = HEAD_HEIGHT;
    for input in INPUTS {
        let cost = |tool: &str| grid.get(input.name)?.get(tool)?.as_ref().ok();
        let peer = cost(PIPELINE.name).map(|cost| (cost, "")).or(cost(OBJCOPY.name).zip(Some("*")));
        let Some(((peer, mark), ours)) = peer.zip(cost(SHRINK.name)) else { continue };
        shapes += &text(12, y + BAR_HEIGHT / 2, "normal", &format!("{}{mark}", input.name));
        shapes += &row(y, [peer, ours]);
        y += ROW_HEIGHT;
    }
    let width = LABEL_WIDTH + PANELS.len() * PANEL_WIDTH;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{y}' \
         viewBox='0 0 {width} {y}' font-family='sans-serif' font-size='13' fill='#1f2328'>\n\
         <rect width='{width}' height='{y}' rx='6' fill='#fff'/>\n{shapes}</svg>\n"
    )
}

/// Inputs differ a hundredfold, so each pair of bars has a scale of its own.
fn row(y: usize, costs: [&Cost; 2]) -> String {
    let mut shapes = String::new();
    for (column, panel) in PANELS.iter().enumerate() {
        let values = costs.map(panel.value);
        for (index, (value, colour)) in values.into_iter().zip(COLOURS).enumerate() {
            let (x, y) = (LABEL_WIDTH + column * PANEL_WIDTH, y + index * (BAR_HEIGHT + 1));
            let length = LONGEST_BAR * value / values[0].max(values[1]);
            let label = format!("{} {}", number(value), panel.unit);
            shapes += &bar(x, y, length, colour);
            shapes += &text(x + length as usize + 5, y, "normal", &label);
        }
    }
    shapes
}

fn bar(x: usize, y: usize, length: f64, colour: &str) -> String {
    format!("<rect x='{x}' y='{y}' width='{length:.1}' height='{BAR_HEIGHT}' fill='{colour}'/>\n")
}

/// Text on a level with a bar at `y`.
fn text(x: usize, y: usize, weight: &str, words: &str) -> String {
    format!("<text x='{x}' y='{}' font-weight='{weight}'>{words}</text>\n", y + BAR_HEIGHT - 2)
}
