//! Imports the files of a compilation database, each with its own flags.

use crate::compiler::Compiler;
use crate::sources::project_path;
use crate::{Build, flags, import_builds};
use anyhow::{Context, Result, bail};
use ctree::{Kept, LeftOut, Linkage, Node, Program, Stmt, StmtKind, Symbol, Unit, lex};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use toolchain::{Compilation, Database, Flags};

/// The part of a database to import.
pub struct Selection<'a> {
    /// All, if there are none.
    pub files: &'a [PathBuf],
    /// Keep only what the `main` of this file needs.
    pub main: Option<&'a Path>,
}

/// `more` follows each file's own flags.
pub fn import(database: &Database, selection: Selection, compiler: &str, more: &Flags) -> Result<Program> {
    let mut left_out = Vec::new();
    let (compilations, is_complete) = choose(database, selection.files, compiler, more, &mut left_out)?;
    let mut program = Program { left_out, ..import_builds(&compilations)? };
    let mut read_by_others = BTreeSet::new();
    if let Some(main) = selection.main {
        let needed = needed_by(&program, main)?;
        let (kept, dropped): (Vec<_>, Vec<_>) = std::mem::take(&mut program.units)
            .into_iter()
            .enumerate()
            .partition(|(at, _)| needed.contains(at));
        program.units = kept.into_iter().map(|(_, unit)| unit).collect();
        read_by_others
            .extend(dropped.iter().flat_map(|(_, unit)| unit.files.iter()).map(|(_, it)| it.path.clone()));
    }
    // Anyone may call a shared library.
    let has_shared_library =
        program.units.iter().any(|unit| unit.has_flag("-fPIC") || unit.has_flag("-fpic"));
    look_at_left_out(database, &program, more);
    let top = top_folder(database);
    for unit in &mut program.units {
        unit.has_unseen_callers = !is_complete || has_shared_library || !read_by_others.is_empty();
        for id in Vec::from_iter(unit.files.iter().map(|(id, _)| id)) {
            let file = &mut unit.files[id];
            let is_foreign = Path::new(&file.path).canonicalize().is_ok_and(|it| !it.starts_with(&top));
            let is_shared =
                id != Unit::MAIN_FILE && (!is_complete || is_foreign) || read_by_others.contains(&file.path);
            file.kept = is_generated(file.path.as_ref())
                .then_some(Kept::Generated)
                .or(is_shared.then_some(Kept::Shared));
        }
    }
    Ok(program)
}

/// The deepest folder that holds the working folder and the project's C files.
fn top_folder(database: &Database) -> PathBuf {
    let files = Vec::from_iter(database.compilations.iter().filter_map(|it| it.file.canonicalize().ok()));
    let working = std::env::current_dir().unwrap_or_default();
    working
        .ancestors()
        .find(|folder| files.iter().all(|it| it.starts_with(folder)))
        .unwrap_or(&working)
        .to_owned()
}

/// The C files that are not analysed will be built with `-fopenmp` too.
fn look_at_left_out(database: &Database, program: &Program, more: &Flags) {
    let analysed = BTreeSet::from_iter(program.units.iter().map(Unit::path));
    let is_left_out =
        |it: &&Compilation| project_path(&it.file).is_ok_and(|it| !analysed.contains(it.as_str()));
    for Compilation { file, flags } in database.compilations.iter().filter(is_left_out) {
        let text = std::fs::read(file).unwrap_or_default();
        let has_openmp = lex::tokens(&text)
            .flat_map(|it| it.directive_tokens())
            .any(|it| it.is("omp") || it.is("_OPENMP"));
        if has_openmp && !flags.then(more).iter().any(|flag| flag.name() == "-fopenmp") {
            stage::say(&format!(
                "{}: warning: this file is not analysed, and has OpenMP that is switched off; compile it without -fopenmp",
                file.display()
            ));
        }
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

/// One compilation for each file, and whether those are all that the project has.
fn choose<'a>(
    database: &'a Database,
    wanted: &[PathBuf],
    compiler: &'a str,
    more: &Flags,
    left_out: &mut Vec<LeftOut>,
) -> Result<(Vec<Build<'a>>, bool)> {
    let is_listed = |file: &&PathBuf| database.compilations.iter().any(|it| is_same_file(&it.file, file));
    if let Some(stranger) = wanted.iter().find(|file| !is_listed(file)) {
        bail!("the compilation database has no command for {}", stranger.display());
    }
    let mut by_file = indexmap::IndexMap::<String, Vec<Build>>::new();
    let is_replaced = compiler != database.compiler && compiler != toolchain::quoted(&database.compiler);
    for (it, own) in database.compilations.iter().zip(&database.compilers) {
        let full = Compilation { file: it.file.clone(), flags: it.flags.then(more) };
        by_file
            .entry(project_path(&it.file)?)
            .or_default()
            .push((if is_replaced { compiler } else { own }, full));
    }
    let mut chosen = Vec::new();
    let all = by_file.len();
    for (path, mut ways) in by_file {
        if !wanted.is_empty() && !wanted.iter().any(|it| is_same_file(it, path.as_ref())) {
            continue;
        }
        let message = if !Path::new(&path).exists() {
            "this file is missing, and is left out; build the project first if that generates it"
        } else if !read_alike(&path, &ways)? {
            "this file is left out, since the project compiles it in ways that give it different meanings"
        } else {
            // Position-independent code serves all of its uses.
            ways.sort_by_key(|(_, it)| !it.flags.has("-fPIC") && !it.flags.has("-fpic"));
            chosen.push(ways.swap_remove(0));
            continue;
        };
        stage::say(&format!("{path}: warning: {message}"));
        left_out.push(LeftOut { path, message: message.to_owned() });
    }
    let is_complete = chosen.len() == all && !database.has_other_languages;
    Ok((chosen, is_complete))
}

fn read_alike(path: &str, ways: &[Build]) -> Result<bool> {
    if ways.len() <= 1 {
        return Ok(true);
    }
    let mut meanings = BTreeSet::new();
    for (command, way) in ways {
        let own = flags::meaningful(&Vec::from_iter(way.flags.arguments().map(str::to_owned)))?;
        let compiler = Compiler::new(command, &own);
        meanings.insert((compiler.preprocessed(path), compiler.machine(), flags::dialect(&own)));
    }
    Ok(meanings.len() <= 1)
}

/// Whether the file lies in a folder that a build system has for its own products.
fn is_generated(path: &Path) -> bool {
    let holds = |folder: &Path, names: [&str; 2]| names.iter().any(|name| folder.join(name).exists());
    let full = std::path::absolute(path).unwrap_or_default();
    let mut folders = full.ancestors().skip(1).take_while(|it| !holds(it, ["CMakeLists.txt", "meson.build"]));
    folders.any(|it| holds(it, ["CMakeCache.txt", "meson-private"]))
}

/// The units that a linker would take from an archive to complete the one with this `main`.
fn needed_by(program: &Program, main: &Path) -> Result<BTreeSet<usize>> {
    let defined = Vec::from_iter(program.units.iter().map(Unit::external_definitions));
    let first = program.units.iter().position(|unit| is_same_file(unit.path().as_ref(), main));
    let first = first.filter(|at| defined[*at].contains("main"));
    let mut needed = vec![
        first.with_context(|| format!("{} is no file of the project that defines `main`", main.display()))?,
    ];
    let mut next = 0;
    while let Some(&at) = needed.get(next) {
        for name in uses(&program.units[at]) {
            let definers = Vec::from_iter(
                (0..defined.len()).filter(|it| defined[*it].contains(name) && !defined[*it].contains("main")),
            );
            match definers[..] {
                _ if needed.iter().any(|it| defined[*it].contains(name)) => {}
                [] => {}
                [only] => needed.push(only),
                [one, other, ..] => bail!(
                    "both {} and {} define `{name}`; name the program's files, or give --build and --run",
                    program.units[one].path(),
                    program.units[other].path()
                ),
            }
        }
        next += 1;
    }
    let names = BTreeSet::from_iter(needed.iter().flat_map(|at| replaceable(&program.units[*at])));
    for at in (0..defined.len()).filter(|at| !needed.contains(at) && !defined[*at].contains("main")) {
        let unit = &program.units[at];
        let runs_unasked = |it: &&Symbol| it.has_attribute("constructor") || it.has_attribute("destructor");
        let unasked = unit.symbols.iter().map(|(_, it)| it).find(runs_unasked).map(|it| it.name.as_str());
        if let Some(name) = defined[at].intersection(&names).next().copied().or(unasked) {
            bail!(
                "`{name}` in {} changes the program if it is linked in, and the database does not say whether it is; \
                 in place of --main, name the program's files, or give --build and --run",
                unit.path()
            );
        }
    }
    Ok(needed.into_iter().collect())
}

/// The names whose definition here gives way to one in another file.
fn replaceable(unit: &Unit) -> impl Iterator<Item = &str> {
    let defined = unit.external_definitions();
    let is_common = unit.has_flag("-fcommon");
    let mut words = BTreeSet::new();
    for item in &unit.items {
        if let StmtKind::Pragma { text, .. } = &item.kind {
            words.extend(text.strip_prefix("weak").into_iter().flat_map(|it| it.split([' ', '\t', '='])));
        }
    }
    let symbols = unit.symbols.iter().map(|(_, it)| it).filter(move |it| defined.contains(it.name.as_str()));
    symbols
        .filter(move |it| {
            it.has_attribute("weak")
                || words.contains(it.name.as_str())
                || is_common && it.storage().is_some()
        })
        .map(|it| it.name.as_str())
}

fn uses(unit: &Unit) -> BTreeSet<&str> {
    let mut symbols = Vec::new();
    for item in &unit.items {
        Node::Stmt(item).walk(&mut |node| match node {
            Node::Expr(ctree::Expr { kind: ctree::ExprKind::Opaque(it), .. })
            | Node::Stmt(Stmt { kind: StmtKind::Opaque(it), .. }) => symbols.extend(&it.mentions),
            Node::Expr(expr) => symbols.extend(expr.as_name()),
            Node::Stmt(_) => {}
        });
    }
    let symbols = symbols.into_iter().map(|id| &unit.symbols[id]);
    symbols.filter(|it| it.linkage == Linkage::External).map(|it| it.name.as_str()).collect()
}
