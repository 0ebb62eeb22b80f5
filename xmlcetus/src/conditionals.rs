//! Checks that libclang and the build's compiler take the same branches of the project's `#if`s.
//!
//! The compiler's preprocessor shows which lines it reads. Where libclang read others, it gets the
//! file again with those conditions overwritten by the compiler's answers, so no offset moves.

use crate::compiler::{Compiler, Line};
use crate::sources::Sources;

use ctree::lex::{self, Token, TokenKind, is_line_end};
use ctree::{Conditional, FileId, Position};
use std::collections::{BTreeMap, BTreeSet};

/// The texts that libclang reads in place of the files with these paths.
pub type Steering = BTreeMap<String, String>;

pub enum Comparison {
    Same,
    /// The steered texts now lead libclang into the compiler's branches, from this condition on.
    Steered(Position),
    /// This condition asks which compiler reads it, and the answer cannot be checked or imposed.
    Unknown(Position),
}

/// One arm of an `#if`, with the arms inside it.
struct Branch<'a> {
    directive: Token<'a>,
    /// Whether it holds anything that the compiler's output would show.
    has_content: bool,
    read_by_libclang: bool,
    read_by_compiler: bool,
    /// The macros that it defines or undefines itself.
    macros: Vec<&'a [u8]>,
}

pub fn compare(sources: &Sources, compiler: &Compiler, steering: &mut Steering) -> Comparison {
    let files: Vec<_> = sources.files.iter().filter(|(id, _)| sources.has_conditionals(*id)).collect();
    let live = if files.is_empty() { None } else { compiler.live_lines(&sources.files) };
    let mut first = None;
    for (id, file) in files {
        let at = |offset| Position { file: id, offset };
        let comparable = if renumbers_lines(sources, id) { None } else { live.as_ref() };
        let Some(live) = comparable else {
            // A patch's helpers mean the same to every compiler.
            let is_users = |it: &Token| file.part_around(file.line_and_column(it.start).0).is_none();
            let mut directives = sources.tokens_from(id, 0).chain(dead_conditions(sources, id));
            match directives.find(|it| asks_for_compiler(it) && is_users(it)) {
                Some(directive) => return Comparison::Unknown(at(directive.start)),
                None => continue,
            }
        };
        let chains = to_steer(chains(sources, id, live));
        let Some(start) = chains.iter().map(|chain| chain[0].directive.start).min() else { continue };
        first.get_or_insert(at(start));
        let text = steering.get(&file.path).map_or(file.text(), String::as_bytes);
        match steer(text, &chains) {
            Some(text) => drop(steering.insert(file.path.clone(), text)),
            None => return Comparison::Unknown(at(start)),
        }
    }
    first.map_or(Comparison::Same, Comparison::Steered)
}

/// Notes in each file which branch of each `#if` is read.
pub fn record(sources: &mut Sources) {
    for id in (0..sources.files.len() as u32).map(FileId) {
        if sources.has_conditionals(id) {
            sources.files[id].conditionals = conditionals(sources, id);
        }
    }
}

fn conditionals(sources: &Sources, id: FileId) -> Vec<Conditional> {
    // The directive of each branch so far.
    let mut open: Vec<Vec<Token>> = Vec::new();
    let mut all = Vec::new();
    for token in lex::tokens(sources.files[id].text()) {
        match token.directive_name() {
            b"if" | b"ifdef" | b"ifndef" => open.push(vec![token]),
            b"elif" | b"elifdef" | b"elifndef" | b"else" => {
                open.last_mut().into_iter().for_each(|it| it.push(token))
            }
            b"endif" => {
                let Some(mut branches) = open.pop() else { continue };
                branches.push(token);
                // What is skipped takes in the directives at both of its ends.
                let is_skipped = |pair: &[Token]| {
                    sources.skipped(id).iter().any(|it| it.start <= pair[0].start && pair[1].start < it.end)
                };
                let read = branches.windows(2).find(|pair| !is_skipped(pair));
                let taken = read.map_or(token.end()..token.end(), |pair| pair[0].start..pair[1].start);
                all.push(Conditional { range: branches[0].start..token.end(), taken });
            }
            _ => {}
        }
    }
    all.sort_by_key(|it| it.range.start);
    let mut reached: Vec<Conditional> = Vec::new();
    let mut around: Vec<Conditional> = Vec::new();
    for conditional in all {
        around.retain(|outer| conditional.range.start < outer.range.end);
        if around.iter().all(|outer| outer.taken.contains(&conditional.range.start)) {
            reached.push(conditional.clone());
        }
        around.push(conditional);
    }
    reached
}

/// The conditions that libclang found false.
fn dead_conditions(sources: &Sources, file: FileId) -> impl Iterator<Item = Token<'_>> {
    sources
        .skipped(file)
        .iter()
        .flat_map(move |range| lex::tokens_in(sources.files[file].text(), range.clone()))
}

fn renumbers_lines(sources: &Sources, file: FileId) -> bool {
    let mut tokens = sources.tokens_from(file, 0).chain(dead_conditions(sources, file));
    tokens.any(|token| matches!(token.directive_name(), b"line" | [b'0'..=b'9', ..]))
}

/// Whether a directive tests for clang, or for a version or feature of the compiler.
fn asks_for_compiler(directive: &Token) -> bool {
    let words: Vec<&[u8]> =
        directive.directive_tokens().map(|token| token.text).filter(|text| *text != b"(").collect();
    let is_question = |pair: &[&[u8]]| {
        let names = [&b"__clang"[..], b"__llvm", b"__has_", b"__GNUC_"];
        let only_asks_for_gnu =
            pair[1] == b"__GNUC__" && matches!(pair[0], b"defined" | b"ifdef" | b"ifndef");
        names.iter().any(|name| pair[1].starts_with(name)) && !only_asks_for_gnu
    };
    matches!(directive.directive_name(), [b'i', b'f', ..] | [b'e', b'l', ..])
        && words.windows(2).any(is_question)
}

/// The branches of each `#if` of a file.
fn chains<'a>(sources: &'a Sources, id: FileId, live: &BTreeSet<Line>) -> Vec<Vec<Branch<'a>>> {
    let file = &sources.files[id];
    let line = |offset| (id, file.line_and_column(offset).0);
    let mut open: Vec<Vec<Branch>> = Vec::new();
    let mut closed = Vec::new();
    for token in lex::tokens(file.text()) {
        let branch = || Branch {
            directive: token,
            has_content: false,
            read_by_libclang: false,
            read_by_compiler: false,
            macros: Vec::new(),
        };
        match token.directive_name() {
            b"if" | b"ifdef" | b"ifndef" => open.push(vec![branch()]),
            b"elif" | b"elifdef" | b"elifndef" | b"else" => {
                if let Some(chain) = open.last_mut() {
                    chain.push(branch());
                }
            }
            b"endif" => closed.extend(open.pop()),
            name if token.is_code() || matches!(name, b"define" | b"undef" | b"include") => {
                let Some(innermost) = open.last_mut().and_then(|chain| chain.last_mut()) else { continue };
                innermost
                    .macros
                    .extend(token.directive_tokens().nth(1).filter(|_| name != b"include").map(|it| it.text));
                // Then the branches around it are known too.
                if innermost.read_by_libclang && innermost.read_by_compiler {
                    continue;
                }
                let by_libclang = !sources.is_skipped(id, token.start);
                let by_compiler = live.range(line(token.start)..=line(token.end())).next().is_some();
                for branch in open.iter_mut().filter_map(|chain| chain.last_mut()) {
                    branch.has_content = true;
                    branch.read_by_libclang |= by_libclang;
                    branch.read_by_compiler |= by_compiler;
                }
            }
            _ => {}
        }
    }
    closed
}

/// Those where libclang has gone another way than the compiler, and those where it might once these are steered,
/// since they ask for a macro that is defined there. That saves a reading.
fn to_steer(mut chains: Vec<Vec<Branch>>) -> Vec<Vec<Branch>> {
    let mut unsettled = BTreeSet::new();
    chains.sort_by_key(|chain| chain[0].directive.start);
    chains.retain(|chain| {
        let differs = chain.iter().any(|branch| branch.read_by_libclang != branch.read_by_compiler);
        let may_change = !unsettled.is_empty()
            && chain.iter().any(|branch| branch.read_by_compiler)
            && chain
                .iter()
                .flat_map(|branch| branch.directive.directive_tokens())
                .any(|word| unsettled.contains(word.text));
        if differs {
            unsettled.extend(chain.iter().flat_map(|branch| &branch.macros).copied());
        }
        differs || may_change
    });
    chains
}

/// The file with `0` or `1` for these conditions. `None` if libclang cannot be handed such a text.
fn steer(old: &[u8], chains: &[Vec<Branch>]) -> Option<String> {
    let mut text = old.to_vec();
    for comment in lex::tokens(old).filter(|token| token.kind == TokenKind::Comment) {
        for byte in
            text[comment.start as usize..comment.end() as usize].iter_mut().filter(|byte| !byte.is_ascii())
        {
            *byte = b'?';
        }
    }
    for chain in chains {
        // If the compiler showed nothing, it may have taken an empty branch.
        let taken = chain
            .iter()
            .position(|it| it.read_by_compiler)
            .or_else(|| chain.iter().position(|it| !it.has_content));
        for (index, Branch { directive, .. }) in
            chain.iter().enumerate().filter(|(_, it)| it.directive.directive_name() != b"else")
        {
            let new =
                format!("#{} {}", if index == 0 { "if" } else { "elif" }, u8::from(taken == Some(index)));
            let old = &mut text[directive.start as usize..directive.end() as usize];
            for byte in old.iter_mut().filter(|byte| !is_line_end(**byte)) {
                *byte = b' ';
            }
            old.get_mut(..new.len())?.copy_from_slice(new.as_bytes());
        }
    }
    String::from_utf8(text).ok().filter(|text| !text.contains('\0'))
}
