//! Moves the bulk of a rewritten file's new code into [parts](ctree::parts), and leaves the user's text as it was.
//!
//! The compiler reads the same tokens as before, so this holds for every strategy and needs no proof. It only has to
//! keep each `#if` within one file, and the values of `__LINE__` and `__FILE__`.

use super::edits::{Edit, NOTICE, OWN_FILE, SUMMARY, edits, renumbered};
use super::lines::{self, Line};
use super::wrap::{self, wrapped};
use ctree::lex::{BYTE_ORDER_MARK, TokenKind, is_line_end};
use std::collections::{BTreeMap, BTreeSet};

/// A site that adds or moves no more lines than this is easier to review where it is.
const MOST_LINES_IN_PLACE: usize = 16;
/// Fewer are not worth a file.
const LEAST_LINES_OF_PART: usize = 3;
/// Marks a new directive that no site's comment introduces.
pub const TAG: &[u8] = b" /* bfca */";

pub struct Source<'a> {
    /// Without any of BFCA's changes.
    pub original: &'a [u8],
    pub rewritten: &'a [u8],
    /// The name of the folder for its parts.
    pub folder: &'a str,
    /// The macros that lead to `__LINE__` or `__FILE__`.
    pub place_macros: &'a BTreeSet<Vec<u8>>,
    /// Whether it is only ever compiled by itself, so that a part can name it.
    pub is_main_file: bool,
}

pub struct Folded {
    pub text: Vec<u8>,
    /// By their names.
    pub parts: BTreeMap<String, Vec<u8>>,
}

pub fn fold(source: &Source) -> Folded {
    let [original, rewritten] =
        [source.original, source.rewritten].map(|it| it.strip_prefix(BYTE_ORDER_MARK).unwrap_or(it));
    let all = edits(original, rewritten);
    let line_end = all.iter().filter_map(|it| it.kept.as_ref()).map(Line::end).find(|it| !it.is_empty());
    let mut folder = Folder {
        source,
        can_name_file: source.is_main_file
            && !all.iter().any(|it| it.kept.is_some() && renumbered(&it.new).is_some()),
        file: Output::new(line_end.unwrap_or(b"\n")),
        parts: BTreeMap::new(),
        scope: Scope::default(),
    };
    // A change goes on through the lines that it indents, and through those that are never indented.
    let ends_change =
        |it: &Edit| it.new.has_code() && it.kept.as_ref().is_some_and(|old| old.text == it.new.text);
    for stretch in all.chunk_by(|one, other| !ends_change(one) && !ends_change(other)) {
        folder.add(stretch);
    }
    let mark = &source.original[..source.original.len() - original.len()];
    Folded { text: [mark, &folder.file.text].concat(), parts: folder.parts }
}

struct Folder<'a> {
    source: &'a Source<'a>,
    can_name_file: bool,
    file: Output<'a>,
    parts: BTreeMap<String, Vec<u8>>,
    scope: Scope,
}

impl Folder<'_> {
    fn add(&mut self, stretch: &[Edit]) {
        // One end of an earlier patch's site is small too, since the loop in that is not indented.
        let is_whole = stretch
            .iter()
            .filter(|it| it.kept.is_none() && it.replaces.is_none())
            .map(|it| it.new.braces())
            .sum::<i32>()
            == 0;
        // Where tabs and spaces are mixed, a site falls into stretches, and some are only indented.
        let has_new_code = stretch.iter().any(|it| it.kept.is_none());
        let stays = self.scope.depth > 0 && is_whole && has_new_code && is_small(stretch);
        for run in stretch.chunk_by(|one, other| one.kept.is_some() == other.kept.is_some()) {
            if run[0].kept.is_none() {
                if stays || is_pause(run) {
                    self.add_in_place(run)
                } else {
                    self.add_new(run)
                }
                continue;
            }
            for (edit, old) in run.iter().filter_map(|it| Some((it, it.kept.as_ref()?))) {
                let is_moved = stays && old.indentation() != edit.new.indentation() && !old.tokens.is_empty();
                let text = if is_moved { edit.new.text } else { old.text };
                self.file.add(edit, text, self.needs_place(edit).then_some(TAG));
                self.scope.pass(old);
            }
        }
    }

    fn needs_place(&self, edit: &Edit) -> bool {
        edit.new.tokens.iter().any(|it| self.source.place_macros.contains(it.text))
    }

    fn text_of(&self, edit: &Edit) -> Vec<u8> {
        if edit.is_copy || self.needs_place(edit) { edit.new.text.to_vec() } else { wrapped(&edit.new) }
    }

    fn add_in_place(&mut self, run: &[Edit]) {
        let is_unexplained =
            run.iter().all(|it| it.new.directive_name() == b"pragma" && it.replaces.is_none());
        for edit in run {
            let mut text = self.text_of(edit);
            if is_unexplained && !text.trim_ascii_end().ends_with(b"*/") {
                text = [text.trim_ascii_end(), TAG, edit.new.end()].concat();
            }
            self.file.add(edit, &text, self.needs_place(edit).then_some(TAG));
            if edit.replaces.is_some() {
                self.scope.pass(&edit.new);
            }
        }
    }

    fn add_new(&mut self, run: &[Edit]) {
        let movable = self.movable(run);
        let mut start = 0;
        for group in movable.chunk_by(|one, other| one == other) {
            let lines = &run[start..start + group.len()];
            if group[0] && is_worth_a_part(lines) {
                self.add_part(lines, &run[..start + group.len()]);
            } else if let [edit] = lines
                && let Some(text) = edit.restyled().filter(|_| !self.needs_place(edit))
            {
                self.file.add(edit, &text, None);
                self.scope.pass(&edit.new);
            } else if !lines.iter().all(|it| it.new.is_comment() && self.file.ends_with(&it.new)) {
                self.add_in_place(lines);
            }
            start += group.len();
        }
    }

    /// For each line, whether it may go into a part.
    fn movable(&self, run: &[Edit]) -> Vec<bool> {
        // The comment of a site stays, unless new code has opened a block around it.
        let mut depth = 0;
        let mut claims = BTreeSet::new();
        for (at, edit) in run.iter().enumerate() {
            claims.extend(edit.new.claim().filter(|_| depth == 0 && self.scope.depth > 0).map(|_| at));
            depth = (depth + edit.new.braces()).max(0);
        }
        let stays = |(at, edit): (usize, &Edit)| {
            // A name in quotes is looked for beside the file that has it.
            let is_of_file = edit.new.tokens.iter().any(|it| it.is("__INCLUDE_LEVEL__"));
            let includes = edit.new.directive_name() == b"include" && edit.new.text.contains(&b'"');
            claims.contains(&at)
                || edit.replaces.is_some()
                || includes
                || is_of_file
                || self.needs_place(edit) && !self.can_name_file
        };
        let mut movable = Vec::from_iter(run.iter().enumerate().map(|it| !stays(it)));
        // The lines of each `#if` that has not ended yet.
        let mut open: Vec<Vec<usize>> = Vec::new();
        for (at, edit) in run.iter().enumerate() {
            let change = edit.new.conditions();
            if change > 0 {
                open.push(vec![at]);
            } else if change < 0 || edit.new.directive_name().starts_with(b"el") {
                open.last_mut().map_or_else(|| movable[at] = false, |own| own.push(at));
            }
            if change < 0
                && let Some(own) = open.pop()
                && movable[own[0]..=at].contains(&false)
            {
                own.into_iter().for_each(|at| movable[at] = false);
            }
        }
        open.into_iter().flatten().for_each(|at| movable[at] = false);
        movable
    }

    /// `so_far` are the new lines up to its end.
    fn add_part(&mut self, lines: &[Edit], so_far: &[Edit]) {
        let mut part = Output::new(self.file.line_end);
        part.write(format!("{NOTICE}. Do not edit it: `bfca undo` takes it out again. */").as_bytes());
        part.number = None;
        let own_file = format!(" {OWN_FILE}");
        for edit in lines {
            part.add(edit, &self.text_of(edit), self.needs_place(edit).then_some(own_file.as_bytes()));
        }
        let name = self.name_for(lines);
        self.parts.insert(name.clone(), part.text);
        let is_sealed = |edit: &Edit| edit.new.claim().is_some_and(|note| note.ends_with(b"]"));
        let remark = match (
            so_far.iter().any(is_sealed) && !(closes(lines) && so_far.len() > lines.len()),
            self.scope.depth,
        ) {
            (false, _) if closes(lines) => " /* the parallel site ends here */",
            (false, _) => "",
            (true, 0) => " /* copies of your code: run `bfca check` after edits */",
            (true, _) => " /* a copy of this loop: run `bfca check` after edits */",
        };
        let indentation = if self.scope.depth == 0 { b"" } else { shallowest(so_far) };
        let hides_comment = self.scope.depth > 0 && so_far.len() == lines.len();
        if let Some(note) = lines.iter().find_map(|it| it.new.claim()).filter(|_| hides_comment) {
            self.file.write(&[indentation, SUMMARY.as_bytes(), note, b" */"].concat());
        }
        self.file.write(
            &[indentation, format!("#include \"{}/{name}\"{remark}", self.source.folder).as_bytes()].concat(),
        );
    }

    fn name_for(&self, lines: &[Edit]) -> String {
        let stem = match self.scope.depth {
            0 => "helpers".to_owned(),
            _ if closes(lines) => {
                format!("{}-end", self.scope.function)
            }
            _ => self.scope.function.clone(),
        };
        // Some file systems ignore case.
        let stem = stem.to_lowercase();
        let mut names =
            (1..).map(|number| if number == 1 { format!("{stem}.h") } else { format!("{stem}-{number}.h") });
        names.find(|name| !self.parts.contains_key(name)).unwrap_or_default()
    }
}

fn closes(lines: &[Edit]) -> bool {
    lines.iter().map(|it| it.new.braces()).sum::<i32>() < 0
}

/// Whoever edits a loop that keeps data on a device must see where that comes back.
fn is_pause(run: &[Edit]) -> bool {
    let names = |name: &str| run.iter().any(|it| it.new.tokens.iter().any(|token| token.is(name)));
    run.len() <= 2 && names("lr_keep") && !names("bfca_kept")
}

fn is_small(stretch: &[Edit]) -> bool {
    let changed = stretch.iter().filter(|it| it.kept.as_ref().is_none_or(|old| old.text != it.new.text));
    let is_very_long =
        |it: &Edit| !it.is_copy && lines::count(&wrapped(&it.new)) > lines::count(it.new.text) + 1;
    changed.clone().map(|it| lines::count(&wrapped(&it.new))).sum::<usize>() <= MOST_LINES_IN_PLACE
        && !changed.filter(|it| it.new.has_code()).any(is_very_long)
}

/// Braces whose partners are elsewhere would only confuse.
fn is_worth_a_part(lines: &[Edit]) -> bool {
    let count = lines
        .iter()
        .filter(|it| !it.new.tokens.is_empty())
        .map(|it| lines::count(it.new.text))
        .sum::<usize>();
    count >= LEAST_LINES_OF_PART
        || lines
            .iter()
            .any(|it| it.new.braces() != 0 || it.new.has_code() && wrap::width(it.new.text) > wrap::COLUMNS)
}

fn shallowest<'a>(lines: &[Edit<'a>]) -> &'a [u8] {
    let indented = lines.iter().filter(|it| it.new.has_code() || it.new.claim().is_some());
    indented.map(|it| it.new.indentation()).min_by_key(|it| it.len()).unwrap_or_default()
}

/// The user's file or a part, as far as it is written.
struct Output<'a> {
    text: Vec<u8>,
    line_end: &'a [u8],
    /// What `__LINE__` is on the next line. `None` while that is of no use.
    number: Option<usize>,
}

impl<'a> Output<'a> {
    fn new(line_end: &'a [u8]) -> Output<'a> {
        Output { text: Vec::new(), line_end, number: Some(1) }
    }

    /// `after_number` is what a `#line` ends with, if the line's number matters.
    fn add(&mut self, edit: &Edit, text: &[u8], after_number: Option<&[u8]>) {
        if let Some(rest) = after_number.filter(|_| self.number != Some(edit.number)) {
            self.write(&[format!("#line {}", edit.number).as_bytes(), rest].concat());
            self.number = Some(edit.number);
        }
        self.end_line();
        self.text.extend(text);
        self.number = renumbered(&edit.new).or(self.number.map(|it| it + lines::count(text)));
    }

    fn write(&mut self, line: &[u8]) {
        self.end_line();
        self.text.extend([line, self.line_end].concat());
        self.number = self.number.map(|it| it + 1);
    }

    /// Whether its last line has this comment already.
    fn ends_with(&self, comment: &Line) -> bool {
        !comment.tokens.is_empty() && self.text.trim_ascii_end().ends_with(comment.text.trim_ascii())
    }

    fn end_line(&mut self) {
        if self.text.last().is_some_and(|byte| !is_line_end(*byte)) {
            self.text.extend(self.line_end);
            self.number = self.number.map(|it| it + 1);
        }
    }
}

/// Where the user's lines have got to. It only names parts and lays them out, so a wrong guess does no harm.
#[derive(Default)]
struct Scope {
    depth: i32,
    function: String,
}

impl Scope {
    fn pass(&mut self, line: &Line) {
        if self.depth == 0 {
            let is_name = |word: &[u8]| !word.starts_with(b"__") && word.is_ascii();
            let mut calls =
                line.tokens.windows(2).filter(|it| it[0].kind == TokenKind::Word && it[1].is("("));
            if let Some(call) = calls.find(|it| is_name(it[0].text)) {
                self.function = String::from_utf8_lossy(call[0].text).into_owned();
            }
        }
        self.depth = (self.depth + line.braces()).max(0);
    }
}
