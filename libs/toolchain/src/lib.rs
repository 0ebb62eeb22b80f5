//! Running C compilers and the programs they build, without leaving a process or a file behind.

mod arguments;
mod compiler;
mod copies;
mod flags;
mod process;
mod program;

pub use arguments::parse_with_compiler_flags;
pub use compiler::{Compiler, build_whole};
pub use flags::{Flag, Flags};
pub use process::{Interrupted, run_tool, scratch_folder, scratch_folder_in};
pub use program::{Ending, Invocation, Keep, Run, RunOptions};
