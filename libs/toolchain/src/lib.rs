//! Running C compilers and the programs they build, without leaving a process or a file behind.

mod arguments;
mod compiler;
mod copies;
mod database;
mod files;
mod flags;
mod objects;
mod orphans;
mod precompiled;
mod process;
mod program;
mod project;
mod relocation;
mod spelling;

pub use arguments::parse_with_compiler_flags;
pub use compiler::{Compiler, build_whole, quoted};
pub use database::{Compilation, DATABASE_NAME, Database};
pub use files::{Change, Journal, State};
pub use flags::{Flag, Flags};
pub use objects::SharedObjects;
pub use process::{
    Interrupted, check_for_interruption, computing, is_out_of_time, lock_folder, run_stage, run_tool,
    scratch_folder, scratch_folder_in, set_deadline,
};
pub use program::{Ending, Invocation, Keep, Run, RunOptions, seconds};
pub use project::{Additions, ProjectCopy, find_program};
