//! Runs a program and records what its loops did.
