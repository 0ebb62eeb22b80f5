//! Copies that do not go on the stack: large arrays, buffers behind pointers, and variables that
//! callees use by name.
//!
//! The first two get a slice of a pool each. The pool is reserved before the loop, so that the original
//! loop can run if there is no memory for it.

use crate::clauses::Sharing;
use crate::code::{self, Code};
use crate::copies::{Copier, chosen, is_better};
use ctree::facts::{CopyOut, Extremum, Privatization, Role, Subject};
use ctree::{BinaryOp, Expr, ExprKind, Node, SizeOperand, SymbolId, Type, TypeId, UnaryOp};

/// The original and one thread's copy, as `void *` to their first bytes.
struct Memory {
    original: Expr,
    own: Expr,
    bytes: Expr,
    element: TypeId,
}

/// The value that leaves every other unchanged.
pub fn identity(code: &Code, role: &Role, ty: TypeId) -> Expr {
    let negated = |value| code.unary(UnaryOp::Negate, value);
    let rule = match *role {
        Role::Extremum { rule } => rule,
        Role::Reduction { operator: BinaryOp::Mul | BinaryOp::And } => return code.word(1),
        Role::Reduction { operator: BinaryOp::BitAnd } => {
            return code.expr(
                "cast",
                &[
                    ("type", code.arithmetic_name(ty).unwrap_or_default().into()),
                    ("value", negated(code.word(1)).into()),
                ],
            );
        }
        _ => return code.word(0),
    };
    match *code.unit.types.resolve(ty) {
        Type::Integer { bytes, signed, .. } => {
            let largest = u64::MAX >> (64 - 8 * bytes.clamp(1, 8) + u32::from(signed));
            match (rule.is_minimum(), signed) {
                (true, _) => {
                    code.word([largest.to_string().as_str(), if signed { "" } else { "U" }].concat())
                }
                (false, true) => code.binary(BinaryOp::Sub, negated(code.word(largest)), code.word(1)),
                (false, false) => code.word(0),
            }
        }
        _ if rule.takes_nan() || matches!(rule, Extremum::Fmin | Extremum::Fmax) => code.expr("nan", &[]),
        _ if rule.is_minimum() => code.expr("infinity", &[]),
        _ => negated(code.expr("infinity", &[])),
    }
}

pub fn add(copier: &mut Copier, copy: &Privatization) {
    let code = &mut *copier.code;
    let size_of = |code: &Code, symbol| code.expr("size_of", &[("name", code.name(symbol).into())]);
    let address = |code: &Code, symbol| code.unary(UnaryOp::AddressOf, code.word(code.name(symbol)));
    match &copy.subject {
        Subject::Static { symbol: None, .. } => {
            copier.draft.remarks.push(format!("a thread-private {}", copy.name))
        }
        Subject::Static { symbol: Some(symbol), .. } => {
            let (own, bytes, element) =
                (address(code, *symbol), size_of(code, *symbol), code.element(code.unit.symbols[*symbol].ty));
            copier.draft.unlisted.push(code.name(*symbol).to_owned());
            copier.draft.remarks.push(format!("a thread-private {}", copy.name));
            thread_private(copier, copy, Memory { original: own.clone(), own, bytes, element }, *symbol);
        }
        Subject::Named { symbol } => {
            let (original, bytes, element) =
                (address(code, *symbol), size_of(code, *symbol), code.element(code.unit.symbols[*symbol].ty));
            let (pointer, is_per_iteration) = pooled(copier, copy, original, bytes, element);
            stand_in_for_variable(copier, *symbol, pointer, is_per_iteration);
        }
        Subject::Buffer { extent } => {
            let shifted = |code: &Code, pointer: Expr, sign: &str, offset: Expr| {
                code.expr(
                    "shifted",
                    &[("pointer", pointer.into()), ("sign", sign.into()), ("offset", offset.into())],
                )
            };
            let starts_at_zero = matches!(extent.start.kind, ExprKind::Integer { value: 0, .. });
            let element = code.element(code.unit.types.pointee(extent.base.ty).unwrap_or(extent.base.ty));
            let (pointer, is_per_iteration) = if starts_at_zero {
                pooled(copier, copy, extent.base.clone(), extent.end.clone(), element)
            } else {
                let start = code.fresh("start");
                let (original, bytes) = (
                    shifted(code, extent.base.clone(), "+", extent.start.clone()),
                    code.binary(BinaryOp::Sub, extent.end.clone(), extent.start.clone()),
                );
                copier.draft.before.push(code::define("long", &start, extent.start.clone()));
                copier.draft.clauses.add(Sharing::Shared, &start);
                let (pointer, is_per_iteration) = pooled(copier, copy, original, bytes, element);
                (shifted(copier.code, pointer, "-", copier.code.word(start)), is_per_iteration)
            };
            let (code, plain) = (&mut *copier.code, extent.base.as_name());
            let name =
                plain.map(|symbol| code.name(symbol).to_owned()).unwrap_or_else(|| code.fresh(&copy.name));
            let declaration = code::define(&code.type_name(extent.base.ty, &extent.base), &name, pointer);
            copy.sites
                .iter()
                .filter(|_| plain.is_none())
                .for_each(|site| copier.edits.entry(*site).or_default().rename = Some(code.word(&name)));
            if is_per_iteration { &mut copier.draft.each } else { &mut copier.draft.locals }
                .push(declaration);
        }
        Subject::Location { .. } | Subject::Scattered {} => {}
    }
}

/// Returns what the body is to use in place of the original, and whether that changes between iterations.
fn pooled(
    copier: &mut Copier,
    copy: &Privatization,
    original: Expr,
    bytes: Expr,
    element: TypeId,
) -> (Expr, bool) {
    let (code, draft) = (&mut *copier.code, &mut *copier.draft);
    let [pool, size, shared, own] =
        ["pool", "bytes", "original", "own"].map(|part| code.fresh(&[&copy.name, part].join("_")));
    draft.outer.push(code::stmt("reserve", &[("pool", (&pool).into())]));
    let reserve = code.helper("reserve");
    draft.reservations.push(code.expr(
        "reserved",
        &[("pool", (&pool).into()), ("reserve", reserve.into()), ("bytes", bytes.clone().into())],
    ));
    draft.releases.push(code::stmt("release", &[("pool", (&pool).into())]));
    draft.before.push(code::define("long", &size, bytes));
    draft.remarks.push(format!("copies of {} on the heap", copy.name));
    [&pool, &size].into_iter().for_each(|name| draft.clauses.add(Sharing::Shared, name));
    let slice = code.helper("slice");
    let slice =
        code.expr("call", &[("function", slice.into()), ("first", pool.into()), ("second", (&size).into())]);
    if copy.role == (Role::Private { copy_in: false, copy_out: CopyOut::Nothing }) {
        return (slice, false);
    }
    draft.before.push(code::define("void *", &shared, original));
    draft.clauses.add(Sharing::Shared, &shared);
    let memory =
        Memory { original: code.word(&shared), own: code.word(&own), bytes: code.word(size), element };
    let Role::Private { copy_in, copy_out } = copy.role else {
        // The first thread works on the original, which the others touch only after it is done.
        let thread = code.helper("thread");
        draft.locals.push(code::define(
            "void *",
            &own,
            code.expr(
                "unless_first",
                &[("thread", thread.into()), ("own", slice.into()), ("original", shared.into())],
            ),
        ));
        fold(copier, copy, &memory);
        return (memory.own, false);
    };
    draft.locals.push(code::define("void *", &own, slice));
    if copy_in {
        draft.starts.push(code::stmt(
            "copy",
            &[("to", own.into()), ("from", shared.into()), ("bytes", memory.bytes.into())],
        ));
    }
    if copy_out == CopyOut::Nothing {
        return (memory.own, false);
    }
    // The last iteration works on the original, so nothing needs to be copied back.
    draft.starts.extend(copy_in.then(|| code::stmt("barrier", &[])));
    let (number, trips) = draft.numbering(code);
    (
        code.expr(
            "unless_last",
            &[
                ("number", number.into()),
                ("trips", trips.into()),
                ("own", memory.own.into()),
                ("original", memory.original.into()),
            ],
        ),
        true,
    )
}

/// An array gets a pointer of the same name, if nothing in the loop can tell the two apart.
fn stand_in_for_variable(copier: &mut Copier, symbol: SymbolId, pointer: Expr, is_per_iteration: bool) {
    let (name, code) = (copier.code.name(symbol), &mut *copier.code);
    let types = &code.unit.types;
    let (mut sites, mut count, mut is_seen_whole) = (Vec::new(), 0, false);
    Node::Stmt(copier.stmt).walk(&mut |node| {
        match node {
            Node::Expr(Expr { kind: ExprKind::Name(named), .. }) if *named == symbol => sites.push(count),
            Node::Expr(Expr {
                kind:
                    ExprKind::Unary(UnaryOp::AddressOf, whole)
                    | ExprKind::SizeOf { operand: SizeOperand::Expr(whole), .. },
                ..
            }) => {
                is_seen_whole |= whole.as_name() == Some(symbol);
            }
            // These can hold a `sizeof` or `typeof` that the tree has only the result of.
            Node::Expr(Expr { kind: ExprKind::Folded { .. }, .. }) => is_seen_whole = true,
            Node::Stmt(ctree::Stmt { kind: ctree::StmtKind::Declaration(declaration), .. }) => {
                let is_plain = |ty| {
                    code.arithmetic_name(types.pointee(ty).filter(|_| types.is_pointer(ty)).unwrap_or(ty))
                        .is_some()
                };
                is_seen_whole |= !declaration.tags.is_empty()
                    || !declaration.declarators.iter().all(|it| is_plain(it.written.ty));
            }
            _ => {}
        }
        count += 1;
    });
    let ty = code.unit.symbols[symbol].ty;
    let declaration = match types.pointee(ty).filter(|_| types.is_array(ty) && !is_seen_whole) {
        Some(element) => {
            let first = Expr::new(
                ExprKind::Index { base: Box::new(code.word(name)), index: Box::new(code.word(0)) },
                element,
            );
            code::define(&[&code.type_name(element, &first), " *__restrict"].concat(), name, pointer)
        }
        None => {
            let own = code.fresh(name);
            sites.into_iter().for_each(|site| {
                copier.edits.entry(site).or_default().rename =
                    Some(code.expr("pointed_to", &[("pointer", (&own).into())]))
            });
            code::define(&[&code.type_of(symbol), " *"].concat(), &own, pointer)
        }
    };
    copier.draft.clauses.add(Sharing::Shared, name);
    if is_per_iteration { &mut copier.draft.each } else { &mut copier.draft.locals }.push(declaration);
}

/// The first thread's copy is the variable that the rest of the program sees.
fn thread_private(copier: &mut Copier, copy: &Privatization, memory: Memory, symbol: SymbolId) {
    let (code, draft) = (&mut *copier.code, &mut *copier.draft);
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
    draft.before.push(code::define("void *", &shared, memory.original));
    draft.clauses.add(Sharing::Shared, &shared);
    let memory = Memory { original: code.word(shared), ..memory };
    if !matches!(copy.role, Role::Private { .. }) {
        return fold(copier, copy, &memory);
    }
    let ran = code.fresh("ran");
    draft.locals.push(code::define("int", &ran, "0"));
    draft.each.push(code::assign(&ran, "1"));
    draft.merges.push(code::stmt(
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
fn fold(copier: &mut Copier, copy: &Privatization, memory: &Memory) {
    let (code, draft) = (&mut *copier.code, &mut *copier.draft);
    let [mine, into, at] = ["mine", "into", "element"].map(|stem| code.fresh(stem));
    let element = code.arithmetic_name(memory.element).unwrap_or_default();
    let pointer = [&element, " *"].concat();
    let as_elements =
        |memory: &Expr| code.expr("cast", &[("type", (&pointer).into()), ("value", memory.clone().into())]);
    draft.locals.extend([
        code::define(&pointer, &mine, as_elements(&memory.own)),
        code::define(&pointer, &into, as_elements(&memory.original)),
        code::declare("long", &at),
    ]);
    let item = |array: &str| {
        Expr::new(
            ExprKind::Index { base: Box::new(code.word(array)), index: Box::new(code.word(&at)) },
            memory.element,
        )
    };
    let identity = identity(code, &copy.role, memory.element);
    let (assign, value, test) = match copy.role {
        Role::Extremum { rule } => (
            "=".to_owned(),
            chosen(code, rule, memory.element, item(&into), item(&mine)),
            Some(is_better(code, rule, item(&mine), item(&into))),
        ),
        // A buffer's extent may be wider than its allocation, where no update has gone.
        Role::Reduction { operator } => {
            let is_touched = code.binary(BinaryOp::Ne, item(&mine), identity.clone());
            (
                [operator.spelling(), "="].concat(),
                item(&mine),
                matches!(copy.subject, Subject::Buffer { .. }).then_some(is_touched),
            )
        }
        Role::Private { .. } | Role::LastAssigned {} | Role::Companion { .. } => return,
    };
    draft.needs_static_schedule |= matches!(copy.role, Role::Extremum { .. });
    let template = if test.is_some() { "merge_elements" } else { "merge_all_elements" };
    let count = code.expr("count_of", &[("bytes", memory.bytes.clone().into()), ("type", element.into())]);
    let holes = [
        ("mine", mine.into()),
        ("into", into.into()),
        ("at", at.into()),
        ("count", count.into()),
        ("identity", identity.into()),
        ("assign", assign.into()),
        ("value", value.into()),
        ("test", test.unwrap_or_else(|| code.word(1)).into()),
    ];
    draft.starts.push(code::stmt("fill", &holes));
    draft.merges.push(code::stmt(template, &holes));
}
