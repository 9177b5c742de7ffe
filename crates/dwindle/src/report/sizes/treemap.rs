//! Divides a rectangle in proportion to weights, into tiles that are close to square.
//!
//! Tiles are laid in strips along the shorter side. A strip takes tiles for as long as that makes
//! its least square tile more square.

#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

/// One tile for each weight. All must be above zero.
pub fn divide(mut room: Tile, weights: &[f64]) -> Vec<Tile> {
    let scale = room.width * room.height / weights.iter().sum::<f64>();
    let areas: Vec<_> = weights.iter().map(|weight| weight * scale).collect();
    let mut tiles = Vec::new();
    while tiles.len() < areas.len() {
        let (rest, side) = (&areas[tiles.len()..], room.width.min(room.height));
        let thickness = |count| rest[..count].iter().sum::<f64>() / side;
        let worst = |count: usize| {
            let square = thickness(count).powi(2);
            rest[..count].iter().map(|area| (area / square).max(square / area)).fold(0.0, f64::max)
        };
        let count = (1..rest.len()).find(|&it| worst(it + 1) > worst(it)).unwrap_or(rest.len());
        let (thickness, is_upright) = (thickness(count), room.width >= room.height);
        let mut along = 0.0;
        for length in rest[..count].iter().map(|area| area / thickness) {
            tiles.push(match is_upright {
                true => Tile { y: room.y + along, width: thickness, height: length, ..room },
                false => Tile { x: room.x + along, width: length, height: thickness, ..room },
            });
            along += length;
        }
        room = match is_upright {
            true => Tile { x: room.x + thickness, width: room.width - thickness, ..room },
            false => Tile { y: room.y + thickness, height: room.height - thickness, ..room },
        };
    }
    tiles
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn tiles_fill_the_room_in_proportion(weights in prop::collection::vec(1.0..1e4, 1..30)) {
            let tiles = divide(Tile { x: 0.0, y: 0.0, width: 30.0, height: 10.0 }, &weights);
            let total: f64 = weights.iter().sum();
            for (index, (a, weight)) in tiles.iter().zip(&weights).enumerate() {
                prop_assert!((a.width * a.height - 300.0 * weight / total).abs() < 1e-6);
                prop_assert!(a.x + a.width < 30.000_001 && a.y + a.height < 10.000_001);
                for b in &tiles[..index] {
                    let width = (a.x + a.width).min(b.x + b.width) - a.x.max(b.x);
                    let height = (a.y + a.height).min(b.y + b.height) - a.y.max(b.y);
                    prop_assert!(width.min(height) < 1e-6);
                }
            }
        }
    }
}
