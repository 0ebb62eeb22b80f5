//! Trees to text, which reads back as the same trees.

use crate::parse::is_name;
use crate::precedence::{self, ASSIGNMENT, CHOICE, LOGIC, POSTFIX};
use crate::strings::encode_readably;
use crate::tree::*;
use crate::types::{NUMBERS, Type};

pub fn document(items: &[Item]) -> String {
    let mut lines = Vec::new();
    for (at, item) in items.iter().enumerate() {
        let is_scheme = |it: &Item| matches!(it, Item::Scheme(_));
        let starts_paragraph = at > 0
            && !matches!(items[at - 1], Item::Comment(_))
            && (is_scheme(&items[at - 1]) || is_scheme(item) || matches!(item, Item::Comment(_)));
        if starts_paragraph {
            lines.push(String::new());
        }
        lines.push(item_head(item));
        if let Item::Scheme(scheme) = item {
            sequence(&scheme.body, 1, &mut lines);
            lines.push("END OF SCHEME".to_owned());
        }
    }
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// Its first line.
pub fn item_head(item: &Item) -> String {
    let text = |it: &String| encode_readably(it.as_bytes());
    match item {
        Item::Comment(text) => format!("// {text}"),
        Item::Operators(file, _) => format!("OPERATORS {};", text(file)),
        Item::Import { names, headers, .. } => {
            format!("IMPORT {} FROM {};", names.join(", "), listed(headers, text))
        }
        Item::Record(record) => {
            let field = |(name, ty, bits): &(String, Type, Option<u64>)| {
                format!(
                    "{name}: {}{}",
                    datatype(ty),
                    bits.map(|it| format!(" BITS {it}")).unwrap_or_default()
                )
            };
            format!(
                "{} {} ({});",
                if record.is_union { "UNION" } else { "RECORD" },
                record.name,
                listed(&record.fields, field)
            )
        }
        Item::Declare(it) => declaration(it) + ";",
        Item::Scheme(scheme) => {
            let result = scheme.result.as_ref().map(|it| format!(" RETURNS {}", datatype(it)));
            format!("\"{}\"{} ====", scheme.heading.text(&mut parameter), result.unwrap_or_default())
        }
    }
}

fn listed<T>(all: &[T], each: impl Fn(&T) -> String) -> String {
    all.iter().map(each).collect::<Vec<_>>().join(", ")
}

fn typed(name: &str, ty: Option<&Type>) -> String {
    ty.map_or(name.to_owned(), |ty| format!("{name}: {}", datatype(ty)))
}

fn parameter(it: &Parameter) -> String {
    typed(&it.name, it.ty.as_ref())
}

fn declaration(it: &Declaration) -> String {
    let word = match it.storage {
        Storage::Plain => "DECLARE",
        Storage::Constant => "CONSTANT",
        Storage::Static => "DECLARE STATIC",
        Storage::Thread => "DECLARE THREAD",
        Storage::Local => "DECLARE LOCAL",
    };
    let value = it.value.as_ref().map(|it| format!(" := {}", argument(it)));
    format!("{word} {}{}", typed(&it.names.join(", "), it.ty.as_ref()), value.unwrap_or_default())
}

pub fn datatype(ty: &Type) -> String {
    match ty {
        Type::Void => "void".to_owned(),
        Type::Number(at) => NUMBERS[*at].0.to_owned(),
        Type::Text => "text".to_owned(),
        Type::Array(..) => {
            let mut element = ty;
            let mut lengths = String::new();
            while let Type::Array(inner, length) = element {
                lengths += &format!("[{}]", length.as_deref().map(expr).unwrap_or_default());
                element = inner;
            }
            let is_open = matches!(element, Type::Pointer(_) | Type::Function(..) | Type::Qualified(..));
            (if is_open { format!("({})", datatype(element)) } else { datatype(element) }) + &lengths
        }
        Type::Pointer(target) => format!("POINTER TO {}", datatype(target)),
        Type::Function(parameters, result) => {
            format!("FUNCTION ({}) RETURNS {}", listed(parameters, datatype), datatype(result))
        }
        Type::Named(name) => name.clone(),
        Type::Foreign(name) => format!("C {}", encode_readably(name.as_bytes())),
        Type::Qualified(word, inner) => format!("{} {}", word.to_uppercase(), datatype(inner)),
        Type::Unknown => "unknown".to_owned(),
    }
}

/// The text before each of a statement's bodies, and after the last.
pub fn frame(stmt: &Stmt) -> Vec<String> {
    let then = |word: &str, value: &Option<Expr>| {
        value.as_ref().map(|it| format!(" {word}{}", expr(it))).unwrap_or_default()
    };
    let looped = |head: String| vec![head, "END OF LOOP;".to_owned()];
    match &stmt.kind {
        StmtKind::Comment(text) => vec![format!("// {text}")],
        StmtKind::Declare(it) => vec![declaration(it) + ";"],
        StmtKind::Do(Expr { kind: ExprKind::Call(it), .. }) => {
            vec![format!("\"{}\";", it.text(&mut argument))]
        }
        StmtKind::Do(it) => vec![expr(it) + ";"],
        StmtKind::If(it, ..) => {
            vec![format!("IF {} THEN", condition(it)), "ELSE".to_owned(), "END IF;".to_owned()]
        }
        StmtKind::For(it, _) => looped(format!(
            "FOR ({} FROM {} TO {}{}) LOOP",
            parameter(&it.counter),
            expr(&it.first),
            expr(&it.limit),
            then("BY ", &it.step)
        )),
        StmtKind::While(it, step, _) => {
            looped(format!("WHILE {}{} LOOP", condition(it), then("STEP ", step)))
        }
        StmtKind::Repeat(_, it) => vec!["REPEAT".to_owned(), format!("UNTIL {} END OF LOOP;", condition(it))],
        StmtKind::Block(_) => vec!["BEGIN".to_owned(), "END;".to_owned()],
        StmtKind::Parallel(range, branches) => {
            let range = range
                .as_ref()
                .map(|it| format!("({} = {}, ..., {}) ", it.index, expr(&it.first), expr(&it.last)));
            let between = vec![") (".to_owned(); branches.len().saturating_sub(1)];
            [vec![format!("PARALLEL {}(", range.unwrap_or_default())], between, vec![");".to_owned()]]
                .concat()
        }
        StmtKind::Wait(it) => vec![format!("WAIT {};", condition(it))],
        StmtKind::Return(value) => vec![format!("RETURN{};", then("", value))],
        StmtKind::Break => vec!["BREAK;".to_owned()],
        StmtKind::Continue => vec!["CONTINUE;".to_owned()],
    }
}

pub fn statements(stmts: &[Stmt]) -> String {
    let mut lines = Vec::new();
    sequence(stmts, 0, &mut lines);
    lines.join("\n")
}

fn sequence(stmts: &[Stmt], depth: usize, lines: &mut Vec<String>) {
    for it in stmts {
        statement(it, depth, "", lines);
    }
}

/// `start` makes an IF the ELSIF of the one before.
fn statement(stmt: &Stmt, depth: usize, start: &str, lines: &mut Vec<String>) {
    let bodies = stmt.bodies();
    for (at, text) in frame(stmt).into_iter().enumerate() {
        let body = bodies.get(at).map_or(&[][..], |it| it);
        match (text.as_str(), body) {
            ("ELSE", []) => continue,
            ("ELSE", [only @ Stmt { kind: StmtKind::If(..), .. }]) => {
                return statement(only, depth, "ELS", lines);
            }
            _ => lines.push(format!("{}{}{text}", "    ".repeat(depth), if at == 0 { start } else { "" })),
        }
        sequence(body, depth + 1, lines);
    }
}

fn condition(it: &Expr) -> String {
    let is_plain = |part: &Part<Expr>| matches!(part, Part::Word(word) if is_name(word));
    match &it.kind {
        // Any other phrase could be read as an expression in these quotes.
        ExprKind::Call(phrase) if phrase.0.len() > 2 && phrase.0[..2].iter().all(is_plain) => {
            format!("'{}'", phrase.text(&mut argument))
        }
        _ => expr(it),
    }
}

pub fn expr(it: &Expr) -> String {
    operand(it, ASSIGNMENT)
}

/// Here quoted text is a string, unless it has parentheses around it.
fn argument(it: &Expr) -> String {
    match (&it.kind, expr(it)) {
        (ExprKind::Text(bytes), _) => encode_readably(bytes),
        (_, text) if text.starts_with('"') => format!("({text})"),
        (_, text) => text,
    }
}

/// The expression, in parentheses if its precedence is below `least`.
fn operand(it: &Expr, least: u8) -> String {
    let text = match &it.kind {
        ExprKind::Integer(value, suffix) => format!("{value}{suffix}"),
        ExprKind::Real(text) | ExprKind::Name(text) => text.clone(),
        ExprKind::Truth(value) => value.to_string().to_uppercase(),
        ExprKind::Null => "NULL".to_owned(),
        ExprKind::Text(bytes) => format!("TEXT {}", encode_readably(bytes)),
        ExprKind::Unary(operator, inner) => match (operator.strip_prefix('x'), operand(inner, POSTFIX)) {
            (Some(operator), inner) => inner + operator,
            (None, inner) => operator.replace('!', "NOT ") + &inner,
        },
        ExprKind::Binary(operator, both) => {
            let [left, right] = precedence::of_operands(operator, both);
            let word = match operator.as_str() {
                "," => ", ".to_owned(),
                "&&" => " AND ".to_owned(),
                "||" => " OR ".to_owned(),
                "==" => " = ".to_owned(),
                other => format!(" {other} "),
            };
            operand(&both[0], left) + &word + &operand(&both[1], right)
        }
        ExprKind::Assign(operator, both) => {
            format!("{} {operator} {}", operand(&both[0], LOGIC), expr(&both[1]))
        }
        ExprKind::Choice(all) => {
            format!("{} ? {} : {}", operand(&all[0], LOGIC), expr(&all[1]), operand(&all[2], CHOICE))
        }
        ExprKind::Index(both) => format!("{}[{}]", operand(&both[0], POSTFIX), expr(&both[1])),
        ExprKind::Member(base, field) => operand(base, POSTFIX) + field,
        ExprKind::Cast(inner, ty) => format!("CAST({} AS {})", argument(inner), datatype(ty)),
        ExprKind::SizeOf(ty) => format!("SIZEOF({})", datatype(ty)),
        ExprKind::SizeOfValue(value) => format!("SIZEOF(OF {})", expr(value)),
        ExprKind::List(all) => format!("{{{}}}", listed(all, argument)),
        ExprKind::Labelled(label, value) => format!("{label} := {}", argument(value)),
        ExprKind::Call(phrase) => match (&phrase.0[..], phrase.text(&mut argument)) {
            ([Part::Word(name), Part::Group(_)], text) if is_name(name) => text,
            (_, text) => format!("\"{text}\""),
        },
        ExprKind::Apply(all) => format!("({})({})", expr(&all[0]), listed(&all[1..], argument)),
        ExprKind::Meant(..) => "...".to_owned(),
    };
    if precedence::of(it) < least { format!("({text})") } else { text }
}
