//! The bar chart of `train eval`.

use std::fmt::Write;

use super::eval::Row;
use super::percent;

const SERIES: [(&str, &str); 2] = [("best -inline-threshold", "#8c959f"), ("model", "#0969da")];
const ROW_HEIGHT: usize = 36;
const TOP: usize = 56;
/// Where "no change" is. Savings reach to the left of it, and growth to the right.
const AXIS: f64 = 520.0;
const LONGEST_BAR: f64 = 280.0;

pub fn draw(rows: &[Row]) -> String {
    let changes = rows.iter().flat_map(Row::ratios).map(|ratio| (ratio - 1.0).abs());
    let scale = LONGEST_BAR / changes.fold(0.01, f64::max);
    let height = TOP + rows.len() * ROW_HEIGHT;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='860' height='{height}' \
         font-family='sans-serif' font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n\
         <text x='8' y='20' font-weight='bold'>Linked size against -Oz</text>\n\
         <path d='M{AXIS} {TOP}V{height}' stroke='black'/>\n"
    );
    for (index, (name, colour)) in SERIES.iter().enumerate() {
        let _ =
            writeln!(svg, "<text x='{}' y='40' fill='{colour}'>■ {name}</text>", 8 + index * 160);
    }
    for (row, top) in rows.iter().zip((TOP..).step_by(ROW_HEIGHT)) {
        let name = row.program.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let _ = writeln!(svg, "<text x='8' y='{}'>{name}, LTO {}</text>", top + 18, row.lto);
        for ((ratio, (_, colour)), y) in row.ratios().into_iter().zip(SERIES).zip([top, top + 14]) {
            let end = AXIS + (ratio - 1.0) * scale;
            let _ = writeln!(
                svg,
                "<path d='M{AXIS} {y}H{end:.1}v13H{AXIS}z' fill='{colour}'/>\
                 <text x='{:.1}' y='{}'>{}</text>",
                end.max(AXIS) + 4.0,
                y + 11,
                percent(ratio)
            );
        }
    }
    svg + "</svg>\n"
}
