//! A program that was analysed without `-fopenmp` is about to be built with it. Its own directives and its
//! `#ifdef _OPENMP` code must stay asleep; those of an earlier rewriting must not.

use super::TEMPLATES;
use anyhow::{Result, bail};
use ctree::{ClaimKind, Directive, NodeMut, Origin, Piece, Position, Program, Stmt, StmtKind, Unit, lex};

/// How the comment starts that a directive of the user's becomes.
pub const ASLEEP: &str = "/* bfca keeps this off: ";

pub fn keep_asleep(program: &mut Program) -> Result<()> {
    for unit in &mut program.units {
        if unit.has_openmp() {
            continue;
        }
        let mut items = std::mem::take(&mut unit.items);
        let silenced = items.iter_mut().try_for_each(|item| silence_all(unit, NodeMut::Stmt(item)));
        unit.items = items;
        if let Err(position) = silenced {
            bail!(
                "{}: this OpenMP directive cannot be switched off; give -fopenmp if the program is built with it",
                unit.place(position)
            );
        }
        hide_macros(unit);
    }
    Ok(())
}

/// They go before any header that the prelude includes.
fn hide_macros(unit: &mut Unit) {
    if std::mem::take(&mut unit.tests_reentrant_macro) {
        unit.prelude.insert(0, TEMPLATES.stmt("hide_reentrant", &[]));
    }
    let mut before_code =
        lex::tokens(unit.files[Unit::MAIN_FILE].text()).filter(|it| it.kind != lex::TokenKind::Comment);
    let is_hidden = before_code.next().is_some_and(|it| it.text.starts_with(b"#undef _OPENMP"));
    if unit.tests_openmp_macro && !is_hidden {
        unit.prelude.insert(0, TEMPLATES.stmt("hide_openmp", &[]));
    }
}

/// The error is a directive that cannot be switched off.
fn silence_all(unit: &Unit, mut node: NodeMut) -> Result<(), Position> {
    if matches!(&node, NodeMut::Stmt(Stmt { kind: StmtKind::Claim(claim), .. }) if claim.kind == ClaimKind::Unstated)
    {
        return Ok(());
    }
    for child in node.reborrow().children() {
        silence_all(unit, child)?;
    }
    match node {
        NodeMut::Stmt(stmt) => silence(unit, stmt),
        NodeMut::Expr(_) => Ok(()),
    }
}

fn silence(unit: &Unit, stmt: &mut Stmt) -> Result<(), Position> {
    let StmtKind::Pragma { text, .. } = &stmt.kind else { return Ok(()) };
    let words = Directive::parse(text);
    let has_simd = unit.has_flag("-fopenmp-simd");
    let is_awake =
        has_simd && ["simd", "declare", "scan"].iter().any(|word| words.starts_with(&["omp", word]));
    let is_ours = matches!(stmt.origin, Origin::New | Origin::Replaces(_))
        || text.contains("threadprivate")
            && lex::tokens(unit.files[Unit::MAIN_FILE].text())
                .any(|token| token.text.starts_with(b"/* bfca:"));
    if !text.starts_with("omp") || is_ours || is_awake {
        return Ok(());
    }
    let is_half_awake = has_simd && (words.has("simd") || words.has("loop"));
    if let Some(position) = stmt.origin.position()
        && (is_half_awake || unit.is_fixed(position))
    {
        return Err(position);
    }
    let deeper = indentation_beyond(unit, stmt);
    let line = plain_line(unit, stmt);
    stmt.replace_with(|old| {
        let StmtKind::Pragma { text, body } = old.kind else { return old.kind };
        let body = Vec::from_iter(body.map(|body| *body));
        let mut silenced = match line {
            Some(line) => TEMPLATES
                .fill("commented", &[("start", ASLEEP.into()), ("line", line.into()), ("body", body.into())]),
            None => TEMPLATES.fill("dormant", &[("text", text.into()), ("body", body.into())]),
        };
        if let Some(deeper) = deeper {
            silenced.pieces.insert(silenced.pieces.len() - 1, Piece::Text(deeper));
        }
        StmtKind::Template(silenced)
    });
    Ok(())
}

/// The directive as it is written, if that is one whole line that a comment can hold.
fn plain_line(unit: &Unit, pragma: &Stmt) -> Option<String> {
    let at = pragma.origin.position()?;
    let file = &unit.files[at.file];
    let (number, column) = file.line_and_column(at.offset);
    let (before, line) = file.line(number)?.split_at_checked(column as usize - 1)?;
    let is_plain = before.trim_ascii().is_empty()
        && line.starts_with(b"#")
        && !line.iter().any(|it| b"/\\".contains(it));
    String::from_utf8(line.to_vec()).ok().filter(|_| is_plain)
}

/// How much further in than a directive its statement stands, since many start in the first column.
fn indentation_beyond(unit: &Unit, pragma: &Stmt) -> Option<String> {
    let StmtKind::Pragma { body: Some(body), .. } = &pragma.kind else { return None };
    let [outer, inner] = [pragma, body].map(|stmt| {
        let at = stmt.origin.position()?;
        let file = &unit.files[at.file];
        let line = file.line(file.line_and_column(at.offset).0)?;
        Some(&line[..line.len() - line.trim_ascii_start().len()])
    });
    String::from_utf8(inner?.strip_prefix(outer?)?.to_vec()).ok().filter(|it| !it.is_empty())
}
