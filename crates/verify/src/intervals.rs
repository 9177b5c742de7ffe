//! Sets of addresses.

use gimli::Range;

/// Sorted ranges that neither overlap nor touch.
#[derive(Clone, Debug, Default)]
pub struct Intervals(Vec<Range>);

impl FromIterator<Range> for Intervals {
    fn from_iter<I: IntoIterator<Item = Range>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|it| it.begin < it.end).collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, last| {
            let touches = next.begin <= last.end;
            if touches {
                last.end = last.end.max(next.end);
            }
            touches
        });
        Self(ranges)
    }
}

impl Intervals {
    pub fn iter(&self) -> impl Iterator<Item = Range> {
        self.0.iter().copied()
    }

    fn overlapping(&self, range: Range) -> impl Iterator<Item = Range> {
        let first = self.0.partition_point(|other| other.end <= range.begin);
        self.0[first..].iter().copied().take_while(move |other| other.begin < range.end)
    }

    pub fn overlaps(&self, range: Range) -> bool {
        self.overlapping(range).next().is_some()
    }

    pub fn covers(&self, range: Range) -> bool {
        let first = self.overlapping(range).next();
        first.is_some_and(|other| other.begin <= range.begin && range.end <= other.end)
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = Vec::new();
        for range in self.iter() {
            let mut begin = range.begin;
            for hole in other.overlapping(range) {
                rest.push(Range { begin, end: hole.begin });
                begin = hole.end;
            }
            rest.push(Range { begin, end: range.end });
        }
        rest.into_iter().collect()
    }

    pub fn within(&self, other: &Self) -> Self {
        self.without(&self.without(other))
    }

    /// The first of these addresses that `other` lacks.
    pub fn first_outside(&self, other: &Self) -> Option<Range> {
        self.without(other).iter().next()
    }
}
