//! The scalars of a type, and the buffers that the pointers among them may own.

use super::state::Cell;
use crate::whole::{Field, ObjectId};
use ctree::{TypeId, Types};

const MOST_LEAVES: usize = 64;
/// An element with more members is followed as a whole.
const MOST_MEMBERS: usize = 6;

/// A scalar, or an array or a union, whose inside is not followed.
#[derive(Clone, Debug)]
pub struct Leaf {
    pub bit: u64,
    pub ty: TypeId,
    pub is_bit_field: bool,
    /// What follows its variable's name.
    pub path: String,
    pub field: Field,
}

#[derive(Clone, Debug)]
pub struct Buffer {
    /// The pointer that holds it, which is this leaf of this object.
    pub holder: ObjectId,
    pub leaf: Leaf,
    /// In bytes.
    pub element: i64,
    pub members: Vec<std::ops::Range<i64>>,
}

/// `None` if there are too many.
pub fn leaves(types: &Types, ty: TypeId) -> Option<Vec<Leaf>> {
    let whole = Leaf { bit: 0, ty, is_bit_field: false, path: String::new(), field: Field::Any };
    let (mut pending, mut found) = (vec![whole], Vec::new());
    while let Some(part) = pending.pop() {
        let Some(record) = types.record(part.ty).filter(|it| !it.is_union) else {
            found.push(part);
            continue;
        };
        let members = record.fields.iter().filter(|it| !it.name.is_empty() || it.bit_width.is_none());
        pending.extend(members.rev().map(|it| Leaf {
            bit: part.bit + it.bit_offset,
            ty: it.ty,
            is_bit_field: it.bit_width.is_some(),
            path: if it.name.is_empty() { part.path.clone() } else { format!("{}.{}", part.path, it.name) },
            field: Field::Member(it.bit_offset / 8),
        }));
    }
    (found.len() <= MOST_LEAVES).then_some(found)
}

/// Types with the same one, in any units, hold the same values.
pub fn shape(types: &Types, ty: TypeId) -> (Option<u64>, bool, Option<(u32, bool)>) {
    (types.size_of(ty), types.is_pointer(ty), super::numbers::range_of(types, ty))
}

impl Buffer {
    /// `None` unless the leaf is a pointer.
    pub fn behind(types: &Types, holder: ObjectId, leaf: Leaf) -> Option<Buffer> {
        let ty = types.pointee(leaf.ty).filter(|_| types.is_pointer(leaf.ty))?;
        let element = types.size_of(ty).unwrap_or(1).max(1) as i64;
        let bytes = |it: &Leaf| {
            let start = (it.bit / 8) as i64;
            Some(start..start + types.size_of(it.ty).filter(|_| !it.is_bit_field)? as i64)
        };
        let parts = leaves(types, ty).filter(|it| (1..=MOST_MEMBERS).contains(&it.len()));
        let members = parts.and_then(|it| it.iter().map(bytes).collect());
        Some(Buffer {
            holder,
            leaf,
            element,
            members: members.unwrap_or_else(|| Vec::from_iter(Some(0..element))),
        })
    }

    pub fn owner(&self) -> Cell {
        Cell::Scalar(self.holder, self.leaf.bit)
    }
}
