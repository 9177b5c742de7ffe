//! Each module becomes a unit of its own, and repeats the types that it uses.

use std::collections::BTreeMap;
use std::hint::black_box;

pub enum Crop {
    Fallow,
    Wheat { bushels: u32 },
    Vines(i8, Option<&'static str>),
}

pub struct Farm<Mark> {
    pub name: &'static str,
    pub fields: Vec<Crop>,
    pub prices: BTreeMap<String, u64>,
    pub mark: Mark,
}

pub static SEASONS: [u16; 2] = [91, 274];

/// Debuggers stop here. Given an argument, the program panics here.
#[inline(never)]
#[no_mangle]
pub fn checkpoint(value: u64) {
    assert!(std::env::args().len() < 2 || black_box(value) != 91, "hail");
}

impl Crop {
    #[inline(always)]
    pub fn harvest(&self, days: u16) -> u64 {
        let amount = match *self {
            Crop::Fallow => 0,
            Crop::Wheat { bushels } => u64::from(bushels),
            Crop::Vines(rows, _) => u64::from(rows.unsigned_abs()),
        };
        checkpoint(amount + u64::from(days));
        amount
    }
}

mod spring {
    use super::*;

    #[inline(never)]
    pub fn sow<Mark>(mark: Mark) -> Farm<Mark> {
        let fields = vec![Crop::Wheat { bushels: 44 }, Crop::Vines(-5, Some("red")), Crop::Fallow];
        black_box(fields[0].harvest(1));
        Farm { name: "Oakdale", fields, prices: BTreeMap::from([("wheat".into(), 7)]), mark }
    }
}

mod autumn {
    use super::*;

    #[inline(never)]
    pub fn reap<Mark: Copy>(farm: &Farm<Mark>, best: &Crop) -> u64 {
        let total: u64 = farm.fields.iter().map(|crop| crop.harvest(black_box(SEASONS[0]))).sum();
        black_box((farm.mark, farm.name));
        total * farm.prices["wheat"] + best.harvest(2)
    }
}

fn main() {
    let farm = spring::sow(('x', 2.5f32));
    let best = Crop::Vines(black_box(-9), Some("white"));
    println!("income {}", autumn::reap(black_box(&farm), &best));
}
