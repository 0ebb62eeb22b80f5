//! How the user's compiler fuses the multiply-adds of each line, read from its assembly.
//!
//! That holds for every input, which a comparison of two runs does not: a vector loop and the scalar loop that
//! finishes it may round differently, and the profiled size need not reach both.

mod assembly;

use crate::inputs::{Inputs, read_document};
use crate::rewritten::Rewritten;
use crate::stages::{Arguments, Stages};
use anyhow::Result;
use assembly::{Instructions, Line};
use ctree::facts::Strategy;
use ctree::syntax::{operands, walk_exprs};
use ctree::{BinaryOp, Expr, ExprKind, LoopId, LoopSite, Node, Place, Program};
use regex::Regex;
use rewrite::fusing::{self, MultiplyAdd, Reach};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use toolchain::{Compilation, Flags};

/// The macros that tell the compiler, and the processor for which it tunes and vectorizes.
static BUILD_MACRO: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"GNUC|clang_major|OPTIMIZE|OPTIMIZE_SIZE|STRICT_ANSI|FMA|AVX512F|k8|tune_\w+";
    Regex::new(&format!(r"(?m)^#define (__(?:{names})__|__ARM_FEATURE_(?:FMA|SVE)) (\d+)$"))
        .expect("the pattern is valid")
});

/// The lines that have any, each with its text.
type Listing = BTreeMap<Line, (Vec<u8>, Instructions)>;

/// It is empty unless the build may fuse, and the user has not allowed that to change.
pub struct Fusing<'a> {
    stages: Stages<'a>,
    inputs: &'a Inputs,
    program: &'a Program,
    original: Listing,
    /// By the index of each unit that may fuse.
    builds: BTreeMap<usize, Build>,
}

/// How new code can tell that it is built as the original was.
#[derive(PartialEq)]
struct Build {
    macros: Vec<String>,
    sample_sum: u8,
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
            let build =
                Build { macros: fusing.build_macros(&flags)?, sample_sum: fusing.sample_sum(&flags)? };
            fusing.builds.insert(unit, build);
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
        self.matters(site) && self.multiply_adds(site).iter().any(|it| it.total.is_some())
    }

    /// Tells tiler the form of each nest's multiply-adds, where one form may hold for all of them. Only a nest in which
    /// nothing is fused needs no trial.
    pub fn forms(&self, for_trial: bool, denied: &BTreeSet<LoopId>) -> Arguments {
        let mut arguments = Arguments::default();
        let Some(build) = self.builds.values().next() else { return arguments };
        for site in self.program.loops() {
            let id = site.looped.id;
            let is_nest = ctree::syntax::has_loop(Node::Stmt(&site.looped.body));
            // The linker may then compile the nest anew.
            let is_provisional = site.unit.flags.iter().any(|it| it.starts_with("-flto"));
            let is_known = self.builds.get(&site.unit_index) == Some(build) && (for_trial || !is_provisional);
            if !is_nest || !is_known || denied.contains(&id) {
                continue;
            }
            let mut lines = self.lines(&site);
            lines.retain(|line| self.original.contains_key(line));
            if lines.is_empty() {
                continue;
            }
            lines.retain(|line| self.original[line].1.fuses());
            if lines.is_empty() {
                arguments = arguments.option("--unfused", [id.0.to_string()]);
            } else if for_trial {
                let sums = self.multiply_adds(&site);
                if let Some(unfused) = self.unfused_among(&sums) {
                    let numbers = Vec::from_iter(unfused.iter().map(usize::to_string)).join(",");
                    arguments = arguments.option("--fused", [format!("{}:{numbers}", id.0)]);
                } else if let Some(lanes) = self.lanes_before_remainders(&lines, &sums) {
                    let least =
                        BTreeSet::from_iter(lines.iter().map(|it| self.original[it].1.lanes_of_remainder()));
                    // A line that fuses nothing has no remainder.
                    let is_uniform = least.len() == 1
                        && sums.iter().all(|it| it.total.is_none() || lines.contains(&line_of_sum(it)));
                    let remainder = least
                        .first()
                        .copied()
                        .flatten()
                        .filter(|_| is_uniform)
                        .map(|it| format!(":{it}"))
                        .unwrap_or_default();
                    arguments = arguments.option("--unfused", [format!("{}:{lanes}{remainder}", id.0)]);
                }
            }
        }
        arguments.option("--build", &build.macros).option("--sample-sum", [build.sample_sum.to_string()])
    }

    /// The numbers of the running sums that are never fused, if all the others may always be.
    fn unfused_among(&self, sums: &[MultiplyAdd]) -> Option<Vec<usize>> {
        let is_alone =
            |sum: &MultiplyAdd| sums.iter().filter(|it| line_of_sum(it) == line_of_sum(sum)).count() == 1;
        let is_unfused = |sum: &MultiplyAdd| {
            let found = self.original.get(&line_of_sum(sum));
            found.is_some_and(|(_, it)| it.multiplies())
                && !self.instructions_of(sum).fuses()
                && is_alone(sum)
        };
        let mut unfused = Vec::new();
        for (number, sum) in sums.iter().enumerate().filter(|(_, it)| !self.may_be_always_fused(it)) {
            unfused.push(is_unfused(sum).then_some(number)?);
        }
        Some(unfused)
    }

    /// Those of all its lines.
    fn instructions_of(&self, sum: &MultiplyAdd) -> Instructions {
        let (path, first) = line_of_sum(sum);
        let last = sum.expr.origin.span().map_or(first, |it| sum.part.unit.files[it.file].place(it.end).line);
        let mut all = Instructions::default();
        self.original
            .range((path.clone(), first)..=(path, last.max(first)))
            .for_each(|(_, it)| all.append(&it.1));
        all
    }

    /// Whether its plain sums are just those that have no product to fuse, as in `x -= 0.5 * (a - b)`.
    fn has_only_other_sums(&self, sum: &MultiplyAdd) -> bool {
        let unit = sum.part.unit;
        let mut counts = [0, 0];
        walk_exprs(Node::Expr(sum.expr), &mut |expr| {
            if is_sum(expr) && unit.types.is_floating(expr.ty) {
                counts[usize::from(!operands(expr).iter().any(|it| fusing::is_product(unit, it.bare())))] +=
                    1;
            }
        });
        self.instructions_of(sum).has_ratio(counts[0], counts[1])
    }

    fn may_be_always_fused(&self, sum: &MultiplyAdd) -> bool {
        let subtracts = matches!(
            sum.expr.kind,
            ExprKind::Binary(BinaryOp::Sub, ..) | ExprKind::Assign { op: Some(BinaryOp::Sub), .. }
        );
        let has_no_plain_sum = |(_, it): &(Vec<u8>, Instructions)| !(it.adds || subtracts && it.subtracts);
        sum.total.is_none()
            || self.original.get(&line_of_sum(sum)).is_some_and(has_no_plain_sum)
            || self.has_only_other_sums(sum)
    }

    /// The most lanes, if all that these lines fuse is the remainders of vectorized sums.
    fn lanes_before_remainders(&self, lines: &BTreeSet<Line>, sums: &[MultiplyAdd]) -> Option<u32> {
        let mut most = 0;
        for line in lines {
            let is_sum = sums.iter().any(|it| it.total.is_some() && line_of_sum(it) == *line);
            if !is_sum {
                return None;
            }
            most = most.max(self.original[line].1.lanes_before_remainder()?);
        }
        Some(most)
    }

    /// Has tiler take the model's choice for each nest whose rounding is sure to stay, and list those among the results.
    pub fn restructure(&self, analysed: &Path) -> Result<PathBuf> {
        let saved = self.stages.folder.join(crate::results::CHOICES);
        let rewrite = |denied: &BTreeSet<LoopId>| {
            self.stages.restructure(analysed, self.forms(false, denied).option("--save-choices", [&saved]))
        };
        Ok(self.until_alike(Strategy::Restructured, rewrite)?.0)
    }

    /// Has omplizer choose among the loops that are not `skipped`. Also returns those that had to be ruled out.
    pub fn choose(
        &self,
        prepared: &Path,
        skipped: &BTreeSet<LoopId>,
        more: &Arguments,
    ) -> Result<(PathBuf, BTreeSet<LoopId>)> {
        self.until_alike(Strategy::Independent, |ruled_out| {
            let ids = skipped.iter().chain(ruled_out).map(|id| id.0.to_string());
            self.stages.rewrite(prepared, more.clone().option("--skip", ids))
        })
    }

    /// Rewrites the program again, without the loops that [`Fusing::changed`] names, until there are none.
    fn until_alike(
        &self,
        strategy: Strategy,
        rewrite: impl Fn(&BTreeSet<LoopId>) -> Result<PathBuf>,
    ) -> Result<(PathBuf, BTreeSet<LoopId>)> {
        let mut ruled_out = BTreeSet::new();
        loop {
            let document = rewrite(&ruled_out)?;
            let known = ruled_out.len();
            ruled_out.extend(self.changed(&document, strategy)?);
            if ruled_out.len() == known {
                return Ok((document, ruled_out));
            }
        }
    }

    /// The restructured loops, or else those with a pragma, in which a line of the user's is now fused differently.
    /// Even a pragma can do that: the compiler moves the loop into a function that knows less about its sizes.
    pub fn changed(&self, document: &Path, strategy: Strategy) -> Result<Vec<LoopId>> {
        if self.builds.is_empty() {
            return Ok(Vec::new());
        }
        let rewritten = read_document(document)?;
        let mut claims = crate::auto::new_claims(&rewritten);
        claims.retain(|claim| match claim.strategy() {
            Some(own @ (Strategy::Restructured | Strategy::Offloaded)) => own == strategy,
            _ => strategy == Strategy::Independent,
        });
        let chosen = BTreeSet::from_iter(claims.iter().flat_map(|it| &it.loops));
        let mut sites = self.program.loops();
        sites.retain(|site| chosen.contains(&site.looped.id) && self.is_at_risk(site));
        if sites.is_empty() {
            return Ok(Vec::new());
        }
        self.stages.progress.step("checking that multiply-adds are fused as before");
        // Lines have moved, so they are known by their text.
        let mut expected = BTreeMap::<&[u8], Vec<&Instructions>>::new();
        for (text, instructions) in self.original.values() {
            expected.entry(text).or_default().push(instructions);
        }
        let new = self.listing(document, &rewritten, &Flags::new(["-fopenmp"]))?;
        let is_changed = |(text, now): &&(Vec<u8>, Instructions)| {
            expected.get(&text[..]).is_some_and(|all| !all.iter().any(|then| then.rounds_like(now)))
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

    /// What tiler's function of that name will return.
    fn sample_sum(&self, flags: &Flags) -> Result<u8> {
        let scratch = toolchain::scratch_folder()?;
        let [source, assembly] = ["sample.c", "sample.s"].map(|name| scratch.path().join(name));
        fs::write(&source, tiler::sample_sum())?;
        // tiler leaves C89 alone, so there it does not matter that the file does not compile.
        if self.inputs.compiler.build(&[source], &flags.with(["-S", "-g0", "-g1"]), &assembly).is_err() {
            return toolchain::check_for_interruption().map(|()| 0);
        }
        let mut found = BTreeMap::new();
        assembly::read(&stage::read_text(&assembly)?, &mut found);
        Ok(match found.values().find(|it| it.fuses()) {
            None => 0,
            Some(sum) if sum.multiplies() => 1,
            Some(_) => 3,
        })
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
            assembly::read(&stage::read_text(&assembly)?, &mut found);
        }
        let mut listing = Listing::new();
        for (path, (inside, _)) in &copies.originals {
            let copy = folder.join(inside);
            for (number, text) in (1..).zip(fs::read(&copy)?.split(|byte| *byte == b'\n')) {
                if let Some(instructions) = found.get(&(copy.clone(), number)) {
                    listing
                        .insert((path.clone(), number), (text.trim_ascii().to_vec(), instructions.clone()));
                }
            }
        }
        Ok(listing)
    }
}

fn is_sum(expr: &Expr) -> bool {
    matches!(
        expr.kind,
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, ..)
            | ExprKind::Assign { op: Some(BinaryOp::Add | BinaryOp::Sub), .. }
    )
}

fn line_of_sum(sum: &MultiplyAdd) -> Line {
    line_of(sum.part.unit.place_of(sum.expr.origin))
}

fn line_of(place: Place) -> Line {
    (place.path.into(), place.line)
}
