//! One page with a treemap for each list. It runs no script and loads nothing.

use std::fmt::Write;

use dwindle_shrink::Survey;

use super::treemap::{Tile, divide};
use super::{List, lists, trial_rows, with_rest};
use crate::report::table::size;
use crate::report::text;

const MAX_TILES: usize = 200;
/// The shape of a map, whose height is the unit.
const MAP: Tile = Tile { x: 0.0, y: 0.0, width: 2.5, height: 1.0 };

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px sans-serif; color: #1f2328; max-width: 1200px; margin: 2em auto; padding: 0 1em }
h1 { overflow-wrap: anywhere }
h2::first-letter { text-transform: uppercase }
td, th { text-align: right; padding: 0.2em 0.8em }
td:last-child, th:last-child { text-align: left }
.map { position: relative; aspect-ratio: 2.5 }
.map div { position: absolute; overflow: hidden; outline: 1px solid white; font-size: 12px }
.map div:hover { filter: brightness(0.9) }
.map p { margin: 3px; overflow-wrap: anywhere }
</style>
"#;

pub fn render(name: &str, survey: &Survey) -> String {
    let name = escape(name);
    let mut page = format!("{HEAD}<title>Sizes of {name}</title>\n<h1>{name}</h1>\n<table>\n");
    for (index, row) in trial_rows(&survey.trials).iter().enumerate() {
        let tag = if index == 0 { "th" } else { "td" };
        let cells: String = row.iter().map(|cell| format!("<{tag}>{cell}</{tag}>")).collect();
        let _ = writeln!(page, "<tr>{cells}</tr>");
    }
    page += "</table>\n";
    for List { title, weights, .. } in lists(survey).iter().filter(|it| !it.weights.is_empty()) {
        let weights = with_rest(weights, MAX_TILES);
        let total = size(weights.iter().map(|weight| weight.bytes).sum());
        let _ = writeln!(page, "<h2>{title}: {total}</h2>\n<div class=\"map\">");
        let areas: Vec<_> = weights.iter().map(|weight| weight.bytes as f64).collect();
        for (index, (tile, weight)) in divide(MAP, &areas).iter().zip(&weights).enumerate() {
            let [left, width] = [tile.x, tile.width].map(|length| 100.0 * length / MAP.width);
            let [top, height] = [tile.y, tile.height].map(|length| 100.0 * length);
            let (name, size, count) = (escape(&weight.name), size(weight.bytes), weight.count);
            let _ = writeln!(
                page,
                "<div style=\"left:{left:.3}%;top:{top:.3}%;width:{width:.3}%;height:{height:.3}%;\
                 background:hsl({} 55% 82%)\" title=\"{size}, count {count}: {name}\">\
                 <p><b>{size}</b> {name}</p></div>",
                (210 + index * 47) % 360
            );
        }
        page += "</div>\n";
    }
    page
}

/// Safe in an element and in a quoted attribute.
fn escape(name: &str) -> String {
    let name = text::escape(name).replace('&', "&amp;");
    name.replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
