//! Rewrites the chosen loops file by file, and gives each file its helpers.

use crate::choose::Choice;
use crate::region;
use ctree::syntax::{any_expr, any_stmt};
use ctree::{AddressConstants, ExprKind, FileId, LoopId, Node, Program, Stmt, Unit, build};
use rewrite::Emitter;
use rewrite::openmp::{self, Directive, Sharing, free_variables};
use std::collections::{BTreeMap, BTreeSet};

/// What the loops of one file are rewritten with.
pub struct Context<'a, 'u> {
    pub code: Emitter<'u>,
    pub choice: &'a mut Choice,
    /// The id for the next copy of a loop.
    pub next_loop: &'a mut u32,
    pub allows_static_schedule: bool,
    /// The loops around the statement at hand, from the outermost on.
    pub around: Vec<LoopId>,
    /// What is to stand before some of those.
    pub before_loops: BTreeMap<LoopId, Vec<Stmt>>,
    /// What is to stand before the function at hand.
    pub before_function: Vec<Stmt>,
    /// Helpers with fixed names that the file needs.
    pub definitions: Vec<Stmt>,
    address_constants: &'a AddressConstants,
}

pub fn rewrite(program: &mut Program, choice: &mut Choice) {
    let ids = program.loops().into_iter().map(|site| site.looped.id.0);
    let mut next_loop = ids.max().map_or(0, |last| last.saturating_add(1));
    // A header must get the same helpers in each unit, whichever of them defines a macro before it.
    let macros = program.units.iter().flat_map(Unit::defined_macros).map(|(name, _)| name.to_vec()).collect();
    for unit in &mut program.units {
        rewrite_unit(unit, choice, &mut next_loop, &macros);
    }
}

fn rewrite_unit(unit: &mut Unit, choice: &mut Choice, next_loop: &mut u32, macros: &BTreeSet<Vec<u8>>) {
    let address_constants = &AddressConstants::of(unit);
    let allows_static_schedule = openmp::allows_static_schedule(unit);
    let mut items = std::mem::take(&mut unit.items);
    let mut by_file = BTreeMap::<FileId, Vec<usize>>::new();
    for (at, item) in items.iter().enumerate().filter(|(_, item)| holds_a_choice(choice, item)) {
        let file = item.origin.position().map_or(Unit::MAIN_FILE, |position| position.file);
        by_file.entry(file).or_default().push(at);
    }
    // A header gets helpers of its own, so that any file can include it.
    let mut prefixes = BTreeSet::new();
    for (file, own) in by_file {
        let mut prefix = helper_prefix(unit, file);
        while !prefixes.insert(prefix.clone()) {
            prefix += "h_";
        }
        let mut context = Context {
            code: Emitter::new(unit, &prefix),
            choice,
            next_loop,
            allows_static_schedule,
            address_constants,
            around: Vec::new(),
            before_loops: BTreeMap::new(),
            before_function: Vec::new(),
            definitions: Vec::new(),
        };
        for at in &own {
            region::rewrite_in(&mut context, &mut items[*at]);
            let before = std::mem::take(&mut context.before_function);
            if !before.is_empty() {
                items[*at].replace_with(|item| build::list([before, vec![item]].concat()).kind);
            }
        }
        let mut helpers = context.code.helpers.definitions();
        let mut fixed = Vec::new();
        context.definitions.into_iter().for_each(|it| {
            if !fixed.contains(&it) {
                fixed.push(it)
            }
        });
        if file == Unit::MAIN_FILE {
            rewrite::helpers::add_to(unit, helpers);
            rewrite::helpers::avoid_macros_at_top(unit, &mut fixed);
            rewrite::turns::add_to(unit, fixed);
        } else if !helpers.is_empty() || !fixed.is_empty() {
            helpers.append(&mut fixed);
            rewrite::helpers::avoid_macros(unit, &mut helpers, |word| macros.contains(word.as_bytes()));
            items[own[0]].replace_with(|item| build::list([helpers, vec![item]].concat()).kind);
        }
    }
    unit.items = items;
}

pub fn holds_a_choice(choice: &Choice, stmt: &Stmt) -> bool {
    any_stmt(Node::Stmt(stmt), |inner| inner.as_loop().is_some_and(|it| choice.orders.contains_key(&it.id)))
}

fn helper_prefix(unit: &Unit, file: FileId) -> String {
    if file == Unit::MAIN_FILE {
        return String::new();
    }
    let path = &unit.files[file].path;
    let name = path.rsplit('/').next().unwrap_or(path);
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_") + "_"
}

impl Context<'_, '_> {
    /// With `default(none)`, gcc may ask for a clause on a variable that is not in scope: one that the
    /// region reaches through a constant address.
    pub fn allows_default_none(&self, region: &Stmt) -> bool {
        !any_expr(
            Node::Stmt(region),
            |expr| matches!(expr.kind, ExprKind::Name(symbol) if self.address_constants.contains(symbol)),
        )
    }

    /// Has the directive share each variable of its region that is in no other clause, and not `unlisted`.
    pub fn share_the_rest(&self, directive: &mut Directive, region: &Stmt, unlisted: &[String]) {
        for name in free_variables(self.code.unit, Node::Stmt(region)) {
            if !directive.data.lists(name) && !unlisted.iter().any(|it| it == name) {
                directive.data.add(Sharing::Shared, name);
            }
        }
        directive.default_none = self.allows_default_none(region);
    }
}
