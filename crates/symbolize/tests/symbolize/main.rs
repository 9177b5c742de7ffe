//! The library on its own. The `dwindle` crate's tests compare whole answers with other tools'.

mod ask_anything;
mod damage;
mod demangle;

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
