//! The typed C program tree that the stages pass along, and its XML form.
//!
//! A [`Program`] holds translation units. Each [`Unit`] keeps the user's text beside a tree whose
//! nodes say which bytes they came from ([`Origin`]). A stage edits by replacing a node
//! ([`Stmt::replace_with`]), usually with a [`Template`] that has the old node in one of its holes.

mod address_constants;
pub mod build;
mod constants;
mod counted;
mod dialect;
mod directive;
mod expr;
pub mod facts;
pub mod fingerprint;
mod forest;
mod ids;
pub mod lex;
pub mod macros;
mod names;
pub mod neighbours;
pub mod parts;
pub mod print;
mod profile;
mod program;
mod proofs;
pub mod recursion;
mod refusal;
pub mod seal;
mod source;
mod spelled;
pub mod staging;
mod stmt;
pub mod stores;
mod symbol;
pub mod syntax;
mod template;
mod types;
mod unread;
mod walk;
pub mod xml;

pub use address_constants::AddressConstants;
pub use constants::{LengthOwner, LengthSource, MacroUse, WrittenLength};
pub use counted::{Advance, Bound, CountedLoop};
pub use directive::Directive;
pub use expr::*;
pub use forest::LoopForest;
pub use ids::{FileId, LoopId, RecordId, SymbolId, Table, TypeId};
pub use names::Names;
pub use profile::*;
pub use program::*;
pub use proofs::Proofs;
pub use refusal::{Hindrance, Refusal};
pub use seal::Seal;
pub use source::*;
pub use stmt::*;
pub use symbol::*;
pub use template::*;
pub use types::*;
pub use unread::{LeftOut, Unread};
pub use walk::{Node, NodeMut};

/// How deep statements and expressions, or types, may nest. It bounds every recursive walk.
pub const MAX_DEPTH: usize = 5000;
