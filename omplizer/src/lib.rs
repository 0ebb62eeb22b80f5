//! Chooses loops and rewrites them with OpenMP.
