//! A program and its translation units.

use crate::lex;
use crate::spelled::spelled;
use crate::{
    FileId, Function, Loop, LoopId, Node, Origin, Place, Position, RunProfile, SourceFile, Stmt, StmtKind,
    Symbol, SymbolId, Table, Types,
};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub units: Vec<Unit>,
    pub profile: Option<RunProfile>,
    pub left_out: Vec<crate::LeftOut>,
    pub proofs: crate::Proofs,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unit {
    /// The compiler flags that decide what the text means, one argument each.
    pub flags: Vec<String>,
    /// The first is the main file.
    pub files: Table<FileId, SourceFile>,
    pub types: Types,
    pub symbols: Table<SymbolId, Symbol>,
    /// File-scope declarations, functions and pragmas of `files`, in the order the compiler reads them.
    pub items: Vec<Stmt>,
    /// New code that goes before the first byte of the main file.
    pub prelude: Vec<Stmt>,
    /// Whether the project's own text mentions `_OPENMP`, so that `-fopenmp` could change its meaning.
    pub tests_openmp_macro: bool,
    /// Whether `_REENTRANT`, which gcc's `-fopenmp` defines too, changes its meaning or keeps it from compiling.
    pub tests_reentrant_macro: bool,
    /// Where the build's compiler may read other code than the tree shows. Such a unit is not rewritten.
    pub compiler_dependent: Option<Position>,
    /// What the front end could not read. [`Program::unread`] has all of it.
    pub unread: Vec<crate::Unread>,
    /// Whether its target has pointers and `long` of 32 bits: see [`Unit::pointer_bytes`].
    pub has_narrow_pointers: bool,
    /// Whether code that is not in the document may use its external names, even if there is a `main`.
    pub has_unseen_callers: bool,
    /// Names in the tree that are macros as well, such as `sa_handler`. Printing keeps them from expanding.
    pub macro_names: BTreeMap<String, MacroKind>,
    /// Whether its constants say which macros they come from.
    pub names_constants: bool,
    /// By their owner, and by the number of arrays inside the one that has the length.
    pub lengths: BTreeMap<(crate::LengthOwner, u32), crate::WrittenLength>,
    /// Set by a profile.
    pub function_profiles: Vec<crate::recursion::FunctionProfile>,
    /// Set by the analysis, with the facts of the loops.
    pub recursions: Vec<crate::recursion::Recursion>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MacroKind {
    Object,
    Function,
}

spelled!(MacroKind { Object = "object", Function = "function" });

/// A statement that a rewriter may take, such as a loop or a group of calls.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a> {
    pub unit_index: usize,
    pub unit: &'a Unit,
    pub stmt: &'a Stmt,
    /// The pragma that stands right before it, and governs it.
    pub pragma: Option<&'a str>,
}

impl<'a> Site<'a> {
    pub fn place(&self) -> Place {
        self.unit.place_of(self.stmt.origin)
    }

    /// Empty if it has none of its own.
    pub fn text(&self) -> &'a [u8] {
        self.stmt.origin.span().map_or(&[], |span| self.unit.files[span.file].slice(span.range()))
    }
}

/// A loop with what surrounds it.
#[derive(Clone, Copy, Debug)]
pub struct LoopSite<'a> {
    pub unit_index: usize,
    pub unit: &'a Unit,
    pub function: &'a Function,
    pub stmt: &'a Stmt,
    pub looped: &'a Loop,
    /// The nearest loop around it in the same function.
    pub parent: Option<LoopId>,
    /// The number of loops around it there.
    pub depth: usize,
    /// The pragma that stands right before it, and governs it.
    pub pragma: Option<&'a str>,
}

impl<'a> LoopSite<'a> {
    pub fn site(&self) -> Site<'a> {
        Site { unit_index: self.unit_index, unit: self.unit, stmt: self.stmt, pragma: self.pragma }
    }

    pub fn place(&self) -> Place {
        self.unit.place_of(self.stmt.origin)
    }

    pub fn function_name(&self) -> &str {
        &self.unit.symbols[self.function.symbol].name
    }

    /// The last line of its text.
    pub fn last_line(&self) -> u32 {
        let Some(start) = self.stmt.origin.position() else { return 0 };
        let mut end = start.offset;
        Node::Stmt(self.stmt).walk_while(&mut |node| {
            let span = node.origin().span().filter(|span| span.file == start.file);
            end = end.max(span.map_or(0, |span| span.end));
            span.is_none()
        });
        self.unit.files[start.file].place(end).line.max(self.place().line)
    }
}

impl Program {
    /// Every loop, each before the loops inside it.
    pub fn loops(&self) -> Vec<LoopSite<'_>> {
        let mut sites = Vec::new();
        for (unit_index, unit) in self.units.iter().enumerate() {
            for function in unit.functions() {
                let mut pending = vec![(Node::Stmt(&function.body), None, 0, None)];
                while let Some((node, mut parent, mut depth, pragma)) = pending.pop() {
                    if let Node::Stmt(stmt @ Stmt { kind: StmtKind::Loop(looped), .. }) = node {
                        sites.push(LoopSite {
                            unit_index,
                            unit,
                            function,
                            stmt,
                            looped,
                            parent,
                            depth,
                            pragma,
                        });
                        (parent, depth) = (Some(looped.id), depth + 1);
                    }
                    let pragma = match node {
                        Node::Stmt(Stmt { kind: StmtKind::Pragma { text, .. }, .. }) => Some(text.as_str()),
                        _ => None,
                    };
                    pending.extend(
                        node.children().into_iter().rev().map(|child| (child, parent, depth, pragma)),
                    );
                }
            }
        }
        sites
    }

    /// The main files and the project's headers.
    pub fn source_paths(&self) -> Vec<PathBuf> {
        self.units
            .iter()
            .flat_map(|unit| unit.files.iter())
            .map(|(_, file)| PathBuf::from(&file.path))
            .collect()
    }

    /// The units that include a file.
    pub fn readers(&self, path: &str) -> usize {
        self.units.iter().filter(|unit| unit.files.iter().any(|(_, file)| file.path == path)).count()
    }

    /// The functions that it defines in place of OpenMP's, each with its unit's index.
    pub fn openmp_stubs(&self) -> Vec<(usize, &crate::Symbol)> {
        let mut stubs = Vec::new();
        for (index, unit) in self.units.iter().enumerate() {
            let defined = BTreeSet::from_iter(unit.functions().iter().map(|function| function.symbol));
            for (id, symbol) in unit.symbols.iter().filter(|(_, it)| it.name.starts_with("omp_get_")) {
                // The tree has no bodies from system headers.
                if defined.contains(&id) || symbol.linkage == crate::Linkage::Internal {
                    stubs.push((index, symbol));
                }
            }
        }
        stubs
    }

    /// The units that define `main`. A project may have several.
    pub fn mains(&self) -> Vec<&Unit> {
        let has_main =
            |unit: &&Unit| unit.functions().iter().any(|it| unit.symbols[it.symbol].name == "main");
        self.units.iter().filter(has_main).collect()
    }

    /// Each loop of the text, with all that stand for it: one in a header is in each unit that includes it.
    pub fn twins(&self) -> Vec<Vec<LoopSite<'_>>> {
        let (mut groups, mut numbers, mut seen) =
            (Vec::<Vec<LoopSite>>::new(), BTreeMap::new(), BTreeMap::new());
        for site in self.loops() {
            // One macro call may make several loops.
            let ordinal = seen.entry((site.unit_index, site.place())).and_modify(|it| *it += 1).or_insert(0);
            let number = *numbers.entry((site.place(), *ordinal)).or_insert(groups.len());
            groups.resize_with(groups.len().max(number + 1), Vec::new);
            groups[number].push(site);
        }
        groups
    }

    pub fn for_each_loop_mut(&mut self, mut visit: impl FnMut(&mut Loop)) {
        for item in self.units.iter_mut().flat_map(|unit| &mut unit.items) {
            item.walk_stmts_mut(&mut |stmt| {
                if let StmtKind::Loop(looped) = &mut stmt.kind {
                    visit(looped);
                }
            });
        }
    }
}

impl Unit {
    pub const MAIN_FILE: FileId = FileId(0);

    pub fn path(&self) -> &str {
        &self.files[Self::MAIN_FILE].path
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    /// Each macro that the unit defines, and whether it takes arguments.
    pub fn defined_macros(&self) -> Vec<(&[u8], bool)> {
        let directives = self.files.iter().flat_map(|(_, file)| file.definitions());
        let defined = directives.filter_map(|directive| {
            let mut words = directive.directive_tokens().skip_while(|word| !word.is("define")).skip(1);
            let name = words.next()?;
            Some((name.text, words.next().is_some_and(|next| next.is("(") && next.start == name.end())))
        });
        defined
            .chain(self.flags.iter().filter_map(|flag| {
                Some((flag.strip_prefix("-D")?.split(['=', '(']).next()?.as_bytes(), flag.contains('(')))
            }))
            .collect()
    }

    /// The words of some text, and of the project's macros that it may expand.
    pub fn words_behind<'a>(&'a self, text: &'a [u8]) -> BTreeSet<&'a [u8]> {
        let definitions = self.files.iter().flat_map(|(_, file)| file.definitions());
        let mut macros: Vec<Vec<&[u8]>> =
            definitions.map(|it| it.directive_tokens().skip(1).map(|it| it.text).collect()).collect();
        let mut words: BTreeSet<&[u8]> = lex::tokens(text).map(|it| it.text).collect();
        while let Some(at) = macros.iter().position(|it| it.first().is_some_and(|name| words.contains(name)))
        {
            words.extend(macros.swap_remove(at));
        }
        words
    }

    /// The function definitions, those that a stage has put in a template's hole included.
    pub fn functions(&self) -> Vec<&Function> {
        let mut functions = Vec::new();
        for item in &self.items {
            Node::Stmt(item).walk_while(&mut |node| match node {
                Node::Stmt(Stmt { kind: StmtKind::Function(function), .. }) => {
                    functions.push(&**function);
                    false
                }
                Node::Stmt(_) => true,
                Node::Expr(_) => false,
            });
        }
        functions
    }

    /// The names that it gives the linker a definition of.
    pub fn external_definitions(&self) -> BTreeSet<&str> {
        let mut symbols = Vec::from_iter(
            self.functions().iter().filter(|it| !it.is_inline || it.is_extern).map(|it| it.symbol),
        );
        for item in &self.items {
            if let StmtKind::Declaration(declaration) = &item.kind {
                let defined =
                    declaration.declarators.iter().filter(|it| !it.is_extern || it.initializer.is_some());
                symbols
                    .extend(defined.map(|it| it.symbol).filter(|it| self.symbols[*it].storage().is_some()));
            }
        }
        let symbols = symbols.into_iter().map(|id| &self.symbols[id]);
        symbols.filter(|it| it.linkage == crate::Linkage::External).map(|it| it.name.as_str()).collect()
    }

    /// Whether code at this position must stay as it is: see [`crate::Region::is_fixed`].
    pub fn is_fixed(&self, position: Position) -> bool {
        let file = &self.files[position.file];
        file.region_at(position.offset).is_some_and(|index| file.regions[index].is_fixed)
    }

    /// The items of each region of a file. A new item goes with the one before it, or else the first.
    pub fn items_by_region(&self, file: FileId) -> Vec<Vec<&Stmt>> {
        let region_of = |item: &Stmt| {
            let position = item.origin.position()?;
            Some((position.file, self.files[position.file].region_at(position.offset)?))
        };
        let mut groups = vec![Vec::new(); self.files[file].regions.len()];
        let mut current = self.items.iter().find_map(region_of);
        for item in &self.items {
            current = region_of(item).or(current);
            if let Some((_, index)) = current.filter(|(owner, _)| *owner == file) {
                groups[index].push(item);
            }
        }
        groups
    }

    pub fn place(&self, position: Position) -> Place {
        self.files[position.file].place(position.offset)
    }

    /// New code is on line 0 of the main file.
    pub fn place_of(&self, origin: Origin) -> Place {
        match origin.position() {
            Some(position) => self.place(position),
            None => Place { path: self.path().to_owned(), line: 0, column: 0 },
        }
    }
}
