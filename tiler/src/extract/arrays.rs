//! Makes sure that different arrays are different memory, and that a written one has affine subscripts.

use super::{Extractor, Refusal};
use crate::code::element;
use crate::nest::{Access, Expansion, Extent, Scratch, Statement, names};
use crate::poly::{Poly, Var};
use analysis::memory::Region;
use ctree::syntax::any_expr;
use ctree::{Expr, ExprKind, Node, Storage, SymbolId, Type, print};
use std::collections::BTreeSet;

#[derive(Default)]
pub(super) struct Array {
    name: String,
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

    pub fn new(
        extractor: &Extractor,
        base: &Expr,
        lvalue: &Expr,
        is_pointer: bool,
        is_spread: bool,
    ) -> Array {
        let (unit, types, memory) = (extractor.unit, &extractor.unit.types, extractor.memory);
        let mut symbols = Vec::new();
        ctree::Node::Expr(base).walk(&mut |node| symbols.extend(ctree::syntax::named_by(node)));
        let is_typed = matches!(
            types.resolve(lvalue.ty),
            Type::Integer { bytes: 2.., .. } | Type::Float { .. } | Type::Pointer { .. }
        );
        let kind = types.size_of(lvalue.ty).filter(|_| is_typed && !unit.has_flag("-fno-strict-aliasing"));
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
            kinds: [kind.map(|size| (size, types.is_floating(lvalue.ty)))].into(),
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

    pub fn absorb(&mut self, other: Array) {
        self.base = self.base.take().and(other.base);
        self.regions.extend(other.regions);
        self.kinds.extend(other.kinds);
    }
}

impl Extractor<'_, '_> {
    fn accesses_of(&self, array: usize) -> impl Iterator<Item = &Access> {
        self.nest.statements.iter().flat_map(|it| &it.accesses).filter(move |it| it.array == array)
    }

    pub(super) fn separate_arrays(&mut self) -> Result<(), Refusal> {
        let written: Vec<usize> =
            (0..self.arrays.len()).filter(|it| self.accesses_of(*it).any(|it| it.is_write)).collect();
        for &array in &written {
            let own = &self.arrays[array];
            let meets =
                |other: &Region| own.regions.iter().any(|it| self.memory.may_overlap(it, other, |_| true));
            if own.must_not_change || self.unchanging.iter().any(meets) {
                return Err(format!(
                    "it writes `{}`, which a bound, a pointer or a callee may depend on",
                    own.name
                ));
            }
            let mut overlapping = Vec::new();
            for (number, other) in self
                .arrays
                .iter()
                .enumerate()
                .filter(|(it, _)| *it != array && !(*it < array && written.contains(it)))
            {
                let has_other_type = own.kinds.is_disjoint(&other.kinds)
                    && !own.kinds.contains(&None)
                    && !other.kinds.contains(&None);
                if !(has_other_type || own.is_restrict && other.is_restrict)
                    && other.regions.iter().any(meets)
                {
                    overlapping.push(number);
                }
            }
            for other in overlapping {
                let extents = self.extent(array).zip(self.extent(other));
                let (first, second) = extents.ok_or_else(|| {
                    format!("`{}` may overlap `{}`", self.arrays[array].name, self.arrays[other].name)
                })?;
                self.nest.apart.extend(
                    first
                        .iter()
                        .flat_map(|first| second.iter().map(|second| [first.clone(), second.clone()])),
                );
            }
        }
        self.nest.scratch = (0..self.arrays.len()).filter_map(|array| self.scratch(array)).collect();
        if let Some(lost) =
            self.declared.keys().find(|it| self.nest.scratch.iter().all(|own| own.symbol != **it))
        {
            return Err(format!(
                "the part of `{}` that it uses cannot be told",
                self.unit.symbols[*lost].name
            ));
        }
        written.into_iter().try_for_each(|array| self.unflatten(array))
    }

    /// The array, if the iterations of some loop all use the same part of it.
    fn scratch(&mut self, array: usize) -> Option<Scratch> {
        let (&[symbol], types) = (&self.arrays[array].symbols[..], &self.unit.types) else { return None };
        let (declared, variable) = (self.declared.get(&symbol).cloned(), &self.unit.symbols[symbol]);
        let is_measured =
            |it: &Expr| matches!(it.kind, ExprKind::SizeOf { .. }) && names(Node::Expr(it), symbol);
        let is_user =
            |at: &usize| self.arrays[*at].symbols.contains(&symbol) && self.accesses_of(*at).next().is_some();
        let is_only_use = (0..self.arrays.len()).filter(is_user).count() == 1
            && !self.region.iter().any(|it| any_expr(Node::Stmt(it.stmt), is_measured));
        let has_base =
            declared.is_some() || self.arrays[array].base.as_ref().is_some_and(|it| it.as_name().is_some());
        (is_only_use && has_base && self.accesses_of(array).any(|it| it.is_write)).then_some(())?;
        let element = match types.resolve(variable.ty) {
            Type::Array { element: inner, .. } | Type::Pointer { target: inner, .. } => {
                element(types, *inner)?
            }
            _ => return None,
        };
        let users: Vec<&Statement> =
            self.nest.statements.iter().filter(|it| it.accesses.iter().any(|it| it.array == array)).collect();
        let reuses = |(depth, index): &(usize, usize)| {
            users.iter().all(|it| it.loops.get(*depth) == Some(index))
                && users.iter().any(|it| it.loops.len() > depth + 1)
                && !self
                    .accesses_of(array)
                    .flat_map(|it| it.subscripts.iter().flatten())
                    .any(|it| it.uses(*index))
        };
        let around = users[0].loops.iter().copied().enumerate().take_while(reuses).map(|(_, index)| index);
        let loops = Some(declared.clone().unwrap_or_else(|| around.collect())).filter(|it| !it.is_empty())?;
        let ranges = self.ranges(array)?;
        // One range has to hold the others, which the guard checks.
        let last =
            ranges.iter().map(|it| &it.1).max_by_key(|it| (it.as_constant().is_none(), it.as_constant()))?;
        let least =
            ranges.iter().flat_map(|(first, end)| [first.clone(), last.clone() - end.clone()]).collect();
        let copy =
            Expansion { name: self.names.fresh(&variable.name), element, count: last.clone() + 1.into() };
        Some(Scratch { array, symbol, loops, copy, least, is_declared: declared.is_some() })
    }

    fn extent(&mut self, array: usize) -> Option<Vec<Extent>> {
        let base = self.arrays[array].base.clone()?;
        Some(
            self.ranges(array)?
                .into_iter()
                .map(|(first, last)| Extent { base: base.clone(), first, last })
                .collect(),
        )
    }

    /// Ranges of the first subscript that cover all the accesses.
    fn ranges(&mut self, array: usize) -> Option<Vec<(Poly, Poly)>> {
        let subscripts: BTreeSet<Poly> =
            self.accesses_of(array).map(|it| it.subscripts.first()?.clone()).collect::<Option<_>>()?;
        let mut ranges: Vec<(Poly, Poly)> = Vec::new();
        for subscript in subscripts {
            let (first, last) = (self.nest.bound(&subscript, -1)?, self.nest.bound(&subscript, 1)?);
            self.assume(subscript - first.clone()).ok()?;
            let offsets = |known: &(Poly, Poly)| {
                (first.clone() - known.0.clone())
                    .as_constant()
                    .zip((last.clone() - known.1.clone()).as_constant())
            };
            match ranges.iter_mut().find_map(|known| Some((offsets(known)?, known))) {
                Some(((below, above), known)) => {
                    *known = (known.0.clone() + below.min(0).into(), known.1.clone() + above.max(0).into())
                }
                None => ranges.push((first, last)),
            }
        }
        Some(ranges)
    }

    /// `a[i * n + j]` becomes `a[i][j]`, on the assumption that `0 <= j < n`.
    fn unflatten(&mut self, array: usize) -> Result<(), Refusal> {
        let refusal = format!("a subscript of `{}` is not affine", self.arrays[array].name);
        let mut strides = BTreeSet::from([Vec::new()]);
        for (position, subscript) in self.accesses_of(array).flat_map(|it| it.subscripts.iter().enumerate()) {
            let subscript =
                subscript.as_ref().filter(|it| position == 0 || it.is_affine()).ok_or(&refusal)?;
            for (product, _) in subscript.terms() {
                match product {
                    [.., Var::Index(_), _] => return Err(refusal),
                    [sizes @ .., Var::Index(_)] => _ = strides.insert(sizes.to_vec()),
                    _ => {}
                }
            }
        }
        let mut strides: Vec<Vec<Var>> = strides.into_iter().collect();
        strides.sort_by_key(Vec::len);
        let lengths: Vec<Vec<Var>> = strides
            .windows(2)
            .map(|pair| quotient(&pair[1], &pair[0]))
            .collect::<Option<_>>()
            .ok_or(&refusal)?;
        let mut needed = Vec::new();
        for access in
            self.nest.statements.iter_mut().flat_map(|it| &mut it.accesses).filter(|it| it.array == array)
        {
            let Some(Some(flat)) = access.subscripts.first() else { continue };
            let mut parts = vec![Poly::default(); strides.len()];
            for (product, coefficient) in flat.terms() {
                let (at, rest) = strides
                    .iter()
                    .enumerate()
                    .rev()
                    .find_map(|(at, stride)| Some((at, quotient(product, stride)?)))
                    .ok_or(&refusal)?;
                parts[at] = parts[at].clone() + Poly::term(rest, coefficient);
            }
            parts.iter().all(Poly::is_affine).then_some(()).ok_or(&refusal)?;
            for (at, length) in lengths.iter().enumerate() {
                // `i * n + n - 1 - j` counts from the end of the row.
                let length = Poly::term(length.clone(), 1);
                let counts_back =
                    parts[at].terms().all(|(_, coefficient)| coefficient < 0) && parts[at] != Poly::default();
                if counts_back && length.is_affine() {
                    (parts[at], parts[at + 1]) =
                        (parts[at].clone() + length.clone(), parts[at + 1].clone() - 1.into());
                }
                needed.extend([parts[at].clone(), length - 1.into() - parts[at].clone()]);
            }
            access.subscripts.splice(..1, parts.into_iter().rev().map(Some));
        }
        needed.into_iter().try_for_each(|poly| self.assume(poly))
    }
}

fn quotient(product: &[Var], divisor: &[Var]) -> Option<Vec<Var>> {
    divisor.iter().try_fold(product.to_vec(), |mut rest, var| {
        rest.remove(rest.iter().position(|it| it == var)?);
        Some(rest)
    })
}
