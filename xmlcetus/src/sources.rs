//! The project's files as the parser read them: their tokens, macro calls and dead branches.

use crate::libclang::{self, File, Location};
use anyhow::{Context, Result};
use clang::Entity;
use ctree::lex::{self, Token, TokenKind};
use ctree::{FileId, Origin, Position, SourceFile, Span, Table};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

/// A path as the document spells it: without `.`, and relative if it lies in the working folder.
pub fn project_path(path: &Path) -> Result<String> {
    let working_folder = std::env::current_dir().unwrap_or_default();
    let mut plain = PathBuf::new();
    for component in path.strip_prefix(working_folder).unwrap_or(path).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() && !plain.is_symlink() => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    let text =
        plain.to_str().with_context(|| format!("the name {} is not UTF-8; rename it", path.display()))?;
    // A compiler would take a name that starts with `-` or `@` for an option.
    Ok(match text.bytes().next() {
        None => ".".to_owned(),
        Some(b'-' | b'@') => format!("./{text}"),
        Some(_) => text.to_owned(),
    })
}

pub struct Sources {
    pub files: Table<FileId, SourceFile>,
    layouts: Table<FileId, Layout>,
    ids: HashMap<File, FileId>,
}

#[derive(Default)]
struct Layout {
    /// How often the preprocessor entered the file.
    readings: i32,
    /// Without the tokens in `skipped`.
    tokens: Vec<(TokenKind, Range<u32>)>,
    /// Where each `#if`, `#elif`, `#else` and `#endif` starts, and how it changes their depth.
    conditionals: Vec<(u32, i32)>,
    skipped: Vec<Range<u32>>,
    /// The start and end of each outermost macro call.
    calls: BTreeMap<u32, u32>,
    call_ends: HashSet<u32>,
}

impl Sources {
    /// Reads the main file and the project's headers. `top` holds the children of `root`.
    pub fn read(main: &str, root: Entity, top: &[Entity]) -> Result<Sources> {
        let mut sources = Sources { files: Table::default(), layouts: Table::default(), ids: HashMap::new() };
        let entered = libclang::entered_files(root);
        sources.add(entered.first().map(|(file, _)| *file), main.to_owned())?;
        for (file, includes) in entered {
            if !sources.ids.contains_key(&file) && !file.is_system_header(root) {
                let included_at = includes.into_iter().find_map(|include| sources.position(include));
                sources.add(Some(file), project_path(&file.path())?)?;
                sources.files[sources.ids[&file]].included_at = included_at;
            }
            if let Some(&id) = sources.ids.get(&file) {
                sources.layouts[id].readings += 1;
            }
        }
        sources.lay_out(root, top);
        Ok(sources)
    }

    fn add(&mut self, file: Option<File>, path: String) -> Result<()> {
        let text = std::fs::read(&path).with_context(|| format!("cannot read {path}"))?;
        let id = self.files.push(SourceFile::new(path, text));
        self.layouts.push(Layout::default());
        self.ids.extend(file.map(|file| (file, id)));
        Ok(())
    }

    fn lay_out(&mut self, root: Entity, top: &[Entity]) {
        for range in root.get_translation_unit().get_skipped_ranges() {
            let (start, end) = libclang::range_ends(range);
            if let (Some(start), Some(end)) = (self.position(start), self.position(end)) {
                self.layouts[start.file].skipped.push(start.offset..end.offset);
            }
        }
        for (id, file) in self.files.iter() {
            self.layouts[id].split(file.text());
        }
        for call in top.iter().filter(|entity| entity.get_kind() == clang::EntityKind::MacroExpansion) {
            let (start, end) = libclang::extent(*call);
            if let (Some(start), Some(end)) = (self.position(start), self.position(end))
                && self.call_around(start).is_none()
            {
                self.record_call(start, end.offset);
            }
        }
    }

    pub fn record_call(&mut self, start: Position, end: u32) {
        let layout = &mut self.layouts[start.file];
        layout.calls.insert(start.offset, end);
        layout.call_ends.insert(end);
    }

    /// `None` outside the project's files.
    pub fn position(&self, location: Location) -> Option<Position> {
        let (file, offset) = location.expansion()?;
        let file = *self.ids.get(&file)?;
        (offset as usize <= self.files[file].text().len()).then_some(Position { file, offset })
    }

    /// The text that an entity's tokens came from, with whole macro calls at its edges.
    pub fn span(&mut self, entity: Entity) -> Option<Span> {
        let (start, end) = libclang::extent(entity);
        let (start, end) = (self.position(start)?, self.end(end)?);
        let span = Span { file: start.file, start: start.offset, end: end.offset };
        (start.file == end.file && span.start < span.end).then_some(span)
    }

    fn end(&mut self, location: Location) -> Option<Position> {
        let position = self.position(location)?;
        if !location.is_in_macro() {
            return Some(position);
        }
        let mut end = self.call_around(position)?.end;
        // In `F(x)`, where `F` expands to the name of another macro, libclang records only `F`.
        while end < location.written()?.1 {
            let mut depth = 0;
            let mut code = self.tokens_from(position.file, end).filter(Token::is_code);
            let closing = code.find(|token| {
                depth += i32::from(token.is("(")) - i32::from(token.is(")"));
                depth == 0
            });
            end = closing?.end();
            drop(code);
            self.record_call(position, end);
        }
        Some(Position { offset: end, ..position })
    }

    /// The outermost macro call that holds a position.
    pub fn call_around(&self, position: Position) -> Option<Span> {
        let (&start, &end) = self.layouts[position.file].calls.range(..=position.offset).next_back()?;
        (position.offset < end).then_some(Span { file: position.file, start, end })
    }

    pub fn starts_call(&self, file: FileId, offset: u32) -> bool {
        self.layouts[file].calls.contains_key(&offset)
    }

    pub fn ends_call(&self, file: FileId, offset: u32) -> bool {
        self.layouts[file].call_ends.contains(&offset)
    }

    fn token(&self, file: FileId, (kind, range): &(TokenKind, Range<u32>)) -> Token<'_> {
        Token { kind: *kind, start: range.start, text: self.files[file].slice(range.clone()) }
    }

    /// The tokens that start at `offset` or later.
    pub fn tokens_from(&self, file: FileId, offset: u32) -> impl Iterator<Item = Token<'_>> {
        let tokens = &self.layouts[file].tokens;
        tokens[tokens.partition_point(|it| it.1.start < offset)..].iter().map(move |it| self.token(file, it))
    }

    /// The tokens that start before `offset`, the nearest first.
    pub fn tokens_before(&self, file: FileId, offset: u32) -> impl Iterator<Item = Token<'_>> {
        let tokens = &self.layouts[file].tokens;
        tokens[..tokens.partition_point(|it| it.1.start < offset)]
            .iter()
            .rev()
            .map(move |it| self.token(file, it))
    }

    pub fn code_after(&self, file: FileId, offset: u32) -> Option<Token<'_>> {
        self.tokens_from(file, offset).find(Token::is_code)
    }

    pub fn code_before(&self, file: FileId, offset: u32) -> Option<Token<'_>> {
        self.tokens_before(file, offset).find(Token::is_code)
    }

    pub fn tokens_in(&self, span: Span) -> impl Iterator<Item = Token<'_>> {
        self.tokens_from(span.file, span.start).take_while(move |token| token.start < span.end)
    }

    pub fn text(&self, span: Span) -> String {
        String::from_utf8_lossy(self.files[span.file].slice(span.range())).into_owned()
    }

    pub fn skipped(&self, file: FileId) -> &[Range<u32>] {
        &self.layouts[file].skipped
    }

    pub fn is_skipped(&self, file: FileId, offset: u32) -> bool {
        let skipped = self.skipped(file);
        skipped
            .get(skipped.partition_point(|range| range.end <= offset))
            .is_some_and(|range| range.contains(&offset))
    }

    pub fn has_conditionals(&self, file: FileId) -> bool {
        !self.layouts[file].conditionals.is_empty()
    }

    /// Whether each conditional directive in the span has its whole `#if` to `#endif` there.
    pub fn is_balanced(&self, span: Span) -> bool {
        let conditionals = &self.layouts[span.file].conditionals;
        let first = conditionals.partition_point(|&(at, _)| at < span.start);
        let mut inside = conditionals[first..].iter().take_while(|&&(at, _)| at < span.end);
        inside.try_fold(0, |depth, &(_, change)| (depth > 0 || change > 0).then_some(depth + change))
            == Some(0)
    }
}

impl Layout {
    fn split(&mut self, text: &[u8]) {
        let mut ranges =
            always_skipped(&std::mem::take(&mut self.skipped), self.readings).into_iter().peekable();
        for token in lex::tokens(text) {
            match token.directive_name() {
                b"if" | b"ifdef" | b"ifndef" => self.conditionals.push((token.start, 1)),
                b"elif" | b"elifdef" | b"elifndef" | b"else" => self.conditionals.push((token.start, 0)),
                b"endif" => self.conditionals.push((token.start, -1)),
                _ => {}
            }
            while let Some(range) = ranges.next_if(|range| range.start < token.end()) {
                match self.skipped.last_mut().filter(|last| token.start < last.end) {
                    Some(last) => last.end = last.end.max(range.end),
                    None => self.skipped.push(token.start..range.end),
                }
            }
            match self.skipped.last_mut().filter(|last| token.start < last.end) {
                Some(last) => last.end = last.end.max(token.end()),
                None => self.tokens.push((token.kind, token.start..token.end())),
            }
        }
    }
}

/// What one reading of a header skips, another may not.
fn always_skipped(ranges: &[Range<u32>], readings: i32) -> Vec<Range<u32>> {
    let mut edges: Vec<(u32, i32)> =
        ranges.iter().flat_map(|range| [(range.start, 1), (range.end, -1)]).collect();
    edges.sort();
    let mut skips = 0;
    let stretches = edges.windows(2).filter(|pair| {
        skips += pair[0].1;
        skips >= readings && pair[0].0 < pair[1].0
    });
    stretches.map(|pair| pair[0].0..pair[1].0).collect()
}

/// The origin of a node that may own this text. `spans` decides whether it does.
pub fn candidate(span: Span) -> Origin {
    Origin::Text { span, fingerprint: 0 }
}
