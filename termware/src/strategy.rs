//! Where rules are tried, and in which order.

use crate::build::Builder;
use crate::conditions::Asker;
use crate::configured::is_configured;
use crate::matching::Matcher;
use crate::rules::{Rule, Rules, Side};
use crate::{scopes, typing};
use anyhow::{Result, anyhow};
use ctree::syntax::{any_stmt, assigned, declaration_of, declared_in, named_by, root_variable};
use ctree::{
    Declaration, Declarator, Expr, ExprKind, LoopId, Node, NodeMut, Origin, Stmt, StmtKind, Storage,
    SymbolId, Type, TypeId, UnaryOp, Unit, WrittenType, print,
};
use rewrite::restrictions::{check_compiler, check_position};
use std::collections::BTreeSet;

/// A rule that doubles its operands reaches this long before the limit on steps.
const MOST_NODES: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Strategy {
    /// Once at each node, before its parts
    TopDown,
    /// Once at each node, after its parts
    BottomUp,
    /// Until no rule applies anywhere
    Fixpoint,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Settings {
    /// Where rules are tried
    #[arg(long, value_enum, default_value = "fixpoint")]
    pub strategy: Strategy,
    /// Give up after so many steps that each work on the result of the one before
    #[arg(long, value_name = "N", default_value_t = 200)]
    pub max_steps: usize,
}

pub struct Rewriter<'a> {
    unit: &'a mut Unit,
    rules: &'a Rules,
    settings: Settings,
    /// A line for each step.
    pub trace: Vec<String>,
    pub(crate) pure: BTreeSet<SymbolId>,
    pub(crate) next_loop: u32,
    /// The rules of the steps that led to the node under way.
    chain: Vec<&'a Rule>,
    origin: Origin,
    function: Surroundings,
    /// The unit's symbols from here on were added by rules.
    first_new: usize,
    /// Absent where the caller sees to other builds itself.
    macros: Option<ctree::macros::Macros>,
}

#[derive(Default)]
struct Surroundings {
    result: Option<TypeId>,
    locals: BTreeSet<SymbolId>,
    addressed: BTreeSet<SymbolId>,
    /// Whether it declares a struct, a union or an enumeration.
    has_tags: bool,
    /// The functions and globals that replacements name.
    named: BTreeSet<SymbolId>,
}

impl<'a> Rewriter<'a> {
    pub fn new(unit: &'a mut Unit, rules: &'a Rules, settings: Settings) -> Rewriter<'a> {
        let first_new = unit.symbols.len();
        let function = Surroundings::default();
        Rewriter {
            unit,
            rules,
            settings,
            trace: Vec::new(),
            pure: BTreeSet::new(),
            next_loop: 0,
            chain: Vec::new(),
            origin: Origin::New,
            function,
            first_new,
            macros: None,
        }
    }

    /// Rewrites code that is no part of the unit's items, but has its symbols and types.
    pub fn statement(&mut self, stmt: &mut Stmt) -> Result<()> {
        self.visit(NodeMut::Stmt(stmt), false).map(drop)
    }

    pub(crate) fn unit(&mut self) -> Result<()> {
        self.macros = Some(ctree::macros::Macros::of(self.unit));
        for mut item in std::mem::take(&mut self.unit.items) {
            if let Some(position) = item.origin.position()
                && check_position(self.unit, position).and(check_compiler(self.unit)).is_ok()
                && let StmtKind::Function(function) = &mut item.kind
            {
                self.enter(function);
                self.statement(&mut function.body)?;
                for symbol in std::mem::take(&mut self.function.named) {
                    self.declare_before(function.symbol, position, symbol);
                }
            }
            self.unit.items.push(item);
        }
        Ok(())
    }

    /// Declares what a replacement in the function names, if nothing before the function does.
    fn declare_before(&mut self, function: SymbolId, position: ctree::Position, symbol: SymbolId) {
        let own = &self.unit.symbols[symbol];
        let is_new = symbol.0 as usize >= self.first_new;
        let is_later = symbol != function
            && own.position.is_some_and(|it| it.file == position.file && it.offset > position.offset);
        if !(is_new || is_later) || self.unit.items.iter().any(|it| declaration_of(it, symbol).is_some()) {
            return;
        }
        let written = WrittenType::plain(own.ty);
        let is_extern = own.storage().is_some() && own.linkage == ctree::Linkage::External;
        let declarators =
            vec![Declarator { symbol, written, is_extern, initializer: None, attributes: Vec::new() }];
        let kind = StmtKind::Declaration(Declaration { declarators, ..Declaration::default() });
        self.unit.items.push(Stmt { kind, origin: Origin::Inside(position) });
    }

    fn enter(&mut self, function: &ctree::Function) {
        let mut locals = declared_in(Node::Stmt(&function.body));
        locals.extend(function.parameters.iter().map(|it| it.symbol));
        let result = if let Type::Function { result, .. } =
            self.unit.types.resolve(self.unit.symbols[function.symbol].ty)
        {
            Some(*result)
        } else {
            None
        };
        let declares_tag =
            |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Declaration(it) if !it.tags.is_empty());
        let has_tags = any_stmt(Node::Stmt(&function.body), declares_tag);
        self.function = Surroundings { result, locals, has_tags, ..Surroundings::default() };
        self.note_addresses(Node::Stmt(&function.body));
    }

    fn note_addresses(&mut self, code: Node) {
        code.walk(&mut |node| match node {
            Node::Expr(Expr { kind: ExprKind::Unary(UnaryOp::AddressOf, inner), .. }) => {
                self.function.addressed.extend(root_variable(self.unit, inner))
            }
            _ if ctree::syntax::is_unmodelled(node) => self.function.addressed.extend(named_by(node)),
            _ => {}
        });
    }

    pub(crate) fn endless(&self) -> anyhow::Error {
        let recent = &self.chain[self.chain.len() / 2..];
        let names = BTreeSet::from_iter(recent.iter().map(|it| format!("`{}` ({})", it.name, it.place)));
        let culprit = if names.is_empty() {
            self.trace.last().cloned().unwrap_or_default()
        } else {
            Vec::from_iter(names).join(" and ")
        };
        anyhow!(
            "{}: the rewriting does not end, or needs a larger --max-steps: {culprit} still applies",
            self.unit.place_of(self.origin)
        )
    }

    /// Returns whether anything changed.
    fn visit(&mut self, mut node: NodeMut, is_place: bool) -> Result<bool> {
        let outer = self.origin;
        let length = self.chain.len();
        self.origin = Some(node.as_node().origin()).filter(|it| it.position().is_some()).unwrap_or(outer);
        let mut is_changed = false;
        if self.settings.strategy == Strategy::TopDown {
            is_changed = self.step(node.reborrow(), is_place)?;
        }
        loop {
            is_changed |= self.parts(node.reborrow(), is_place)?;
            let has_stepped =
                self.settings.strategy != Strategy::TopDown && self.step(node.reborrow(), is_place)?;
            is_changed |= has_stepped;
            if !has_stepped || self.settings.strategy != Strategy::Fixpoint {
                break;
            }
        }
        self.chain.truncate(length);
        self.origin = outer;
        Ok(is_changed)
    }

    fn parts(&mut self, mut node: NodeMut, is_place: bool) -> Result<bool> {
        let is_static = |id: &SymbolId| {
            matches!(self.unit.symbols[*id].storage(), Some(Storage::Static | Storage::Thread))
        };
        // These need constants, belong to another stage, or have to keep their form.
        let (skipped, has_place) = match node.as_node() {
            Node::Stmt(it) => match &it.kind {
                StmtKind::Claim(_) | StmtKind::Pragma { .. } | StmtKind::Template(_) => return Ok(false),
                _ if scopes::declared_by(node.as_node()).iter().any(is_static) => return Ok(false),
                StmtKind::Case { last, .. } => (1 + usize::from(last.is_some()), false),
                _ => (0, false),
            },
            Node::Expr(it) => match it.kind {
                ExprKind::SizeOf { .. } | ExprKind::Template(_) => return Ok(false),
                ExprKind::Paren(_) | ExprKind::Member { arrow: false, .. } => (0, is_place),
                _ => (0, assigned(it).is_some() || matches!(it.kind, ExprKind::Unary(UnaryOp::AddressOf, _))),
            },
        };
        let is_for =
            matches!(node.as_node(), Node::Stmt(it) if it.as_loop().is_some_and(|it| it.initial.is_some()));
        let mut is_changed = false;
        for (at, child) in node.reborrow().children().into_iter().enumerate().skip(skipped) {
            is_changed |= if is_for && at == 0 {
                self.parts(child, false)?
            } else {
                self.visit(child, has_place && at == 0)?
            };
        }
        if is_changed && let NodeMut::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) = node {
            looped.facts = None;
        }
        Ok(is_changed)
    }

    fn step(&mut self, node: NodeMut, is_place: bool) -> Result<bool> {
        match node {
            NodeMut::Expr(Expr { kind: ExprKind::Paren(_) | ExprKind::Convert(_), .. }) => Ok(false),
            NodeMut::Expr(expr) => {
                let Some(Side::Expr(new)) = self.first(&[Node::Expr(expr)], &[], is_place)? else {
                    return Ok(false);
                };
                expr.ty = new.ty;
                // In parentheses, the user's own text for it can still be copied.
                expr.replace_with(|_| {
                    if new.origin.span().is_some()
                        && !Node::Expr(&new).children().is_empty()
                        && !typing::is_lvalue(&new)
                    {
                        ExprKind::Paren(Box::new(new))
                    } else {
                        new.kind
                    }
                });
                Ok(true)
            }
            NodeMut::Stmt(Stmt { kind: StmtKind::Block(stmts), .. }) => self.runs(stmts),
            NodeMut::Stmt(Stmt { kind: StmtKind::Declaration(_), .. }) => Ok(false),
            NodeMut::Stmt(stmt) => {
                let Some(Side::Stmts(mut new)) = self.first(&[Node::Stmt(stmt)], &[], false)? else {
                    return Ok(false);
                };
                let is_one = new.len() == 1 && !matches!(new[0].kind, StmtKind::Declaration(_));
                stmt.replace_with(|_| if is_one { new.remove(0).kind } else { StmtKind::Block(new) });
                Ok(true)
            }
        }
    }

    /// Tries the patterns of several statements, and those of one declaration, at each place in a block.
    fn runs(&mut self, stmts: &mut Vec<Stmt>) -> Result<bool> {
        let lengths = BTreeSet::from_iter(self.rules.all.iter().map(|it| it.pattern.nodes().len()));
        let mut at = 0;
        let mut is_changed = false;
        let outer = self.chain.len();
        let mut last = Vec::new();
        while at < stmts.len() {
            let mut next = at + 1;
            let is_declaration = matches!(stmts[at].kind, StmtKind::Declaration(_));
            self.origin = Some(stmts[at].origin).filter(|it| it.position().is_some()).unwrap_or(self.origin);
            for end in lengths.iter().rev().filter(|it| **it > 1 || is_declaration).map(|it| at + it) {
                let Some((run, rest)) = stmts.get(at..end).zip(stmts.get(end..)) else { continue };
                if let Some(Side::Stmts(mut new)) =
                    self.first(&Vec::from_iter(run.iter().map(Node::Stmt)), rest, false)?
                {
                    if let ([only], Some(span)) = (&mut new[..], ctree::neighbours::covering(self.unit, run))
                    {
                        only.origin = Origin::Replaces(span);
                    }
                    next = at + new.len();
                    is_changed = true;
                    last = self.chain.split_off(outer);
                    stmts.splice(at..end, new);
                    break;
                }
            }
            at = next;
        }
        self.chain.extend(last);
        Ok(is_changed)
    }

    /// The replacement of the first rule that applies.
    fn first(&mut self, old: &[Node], following: &[Stmt], is_place: bool) -> Result<Option<Side>> {
        let rules = self.rules;
        let Some((rule, mut new)) =
            rules.all.iter().find_map(|rule| Some((rule, self.apply(rule, old, following, is_place)?)))
        else {
            return Ok(None);
        };
        let mut size = 0;
        for it in new.nodes() {
            it.walk(&mut |_| size += 1);
        }
        self.chain.push(rule);
        if self.chain.len() > self.settings.max_steps || size > MOST_NODES {
            return Err(self.endless());
        }
        let [before, after] = [old, &new.nodes()].map(|nodes| self.shown(nodes));
        self.trace.push(format!("{}: {}: {before} -> {after}", self.unit.place_of(self.origin), rule.name));
        for it in new.nodes() {
            self.note_addresses(it);
        }
        if let Side::Stmts(stmts) = &mut new {
            for it in stmts {
                self.renumber(it);
            }
        }
        Ok(Some(new))
    }

    fn shown(&self, nodes: &[Node]) -> String {
        let texts = nodes.iter().map(|it| match it {
            Node::Expr(it) => print::expr_as_written(self.unit, it),
            Node::Stmt(it) => print::stmt_as_written(self.unit, it),
        });
        let text = texts.collect::<Vec<_>>().join(" ");
        if text.chars().count() > 100 { format!("{text:.97}...") } else { text }
    }

    /// A rule may have copied loops or made new ones.
    fn renumber(&mut self, stmt: &mut Stmt) {
        stmt.walk_stmts_mut(&mut |it| {
            if let StmtKind::Loop(looped) = &mut it.kind {
                looped.id = LoopId(self.next_loop);
                looped.facts = None;
                self.next_loop += 1;
                if it.origin == Origin::New {
                    it.origin = self.origin.position().map_or(Origin::New, Origin::Inside);
                }
            }
        });
    }

    /// Whether new code spells a type with a name that may mean something else in this function.
    fn writes_hidden_type(&self, node: Node) -> bool {
        let types = match node {
            _ if node.origin() != Origin::New => Vec::new(),
            Node::Expr(Expr { kind: ExprKind::Cast { to, .. }, .. }) => vec![to.ty],
            _ => scopes::declared_by(node).iter().map(|it| self.unit.symbols[*it].ty).collect(),
        };
        let spelled =
            String::from_iter(types.into_iter().map(|it| print::declaration(&self.unit.types, it, "") + " "));
        spelled.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| {
            self.function.has_tags && ["struct", "union", "enum"].contains(&word)
                || self.function.locals.iter().any(|it| self.unit.symbols[*it].name == word)
        })
    }

    fn apply(&mut self, rule: &Rule, old: &[Node], following: &[Stmt], is_place: bool) -> Option<Side> {
        let mut matcher = Matcher { rule, unit: self.unit, bindings: Default::default() };
        if !matcher.all(rule.pattern.nodes(), old.to_vec())
            || old
                .iter()
                .any(|it| self.macros.as_ref().is_some_and(|macros| is_configured(self.unit, macros, *it)))
        {
            return None;
        }
        let bindings = matcher.bindings;
        let mut builder =
            Builder { rule, unit: self.unit, bindings, result: self.function.result, named: Vec::new() };
        let addressed = &self.function.addressed;
        let mut asker = Asker { builder: &mut builder, matched: old, pure: &self.pure, addressed };
        if asker.holds(&rule.condition) != Some(true) {
            return None;
        }
        let new = match (&rule.replacement, old) {
            (Side::Expr(it), [Node::Expr(old)]) => {
                Side::Expr(fitted(builder.expr(it)?, old, is_place, &mut builder)?)
            }
            (Side::Stmts(all), _) => {
                Side::Stmts(all.iter().map(|it| builder.stmt(it)).collect::<Option<_>>()?)
            }
            (Side::Expr(_), _) => return None,
        };
        let named = builder.named;
        let symbols = &self.unit.symbols;
        let is_hidden = |id: &SymbolId| {
            self.function.locals.iter().any(|it| it != id && symbols[*it].name == symbols[*id].name)
        };
        if named.iter().any(is_hidden)
            || !scopes::are_kept(self.unit, old, &new.nodes(), following)
            || new.nodes().into_iter().any(|it| it.any(&mut |it| self.writes_hidden_type(it)))
        {
            return None;
        }
        self.function.named.extend(named);
        Some(new)
    }
}

/// The replacement with the type of what it replaces, on which the code around relies.
fn fitted(new: Expr, old: &Expr, is_place: bool, builder: &mut Builder) -> Option<Expr> {
    let types = &builder.unit.types;
    let is_number = |ty| types.is_integer(ty) || types.is_floating(ty);
    if is_place && (!typing::is_lvalue(&new) || types.qualifiers(new.ty) != types.qualifiers(old.ty)) {
        None
    } else if types.resolve(new.ty) == types.resolve(old.ty)
        && typing::is_bit_field(builder.unit, &new) == typing::is_bit_field(builder.unit, old)
    {
        Some(new)
    } else if is_place || typing::is_bit_field(builder.unit, old) {
        None
    } else if is_number(new.ty) && is_number(old.ty)
        || types.is_pointer(old.ty) && types.pointee(new.ty).is_some()
        || *types.resolve(old.ty) == Type::Void
    {
        let ty = typing::plain(builder.unit, old.ty);
        Some(builder.cast(new, ty))
    } else {
        None
    }
}
