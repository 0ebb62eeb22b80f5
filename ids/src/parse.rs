//! Text to trees.

use crate::source::{At, Fault, Located};
use crate::tree::*;
use crate::types::Type;
use pest::Parser;
use pest::error::{ErrorVariant, InputLocation};
use pest::pratt_parser::{Assoc, Op, PrattParser};
use std::collections::{BTreeSet, VecDeque};
use std::sync::LazyLock;

#[derive(pest_derive::Parser)]
#[grammar = "scheme.pest"]
struct Grammar;

type Pair<'a> = pest::iterators::Pair<'a, Rule>;

/// Quoted text is tried in two ways, so quotes within quotes could otherwise take for ever.
const MOST_STEPS: usize = 50_000_000;
const MOST_PARTS: usize = 5000;
const MOST_BRACKETS: usize = 2000;

static PRECEDENCE: LazyLock<PrattParser<Rule>> = LazyLock::new(|| {
    use Rule::*;
    let left = |parser: PrattParser<Rule>, rule| parser.op(Op::infix(rule, Assoc::Left));
    let logic = [or, and].into_iter().fold(PrattParser::new(), left).op(Op::prefix(not));
    let binary =
        [bit_or, bit_xor, bit_and, equality, relation, shift, sum, product].into_iter().fold(logic, left);
    binary
        .op(Op::prefix(prefix))
        .op(Op::postfix(index) | Op::postfix(select) | Op::postfix(apply) | Op::postfix(step))
});

pub fn is_name(word: &str) -> bool {
    Grammar::parse(Rule::lone_name, word).is_ok()
}

pub fn document(text: &str, file: usize) -> Located<Vec<Item>> {
    let mut depth = 0_usize;
    let is_too_deep = |letter| {
        depth = (depth + usize::from("([{".contains(letter))).saturating_sub(")]}".contains(letter).into());
        depth > MOST_BRACKETS
    };
    if let Some(offset) = text.find(is_too_deep) {
        return Err(At { file, offset }
            .fault(format!("this is nested too deeply: more than {MOST_BRACKETS} brackets are open")));
    }
    pest::set_call_limit(MOST_STEPS.try_into().ok());
    let pairs = Grammar::parse(Rule::document, text).map_err(|error| explained(&error, text, file))?;
    let strings = pairs.clone().flatten().filter(|it| it.as_rule() == Rule::string).map(|it| it.as_span());
    let mut reader =
        Reader { file, comments: comments(text, strings.map(|it| it.start()..it.end()).collect()) };
    let mut items = Vec::new();
    for pair in pairs {
        items.extend(reader.comments_before(pair.as_span().start()).into_iter().map(Item::Comment));
        if pair.as_rule() != Rule::EOI {
            items.push(reader.item(pair)?);
        }
    }
    Ok(items)
}

fn is_keyword(rule: Rule) -> bool {
    !format!("{rule:?}").contains(char::is_lowercase)
}

fn explained(error: &pest::error::Error<Rule>, text: &str, file: usize) -> Fault {
    let (InputLocation::Pos(offset) | InputLocation::Span((offset, _))) = error.location;
    let at = At { file, offset: offset.min(text.trim_end().len()) };
    let ErrorVariant::ParsingError { positives, .. } = &error.variant else {
        return at.fault("this is too long, or nested too deeply, to be read");
    };
    let has = |rule| positives.contains(&rule);
    let ends_value = has(Rule::assignment) || has(Rule::step) || has(Rule::arrow);
    let wanted = positives.iter().filter_map(|rule| match rule {
        Rule::SEMICOLON => Some("`;`".to_owned()),
        Rule::DEFINES => Some("`====`".to_owned()),
        Rule::IF if has(Rule::FOR) => Some("a statement".to_owned()),
        Rule::END | Rule::THEN | Rule::LOOP | Rule::OF | Rule::FROM | Rule::TO | Rule::IF | Rule::AS => {
            Some(format!("{rule:?}"))
        }
        Rule::heading if !has(Rule::END) => Some("a heading, as in \"main\" ====".to_owned()),
        Rule::expression | Rule::real if !has(Rule::FOR) => Some("a value".to_owned()),
        Rule::datatype => Some("a type".to_owned()),
        Rule::name | Rule::names | Rule::parameter if !has(Rule::real) => Some("a name".to_owned()),
        _ => None,
    });
    let mut wanted = Vec::from_iter(wanted.collect::<BTreeSet<_>>());
    if wanted.is_empty() && ends_value {
        wanted.push("a closing bracket or quote".to_owned());
    }
    let found =
        text[offset..].split_whitespace().next().map_or("the end".to_owned(), |it| format!("`{it:.20}`"));
    at.fault(if wanted.is_empty() {
        format!("{found} cannot stand here")
    } else {
        format!("expected {}, and found {found}", wanted.join(" or "))
    })
}

/// Each line of each comment, with where the comment starts.
fn comments(text: &str, mut strings: VecDeque<std::ops::Range<usize>>) -> VecDeque<(usize, String)> {
    let mut found = VecDeque::new();
    let mut at = 0;
    while let Some(start) = text[at..].find('/').map(|it| at + it) {
        while strings.front().is_some_and(|it| it.end <= start) {
            strings.pop_front();
        }
        let closer = [("//", "\n"), ("/*", "*/")].into_iter().find(|it| text[start..].starts_with(it.0));
        at = start + 1;
        if let Some((_, closer)) = closer
            && strings.front().is_none_or(|it| !it.contains(&start))
        {
            let inside = text[start + 2..].split(closer).next().unwrap_or_default();
            found.extend(inside.trim().split('\n').map(|line| (start, line.trim().to_owned())));
            at = (start + 2 + inside.len() + closer.len()).min(text.len());
        }
    }
    found
}

/// The parts of a rule, without its keywords.
struct Parts<'a>(VecDeque<Pair<'a>>);

impl<'a> Parts<'a> {
    fn of(pair: Pair<'a>) -> Parts<'a> {
        Parts(pair.into_inner().filter(|it| !is_keyword(it.as_rule())).collect())
    }

    fn next(&mut self) -> Pair<'a> {
        self.0.pop_front().expect("the grammar has this part")
    }

    fn text(&mut self) -> String {
        self.next().as_str().to_owned()
    }

    fn take(&mut self, rule: Rule) -> Option<Pair<'a>> {
        (self.0.front()?.as_rule() == rule).then(|| self.next())
    }
}

struct Reader {
    file: usize,
    comments: VecDeque<(usize, String)>,
}

impl Reader {
    fn at(&self, pair: &Pair) -> At {
        At { file: self.file, offset: pair.as_span().start() }
    }

    fn comments_before(&mut self, offset: usize) -> Vec<String> {
        let count = self.comments.iter().take_while(|it| it.0 < offset).count();
        self.comments.drain(..count).map(|it| it.1).collect()
    }

    /// Turns the grammar's parse of a top-level item into the tree.
    fn item(&mut self, pair: Pair) -> Located<Item> {
        let at = self.at(&pair);
        let mut parts = Parts::of(pair.clone());
        Ok(match pair.as_rule() {
            Rule::operators => Item::Operators(self.file_name(&parts.next())?, at),
            Rule::import => {
                let names =
                    std::iter::from_fn(|| parts.take(Rule::field)).map(|it| it.as_str().to_owned()).collect();
                Item::Import {
                    names,
                    headers: parts.0.iter().map(|it| self.file_name(it)).collect::<Located<_>>()?,
                    at,
                }
            }
            Rule::record => {
                let is_union = parts.take(Rule::union).is_some();
                let name = parts.text();
                let field = |mut it: Parts| {
                    Ok((
                        it.text(),
                        self.datatype(it.next())?,
                        it.0.front().map(|it| self.integer(it)).transpose()?.map(|it| it.0),
                    ))
                };
                Item::Record(Record {
                    name,
                    is_union,
                    fields: parts.0.into_iter().map(Parts::of).map(field).collect::<Located<_>>()?,
                    at,
                })
            }
            Rule::declaration => Item::Declare(self.declaration(pair)?),
            _ => {
                let mut head = Parts::of(parts.next());
                let result = head.0.back().filter(|it| it.as_rule() == Rule::datatype).cloned();
                head.0.truncate(head.0.len() - usize::from(result.is_some()));
                let heading = self.phrase(head, &|it| self.parameter(it))?;
                // With no END OF SCHEME, the comments after the last statement are about what follows.
                let is_closed = pair.into_inner().any(|it| it.as_rule() == Rule::SCHEME);
                let body = self.sequence_with(parts.next(), is_closed)?;
                Item::Scheme(Scheme {
                    heading,
                    result: result.map(|it| self.datatype(it)).transpose()?,
                    body,
                    at,
                })
            }
        })
    }

    fn phrase<T>(&self, parts: Parts, hole: &dyn Fn(Pair) -> Located<T>) -> Located<Phrase<T>> {
        let part = |it: Pair| match it.as_rule() {
            Rule::word | Rule::name => Ok(Part::Word(it.as_str().to_owned())),
            _ => Parts::of(it).0.into_iter().map(hole).collect::<Located<_>>().map(Part::Group),
        };
        parts.0.into_iter().map(part).collect::<Located<_>>().map(Phrase)
    }

    fn parameter(&self, pair: Pair) -> Located<Parameter> {
        let at = self.at(&pair);
        let mut parts = Parts::of(pair);
        Ok(Parameter {
            name: parts.text(),
            ty: parts.take(Rule::datatype).map(|it| self.datatype(it)).transpose()?,
            at,
        })
    }

    fn declaration(&self, pair: Pair) -> Located<Declaration> {
        let at = self.at(&pair);
        let mut parts = Parts::of(pair);
        let word = parts
            .take(Rule::storage)
            .or_else(|| parts.take(Rule::constant))
            .map(|it| it.as_str().to_lowercase());
        let storage = match word.as_deref() {
            None => Storage::Plain,
            Some("static") => Storage::Static,
            Some("thread") => Storage::Thread,
            Some("local") => Storage::Local,
            Some(_) => Storage::Constant,
        };
        let names = parts.next().into_inner().map(|it| it.as_str().to_owned()).collect();
        let ty = parts.take(Rule::datatype).map(|it| self.datatype(it)).transpose()?;
        Ok(Declaration {
            storage,
            names,
            ty,
            value: parts.0.pop_front().map(|it| self.expr(it)).transpose()?,
            at,
        })
    }

    fn datatype(&self, pair: Pair) -> Located<Type> {
        let mut outer = Parts::of(pair);
        let first = outer.next();
        let mut parts = Parts::of(first.clone());
        let base = match first.as_rule() {
            Rule::qualified => {
                Type::Qualified(parts.text().to_lowercase(), Box::new(self.datatype(parts.next())?))
            }
            Rule::pointer => Type::Pointer(Box::new(self.datatype(parts.next())?)),
            Rule::function => {
                let mut all = parts.0.into_iter().map(|it| self.datatype(it)).collect::<Located<Vec<_>>>()?;
                let result = all.pop().unwrap_or(Type::Void);
                Type::Function(all, Box::new(result))
            }
            Rule::foreign => Type::Foreign(self.file_name(&parts.next())?),
            Rule::type_name => Type::named(&parts.0.iter().map(Pair::as_str).collect::<Vec<_>>().join(" ")),
            _ => self.datatype(first)?,
        };
        outer.0.into_iter().rev().try_fold(base, |element, length| {
            Ok(Type::Array(Box::new(element), self.optional(&mut Parts::of(length))?.map(Box::new)))
        })
    }

    fn sequence(&mut self, pair: Pair) -> Located<Vec<Stmt>> {
        self.sequence_with(pair, true)
    }

    fn sequence_with(&mut self, pair: Pair, takes_last_comments: bool) -> Located<Vec<Stmt>> {
        let span = pair.as_span();
        let at = self.at(&pair);
        let mut stmts = Vec::new();
        let remark = |text| Stmt { kind: StmtKind::Comment(text), at };
        for part in Parts::of(pair).0 {
            stmts.extend(self.comments_before(part.as_span().start()).into_iter().map(remark));
            stmts.push(Stmt { at: self.at(&part), kind: self.stmt(part)? });
        }
        if takes_last_comments {
            let end = Grammar::parse(Rule::blank, &span.get_input()[span.end()..])
                .map_or(0, |it| it.as_str().len());
            stmts.extend(self.comments_before(span.end() + end).into_iter().map(remark));
        }
        Ok(stmts)
    }

    /// Turns the grammar's parse of a statement into the tree.
    fn stmt(&mut self, pair: Pair) -> Located<StmtKind> {
        let mut parts = Parts::of(pair.clone());
        Ok(match pair.as_rule() {
            Rule::declaration => StmtKind::Declare(self.declaration(pair)?),
            Rule::branch => self.stmt(parts.next())?,
            Rule::arms => {
                let condition = self.expr(parts.next())?;
                let then = self.sequence(parts.next())?;
                let otherwise = match parts.0.pop_front() {
                    Some(it) if it.as_rule() == Rule::arms => {
                        vec![Stmt { at: self.at(&it), kind: self.stmt(it)? }]
                    }
                    Some(it) => self.sequence(it)?,
                    None => Vec::new(),
                };
                StmtKind::If(condition, then, otherwise)
            }
            Rule::count => {
                let counter = self.parameter(parts.next())?;
                let first = self.expr(parts.next())?;
                let limit = self.expr(parts.next())?;
                StmtKind::For(
                    Box::new(Count { counter, first, limit, step: self.optional(&mut parts)? }),
                    self.sequence(parts.next())?,
                )
            }
            Rule::repeat_while => StmtKind::While(
                self.expr(parts.next())?,
                self.optional(&mut parts)?,
                self.sequence(parts.next())?,
            ),
            Rule::repeat_until => StmtKind::Repeat(self.sequence(parts.next())?, self.expr(parts.next())?),
            Rule::block => StmtKind::Block(self.sequence(parts.next())?),
            Rule::parallel => {
                let range = |mut it: Parts| {
                    Ok(Box::new(Range {
                        index: it.text(),
                        first: self.expr(it.next())?,
                        last: self.expr(it.next())?,
                    }))
                };
                let range = parts.take(Rule::range).map(Parts::of).map(range).transpose()?;
                StmtKind::Parallel(
                    range,
                    parts.0.into_iter().map(|it| self.sequence(it)).collect::<Located<_>>()?,
                )
            }
            Rule::wait => StmtKind::Wait(self.expr(parts.next())?),
            Rule::give => StmtKind::Return(self.optional(&mut parts)?),
            Rule::leave => StmtKind::Break,
            Rule::skip => StmtKind::Continue,
            _ => StmtKind::Do(self.expr(pair)?),
        })
    }

    fn optional(&self, parts: &mut Parts) -> Located<Option<Expr>> {
        parts.take(Rule::expression).map(|it| self.expr(it)).transpose()
    }

    fn all(&self, parts: Parts) -> Located<Vec<Expr>> {
        parts.0.into_iter().map(|it| self.expr(it)).collect()
    }

    fn expr(&self, pair: Pair) -> Located<Expr> {
        let at = self.at(&pair);
        let text = pair.as_str();
        let mut parts = Parts::of(pair.clone());
        let kind = match pair.as_rule() {
            Rule::expression | Rule::choice | Rule::group if parts.0.len() == 1 => {
                return self.expr(parts.next());
            }
            Rule::expression => {
                let target = self.expr(parts.next())?;
                let operator = parts.text();
                Expr::assign(&operator, target, self.expr(parts.next())?).kind
            }
            Rule::choice => ExprKind::Choice(Box::new([
                self.expr(parts.next())?,
                self.expr(parts.next())?,
                self.expr(parts.next())?,
            ])),
            Rule::group => {
                let first = self.expr(parts.next())?;
                return Ok(self
                    .all(parts)?
                    .into_iter()
                    .fold(first, |all, next| Expr::binary(",", all, next)));
            }
            Rule::operation => return self.operation(parts),
            Rule::integer => self.integer(&pair).map(|(value, suffix)| ExprKind::Integer(value, suffix))?,
            Rule::real => ExprKind::Real(text.to_owned()),
            Rule::truth => ExprKind::Truth(text.eq_ignore_ascii_case("true")),
            Rule::null => ExprKind::Null,
            Rule::string => ExprKind::Text(self.bytes(&pair)?),
            Rule::cast => ExprKind::Cast(Box::new(self.expr(parts.next())?), self.datatype(parts.next())?),
            Rule::size => match parts.take(Rule::datatype) {
                Some(ty) => ExprKind::SizeOf(self.datatype(ty)?),
                None => ExprKind::SizeOfValue(Box::new(self.expr(parts.next())?)),
            },
            Rule::list => ExprKind::List(self.all(parts)?),
            Rule::labelled => ExprKind::Labelled(parts.text(), Box::new(self.expr(parts.next())?)),
            Rule::phrase | Rule::call => ExprKind::Call(self.phrase(parts, &|it| self.expr(it))?),
            _ => ExprKind::Name(text.to_owned()),
        };
        Ok(Expr { at, ..Expr::new(kind) })
    }

    fn operation(&self, parts: Parts) -> Located<Expr> {
        if let Some(excess) = parts.0.get(MOST_PARTS) {
            return Err(self.at(excess).fault(format!(
                "this value has more than {MOST_PARTS} operators and operands; split it up"
            )));
        }
        let spelled = |operator: &Pair| match (operator.as_rule(), operator.as_str()) {
            (Rule::or, _) => "||".to_owned(),
            (Rule::and, _) => "&&".to_owned(),
            (Rule::not, _) => "!".to_owned(),
            (_, "=") => "==".to_owned(),
            (_, "<>") => "!=".to_owned(),
            (_, other) => other.to_owned(),
        };
        PRECEDENCE
            .map_primary(|it| self.expr(it))
            .map_prefix(|operator, operand| {
                Ok(Expr { at: self.at(&operator), ..Expr::unary(&spelled(&operator), operand?) })
            })
            .map_infix(|left, operator, right| Ok(Expr::binary(&spelled(&operator), left?, right?)))
            .map_postfix(|base, operator| {
                let base = base?;
                let mut parts = Parts::of(operator.clone());
                let at = base.at;
                let kind = match operator.as_rule() {
                    Rule::index => ExprKind::Index(Box::new([base, self.expr(parts.next())?])),
                    Rule::apply => ExprKind::Apply([vec![base], self.all(Parts::of(parts.next()))?].concat()),
                    Rule::step => Expr::unary(&format!("x{}", operator.as_str()), base).kind,
                    _ => ExprKind::Member(
                        Box::new(base),
                        parts.take(Rule::arrow).map_or(".", |_| "->").to_owned() + &parts.text(),
                    ),
                };
                Ok(Expr { at, ..Expr::new(kind) })
            })
            .parse(parts.0.into_iter())
    }

    fn integer(&self, pair: &Pair) -> Located<(u64, String)> {
        let text = pair.as_str().to_uppercase();
        let digits = text.trim_end_matches(['U', 'L']);
        let value =
            digits.strip_prefix("0X").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
        Ok((
            value.map_err(|_| self.at(pair).fault("this number is too large"))?,
            text[digits.len()..].to_owned(),
        ))
    }

    fn file_name(&self, pair: &Pair) -> Located<String> {
        Ok(String::from_utf8_lossy(&self.bytes(pair)?).into_owned())
    }

    fn bytes(&self, pair: &Pair) -> Located<Vec<u8>> {
        crate::strings::decode(pair.as_str())
            .ok_or_else(|| self.at(pair).fault("this text has an unknown escape"))
    }
}
