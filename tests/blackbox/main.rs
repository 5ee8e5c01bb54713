//! Black-box tests of the built binary.

mod local;
