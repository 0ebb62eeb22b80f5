//! Code that the front end could not read as the build's compiler does. Loops there may be missing from the tree.

use crate::{Place, Position, Program, StmtKind, Unit};

/// Where the front end gave up on a unit, or on one of its functions.
#[derive(Clone, Debug, PartialEq)]
pub struct Unread {
    pub position: Position,
    pub message: String,
}

/// A C file of the project that has no unit.
#[derive(Clone, Debug, PartialEq)]
pub struct LeftOut {
    pub path: String,
    pub message: String,
}

impl Program {
    /// Each place where loops may have been missed, and why. Whatever counts or lists loops must show these.
    pub fn unread(&self) -> Vec<(Place, String)> {
        let mut all = Vec::from_iter(self.units.iter().flat_map(Unit::unread_places));
        for LeftOut { path, message } in &self.left_out {
            all.push((Place { path: path.clone(), line: 1, column: 1 }, message.clone()));
        }
        all.sort();
        all.dedup();
        all
    }
}

impl Unit {
    fn unread_places(&self) -> Vec<(Place, String)> {
        let mut all =
            Vec::from_iter(self.unread.iter().map(|it| (self.place(it.position), it.message.clone())));
        if !all.is_empty() {
            return all;
        }
        // The tree shows these even where the document gives no message.
        for function in self.functions().iter().filter(|it| matches!(it.body.kind, StmtKind::Opaque(_))) {
            let message = format!("the body of `{}` could not be read", self.symbols[function.symbol].name);
            all.push((self.place_of(function.body.origin), message));
        }
        if let Some(position) = self.compiler_dependent {
            let message =
                "this may read differently to the compiler that builds it, so the file is not rewritten";
            all.push((self.place(position), message.to_owned()));
        }
        all
    }
}
