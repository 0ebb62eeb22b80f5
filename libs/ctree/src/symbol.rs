//! Named things. All declarations of one thing in a unit share a symbol.

use crate::spelled::spelled;
use crate::{Position, TypeId};

#[derive(Clone, Debug, PartialEq)]
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    /// The most complete type declared. An array or function parameter has its adjusted pointer type,
    /// with the qualifiers of `[restrict n]`.
    pub ty: TypeId,
    pub linkage: Linkage,
    /// The first declaration. `None` when that is in a system header or the compiler's own.
    pub position: Option<Position>,
    /// GNU attributes, alignment and `asm` labels of all its declarations, as C: `cleanup(close_file)`
    /// for `__attribute__((cleanup(close_file)))`, `asm("name")` for a label.
    pub attributes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Variable(Storage),
    Function,
    EnumConstant(i128),
    Typedef,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    Automatic,
    /// Declared `register`, so that its address cannot be taken.
    Register,
    Static,
    Thread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linkage {
    None,
    Internal,
    External,
}

spelled!(Storage { Automatic = "automatic", Register = "register", Static = "static", Thread = "thread" });
spelled!(Linkage { None = "none", Internal = "internal", External = "external" });

impl Symbol {
    pub fn storage(&self) -> Option<Storage> {
        match self.kind {
            SymbolKind::Variable(storage) => Some(storage),
            SymbolKind::Function | SymbolKind::EnumConstant(_) | SymbolKind::Typedef => None,
        }
    }

    pub fn has_attribute(&self, name: &str) -> bool {
        self.attributes
            .iter()
            .any(|text| text.split('(').next().unwrap_or(text).trim().trim_matches('_') == name)
    }
}
