//! Copies that do not go on the stack: large arrays, buffers behind pointers, and variables that
//! callees use by name.
//!
//! The first two get a slice of a pool each. The pool is reserved before the loop, so that the original
//! loop can run if there is no memory for it.

use crate::LOOPS;
use crate::copies::{Copier, chosen, is_better};
use crate::draft::Numbering;
use ctree::build::{self, word};
use ctree::facts::{CopyOut, Extent, Extremum, Privatization, Role, Subject};
use ctree::{BinaryOp, Expr, ExprKind, Node, SizeOperand, Stmt, StmtKind, SymbolId, Type, TypeId, UnaryOp};
use rewrite::Emitter;
use rewrite::openmp::{self, Sharing};

/// The original and one thread's copy, as `void *` to their first bytes.
struct Memory {
    original: Expr,
    own: Expr,
    bytes: Expr,
    element: TypeId,
}

/// The value that leaves every other unchanged.
pub fn identity(code: &Emitter, role: &Role, ty: TypeId) -> Expr {
    let negated = |value| build::unary(UnaryOp::Negate, value);
    let rule = match *role {
        Role::Extremum { rule } => rule,
        Role::Reduction { operator: BinaryOp::Mul | BinaryOp::And } => return word(1),
        Role::Reduction { operator: BinaryOp::BitAnd } => {
            return build::cast(&code.arithmetic_name(ty).unwrap_or_default(), negated(word(1)));
        }
        _ => return word(0),
    };
    match *code.unit.types.resolve(ty) {
        Type::Integer { bytes, signed, .. } => {
            let largest = u64::MAX >> (64 - 8 * bytes.clamp(1, 8) + u32::from(signed));
            match (rule.is_minimum(), signed) {
                (true, _) => word([largest.to_string().as_str(), if signed { "" } else { "U" }].concat()),
                (false, true) => build::binary(BinaryOp::Sub, negated(word(largest)), word(1)),
                (false, false) => word(0),
            }
        }
        _ if rule.takes_nan() || matches!(rule, Extremum::Fmin | Extremum::Fmax) => LOOPS.untyped("nan", &[]),
        _ if rule.is_minimum() => LOOPS.untyped("infinity", &[]),
        _ => negated(LOOPS.untyped("infinity", &[])),
    }
}

/// What the body uses in place of the original.
struct Pointer {
    value: Expr,
    is_per_iteration: bool,
}

pub fn add(copier: &mut Copier, copy: &Privatization) {
    match &copy.subject {
        Subject::Static { symbol, .. } => {
            copier.draft.remarks.push(format!("a thread-private {}", copy.name));
            if let Some(symbol) = *symbol {
                copier.draft.unlisted.push(copier.code.name(symbol).to_owned());
                let memory = variable(copier.code, symbol);
                thread_private(copier, copy, memory, symbol);
            }
        }
        Subject::Named { symbol } => {
            let Memory { original, bytes, element, .. } = variable(copier.code, *symbol);
            let pointer = pooled(copier, copy, original, bytes, element);
            stand_in_for_variable(copier, *symbol, pointer);
        }
        Subject::Buffer { extent } => buffer(copier, copy, extent),
        Subject::Location { .. } | Subject::Scattered {} => {}
    }
}

/// The whole of a variable, as the thread that names it sees it.
fn variable(code: &Emitter, symbol: SymbolId) -> Memory {
    let address = build::unary(UnaryOp::AddressOf, word(code.name(symbol)));
    Memory {
        original: address.clone(),
        own: address,
        bytes: LOOPS.untyped("size_of", &[("name", code.name(symbol).into())]),
        element: code.unit.types.innermost_element(code.unit.symbols[symbol].ty),
    }
}

fn declare_pointer(copier: &mut Copier, ty: &str, name: &str, pointer: Pointer) {
    let place = if pointer.is_per_iteration { &mut copier.draft.each } else { &mut copier.draft.locals };
    place.push(build::define_as(ty, name, pointer.value));
}

fn buffer(copier: &mut Copier, copy: &Privatization, Extent { base, start, end, .. }: &Extent) {
    let shifted = |pointer: Expr, sign: &str, offset: Expr| {
        LOOPS.untyped(
            "shifted",
            &[("pointer", pointer.into()), ("sign", sign.into()), ("offset", offset.into())],
        )
    };
    let types = &copier.code.unit.types;
    let element = types.innermost_element(types.pointee(base.ty).unwrap_or(base.ty));
    let pointer = if matches!(start.kind, ExprKind::Integer { value: 0, .. }) {
        pooled(copier, copy, base.clone(), end.clone(), element)
    } else {
        let offset = copier.code.fresh("start");
        copier.draft.before.push(build::define_as("long", &offset, start.clone()));
        copier.draft.clauses.add(Sharing::Shared, &offset);
        let bytes = build::binary(BinaryOp::Sub, end.clone(), start.clone());
        let slice = pooled(copier, copy, shifted(base.clone(), "+", start.clone()), bytes, element);
        Pointer { value: shifted(slice.value, "-", word(offset)), ..slice }
    };
    let name = match base.as_name() {
        Some(symbol) => copier.code.name(symbol).to_owned(),
        None => {
            let name = copier.code.fresh(&copy.name);
            copier.rename(&copy.sites, &word(&name));
            name
        }
    };
    let ty = copier.code.type_name(base.ty, base);
    declare_pointer(copier, &ty, &name, pointer);
}

/// Gives each thread a slice of a pool, and fills or merges that as the copy's role asks.
fn pooled(
    copier: &mut Copier,
    copy: &Privatization,
    original: Expr,
    bytes: Expr,
    element: TypeId,
) -> Pointer {
    let Copier { code, draft, .. } = copier;
    let [pool, size, shared, own] =
        ["pool", "bytes", "original", "own"].map(|part| code.fresh(&[&copy.name, part].join("_")));
    let holes = [("pool", (&pool).into()), code.helpers.hole("reserve"), ("bytes", bytes.clone().into())];
    draft.outer.push(LOOPS.stmt("reserve", &holes));
    draft.reservations.push(LOOPS.untyped("reserved", &holes));
    draft.releases.push(LOOPS.stmt("release", &holes));
    draft.before.push(build::define_as("long", &size, bytes));
    draft.remarks.push(format!("copies of {} on the heap", copy.name));
    draft.clauses.add(Sharing::Shared, &pool);
    draft.clauses.add(Sharing::Shared, &size);
    let slice = build::call(&code.helpers.name("slice"), word(pool), word(&size));
    if copy.role == Role::SCRATCH {
        return Pointer { value: slice, is_per_iteration: false };
    }
    draft.before.push(build::define_as("void *", &shared, original));
    draft.clauses.add(Sharing::Shared, &shared);
    let memory = Memory { original: word(&shared), own: word(&own), bytes: word(size), element };
    if copy.role == (Role::Recomputed {}) {
        draft.locals.push(build::define_as("void *", &own, slice));
        return private(copier, memory, true, CopyOut::Nothing);
    }
    if let Role::Private { copy_in, copy_out } = copy.role {
        draft.locals.push(build::define_as("void *", &own, slice));
        return private(copier, memory, copy_in, copy_out);
    }
    // The first thread works on the original, which the others touch only after it is done.
    let holes = [code.helpers.hole("thread"), ("own", slice.into()), ("original", shared.into())];
    draft.locals.push(build::define_as("void *", &own, LOOPS.untyped("unless_first", &holes)));
    reduce(copier, copy, &memory);
    Pointer { value: memory.own, is_per_iteration: false }
}

fn private(
    Copier { code, draft, .. }: &mut Copier,
    memory: Memory,
    copy_in: bool,
    copy_out: CopyOut,
) -> Pointer {
    if copy_in {
        let holes = [
            ("to", memory.own.clone().into()),
            ("from", memory.original.clone().into()),
            ("bytes", memory.bytes.into()),
        ];
        draft.starts.push(LOOPS.stmt("copy", &holes));
    }
    if copy_out == CopyOut::Nothing {
        return Pointer { value: memory.own, is_per_iteration: false };
    }
    // The last iteration works on the original, so nothing needs to be copied back.
    if copy_in {
        draft.starts.push(openmp::barrier());
    }
    let Numbering { number, trips } = draft.numbering(code);
    let holes = [
        ("number", number.into()),
        ("trips", trips.into()),
        ("own", memory.own.into()),
        ("original", memory.original.into()),
    ];
    Pointer { value: LOOPS.untyped("unless_last", &holes), is_per_iteration: true }
}

/// An array gets a pointer of the same name, if nothing in the loop can tell the two apart.
fn stand_in_for_variable(copier: &mut Copier, symbol: SymbolId, pointer: Pointer) {
    let name = copier.code.name(symbol);
    let types = &copier.code.unit.types;
    let ty = copier.code.unit.symbols[symbol].ty;
    copier.draft.clauses.add(Sharing::Shared, name);
    if types.is_array(ty)
        && !Node::Stmt(copier.stmt).any(&mut |node| may_see_whole(copier.code, node, symbol))
        && let Some(element) = types.pointee(ty)
    {
        let element = copier.code.type_name(element, &build::index(word(name), word(0)));
        return declare_pointer(copier, &(element + " *__restrict"), name, pointer);
    }
    let own = copier.code.fresh(name);
    let mut sites = Vec::new();
    let mut count = 0;
    Node::Stmt(copier.stmt).walk(&mut |node| {
        if matches!(node, Node::Expr(expr) if expr.kind == ExprKind::Name(symbol)) {
            sites.push(count);
        }
        count += 1;
    });
    copier.rename(&sites, &LOOPS.untyped("pointed_to", &[("pointer", (&own).into())]));
    let ty = copier.code.type_of(symbol) + " *";
    declare_pointer(copier, &ty, &own, pointer);
}

/// Whether this very node may depend on the variable's being an array.
fn may_see_whole(code: &Emitter, node: Node, symbol: SymbolId) -> bool {
    let types = &code.unit.types;
    match node {
        Node::Expr(expr) => match &expr.kind {
            ExprKind::Unary(UnaryOp::AddressOf, whole)
            | ExprKind::SizeOf { operand: SizeOperand::Expr(whole), .. } => whole.as_name() == Some(symbol),
            // It can hold a `sizeof` or `typeof` that the tree has only the result of, as a declaration can.
            kind => matches!(kind, ExprKind::Folded { .. }),
        },
        Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) => {
            let is_plain = |ty| {
                let target = if types.is_pointer(ty) { types.pointee(ty) } else { None };
                code.arithmetic_name(target.unwrap_or(ty)).is_some()
            };
            !declaration.tags.is_empty() || !declaration.declarators.iter().all(|it| is_plain(it.written.ty))
        }
        Node::Stmt(_) => false,
    }
}

/// The first thread's copy is the variable that the rest of the program sees.
fn thread_private(copier: &mut Copier, copy: &Privatization, memory: Memory, symbol: SymbolId) {
    let Copier { code, draft, .. } = copier;
    if matches!(
        copy.role,
        Role::Private { copy_in: true, .. } | Role::Private { copy_out: CopyOut::Part, .. }
    ) {
        draft.clauses.add(Sharing::CopyIn, code.name(symbol));
    }
    if matches!(copy.role, Role::Private { copy_out: CopyOut::Nothing, .. }) {
        return;
    }
    let shared = code.fresh(&[&copy.name, "original"].join("_"));
    draft.before.push(build::define_as("void *", &shared, memory.original));
    draft.clauses.add(Sharing::Shared, &shared);
    let memory = Memory { original: word(shared), ..memory };
    if !matches!(copy.role, Role::Private { .. }) {
        return reduce(copier, copy, &memory);
    }
    let ran = code.fresh("ran");
    draft.locals.push(build::define_as("int", &ran, "0"));
    draft.each.push(build::assign(&ran, "1"));
    draft.merges.push(LOOPS.stmt(
        "copy_if_ran",
        &[
            ("ran", ran.into()),
            ("to", memory.original.into()),
            ("from", memory.own.into()),
            ("bytes", memory.bytes.into()),
        ],
    ));
    draft.needs_static_schedule = true;
}

/// The threads that do not work on the original start from the identity, and are merged into it.
fn reduce(copier: &mut Copier, copy: &Privatization, memory: &Memory) {
    let Copier { code, draft, .. } = copier;
    let [mine, into, at] = ["mine", "into", "element"].map(|stem| code.fresh(stem));
    let element = code.arithmetic_name(memory.element).unwrap_or_default();
    let pointer = [&element, " *"].concat();
    let as_elements = |memory: &Expr| build::cast(&pointer, memory.clone());
    draft.locals.extend([
        build::define_as(&pointer, &mine, as_elements(&memory.own)),
        build::define_as(&pointer, &into, as_elements(&memory.original)),
        build::declare_as("long", &at),
    ]);
    let item = |array: &str| build::index(word(array), word(&at));
    let identity = identity(code, &copy.role, memory.element);
    let (assign, value, test) = match copy.role {
        Role::Extremum { rule } => (
            "=".to_owned(),
            chosen(code.unit, rule, memory.element, item(&into), item(&mine)),
            Some(is_better(rule, item(&mine), item(&into))),
        ),
        // A buffer's extent may be wider than its allocation, where no update has gone.
        Role::Reduction { operator } => {
            let is_touched = build::binary(BinaryOp::Ne, item(&mine), identity.clone());
            (
                [operator.spelling(), "="].concat(),
                item(&mine),
                matches!(copy.subject, Subject::Buffer { .. }).then_some(is_touched),
            )
        }
        _ => return,
    };
    draft.needs_static_schedule |= matches!(copy.role, Role::Extremum { .. });
    let template = if test.is_some() { "merge_elements" } else { "merge_all_elements" };
    let count =
        LOOPS.untyped("count_of", &[("bytes", memory.bytes.clone().into()), ("type", element.into())]);
    let holes = [
        ("mine", mine.into()),
        ("into", into.into()),
        ("at", at.into()),
        ("count", count.into()),
        ("identity", identity.into()),
        ("assign", assign.into()),
        ("value", value.into()),
        ("test", test.unwrap_or_else(|| word(1)).into()),
    ];
    draft.starts.push(LOOPS.stmt("fill", &holes));
    draft.merges.push(LOOPS.stmt(template, &holes));
}
