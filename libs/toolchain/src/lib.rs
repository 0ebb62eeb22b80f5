//! Running C compilers and the programs they build.
