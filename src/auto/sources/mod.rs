//! The sources of candidates. Each asks one rewriter for programs, and leaves the verdict to the tuner.

mod offloading;
mod pragmas;
mod restructuring;
mod speculation;

pub use offloading::Offloading;
pub use pragmas::Pragmas;
pub use restructuring::Restructuring;
pub use speculation::Speculation;
