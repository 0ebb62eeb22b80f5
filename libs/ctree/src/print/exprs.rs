//! Expressions, and the parentheses they need.

use super::{Printer, literals};
use crate::{
    BinaryOp, Designator, Expr, ExprKind, Initializer, MacroKind, Node, Origin, SizeOperand, Stmt, StmtKind,
    UnaryOp,
};

/// From the loosest binding to the tightest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Comma,
    Assignment,
    Conditional,
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equality,
    Relation,
    Shift,
    Sum,
    Product,
    Cast,
    Unary,
    Postfix,
}

/// An operator's own precedence, which its left operand needs too, and what its right operand needs.
pub fn of_operator(op: BinaryOp) -> (Precedence, Precedence) {
    use Precedence::*;
    match op {
        BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem => (Product, Cast),
        BinaryOp::Add | BinaryOp::Sub => (Sum, Product),
        BinaryOp::Shl | BinaryOp::Shr => (Shift, Sum),
        BinaryOp::Lt | BinaryOp::Gt | BinaryOp::Le | BinaryOp::Ge => (Relation, Shift),
        BinaryOp::Eq | BinaryOp::Ne => (Equality, Relation),
        BinaryOp::BitAnd => (BitAnd, Equality),
        BinaryOp::BitXor => (BitXor, BitAnd),
        BinaryOp::BitOr => (BitOr, BitXor),
        BinaryOp::And => (And, BitOr),
        BinaryOp::Or => (Or, And),
        BinaryOp::Comma => (Comma, Assignment),
    }
}

fn precedence(expr: &Expr) -> Precedence {
    match &expr.kind {
        ExprKind::Convert(inner) => precedence(inner),
        ExprKind::Binary(op, ..) => of_operator(*op).0,
        // Nothing is known of an opaque expression but that it could be an argument.
        ExprKind::Assign { .. } | ExprKind::Opaque(_) => Precedence::Assignment,
        ExprKind::Conditional { .. } => Precedence::Conditional,
        ExprKind::Cast { .. } => Precedence::Cast,
        ExprKind::Unary(op, _) if !op.is_postfix() => Precedence::Unary,
        ExprKind::Integer { value: ..0, .. } | ExprKind::SizeOf { .. } | ExprKind::Folded { .. } => {
            Precedence::Unary
        }
        ExprKind::Integer { .. }
        | ExprKind::Float(_)
        | ExprKind::String(_)
        | ExprKind::Name(_)
        | ExprKind::Paren(_)
        | ExprKind::Unary(..)
        | ExprKind::Call { .. }
        | ExprKind::Index { .. }
        | ExprKind::Member { .. }
        | ExprKind::InitList(_)
        | ExprKind::CompoundLiteral { .. }
        | ExprKind::Statements(_)
        | ExprKind::Template(_) => Precedence::Postfix,
    }
}

/// The loosest expression that can stand where `child` stands without parentheses.
pub fn required_of(parent: Node, child: &Expr) -> Precedence {
    let is = |operand: &Expr| std::ptr::eq(operand, child);
    let parent = match parent {
        Node::Stmt(Stmt { kind: StmtKind::Declaration(_) | StmtKind::Function(_), .. }) => {
            return Precedence::Assignment;
        }
        Node::Stmt(Stmt { kind: StmtKind::Case { .. }, .. }) => return Precedence::Conditional,
        Node::Stmt(_) => return Precedence::Comma,
        Node::Expr(parent) => parent,
    };
    match &parent.kind {
        ExprKind::Unary(op, _) if op.is_postfix() => Precedence::Postfix,
        ExprKind::Unary(op, _) if op.step().is_some() => Precedence::Unary,
        ExprKind::Unary(..) => Precedence::Cast,
        ExprKind::Binary(op, left, _) if is(left) => of_operator(*op).0,
        ExprKind::Binary(op, ..) => of_operator(*op).1,
        ExprKind::Assign { target, .. } if is(target) => Precedence::Unary,
        ExprKind::Conditional { condition, .. } if is(condition) => Precedence::Or,
        ExprKind::Conditional { otherwise, .. } if is(otherwise) => Precedence::Conditional,
        ExprKind::Call { callee: base, .. }
        | ExprKind::Index { base, .. }
        | ExprKind::Member { base, .. }
            if is(base) =>
        {
            Precedence::Postfix
        }
        ExprKind::Cast { operand, .. } if is(operand) => Precedence::Cast,
        ExprKind::SizeOf { operand: SizeOperand::Expr(_), .. } => Precedence::Unary,
        ExprKind::Paren(_) | ExprKind::Convert(_) | ExprKind::Conditional { .. } | ExprKind::Index { .. } => {
            Precedence::Comma
        }
        _ => Precedence::Assignment,
    }
}

/// Whether `-Wall` asks for parentheses that C does not need, as in `a - 1 >> 3`.
fn draws_warning(parent: &Expr, operand: &Expr) -> bool {
    use Precedence::*;
    match (precedence(parent), precedence(operand)) {
        (Or, And) | (Shift, Sum) | (Equality | Relation, Equality | Relation) => true,
        (outer @ (BitOr | BitXor | BitAnd), inner) => outer < inner && inner <= Sum,
        _ => false,
    }
}

impl<'a> Printer<'a> {
    pub(super) fn expr(&mut self, expr: &'a Expr, required: Precedence) {
        self.trivia_before(expr.origin);
        self.in_parentheses_if(precedence(expr) < required, expr);
    }

    fn in_parentheses_if(&mut self, needed: bool, expr: &'a Expr) {
        self.out.write(if needed { "(" } else { "" });
        self.node(Node::Expr(expr));
        self.out.write(if needed { ")" } else { "" });
    }

    /// `before`, and then an operand of `parent`.
    fn operand(&mut self, parent: &'a Expr, before: &str, operand: &'a Expr) {
        self.out.write(before);
        let is_clarified = matches!((parent.origin, &parent.kind), (Origin::New, ExprKind::Binary(..)))
            && draws_warning(parent, operand);
        self.expr(
            operand,
            if is_clarified { Precedence::Product } else { required_of(Node::Expr(parent), operand) },
        );
    }

    /// Prints this node anew. Its operands may still be copied from the source.
    pub(super) fn expr_from_tree(&mut self, expr: &'a Expr) {
        if self.text == super::Text::Keep
            && let Some(name) = expr.macro_name()
        {
            return self.out.write(name);
        }
        match &expr.kind {
            ExprKind::Integer { value, spelling: Some(text) } if literals::spells(text, *value) => {
                self.out.write(text)
            }
            ExprKind::Integer { value, .. } => {
                self.out.write(literals::integer(&self.unit.types, expr.ty, *value))
            }
            ExprKind::Float(text) | ExprKind::String(text) | ExprKind::Folded { text, .. } => {
                self.out.write(text)
            }
            ExprKind::Name(symbol) => self.name(&self.unit.symbols[*symbol].name),
            ExprKind::Paren(inner) => {
                self.operand(expr, "(", inner);
                self.out.write(")");
            }
            ExprKind::Unary(op, operand) => self.unary(expr, *op, operand),
            ExprKind::Binary(op, left, right) => {
                self.operand(expr, "", left);
                self.operand(expr, &format!("{}{op} ", if *op == BinaryOp::Comma { "" } else { " " }), right);
            }
            ExprKind::Assign { op, target, value } => {
                self.operand(expr, "", target);
                self.operand(expr, &format!(" {}= ", op.map_or("", BinaryOp::spelling)), value);
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                self.operand(expr, "", condition);
                if let Some(then) = then {
                    self.operand(expr, " ? ", then);
                }
                self.operand(expr, if then.is_some() { " : " } else { " ?: " }, otherwise);
            }
            ExprKind::Call { callee, arguments } => self.call(expr, callee, arguments),
            ExprKind::Index { base, index } => {
                self.operand(expr, "", base);
                self.operand(expr, "[", index);
                self.out.write("]");
            }
            ExprKind::Member { base, name, arrow } => {
                self.operand(expr, "", base);
                self.out.write(if *arrow { "->" } else { "." });
                self.name(name);
            }
            ExprKind::Cast { to, operand } | ExprKind::CompoundLiteral { to, list: operand } => {
                self.type_name(to);
                self.operand(expr, "", operand);
            }
            ExprKind::Convert(inner) => self.operand(expr, "", inner),
            ExprKind::SizeOf { operand: SizeOperand::Expr(operand), .. } => {
                self.operand(expr, "sizeof", operand)
            }
            ExprKind::SizeOf { operand: SizeOperand::Type(written), .. } => {
                self.out.write("sizeof");
                self.type_name(written);
            }
            ExprKind::InitList(list) => self.init_list(list),
            ExprKind::Statements(block) => {
                self.out.write("(");
                self.stmt(block);
                self.out.write(")");
            }
            ExprKind::Template(template) => self.template(template),
            ExprKind::Opaque(opaque) => self.out.write(&opaque.text),
        }
    }

    fn unary(&mut self, expr: &'a Expr, op: UnaryOp, operand: &'a Expr) {
        match op.spelling().strip_prefix("post") {
            Some(postfix) => {
                self.operand(expr, "", operand);
                self.out.write(postfix);
            }
            None if op.spelling().starts_with('_') => self.operand(expr, &format!("{op} "), operand),
            None => self.operand(expr, op.spelling(), operand),
        }
    }

    fn call(&mut self, expr: &'a Expr, callee: &'a Expr, arguments: &'a [Expr]) {
        let mut last = callee;
        while let ExprKind::Convert(inner) = &last.kind {
            last = inner;
        }
        let name = match &last.kind {
            ExprKind::Name(symbol) => self.unit.symbols[*symbol].name.as_str(),
            ExprKind::Member { name, .. } => name,
            _ => "",
        };
        let would_expand =
            self.unit.macro_names.get(name) == Some(&MacroKind::Function) && !self.out.is_one_line;
        self.in_parentheses_if(would_expand || precedence(callee) < Precedence::Postfix, callee);
        self.out.write("(");
        for (number, argument) in arguments.iter().enumerate() {
            self.operand(expr, if number > 0 { ", " } else { "" }, argument);
        }
        self.out.write(")");
    }

    /// A name that came out of the macro of that name must not expand a second time.
    fn name(&mut self, name: &str) {
        if self.unit.macro_names.get(name) != Some(&MacroKind::Object) || self.out.is_one_line {
            return self.out.write(name);
        }
        let indentation = self.out.indentation();
        for line in [&format!("#pragma push_macro(\"{name}\")"), &format!("#undef {name}"), name] {
            self.out.fresh_line(&indentation);
            self.out.write(line);
        }
        self.out.new_line(&indentation);
        self.out.write(format!("#pragma pop_macro(\"{name}\")"));
        self.out.close_line(&indentation);
    }

    fn init_list(&mut self, list: &'a [Initializer]) {
        const COLUMNS: usize = 90;
        let continued = self.out.deeper(&self.out.indentation(), 1);
        self.out.write("{");
        for (number, entry) in list.iter().enumerate() {
            self.out.write(if number > 0 { ", " } else { "" });
            if number > 0 && self.out.line().len() > COLUMNS {
                self.out.new_line(&continued);
            }
            for designator in &entry.designators {
                match designator {
                    Designator::Field(name) => {
                        self.out.write(".");
                        self.name(name);
                    }
                    Designator::Index { first, last } if first == last => {
                        self.out.write(format!("[{first}]"))
                    }
                    Designator::Index { first, last } => self.out.write(format!("[{first} ... {last}]")),
                }
            }
            self.out.write(if entry.designators.is_empty() { "" } else { " = " });
            self.expr(&entry.value, Precedence::Assignment);
        }
        self.out.write("}");
    }
}
