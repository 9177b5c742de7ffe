//! The codec through its public interface, judged by other implementations.

mod bad_streams;
mod foreign;
mod inputs;
mod peers;
mod random_access;
mod round_trip;
