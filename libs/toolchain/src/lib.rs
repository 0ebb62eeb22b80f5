//! Running C compilers and the programs they build, without leaving a process or a file behind.

mod arguments;
mod compiler;
mod flags;
mod process;
mod program;

pub use arguments::parse_with_compiler_flags;
pub use compiler::{Compiler, build_whole};
pub use flags::{Flag, Flags};
pub use process::{Interrupted, run_tool, scratch_folder};
pub use program::{Ending, Invocation, Keep, Run, RunOptions};
