//! An innermost loop around jammed lanes. Where all the lanes are there, they are written out and keep
//! their elements in variables. At the edges they stay a loop.

use super::{Counters, Printer, Range, instances};
use crate::code::{NEST, dimension};
use crate::registers::{Across, Held, held};
use crate::rounding::{Form, Pinner};
use crate::tree::Run;
use ctree::build::{self, binary, word};
use ctree::{BinaryOp, Expr, ExprKind, Fill, NodeMut, Stmt, print};
use isl::{Code, Operator, Term};
use rewrite::openmp::{Construct, Directive};

pub struct Jam<'a> {
    outer: &'a Range<'a>,
    lanes: Range<'a>,
    count: i64,
}

fn mentions(term: &Term, counter: usize) -> usize {
    match term {
        Term::Counter(dimension) => usize::from(*dimension == counter),
        Term::Parameter(_) | Term::Number(_) => 0,
        Term::Apply(_, operands) => operands.iter().map(|it| mentions(it, counter)).sum(),
    }
}

/// Whether it only rises or only falls with the counter, or is this extreme of such terms.
fn is_monotone(term: &Term, counter: usize, extreme: Option<Operator>) -> bool {
    match term {
        Term::Apply(operator, operands) if Some(*operator) == extreme => {
            operands.iter().all(|it| is_monotone(it, counter, extreme))
        }
        Term::Apply(Operator::Choose | Operator::Remainder, _) => mentions(term, counter) == 0,
        Term::Apply(_, operands) => {
            mentions(term, counter) <= 1 && operands.iter().all(|it| is_monotone(it, counter, None))
        }
        Term::Parameter(_) | Term::Counter(_) | Term::Number(_) => true,
    }
}

impl Printer<'_> {
    /// Monotone bounds make the iterations that have all the lanes one stretch of the loop.
    pub(super) fn as_jam<'a>(&self, outer: &'a Range<'a>) -> Option<Jam<'a>> {
        let lanes = self.range(outer.body)?;
        let Run::Jammed(count) = lanes.run else { return None };
        (outer.is_simple()
            && lanes.is_simple()
            && lanes.dimension == outer.dimension + 1
            && !outer.row.is_tile()
            && !matches!(outer.run, Run::Shared { .. })
            && is_monotone(lanes.first, outer.dimension, Some(Operator::Max))
            && is_monotone(lanes.limit?.0, outer.dimension, Some(Operator::Min)))
        .then_some(Jam { outer, lanes, count })
    }

    pub(super) fn jam(&mut self, jam: &Jam, around: &Counters) -> Option<Stmt> {
        let outer = jam.outer;
        let mut around = around.clone();
        let first = self.term(outer.first, &around)?;
        let last = self.last(outer, &around)?;
        if [jam.lanes.first, jam.lanes.limit?.0].iter().all(|it| mentions(it, outer.dimension) == 0) {
            let tests = [self.is_full(jam, &around)?, binary(BinaryOp::Le, first.clone(), last.clone())];
            let holes = [
                ("is_full", build::all(tests).into()),
                ("unrolled", self.unrolled(jam, [first.clone(), last.clone()], &around)?.into()),
                ("edge", self.edge(jam, [first, last], &around)?.into()),
            ];
            return Some(NEST.stmt("lanes_or_edge", &holes));
        }
        let [from, to] = ["from", "to"].map(|stem| word(around.names.fresh(stem)));
        let beside = |op, end: &Expr| binary(op, end.clone(), word(1));
        let holes = [
            ("before", self.edge(jam, [first.clone(), beside(BinaryOp::Sub, &from)], &around)?.into()),
            ("unrolled", self.unrolled(jam, [from.clone(), to.clone()], &around)?.into()),
            ("after", self.edge(jam, [beside(BinaryOp::Add, &to), last.clone()], &around)?.into()),
            ("starts_full", self.is_full(jam, &around.with(outer, from.clone()))?.into()),
            ("ends_full", self.is_full(jam, &around.with(outer, to.clone()))?.into()),
            ("from", from.into()),
            ("to", to.into()),
            ("first", first.into()),
            ("last", last.into()),
        ];
        Some(NEST.stmt("lanes_between_edges", &holes))
    }

    fn is_full(&self, jam: &Jam, counters: &Counters) -> Option<Expr> {
        let span =
            binary(BinaryOp::Sub, self.last(&jam.lanes, counters)?, self.term(jam.lanes.first, counters)?);
        Some(binary(BinaryOp::Eq, span, word(jam.count - 1)))
    }

    fn stretch(&self, name: &str, [from, to]: [Expr; 2], body: Vec<Stmt>) -> Stmt {
        self.for_loop(name, from, binary(BinaryOp::Le, word(name), to), None, body)
    }

    fn edge(&mut self, jam: &Jam, ends: [Expr; 2], around: &Counters) -> Option<Stmt> {
        let (name, inner) = self.enter(jam.outer, around);
        let lanes = self.plain(&jam.lanes, &inner)?;
        Some(self.stretch(&name, ends, vec![lanes]))
    }

    /// The elements that can stay in variables. There are none unless each lane is straight code.
    fn held(&self, lanes: &Range) -> Option<Vec<Held>> {
        let is_straight = |code: &Code| matches!(code, Code::Instance(..));
        if !is_straight(lanes.body) && !matches!(lanes.body, Code::Block(all) if all.iter().all(is_straight))
        {
            return Some(Vec::new());
        }
        let statements: Vec<usize> = instances(lanes.body).iter().map(|it| it.0).collect();
        let path = self.tree.path(*statements.first()?);
        let rows: Vec<_> = path[..=lanes.dimension].iter().filter_map(|step| step.row()).collect();
        Some(held(self.writer.unit, self.dependences, &statements, &rows))
    }

    /// The stretch of the loop that has all the lanes. Each held element is loaded and stored around the whole
    /// loop or around the lanes of one iteration, and the statements use its variable in between.
    fn unrolled(&mut self, jam: &Jam, ends: [Expr; 2], around: &Counters) -> Option<Vec<Stmt>> {
        let lanes = &jam.lanes;
        let mut around = around.clone();
        let points = instances(lanes.body);
        let all = self.held(lanes)?;
        let lane = around.names.fresh("lane");
        let names: Vec<String> = all.iter().map(|_| around.names.fresh("held")).collect();
        let variable = |held: &Held, name: &String| match held.across {
            Across::Loop => build::index(word(name), word(&lane)),
            Across::Lanes => word(name),
        };

        let at_start = around.with(jam.outer, ends[0].clone());
        let first_lane = self.term(lanes.first, &at_start)?;
        let (name, in_loop) = self.enter(jam.outer, &around);
        let own_lane = binary(BinaryOp::Add, first_lane.clone(), word(&lane));
        let each_lane = |body: Vec<Stmt>| {
            let holes: [(&str, Fill); 3] =
                [("lane", (&lane).into()), ("count", jam.count.to_string().into()), ("body", body.into())];
            NEST.stmt("lanes", &holes)
        };
        let [mut before, mut after, mut loads, mut stores] = [const { Vec::new() }; 4];
        for (held, name) in all.iter().zip(&names) {
            let point = points.iter().find(|it| it.0 == held.statement)?.1;
            let element = held.lvalue.clone();
            let own = variable(held, name);
            let moves = [build::assign(own.clone(), element.clone()), build::assign(element, own)];
            let declare = |length: String| build::declare_as(&held.number, &(name.clone() + &length));
            if held.across == Across::Loop {
                let counters = at_start.with(lanes, own_lane.clone());
                let [load, store] = moves.map(|it| self.instance(held.statement, point, vec![it], &counters));
                before.extend([declare(dimension(jam.count, "")), each_lane(load?)]);
                after.push(each_lane(store?));
            } else {
                let counters = in_loop.with(lanes, first_lane.clone());
                let [load, store] = moves.map(|it| self.instance(held.statement, point, vec![it], &counters));
                loads.extend([declare(String::new()), super::scoped(load?)]);
                stores.push(super::scoped(store?));
            }
        }

        self.replaced = all
            .iter()
            .zip(&names)
            .map(|(it, name)| (it.statement, it.lvalue.clone(), variable(it, name)))
            .collect();
        let body = self.body(lanes.body, &in_loop.with(lanes, own_lane));
        self.replaced.clear();
        let whole = self.stretch(&name, ends, [loads, vec![each_lane(body?)], stores].concat());
        let whole = if jam.outer.run == Run::Vector {
            Directive::new(Construct::Simd).before(self.writer.unit, whole)
        } else {
            whole
        };
        Some([before, vec![whole], after].concat())
    }

    /// A statement's code, with variables for the elements that are held in them.
    pub(super) fn code_of(&self, statement: usize) -> Vec<Stmt> {
        let unit = self.writer.unit;
        let mut code = self.writer.nest.statements[statement].code.clone();
        for (_, lvalue, variable) in self.replaced.iter().filter(|it| it.0 == statement) {
            let text = print::expr(unit, lvalue);
            for stmt in &mut code {
                NodeMut::Stmt(stmt).walk(&mut |node| {
                    if let NodeMut::Expr(expr) = node
                        && !matches!(expr.kind, ExprKind::Convert(_) | ExprKind::Paren(_))
                        && print::expr(unit, expr) == text
                    {
                        expr.replace_with(|_| variable.kind.clone());
                    }
                });
            }
        }
        let pinner = Pinner::of_users_code(self.writer);
        let Some(remainder) = &self.writer.nest.statements[statement].remainder else {
            return pinner.stmts(code);
        };
        vec![build::either(
            remainder.is_ahead(self.writer),
            pinner.stmts(code.clone()),
            pinner.in_form(Form::Fused).stmts(code),
        )]
    }
}
