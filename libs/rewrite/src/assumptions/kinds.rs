//! What a macro stands for, judged from its body, and the tests for those that no plan lists.

use super::support::{Support, UnitIndex};
use super::{Test, TypeReliance, after};
use ctree::lex::{self, Token, TokenKind};
use ctree::macros::MacroDefinition;
use ctree::{Position, SymbolKind, Type, Unit};

const FLOATING: [&str; 3] = ["float", "double", "_Complex"];
const INTEGER: [&str; 7] = ["char", "short", "int", "long", "signed", "unsigned", "_Bool"];
const SPECIFIERS: [&str; 12] = [
    "static",
    "extern",
    "register",
    "inline",
    "__inline",
    "__inline__",
    "__forceinline",
    "const",
    "restrict",
    "__restrict",
    "__restrict__",
    "_Noreturn",
];
const HINTS: [&str; 6] =
    ["__attribute__", "__attribute", "__declspec", "_Alignas", "_Pragma", "__builtin_prefetch"];
/// Macros may name each other in a circle.
const DEEPEST: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Number,
    /// Of a number.
    Type,
    /// Nothing, or what only helps the compiler.
    Specifier,
    Other,
}

pub fn of(unit: &Unit, index: &UnitIndex, definition: &MacroDefinition) -> Kind {
    Judge { unit, index }.kind(definition, DEEPEST)
}

struct Judge<'a> {
    unit: &'a Unit,
    index: &'a UnitIndex,
}

impl Judge<'_> {
    fn kind(&self, definition: &MacroDefinition, depth: usize) -> Kind {
        let body = definition.body.as_deref().unwrap_or_default();
        let tokens = Vec::from_iter(lex::tokens(body.as_bytes()));
        let is_likelihood = definition.takes_arguments
            && !tokens.is_empty()
            && definition.words.iter().all(|word| word == "__builtin_expect")
            && tokens
                .iter()
                .all(|it| it.kind == TokenKind::Word || matches!(it.text, b"(" | b")" | b"!" | b","))
            && (body.contains("__builtin_expect") || tokens.len() <= 3 && body.starts_with('('));
        if depth == 0 {
            Kind::Other
        } else if is_likelihood || self.is_specifier(&tokens, depth) {
            Kind::Specifier
        } else if definition.takes_arguments {
            Kind::Other
        } else if tokens.iter().all(|token| self.word(token, depth) == Kind::Type) {
            Kind::Type
        } else if self.is_number(&tokens, depth) {
            Kind::Number
        } else {
            Kind::Other
        }
    }

    fn is_specifier(&self, tokens: &[Token], depth: usize) -> bool {
        let mut nesting = 0;
        let mut follows_hint = false;
        tokens.iter().all(|token| {
            let is_argument = nesting > 0 || follows_hint && token.is("(");
            nesting += token.nesting();
            follows_hint = HINTS.iter().any(|hint| token.is(hint));
            is_argument || follows_hint || self.word(token, depth) == Kind::Specifier
        })
    }

    fn is_number(&self, tokens: &[Token], depth: usize) -> bool {
        let is_part = |token: &Token| match token.kind {
            TokenKind::Punctuator => {
                b"()?:~!.".contains(&token.text[0]) && token.text.len() == 1
                    || std::str::from_utf8(token.text)
                        .is_ok_and(|it| it != "," && it.parse::<ctree::BinaryOp>().is_ok())
            }
            _ => token.is("sizeof") || matches!(self.word(token, depth), Kind::Number | Kind::Type),
        };
        let ends_operand =
            |token: &Token| token.kind != TokenKind::Punctuator || token.is(")") || token.is(".");
        let calls = tokens
            .windows(2)
            .any(|pair| pair[0].kind == TokenKind::Word && !pair[0].is("sizeof") && pair[1].is("("));
        tokens.iter().all(is_part)
            && !calls
            && tokens.last().is_some_and(ends_operand)
            && tokens.iter().any(|token| token.is("sizeof") || self.word(token, depth) == Kind::Number)
    }

    fn word(&self, token: &Token, depth: usize) -> Kind {
        let word = String::from_utf8_lossy(token.text);
        let definitions = self.index.macros.definitions(&word);
        let definition =
            definitions.iter().rfind(|it| it.is_read && it.body.is_some()).or(definitions.last());
        let symbol = self.index.symbols.get(&*word).map(|id| &self.unit.symbols[*id]);
        if token.text[0].is_ascii_digit() || token.text[0] == b'\'' {
            Kind::Number
        } else if let Some(definition) = definition {
            self.kind(definition, depth - 1)
        } else if FLOATING.contains(&&*word) || INTEGER.contains(&&*word) || self.is_number_type(&word) {
            Kind::Type
        } else if SPECIFIERS.contains(&&*word) {
            Kind::Specifier
        } else if let Some(symbol) = symbol {
            if matches!(symbol.kind, SymbolKind::EnumConstant(_)) { Kind::Number } else { Kind::Other }
        } else if word.starts_with("M_")
            || word.ends_with("_MAX")
            || word.ends_with("_MIN")
            || word.ends_with("_EPSILON")
        {
            Kind::Number
        } else {
            Kind::Other
        }
    }

    /// One of the C library's that is only in a branch that is left out has no entry.
    fn is_number_type(&self, word: &str) -> bool {
        let types = &self.unit.types;
        let is_it = |(id, ty): (ctree::TypeId, &Type)| {
            matches!(ty, Type::Typedef { name, .. } if name == word)
                && (types.is_integer(id) || types.is_floating(id))
        };
        word == "size_t" || word.contains("int") && word.ends_with("_t") || types.table().iter().any(is_it)
    }
}

/// Each test comes with a place where it holds.
pub fn tests(
    unit: &Unit,
    index: &UnitIndex,
    support: &Support,
    reliance: TypeReliance,
) -> Vec<(Test, Position)> {
    let mut tests = Vec::new();
    let unnamed = unnamed_constants(unit, index, support);
    for (word, &used) in &support.words {
        let definitions = index.macros.definitions(word);
        let in_force = index.macros.meaning(word, &unit.moment(used));
        let Some(definition) = in_force.or(definitions.iter().find(|it| it.is_read)) else { continue };
        let Some(body) = definition.body.clone() else { continue };
        let at = if in_force.is_some() { used } else { definition.at.map_or(used, after) };
        let is_floating = || is_floating(index, word);
        let test = match of(unit, index, definition) {
            Kind::Number if unnamed.contains(&word) && (reliance == TypeReliance::All || !is_floating()) => {
                Test::Equal(word.clone(), ["(", &body, ")"].concat())
            }
            Kind::Type
                if reliance == TypeReliance::All || reliance == TypeReliance::Integers && !is_floating() =>
            {
                Test::SameType(word.clone(), body)
            }
            Kind::Other if is_replaceable(unit, index, word, definition) => {
                Test::SameText(word.clone(), body)
            }
            _ => continue,
        };
        tests.push((test, at));
    }
    tests.extend(typedef_tests(unit, index, support, reliance));
    tests
}

fn is_floating(index: &UnitIndex, name: &str) -> bool {
    let words = index.macros.reach([name.to_owned()]);
    let bodies = words.iter().flat_map(|word| index.macros.definitions(word)).filter(|it| it.is_read);
    let mut tokens = bodies.flat_map(|it| lex::tokens(it.body.as_deref().unwrap_or_default().as_bytes()));
    let is_cast = words.iter().any(|word| INTEGER.contains(&&**word)) && !words.contains("double");
    !is_cast
        && tokens
            .any(|it| it.is(".") || it.text.starts_with(b"M_") || FLOATING.iter().any(|word| it.is(word)))
}

/// The macros that may stand in the tree as bare numbers. Inside another macro's call, the front end can tell
/// only one whose body is a number or is in parentheses.
fn unnamed_constants<'s>(unit: &Unit, index: &UnitIndex, support: &'s Support) -> Vec<&'s String> {
    if !unit.names_constants {
        return support.words.keys().collect();
    }
    let is_macro_call = |word: &str| {
        let mut read = index.macros.definitions(word).iter().filter(|it| it.is_read && it.body.is_some());
        read.any(|it| of(unit, index, it) == Kind::Other)
    };
    let mut inner = Vec::new();
    for word in support.words.keys().filter(|word| is_macro_call(word)) {
        inner.extend(index.macros.definitions(word).iter().flat_map(|it| it.words.iter().cloned()));
    }
    for text in &support.texts {
        let mut depth = 0;
        let mut follows_macro = false;
        for token in lex::tokens_in(unit.files[text.file].text(), text.range()).filter(Token::is_code) {
            let word = String::from_utf8_lossy(token.text);
            if depth > 0 || follows_macro && token.is("(") {
                depth += token.nesting();
                inner.push(word.to_string());
            }
            follows_macro = token.kind == TokenKind::Word && is_macro_call(&word);
        }
    }
    let is_unnamed = |word: &&String| {
        let mut read = index.macros.definitions(word).iter().filter(|it| it.is_read);
        inner.contains(word) && read.any(|it| it.body.as_deref().is_some_and(|body| !is_one_operand(body)))
    };
    support.words.keys().filter(is_unnamed).collect()
}

pub fn is_one_operand(body: &str) -> bool {
    let unsigned = body.strip_prefix('-').unwrap_or(body);
    let is_exponent = |at: usize| unsigned[..at].ends_with(['e', 'E', 'p', 'P']);
    let is_number = unsigned.starts_with(|it: char| it.is_ascii_digit() || it == '.')
        && unsigned
            .char_indices()
            .all(|(at, it)| it.is_ascii_alphanumeric() || it == '.' || "+-".contains(it) && is_exponent(at));
    let tokens = Vec::from_iter(lex::tokens(body.as_bytes()));
    let mut depth = 0;
    let closing = tokens.iter().position(|token| {
        depth += token.nesting();
        depth == 0
    });
    is_number || body.starts_with(['(', '\'']) && closing == Some(tokens.len() - 1)
}

/// Whether a macro names a function, a variable or an operator, and a flag is meant to choose another.
fn is_replaceable(unit: &Unit, index: &UnitIndex, name: &str, definition: &MacroDefinition) -> bool {
    let body = definition.body.as_deref().unwrap_or_default();
    let is_name = index.symbols.contains_key(body) && index.macros.definitions(body).is_empty();
    let is_default = |at: Position| {
        let file = &unit.files[at.file];
        let innermost = file.conditionals_around(at.offset).last();
        let directive = innermost.and_then(|it| lex::tokens_in(file.text(), it.range.clone()).next());
        directive.is_some_and(|it| it.directive_tokens().any(|word| word.is(name)))
    };
    !definition.takes_arguments
        && (is_name || body.parse::<ctree::BinaryOp>().is_ok())
        && definition.at.is_none_or(is_default)
}

/// An edit seldom makes an integer type a floating one, so a reduction tests only a type that an `#if` chooses.
fn typedef_tests(
    unit: &Unit,
    index: &UnitIndex,
    support: &Support,
    reliance: TypeReliance,
) -> Vec<(Test, Position)> {
    let mut tests = Vec::new();
    for (name, &ty) in &support.number_types {
        let Some(symbol) = index.symbols.get(name).map(|id| &unit.symbols[*id]) else { continue };
        let Some(at) = symbol.position.filter(|at| unit.is_in_scope(*at, unit.end())) else { continue };
        let (spelling, is_integer) = match unit.types.resolve(ty) {
            Type::Integer { name, .. } => (name, true),
            Type::Float { name, .. } => (name, false),
            _ => continue,
        };
        let is_switched = index.switches.may_redefine_type(name);
        let matters = match reliance {
            TypeReliance::Nothing => false,
            TypeReliance::Integers => is_integer && is_switched,
            TypeReliance::All => true,
        };
        let is_only_one = unit.symbols.iter().filter(|(_, it)| it.name == *name).count() == 1;
        if matters && is_only_one {
            tests.push((Test::SameType(name.clone(), spelling.clone()), at));
        }
    }
    tests
}
