//! What lies around a loop: text that cannot be changed, code that `-fopenmp` would wake, and the
//! declarations of variables that become thread-private.

use crate::code;
use anyhow::{Result, bail};
use ctree::BinaryOp;
use ctree::facts::{Plan, Role, StaticName, Subject};
use ctree::lex::{self, TokenKind};
use ctree::{
    Expr, ExprKind, Linkage, LoopSite, Node, Position, Program, Stmt, StmtKind, Storage, SymbolId, Unit,
};
use std::collections::BTreeSet;

/// Macros are expanded in directives, so the user must not have one by any of these names.
const DIRECTIVE_WORDS: &str = "omp parallel simd collapse schedule dynamic monotonic none private firstprivate \
    lastprivate shared reduction copyin nowait ordered atomic barrier threadprivate";

fn why_shared(program: &Program, unit: &Unit, position: Position) -> Option<String> {
    let (path, readers) = (&unit.files[position.file].path, program.readers(&unit.files[position.file].path));
    (readers > 1).then(|| format!("{readers} files of the program share {path}"))
}

/// Why the loop cannot be rewritten in its own unit alone.
pub fn why_fixed(program: &Program, site: &LoopSite) -> Option<String> {
    why_fixed_for_all(site).or_else(|| why_shared(program, site.unit, site.stmt.origin.position()?))
}

/// Why it cannot be rewritten, even if all the units that share its text agree.
pub fn why_fixed_for_all(site: &LoopSite) -> Option<String> {
    if let Some(why) = site.unit.why_compiler_dependent() {
        return Some(why);
    }
    if site.pragma.is_some_and(|text| !text.starts_with("omp") && !text.starts_with("bfca")) {
        return Some("a pragma of its own governs it".to_owned());
    }
    site.unit.why_kept(site.stmt.origin.position()?)
}

/// Why a loop that is proved parallel cannot be written so.
pub fn why_unwritable(program: &Program, site: &LoopSite, plan: &Plan) -> Option<String> {
    let has_extremum = plan.copies.iter().any(|copy| matches!(copy.role, Role::Extremum { .. }));
    let is_in_the_way = |(name, has_arguments): &(&[u8], bool)| {
        DIRECTIVE_WORDS.split_whitespace().any(|word| word.as_bytes() == *name)
            || has_extremum && !has_arguments && matches!(*name, b"min" | b"max")
    };
    if let Some((name, _)) = site.unit.defined_macros().into_iter().find(is_in_the_way) {
        return Some(format!(
            "the macro `{}` would change its OpenMP directive",
            String::from_utf8_lossy(name)
        ));
    }
    let is_unlistable = &mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::Declaration(it), .. }) => {
            it.declarators.iter().any(|it| it.is_extern && site.unit.symbols[it.symbol].storage().is_some())
        }
        Node::Expr(Expr { kind: ExprKind::Name(symbol), .. }) => {
            let symbol = &site.unit.symbols[*symbol];
            symbol.storage().is_some()
                && symbol.position.is_some()
                && site.unit.macro_names.get(&symbol.name) == Some(&ctree::MacroKind::Object)
        }
        _ => false,
    };
    if Node::Stmt(site.stmt).any(is_unlistable) {
        return Some(
            "a variable in it is declared `extern` there or is also a macro, so no clause can name it"
                .to_owned(),
        );
    }
    let is_variable = |symbol: SymbolId| {
        matches!(site.unit.symbols[symbol].storage(), Some(Storage::Static | Storage::Thread))
    };
    let is_odd = |it: &ctree::Declarator| {
        is_variable(it.symbol) && !site.unit.types.qualifiers(site.unit.symbols[it.symbol].ty).constant
    };
    let declares_static = Node::Stmt(site.stmt).any(&mut |node| matches!(node, Node::Stmt(Stmt { kind: StmtKind::Declaration(it), .. }) if it.declarators.iter().any(is_odd)));
    let may_be_copied = !plan.canonical
        || !plan.guard.is_empty()
        || plan.keeps_errno
        || plan.skew.is_some()
        || plan.copies.iter().any(|copy| !crate::copies::is_on_the_stack(site.unit, copy));
    let text = site
        .stmt
        .origin
        .span()
        .map(|span| site.unit.files[span.file].slice(span.range()))
        .unwrap_or_default();
    let redefines = lex::tokens(text).any(|token| {
        token.kind == TokenKind::Directive
            && matches!(token.directive_name(), b"define" | b"undef" | b"include")
            || token.is("__COUNTER__")
    });
    if may_be_copied && (declares_static || redefines) {
        return Some(
            "it has a static variable, a macro definition or `__COUNTER__`, which a second copy of it would duplicate".to_owned(),
        );
    }
    plan.copies.iter().find_map(|copy| match copy.subject {
        Subject::Static { name, .. } => why_not_thread_private(program, name)
            .map(|why| format!("`{}` cannot be made thread-private: {why}", copy.name)),
        _ => None,
    })
}

/// What a program does that the OpenMP runtime would not survive.
pub struct Hazards<'p> {
    forks: bool,
    stubs: Vec<(usize, &'p ctree::Symbol)>,
}

impl Hazards<'_> {
    pub fn of(program: &Program) -> Hazards<'_> {
        Hazards { forks: program.forks(), stubs: program.openmp_stubs() }
    }

    pub fn against(&self, site: &LoopSite, plan: &Plan) -> Option<String> {
        let is_native = |copy: &ctree::facts::Privatization| {
            let is_clause = matches!(
                copy.role,
                Role::Private { .. } | Role::Reduction { operator: BinaryOp::Add | BinaryOp::Mul }
            );
            is_clause && crate::copies::is_on_the_stack(site.unit, copy)
        };
        let asks_for_threads = plan.keeps_errno || plan.skew.is_some() || !plan.copies.iter().all(is_native);
        let stub = self.stubs.iter().find(|(unit, it)| {
            it.linkage == Linkage::External || asks_for_threads && *unit == site.unit_index
        });
        let stub =
            stub.map(|(_, it)| format!("the program's own `{}` would take the place of OpenMP's", it.name));
        stub.or(self.forks.then(|| "the program forks, and gcc's OpenMP hangs in a child process".to_owned()))
    }
}

/// The variable's symbol in each unit that has it.
fn symbols_of(program: &Program, name: StaticName) -> Vec<(usize, SymbolId)> {
    let (home, id) = (name.unit as usize, SymbolId(name.index as u32));
    let Some(symbol) = program.units.get(home).and_then(|unit| unit.symbols.get(id)) else {
        return Vec::new();
    };
    if symbol.linkage != Linkage::External {
        return vec![(home, id)];
    }
    let find = |(index, unit): (usize, &Unit)| {
        Some((
            index,
            unit.symbols.iter().find(|(_, it)| it.linkage == Linkage::External && it.name == symbol.name)?.0,
        ))
    };
    program.units.iter().enumerate().filter_map(find).collect()
}

fn declares(stmt: &Stmt, symbol: SymbolId) -> bool {
    matches!(&stmt.kind, StmtKind::Declaration(declaration) if declaration.declarators.iter().any(|it| it.symbol == symbol))
}

fn names(stmt: &Stmt, symbol: SymbolId) -> bool {
    Node::Stmt(stmt).any(
        &mut |node| matches!(node, Node::Expr(Expr { kind: ExprKind::Name(named), .. }) if *named == symbol),
    )
}

/// Where the directive for a file-scope variable goes: after its last declaration before its first use
/// or, if that is in a header, before the first item of the main file that follows.
fn place_of_directive(unit: &Unit, symbol: SymbolId) -> Option<(usize, bool)> {
    let first_use = unit.items.iter().position(|item| names(item, symbol)).unwrap_or(unit.items.len());
    let declaration = unit.items[..first_use].iter().rposition(|item| declares(item, symbol))?;
    let is_in_main_file = |at: &usize| {
        unit.items.get(*at).and_then(|item| item.origin.span()).is_some_and(|span| {
            span.file == Unit::MAIN_FILE
                && unit.why_kept(Position { file: span.file, offset: span.start }).is_none()
        })
    };
    (declaration..=first_use).find(is_in_main_file).map(|at| (at, at == declaration))
}

fn why_not_thread_private(program: &Program, name: StaticName) -> Option<String> {
    let symbols = symbols_of(program, name);
    let why = symbols.iter().find_map(|(index, id)| {
        let (unit, symbol) = (&program.units[*index], &program.units[*index].symbols[*id]);
        match symbol.linkage {
            _ if unit.compiler_dependent.is_some() || unit.has_flag("-fcommon") => {
                Some(format!("{} cannot be changed", unit.path()))
            }
            Linkage::None => unit.why_kept(symbol.position?).or(why_shared(program, unit, symbol.position?)),
            _ => place_of_directive(unit, *id)
                .filter(|_| unit.types.size_of(symbol.ty).is_some())
                .is_none()
                .then(|| format!("{} has no place for the directive", unit.path())),
        }
    });
    why.or(symbols.is_empty().then(|| "there is no such variable".to_owned()))
}

pub fn make_thread_private(program: &mut Program, variables: &BTreeSet<StaticName>) {
    let symbols: Vec<_> = variables.iter().flat_map(|name| symbols_of(program, *name)).collect();
    let places: Vec<_> = symbols
        .into_iter()
        .map(|(index, symbol)| (index, symbol, place_of_directive(&program.units[index], symbol)))
        .collect();
    for (index, symbol, place) in places {
        let unit = &mut program.units[index];
        let name = &unit.symbols[symbol].name;
        let add = |stmt: &mut Stmt, is_after: bool| {
            let template = if is_after { "thread_private_after" } else { "thread_private_before" };
            stmt.replace_with(|old| {
                code::stmt(template, &[("name", name.into()), ("item", old.into())]).kind
            });
        };
        match place {
            Some((at, is_after)) => add(&mut unit.items[at], is_after),
            None => unit.items.iter_mut().for_each(|item| {
                item.walk_stmts_mut(&mut |stmt| {
                    if declares(stmt, symbol) {
                        add(stmt, true)
                    }
                })
            }),
        }
    }
}

/// A program that was analysed without `-fopenmp` is about to be built with it. Its own directives
/// and its `#ifdef _OPENMP` code must stay asleep; those of an earlier rewriting must not.
pub fn keep_openmp_dormant(program: &mut Program) -> Result<()> {
    for unit in program
        .units
        .iter_mut()
        .filter(|unit| !unit.flags.iter().any(|flag| flag == "-fopenmp" || flag.starts_with("-fopenmp=")))
    {
        let mut items = std::mem::take(&mut unit.items);
        let stuck = items.iter_mut().filter_map(|item| silence(unit, ctree::NodeMut::Stmt(item))).next();
        unit.items = items;
        if let Some(position) = stuck {
            bail!(
                "{}: this OpenMP directive cannot be switched off; give -fopenmp if the program is built with it",
                unit.place(position)
            );
        }
        let is_hidden = unit.files[Unit::MAIN_FILE].text().trim_ascii_start().starts_with(b"#undef _OPENMP");
        // They go before any header that the prelude includes.
        if std::mem::take(&mut unit.tests_reentrant_macro) {
            unit.prelude.insert(0, code::stmt("hide_reentrant", &[]));
        }
        if unit.tests_openmp_macro && !is_hidden {
            unit.prelude.insert(0, code::stmt("hide_openmp", &[]));
        }
    }
    Ok(())
}

/// Returns a directive that could not be switched off.
fn silence(unit: &Unit, node: ctree::NodeMut) -> Option<Position> {
    let ctree::NodeMut::Stmt(stmt) = node else {
        return node.children().into_iter().filter_map(|child| silence(unit, child)).last();
    };
    if matches!(stmt.kind, StmtKind::Claim(_)) {
        return None;
    }
    let stuck =
        ctree::NodeMut::Stmt(stmt).children().into_iter().filter_map(|child| silence(unit, child)).last();
    let is_ours = matches!(&stmt.kind, StmtKind::Pragma { text, .. } if text.contains("threadprivate"))
        && lex::tokens(unit.files[Unit::MAIN_FILE].text()).any(|token| token.text.starts_with(b"/* bfca:"));
    let StmtKind::Pragma { text, .. } = &stmt.kind else { return stuck };
    let (words, has_simd) = (ctree::Directive::parse(text), unit.has_flag("-fopenmp-simd"));
    let is_awake = has_simd && ["simd", "declare", "scan"].iter().any(|it| words.starts_with(&["omp", it]));
    if !text.starts_with("omp") || is_ours || is_awake {
        return stuck;
    }
    let is_half_awake = has_simd && (words.has("simd") || words.has("loop"));
    if let Some(position) =
        stmt.origin.position().filter(|position| is_half_awake || unit.is_fixed(*position))
    {
        return Some(position);
    }
    stmt.replace_with(|old| match old.kind {
        StmtKind::Pragma { text, body } => {
            code::stmt(
                "dormant",
                &[
                    ("text", text.into()),
                    ("body", body.into_iter().map(|body| *body).collect::<Vec<_>>().into()),
                ],
            )
            .kind
        }
        other => other,
    });
    stuck
}
