//! Takes nests for this stage, so that later ones leave them and what is around them alone.

use crate::Variant;
use crate::code::{Helpers, NEST};
use ctree::{Claim, Fill, LoopId, LoopSite, Node, Program, Stmt, StmtKind, Unit, neighbours};
use std::collections::{BTreeMap, BTreeSet};

/// Macros are expanded in directives, so the user must not have one by any of these names.
const DIRECTIVE_WORDS: [&str; 7] = ["omp", "parallel", "simd", "schedule", "dynamic", "nowait", "unroll"];

/// The tree does not show which variables these name.
const MEASURES: [&str; 7] =
    ["typeof", "__typeof", "__typeof__", "_Alignof", "__alignof__", "alignof", "_Generic"];

const MOST_FUSED: usize = 6;

pub struct Rewrite {
    /// The nest, and any after it that are fused with it.
    pub roots: Vec<LoopId>,
    pub variant: Variant,
    pub note: String,
    pub holes: Vec<(&'static str, Fill)>,
}

/// Why the nest's text must stay as it is, if it must.
pub fn check(program: &Program, site: &LoopSite, allows_openmp: bool) -> Result<(), String> {
    let unit = site.unit;
    let position = site.stmt.origin.position().ok_or("a stage made it")?;
    let readers = program.readers(&unit.files[position.file].path);
    let text = site.stmt.origin.span().map_or(&[][..], |span| unit.files[span.file].slice(span.range()));
    let is_unrepeatable =
        |token: ctree::lex::Token| token.kind == ctree::lex::TokenKind::Directive || token.is("__COUNTER__");
    let reason = match () {
        () if unit.is_fixed(position) || readers > 1 => "its text is compiled more than once",
        () if unit.why_kept(position).is_some() => {
            "its file is generated, or included by files that were not analysed"
        }
        () if site.depth >= analysis::MOST_LEVELS => "it lies in too deep a nest",
        () if site.pragma.is_some() => "a pragma of its own governs it",
        () if ctree::lex::tokens(text).any(is_unrepeatable) => {
            "it has a preprocessor directive or `__COUNTER__` inside"
        }
        () if unit
            .defined_macros()
            .iter()
            .any(|(name, _)| DIRECTIVE_WORDS.iter().any(|it| it.as_bytes() == *name)) =>
        {
            "a macro is named like a word of OpenMP's"
        }
        () if !allows_openmp => "the program forks, or defines OpenMP's functions itself",
        () if unit.words_behind(text).iter().any(|word| MEASURES.iter().any(|it| it.as_bytes() == *word)) => {
            "it has a `typeof`, an `alignof` or a `_Generic`"
        }
        () if unit.is_c89() => "the new loops need C99",
        () if unit.extra_precision_flag().is_some() => {
            "x87 arithmetic would keep its extra precision in other places"
        }
        () => {
            return site.looped.facts.as_ref().and_then(|facts| facts.left_alone.clone()).map_or(Ok(()), Err);
        }
    };
    Err(reason.to_owned())
}

/// For each loop, the loop that follows it with nothing between them.
pub struct Followers<'p>(BTreeMap<LoopId, LoopSite<'p>>);

impl<'p> Followers<'p> {
    pub fn of(program: &'p Program, sites: &[LoopSite<'p>]) -> Self {
        let sites = BTreeMap::from_iter(sites.iter().map(|site| (site.looped.id, *site)));
        let mut next = BTreeMap::new();
        for unit in &program.units {
            let link = |pair: &[Stmt]| {
                let link = (pair[0].as_loop()?.id, *sites.get(&pair[1].as_loop()?.id)?);
                neighbours::covering(unit, pair).map(|_| link)
            };
            for item in &unit.items {
                Node::Stmt(item).walk(&mut |node| {
                    if let Node::Stmt(Stmt { kind: StmtKind::Block(stmts), .. }) = node {
                        next.extend(stmts.windows(2).filter_map(link));
                    }
                });
            }
        }
        Followers(next)
    }

    /// A loop, and those that might be fused with it.
    pub fn run_from(&self, site: LoopSite<'p>) -> Vec<LoopSite<'p>> {
        std::iter::successors(Some(site), |it| self.0.get(&it.looped.id).copied()).take(MOST_FUSED).collect()
    }
}

/// The loops that run inside one that is independent. Taking such a nest would keep that from the threads.
pub fn in_parallel_loops(program: &Program) -> BTreeSet<LoopId> {
    let (mut independent, mut inside) = (BTreeSet::new(), BTreeSet::new());
    for site in program.loops() {
        if site.parent.is_some_and(|parent| independent.contains(&parent) || inside.contains(&parent)) {
            inside.insert(site.looped.id);
        }
        if let Some(facts) = site.looped.facts.as_ref().filter(|facts| facts.verdict.is_independent()) {
            independent.insert(site.looped.id);
            inside.extend(facts.plan.iter().flat_map(|plan| &plan.reaches));
        }
    }
    inside
}

pub fn apply(program: &mut Program, rewrites: Vec<Rewrite>, helpers: &[Helpers]) {
    let notes: BTreeMap<LoopId, String> =
        rewrites.iter().flat_map(|it| it.roots.iter().map(|root| (*root, it.note.clone()))).collect();
    let mut rewrites: BTreeMap<LoopId, Rewrite> = rewrites.into_iter().map(|it| (it.roots[0], it)).collect();
    ctree::claims::take(program, &notes, "restructured");
    for (unit, helpers) in program.units.iter_mut().zip(helpers) {
        let before = rewrites.len();
        let mut items = std::mem::take(&mut unit.items);
        for item in &mut items {
            item.walk_stmts_mut(&mut |stmt| {
                claim_fused(unit, stmt, &mut rewrites);
                let id = stmt.as_loop().map(|it| it.id);
                let alone = id.filter(|id| rewrites.get(id).is_some_and(|it| it.roots.len() == 1));
                if let Some(rewrite) = alone.and_then(|id| rewrites.remove(&id)) {
                    claim(stmt, rewrite);
                }
            });
        }
        unit.items = items;
        unit.prelude.extend((rewrites.len() < before).then(|| NEST.stmt("helpers", &helpers.holes())));
    }
}

/// Claims each run of a block's nests that is fused.
fn claim_fused(unit: &Unit, block: &mut Stmt, rewrites: &mut BTreeMap<LoopId, Rewrite>) {
    let StmtKind::Block(stmts) = &block.kind else { return };
    let run_at = |(at, stmt): (usize, &Stmt)| {
        let id = stmt.as_loop()?.id;
        let length = Some(rewrites.get(&id)?.roots.len()).filter(|length| *length > 1)?;
        Some((at..at + length, rewrites.remove(&id)?))
    };
    let (runs, fused): (Vec<_>, Vec<_>) = stmts.iter().enumerate().filter_map(run_at).unzip();
    let positions = neighbours::group(unit, block, &runs);
    let StmtKind::Block(stmts) = &mut block.kind else { return };
    for (at, rewrite) in positions.into_iter().zip(fused).filter_map(|(at, it)| Some((at?, it))) {
        claim(&mut stmts[at], rewrite);
    }
}

fn claim(stmt: &mut Stmt, Rewrite { roots, note, mut holes, .. }: Rewrite) {
    stmt.replace_with(|original| {
        holes.push(("original", original.into()));
        StmtKind::Claim(Box::new(Claim {
            kind: ctree::ClaimKind::Rewrite(ctree::facts::Strategy::Restructured),
            note,
            loops: roots,
            body: NEST.stmt("nest", &holes),
            profile: None,
        }))
    });
}
