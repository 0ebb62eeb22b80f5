//! Knows the helpers that an earlier run has put in the text, so that they cost the program no proof.

use ctree::{Linkage, Symbol};

/// How the names of the start-up code's functions end, but for a number.
const START_UP: [&str; 11] = [
    "_rand48_ready",
    "_note_process",
    "_float_mode",
    "_threads_ready",
    "_add_thread_locals",
    "_grow_stacks",
    "_size_stacks",
    "_stack_room",
    "_stacks_ready",
    "_locale_ready",
    "_rounds_as_devices",
];

/// Whether it is a function of the C library or of OpenMP, as helpers declare those.
pub fn is_import_of_helper(symbol: &Symbol) -> bool {
    symbol.name.starts_with("bfca_") && symbol.has_attribute("asm")
}

/// Whether it is a function that readies threads, or the gate's. Those touch nothing of the program's, and keep `errno`.
pub fn is_start_up_code(symbol: &Symbol) -> bool {
    let stem = symbol.name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    is_turn_taking(stem)
        || symbol.linkage == Linkage::Internal
            && (stem.starts_with("bfca_") || stem.starts_with("lr_"))
            && (stem.starts_with("bfca_gate") || START_UP.iter().any(|ending| stem.ends_with(ending)))
}

/// Whether it is one of the functions by which iterations wait for each other. To one thread they do nothing.
pub fn is_turn_taking(name: &str) -> bool {
    name.starts_with("bfca_turn")
}

/// How the name starts of a pointer that a function leaves for a loop to test one of its static variables.
pub const SHOWN: &str = "bfca_shown_";
