//! Puts pragmas and claim comments, which clang's tree does not show, among the statements.

use crate::compiler::Compiler;
use crate::importer::Importer;
use crate::sources::{Sources, candidate};
use crate::spans::opaque_for;
use ctree::lex::{self, Token, TokenKind};
use ctree::{Claim, FileId, Node, NodeMut, Opaque, Origin, Position, Span, Stmt, StmtKind};
use std::collections::BTreeMap;

pub struct Marker {
    span: Span,
    kind: Kind,
}

enum Kind {
    Claim(String),
    /// `is_first` says that no code comes before it in the macro that makes it, if one does.
    Pragma {
        text: String,
        is_first: bool,
    },
}

/// The markers that have no place in the tree yet.
pub struct Markers(BTreeMap<Position, Marker>);

impl Markers {
    /// `calls` are the macro calls that may expand to a `_Pragma`.
    pub fn find(importer: &mut Importer, calls: &[Span], compiler: &Compiler) -> Markers {
        let mut found = Vec::new();
        for (file, _) in importer.sources.files.iter() {
            found.extend(
                importer
                    .sources
                    .tokens_from(file, 0)
                    .filter_map(|token| written(&importer.sources, file, token)),
            );
        }
        for marker in &found {
            if importer.sources.starts_call(marker.span.file, marker.span.start) {
                importer.sources.record_call(start_of(marker.span), marker.span.end);
            }
        }
        found.extend(hidden(importer, calls, compiler));
        Markers(found.into_iter().map(|marker| (start_of(marker.span), marker)).collect())
    }

    /// Where the last marker before a span ends.
    pub fn end_before(&self, span: Span) -> Option<u32> {
        let (_, last) = self.0.range(Position { file: span.file, offset: 0 }..start_of(span)).next_back()?;
        Some(last.span.end)
    }

    /// Removes the markers that start in `from..to` of a file.
    fn take(&mut self, file: FileId, from: u32, to: u32) -> Vec<Marker> {
        let range = Position { file, offset: from }..Position { file, offset: to.max(from) };
        let starts: Vec<Position> = self.0.range(range).map(|(start, _)| *start).collect();
        starts.iter().filter_map(|start| self.0.remove(start)).collect()
    }

    /// The pragmas in `from..to` of a file, as statements of their own.
    pub fn standalone(&mut self, file: FileId, from: u32, to: u32) -> Vec<Stmt> {
        self.take(file, from, to).into_iter().filter_map(|marker| marker.around(None)).collect()
    }

    /// A file-scope item, after the pragmas between `from` and it. No pragma holds an item.
    pub fn with_item(&mut self, sources: &Sources, from: u32, mut item: Stmt) -> Vec<Stmt> {
        let Some(span) = item.origin.span() else { return vec![item] };
        let mut before = self.take(span.file, from, span.start);
        let claim = before.pop_if(|marker| matches!(marker.kind, Kind::Claim(_)));
        self.place(sources, NodeMut::Stmt(&mut item));
        // What is left in the item stands where no statement can, and stays as text.
        self.take(span.file, span.start, span.end);
        let mut items: Vec<Stmt> = before.into_iter().filter_map(|marker| marker.around(None)).collect();
        items.push(hold(claim.into_iter().collect(), item));
        items
    }

    fn place(&mut self, sources: &Sources, mut node: NodeMut) {
        let own = node.as_node().origin().span();
        let is_in_node = |span: Span| {
            self.0.range(start_of(span)..Position { file: span.file, offset: span.end }).next().is_some()
        };
        if own.is_some_and(|span| !is_in_node(span)) {
            return;
        }
        let mut from = own.map(|span| span.start);
        if let NodeMut::Stmt(Stmt { kind: StmtKind::Block(stmts), .. }) = &mut node {
            for stmt in std::mem::take(stmts) {
                let end = stmt.origin.span().map(|span| span.end);
                stmts.extend(self.with_stmt(sources, from, stmt, true));
                from = from.max(end);
            }
            stmts.extend(
                own.zip(from).map_or(Vec::new(), |(own, from)| self.standalone(own.file, from, own.end - 1)),
            );
            return;
        }
        let takes_markers =
            matches!(node, NodeMut::Stmt(Stmt { kind, .. }) if !matches!(kind, StmtKind::Function(_)));
        for child in node.children() {
            let end = child.as_node().origin().span().map(|span| span.end);
            match child {
                NodeMut::Stmt(stmt) if takes_markers => {
                    let old = std::mem::replace(stmt, Stmt::new(StmtKind::Empty));
                    *stmt = self.with_stmt(sources, from, old, false).remove(0);
                }
                other => self.place(sources, other),
            }
            from = from.max(end);
        }
    }

    /// The statement with the markers between `from` and it. Outside a block they must all hold it.
    fn with_stmt(
        &mut self,
        sources: &Sources,
        from: Option<u32>,
        mut stmt: Stmt,
        in_block: bool,
    ) -> Vec<Stmt> {
        let Some(span) = stmt.origin.span() else {
            self.place(sources, NodeMut::Stmt(&mut stmt));
            return vec![stmt];
        };
        let mut before = self.take(span.file, from.unwrap_or(span.start), span.start);
        let own = self.take(span.file, span.start, span.start + 1).pop().filter(Marker::matters);
        if let Some(Marker { kind: Kind::Pragma { is_first: false, .. }, .. }) = own {
            let unplaced = opaque_for(sources, span, [Node::Stmt(&stmt)]);
            stmt.kind = StmtKind::Opaque(Opaque { text: String::new(), ..unplaced });
        }
        self.place(sources, NodeMut::Stmt(&mut stmt));
        let first_holder = if in_block { before.iter().position(Marker::governs) } else { Some(0) };
        let mut holders = before.split_off(first_holder.unwrap_or(before.len()));
        holders.extend(own);
        before.into_iter().filter_map(|marker| marker.around(None)).chain([hold(holders, stmt)]).collect()
    }
}

fn hold(holders: Vec<Marker>, stmt: Stmt) -> Stmt {
    holders
        .into_iter()
        .rev()
        .fold(stmt, |stmt, marker| marker.around(Some(stmt)).expect("any marker can hold a statement"))
}

fn start_of(span: Span) -> Position {
    Position { file: span.file, offset: span.start }
}

impl Marker {
    /// `None` for a claim with nothing to claim, which stays a comment.
    fn around(self, body: Option<Stmt>) -> Option<Stmt> {
        let end = body.as_ref().map_or(Some(self.span.end), |body| body.origin.span().map(|span| span.end));
        let origin =
            end.map_or(Origin::Inside(start_of(self.span)), |end| candidate(Span { end, ..self.span }));
        let kind = match self.kind {
            Kind::Claim(note) => StmtKind::Claim(Box::new(Claim::from_note(note, body?))),
            Kind::Pragma { text, .. } => StmtKind::Pragma { text, body: body.map(Box::new) },
        };
        Some(Stmt { kind, origin })
    }

    /// Whether it is about the statement that follows it.
    fn governs(&self) -> bool {
        match &self.kind {
            Kind::Claim(_) => true,
            Kind::Pragma { text, .. } => text.split(SEPARATOR).any(governs),
        }
    }

    fn matters(&self) -> bool {
        let is_remark = |text: &str| {
            matches!(words(text)[..], ["message", ..] | ["GCC" | "clang", "diagnostic" | "warning", ..])
        };
        !matches!(&self.kind, Kind::Pragma { text, .. } if text.split(SEPARATOR).all(is_remark))
    }
}

/// Between the pragmas that one macro call makes.
const SEPARATOR: &str = "\n#pragma ";

fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect()
}

fn governs(pragma: &str) -> bool {
    match words(pragma)[..] {
        ["omp", "ordered", "depend" | "doacross", ..]
        | ["omp", "target", "update" | "enter" | "exit", ..] => false,
        ["omp", directive, ..] => ![
            "allocate",
            "barrier",
            "cancel",
            "cancellation",
            "declare",
            "depobj",
            "end",
            "error",
            "flush",
            "nothing",
            "requires",
            "scan",
            "taskwait",
            "taskyield",
            "threadprivate",
        ]
        .contains(&directive),
        ["acc", "parallel" | "kernels" | "serial" | "loop" | "data" | "host_data" | "atomic", ..]
        | ["GCC", "unroll" | "ivdep" | "novector", ..]
        | ["clang", "loop", ..]
        | [
            "bfca" | "unroll" | "nounroll" | "unroll_and_jam" | "ivdep" | "simd" | "vector" | "novector",
            ..,
        ] => true,
        _ => false,
    }
}

/// The marker that starts at a token, if one is written out there.
fn written(sources: &Sources, file: FileId, token: Token) -> Option<Marker> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    let pragma = |text| Kind::Pragma { text, is_first: true };
    let (kind, end) = match token.kind {
        TokenKind::Comment if words(&text(token.text)).starts_with(&["bfca", "skip"]) => {
            (Kind::Claim("skip".to_owned()), token.end())
        }
        TokenKind::Comment => {
            let note = text(token.text.strip_prefix(b"/* bfca:")?.strip_suffix(b"*/")?);
            (Kind::Claim(Vec::from_iter(note.split_whitespace()).join(" ")), token.end())
        }
        TokenKind::Directive if token.directive_name() == b"pragma" => {
            (pragma(text(&lex::join(token.directive_tokens().skip(1)))), token.end())
        }
        TokenKind::Word if token.is("_Pragma") => {
            let after: Vec<Token> =
                sources.tokens_from(file, token.end()).filter(Token::is_code).take(3).collect();
            let [_, string, closing] = after[..] else { return None };
            let inside = text(string.text.strip_prefix(b"\"")?.strip_suffix(b"\"")?);
            (pragma(inside.replace("\\\"", "\"").replace("\\\\", "\\")), closing.end())
        }
        _ => return None,
    };
    let is_in_argument = || {
        sources
            .call_around(Position { file, offset: token.start })
            .is_some_and(|call| call.start < token.start)
    };
    (!is_in_argument()).then_some(Marker { span: Span { file, start: token.start, end }, kind })
}

/// The pragmas that macro calls make. Their text comes from the build's preprocessor.
fn hidden(importer: &mut Importer, calls: &[Span], compiler: &Compiler) -> Vec<Marker> {
    let sources = &importer.sources;
    let name = |call: &Span| {
        sources.code_after(call.file, call.start).map(|it| String::from_utf8_lossy(it.text).into_owned())
    };
    let calls: Vec<_> =
        calls.iter().filter_map(|call| Some((*call, name(call).filter(|name| name != "_Pragma")?))).collect();
    if calls.is_empty() {
        return Vec::new();
    }
    let mut pragmas = compiler.pragmas(&sources.files);
    let line = |span: Span, offset| (span.file, sources.files[span.file].line_and_column(offset).0);
    let mut found = Vec::new();
    for (index, (call, name)) in calls.iter().enumerate() {
        let lines = line(*call, call.start)..=line(*call, call.end);
        let shares_line =
            calls.get(index + 1).is_some_and(|(next, _)| lines.contains(&line(*next, next.start)));
        let texts: Vec<String> = match &mut pragmas {
            Some(all) => all
                .extract_if(.., |(at, _)| lines.contains(at))
                .map(|(_, text)| text)
                .take(if shares_line { 1 } else { usize::MAX })
                .collect(),
            None => vec![format!("bfca unexpanded {name}")],
        };
        if !texts.is_empty() {
            let is_first = texts.len() == 1 && pragmas.is_some() && importer.macros.starts_with_pragma(name);
            found.push(Marker { span: *call, kind: Kind::Pragma { text: texts.join(SEPARATOR), is_first } });
        }
    }
    found
}
