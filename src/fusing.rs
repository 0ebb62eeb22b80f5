//! How the user's compiler fuses the multiply-adds of each line, read from its assembly.
//!
//! That holds for every input, which a comparison of two runs does not: a vector loop and the scalar loop that
//! finishes it may round differently, and the profiled size need not reach both.

use crate::inputs::{Inputs, read_document};
use crate::rewritten::Rewritten;
use crate::stages::{Arguments, Stages};
use anyhow::Result;
use ctree::{LoopId, LoopSite, Node, Place, Program};
use regex::Regex;
use rewrite::fusing::{self, MultiplyAdd, Reach};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use toolchain::{Compilation, Flags};

/// For x86-64 and AArch64.
static INSTRUCTION: LazyLock<Regex> = LazyLock::new(|| {
    let fused = r"vfn?m(?:add|sub)\w*|fn?m(?:add|sub|la|ls|ad|sb)";
    let pattern =
        format!(r"^(?:({fused})|(v?add[sp][sd]|fadd[apv]?)|(v?sub[sp][sd]|fsubr?)|v?mul[sp][sd]|fn?mul)$");
    Regex::new(&pattern).expect("the pattern is valid")
});
/// The macros that tell the compiler, and the processor for which it tunes and vectorizes.
static BUILD_MACRO: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"GNUC|clang_major|OPTIMIZE|OPTIMIZE_SIZE|STRICT_ANSI|FMA|AVX512F|k8|tune_\w+";
    Regex::new(&format!(r"(?m)^#define (__(?:{names})__|__ARM_FEATURE_(?:FMA|SVE)) (\d+)$"))
        .expect("the pattern is valid")
});

/// A file of the user's, and a line's number.
type Line = (PathBuf, u32);

/// The floating-point instructions of one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Instructions {
    fuses: bool,
    adds: bool,
    subtracts: bool,
}

/// The lines that have any, each with its text.
type Listing = BTreeMap<Line, (Vec<u8>, Instructions)>;

/// It is empty unless the build may fuse, and the user has not allowed that to change.
pub struct Fusing<'a> {
    stages: Stages<'a>,
    inputs: &'a Inputs,
    program: &'a Program,
    original: Listing,
    /// By the index of each unit that may fuse.
    builds: BTreeMap<usize, Vec<String>>,
}

impl<'a> Fusing<'a> {
    /// `program` is the analysed `document`.
    pub fn of(
        stages: Stages<'a>,
        inputs: &'a Inputs,
        document: &Path,
        program: &'a Program,
    ) -> Result<Fusing<'a>> {
        let mut fusing =
            Fusing { stages, inputs, program, original: Listing::new(), builds: BTreeMap::new() };
        let sites = program.loops();
        let units =
            BTreeSet::from_iter(sites.iter().filter(|it| fusing.is_at_risk(it)).map(|it| it.unit_index));
        if units.is_empty() {
            return Ok(fusing);
        }
        stages.progress.step("finding out which multiply-adds the compiler fuses");
        let sources = inputs.compilations(program);
        for unit in units {
            let flags = fusing.flags_of(&sources[unit]).filter(|it| !it.is_for_preprocessor());
            fusing.builds.insert(unit, fusing.build_macros(&flags)?);
        }
        fusing.original = fusing.listing(document, program, &Flags::default())?;
        Ok(fusing)
    }

    pub fn multiply_adds(&self, site: &LoopSite<'a>) -> Vec<MultiplyAdd<'a>> {
        Reach::of(self.program, &[*site]).multiply_adds()
    }

    fn matters(&self, site: &LoopSite) -> bool {
        !self.stages.reassociate && fusing::matters(site)
    }

    /// Whether other code for the loop could round differently.
    pub fn is_at_risk(&self, site: &LoopSite<'a>) -> bool {
        self.matters(site) && !self.multiply_adds(site).is_empty()
    }

    /// Whether it adds products up, which compilers fuse or not by how they vectorize and schedule the loop.
    pub fn sums_products(&self, site: &LoopSite<'a>) -> bool {
        self.matters(site) && self.multiply_adds(site).iter().any(|it| it.accumulates)
    }

    /// Tells tiler of the nests in which nothing is fused, and for trials of those whose sums are fused throughout.
    /// The fused form needs a trial, since it need not fuse the same pairs.
    pub fn forms(&self, for_trial: bool) -> Arguments {
        let mut arguments = Arguments::default();
        let Some(build) = self.builds.values().next() else { return arguments };
        for site in self.program.loops() {
            // The linker may then compile the nest anew.
            let is_provisional = site.unit.flags.iter().any(|it| it.starts_with("-flto"));
            let is_nest = ctree::syntax::has_loop(Node::Stmt(&site.looped.body));
            if self.builds.get(&site.unit_index) != Some(build) || !is_nest || is_provisional && !for_trial {
                continue;
            }
            let instructions =
                Vec::from_iter(self.lines(&site).iter().filter_map(|it| Some(self.original.get(it)?.1)));
            let id = [site.looped.id.0.to_string()];
            if instructions.iter().any(|it| it.fuses) {
                if for_trial && self.multiply_adds(&site).iter().all(|it| self.is_always_fused(it)) {
                    arguments = arguments.option("--fused", id);
                }
            } else if !instructions.is_empty() {
                arguments = arguments.option("--unfused", id);
            }
        }
        arguments.option("--build", build)
    }

    fn is_always_fused(&self, sum: &MultiplyAdd) -> bool {
        let Some((_, instructions)) = self.original.get(&line_of(sum.part.unit.place_of(sum.expr.origin)))
        else {
            return !sum.accumulates;
        };
        let subtracts = matches!(
            sum.expr.kind,
            ctree::ExprKind::Binary(ctree::BinaryOp::Sub, ..)
                | ctree::ExprKind::Assign { op: Some(ctree::BinaryOp::Sub), .. }
        );
        !sum.accumulates || !(instructions.adds || subtracts && instructions.subtracts)
    }

    /// Has omplizer choose among the loops that are not `skipped`. Returns its document, and the loops that were
    /// ruled out, since their pragma made the compiler fuse some line differently.
    pub fn choose(&self, prepared: &Path, skipped: &BTreeSet<LoopId>) -> Result<(PathBuf, BTreeSet<LoopId>)> {
        let mut ruled_out = BTreeSet::new();
        loop {
            let ids = skipped.iter().chain(&ruled_out).map(|id| id.0.to_string());
            let document = self.stages.rewrite(prepared, Arguments::default().option("--skip", ids))?;
            let known = ruled_out.len();
            if !self.builds.is_empty() {
                ruled_out.extend(self.changed_by_pragmas(&document)?);
            }
            if ruled_out.len() == known {
                return Ok((document, ruled_out));
            }
        }
    }

    /// A line of the new text is matched with the original's by its words.
    fn changed_by_pragmas(&self, document: &Path) -> Result<Vec<LoopId>> {
        let rewritten = read_document(document)?;
        let claims = crate::auto::new_claims(&rewritten);
        let is_pragma = |it: &&&ctree::Claim| {
            !matches!(
                it.strategy(),
                Some(ctree::facts::Strategy::Restructured | ctree::facts::Strategy::Offloaded)
            )
        };
        let chosen = BTreeSet::from_iter(claims.iter().filter(is_pragma).flat_map(|it| &it.loops));
        let mut sites = self.program.loops();
        sites.retain(|site| chosen.contains(&site.looped.id) && self.is_at_risk(site));
        if sites.is_empty() {
            return Ok(Vec::new());
        }
        self.stages.progress.step("checking that the pragmas leave multiply-adds as they are");
        let mut expected = BTreeMap::<&[u8], Vec<Instructions>>::new();
        for (text, instructions) in self.original.values() {
            expected.entry(text).or_default().push(*instructions);
        }
        let new = self.listing(document, &rewritten, &Flags::new(["-fopenmp"]))?;
        let is_changed = |(text, now): &&(Vec<u8>, Instructions)| {
            expected
                .get(&text[..])
                .is_some_and(|all| !all.iter().any(|then| then == now || !then.fuses && !now.fuses))
        };
        let changed = BTreeSet::from_iter(new.values().filter(is_changed).map(|(text, _)| text));
        let has_changed =
            |line: &Line| self.original.get(line).is_some_and(|(text, _)| changed.contains(text));
        sites.retain(|site| self.lines(site).iter().any(has_changed));
        Ok(sites.iter().map(|site| site.looped.id).collect())
    }

    /// Those of the loop and of its callees.
    fn lines(&self, site: &LoopSite<'a>) -> BTreeSet<Line> {
        let mut lines = BTreeSet::new();
        for part in Reach::of(self.program, &[*site]).parts {
            let (path, first) = line_of(part.unit.place_of(part.stmt.origin));
            let mut last = first;
            Node::Stmt(part.stmt).walk(&mut |node| {
                let file = part.stmt.origin.position().map(|it| it.file);
                if let Some(span) = node.origin().span().filter(|it| Some(it.file) == file) {
                    last = last.max(part.unit.files[span.file].place(span.end).line);
                }
            });
            lines.extend((first..=last).map(|line| (path.clone(), line)));
        }
        lines
    }

    /// With the lines of the assembly named by their true files, and with the code made now.
    fn flags_of(&self, source: &Compilation) -> Flags {
        let is_renaming = |flag: &toolchain::Flag| {
            ["-fdebug-prefix-map", "-ffile-prefix-map"].iter().any(|it| flag.name().starts_with(it))
        };
        let flags = source.flags.then(&self.inputs.common_flags());
        flags
            .filter(|it| !it.is_for_linker() && !it.is_about_outputs() && !is_renaming(it))
            .with(["-w", "-fno-lto"])
    }

    fn build_macros(&self, flags: &Flags) -> Result<Vec<String>> {
        let scratch = toolchain::scratch_folder()?;
        let [empty, macros] = ["empty.c", "macros"].map(|name| scratch.path().join(name));
        fs::write(&empty, "")?;
        self.inputs.compiler.build(&[empty], &flags.with(["-E", "-dM"]), &macros)?;
        let text = stage::read_text(&macros)?;
        let found =
            BTreeSet::from_iter(BUILD_MACRO.captures_iter(&text).map(|it| format!("{}={}", &it[1], &it[2])));
        Ok(Vec::from_iter(found))
    }

    /// Compiles the units that may fuse.
    fn listing(&self, document: &Path, program: &Program, more: &Flags) -> Result<Listing> {
        let scratch = toolchain::scratch_folder()?;
        let folder = scratch.path().canonicalize()?.join("src");
        let originals = self.inputs.compilations(program);
        let copies =
            Rewritten::export(&self.stages, document, program, &originals, Flags::default(), &folder)?;
        let assembly = scratch.path().join("listing.s");
        let mut found = BTreeMap::new();
        for source in self.builds.keys().map(|unit| &copies.sources[*unit]) {
            let flags = self.flags_of(source).then(more).with(["-S", "-g0", "-g1"]);
            self.inputs.compiler.build(std::slice::from_ref(&source.file), &flags, &assembly)?;
            read_assembly(&stage::read_text(&assembly)?, &mut found);
        }
        let mut listing = Listing::new();
        for (path, (inside, _)) in &copies.originals {
            let copy = folder.join(inside);
            for (number, text) in (1..).zip(fs::read(&copy)?.split(|byte| *byte == b'\n')) {
                if let Some(instructions) = found.get(&(copy.clone(), number)) {
                    listing.insert((path.clone(), number), (text.trim_ascii().to_vec(), *instructions));
                }
            }
        }
        Ok(listing)
    }
}

fn line_of(place: Place) -> Line {
    (place.path.into(), place.line)
}

/// Notes each instruction under the line of the last `.loc` directive.
fn read_assembly(assembly: &str, found: &mut BTreeMap<Line, Instructions>) {
    let mut files = BTreeMap::new();
    let mut place = None;
    for line in assembly.lines() {
        let mut words = line.split_whitespace();
        match words.next().unwrap_or_default() {
            ".file" => {
                // A name, or a folder and a name.
                let path = PathBuf::from_iter(line.split('"').skip(1).step_by(2).map(unescaped));
                files.insert(words.next(), path.canonicalize().unwrap_or(path));
            }
            ".loc" => {
                place = files.get(&words.next()).cloned().zip(words.next().and_then(|it| it.parse().ok()))
            }
            mnemonic => {
                let Some((kind, place)) = INSTRUCTION.captures(mnemonic).zip(place.clone()) else { continue };
                let instructions = found.entry(place).or_default();
                instructions.fuses |= kind.get(1).is_some();
                instructions.adds |= kind.get(2).is_some();
                instructions.subtracts |= kind.get(3).is_some();
            }
        }
    }
}

/// A compiler writes the bytes beyond ASCII in octal.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('\\');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece[3..].bytes())),
            None => bytes.extend(piece.bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
