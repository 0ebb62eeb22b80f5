//! The types of `atlas.h`, field for field.

use core::ffi::{c_char, c_int, c_void};

pub type Environment = *const *mut c_void;
pub type ChunkFunction = unsafe extern "C" fn(*mut Attempt, Environment);
/// Runs a chunk function. Returns 0, or why it was left early.
pub type Guard = unsafe extern "C" fn(*mut Attempt, ChunkFunction, Environment) -> c_int;

/// Bits of a mechanism's kind.
pub const READ_MOSTLY: i64 = 1;
pub const PREDICTS: i64 = 4;
pub const ENDS_ROUNDS: i64 = 8;
pub const PREDICTED_WORDS: usize = 32;
pub const MOST_MECHANISMS: usize = 4;
pub const MOST_CELLS: usize = 1 << 18;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Load {
    /// The address, shifted left by 4, and the size.
    pub head: u64,
    pub value: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Store {
    pub at: *mut u8,
    pub value: u64,
    /// A size, one of the flags below with its operand, or the address of a function to call.
    pub how: usize,
}

impl Store {
    /// With a bit for each byte of an aligned word.
    pub const MASKED: usize = 0x100;
    /// With a size. Until the iteration ends, `value` is the address of a [`Cell`].
    pub const IN_CELL: usize = 0x200;
    /// `value` goes to `errno`.
    pub const ERRNO: usize = 0x300;
    /// No store, but the end of an iteration.
    pub const BOUNDARY: usize = 0x301;
    pub const FIRST_FUNCTION: usize = 0x400;
}

/// An element of checked private scratch. None is set when an iteration starts.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Cell {
    pub value: u64,
    pub is_set: u16,
}

#[repr(C)]
pub struct Attempt {
    pub index: i64,
    pub limit: i64,
    pub loads: *mut Load,
    pub loads_end: *mut Load,
    pub stores: *mut Store,
    pub stores_end: *mut Store,
    /// Where the stores of this iteration start.
    pub stores_mark: *mut Store,
    pub handed: *mut u8,
    pub handed_end: *mut u8,
    /// A bit for each buffered word's address, modulo 64.
    pub filter: u64,
    pub stack_top: *const u8,
    pub stack_room: usize,
    /// Not 0 while `escape` can be jumped to. It is [`Attempt::IN_LIBRARY`] while only a fault may do so.
    pub inside: i64,
    pub escape: [u64; 64],
    pub cells: [Cell; MOST_CELLS],
    pub predicted: Aligned<[u64; PREDICTED_WORDS]>,
    /// The predicted variables before iteration number `known`. If that is negative, the chunk reads the program's own.
    pub saved: [u64; PREDICTED_WORDS],
    pub known: i64,
    pub heap_used: usize,
    pub heap: Aligned<[u8; 1 << 22]>,
}

impl Attempt {
    pub const IN_LIBRARY: i64 = 2;
}

#[repr(C, align(16))]
pub struct Aligned<T>(T);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Mechanism {
    pub run: Option<ChunkFunction>,
    pub kind: i64,
    pub cells: i64,
}

#[repr(C)]
pub struct Site {
    pub place: *const c_char,
    pub number: i64,
    pub guard: Guard,
    pub mechanisms: [Mechanism; MOST_MECHANISMS],
    pub state: crate::site::State,
}

/// What `atlas_next` tells the loop.
#[repr(C)]
pub struct Orders {
    pub at: i64,
    pub until: i64,
    pub moved: i64,
    pub resume: i64,
    pub handed: *const u8,
}

const _: () =
    assert!(size_of::<crate::site::State>() <= 64 * 8 && size_of::<crate::leader::Loop>() <= 96 * 8);
