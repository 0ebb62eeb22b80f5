//! Makes sure that different arrays are different memory, and that a written one has affine subscripts.

use super::Extractor;
use crate::code::element;
use crate::indices::{OverIndices, Poly};
use crate::nest::{Access, Expansion, Reach, Scratch, Statement, names};
use crate::unsupported;
use analysis::memory::Region;
use ctree::Refusal;
use ctree::syntax::any_expr;
use ctree::{Expr, ExprKind, Node, Storage, SymbolId, Type, print};
use std::collections::BTreeSet;

#[derive(Default)]
pub(super) struct Array {
    pub name: String,
    /// The variables that the name means.
    symbols: Vec<SymbolId>,
    is_pointer: bool,
    /// For a check at run time, if it is one piece of memory whose address is known on entry.
    base: Option<Expr>,
    regions: BTreeSet<Region>,
    /// Its elements' types, by size and by whether they are floating. `None` may alias anything.
    kinds: BTreeSet<Option<(u64, bool)>>,
    is_restrict: bool,
    pub must_not_change: bool,
}

impl Array {
    pub fn own(name: &str) -> Array {
        Array { name: name.to_owned(), ..Array::default() }
    }

    /// The array that an access to `lvalue`, from `base`, is to.
    pub fn new(
        extractor: &Extractor,
        base: &Expr,
        lvalue: &Expr,
        is_pointer: bool,
        is_spread: bool,
    ) -> Array {
        let Extractor { unit, memory, .. } = extractor;
        let types = &unit.types;
        let mut symbols = Vec::new();
        ctree::Node::Expr(base).walk(&mut |node| symbols.extend(ctree::syntax::named_by(node)));
        let is_typed = matches!(
            types.resolve(lvalue.ty),
            Type::Integer { bytes: 2.., .. } | Type::Float { .. } | Type::Pointer { .. }
        );
        let is_strict = is_typed && !unit.has_flag("-fno-strict-aliasing");
        let size = if is_strict { types.size_of(lvalue.ty) } else { None };
        let variable = base
            .as_name()
            .map(|it| (&unit.symbols[it], memory.describe(memory.object(extractor.site.unit_index, it))));
        let is_parameter =
            extractor.site.function.parameters.iter().any(|it| Some(it.symbol) == base.as_name());
        let is_declared = symbols.iter().any(|it| extractor.declared.contains_key(it));
        let has_extent = !is_spread
            && !is_declared
            && (is_pointer || types.is_array(base.ty))
            && extractor.is_known_on_entry(base);
        Array {
            name: print::expr(unit, base),
            symbols,
            is_pointer,
            base: has_extent.then(|| base.clone()),
            regions: [memory.region(extractor.site.unit_index, lvalue)].into(),
            kinds: [size.map(|size| (size, types.is_floating(lvalue.ty)))].into(),
            is_restrict: is_pointer
                && !is_spread
                && is_parameter
                && variable.is_some_and(|(it, _)| types.qualifiers(it.ty).restrict),
            must_not_change: variable.is_some_and(|(symbol, object)| {
                !is_pointer && (symbol.storage() == Some(Storage::Thread) || object.irregular)
            }),
        }
    }

    pub fn is_same(&self, other: &Array) -> bool {
        (&self.name, &self.symbols, self.is_pointer) == (&other.name, &other.symbols, other.is_pointer)
    }

    /// Whether C's rules on types or on `restrict` keep the two apart.
    fn cannot_alias(&self, other: &Array) -> bool {
        let has_other_type = self.kinds.is_disjoint(&other.kinds)
            && !self.kinds.contains(&None)
            && !other.kinds.contains(&None);
        has_other_type || self.is_restrict && other.is_restrict
    }

    pub fn absorb(&mut self, other: Array) {
        self.base = self.base.take().and(other.base);
        self.regions.extend(other.regions);
        self.kinds.extend(other.kinds);
    }
}

impl Extractor<'_, '_> {
    pub(super) fn accesses_of(&self, array: usize) -> impl Iterator<Item = &Access> {
        self.nest.statements.iter().flat_map(|it| &it.accesses).filter(move |it| it.array == array)
    }

    pub(super) fn separate_arrays(&mut self) -> Result<(), Refusal> {
        let written: Vec<usize> =
            (0..self.arrays.len()).filter(|it| self.accesses_of(*it).any(|it| it.is_write)).collect();
        for &array in &written {
            let own = &self.arrays[array];
            if own.must_not_change || self.unchanging.iter().any(|it| self.may_overlap(own, it)) {
                return Err(unsupported(format!(
                    "it writes `{}`, which a bound, a pointer or a callee may depend on",
                    own.name
                )));
            }
            for other in 0..self.arrays.len() {
                let is_done = other == array || other < array && written.contains(&other);
                if !is_done {
                    self.keep_apart(array, other)?;
                }
            }
        }
        self.nest.scratch = (0..self.arrays.len()).filter_map(|array| self.scratch(array)).collect();
        if let Some(lost) =
            self.declared.keys().find(|it| self.nest.scratch.iter().all(|own| own.symbol != **it))
        {
            return Err(unsupported(format!(
                "the part of `{}` that it uses cannot be told",
                self.unit.symbols[*lost].name
            )));
        }
        for array in written {
            self.delinearize(array)?;
        }
        Ok(())
    }

    fn may_overlap(&self, array: &Array, region: &Region) -> bool {
        array.regions.iter().any(|it| self.memory.may_overlap(it, region, |_| true))
    }

    /// Has the guard check that two arrays do not overlap, unless that is known.
    fn keep_apart(&mut self, array: usize, other: usize) -> Result<(), Refusal> {
        let [first, second] = [array, other].map(|it| &self.arrays[it]);
        if first.cannot_alias(second) || !second.regions.iter().any(|it| self.may_overlap(first, it)) {
            return Ok(());
        }
        let (Some(firsts), Some(seconds)) = (self.extent(array), self.extent(other)) else {
            return Err(unsupported(format!(
                "`{}` may overlap `{}`",
                self.arrays[array].name, self.arrays[other].name
            )));
        };
        for first in &firsts {
            self.nest.apart.extend(seconds.iter().map(|second| [first.clone(), second.clone()]));
        }
        Ok(())
    }

    /// The loops around all the array's accesses, as far as each has an inner loop and no subscript has its index.
    fn reusing_loops(&self, array: usize) -> Vec<usize> {
        let users: Vec<&Statement> =
            self.nest.statements.iter().filter(|it| it.accesses.iter().any(|it| it.array == array)).collect();
        let Some(first) = users.first() else { return Vec::new() };
        let subscripts = || self.accesses_of(array).flat_map(|it| it.subscripts.iter().flatten());
        let reuses = |(depth, index): &(usize, usize)| {
            users.iter().all(|it| it.loops.get(*depth) == Some(index))
                && users.iter().any(|it| it.loops.len() > depth + 1)
                && !subscripts().any(|it| it.uses(*index))
        };
        first.loops.iter().copied().enumerate().take_while(reuses).map(|(_, index)| index).collect()
    }

    /// The array, if the iterations of some loop all use the same part of it.
    fn scratch(&mut self, array: usize) -> Option<Scratch> {
        let [symbol] = self.arrays[array].symbols[..] else { return None };
        let types = &self.unit.types;
        let declared = self.declared.get(&symbol).cloned();
        let variable = &self.unit.symbols[symbol];
        let is_measured =
            |it: &Expr| matches!(it.kind, ExprKind::SizeOf { .. }) && names(Node::Expr(it), symbol);
        let is_user =
            |at: &usize| self.arrays[*at].symbols.contains(&symbol) && self.accesses_of(*at).next().is_some();
        let is_only_use = (0..self.arrays.len()).filter(is_user).count() == 1
            && !self.region.iter().any(|it| any_expr(Node::Stmt(it.stmt), is_measured));
        let has_base =
            declared.is_some() || self.arrays[array].base.as_ref().is_some_and(|it| it.as_name().is_some());
        if !is_only_use || !has_base || !self.accesses_of(array).any(|it| it.is_write) {
            return None;
        }
        let element = match types.resolve(variable.ty) {
            Type::Array { element: inner, .. } | Type::Pointer { target: inner, .. } => {
                element(types, *inner)?
            }
            _ => return None,
        };
        let loops = declared.clone().unwrap_or_else(|| self.reusing_loops(array));
        if loops.is_empty() {
            return None;
        }
        let ranges = self.ranges(array)?;
        // One range has to hold the others, which the guard checks.
        let last =
            ranges.iter().map(|it| &it.1).max_by_key(|it| (it.as_constant().is_none(), it.as_constant()))?;
        let least = ranges.iter().flat_map(|(first, end)| [first.clone(), last - end]).collect();
        let copy = Expansion { name: self.names.fresh(&variable.name), element, count: last + 1 };
        Some(Scratch { array, symbol, loops, copy, least, is_declared: declared.is_some() })
    }

    fn extent(&mut self, array: usize) -> Option<Vec<Reach>> {
        let base = self.arrays[array].base.clone()?;
        Some(
            self.ranges(array)?
                .into_iter()
                .map(|(first, last)| Reach { base: base.clone(), first, last })
                .collect(),
        )
    }

    /// Ranges of the first subscript that cover all the accesses.
    fn ranges(&mut self, array: usize) -> Option<Vec<(Poly, Poly)>> {
        let subscripts: BTreeSet<Poly> =
            self.accesses_of(array).map(|it| it.subscripts.first()?.clone()).collect::<Option<_>>()?;
        let mut ranges: Vec<(Poly, Poly)> = Vec::new();
        for subscript in subscripts {
            let first = self.nest.bound(&subscript, -1)?;
            let last = self.nest.bound(&subscript, 1)?;
            self.assume(subscript - &first).ok()?;
            let offsets = |known: &(Poly, Poly)| {
                (&first - &known.0).as_constant().zip((&last - &known.1).as_constant())
            };
            match ranges.iter_mut().find_map(|known| Some((offsets(known)?, known))) {
                Some(((below, above), known)) => *known = (&known.0 + below.min(0), &known.1 + above.max(0)),
                None => ranges.push((first, last)),
            }
        }
        Some(ranges)
    }
}
