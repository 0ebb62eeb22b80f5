//! Lowers `speculative(...)` loops to plain C, and compiles and links parallel C.
//!
//! For each such loop, [`mod_ref`] works out what the real loop touches and [`frame`] how its variables
//! reach other threads. [`mechanism`] picks the ways to speculate it, each with an [`access_strategy`] for
//! every load and store, and [`slice`] those that cut an iteration by its dependences. For each, [`clone`] makes a version of the body and its callees that changes
//! nothing but a log. [`chunk`] wraps that in a function for the runtime, and [`real`] has the original
//! loop take its orders from the runtime.

mod access_strategy;
mod build;
mod chunk;
mod cli;
mod clone;
mod directive;
mod frame;
mod fusing;
mod handover;
mod lower;
mod mechanism;
mod mod_ref;
mod outline;
mod output;
mod prediction;
mod preprocessed;
mod real;
mod seals;
mod searches;
mod slice;
mod statics;
mod temporaries;
mod treatments;

pub use build::{ATOMICS, BIND_NOW, write_runtime};
pub use cli::main;
pub use treatments::{Treatments, treatments, treatments_in};
