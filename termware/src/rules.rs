//! Reads files of rules. Each rule is turned into a C function on the same lines, whose parameters are its
//! metavariables and whose three statements are its pattern, its condition and its replacement.

use anyhow::{Context, Result, anyhow, bail};
use ctree::lex::{self, Token};
use ctree::syntax::{any_expr, is_unmodelled, named_by};
use ctree::{Expr, ExprKind, Node, Place, Stmt, StmtKind, SymbolId, Unit};
use std::path::{Path, PathBuf};
use std::rc::Rc;

const VERSION: &str = "1";
const PREFIX: &str = "termware_rule_";
const EXPECTED_RULE: &str =
    "expected `rule name(metavariables) pattern [condition] -> replacement;`, with blanks around the arrow";
pub const SHIPPED: [(&str, &str); 4] = [
    ("linearise", include_str!("../rules/linearise.rules")),
    ("loops", include_str!("../rules/loops.rules")),
    ("simplify", include_str!("../rules/simplify.rules")),
    ("square", include_str!("../rules/square.rules")),
];

#[derive(Default)]
pub struct Rules {
    pub(crate) all: Vec<Rule>,
}

pub struct Rule {
    pub name: String,
    pub place: Place,
    /// The file that it stands in.
    pub unit: Rc<Unit>,
    pub metavariables: Vec<SymbolId>,
    pub pattern: Side,
    pub condition: Expr,
    pub replacement: Side,
}

pub enum Side {
    Expr(Expr),
    Stmts(Vec<Stmt>),
}

impl Side {
    pub fn nodes(&self) -> Vec<Node<'_>> {
        match self {
            Side::Expr(it) => vec![Node::Expr(it)],
            Side::Stmts(all) => all.iter().map(Node::Stmt).collect(),
        }
    }
}

impl Rule {
    /// The name of the prelude's function that this calls.
    pub fn primitive<'a>(&'a self, call: &'a Expr) -> Option<(&'a str, &'a [Expr])> {
        let ExprKind::Call { callee, arguments } = &call.kind else { return None };
        let symbol = &self.unit.symbols[callee.as_name()?];
        symbol
            .position
            .filter(|it| self.unit.files[it.file].path.ends_with("termware-prelude.h"))
            .map(|_| (symbol.name.as_str(), &arguments[..]))
    }

    pub fn asks(&self, names: &[&str]) -> bool {
        any_expr(Node::Expr(&self.condition), |it| self.primitive(it).is_some_and(|it| names.contains(&it.0)))
    }

    fn check(&self) -> Result<(), String> {
        let is_named = |node: Node, id: &SymbolId| {
            named_by(node).iter().any(|it| self.unit.symbols[*it].name == self.unit.symbols[*id].name)
        };
        let in_pattern =
            |id: &SymbolId| self.pattern.nodes().iter().any(|it| it.any(&mut |node| is_named(node, id)));
        if let Some(unbound) = self.metavariables.iter().find(|it| !in_pattern(it)) {
            return Err(format!("`{}` is not in its pattern", self.unit.symbols[*unbound].name));
        }
        let is_unfit = &mut |node| match node {
            Node::Stmt(it) => {
                matches!(
                    it.kind,
                    StmtKind::Switch { .. }
                        | StmtKind::Label { .. }
                        | StmtKind::Goto(_)
                        | StmtKind::Pragma { .. }
                ) || is_unmodelled(node)
            }
            Node::Expr(it) => {
                matches!(
                    it.kind,
                    ExprKind::InitList(_) | ExprKind::CompoundLiteral { .. } | ExprKind::Statements(_)
                ) || is_unmodelled(node)
            }
        };
        if self.pattern.nodes().into_iter().chain(self.replacement.nodes()).any(|it| it.any(is_unfit)) {
            return Err("a rule has no `switch`, label, pragma, list in braces or GNU extension, \
                        other than in what a metavariable stands for"
                .to_owned());
        }
        match (&self.pattern, &self.replacement) {
            (Side::Expr(_), Side::Expr(_)) => crate::conditions::check(self),
            (Side::Stmts(all), Side::Stmts(_)) if !all.is_empty() => crate::conditions::check(self),
            _ => Err("its two sides must both be expressions, or both be statements in braces".to_owned()),
        }
    }
}

impl Rules {
    pub fn read(files: &[PathBuf]) -> Result<Rules> {
        let mut rules = Rules::default();
        for file in files {
            match SHIPPED.iter().find(|it| Path::new(it.0) == file && !file.is_file()) {
                Some((name, text)) => rules.add(name, text)?,
                None => rules.add(&file.display().to_string(), &stage::read_text(file)?)?,
            }
        }
        Ok(rules)
    }

    pub fn add(&mut self, name: &str, text: &str) -> Result<()> {
        let unit = Rc::new(import(name, text)?);
        for function in unit.functions() {
            if function.body.origin.position().is_some_and(|it| it.file == Unit::MAIN_FILE) {
                self.all.push(rule_of(&unit, function, name)?);
            }
        }
        Ok(())
    }
}

/// Has clang parse a file of rules.
fn import(name: &str, text: &str) -> Result<Unit> {
    let folder = stage::temporary_folder()?;
    let [copy, prelude] = ["termware-rules.c", "termware-prelude.h"].map(|it| folder.path().join(it));
    let line = |at: u32| text[..at as usize].matches('\n').count() + 1;
    let c = as_c(text).map_err(|(at, why)| anyhow!("{name}:{}: {why}", line(at)))?;
    std::fs::write(&copy, c)?;
    std::fs::write(&prelude, include_str!("prelude.h"))?;
    let beside = Path::new(".").join(name).with_file_name("");
    let flags = ["-std=gnu11", "-include", &prelude.to_string_lossy(), "-iquote", &beside.to_string_lossy()]
        .map(str::to_owned);
    let imported = xmlcetus::import(&[copy], &flags)
        .map_err(|error| anyhow!(renamed(&format!("{error:#}"), name, text)))?;
    imported.units.into_iter().next().context("no rules were read")
}

/// The rule that one of the file's functions was made from.
fn rule_of(unit: &Rc<Unit>, function: &ctree::Function, file: &str) -> Result<Rule> {
    let symbol = &unit.symbols[function.symbol];
    let place =
        Place { path: file.to_owned(), ..symbol.position.map(|it| unit.place(it)).unwrap_or_default() };
    let (Some(name), StmtKind::Block(parts)) = (symbol.name.strip_prefix(PREFIX), &function.body.kind) else {
        bail!("{place}: a file of rules only declares functions; define them in the program");
    };
    let [pattern, Stmt { kind: StmtKind::Expr(condition), .. }, replacement] = &parts[..] else {
        bail!("{place}: this rule is malformed")
    };
    let side = |it: &Stmt| match &it.kind {
        StmtKind::Expr(it) => Side::Expr(it.clone()),
        _ => Side::Stmts(it.statements().to_vec()),
    };
    let rule = Rule {
        name: name.to_owned(),
        place,
        unit: unit.clone(),
        metavariables: function.parameters.iter().map(|it| it.symbol).collect(),
        pattern: side(pattern),
        condition: condition.clone(),
        replacement: side(replacement),
    };
    rule.check().map_err(|why| anyhow!("{}: in the rule `{name}`: {why}", rule.place))?;
    Ok(rule)
}

/// clang's messages, with the user's file and its lines in place of the C that was made of it.
fn renamed(messages: &str, name: &str, text: &str) -> String {
    let located = messages.lines().filter_map(|it| {
        let (line, rest) = it.split_once("termware-rules.c:")?.1.split_once(':')?;
        let quoted = text.lines().nth(line.parse::<usize>().ok()?.checked_sub(1)?).unwrap_or_default();
        Some(format!(
            "{name}:{line}:{}\n    {}",
            rest.split_once(':')?.1.replace(" error:", ""),
            quoted.trim()
        ))
    });
    Some(located.collect::<Vec<_>>().join("\n"))
        .filter(|it| !it.is_empty())
        .unwrap_or_else(|| format!("{name}: {messages}"))
}

type Problem = (u32, String);

/// The file with each rule turned into a function. No line moves, so that clang's messages fit it.
fn as_c(text: &str) -> Result<String, Problem> {
    let mut depth = 0;
    let is_outermost = |token: &Token| {
        depth += token.nesting();
        depth == token.nesting().max(0)
    };
    let tokens: Vec<Token> =
        lex::tokens(text.as_bytes()).filter(Token::is_code).filter(is_outermost).collect();
    let mut edits = Vec::new();
    let mut rest = &tokens[..];
    while let Some(first) = rest.first() {
        rest = match rest {
            [word, number, end, rest @ ..] if word.is("version") && end.is(";") => {
                if !number.is(VERSION) {
                    return Err((
                        word.start,
                        format!(
                            "this termware reads version {VERSION}, not version {}",
                            String::from_utf8_lossy(number.text)
                        ),
                    ));
                }
                edits.push((word.start..end.end(), ""));
                rest
            }
            [word, name, open, close, rest @ ..] if word.is("rule") && open.is("(") => {
                edits.extend([
                    (word.start..word.end(), "void"),
                    (name.start..name.start, PREFIX),
                    (close.end()..close.end(), " {"),
                ]);
                let Some(taken) = rule(text, rest, &mut edits) else {
                    return Err((first.start, EXPECTED_RULE.to_owned()));
                };
                &rest[taken..]
            }
            _ => &rest[1..],
        };
    }
    let mut out = String::new();
    let mut done = 0;
    for (range, new) in edits {
        out += &text[done..range.start as usize];
        out += new;
        done = range.end as usize;
    }
    Ok(out + &text[done..] + "\ntypedef int termware_end;\n")
}

/// Returns how many of the outermost tokens the rule takes after its heading.
fn rule(text: &str, tokens: &[Token], edits: &mut Vec<(std::ops::Range<u32>, &str)>) -> Option<usize> {
    let is_blank = |offset: u32| text.as_bytes().get(offset as usize).is_some_and(u8::is_ascii_whitespace);
    let is_arrow = |it: &Token| {
        text.as_bytes()[it.start as usize..].starts_with(b"->")
            && is_blank(it.start - 1)
            && is_blank(it.start + 2)
    };
    let arrow = tokens.iter().take_while(|it| !it.is(";")).position(is_arrow).filter(|it| *it > 0)?;
    let at = tokens[arrow].start;
    let end_of_pattern = if tokens[0].is("{") { "" } else { ";" };
    match &tokens[..arrow] {
        [_, .., open, close] if open.is("[") && is_blank(open.start - 1) => {
            edits.extend([
                (open.start..open.start, end_of_pattern),
                (open.start..open.end(), "("),
                (close.start..close.end(), ");"),
                (at..at + 2, ""),
            ]);
        }
        _ => edits.extend([(at..at, end_of_pattern), (at..at + 2, "1;")]),
    }
    let first = tokens.iter().position(|it| it.start >= at + 2)?;
    let last =
        first + if tokens[first].is("{") { 1 } else { tokens[first..].iter().position(|it| it.is(";"))? };
    edits.push((tokens.get(last)?.end()..tokens[last].end(), "}"));
    Some(last + 1)
}
