//! The tests that a site's text has. They are compared by their tokens, since one in a directive has no tree.

use super::Findings;
use ctree::facts::{Check, Extent, Plan, Step, Subject, Touch};
use ctree::lex::{self, Token, TokenKind};
use ctree::syntax::{any_expr, named_in};
use ctree::{Expr, ExprKind, Node, SourceFile, Span, Unit, print};
use rewrite::assumptions::{Assumptions, is_generated};

pub struct Provided(Vec<String>);

/// Without parentheses, and without the numbers that keep generated names apart.
fn plain<'a>(tokens: impl Iterator<Item = Token<'a>>) -> Vec<String> {
    let all = tokens
        .flat_map(|token| Some(token).filter(Token::is_code).into_iter().chain(token.directive_tokens()));
    let spelling = |token: Token| {
        let text = String::from_utf8_lossy(token.text);
        let is_numbered =
            token.kind == TokenKind::Word && is_generated(&text) && !text.contains("as_analysed");
        if is_numbered {
            text.trim_end_matches(|it: char| it.is_ascii_digit()).to_owned()
        } else {
            text.into_owned()
        }
    };
    all.map(|token| if token.is("(") || token.is(")") { String::new() } else { spelling(token) })
        .filter(|it| !it.is_empty())
        .collect()
}

impl Provided {
    /// The text of a site, but for its originals.
    pub fn of(file: &SourceFile, site: Span, originals: &[Span]) -> Provided {
        let is_new = |token: &Token| originals.iter().all(|span| !span.range().contains(&token.start));
        Provided(plain(lex::tokens_in(file.text(), site.range()).filter(is_new)))
    }

    /// Whether it has the text, as a whole and not as the start or the end of a sum.
    pub fn has(&self, text: &str) -> bool {
        let wanted = plain(lex::tokens(text.as_bytes()));
        let goes_on = |at: Option<usize>| {
            at.and_then(|at| self.0.get(at)).is_some_and(|it| ["+", "-", "*", "/"].contains(&&**it))
        };
        let mut places = self.0.windows(wanted.len().max(1)).enumerate();
        places.any(|(at, found)| {
            found == wanted && !goes_on(at.checked_sub(1)) && !goes_on(Some(at + wanted.len()))
        })
    }

    pub fn has_helper(&self, stem: &str) -> bool {
        self.0.iter().any(|word| is_generated(word) && word.ends_with(stem))
    }

    /// The first that it does not test, in words.
    pub fn lacks_assumption(&self, assumptions: &Assumptions) -> Option<String> {
        let tests =
            assumptions.at_site.tests.iter().map(|test| print::expr(&Unit::default(), &test.to_expr()));
        let mut at_site = assumptions.at_site.conditions.iter().cloned().chain(tests);
        if let Some(missing) = at_site.find(|text| !self.has(text)) {
            return Some(format!("`{missing}`"));
        }
        let mut witnesses = assumptions.witnesses.values();
        witnesses
            .find(|(name, _)| !self.has(name))
            .map(|(_, questions)| format!("`{}` where its callee is", questions.text()))
    }

    /// Notes each test of a plan's that is not there. `is_exact` is false for a site without a seal, whose checks
    /// of memory may be spelled otherwise.
    pub fn check_plan(&self, unit: &Unit, plan: &Plan, is_exact: bool, findings: &mut Findings) {
        self.check_guard(unit, &plan.guard, is_exact, findings);
        if let Some(size) = plan.sizes.iter().map(|it| print::expr(unit, it)).find(|it| !self.has(it)) {
            findings.doubts.push(format!("it relies on `{size}`, and does not test that"));
        }
        let ready = plan.assistance.as_ref().and_then(|it| it.ready.as_ref()).map(|it| print::expr(unit, it));
        if ready.is_some_and(|it| !self.has(&it)) {
            findings
                .faults
                .push("it does not wait until all is set up that is set up on first use".to_owned());
        }
        let members = plan.assistance.iter().flat_map(|it| &it.members).map(|it| &it.step);
        // A callee may decide how such a loop counts.
        let steps = plan
            .inductions
            .iter()
            .filter_map(|it| it.step.as_ref())
            .chain(members)
            .filter(|it| !is_constant(it));
        let mut counts = plan.trips.iter().chain(steps).filter(|_| !plan.canonical && is_exact);
        if counts.any(|count| !self.has_within(&print::expr(unit, count))) {
            findings.faults.push("it counts its iterations otherwise now".to_owned());
        }
        for copy in &plan.copies {
            if let Subject::Buffer { extent } = &copy.subject
                && is_exact
                && !self.has_within(&print::expr(unit, &extent.end))
            {
                findings.faults.push(format!("its copies of `{}` may be too small", copy.name));
            }
        }
    }

    fn has_within(&self, text: &str) -> bool {
        let wanted = plain(lex::tokens(text.as_bytes()));
        self.0.windows(wanted.len().max(1)).any(|found| found == wanted)
    }

    pub fn check_guard(&self, unit: &Unit, guard: &[Check], is_exact: bool, findings: &mut Findings) {
        for check in guard.iter().filter(|check| !self.has_check(unit, check)) {
            let reason = format!("it needs a check that {}", described(unit, check));
            let holds_today = matches!(check, Check::Holds { condition } if is_constant(condition));
            if holds_today || !is_exact && self.has_one_like(unit, check) {
                findings.doubts.push(format!("{reason}, which it has in another form or not at all"));
            } else {
                findings.faults.push(reason);
            }
        }
    }

    fn has_step(&self, unit: &Unit, step: &Step) -> bool {
        let (Step::Repeat { trips: value, .. } | Step::When { condition: value }) = step;
        self.has(&print::expr(unit, value))
    }

    fn has_check(&self, unit: &Unit, check: &Check) -> bool {
        let spelled = |extent: &Extent| {
            [&extent.base, &extent.start, &extent.end].map(|it| print::expr(unit, it)).join(", ")
        };
        let has_touch = |touch: &Touch| {
            self.has(&spelled(&touch.extent)) && touch.steps.iter().all(|it| self.has_step(unit, it))
        };
        match check {
            Check::Holds { condition } => self.has(&print::expr(unit, condition)),
            Check::Never { steps } => steps.iter().all(|step| self.has_step(unit, step)),
            Check::Apart { first, second, may_coincide, interleaving } => {
                let allowed = interleaving.as_ref().is_some_and(|it| {
                    self.has(
                        &[spelled(&it.first), spelled(&it.second), print::expr(unit, &it.stride)].join(", "),
                    )
                });
                let lets_interleave = |a: &Extent, b: &Extent| {
                    self.has_within(&format!("{}, {} || bfca_interleaved", spelled(a), spelled(b)))
                };
                (allowed || !lets_interleave(first, second) && !lets_interleave(second, first))
                    && [[first, second], [second, first]].iter().any(|[a, b]| {
                        let bases = [a, b].map(|it| format!("const void * {}", print::expr(unit, &it.base)));
                        self.has(&[spelled(a), spelled(b)].join(", "))
                            && (*may_coincide || !self.has(&bases.join(" == ")))
                    })
            }
            Check::HullsApart { first, second } => first.iter().chain(second).all(has_touch),
            Check::Distinct { writes, reads } => writes.iter().chain(reads).all(has_touch),
        }
    }

    /// Whether it has a check of the same kind, on the same variables.
    fn has_one_like(&self, unit: &Unit, check: &Check) -> bool {
        let has_base = |extent: &Extent| self.has_within(&format!("{},", print::expr(unit, &extent.base)));
        match check {
            Check::Holds { condition } => {
                named_in(Node::Expr(condition)).iter().all(|it| self.has_within(&unit.symbols[*it].name))
            }
            Check::Apart { first, second, .. } => {
                let ends = [&first.start, &first.end, &second.start, &second.end];
                (ends.iter().any(|it| names_constant(it)) || first.is_narrowed || second.is_narrowed)
                    && self.has_helper("apart")
                    && has_base(first)
                    && has_base(second)
            }
            Check::Never { .. } => false,
            Check::HullsApart { first, second } => {
                self.has_helper("widen") && first.iter().chain(second).all(|it| has_base(&it.extent))
            }
            Check::Distinct { writes, .. } => {
                self.has_helper("note_write") && writes.iter().all(|it| has_base(&it.extent))
            }
        }
    }
}

/// Such a condition was true when the loop was analysed.
fn is_constant(condition: &Expr) -> bool {
    !any_expr(Node::Expr(condition), |it| matches!(it.kind, ExprKind::Name(_)))
}

fn described(unit: &Unit, check: &Check) -> String {
    let name = |extent: &Extent| format!("`{}`", print::expr(unit, &extent.base));
    let first_of = |touches: &[Touch]| touches.first().map(|it| name(&it.extent)).unwrap_or_default();
    match check {
        Check::Holds { condition } => format!("`{}`", print::expr(unit, condition)),
        Check::Apart { first, second, .. } => {
            format!("what it uses of {} and {} does not overlap", name(first), name(second))
        }
        Check::HullsApart { first, second } => {
            format!("{} and {} do not overlap", first_of(first), first_of(second))
        }
        Check::Never { .. } => {
            "no iteration takes an error path, or finds its scratch space in use".to_owned()
        }
        Check::Distinct { writes, .. } => format!("no two iterations meet in {}", first_of(writes)),
    }
}

/// A site without a seal has that as a number.
fn names_constant(expr: &Expr) -> bool {
    any_expr(Node::Expr(expr), |it| matches!(it.kind, ExprKind::Template(_)) || it.macro_name().is_some())
}
