//! A compiler may fuse a product with the sum that uses it, and so round once where C rounds twice. Whether it does
//! depends on the code around them, so a rewrite that keeps every operation can still change a result.

mod twins;

use ctree::syntax::{
    any_expr, any_stmt, assigned, assigned_in, declared_in, named_in, operands, same, walk_exprs,
};
use ctree::{
    BinaryOp, CountedLoop, Expr, ExprKind, Function, LoopSite, Node, Program, Stmt, StmtKind, Storage,
    SymbolId, Type, UnaryOp, Unit,
};
use std::collections::BTreeSet;

/// The x86-64 levels that have no such instruction.
const WITHOUT_FMA: [&str; 2] = ["-march=x86-64", "-march=x86-64-v2"];

/// Assumes that an x86-64 compiler fuses only when a flag or an attribute gives it more instructions.
pub fn may_fuse(unit: &Unit, function: &Function) -> bool {
    let adds_instructions = |flag: &String| {
        ["-march=", "-mfma", "-mavx512", "-mcpu="].iter().any(|it| flag.starts_with(it))
            && !WITHOUT_FMA.contains(&flag.as_str())
    };
    let has_instruction = !cfg!(target_arch = "x86_64")
        || unit.flags.iter().any(adds_instructions)
        || unit.symbols[function.symbol].has_attribute("target");
    has_instruction && !is_forbidden(unit)
}

fn is_forbidden(unit: &Unit) -> bool {
    let contraction = unit.flags.iter().rfind(|flag| flag.starts_with("-ffp-contract="));
    contraction.is_some_and(|flag| flag == "-ffp-contract=off")
}

/// Whether the user's flags let the compiler round as it likes.
pub fn is_allowed(unit: &Unit) -> bool {
    let allowing = ["-ffast-math", "-Ofast", "-funsafe-math-optimizations"];
    let forbidding = ["-fno-fast-math", "-fno-unsafe-math-optimizations"];
    let last =
        unit.flags.iter().map(String::as_str).rfind(|it| allowing.contains(it) || forbidding.contains(it));
    last.is_some_and(|flag| allowing.contains(&flag))
}

/// Whether a rewrite of the loop has to keep its multiply-adds as this build fuses them.
pub fn matters(site: &LoopSite) -> bool {
    may_fuse(site.unit, site.function) && !is_allowed(site.unit)
}

/// What new code does to the multiply-adds of a loop.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Change {
    #[default]
    Nothing,
    /// Nothing that it does not test for itself.
    Tested,
    /// They keep their text, in a function that OpenMP makes. Only gcc fuses by the code around.
    Outlined,
    Copied,
}

/// gcc defines this where it can fuse.
pub const MACRO: &str = "__FP_FAST_FMA";

/// For a build that cannot fuse: the preprocessor's tests that keep a later one that can from the new code.
pub fn conditions(program: &Program, loops: &[LoopSite], change: Change) -> Vec<String> {
    let LoopSite { unit, function, .. } = loops[0];
    let is_settled = may_fuse(unit, function) || is_allowed(unit) || is_forbidden(unit);
    if change == Change::Nothing || is_settled {
        return Vec::new();
    }
    let all = Reach::of(program, loops).multiply_adds();
    let macros: &[&str] = match change {
        Change::Outlined if all.iter().any(MultiplyAdd::depends_on_surroundings) => &[MACRO],
        Change::Copied if !all.is_empty() => &[MACRO, "__FMA__"],
        _ if keeps_a_product_in_place(program, &loops[0]) => &[MACRO],
        _ => &[],
    };
    macros.iter().map(|name| format!("!defined {name}")).collect()
}

/// Whether copies of these functions, which keep their text, have a multiply-add that the code around it decides on.
fn copies_may_differ(program: &Program, unit: &Unit, definitions: &[&Stmt]) -> Option<bool> {
    let functions = definitions
        .iter()
        .filter_map(|it| if let StmtKind::Function(own) = &it.kind { Some(&**own) } else { None });
    let parts = Vec::from_iter(functions.clone().map(|it| Part { unit, stmt: &it.body, callee: Some(it) }));
    let is_open = !is_allowed(unit) && !is_forbidden(unit);
    let depends = is_open
        && Reach::from(program, parts).multiply_adds().iter().any(MultiplyAdd::depends_on_surroundings);
    depends.then(|| functions.into_iter().any(|it| may_fuse(unit, it)))
}

pub fn may_round_differently(program: &Program, unit: &Unit, definitions: &[&Stmt]) -> bool {
    copies_may_differ(program, unit, definitions) == Some(true)
}

/// As [`conditions`], for copies of functions.
pub fn conditions_of_copies(program: &Program, unit: &Unit, definitions: &[&Stmt]) -> Option<String> {
    (copies_may_differ(program, unit, definitions) == Some(false)).then(|| format!("!defined {MACRO}"))
}

/// gcc moves a product out of a loop that does not change it, and then does not fuse it. A call that starts threads
/// keeps it inside, for each loop around the site, whether the product is the site's own or stands beside it.
fn keeps_a_product_in_place(program: &Program, site: &LoopSite) -> bool {
    let is_site = |stmt: &Stmt| std::ptr::eq(stmt, site.stmt);
    let has_one = |stmt| {
        let reach = Reach::from(program, vec![Part { unit: site.unit, stmt, callee: None }]);
        let changed = reach.changed_arrays();
        let mut own = reach.multiply_adds().into_iter().filter(|it| it.part.callee.is_none());
        own.any(|it| MultiplyAdd { total: None, ..it }.repeats_in(stmt, &changed))
    };
    site.parent.is_some()
        && any_stmt(Node::Stmt(&site.function.body), |stmt| {
            stmt.as_loop().is_some() && !is_site(stmt) && any_stmt(Node::Stmt(stmt), is_site) && has_one(stmt)
        })
}

/// Whether the compiler may make a floating-point product of the operation itself.
pub fn is_product(unit: &Unit, expr: &Expr) -> bool {
    let is_power_of_two = |divisor: &Expr| match &divisor.bare().kind {
        ExprKind::Integer { value, .. } => value.unsigned_abs().is_power_of_two(),
        ExprKind::Float(text) => {
            text.trim_end_matches(['f', 'F']).parse().ok().is_none_or(|it: f64| it.log2().fract() == 0.0)
        }
        _ => false,
    };
    let is_pow = |symbol| ["pow", "powf"].contains(&unit.symbols[symbol].name.as_str());
    unit.types.is_floating(expr.ty)
        && match &expr.kind {
            ExprKind::Binary(op, _, right) | ExprKind::Assign { op: Some(op), value: right, .. } => {
                *op == BinaryOp::Mul || *op == BinaryOp::Div && is_power_of_two(right)
            }
            ExprKind::Call { callee, .. } => callee.as_name().is_some_and(is_pow),
            _ => false,
        }
}

/// The text that some loops may run: their own, and that of the program's functions that they name.
pub struct Reach<'p> {
    pub parts: Vec<Part<'p>>,
}

#[derive(Clone, Copy)]
pub struct Part<'p> {
    pub unit: &'p Unit,
    pub stmt: &'p Stmt,
    /// `None` for one of the loops.
    pub callee: Option<&'p Function>,
}

/// An addition or subtraction that may be fused with a product, or a complex product.
pub struct MultiplyAdd<'p> {
    pub part: Part<'p>,
    pub expr: &'p Expr,
    /// What it both adds to and assigns. Compilers treat such a chain in their own ways.
    pub total: Option<&'p Expr>,
}

impl MultiplyAdd<'_> {
    /// gcc leaves a product unfused if it vectorizes it apart from its running sum, or moves it out of the loop.
    /// Both depend on what it knows of sizes and pointers, which an outlined loop has lost.
    fn depends_on_surroundings(&self) -> bool {
        // Whether a stored product reaches the sum depends on what the compiler knows of the pointers between them.
        let has_product = operands(self.expr).iter().any(|it| is_product(self.part.unit, it.bare()));
        let is_loaded =
            |it: &&Expr| matches!(it.bare().kind, ExprKind::Index { .. } | ExprKind::Member { .. });
        let mut depends = self.total.as_ref().is_some_and(is_loaded) && !has_product
            || operands(self.expr).iter().any(|it| twins::has_unfused_twin(self.part, it.bare()));
        Node::Stmt(self.part.stmt).walk(&mut |node| match node {
            Node::Stmt(stmt)
                if stmt.as_loop().is_some() && any_expr(node, |it| std::ptr::eq(it, self.expr)) =>
            {
                depends |= self.repeats_in(stmt, &BTreeSet::new())
            }
            _ => {}
        });
        depends
    }

    /// Any loop around it counts, since a compiler may unroll those inside that.
    fn repeats_in(&self, stmt: &Stmt, changed_arrays: &BTreeSet<&str>) -> bool {
        let unit = self.part.unit;
        let mut inner = BTreeSet::new();
        Node::Stmt(stmt).walk(&mut |node| match node {
            Node::Stmt(other) if !std::ptr::eq(other, stmt) => {
                inner.extend(other.as_loop().and_then(CountedLoop::of).map(|it| it.index))
            }
            _ => {}
        });
        let declared = declared_in(Node::Stmt(stmt));
        let mut changing = &assigned_in(unit, Node::Stmt(stmt)) | &declared;
        changing.retain(|it| unit.types.is_scalar(unit.symbols[*it].ty) && !inner.contains(it));
        let changes =
            |it: &SymbolId| changing.contains(it) || changed_arrays.contains(&*unit.symbols[*it].name);
        let is_invariant = |expr: &Expr| !named_in(Node::Expr(expr)).iter().any(changes);
        let is_one_place =
            |target: &Expr| target.as_name().map_or(is_invariant(target), |it| !declared.contains(&it));
        let is_load = |expr: &Expr| {
            matches!(
                expr.kind,
                ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Unary(UnaryOp::Deref, _)
            ) || expr.as_name().is_some_and(|it| unit.symbols[it].storage() == Some(Storage::Static))
        };
        let may_move = |operand: &&Expr| {
            is_product(unit, operand.bare())
                && is_invariant(operand)
                && any_expr(Node::Expr(operand), is_load)
        };
        self.total.is_some_and(is_one_place) || operands(self.expr).iter().any(may_move)
    }
}

impl<'p> Reach<'p> {
    pub fn of(program: &'p Program, loops: &[LoopSite<'p>]) -> Reach<'p> {
        let parts = loops.iter().map(|it| Part { unit: it.unit, stmt: it.stmt, callee: None });
        Reach::from(program, parts.collect())
    }

    fn from(program: &'p Program, mut parts: Vec<Part<'p>>) -> Reach<'p> {
        let mut done = 0;
        while let Some(&Part { unit, stmt, .. }) = parts.get(done) {
            done += 1;
            for symbol in named_in(Node::Stmt(stmt)).into_iter().map(|it| &unit.symbols[it]) {
                if symbol.kind != ctree::SymbolKind::Function {
                    continue;
                }
                let definition = |unit: &'p Unit| {
                    let function = unit
                        .functions()
                        .into_iter()
                        .find(|it| unit.symbols[it.symbol].name == symbol.name)?;
                    Some(Part { unit, stmt: &function.body, callee: Some(function) })
                };
                let found = definition(unit).or_else(|| program.units.iter().find_map(definition));
                parts.extend(
                    found.filter(|new| !parts.iter().any(|known| std::ptr::eq(known.stmt, new.stmt))),
                );
            }
        }
        Reach { parts }
    }

    pub fn multiply_adds(&self) -> Vec<MultiplyAdd<'p>> {
        let stored = self.stored_products();
        let mut found = Vec::new();
        for &part in &self.parts {
            let mut targets = Vec::new();
            walk_exprs(Node::Stmt(part.stmt), &mut |expr| {
                if let ExprKind::Assign { target, value, .. } = &expr.kind {
                    targets.push((value.bare(), &**target));
                }
                let (operands, target) = match &expr.kind {
                    ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, right) => (
                        [&**left, &**right],
                        targets.iter().rfind(|it| std::ptr::eq(it.0, expr)).map(|it| it.1),
                    ),
                    ExprKind::Assign { op: Some(BinaryOp::Add | BinaryOp::Sub), target, value } => {
                        ([&**target, &**value], Some(&**target))
                    }
                    _ if is_product(part.unit, expr)
                        && matches!(part.unit.types.resolve(expr.ty), Type::Complex(_)) =>
                    {
                        return found.push(MultiplyAdd { part, expr, total: None });
                    }
                    _ => return,
                };
                let is_target = |operand: &Expr| target.is_some_and(|it| same(it.bare(), operand.bare()));
                // A product that stays in memory has a use that cannot be fused, unless the sum overwrites it.
                let holds_product = |operand: &Expr| {
                    (operand.as_name().is_some() || is_target(operand))
                        && stored.iter().any(|it| it.is(operand))
                };
                if part.unit.types.is_floating(expr.ty)
                    && operands.iter().any(|it| self.may_be_product(part, it, &holds_product))
                {
                    found.push(MultiplyAdd {
                        part,
                        expr,
                        total: target.filter(|_| operands.into_iter().any(is_target)),
                    });
                }
            });
        }
        found
    }

    /// The names through which memory is written, or is handed to a callee.
    fn changed_arrays(&self) -> BTreeSet<&'p str> {
        let mut names = BTreeSet::new();
        for &Part { unit, stmt, .. } in &self.parts {
            walk_exprs(Node::Stmt(stmt), &mut |expr| {
                let mut places = Vec::from_iter(assigned(expr).filter(|it| it.as_name().is_none()));
                if matches!(expr.kind, ExprKind::Call { .. }) {
                    places.extend(operands(expr).into_iter().filter(|it| unit.types.is_pointer(it.ty)));
                }
                let named =
                    places.into_iter().flat_map(|it| named_in(Node::Expr(it))).map(|it| &unit.symbols[it]);
                names.extend(
                    named.filter(|it| unit.types.pointee(it.ty).is_some()).map(|it| it.name.as_str()),
                );
            });
        }
        names
    }

    /// Whether a callee has a product, which it may return.
    pub fn callees_multiply(&self) -> bool {
        let multiplies = |part: &Part| any_expr(Node::Stmt(part.stmt), |it| is_product(part.unit, it));
        self.parts.iter().any(|part| part.callee.is_some() && multiplies(part))
    }

    fn may_be_product(&self, part: Part, value: &Expr, holds_product: &dyn Fn(&Expr) -> bool) -> bool {
        let value = value.bare();
        let inner = |it| self.may_be_product(part, it, holds_product);
        let is_parameter =
            |function: &Function| function.parameters.iter().any(|it| Some(it.symbol) == value.as_name());
        part.unit.types.is_floating(value.ty)
            && match &value.kind {
                _ if is_product(part.unit, value) => true,
                ExprKind::Unary(UnaryOp::Negate | UnaryOp::Plus, operand)
                | ExprKind::Cast { operand, .. }
                | ExprKind::Assign { op: None, value: operand, .. }
                | ExprKind::Binary(BinaryOp::Comma, _, operand) => inner(operand),
                ExprKind::Conditional { then, otherwise, .. } => {
                    then.iter().chain([otherwise]).any(|it| inner(it))
                }
                ExprKind::Call { .. } => self.callees_multiply(),
                ExprKind::Statements(_) => true,
                _ => holds_product(value) || part.callee.is_some_and(is_parameter),
            }
    }

    /// What is given a product, or a copy of a variable that is.
    fn stored_products(&self) -> Vec<Store<'p>> {
        let mut stores = Vec::new();
        for &part in &self.parts {
            Node::Stmt(part.stmt).walk(&mut |node| match node {
                Node::Expr(expr @ Expr { kind: ExprKind::Assign { target, .. }, .. }) => {
                    stores.push((part, Store::Lvalue(target), expr));
                }
                Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) => {
                    for it in &declaration.declarators {
                        stores.extend(
                            it.initializer.iter().map(|value| (part, Store::Declared(it.symbol), value)),
                        );
                    }
                }
                _ => {}
            });
        }
        let mut stored = Vec::<Store>::new();
        loop {
            let holds_product =
                |value: &Expr| value.as_name().is_some() && stored.iter().any(|it| it.is(value));
            let (new, rest): (Vec<_>, Vec<_>) = stores
                .into_iter()
                .partition(|(part, _, value)| self.may_be_product(*part, value, &holds_product));
            if new.is_empty() {
                return stored;
            }
            stored.extend(new.into_iter().map(|(_, store, _)| store));
            stores = rest;
        }
    }
}

#[derive(Clone, Copy)]
enum Store<'p> {
    Lvalue(&'p Expr),
    Declared(SymbolId),
}

impl Store<'_> {
    /// Elements of one array are not told apart, since each nest may have its own indices.
    fn is(self, lvalue: &Expr) -> bool {
        fn base(lvalue: &Expr) -> &Expr {
            match &lvalue.bare().kind {
                ExprKind::Index { base: inner, .. } => base(inner),
                _ => lvalue.bare(),
            }
        }
        match self {
            Store::Lvalue(target) => same(base(target), base(lvalue)),
            Store::Declared(symbol) => lvalue.as_name() == Some(symbol),
        }
    }
}
