//! The file of verdicts that a project commits. It has no line numbers, so moving code does not change it.

use anyhow::{Result, anyhow, bail};
use ctree::facts::{Class, LoopFacts, Verdict};
use ctree::recursion::{Group, RecursionSite};
use ctree::{LoopId, LoopSite, Node, Place, Program, Stmt, StmtKind, fingerprint, lex, print};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashSet};
use std::path::Path;

const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
pub struct Baseline {
    version: u32,
    /// The other loops too, which tell a changed loop from its neighbours.
    pub loops: Vec<Record>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Record {
    pub file: String,
    pub function: String,
    pub header: String,
    /// The loops around it.
    pub depth: usize,
    /// The variables that it uses, with a space between two.
    pub variables: String,
    /// Of its tokens.
    pub digest: String,
    #[serde(rename = "verdict")]
    pub standing: Standing,
}

/// How the header of a group of calls starts.
const CALLS: &str = "calls of ";

impl Record {
    pub fn noun(&self) -> &'static str {
        if self.header.starts_with(CALLS) { "group" } else { "loop" }
    }
}

/// The best first.
#[derive(Clone, Copy, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// BFCA has made it parallel, so that only a race or an edit counts against it.
    Rewritten,
    Parallel,
    Guarded,
    Reassociating,
    Speculative,
    Sequential,
}

impl Standing {
    fn of(facts: &LoopFacts) -> Standing {
        match facts.verdict {
            Verdict::Parallel | Verdict::Guarded if facts.reassociates => Standing::Reassociating,
            Verdict::Parallel => Standing::Parallel,
            Verdict::Guarded => Standing::Guarded,
            Verdict::Speculative => Standing::Speculative,
            Verdict::Sequential => Standing::Sequential,
        }
    }

    pub fn is_independent(self) -> bool {
        self < Standing::Speculative
    }

    pub fn is_worse_than(self, old: Standing) -> bool {
        if old == Standing::Rewritten { !self.is_independent() } else { self > old }
    }

    pub fn words(self) -> &'static str {
        match self {
            Standing::Rewritten => "rewritten to be parallel",
            Standing::Parallel => "parallel",
            Standing::Guarded => "guarded",
            Standing::Reassociating => "parallel only with --reassociate",
            Standing::Speculative => "speculative",
            Standing::Sequential => "sequential",
        }
    }
}

/// A loop or a group of sibling calls of the program as it is now.
pub struct Current {
    pub record: Record,
    pub place: Place,
    pub reason: String,
    /// It needs no guard.
    pub is_proved: bool,
}

impl Current {
    pub fn all_of(program: &Program) -> Vec<Current> {
        let groups = program.recursions().into_iter().flat_map(Current::groups_of);
        Current::loops_of(program).into_iter().chain(groups).collect()
    }

    /// An edit to one that has tasks is told by its seal.
    fn groups_of(site: RecursionSite) -> Vec<Current> {
        let is_rewritten =
            super::sites::tasks::targets(site.unit).values().any(|it| site.recursion.functions.contains(it));
        let current = |group: &Group| {
            let callees = Vec::from_iter(group.calls.iter().map(|it| it.callee.as_str())).join(", ");
            let standing = match group.verdict {
                _ if is_rewritten => Standing::Rewritten,
                Verdict::Parallel => Standing::Parallel,
                Verdict::Guarded => Standing::Guarded,
                Verdict::Speculative | Verdict::Sequential => Standing::Sequential,
            };
            let record = Record {
                file: group.place().path.clone(),
                function: site.unit.symbols[group.function].name.clone(),
                header: [CALLS, &callees].concat(),
                depth: 0,
                variables: String::new(),
                digest: format!("{:08x}", fingerprint::of_bytes(callees.as_bytes())),
                standing,
            };
            Current { record, place: group.place().clone(), reason: group.reason.clone(), is_proved: true }
        };
        site.recursion.groups.iter().map(current).collect()
    }

    pub fn loops_of(program: &Program) -> Vec<Current> {
        let rewritten = rewritten_loops(program);
        let current = |twins: Vec<LoopSite>| {
            let judged = twins.iter().filter_map(|site| Some((site, site.looped.facts.as_ref()?)));
            let (site, facts) = judged.max_by_key(|(_, facts)| Standing::of(facts))?;
            let names: BTreeSet<&str> = facts
                .variables
                .iter()
                .filter(|it| it.class != Class::Local)
                .map(|it| it.name.as_str())
                .collect();
            let text = print::stmt_as_written(site.unit, site.stmt);
            let tokens =
                Vec::from_iter(lex::tokens(text.as_bytes()).filter(lex::Token::is_code).map(|it| it.text));
            let record = Record {
                file: site.place().path,
                function: site.function_name().to_owned(),
                header: header(site),
                depth: site.depth,
                variables: Vec::from_iter(names).join(" "),
                digest: format!("{:08x}", fingerprint::of_bytes(&tokens.join(&b' '))),
                standing: if rewritten.contains(&site.looped.id) {
                    Standing::Rewritten
                } else {
                    Standing::of(facts)
                },
            };
            Some(Current {
                record,
                place: site.place(),
                reason: facts.reason.clone(),
                is_proved: facts.verdict == Verdict::Parallel,
            })
        };
        program.twins().into_iter().filter_map(current).collect()
    }
}

fn header(site: &LoopSite) -> String {
    let condition =
        site.looped.condition.as_ref().map(|it| print::expr_as_written(site.unit, it)).unwrap_or_default();
    format!("{} ({condition})", site.looped.kind.keyword())
}

fn rewritten_loops(program: &Program) -> HashSet<LoopId> {
    let mut loops = HashSet::new();
    let mut pending = Vec::from_iter(
        program.units.iter().flat_map(|unit| &unit.items).map(|item| (Node::Stmt(item), false)),
    );
    while let Some((node, mut is_claimed)) = pending.pop() {
        match node {
            Node::Stmt(Stmt { kind: StmtKind::Claim(claim), .. }) => {
                is_claimed |= claim.kind != ctree::ClaimKind::Skip
            }
            Node::Stmt(stmt) if is_claimed => loops.extend(stmt.as_loop().map(|it| it.id)),
            Node::Stmt(_) | Node::Expr(_) => {}
        }
        pending.extend(node.children().into_iter().map(|child| (child, is_claimed)));
    }
    loops
}

impl Baseline {
    pub fn of(current: &[Current]) -> Baseline {
        Baseline { version: VERSION, loops: current.iter().map(|it| it.record.clone()).collect() }
    }

    pub fn text(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    pub fn read(path: &Path) -> Result<Baseline> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let text = stage::read_text(path)?;
        let located = |error| anyhow!(stage::json_fault(path, &error));
        match serde_json::from_str::<Versioned>(&text).map_err(located)?.version {
            VERSION => serde_json::from_str(&text).map_err(located),
            other => bail!("{}: this bfca reads version {VERSION}, not version {other}", path.display()),
        }
    }
}
