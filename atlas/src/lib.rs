//! Compiles and links parallel C.
