//! Turns C into the program document.
