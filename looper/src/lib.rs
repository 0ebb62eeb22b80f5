//! The command that runs the analysis, and the reports on what it found.

mod cli;
pub mod report;

pub use cli::main;
