//! The `#if`s that decide what a proof has read, each as a condition that holds while it goes the same way.

use super::kinds::{self, Kind};
use super::support::{Support, UnitIndex, Watched, item_around};
use ctree::lex::{self, Token};
use ctree::macros::identifiers;
use ctree::{Conditional, FileId, Position, SourceFile, Span, SymbolKind, Unit};
use std::collections::BTreeSet;
use std::ops::Range;

const RELEASE_BUILD: &str = "defined NDEBUG";

/// The code of a unit that another build would read otherwise.
#[derive(Default)]
pub struct Switches {
    /// Every word that is left out.
    words: BTreeSet<String>,
    /// Each conditional that holds code, with the words that it leaves out.
    conditionals: Vec<(FileId, usize, BTreeSet<String>)>,
    /// Each call of a macro that has another definition, with the words that it could then use.
    calls: Vec<(Position, String, BTreeSet<String>)>,
}

impl Switches {
    /// Whether a branch that is left out has a `typedef` that may be of this name.
    pub fn may_redefine_type(&self, name: &str) -> bool {
        self.conditionals.iter().any(|(.., words)| words.contains("typedef") && words.contains(name))
    }
}

pub fn switches(unit: &Unit, index: &UnitIndex) -> Switches {
    let mut switches = Switches::default();
    for (id, file) in unit.files.iter() {
        for (number, conditional) in file.conditionals.iter().enumerate() {
            let left_out = conditional.left_out().map(|range| content(file, range));
            let words = left_out.iter().flatten().flat_map(|token| identifiers(token.text));
            switches.words.extend(words);
            let code = left_out.iter().flatten().filter(|token| token.is_code());
            switches.conditionals.push((
                id,
                number,
                index.macros.reach(code.flat_map(|it| identifiers(it.text))),
            ));
        }
    }
    let is_release = index.macros.definitions("NDEBUG").iter().any(|it| it.is_read);
    if is_release || !switches.words.is_empty() {
        for (id, file) in unit.files.iter() {
            switches.calls.extend(switched_calls(unit, index, id, file));
        }
    }
    switches
}

fn switched_calls(
    unit: &Unit,
    index: &UnitIndex,
    id: FileId,
    file: &SourceFile,
) -> Vec<(Position, String, BTreeSet<String>)> {
    let tokens = Vec::from_iter(lex::tokens(file.text()).filter(Token::is_code));
    let mut known = std::collections::HashMap::new();
    let mut calls = Vec::new();
    for (at, token) in tokens.iter().enumerate().filter(|(_, it)| it.kind == lex::TokenKind::Word) {
        let switched = known.entry(token.text).or_insert_with(|| {
            let mut behind = index.macros.reach(identifiers(token.text)).into_iter();
            behind.find(|word| word == "assert" || has_other_meaning(unit, index, word))
        });
        let Some(name) = switched.clone().filter(|_| !file.is_left_out(token.start)) else { continue };
        let mut words = BTreeSet::from_iter(arguments(&tokens[at + 1..]).flat_map(|it| identifiers(it.text)));
        words.extend(index.macros.definitions(&name).iter().flat_map(|it| it.words.iter().cloned()));
        calls.push((Position { file: id, offset: token.start }, name, index.macros.reach(words)));
    }
    calls
}

/// Whether a branch that is left out defines the word, as something that no test of a value or a type covers.
fn has_other_meaning(unit: &Unit, index: &UnitIndex, word: &str) -> bool {
    let definitions = index.macros.definitions(word);
    if definitions.iter().all(|it| it.is_read || it.body.is_none()) {
        return false;
    }
    let mut kinds = definitions.iter().filter(|it| it.body.is_some()).map(|it| kinds::of(unit, index, it));
    let first = kinds.next().unwrap_or(Kind::Other);
    let is_defined = definitions.iter().any(|it| it.is_read && it.body.is_some());
    first == Kind::Other || kinds.any(|kind| kind != first) || !is_defined && first != Kind::Specifier
}

/// The code and the definitions in some text.
fn content(file: &SourceFile, range: Range<u32>) -> Vec<Token<'_>> {
    let counts = |token: &Token| {
        token.is_code() || matches!(token.directive_name(), b"define" | b"undef" | b"include")
    };
    lex::tokens_in(file.text(), range).filter(counts).collect()
}

/// Each condition comes with a place where it holds. `site` is given in the site's own unit.
pub fn find(
    unit: &Unit,
    index: &UnitIndex,
    support: &Support,
    watched: &Watched,
    site: Option<Position>,
) -> Vec<(String, Position)> {
    let mut finder = Finder { unit, index, conditionals: BTreeSet::new(), asserts: Vec::new() };
    for text in &support.texts {
        finder.inside(*text);
    }
    for (name, at) in &support.names {
        finder.around(*at, index.switches.words.contains(name));
    }
    for (word, at) in &support.words {
        finder.behind(word, *at);
    }
    finder.mentioning(watched, site);
    let mut found = Vec::new();
    for (id, number) in finder.conditionals {
        let conditional = &unit.files[id].conditionals[number];
        if !site.is_some_and(|site| site.file == id && conditional.range.contains(&site.offset)) {
            let at = Position { file: id, offset: conditional.range.start };
            found.extend(conditions_of(&unit.files[id], conditional).into_iter().map(|it| (it, at)));
        }
    }
    let is_release = |at: &Position| index.macros.meaning("NDEBUG", &unit.moment(*at)).is_some();
    found.extend(finder.asserts.into_iter().filter(is_release).map(|at| (RELEASE_BUILD.to_owned(), at)));
    found
}

struct Finder<'a> {
    unit: &'a Unit,
    index: &'a UnitIndex,
    /// By their file and their number in it.
    conditionals: BTreeSet<(FileId, usize)>,
    asserts: Vec<Position>,
}

impl Finder<'_> {
    fn inside(&mut self, text: Span) {
        let all = &self.unit.files[text.file].conditionals;
        let [first, end] = [text.start, text.end].map(|at| all.partition_point(|it| it.range.start < at));
        self.conditionals.extend((first..end).map(|number| (text.file, number)));
    }

    /// Those that choose between this text and another, or between the headers that hold them.
    fn around(&mut self, position: Position, has_rival: bool) {
        let way = std::iter::successors(Some(position), |at| self.unit.files[at.file].included_at);
        for at in way.take(self.unit.files.len()) {
            let file = &self.unit.files[at.file];
            for (number, conditional) in file.conditionals.iter().enumerate() {
                let includes =
                    |range| content(file, range).iter().any(|it| it.directive_name() == b"include");
                if conditional.range.contains(&at.offset)
                    && (has_rival || at != position && conditional.left_out().into_iter().any(includes))
                {
                    self.conditionals.insert((at.file, number));
                }
            }
        }
    }

    /// Those that decide what a word expands to.
    fn behind(&mut self, word: &str, used: Position) {
        let definitions = self.index.macros.definitions(word);
        if word == "assert" && definitions.is_empty() {
            self.asserts.push(used);
        }
        let has_rival = has_other_meaning(self.unit, self.index, word);
        for definition in definitions {
            if let Some(at) = definition.at
                && (has_rival || kinds::of(self.unit, self.index, definition) == Kind::Other)
            {
                self.around(at, has_rival);
            }
        }
    }

    /// Those that could read a variable that the site drops, or aim one of its pointers elsewhere.
    fn mentioning(&mut self, watched: &Watched, site: Option<Position>) {
        let Switches { conditionals, calls, .. } = &self.index.switches;
        let function = site.and_then(|site| item_around(self.unit, site));
        let is_near =
            |at: Position| function.is_some_and(|it| it.file == at.file && it.range().contains(&at.offset));
        let far = if site.is_some() { &watched.global } else { &watched.external };
        let mentions = |at: Position, words: &BTreeSet<String>, names: &BTreeSet<String>| {
            names.iter().any(|name| words.contains(name) && (is_near(at) || far.contains(name)))
        };
        for (id, number, left_out) in conditionals {
            let file = &self.unit.files[*id];
            let conditional = &file.conditionals[*number];
            let at = Position { file: *id, offset: conditional.range.start };
            // Without an assignment that is now read, a dropped value could live on.
            let taken = || BTreeSet::from_iter(identifiers(file.slice(conditional.taken.clone())));
            if mentions(at, left_out, &watched.dropped)
                || mentions(at, left_out, &watched.pointers)
                || is_near(at) && !watched.dropped.is_empty() && mentions(at, &taken(), &watched.dropped)
            {
                self.conditionals.insert((*id, *number));
            }
        }
        for (at, name, words) in calls {
            if mentions(*at, words, &watched.dropped)
                || name != "assert" && mentions(*at, words, &watched.pointers)
            {
                self.behind(name, *at);
            }
        }
    }
}

/// That the branches before the one that is taken are not, and that it is.
fn conditions_of(file: &SourceFile, conditional: &Conditional) -> Vec<String> {
    if content(file, conditional.range.clone()).is_empty() {
        return Vec::new();
    }
    let is_empty = content(file, conditional.taken.clone()).is_empty();
    let mut conditions = Vec::new();
    let mut depth = 0;
    for token in lex::tokens_in(file.text(), conditional.range.start..conditional.taken.end) {
        let name = token.directive_name();
        depth += i32::from(name.starts_with(b"if")) - i32::from(name == b"endif");
        if depth == 1 && (name.starts_with(b"if") || name.starts_with(b"elif")) {
            conditions.push(condition_of(token, token.start == conditional.taken.start));
        }
    }
    // Where a branch is empty, libclang need not have taken the one that the compiler takes.
    if is_empty && conditions.iter().any(|it| it.contains("__clang")) {
        return Vec::new();
    }
    conditions.retain(|it| identifiers(it.as_bytes()).any(|word| word != "defined" && word != "__cplusplus"));
    conditions
}

/// That a directive's own condition holds, or does not. It is an operand of `&&`.
fn condition_of(directive: Token, holds: bool) -> String {
    let tokens = Vec::from_iter(directive.directive_tokens().skip(1));
    let name = directive.directive_name();
    let text = String::from_utf8_lossy(&lex::join(tokens.iter().copied())).into_owned();
    let (operand, holds) = if name.ends_with(b"def") {
        let word = identifiers(text.as_bytes()).next().unwrap_or_default();
        (["defined", &word].join(" "), holds != name.ends_with(b"ndef"))
    } else {
        (["(", &text, ")"].concat(), holds)
    };
    if holds { operand } else { ["!", &operand].concat() }
}

/// For a copy that has its assertions expanded: that they are still on, if one of them does more than test.
pub fn of_assertions(unit: &Unit, index: &UnitIndex, support: &Support) -> Vec<(String, Position)> {
    let has_effect = |token: &Token| {
        let assigns = token.text.ends_with(b"=") && !["==", "!=", "<=", ">="].iter().any(|it| token.is(it));
        let symbol = index.symbols.get(&*String::from_utf8_lossy(token.text)).map(|id| &unit.symbols[*id]);
        let calls = symbol.is_some_and(|it| it.kind == SymbolKind::Function && it.position.is_some());
        assigns || calls || token.is("++") || token.is("--")
    };
    let mut found = Vec::new();
    for text in &support.texts {
        let tokens =
            Vec::from_iter(lex::tokens_in(unit.files[text.file].text(), text.range()).filter(Token::is_code));
        for (at, token) in tokens.iter().enumerate().filter(|(_, it)| it.is("assert")) {
            let position = Position { file: text.file, offset: token.start };
            let is_on = index.macros.meaning("NDEBUG", &unit.moment(position)).is_none();
            if is_on && arguments(&tokens[at + 1..]).any(has_effect) {
                found.push((["!", RELEASE_BUILD].concat(), position));
            }
        }
    }
    found
}

/// The tokens within the parentheses that these start with.
fn arguments<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = &'t Token<'a>> {
    let mut depth = 0;
    tokens.iter().take_while(move |next| {
        depth += next.nesting();
        depth > 0
    })
}
