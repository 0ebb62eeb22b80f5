//! An expression of the tree as the key of a table, which threads can share.

/// Its address. The tree is borrowed for as long as any table lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity(usize);

impl Identity {
    pub fn of(node: &ctree::Expr) -> Identity {
        Identity(std::ptr::from_ref(node).addr())
    }
}
