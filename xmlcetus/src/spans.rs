//! Decides which nodes own their text.
//!
//! A node arrives with the text its tokens came from, macro calls taken whole. A call at its edge may
//! also have made tokens of its parent or a sibling. It has not if the sibling's text lies clear of
//! it, and the parent's own token that comes next to the node stands there in plain text.
//!
//! An opaque node needs text to be printed. Where it has none, the nearest code that has becomes opaque.

use crate::sources::{Sources, candidate};
use ctree::lex::{self, Token};
use ctree::{
    Expr, ExprKind, Loop, LoopKind, Node, NodeMut, Opaque, Origin, SizeOperand, Span, Stmt, StmtKind,
    WrittenType,
};

/// What comes next to a child on one side.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    /// Whatever comes next to the parent.
    Edge,
    /// A sibling, or the token that starts or ends the parent.
    Free,
    /// The parent's only token between this child and the next.
    Own,
    Token(&'static str),
}

use Side::{Edge, Free, Own};

/// What is known at one end of a node's text.
#[derive(Clone, Copy)]
pub struct End {
    /// No other node's tokens hide there.
    is_clean: bool,
    /// Where the text of the nearest node on that side, other than an ancestor, begins.
    neighbour: u32,
}

/// Settles a file-scope item. `is_alone` says that no other item shares a macro call with it.
pub fn settle_item(sources: &Sources, item: &mut Stmt, is_alone: bool) -> bool {
    let end = |neighbour| End { is_clean: is_alone, neighbour };
    settle(sources, NodeMut::Stmt(item), [end(0), end(u32::MAX)])
}

/// Settles an expression that is in no item. `is_alone` says that its text is its own.
pub fn settle_expr(sources: &Sources, expr: &mut Expr, is_alone: bool) {
    let end = |neighbour| End { is_clean: is_alone, neighbour };
    settle(sources, NodeMut::Expr(expr), [end(0), end(u32::MAX)]);
}

/// Takes the spans that are not exact from `node` and below. Returns whether it still lacks text.
fn settle(sources: &Sources, mut node: NodeMut, [start, end]: [End; 2]) -> bool {
    let own = node.as_node().origin().span();
    let spans: Vec<_> = node.as_node().children().iter().map(|child| child.origin().span()).collect();
    let sides = sides(node.as_node());
    assert_eq!(spans.len(), sides.len());
    let mut lacking = Vec::new();
    for (index, (child, (before, after))) in node.reborrow().children().into_iter().zip(sides).enumerate() {
        let floor =
            index.checked_sub(1).and_then(|index| spans[index]).map_or(0, |it| it.end).max(start.neighbour);
        let ceiling =
            spans.get(index + 1).copied().flatten().map_or(u32::MAX, |it| it.start).min(end.neighbour);
        let parent_start = own.map(|it| (it.start, start.is_clean));
        let parent_end = own.map(|it| (it.end, end.is_clean));
        let is_stmt = matches!(child, NodeMut::Stmt(_));
        let starts_clean = spans[index]
            .is_some_and(|span| starts_clean(sources, span, before, parent_start, floor, is_stmt));
        let ends_clean =
            spans[index].is_some_and(|span| ends_clean(sources, span, after, parent_end, ceiling));
        let ends = [
            End { is_clean: starts_clean, neighbour: floor },
            End { is_clean: ends_clean, neighbour: ceiling },
        ];
        lacking.push(settle(sources, child, ends));
    }
    if let (NodeMut::Stmt(Stmt { kind: StmtKind::Block(stmts), .. }), Some(own)) = (&mut node, own) {
        merge_lacking(sources, own, stmts, &spans, &mut lacking);
    }
    let lacks_text =
        lacking.contains(&true) || opaque_of(node.as_node()).is_some_and(|it| it.text.is_empty());
    match own.filter(|&span| start.is_clean && end.is_clean && is_whole(sources, node.as_node(), span)) {
        Some(span) => take_text(sources, node, span, lacks_text),
        None => {
            let origin = node.origin_mut();
            *origin = origin.position().map_or(Origin::New, Origin::Inside);
            return lacks_text;
        }
    }
    false
}

fn starts_clean(
    sources: &Sources,
    span: Span,
    side: Side,
    parent: Option<(u32, bool)>,
    floor: u32,
    is_stmt: bool,
) -> bool {
    let is_plain = !sources.starts_call(span.file, span.start);
    let floor = parent.map_or(floor, |(start, _)| floor.max(start));
    match (side, parent) {
        (Edge, Some((start, is_clean))) if start == span.start => return is_clean,
        (_, Some((start, _))) if start >= span.start => return false,
        _ if floor > span.start => return false,
        _ if is_plain || side == Free => return true,
        _ => {}
    }
    sources.code_before(span.file, span.start).is_some_and(|token| {
        let ends_call = sources.ends_call(span.file, token.end());
        // A macro may well hold a whole loop header, but not just its last parenthesis.
        if ends_call {
            is_stmt && side == Side::Token(")")
        } else {
            token.start >= floor && is_expected(side, token)
        }
    })
}

fn ends_clean(sources: &Sources, span: Span, side: Side, parent: Option<(u32, bool)>, ceiling: u32) -> bool {
    let ceiling = parent.map_or(ceiling, |(end, _)| ceiling.min(end));
    match (side, parent) {
        (Edge, Some((end, is_clean))) if end == span.end => return is_clean,
        (_, Some((end, _))) if end <= span.end => return false,
        _ if ceiling < span.end => return false,
        _ if !sources.ends_call(span.file, span.end) || side == Free => return true,
        _ => {}
    }
    sources.code_after(span.file, span.end).is_some_and(|token| {
        !sources.starts_call(span.file, token.start) && token.end() <= ceiling && is_expected(side, token)
    })
}

fn is_expected(side: Side, token: Token) -> bool {
    match side {
        Edge | Free => false,
        Own => true,
        Side::Token(text) => token.is(text),
    }
}

fn is_whole(sources: &Sources, node: Node, span: Span) -> bool {
    // clang makes up an empty statement for a label at the end of a block.
    let is_made_up = matches!(node, Node::Stmt(Stmt { kind: StmtKind::Empty, .. }))
        && !sources.ends_call(span.file, span.end)
        && !sources.code_before(span.file, span.end).is_some_and(|token| token.is(";"));
    !is_made_up && sources.is_balanced(span)
}

fn opaque_of(node: Node<'_>) -> Option<&Opaque> {
    match node {
        Node::Stmt(Stmt { kind: StmtKind::Opaque(opaque), .. })
        | Node::Expr(Expr { kind: ExprKind::Opaque(opaque), .. }) => Some(opaque),
        _ => None,
    }
}

/// Stands for the nodes, whose text is the span.
pub fn opaque_for<'a>(sources: &Sources, span: Span, nodes: impl IntoIterator<Item = Node<'a>>) -> Opaque {
    let mut mentions = Vec::new();
    for node in nodes {
        node.walk(&mut |inner| match inner {
            Node::Expr(Expr { kind: ExprKind::Name(symbol), .. }) => mentions.push(*symbol),
            Node::Stmt(Stmt { kind: StmtKind::Function(function), .. }) => mentions.push(function.symbol),
            Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) => {
                mentions.extend(declaration.declarators.iter().map(|declarator| declarator.symbol));
            }
            _ => mentions.extend(opaque_of(inner).iter().flat_map(|opaque| &opaque.mentions)),
        });
    }
    mentions.sort();
    mentions.dedup();
    Opaque { text: sources.text(span), mentions }
}

fn take_text(sources: &Sources, node: NodeMut, span: Span, lacks_text: bool) {
    let is_opaque = lacks_text || opaque_of(node.as_node()).is_some();
    let opaque = is_opaque.then(|| opaque_for(sources, span, [node.as_node()]));
    match (node, opaque) {
        (NodeMut::Stmt(Stmt { kind: StmtKind::Pragma { body: Some(body), .. }, .. }), Some(opaque)) => {
            let origin = Origin::Inside(ctree::Position { file: span.file, offset: span.start });
            **body = Stmt { kind: StmtKind::Opaque(opaque), origin };
        }
        (NodeMut::Stmt(stmt), Some(opaque)) => stmt.kind = StmtKind::Opaque(opaque),
        (NodeMut::Expr(expr), Some(opaque)) => expr.kind = ExprKind::Opaque(opaque),
        (NodeMut::Expr(Expr { kind: ExprKind::Folded { text, .. }, .. }), None) => {
            *text = String::from_utf8_lossy(&lex::join(sources.tokens_in(span).filter(Token::is_code)))
                .into_owned();
        }
        (_, None) => {}
    }
}

/// Makes one opaque statement of all that a macro call made, if one of them lacks text.
fn merge_lacking(
    sources: &Sources,
    block: Span,
    stmts: &mut Vec<Stmt>,
    spans: &[Option<Span>],
    lacking: &mut [bool],
) {
    let Some(spans) =
        lacking.contains(&true).then(|| spans.iter().copied().collect::<Option<Vec<Span>>>()).flatten()
    else {
        return;
    };
    let mut end = spans.len();
    for run in spans.chunk_by(|first, second| second.start < first.end).rev() {
        let range = end - run.len()..end;
        let span = Span { end: run[run.len() - 1].end, ..run[0] };
        if lacking[range.clone()].contains(&true)
            && block.start < span.start
            && span.end < block.end
            && sources.is_balanced(span)
        {
            let opaque = opaque_for(sources, span, stmts[range.clone()].iter().map(Node::Stmt));
            stmts.splice(range.clone(), [Stmt { kind: StmtKind::Opaque(opaque), origin: candidate(span) }]);
            lacking[range.clone()].fill(false);
        }
        end = range.start;
    }
}

/// What comes before and after each child.
fn sides(node: Node) -> Vec<(Side, Side)> {
    match node {
        Node::Stmt(stmt) => sides_in_stmt(&stmt.kind),
        Node::Expr(expr) => sides_in_expr(&expr.kind),
    }
}

const IN_PARENTHESES: (Side, Side) = (Side::Token("("), Side::Token(")"));
const AFTER_PARENTHESIS: (Side, Side) = (Side::Token(")"), Edge);
const AFTER_COLON: (Side, Side) = (Side::Token(":"), Edge);
const SEMICOLON: Side = Side::Token(";");

fn lengths(written: &WrittenType) -> Vec<(Side, Side)> {
    vec![(Side::Token("["), Side::Token("]")); written.lengths.len()]
}

fn sides_in_stmt(kind: &StmtKind) -> Vec<(Side, Side)> {
    match kind {
        StmtKind::Empty
        | StmtKind::Goto(_)
        | StmtKind::Break
        | StmtKind::Continue
        | StmtKind::Return(None)
        | StmtKind::Pragma { body: None, .. }
        | StmtKind::Template(_)
        | StmtKind::Opaque(_) => Vec::new(),
        StmtKind::Expr(_) => vec![(Edge, SEMICOLON)],
        StmtKind::Declaration(declaration) => {
            let mut sides = Vec::new();
            for (number, declarator) in (1..).zip(&declaration.declarators) {
                let after =
                    if number == declaration.declarators.len() { SEMICOLON } else { Side::Token(",") };
                sides.extend(lengths(&declarator.written));
                sides.extend(declarator.initializer.iter().map(|_| (Side::Token("="), after)));
            }
            sides
        }
        StmtKind::Function(function) => {
            function.parameters.iter().flat_map(|it| lengths(&it.written)).chain([(Free, Edge)]).collect()
        }
        StmtKind::Block(stmts) => vec![(Free, Free); stmts.len()],
        StmtKind::If { otherwise: None, .. } | StmtKind::Switch { .. } => {
            vec![IN_PARENTHESES, AFTER_PARENTHESIS]
        }
        StmtKind::If { .. } => {
            vec![IN_PARENTHESES, (Side::Token(")"), Side::Token("else")), (Side::Token("else"), Edge)]
        }
        StmtKind::Loop(looped) => sides_in_loop(looped),
        StmtKind::Case { last, .. } => {
            [vec![(Own, Own); 1 + usize::from(last.is_some())], vec![AFTER_COLON]].concat()
        }
        StmtKind::Default(_) | StmtKind::Label { .. } => vec![AFTER_COLON],
        StmtKind::Return(Some(_)) => vec![(Own, Own)],
        StmtKind::Pragma { .. } | StmtKind::Claim(_) => vec![(Free, Edge)],
    }
}

fn sides_in_loop(looped: &Loop) -> Vec<(Side, Side)> {
    match looped.kind {
        LoopKind::While => vec![IN_PARENTHESES, AFTER_PARENTHESIS],
        LoopKind::Do => vec![(Own, Side::Token("while")), IN_PARENTHESES],
        LoopKind::For => {
            let initial = looped.initial.as_ref().map(|_| (Side::Token("("), Free));
            let condition = looped
                .condition
                .as_ref()
                .map(|_| (if initial.is_some() { Free } else { SEMICOLON }, SEMICOLON));
            let step = looped.step.as_ref().map(|_| (SEMICOLON, Side::Token(")")));
            [initial, condition, step, Some(AFTER_PARENTHESIS)].into_iter().flatten().collect()
        }
    }
}

fn sides_in_expr(kind: &ExprKind) -> Vec<(Side, Side)> {
    match kind {
        ExprKind::Integer { .. }
        | ExprKind::Float(_)
        | ExprKind::String(_)
        | ExprKind::Name(_)
        | ExprKind::Folded { .. }
        | ExprKind::Template(_)
        | ExprKind::Opaque(_) => Vec::new(),
        ExprKind::Paren(_) | ExprKind::Statements(_) => vec![IN_PARENTHESES],
        ExprKind::Unary(op, _) if op.is_postfix() => vec![(Edge, Own)],
        ExprKind::Unary(..) | ExprKind::SizeOf { operand: SizeOperand::Expr(_), .. } => vec![(Own, Edge)],
        ExprKind::Binary(..) | ExprKind::Assign { .. } => vec![(Edge, Own), (Own, Edge)],
        ExprKind::Conditional { then: None, .. } => vec![(Edge, Side::Token("?")), AFTER_COLON],
        ExprKind::Conditional { .. } => vec![(Edge, Own), (Own, Own), (Own, Edge)],
        ExprKind::Call { arguments, .. } => {
            [vec![(Edge, Side::Token("("))], vec![(Own, Own); arguments.len()]].concat()
        }
        ExprKind::Index { .. } => vec![(Edge, Own), (Own, Own)],
        ExprKind::Member { arrow, .. } => vec![(Edge, Side::Token(if *arrow { "->" } else { "." }))],
        ExprKind::Cast { to, .. } | ExprKind::CompoundLiteral { to, .. } => {
            [lengths(to), vec![AFTER_PARENTHESIS]].concat()
        }
        ExprKind::Convert(_) => vec![(Edge, Edge)],
        ExprKind::SizeOf { operand: SizeOperand::Type(written), .. } => lengths(written),
        ExprKind::InitList(list) => list
            .iter()
            .map(|entry| (if entry.designators.is_empty() { Own } else { Side::Token("=") }, Own))
            .collect(),
    }
}
