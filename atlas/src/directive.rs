//! The `speculative` directive: taking it off its loop, and checking its lists.

use anyhow::{Result, bail};
use ctree::facts::{Class, LoopFacts};
use ctree::{LoopId, LoopSite, Node, NodeMut, Place, Program, Stmt, StmtKind, Unit};
use std::collections::BTreeMap;

pub struct Directive {
    pub place: Place,
    words: ctree::Directive,
    /// Whether a stage wrote it.
    pub is_claimed: bool,
}

impl Directive {
    /// For a loop that has been lowered before, from the note in its comment.
    pub fn of_lowered(place: Place, note: &str) -> Directive {
        let words = ctree::Directive::parse(note.find("frequent(").map_or("", |at| &note[at..]));
        Directive { place, words, is_claimed: true }
    }

    /// The names of what many iterations store to.
    pub fn frequent(&self) -> Vec<String> {
        self.words.listed(&["frequent"]).into_iter().collect()
    }

    pub fn has_lists(&self) -> bool {
        self.words.has("speculative")
    }
}

fn is_speculative(text: &str) -> bool {
    text.starts_with("omp") && ctree::Directive::parse(text).arguments("speculative").next().is_some()
}

/// Removes the directives from the program, so that their loops are analysed as sequential ones.
pub fn take_all(program: &mut Program) -> Result<BTreeMap<LoopId, Directive>> {
    let mut found = BTreeMap::new();
    for unit in &mut program.units {
        let mut items = std::mem::take(&mut unit.items);
        let is_changeable = |item: &&mut Stmt| item.origin.position().is_none_or(|at| !unit.is_fixed(at));
        for item in items.iter_mut().filter(is_changeable) {
            take(unit, NodeMut::Stmt(item), &mut found)?;
        }
        unit.items = items;
    }
    Ok(found)
}

fn take(unit: &Unit, mut node: NodeMut, found: &mut BTreeMap<LoopId, Directive>) -> Result<()> {
    if let NodeMut::Stmt(stmt) = &mut node {
        let (pragma, is_claimed) = match &stmt.kind {
            StmtKind::Claim(claim) => (&claim.body, true),
            _ => (&**stmt, false),
        };
        if let StmtKind::Pragma { text, body } = &pragma.kind
            && is_speculative(text)
        {
            let directive = Directive {
                place: unit.place_of(pragma.origin),
                words: ctree::Directive::parse(text),
                is_claimed,
            };
            let Some((body, looped)) = body.as_deref().and_then(|body| Some((body, body.as_loop()?))) else {
                bail!("{}: a loop must follow a directive with `speculative`", directive.place);
            };
            directive.check_form()?;
            found.insert(looped.id, directive);
            let mut body = body.clone();
            if body.origin.span() == stmt.origin.span() {
                forget_text(NodeMut::Stmt(&mut body), stmt.origin.span());
            }
            stmt.replace_with(|_| StmtKind::Block(vec![body]));
        }
    }
    node.children().into_iter().try_for_each(|child| take(unit, child, found))
}

/// The text of a macro that makes both the directive and the loop must not be copied.
fn forget_text(node: NodeMut, span: Option<ctree::Span>) {
    node.walk(&mut |mut inner| {
        let origin = inner.origin_mut();
        if let Some(position) = origin.position()
            && origin.span() == span
        {
            *origin = ctree::Origin::Inside(position);
        }
    });
}

impl Directive {
    fn check_form(&self) -> Result<()> {
        if !self.words.starts_with(&["omp", "parallel"]) {
            bail!("{}: `speculative` belongs on `omp parallel for` or `omp parallel`", self.place);
        }
        if !self.words.is_balanced {
            bail!("{}: a parenthesis of this directive is not closed", self.place);
        }
        Ok(())
    }

    /// What is wrong with the lists, if anything.
    pub fn fault(&self, site: &LoopSite, facts: &LoopFacts) -> Option<String> {
        let is_variable = |name: &String| {
            site.unit.symbols.iter().any(|(_, it)| it.name == *name && it.storage().is_some())
        };
        if let Some(name) = self.words.listed(&["speculative"]).into_iter().find(|name| !is_variable(name)) {
            return Some(format!("`{name}` in `speculative(...)` is not a variable"));
        }
        let covered = self.words.listed(&[
            "speculative",
            "private",
            "firstprivate",
            "lastprivate",
            "reduction",
            "linear",
        ]);
        let declared = ctree::syntax::declared_in(Node::Stmt(site.stmt));
        let may_race = |variable: &&ctree::facts::Variable| match variable.class {
            Class::Speculative => variable.written,
            Class::Private => !variable.control,
            Class::Reduction => true,
            Class::Local | Class::Shared => false,
        };
        let omitted = facts
            .variables
            .iter()
            .filter(may_race)
            .filter(|it| !covered.contains(&it.name) && !declared.contains(&it.symbol));
        let names: Vec<String> = omitted.map(|variable| format!("`{}`", variable.name)).collect();
        let them = if names.len() == 1 { "it" } else { "them" };
        (!names.is_empty())
            .then(|| format!("the loop may race on {}; add {them} to `speculative(...)`", names.join(", ")))
    }
}
