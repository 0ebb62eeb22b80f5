//! Looks for wrong results: programs go through every path that rewrites code, and are compared with the
//! original. [`generate`] makes the programs, [`trial`] compares, and [`campaign`] runs many and shrinks
//! those that fail.

pub mod campaign;
pub mod generate;
mod paths;
mod rebuild;
mod staging;
pub mod tape;
pub mod tasks;
pub mod trial;
