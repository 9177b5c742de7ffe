use std::hint::black_box;

struct Counter<T>(Vec<T>);

impl<T: Copy + Into<u64>> Counter<T> {
    #[inline(never)]
    fn total(&self) -> u64 {
        self.0.iter().map(|&item| black_box(item.into()) * 3).sum()
    }
}

fn main() {
    black_box(Counter(vec![black_box(1u8); black_box(9)]).total());
}
