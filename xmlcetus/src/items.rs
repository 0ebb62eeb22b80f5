//! The file-scope items of a unit, and the regions of text that they stand in.

use crate::compiler::Compiler;
use crate::declarations::{is_declarator, is_tag};
use crate::importer::Importer;
use crate::libclang;
use crate::markers::Markers;
use crate::sources::{Sources, candidate};
use crate::spans::{opaque_for, settle_item};
use anyhow::{Result, bail};
use clang::{Entity, EntityKind, StorageClass};
use ctree::lex::{Token, TokenKind};
use ctree::{FileId, MAX_DEPTH, Node, Origin, Position, Region, Span, Stmt, StmtKind, Unit};
use std::collections::HashMap;

/// Macros whose value differs between clang and gcc.
const COMPILER_VERSIONS: [&str; 4] =
    ["__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__", "__GXX_ABI_VERSION"];

impl<'tu> Importer<'tu> {
    /// `top` holds the children of the translation unit.
    pub fn into_unit(mut self, top: &[Entity<'tu>], compiler: &Compiler) -> Result<Unit> {
        let pragma_calls = self.survey_macro_calls(top);
        let mut markers = Markers::find(&mut self, &pragma_calls, compiler);
        let groups = self.groups(top);
        let mut items: Vec<Stmt> = groups.iter().map(|group| self.item(group)).collect();
        self.keep_openmp_stubs(top);
        self.fill_records();
        if let Some(position) = self.too_deep {
            let file = &self.sources.files[position.file];
            let (line, column) = file.line_and_column(position.offset);
            bail!(
                "{}:{line}:{column}: the code nests deeper than {MAX_DEPTH} levels; split it up",
                file.path
            );
        }
        widen(&self.sources, &markers, &mut items);
        let items = with_markers(&self.sources, &mut markers, items);
        self.unit.items = settle_items(&mut self.sources, items);
        self.name_by_text();
        self.note_openmp_macros(compiler);
        self.check_wide_enums(compiler);
        crate::conditionals::record(&mut self.sources);
        let mut unit = Unit { files: self.sources.files, ..self.unit };
        crate::constants::name_sizes(&mut unit);
        crate::constants::drop_literal_lengths(&mut unit);
        Ok(unit)
    }

    /// The compiler's own code for a parallel loop may call these, so they count even where nothing uses them.
    fn keep_openmp_stubs(&mut self, top: &[Entity<'tu>]) {
        for &entity in top.iter().filter(|entity| entity.get_kind() == EntityKind::FunctionDecl) {
            if entity.get_storage_class() == Some(StorageClass::Static)
                && libclang::name(entity).starts_with("omp_get_")
            {
                self.symbol(entity);
            }
        }
    }

    /// Notes what depends on its place or the compiler, and returns the calls that may hold a `_Pragma`.
    fn survey_macro_calls(&mut self, top: &[Entity<'tu>]) -> Vec<Span> {
        let mut pragma_calls = Vec::new();
        for entity in top.iter().filter(|entity| entity.get_kind() == EntityKind::MacroExpansion) {
            let Some(position) = self.sources.position(libclang::extent(*entity).0) else { continue };
            let is_in_code = |call: &Span| {
                self.sources.code_after(call.file, call.start).is_some_and(|token| token.start == call.start)
            };
            let Some(call) = self.sources.call_around(position).filter(is_in_code) else { continue };
            let words = self.macros.reach(&libclang::name(*entity));
            if words.contains("_Pragma") {
                pragma_calls.push(call);
            }
            if ["__LINE__", "__FILE__", "__FILE_NAME__"].iter().any(|it| words.contains(*it)) {
                self.sources.files[call.file].line_uses.push(call.start);
            }
            if COMPILER_VERSIONS.iter().any(|name| words.contains(*name)) {
                self.unit.compiler_dependent.get_or_insert(position);
            }
        }
        pragma_calls.sort_by_key(|call| (call.file, call.start));
        pragma_calls.dedup();
        pragma_calls
    }

    /// The project's declarations. libclang lists each tag and each declarator on its own.
    fn groups(&mut self, top: &[Entity<'tu>]) -> Vec<Vec<Entity<'tu>>> {
        let mut groups: Vec<Vec<Entity>> = Vec::new();
        for &entity in top.iter().filter(|entity| entity.is_declaration()) {
            let start = libclang::extent(entity).0;
            if self.sources.position(start).is_none() {
                continue;
            }
            if is_declarator(&entity) {
                // The declarator imports the tags in it.
                while groups.last().is_some_and(|last| is_tag(&last[0]) && self.is_part_of(last[0], entity)) {
                    groups.pop();
                }
            }
            match groups.last_mut() {
                Some(last) if is_tag(&entity) && self.is_part_of(entity, last[last.len() - 1]) => {}
                Some(last)
                    if is_declarator(&entity)
                        && is_declarator(&last[0])
                        && libclang::extent(last[0]).0 == start =>
                {
                    last.push(entity)
                }
                _ => groups.push(vec![entity]),
            }
        }
        groups
    }

    fn is_part_of(&mut self, tag: Entity<'tu>, outer: Entity<'tu>) -> bool {
        let spans = self.sources.span(outer).zip(self.sources.span(tag));
        let is_written_inside = !libclang::extent(tag).0.is_in_macro()
            && spans.is_some_and(|(outer, tag)| outer != tag && outer.contains(tag));
        is_written_inside || outer.get_children().contains(&tag)
    }

    fn item(&mut self, group: &[Entity<'tu>]) -> Stmt {
        let first = group[0];
        let last = group[group.len() - 1];
        self.item = (first, self.sources.position(libclang::extent(first).0).unwrap_or(self.item.1));
        let kind = match first.get_kind() {
            EntityKind::FunctionDecl
                if first
                    .get_children()
                    .last()
                    .is_some_and(|it| it.get_kind() == EntityKind::CompoundStmt) =>
            {
                self.function(first)
            }
            EntityKind::UnexposedDecl if libclang::first_token(first) == ";" => Some(StmtKind::Empty),
            _ => self.declaration(group),
        };
        let kind = kind.unwrap_or_else(|| {
            let mut opaque = self.opaque(first);
            opaque.mentions.extend(group[1..].iter().flat_map(|part| self.opaque(*part).mentions));
            StmtKind::Opaque(opaque)
        });
        let origin = self.origin(last);
        Stmt { kind, origin }
    }
}

/// Adds to each item what clang leaves out of its range: attributes, empty macros and the `;`.
fn widen(sources: &Sources, markers: &Markers, items: &mut [Stmt]) {
    let mut ends = HashMap::new();
    for index in 0..items.len() {
        let Some(mut span) = items[index].origin.span() else { continue };
        let next = items
            .get(index + 1)
            .and_then(|next| next.origin.position())
            .filter(|next| next.file == span.file);
        if !matches!(items[index].kind, StmtKind::Function(_) | StmtKind::Empty) {
            let limit =
                next.map(|next| next.offset).filter(|&offset| offset >= span.start).unwrap_or(u32::MAX);
            span.end =
                semicolon_end(sources, Span { start: span.end, end: limit, ..span }).unwrap_or(span.end);
        }
        if items[index].kind != StmtKind::Empty {
            let floor = ends.get(&span.file).copied().max(markers.end_before(span));
            span.start = first_specifier(sources, span, floor.unwrap_or(0));
        }
        ends.insert(span.file, span.end);
        items[index].origin = candidate(span);
    }
}

fn semicolon_end(sources: &Sources, within: Span) -> Option<u32> {
    let mut depth = 0;
    let mut tokens = sources.tokens_in(within).take_while(|token| token.directive_name() != b"include");
    let semicolon = tokens.find(|token| {
        depth += token.nesting();
        depth <= 0 && token.is(";")
    });
    semicolon.map(|token| token.end())
}

/// Goes back over the code on the lines directly before an item.
fn first_specifier(sources: &Sources, span: Span, floor: u32) -> u32 {
    let file = &sources.files[span.file];
    let line = |offset| file.line_and_column(offset).0;
    let mut start = span.start;
    let mut nearest = span.start;
    let mut depth = 0;
    for token in sources.tokens_before(span.file, span.start).take_while(|token| token.start >= floor) {
        let is_boundary = token.kind == TokenKind::Directive || token.is(";") || token.is("}");
        if is_boundary || depth == 0 && line(token.end()) + 1 < line(nearest) {
            break;
        }
        depth += token.nesting();
        nearest = token.start;
        if depth == 0 && (token.kind == TokenKind::Word || token.is("[")) {
            start = token.start;
        }
    }
    start
}

fn with_markers(sources: &Sources, markers: &mut Markers, items: Vec<Stmt>) -> Vec<Stmt> {
    let mut ends = HashMap::new();
    let mut all = Vec::new();
    for item in items {
        let from = item.origin.span().and_then(|span| ends.insert(span.file, span.end));
        all.extend(markers.with_item(sources, from.unwrap_or(0), item));
    }
    for (file, _) in sources.files.iter() {
        all.extend(markers.standalone(file, ends.get(&file).copied().unwrap_or(0), u32::MAX));
    }
    all
}

/// Gives each file its regions, and each item the span that it owns.
fn settle_items(sources: &mut Sources, items: Vec<Stmt>) -> Vec<Stmt> {
    let mut settled = Vec::new();
    let mut regions: Vec<(Span, bool)> = Vec::new();
    let mut items = items.into_iter().peekable();
    while let Some(first) = items.next() {
        let mut span = extent(&first);
        let mut run = vec![first];
        while let Some(next) = items.next_if(|next| shares_macro_call(sources, span, extent(next))) {
            span.end = span.end.max(extent(&next).end);
            run.push(next);
        }
        regions.push((span, run.iter().any(|item| item.origin.span().is_none())));
        let is_alone = run.len() == 1;
        let lacking: Vec<bool> = run.iter_mut().map(|item| settle_item(sources, item, is_alone)).collect();
        if lacking.contains(&true) {
            let opaque = opaque_for(sources, span, run.iter().map(Node::Stmt));
            run = vec![Stmt { kind: StmtKind::Opaque(opaque), origin: candidate(span) }];
        }
        settled.append(&mut run);
    }
    regions.sort_by_key(|(span, _)| (span.file, span.start));
    for (span, is_fixed) in regions {
        let known = &mut sources.files[span.file].regions;
        match known.last_mut().filter(|last| span.start < last.range.end) {
            Some(last) => {
                *last =
                    Region { range: last.range.start..last.range.end.max(span.end), is_fixed: true, ..*last }
            }
            None => known.push(Region { range: span.range(), fingerprint: 0, is_fixed }),
        }
    }
    for file in 0..sources.files.len() as u32 {
        finish_file(sources, FileId(file));
    }
    settled
}

/// An item that ends in another file counts as its first byte.
fn extent(item: &Stmt) -> Span {
    match item.origin {
        Origin::Text { span, .. } | Origin::Replaces(span) => span,
        Origin::Inside(Position { file, offset }) => Span { file, start: offset, end: offset + 1 },
        Origin::New => unreachable!("every imported item has a position"),
    }
}

/// Items overlap in this way, or because their file was included twice.
fn shares_macro_call(sources: &Sources, earlier: Span, later: Span) -> bool {
    let starts_inside = earlier.file == later.file && earlier.range().contains(&later.start);
    let is_first_token = |token: Token| token.start == later.start;
    starts_inside
        && sources.starts_call(later.file, later.start)
        && sources.tokens_in(later).next().is_some_and(is_first_token)
}

fn finish_file(sources: &mut Sources, id: FileId) {
    let file = &sources.files[id];
    let skipped =
        sources.skipped(id).iter().filter(|range| file.region_at(range.start).is_some()).cloned().collect();
    let file = &mut sources.files[id];
    file.skipped = skipped;
    file.line_uses.sort();
    file.line_uses.dedup();
}
