//! The order among tasks: which have ended by now, through `taskwait`, `taskgroup` and `depend`.

use super::memory::Value;
use super::numbers::Number;
use super::trace::{Location, Scope, ScopeId, Step};
use super::walker::Walker;
use ctree::Directive;
use std::collections::BTreeSet;
use std::rc::Rc;

/// A task that is being walked.
#[derive(Default)]
pub struct Strand {
    pub ended: Rc<BTreeSet<ScopeId>>,
    /// The tasks that it makes run at once.
    is_final: bool,
    /// Its own.
    dependences: Vec<Dependence>,
    children: Vec<Child>,
}

struct Child {
    dependences: Vec<Dependence>,
    /// Itself, and the tasks that end before it does.
    ended: BTreeSet<ScopeId>,
}

struct Dependence {
    /// `None` if it is not understood.
    location: Option<Location>,
    only_reads: bool,
}

impl Walker<'_, '_> {
    fn strand(&mut self) -> Option<&mut Strand> {
        self.region.as_mut()?.strands.last_mut()
    }

    fn learn(&mut self, ended: Vec<ScopeId>) {
        if let Some(strand) = self.strand() {
            Rc::make_mut(&mut strand.ended).extend(ended);
        }
    }

    pub fn open_task(&mut self, directive: &Directive) -> ScopeId {
        let dependences = self.dependences(directive);
        let awaited = self.awaited_by(&dependences);
        let says_final =
            self.clause_number(directive, "final").and_then(|it| it.as_constant()).is_some_and(|it| it != 0);
        if !self.locks.is_empty() {
            self.wait();
        }
        if let Some(region) = &mut self.region
            && let Some(parent) = region.strands.last()
        {
            let is_final = parent.is_final || says_final;
            region.strands.push(Strand {
                ended: parent.ended.clone(),
                is_final,
                dependences,
                children: Vec::new(),
            });
        }
        self.learn(awaited);
        self.open(Scope::Task)
    }

    /// `is_awaited` if its parent goes on only after it.
    pub fn close_task(&mut self, task: ScopeId, is_awaited: bool) {
        let Some(own) = self.region.as_mut().and_then(|it| it.strands.pop()) else { return };
        let Some(parent) = self.strand() else { return };
        let mut ended = Rc::unwrap_or_clone(own.ended);
        ended.insert(task);
        if is_awaited || parent.is_final {
            Rc::make_mut(&mut parent.ended).extend(&ended);
        }
        parent.children.push(Child { dependences: own.dependences, ended });
    }

    pub fn is_in_final_task(&mut self) -> bool {
        self.strand().is_some_and(|it| it.is_final)
    }

    pub fn taskwait(&mut self, directive: &Directive) {
        if directive.has("depend") {
            let dependences = self.dependences(directive);
            let awaited = self.awaited_by(&dependences);
            self.learn(awaited);
        } else {
            self.wait_for_children();
        }
    }

    /// Their own children may still run.
    pub fn wait_for_children(&mut self) {
        let Some(strand) = self.strand() else { return };
        let ended = strand.children.iter().flat_map(|it| &it.ended).copied().collect();
        self.learn(ended);
    }

    /// Waits for all tasks that were made since then, and for those that they have waited for.
    pub fn end_tasks_since(&mut self, start: ScopeId) {
        let start = start.max(self.team(false).unwrap_or(0));
        let mut ended =
            Vec::from_iter((start..self.now()).filter(|id| matches!(self.trace.scopes[*id], Scope::Task)));
        if let Some(strand) = self.strand() {
            let children =
                strand.children.iter().filter(|it| it.ended.last().is_some_and(|last| *last >= start));
            ended.extend(children.flat_map(|it| &it.ended));
        }
        self.learn(ended);
    }

    fn awaited_by(&self, dependences: &[Dependence]) -> Vec<ScopeId> {
        let siblings = self.region.iter().filter_map(|it| it.strands.last()).flat_map(|it| &it.children);
        let is_awaited = |child: &&Child| {
            child
                .dependences
                .iter()
                .any(|earlier| dependences.iter().any(|later| self.may_order(earlier, later)))
        };
        siblings.filter(is_awaited).flat_map(|it| &it.ended).copied().collect()
    }

    fn may_order(&self, earlier: &Dependence, later: &Dependence) -> bool {
        if earlier.only_reads && later.only_reads {
            return false;
        }
        let (Some(a), Some(b)) = (&earlier.location, &later.location) else { return true };
        if a.object != b.object {
            return !self.trace.objects[a.object].is_declared || !self.trace.objects[b.object].is_declared;
        }
        let differ = |(a, b): (&Number, _)| a.minus(b).as_constant().is_some_and(|it| it != 0);
        !a.subscripts().zip(b.subscripts()).any(differ)
    }

    fn dependences(&mut self, directive: &Directive) -> Vec<Dependence> {
        let mut dependences = Vec::new();
        for clause in directive.arguments("depend") {
            let (kind, list) = clause.split_once(':').unwrap_or(("", clause));
            let is_plain = ["in", "out", "inout", "mutexinoutset", "inoutset"].contains(&kind.trim());
            for item in list.split(',') {
                let location = if is_plain { self.list_item(item.trim()) } else { None };
                dependences.push(Dependence { location, only_reads: kind.trim() == "in" });
            }
        }
        dependences
    }

    /// Where `x`, `a[i][j]` or `p[i:n]` starts.
    fn list_item(&mut self, text: &str) -> Option<Location> {
        let mut parts = text.split('[');
        let symbol = self.symbol_named(parts.next()?.trim())?;
        let unit = self.unit();
        let mut ty = unit.symbols[symbol].ty;
        let mut location = Location::of(self.object_of(symbol));
        for (number, part) in parts.enumerate() {
            let start = part.trim().strip_suffix(']')?.split(':').next()?.trim();
            let mut subscript = self.number_in(if start.is_empty() { "0" } else { start });
            ty = match unit.types.resolve(ty) {
                ctree::Type::Array { element, .. } => *element,
                ctree::Type::Pointer { target, .. } if number == 0 => {
                    let Value::Pointer(pointee) = self.value_of_variable(symbol) else { return None };
                    location = pointee;
                    let Step::Element(first) = location.steps.pop()? else { return None };
                    subscript = subscript.plus(&first);
                    *target
                }
                _ => return None,
            };
            location.steps.push(Step::Element(subscript));
        }
        Some(location)
    }
}
