//! Turns the program document back into C.
