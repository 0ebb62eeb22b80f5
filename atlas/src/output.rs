//! A unit as it is being lowered, and the code that is added at its end.

use analysis::constants::NamedConstant;
use anyhow::{Context, Result};
use ctree::facts::Strategy;
use ctree::{
    Expr, ExprKind, Linkage, Opaque, Program, Stmt, StmtKind, Storage, Symbol, SymbolId, SymbolKind,
    Templates, Type, TypeId, Unit, lex, print,
};
use sirius::RenderedFile;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use toolchain::Flags;

pub const HEADER: &str = include_str!("../../atlas-rt/include/atlas.h");
pub const ATTEMPT: Templates = Templates(include_str!("../templates/attempt.c"));
pub const REAL: Templates = Templates(include_str!("../templates/real.c"));

#[derive(Clone)]
pub struct Output {
    /// Its types and symbols have the ids of the analysed unit's, and more.
    pub unit: Unit,
    /// The latest loop's chunks: the prototype of each, and a stand-in for a build that leaves it out.
    pub chunks: Vec<(Stmt, Stmt)>,
    /// At the end of the file every type and variable of the unit is declared.
    pub declarations: Vec<Stmt>,
    pub definitions: Vec<Stmt>,
    /// Those of the loops that are planned.
    pub tail: Vec<Stmt>,
    /// The macros that the tail uses.
    pub kept_macros: BTreeSet<String>,
    /// The named constants that the latest loop's clones have as numbers.
    pub frozen: BTreeSet<NamedConstant>,
    pub is_changed: bool,
    pub calls_runtime: bool,
}

/// How a lowered file gets the runtime's header.
#[derive(Clone, Copy)]
pub enum Header {
    Copied,
    Included,
}

pub fn name(symbol: SymbolId, ty: TypeId) -> Expr {
    Expr::new(ExprKind::Name(symbol), ty)
}

/// Keeps a later run off the code.
pub fn claim(note: &str, body: Stmt) -> Stmt {
    rewrite::claim::around(body, Strategy::Speculative, note, Vec::new())
}

impl Output {
    pub fn new(unit: Unit) -> Output {
        Output {
            unit,
            chunks: Vec::new(),
            declarations: Vec::new(),
            definitions: Vec::new(),
            tail: Vec::new(),
            kept_macros: BTreeSet::new(),
            frozen: BTreeSet::new(),
            is_changed: false,
            calls_runtime: false,
        }
    }

    /// Moves one loop's declarations and definitions to the tail. They are left out unless the condition holds.
    pub fn close(&mut self, condition: Option<&str>) {
        let claimed = |it| claim("a version of the code above, for speculating threads", it);
        let items =
            Vec::from_iter(self.declarations.drain(..).chain(self.definitions.drain(..).map(claimed)));
        let (prototypes, stand_ins): (Vec<_>, Vec<_>) = self.chunks.drain(..).unzip();
        self.unit.prelude.extend(prototypes);
        match condition {
            Some(condition) if !items.is_empty() => {
                let holes = [
                    ("condition", condition.into()),
                    ("items", items.into()),
                    ("stand_ins", stand_ins.into()),
                ];
                self.tail.push(ATTEMPT.stmt("only_as_analysed", &holes))
            }
            _ => self.tail.extend(items),
        }
    }

    /// Drops them instead.
    pub fn discard(&mut self) {
        self.chunks.clear();
        self.declarations.clear();
        self.definitions.clear();
    }

    pub fn pointer_to(&mut self, target: TypeId) -> TypeId {
        self.unit.types.intern(Type::Pointer { target, bytes: 8 })
    }

    pub fn pointer_to_own_type(&mut self, spelling: &str) -> TypeId {
        let target = self.unit.types.intern(Type::Opaque { spelling: spelling.to_owned(), bytes: None });
        self.pointer_to(target)
    }

    pub fn add_symbol(&mut self, name: String, kind: SymbolKind, ty: TypeId) -> SymbolId {
        self.unit.symbols.push(Symbol {
            name,
            kind,
            ty,
            linkage: Linkage::None,
            position: None,
            attributes: Vec::new(),
        })
    }

    pub fn add_local(&mut self, name: String, ty: TypeId) -> SymbolId {
        self.add_symbol(name, SymbolKind::Variable(Storage::Automatic), ty)
    }

    /// The main file and the project's headers.
    pub fn files(&self, header: Header) -> Result<Vec<RenderedFile>> {
        let mut unit = self.unit.clone();
        let text = match header {
            Header::Copied => HEADER,
            Header::Included => "#include <atlas.h>",
        };
        let header = Opaque { text: text.to_owned(), mentions: Vec::new() };
        if self.calls_runtime || !self.tail.is_empty() {
            unit.prelude.insert(0, Stmt::new(StmtKind::Opaque(header)));
        }
        let mut files = sirius::render(&Program { units: vec![unit], ..Program::default() })?;
        let tail: String =
            self.tail.iter().map(|item| format!("\n{}\n", print::stmt(&self.unit, item))).collect();
        // The added code has most macros expanded, and one that is defined later may be named like a variable.
        let mut words: BTreeSet<&[u8]> = lex::tokens(tail.as_bytes()).map(|token| token.text).collect();
        words.retain(|word| !self.kept_macros.contains(&*String::from_utf8_lossy(word)));
        for (name, _) in self.unit.defined_macros().into_iter().filter(|(name, _)| words.contains(name)) {
            let directive =
                ATTEMPT.stmt("undefine", &[("name", String::from_utf8_lossy(name).into_owned().into())]);
            files[0].bytes.extend(["\n", &print::stmt(&self.unit, &directive)].concat().into_bytes());
        }
        let has_returns = self.unit.files[Unit::MAIN_FILE].text().windows(2).any(|it| it == b"\r\n");
        files[0].changed |= !tail.is_empty();
        files[0].bytes.extend(
            if has_returns { tail.replace("\r\n", "\n").replace('\n', "\r\n") } else { tail }.into_bytes(),
        );
        Ok(files)
    }

    /// Writes the files into a folder. Returns the main one, and the flags that make it stand for `original`.
    pub fn write(&self, folder: &Path, original: &Path, flags: &Flags) -> Result<(PathBuf, Flags)> {
        let files = Unit { files: self.unit.files.clone(), ..Unit::default() };
        let layout = sirius::Layout::of(&Program { units: vec![files], ..Program::default() }, folder);
        for file in self.files(Header::Copied)? {
            let path = layout.copy_of(&file.path).context("a file lies outside the program's folder")?;
            std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
            std::fs::write(&path, &file.bytes).with_context(|| format!("cannot write {}", path.display()))?;
        }
        let (mut copies, flags) = flags.for_copies(&[original.to_owned()], |path| layout.copy_of(path));
        Ok((copies.remove(0), flags))
    }
}
