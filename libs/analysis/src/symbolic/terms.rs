//! The symbolic values of one loop's analysis: atoms, conditions and paths, each stored once.
//!
//! Integers and addresses are polynomials over atoms; an address has one pointer atom, its base.
//! A 64-bit unsigned value stands as the signed number with the same bits, so that adding
//! `(size_t)-1` is a step back, as it is in an address.

use super::Poly;
use crate::constants::NamedConstant;
use crate::whole::{Field, ObjectId, Targets};
use ctree::{BinaryOp, LoopId, Type, TypeId, Types, UnaryOp};
use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AtomId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CondId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathId(u32);

/// One entry into a loop. An inner one has a greater number than the one around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LevelId(pub u32);

/// The innermost loop with whose iterations a value can change. `None` is invariant.
pub type Scope = Option<LevelId>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    Bool,
    Int { bits: u32, signed: bool },
    Float { bytes: u32 },
    Pointer,
}

impl Scalar {
    pub const INT: Scalar = Scalar::Int { bits: 32, signed: true };
    pub const WIDE: Scalar = Scalar::Int { bits: 64, signed: true };

    pub fn of(types: &Types, ty: TypeId) -> Option<Scalar> {
        match *types.resolve(ty) {
            Type::Bool => Some(Scalar::Bool),
            Type::Integer { bytes: bytes @ 1..=8, signed, .. } => {
                Some(Scalar::Int { bits: bytes * 8, signed })
            }
            Type::Float { bytes, .. } => Some(Scalar::Float { bytes }),
            Type::Pointer { .. } => Some(Scalar::Pointer),
            _ => None,
        }
    }

    pub fn range(self) -> Range {
        match self {
            Scalar::Bool => Range { low: 0, high: 1 },
            Scalar::Int { bits: bits @ ..64, signed: false } => Range { low: 0, high: (1 << bits) - 1 },
            Scalar::Int { bits, .. } => Range { low: -(1 << (bits - 1)), high: (1 << (bits - 1)) - 1 },
            Scalar::Float { .. } | Scalar::Pointer => Scalar::WIDE.range(),
        }
    }

    pub fn bytes(self) -> u64 {
        match self {
            Scalar::Bool => 1,
            Scalar::Int { bits, .. } => u64::from(bits / 8),
            Scalar::Float { bytes } => u64::from(bytes),
            Scalar::Pointer => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::Float { .. })
    }

    pub fn is_unsigned_wide(self) -> bool {
        self == Scalar::Int { bits: 64, signed: false }
    }
}

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub fn within(self, other: Range) -> bool {
        other.low <= self.low && self.high <= other.high
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    Address(ObjectId),
    /// What memory held when the loop was entered.
    Load {
        address: Poly,
        ty: Scalar,
    },
    /// The number of iterations that have gone before.
    Counter(LevelId),
    /// The index of a loop whose step is not a constant.
    Stepped(LevelId),
    /// A variable length in an object's type, counted from the innermost.
    Length {
        object: ObjectId,
        from_inside: usize,
    },
    /// A constant that another configuration could change.
    Named(NamedConstant),
    /// Rounded down; the divisor is positive.
    Floor(Poly, i128),
    /// The remainder that goes with rounding down.
    Modulo(Poly, i128),
    Wrap(Poly, Scalar),
    /// C's `%` by a divisor that is not a constant.
    Rem(Poly, Poly, Scalar),
    Select(CondId, Poly, Poly),
    /// The same operands give the same value, and no more is known.
    Apply {
        operation: Operation,
        operands: Vec<(Poly, Scalar)>,
        ty: Scalar,
    },
    /// Memory allocated in this iteration.
    Fresh(u32),
    Unknown(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Convert,
    Constant(String),
    Call(String),
}

#[derive(Clone, Debug)]
pub struct AtomInfo {
    pub atom: Atom,
    pub scope: Scope,
    pub range: Range,
    /// Present for a pointer.
    pub targets: Option<Targets>,
    /// How many atoms it is built from, repeats included.
    pub size: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    Always,
    AtLeastZero(Poly),
    Zero(Poly),
    All(Vec<CondId>),
    Not(CondId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Enter(LevelId),
    Holds(CondId),
}

impl Step {
    pub fn condition(self) -> Option<CondId> {
        if let Step::Holds(cond) = self { Some(cond) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct Level {
    pub id: LoopId,
    pub counter: AtomId,
    /// What holds in every iteration.
    pub bounds: Vec<CondId>,
    /// Whether every iteration that `bounds` allows is sure to run.
    pub is_exact: bool,
    /// The counter's last value, negative when nothing runs. An early exit may come sooner.
    pub last: Option<Poly>,
    pub stepped: Option<Stepped>,
    /// What decides when the loop ends, beyond `bounds`.
    pub exits: Vec<PathId>,
}

/// An index that moves from `low` towards `high` by a positive `step`.
#[derive(Clone, Debug)]
pub struct Stepped {
    pub index: AtomId,
    pub low: Poly,
    pub high: Poly,
    pub step: Poly,
}

/// `dividend == quotient * divisor + remainder`, for a divisor that is not a constant.
#[derive(Clone, Debug)]
pub struct Division {
    pub dividend: Poly,
    pub divisor: Poly,
    pub quotient: AtomId,
    pub remainder: AtomId,
}

/// Items numbered in the order in which they were first seen.
struct Interned<T> {
    items: Vec<T>,
    numbers: HashMap<T, u32>,
}

impl<T: Clone + Eq + Hash> Interned<T> {
    fn starting_with(items: impl IntoIterator<Item = T>) -> Self {
        let mut interned = Interned { items: Vec::new(), numbers: HashMap::new() };
        for item in items {
            interned.number(item);
        }
        interned
    }

    fn number(&mut self, item: T) -> u32 {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }
}

pub struct Terms {
    atoms: Vec<AtomInfo>,
    atom_ids: HashMap<Atom, AtomId>,
    conds: Interned<Cond>,
    paths: Interned<Option<(PathId, Step)>>,
    pub levels: Vec<Level>,
    /// The member that each load is of.
    fields: HashMap<AtomId, Field>,
    /// By the quotient, and by the remainder.
    pub divisions: HashMap<AtomId, Division>,
    /// What some values on entry are likely to be made of. No proof may rest on that.
    pub likely: HashMap<AtomId, Poly>,
    /// What each atom for a length such as `N + 2` is made of.
    pub(super) definitions: HashMap<AtomId, Poly>,
    /// The choices whose bounds are being worked out, and how many there have been deep inside others.
    pub(super) open_choices: u32,
    pub(super) deep_choices: u32,
}

impl CondId {
    pub const TRUE: CondId = CondId(0);
    pub const FALSE: CondId = CondId(1);
}

impl PathId {
    pub const START: PathId = PathId(0);
}

impl std::ops::Index<AtomId> for Terms {
    type Output = AtomInfo;

    fn index(&self, id: AtomId) -> &AtomInfo {
        &self.atoms[id.0 as usize]
    }
}

impl std::ops::Index<CondId> for Terms {
    type Output = Cond;

    fn index(&self, id: CondId) -> &Cond {
        &self.conds.items[id.0 as usize]
    }
}

impl std::ops::Index<LevelId> for Terms {
    type Output = Level;

    fn index(&self, id: LevelId) -> &Level {
        &self.levels[id.0 as usize]
    }
}

impl Terms {
    pub fn new() -> Terms {
        Terms {
            atoms: Vec::new(),
            atom_ids: HashMap::new(),
            conds: Interned::starting_with([Cond::Always, Cond::Not(CondId::TRUE)]),
            paths: Interned::starting_with([None]),
            levels: Vec::new(),
            fields: HashMap::new(),
            divisions: HashMap::new(),
            likely: HashMap::new(),
            definitions: HashMap::new(),
            open_choices: 0,
            deep_choices: 0,
        }
    }

    pub fn atom(&mut self, atom: Atom, range: Range, targets: Option<Targets>) -> AtomId {
        if let Some(id) = self.atom_ids.get(&atom) {
            return *id;
        }
        let parts = self.parts(&atom);
        let own_scope =
            if let Atom::Counter(level) | Atom::Stepped(level) = atom { Some(level) } else { None };
        let scope = parts.iter().map(|part| self[*part].scope).fold(own_scope, Ord::max);
        let size = parts.iter().fold(1u32, |size, part| size.saturating_add(self[*part].size));
        let id = AtomId(self.atoms.len() as u32);
        self.atom_ids.insert(atom.clone(), id);
        self.atoms.push(AtomInfo { atom, scope, range, targets, size });
        id
    }

    pub(super) fn note_field(&mut self, load: AtomId, field: Field) {
        let known = self.fields.entry(load).or_insert(field);
        if *known != field {
            *known = Field::Any;
        }
    }

    pub(super) fn note_likely(&mut self, atom: AtomId, value: Poly) {
        let mut sources = self.closure(value.atoms());
        for _ in 0..self.likely.len() {
            let further =
                Vec::from_iter(sources.iter().filter_map(|it| self.likely.get(it)).flat_map(Poly::atoms));
            sources.extend(self.closure(further));
        }
        if !sources.contains(&atom) {
            self.likely.insert(atom, value);
        }
    }

    pub fn field_of(&self, load: AtomId) -> Field {
        self.fields.get(&load).copied().unwrap_or(Field::Any)
    }

    pub fn address_of(&mut self, object: ObjectId) -> AtomId {
        self.atom(Atom::Address(object), Scalar::Pointer.range(), Some(Targets::one(object)))
    }

    /// The object whose address an atom is.
    pub fn object_at(&self, base: AtomId) -> Option<ObjectId> {
        if let Atom::Address(object) = self[base].atom { Some(object) } else { None }
    }

    pub fn unknown(&mut self, scope: Scope, range: Range, targets: Option<Targets>) -> AtomId {
        self.unique(Atom::Unknown, scope, range, targets)
    }

    pub fn unique(
        &mut self,
        kind: fn(u32) -> Atom,
        scope: Scope,
        range: Range,
        targets: Option<Targets>,
    ) -> AtomId {
        let id = AtomId(self.atoms.len() as u32);
        self.atoms.push(AtomInfo { atom: kind(id.0), scope, range, targets, size: 1 });
        id
    }

    pub fn new_level(&mut self, id: LoopId) -> LevelId {
        let level = LevelId(self.levels.len() as u32);
        let counter = self.atom(Atom::Counter(level), Range { low: 0, high: i64::MAX.into() }, None);
        let bounds = vec![self.cond(Cond::AtLeastZero(counter.into()))];
        self.levels.push(Level {
            id,
            counter,
            bounds,
            is_exact: false,
            last: None,
            stepped: None,
            exits: Vec::new(),
        });
        level
    }

    pub fn level_mut(&mut self, level: LevelId) -> &mut Level {
        &mut self.levels[level.0 as usize]
    }

    /// The atoms that an atom is directly built from.
    pub fn parts(&self, atom: &Atom) -> Vec<AtomId> {
        match atom {
            Atom::Address(_)
            | Atom::Counter(_)
            | Atom::Stepped(_)
            | Atom::Length { .. }
            | Atom::Named(_)
            | Atom::Fresh(_)
            | Atom::Unknown(_) => Vec::new(),
            Atom::Load { address: poly, .. }
            | Atom::Floor(poly, _)
            | Atom::Modulo(poly, _)
            | Atom::Wrap(poly, _) => poly.atoms().collect(),
            Atom::Rem(left, right, _) => left.atoms().chain(right.atoms()).collect(),
            Atom::Select(cond, left, right) => {
                self.atoms_of(*cond).into_iter().chain(left.atoms()).chain(right.atoms()).collect()
            }
            Atom::Apply { operands, .. } => {
                operands.iter().flat_map(|(operand, _)| operand.atoms()).collect()
            }
        }
    }

    pub fn atoms_of(&self, cond: CondId) -> Vec<AtomId> {
        let mut atoms = Vec::new();
        let mut seen = BTreeSet::new();
        let mut pending = vec![cond];
        while let Some(cond) = pending.pop() {
            match &self[cond] {
                _ if !seen.insert(cond) => {}
                Cond::Always => {}
                Cond::AtLeastZero(poly) | Cond::Zero(poly) => atoms.extend(poly.atoms()),
                Cond::All(parts) => pending.extend(parts),
                Cond::Not(inner) => pending.push(*inner),
            }
        }
        atoms
    }

    /// The atoms, and all that they are built from.
    pub fn closure(&self, atoms: impl IntoIterator<Item = AtomId>) -> BTreeSet<AtomId> {
        let mut all = BTreeSet::new();
        let mut pending: Vec<_> = atoms.into_iter().collect();
        while let Some(atom) = pending.pop() {
            if all.insert(atom) {
                pending.extend(self.parts(&self[atom].atom));
            }
        }
        all
    }

    pub fn scope(&self, poly: &Poly) -> Scope {
        poly.atoms().filter_map(|atom| self[atom].scope).max()
    }

    pub fn scope_of(&self, cond: CondId) -> Scope {
        self.atoms_of(cond).into_iter().filter_map(|atom| self[atom].scope).max()
    }

    pub fn is_unknown(&self, atom: AtomId) -> bool {
        matches!(self[atom].atom, Atom::Unknown(_) | Atom::Fresh(_))
    }

    /// The pointer that an address is an offset from.
    pub fn base(&self, address: &Poly) -> Option<AtomId> {
        let mut pointers =
            address.terms().filter(|(monomial, _)| monomial.iter().any(|atom| self[*atom].targets.is_some()));
        match (pointers.next()?, pointers.next()) {
            ((monomial, 1), None) if monomial.len() == 1 => Some(monomial[0]),
            _ => None,
        }
    }

    pub fn cond(&mut self, cond: Cond) -> CondId {
        CondId(self.conds.number(cond))
    }

    pub fn not(&mut self, cond: CondId) -> CondId {
        match &self[cond] {
            Cond::Not(inner) => *inner,
            Cond::AtLeastZero(poly) => self.cond(Cond::AtLeastZero(&-poly + -1)),
            Cond::Always | Cond::Zero(_) | Cond::All(_) => self.cond(Cond::Not(cond)),
        }
    }

    pub fn conjuncts(&self, cond: CondId) -> Vec<CondId> {
        match &self[cond] {
            Cond::Always => Vec::new(),
            Cond::All(parts) => parts.clone(),
            _ => vec![cond],
        }
    }

    /// Keeps the order, since a later part may be safe to evaluate only after an earlier one.
    pub fn all(&mut self, conds: impl IntoIterator<Item = CondId>) -> CondId {
        let mut parts = Vec::new();
        for part in conds.into_iter().flat_map(|cond| self.conjuncts(cond)).collect::<Vec<_>>() {
            if part == CondId::FALSE || parts.contains(&self.not(part)) {
                return CondId::FALSE;
            }
            if !parts.contains(&part) {
                parts.push(part);
            }
        }
        match parts[..] {
            [] => CondId::TRUE,
            [only] => only,
            _ => self.cond(Cond::All(parts)),
        }
    }

    pub fn any(&mut self, conds: impl IntoIterator<Item = CondId>) -> CondId {
        let negated: Vec<_> = conds.into_iter().map(|cond| self.not(cond)).collect();
        let none = self.all(negated);
        self.not(none)
    }

    pub fn extend(&mut self, path: PathId, step: Step) -> PathId {
        PathId(self.paths.number(Some((path, step))))
    }

    pub fn extend_by(&mut self, path: PathId, cond: CondId) -> PathId {
        self.conjuncts(cond).into_iter().fold(path, |path, part| self.extend(path, Step::Holds(part)))
    }

    /// The path, then each shorter one that it starts with.
    pub fn prefixes(&self, path: PathId) -> impl Iterator<Item = PathId> + '_ {
        std::iter::successors(Some(path), |path| {
            self.paths.items[path.0 as usize].map(|(shorter, _)| shorter)
        })
    }

    pub fn steps(&self, path: PathId) -> Vec<Step> {
        let mut steps: Vec<_> = self
            .prefixes(path)
            .filter_map(|it| self.paths.items[it.0 as usize])
            .map(|(_, step)| step)
            .collect();
        steps.reverse();
        steps
    }

    /// Whether the last choice on a path is on nothing but whether memory was allocated, and some was not.
    pub fn follows_failed_allocation(&self, path: PathId) -> bool {
        self.steps(path)
            .last()
            .and_then(|step| step.condition())
            .is_some_and(|cond| self.denies_allocation(cond, true))
    }

    /// Whether the condition, or with `holds` false its opposite, implies that an allocation is null.
    pub fn denies_allocation(&self, cond: CondId, holds: bool) -> bool {
        match &self[cond] {
            Cond::Zero(value) => {
                holds && value.as_atom().is_some_and(|it| matches!(self[it].atom, Atom::Fresh(_)))
            }
            Cond::Not(inner) => self.denies_allocation(*inner, !holds),
            Cond::All(parts) if holds => parts.iter().any(|it| self.denies_allocation(*it, true)),
            Cond::All(parts) => parts.iter().all(|it| self.denies_allocation(*it, false)),
            Cond::Always | Cond::AtLeastZero(_) => false,
        }
    }

    /// The loops that a path is inside, outermost first.
    pub fn levels_of(&self, path: PathId) -> Vec<LevelId> {
        self.steps(path)
            .into_iter()
            .filter_map(|step| if let Step::Enter(level) = step { Some(level) } else { None })
            .collect()
    }

    /// Every condition on a path, the bounds of its loops included.
    pub fn conditions(&self, path: PathId) -> Vec<CondId> {
        let conditions = |step| match step {
            Step::Enter(level) => self[level].bounds.clone(),
            Step::Holds(cond) => vec![cond],
        };
        self.steps(path).into_iter().flat_map(conditions).collect()
    }
}
