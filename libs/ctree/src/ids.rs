//! Typed ids, and the tables they index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl From<u32> for $name {
            fn from(index: u32) -> Self {
                Self(index)
            }
        }

        impl From<$name> for u32 {
            fn from(id: $name) -> u32 {
                id.0
            }
        }
    };
}

id!(
    /// A source file of one unit.
    FileId
);
id!(
    /// A type of one unit.
    TypeId
);
id!(
    /// A struct or union of one unit.
    RecordId
);
id!(
    /// A variable, function, enumeration constant or typedef name of one unit.
    SymbolId
);
id!(
    /// A loop, unique in the whole program and numbered in source order.
    LoopId
);

/// A vector that only its own kind of id can index.
#[derive(Clone, Debug, PartialEq)]
pub struct Table<I, T> {
    rows: Vec<T>,
    id: PhantomData<I>,
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self { rows: Vec::new(), id: PhantomData }
    }
}

impl<I: From<u32> + Into<u32>, T> Table<I, T> {
    pub fn push(&mut self, row: T) -> I {
        self.rows.push(row);
        I::from(self.rows.len() as u32 - 1)
    }

    pub fn get(&self, id: I) -> Option<&T> {
        self.rows.get(id.into() as usize)
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        (0u32..).map(I::from).zip(&self.rows)
    }
}

impl<I: Into<u32>, T> Index<I> for Table<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.rows[id.into() as usize]
    }
}

impl<I: Into<u32>, T> IndexMut<I> for Table<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.rows[id.into() as usize]
    }
}
