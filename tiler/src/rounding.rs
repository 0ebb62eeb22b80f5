//! Keeps a nest's multiply-adds rounded as the original's are.
//!
//! By default the new code tests whether its build fuses any, and if so leaves the work to the original. A [`Pin`]
//! says what one build makes of the original. In that build the new code does the same, whatever the compiler prefers.

use crate::code::Writer;
use crate::indices::Poly;
use anyhow::{Result, bail};
use ctree::build::{self, binary, word};
use ctree::syntax::any_expr;
use ctree::{
    BinaryOp, Expr, ExprKind, Fill, Hindrance, LoopSite, Names, Node, NodeMut, Origin, Program, Refusal,
    Stmt, StmtKind, Templates, Type, TypeId, UnaryOp, Unit,
};
use rewrite::fusing::{self, Reach};
use rewrite::helpers::Group;
use serde::{Deserialize, Serialize};

/// A compiler may keep a shorter sum out of its vector loop.
const LEAST_TERMS: u32 = 32;

pub const ROUNDING: Templates = Templates(include_str!("../templates/rounding.c"));

pub const SAMPLE: Group =
    Group { templates: ROUNDING, template: "sample", serves: &["sample_sum", "sample_dot"] };

/// A C file with the sum by which new code knows its build, and with no other arithmetic in a loop.
pub fn sample_sum() -> String {
    let holes = ["sample_sum", "sample_dot"].map(|name| (name, name.into()));
    ["sample", "sample_user"].map(|template| ROUNDING.text(template, &holes) + "\n").concat()
}

/// These names are stored in users' files of choices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    Fused,
    Unfused,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pin {
    pub form: Form,
    /// The predefined macros by which the build is known, as `NAME=NUMBER`.
    pub build: Vec<String>,
    /// The original's vector loops are unfused, but the terms of a sum that fill no vector of this length are fused.
    pub lanes: Option<u32>,
    /// The lanes of the narrowest of those vectors.
    pub remainder: Option<u32>,
    /// The exceptions to the fused form, by their numbers among the nest's multiply-adds.
    pub unfused_sums: Vec<u32>,
    /// What that build makes of [`sample_sum`].
    pub sample_sum: Option<u8>,
}

impl Pin {
    pub fn checked(self) -> Result<Pin> {
        let Pin { form, ref build, lanes, remainder, .. } = self;
        let is_word =
            |text: &str| !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        let is_macro =
            |text: &str| text.split_once('=').is_some_and(|(name, value)| is_word(name) && is_word(value));
        if let Some(text) = build.iter().find(|it| !is_macro(it)) {
            bail!("`{text}` does not describe a build; expected a macro and its value, as in __GNUC__=12");
        }
        if lanes.or(remainder).is_some()
            && (form == Form::Fused || lanes.unwrap_or(0) == 0 || remainder == Some(0))
        {
            bail!("a number of lanes must be positive, and goes with the unfused form");
        }
        Ok(self)
    }
}

/// For a nest with multiply-adds that must not change.
#[derive(Clone)]
pub struct Rounding {
    pub pin: Option<Pin>,
    /// Where the pin's unfused sums are.
    unfused: Vec<Origin>,
    /// The names of the templates' variables and macros.
    holes: Vec<(&'static str, Fill)>,
}

impl Rounding {
    /// `None` if the nests may be rewritten without a thought for fusing.
    pub fn of<'p>(
        program: &'p Program,
        region: &[LoopSite<'p>],
        pin: Option<Pin>,
        names: &mut Names,
    ) -> Result<Option<Rounding>, Refusal> {
        let reach = Reach::of(program, region);
        let multiply_adds = reach.multiply_adds();
        if multiply_adds.is_empty() || fusing::is_allowed(region[0].unit) {
            return Ok(None);
        }
        let is_own_and_real = |it: &fusing::MultiplyAdd| {
            it.part.callee.is_none() && real_name(it.part.unit, it.expr.ty).is_some()
        };
        let pin = pin.filter(|_| multiply_adds.iter().all(is_own_and_real) && !reach.callees_multiply());
        let has_sum = multiply_adds.iter().any(|it| it.total.is_some());
        let pin = pin.map(|pin| Pin { sample_sum: pin.sample_sum.filter(|_| has_sum), ..pin });
        if pin.is_none() && fusing::matters(&region[0]) {
            return Err(Hindrance::Rounding.because(
                "new loops could fuse its multiply-adds differently; -ffp-contract=off or --reassociate lifts that",
            ));
        }
        let stems = ["near_one", "rounds_alike", "zero", "fma", "fmaf"];
        let numbers = pin.iter().flat_map(|pin| &pin.unfused_sums);
        let unfused =
            numbers.filter_map(|it| multiply_adds.get(*it as usize)).map(|it| it.expr.origin).collect();
        Ok(Some(Rounding {
            pin,
            unfused,
            holes: stems.map(|stem| (stem, names.fresh(stem).into())).to_vec(),
        }))
    }

    fn with(&self, more: &[(&'static str, Fill)]) -> Vec<(&'static str, Fill)> {
        [more, &self.holes].concat()
    }

    fn form(&self) -> Option<Form> {
        self.pin.as_ref().map(|pin| pin.form)
    }

    /// Makes the parts of a site take the original wherever the new code might round differently.
    pub fn guard(&self, writer: &Writer, holes: &mut [(&'static str, Fill)]) -> Option<()> {
        let is_macro = |text: &String| {
            let (name, value) = text.split_once('=')?;
            Some(ROUNDING.text("is_macro", &[("name", name.into()), ("value", value.into())]))
        };
        let tests = Vec::from_iter(self.pin.iter().flat_map(|pin| &pin.build).filter_map(is_macro));
        let build = if tests.is_empty() { "1".to_owned() } else { tests.join(" && ") };
        let has_remainders = writer.nest.has_remainders;
        let template = match self.form() {
            Some(_) if has_remainders || !self.unfused.is_empty() => "mixed",
            None => "as_written",
            Some(Form::Fused) => "fused",
            Some(Form::Unfused) => "unfused",
        };
        let mut has_no_remainder = word(1);
        if let Some(lanes) = self.pin.as_ref().and_then(|pin| pin.lanes) {
            let is_whole = |terms: &Poly| {
                let holes = [
                    ("terms", writer.wide(terms).into()),
                    ("least", Fill::number(LEAST_TERMS)),
                    ("lanes", Fill::number(lanes)),
                ];
                ROUNDING.untyped("is_whole", &holes)
            };
            has_no_remainder = build::all(writer.nest.fixed_sums.as_ref()?.iter().map(is_whole));
        }
        let all = self.with(&[
            ("fuses", ROUNDING.untyped("fuses", &self.holes).into()),
            ("build", build.into()),
            ("has_no_remainder", has_no_remainder.into()),
        ]);
        let mut alike = vec![self.name("rounds_alike")];
        if let Some(expected) = self.pin.as_ref().and_then(|pin| pin.sample_sum) {
            let more = [writer.helpers.hole("sample_sum"), ("expected", Fill::number(expected))];
            alike.push(ROUNDING.untyped("sums_alike", &[&all[..], &more].concat()));
        }
        for (hole, fill) in holes {
            match (*hole, fill) {
                ("sizes", Fill::Stmts(stmts)) => {
                    stmts.extend(["near_one", template].map(|it| ROUNDING.stmt(it, &all)))
                }
                ("has_all", Fill::Expr(test)) => {
                    *test = build::all([test.clone()].into_iter().chain(alike.clone()))
                }
                _ => {}
            }
        }
        Some(())
    }

    fn name(&self, stem: &str) -> Expr {
        match self.holes.iter().find(|(hole, _)| *hole == stem) {
            Some((_, Fill::Word(name))) => word(name),
            _ => word(stem),
        }
    }
}

/// `float` or `double`. No processor fuses a wider type.
pub fn real_name(unit: &Unit, ty: TypeId) -> Option<&str> {
    match unit.types.resolve(ty) {
        Type::Float { name, bytes: 4 | 8 } => Some(name),
        _ => None,
    }
}

/// Writes arithmetic in its nest's form.
#[derive(Clone, Copy)]
pub struct Pinner<'a> {
    unit: &'a Unit,
    rounding: Option<&'a Rounding>,
    /// In a kernel's formula, whose nodes have no types, the type of them all.
    formula: Option<TypeId>,
    form: Option<Form>,
}

impl<'a> Pinner<'a> {
    pub fn of_users_code(writer: &Writer<'a>) -> Pinner<'a> {
        let rounding = writer.nest.rounding.as_ref();
        Pinner { unit: writer.unit, rounding, formula: None, form: rounding.and_then(Rounding::form) }
    }

    pub fn in_form(self, form: Form) -> Pinner<'a> {
        Pinner { form: Some(form), ..self }
    }

    /// For this code, or for what is made of it.
    pub fn of_code(self, code: &[Stmt]) -> Pinner<'a> {
        let is_exception = |expr: &Expr| self.rounding.is_some_and(|it| it.unfused.contains(&expr.origin));
        if code.iter().any(|it| any_expr(Node::Stmt(it), is_exception)) {
            self.in_form(Form::Unfused)
        } else {
            self
        }
    }

    /// The fused form of an update of vectors is the update as it is written: C has no `fma` for them, and
    /// compilers fuse the many independent sums of a kernel wherever they fuse at all.
    pub fn of_formula(self, ty: TypeId, is_vector: bool) -> Pinner<'a> {
        Pinner { formula: Some(ty), form: self.form.filter(|it| !is_vector || *it != Form::Fused), ..self }
    }

    pub fn stmts(self, mut code: Vec<Stmt>) -> Vec<Stmt> {
        for stmt in &mut code {
            self.pin(NodeMut::Stmt(stmt), false);
        }
        code
    }

    pub fn expr(self, mut expr: Expr) -> Expr {
        self.pin(NodeMut::Expr(&mut expr), false);
        expr
    }

    fn pin(&self, mut node: NodeMut, is_factor: bool) {
        let Some(rounding) = self.rounding else { return };
        let has_factors = match &node {
            NodeMut::Expr(expr) => match expr.kind {
                ExprKind::Index { .. } | ExprKind::SizeOf { .. } | ExprKind::Template(_) => return,
                ExprKind::Paren(_) => is_factor,
                ExprKind::Binary(op, ..) => matches!(op, BinaryOp::Mul | BinaryOp::Div),
                _ => false,
            },
            NodeMut::Stmt(stmt) if matches!(stmt.kind, StmtKind::Expr(_)) => {
                let own = self.of_code(std::slice::from_ref(stmt));
                return node.children().into_iter().for_each(|child| own.pin(child, false));
            }
            NodeMut::Stmt(_) => false,
        };
        for child in node.reborrow().children() {
            self.pin(child, has_factors);
        }
        let NodeMut::Expr(expr) = node else { return };
        let pinned = match self.form {
            Some(Form::Fused) => self.fused(rounding, expr),
            Some(Form::Unfused) if !is_factor => self.unfused(rounding, expr),
            _ => None,
        };
        if let Some(pinned) = pinned {
            expr.replace_with(|_| pinned.kind);
        }
    }

    /// The addresses that tiler builds have no true types.
    fn type_of(&self, expr: &Expr) -> Option<&str> {
        real_name(self.unit, self.formula.or((expr.origin != Origin::New).then_some(expr.ty))?)
    }

    /// `a * b` becomes `(a * b - zero)`. That is the rounded product, whether or not it is fused, and no product itself.
    fn unfused(&self, rounding: &Rounding, expr: &Expr) -> Option<Expr> {
        let ty = self.type_of(expr)?;
        let is_product = match self.formula {
            Some(_) => matches!(expr.kind, ExprKind::Binary(BinaryOp::Mul, ..)),
            None => fusing::is_product(self.unit, expr),
        };
        let rounded = |product: Expr| {
            ROUNDING.untyped("rounded", &rounding.with(&[("product", product.into()), ("type", ty.into())]))
        };
        match &expr.kind {
            _ if !is_product => None,
            ExprKind::Assign { op: Some(op), target, value } => {
                Some(assignment(target, rounded(binary(*op, (**target).clone(), (**value).clone()))))
            }
            kind => Some(rounded(Expr::new(kind.clone(), expr.ty))),
        }
    }

    /// `a * b + c` becomes `fma(a, b, c)`. Of two products, compilers fuse the first.
    fn fused(&self, rounding: &Rounding, expr: &Expr) -> Option<Expr> {
        let ty = self.type_of(expr)?;
        let factors = |term: &Expr| match &term.without_parens().kind {
            ExprKind::Binary(BinaryOp::Mul, a, b) if self.type_of(term) == Some(ty) => {
                Some(((**a).clone(), (**b).clone()))
            }
            _ => None,
        };
        let signed =
            |op, value: Expr| if op == BinaryOp::Sub { build::unary(UnaryOp::Negate, value) } else { value };
        let fma = |first: Expr, second: Expr, addend: Expr| {
            let name = rounding.name(if ty == "float" { "fmaf" } else { "fma" });
            let holes = [("fma", name), ("first", first), ("second", second), ("addend", addend)];
            ROUNDING.untyped("fma", &holes.map(|(hole, value)| (hole, value.into())))
        };
        match &expr.kind {
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) => match factors(left) {
                Some((a, b)) => Some(fma(a, b, signed(*op, (**right).clone()))),
                None => factors(right).map(|(a, b)| fma(signed(*op, a), b, (**left).clone())),
            },
            ExprKind::Assign { op: Some(op @ (BinaryOp::Add | BinaryOp::Sub)), target, value } => {
                factors(value).map(|(a, b)| assignment(target, fma(signed(*op, a), b, (**target).clone())))
            }
            _ => None,
        }
    }
}

/// The target is evaluated twice, which is harmless, since a nest's written elements have affine subscripts.
fn assignment(target: &Expr, value: Expr) -> Expr {
    Expr::new(
        ExprKind::Assign { op: None, target: Box::new(target.clone()), value: Box::new(value) },
        target.ty,
    )
}
