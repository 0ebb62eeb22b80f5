//! The loops that are someone else's, and that no stage may rewrite: those in, around or called from code
//! that is parallel already, and those that the user has marked.

use super::check_compiler;
use analysis::memory::{Memory, ObjectId};
use analysis::steering::SKIP;
use ctree::facts::{LoopFacts, Subject};
use ctree::syntax::{governed_span, named_in};
use ctree::{
    Directive, Function, Hindrance, LoopId, LoopSite, Node, Program, Refusal, Stmt, StmtKind, SymbolId,
};
use std::collections::{BTreeSet, HashMap};

const REWRITTEN: &str = "it has been rewritten already";

/// Sets `left_alone` in each loop's facts.
pub fn mark(memory: &Memory, facts: &mut HashMap<LoopId, LoopFacts>) {
    let owned = Owned::of(memory);
    for site in memory.program().loops() {
        if let Some(facts) = facts.get_mut(&site.looped.id) {
            facts.left_alone =
                owned.check(memory, &site, facts).err().map(|refusal| refusal.at(site.place()));
        }
    }
}

#[derive(Default)]
struct Owned {
    /// By what stands around or inside them in their own function.
    loops: HashMap<LoopId, Refusal>,
    /// The functions that parallel code may call.
    callees: BTreeSet<ObjectId>,
    /// All that parallel code names.
    named: BTreeSet<ObjectId>,
}

/// A walk of one function.
struct Walk<'a, 'p> {
    memory: &'a Memory<'p>,
    function: ObjectId,
    unit_index: usize,
    around: Vec<LoopId>,
    owned: &'a mut Owned,
}

impl Owned {
    fn of(memory: &Memory) -> Owned {
        let made = made_by_stages(memory.program());
        let mut owned = Owned::default();
        for function in memory.objects() {
            for definition in memory.describe(function).definitions() {
                let mut refusal = None;
                if made.contains(&std::ptr::from_ref(definition.function)) {
                    refusal = Some(Hindrance::Taken.because(REWRITTEN));
                    owned.callees.insert(function);
                }
                let mut walk = Walk {
                    memory,
                    function,
                    unit_index: definition.unit,
                    around: Vec::new(),
                    owned: &mut owned,
                };
                walk.visit(&definition.function.body, refusal.as_ref());
            }
        }
        owned.callees = memory.reached_from(owned.callees);
        for definition in owned.callees.iter().flat_map(|callee| memory.describe(*callee).definitions()) {
            owned.named.extend(objects_in(memory, definition.unit, &definition.function.body));
        }
        owned
    }

    fn check(&self, memory: &Memory, site: &LoopSite, facts: &LoopFacts) -> Result<(), Refusal> {
        check_compiler(site.unit)?;
        if let Some(refusal) = self.loops.get(&site.looped.id) {
            return Err(refusal.clone());
        }
        if self.callees.contains(&memory.object(site.unit_index, site.function.symbol)) {
            return Err(Hindrance::Taken.because("it is called from a parallel region"));
        }
        for copy in facts.plan.iter().filter(|plan| plan.strategy.is_proved()).flat_map(|plan| &plan.copies) {
            if let Subject::Static { name, .. } = copy.subject
                && self.named.contains(&memory.object(name.unit as usize, SymbolId(name.index as u32)))
            {
                let reason = format!(
                    "it needs a thread-private copy of `{}`, which a parallel region uses",
                    copy.name
                );
                return Err(Hindrance::Storage.because(reason));
            }
        }
        Ok(())
    }
}

impl Walk<'_, '_> {
    /// `outer` is the refusal that a statement around this one has for all inside it.
    fn visit(&mut self, stmt: &Stmt, outer: Option<&Refusal>) {
        let own = self.refusal_by(stmt);
        if let Some(own) = own.as_ref().filter(|it| it.cause == Hindrance::Taken) {
            self.note_region(stmt, own, outer.is_none());
        }
        let refusal = outer.or(own.as_ref());
        let depth = self.around.len();
        if let Some(looped) = stmt.as_loop() {
            self.owned.loops.extend(refusal.map(|refusal| (looped.id, refusal.clone())));
            self.around.push(looped.id);
        }
        for child in Node::Stmt(stmt).children() {
            if let Node::Stmt(inner) = child {
                self.visit(inner, refusal);
            }
        }
        self.around.truncate(depth);
    }

    fn refusal_by(&self, stmt: &Stmt) -> Option<Refusal> {
        let unit = &self.memory.program().units[self.unit_index];
        let refusal = match &stmt.kind {
            StmtKind::Claim(_) => Hindrance::Taken.because(REWRITTEN),
            StmtKind::Pragma { text, body: Some(_) } if unit.obeys_directive(text) => {
                Hindrance::Taken.because("it has OpenMP already")
            }
            StmtKind::Pragma { text, body: Some(_) } if text.starts_with("acc") => {
                Hindrance::Taken.because("it has OpenACC already")
            }
            StmtKind::Pragma { text, .. } if Directive::parse(text).starts_with(&SKIP) => {
                Hindrance::Excluded.because("you have marked it with `#pragma bfca skip`")
            }
            _ => return None,
        };
        Some(refusal.at(unit.place_of(stmt.origin)))
    }

    /// A parallel region takes the loops around it too, and all that it calls.
    fn note_region(&mut self, region: &Stmt, refusal: &Refusal, is_outermost: bool) {
        for outer in &self.around {
            let reason = "a loop or region inside it is parallel already".to_owned();
            self.owned.loops.entry(*outer).or_insert(Refusal { reason, ..refusal.clone() });
        }
        if let Some(span) = governed_span(region) {
            self.owned.callees.extend(self.memory.called_within(self.function, span));
        }
        if is_outermost {
            self.owned.named.extend(objects_in(self.memory, self.unit_index, region));
        }
    }
}

fn objects_in(memory: &Memory, unit_index: usize, stmt: &Stmt) -> Vec<ObjectId> {
    named_in(Node::Stmt(stmt)).into_iter().map(|symbol| memory.object(unit_index, symbol)).collect()
}

/// The functions that are claimed whole.
fn made_by_stages(program: &Program) -> BTreeSet<*const Function> {
    let claims = program.units.iter().flat_map(|unit| &unit.items).filter_map(Stmt::as_claim);
    let function_of = |body: &Stmt| match &body.kind {
        StmtKind::Function(function) => Some(std::ptr::from_ref(&**function)),
        _ => None,
    };
    claims.filter_map(|claim| function_of(&claim.body)).collect()
}
