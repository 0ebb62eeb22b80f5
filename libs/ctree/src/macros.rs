//! The macros of a unit's files and flags, and what each means at a position.

use crate::lex::{self, Token, TokenKind};
use crate::{Expr, Node, Position, Unit, syntax};
use std::collections::{BTreeSet, HashMap};

/// A `#define` or an `#undef`, or a flag that stands for one.
#[derive(Debug)]
pub struct MacroDefinition {
    /// `None` for a flag.
    pub at: Option<Position>,
    /// False in a branch that `#if` leaves out.
    pub is_read: bool,
    pub takes_arguments: bool,
    /// On one line. `None` for an `#undef`.
    pub body: Option<String>,
    /// The identifiers of the body, without the parameters.
    pub words: Vec<String>,
    moment: Moment,
}

/// Orders positions as the preprocessor comes to them: the offsets of the `#include`s that lead there.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(Vec<u32>);

pub struct Macros {
    /// In the preprocessor's order.
    definitions: HashMap<String, Vec<MacroDefinition>>,
}

/// The identifiers of some text, also those in its directives.
pub fn identifiers(text: &[u8]) -> impl Iterator<Item = String> {
    let all = lex::tokens(text).flat_map(|token| std::iter::once(token).chain(token.directive_tokens()));
    all.filter(|token| token.kind == TokenKind::Word && !token.text[0].is_ascii_digit()).map(text_of)
}

fn text_of(token: Token) -> String {
    String::from_utf8_lossy(token.text).into_owned()
}

impl Unit {
    pub fn moment(&self, position: Position) -> Moment {
        let way = std::iter::successors(Some(position), |at| self.files[at.file].included_at);
        let way = Vec::from_iter(way.take(self.files.len()));
        // A file that a flag includes comes before the main file.
        let is_main = way.last().is_some_and(|outermost| outermost.file == Unit::MAIN_FILE);
        Moment([u32::from(is_main)].into_iter().chain(way.iter().rev().map(|at| at.offset)).collect())
    }

    /// The end of the main file.
    pub fn end(&self) -> Position {
        Position { file: Unit::MAIN_FILE, offset: self.files[Unit::MAIN_FILE].text().len() as u32 }
    }
}

impl Macros {
    pub fn of(unit: &Unit) -> Macros {
        let mut definitions: HashMap<String, Vec<MacroDefinition>> = HashMap::new();
        let mut add = |directive: Token, at: Option<Position>| {
            if let Some((name, definition)) = read(unit, directive, at) {
                definitions.entry(name).or_default().push(definition);
            }
        };
        for flag in &unit.flags {
            let text = match (flag.strip_prefix("-D"), flag.strip_prefix("-U")) {
                (Some(rest), _) if rest.contains('=') => format!("#define {}", rest.replacen('=', " ", 1)),
                (Some(name), _) => format!("#define {name} 1"),
                (_, Some(name)) => format!("#undef {name}"),
                _ => continue,
            };
            lex::tokens(text.as_bytes()).for_each(|directive| add(directive, None));
        }
        for (id, file) in unit.files.iter() {
            for directive in file.definitions().chain(file.undefinitions()) {
                add(directive, Some(Position { file: id, offset: directive.start }));
            }
        }
        for all in definitions.values_mut() {
            all.sort_by(|first, second| first.moment.cmp(&second.moment));
        }
        Macros { definitions }
    }

    pub fn bodies(&self) -> impl Iterator<Item = &str> {
        self.definitions.values().flatten().filter_map(|it| it.body.as_deref())
    }

    /// Also those that are not read.
    pub fn definitions(&self, name: &str) -> &[MacroDefinition] {
        self.definitions.get(name).map_or(&[], Vec::as_slice)
    }

    /// `None` if it is no macro of the project's there.
    pub fn meaning(&self, name: &str, at: &Moment) -> Option<&MacroDefinition> {
        let last = self.definitions(name).iter().rfind(|it| it.is_read && it.moment < *at);
        last.filter(|it| it.body.is_some())
    }

    /// The words, and those of all the macros that they may expand.
    pub fn reach(&self, words: impl IntoIterator<Item = String>) -> BTreeSet<String> {
        let mut reached = BTreeSet::new();
        let mut pending = Vec::from_iter(words);
        while let Some(word) = pending.pop() {
            if !reached.contains(&word) {
                let read = self.definitions(&word).iter().filter(|it| it.is_read);
                pending.extend(read.flat_map(|it| it.words.iter().cloned()));
                reached.insert(word);
            }
        }
        reached
    }

    /// Whether the text expands alike at both moments.
    pub fn means_the_same(&self, text: &[u8], first: &Moment, second: &Moment) -> bool {
        let body = |word: &str, at| self.meaning(word, at).map(|it| &it.body);
        self.reach(identifiers(text)).iter().all(|word| body(word, first) == body(word, second))
    }

    /// Whether a named constant can be written by its name at another place.
    pub fn can_name_at(&self, unit: &Unit, name: &str, constant: &Expr, at: Position) -> bool {
        let Some(used) = constant.origin.position() else { return false };
        let there = unit.moment(at);
        let is_in_scope = |symbol| {
            let symbol: &crate::Symbol = &unit.symbols[symbol];
            let is_only_one = unit.symbols.iter().filter(|(_, it)| it.name == symbol.name).count() == 1;
            let is_declared = |declared| unit.moment(declared) < there && unit.is_in_scope(declared, at);
            is_only_one && symbol.position.is_none_or(is_declared)
        };
        let words = BTreeSet::from_iter(identifiers(name.as_bytes()));
        let mut typedefs = unit
            .symbols
            .iter()
            .filter(|(_, it)| it.kind == crate::SymbolKind::Typedef && words.contains(&it.name));
        self.means_the_same(name.as_bytes(), &unit.moment(used), &there)
            && typedefs.all(|(symbol, _)| is_in_scope(symbol))
            && syntax::named_in(Node::Expr(constant)).into_iter().all(is_in_scope)
    }
}

impl Unit {
    /// Whether what is declared at one position is still in scope at a later one.
    pub fn is_in_scope(&self, declared: Position, at: Position) -> bool {
        let file = &self.files[declared.file];
        let Some(region) = file.region_at(declared.offset).map(|index| &file.regions[index].range) else {
            return true;
        };
        // Each open brace, and whether it is a block's and not an enumeration's.
        let mut open = Vec::new();
        let mut is_in_tag = false;
        let mut depth_there = None;
        let end =
            if at.file == declared.file { at.offset.clamp(region.start, region.end) } else { region.end };
        for token in lex::tokens_in(file.text(), region.start..end).filter(Token::is_code) {
            if token.start >= declared.offset {
                depth_there.get_or_insert(open.iter().rposition(|is_block| *is_block).map_or(0, |it| it + 1));
            }
            match token.text {
                b"enum" => is_in_tag = true,
                b";" | b")" => is_in_tag = false,
                b"{" => open.push(!std::mem::take(&mut is_in_tag)),
                b"}" => drop(open.pop()),
                _ => {}
            }
            if depth_there.is_some_and(|depth| open.len() < depth) {
                return false;
            }
        }
        true
    }
}

fn read(unit: &Unit, directive: Token, at: Option<Position>) -> Option<(String, MacroDefinition)> {
    let tokens = Vec::from_iter(directive.directive_tokens());
    let [keyword, name, rest @ ..] = &tokens[..] else { return None };
    let takes_arguments = rest.first().is_some_and(|next| next.is("(") && next.start == name.end());
    let head = if takes_arguments { rest.iter().position(|token| token.is(")"))? + 1 } else { 0 };
    let (parameters, body) = rest.split_at(head);
    let is_identifier = |token: &&Token| {
        token.kind == TokenKind::Word
            && !token.text[0].is_ascii_digit()
            && parameters.iter().all(|parameter| parameter.text != token.text)
    };
    let definition = MacroDefinition {
        at,
        is_read: at.is_none_or(|at| !unit.files[at.file].is_left_out(at.offset)),
        takes_arguments,
        body: keyword.is("define").then(|| String::from_utf8_lossy(&lex::join(body.to_vec())).into_owned()),
        words: body.iter().filter(is_identifier).copied().map(text_of).collect(),
        moment: at.map(|at| unit.moment(at)).unwrap_or_default(),
    };
    Some((text_of(*name), definition))
}
