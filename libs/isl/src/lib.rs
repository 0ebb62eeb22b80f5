//! Owning wrappers over the integer set library.
