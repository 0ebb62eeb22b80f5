//! A lowered kernel as C: the source that a device builds, and the host's functions around it.

use super::Lowered;
use super::sums::{self, Sums};
use super::work::{self, Counter};
use crate::code::{self, TEMPLATES};
use crate::grid::{Dimension, Grid};
use crate::lower::Lowering;
use crate::slice::{self, Survey};
use crate::variables::Variables;
use crate::{Options, histograms, unsupported};
use ctree::{Expr, Fill, LoopSite, Refusal, Stmt, SymbolId, build, print};
use std::collections::BTreeSet;

pub struct Writer<'w, 'a, 'p> {
    pub name: &'w str,
    pub site: LoopSite<'p>,
    pub lowering: &'w mut Lowering<'a, 'p>,
    pub survey: &'w Survey,
    pub variables: &'w Variables,
}

pub struct Text {
    pub source: String,
    pub holes: Vec<(&'static str, Fill)>,
    pub flags: Vec<&'static str>,
    /// The members of its sums that number iterations.
    pub iterations: Vec<String>,
    /// The arrays that the host reads to find a footprint.
    pub inspected: BTreeSet<usize>,
}

/// The one along which the runtime cuts a launch.
fn chunk_axis(grid: &Grid) -> usize {
    if grid.dimensions.len() == 1 { 0 } else { 2 }
}

impl Writer<'_, '_, '_> {
    pub fn write(mut self, mut lowered: Lowered, options: &Options) -> Result<Text, Refusal> {
        let (given, mut footprint) = self.given_extents(options)?;
        let counters = Vec::from_iter(lowered.grid.dimensions.iter().map(|it| self.counter(it)));
        let ranges = ranges_of_chunk(&lowered.grid, &counters);
        let (sliced, found) =
            slice::slice(self.lowering, self.survey, &lowered.grid, &ranges, &lowered.privates, &given)?;
        let inspected = found.inspected(self.lowering, &sliced);
        footprint.extend(sliced);
        let histograms = self.histograms(&mut lowered.grid.body)?;
        let writer = sums::Writer {
            name: self.name,
            unit: self.site.unit,
            lowering: self.lowering,
            variables: self.variables,
            iteration: iteration(&counters),
        };
        let sums = writer.write(&mut lowered.grid.body)?;
        let grid = &lowered.grid;
        let work = work::write(self.lowering, self.survey, &lowered, &counters);
        let source = self.source(&sums, work.stmts);
        let footprint = [self.unpacked("host_array"), footprint].concat();

        let flags = [
            (self.lowering.types.has_doubles, "LR_DOUBLES"),
            (!found.is_bent, "LR_LINEAR"),
            (found.reads_arrays, "LR_INSPECTS"),
            (self.variables.merges(), "LR_SPREADS"),
            (!self.variables.histograms.is_empty(), "LR_TALLIES"),
        ];
        let flags = flags.into_iter().filter(|(holds, _)| *holds).map(|(_, flag)| flag).collect();
        let holes = vec![
            ("name", self.name.into()),
            ("place", self.site.place().to_string().replace("*/", "_/").into()),
            ("source", build::lines(&source).into()),
            ("arguments", self.for_each_array("host_array", code::fixed("bfca_sums"))),
            ("slices", build::lines(&self.printed(&found.functions)).into()),
            ("footprint", build::lines(&self.printed(&footprint)).into()),
            ("combine", build::lines(&self.printed(&sums.combine)).into()),
            ("arrays", Fill::number(self.lowering.arrays.len())),
            ("chunk_axis", Fill::number(chunk_axis(grid))),
            ("lanes", Fill::number(work.lanes)),
            ("sums_bytes", self.if_it_has_sums("sums_bytes")),
            ("combiner", self.if_it_has_sums("combiner")),
            ("histograms", histograms.into()),
        ];
        Ok(Text { source, holes, flags, iterations: sums.iterations, inspected })
    }

    /// Has the body tally them, and returns what tells the runtime of them.
    fn histograms(&self, body: &mut Stmt) -> Result<Expr, Refusal> {
        if self.variables.histograms.is_empty() {
            return Ok(build::word(0));
        }
        let mut each = vec![histograms::description(None, None); self.lowering.arrays.len()];
        for (histogram, &array) in self.variables.histograms.iter().zip(&self.lowering.histograms) {
            let bins = histogram.tally(self.lowering, array, body)?;
            let types = &self.site.unit.types;
            let whole = types.size_of(histogram.root.ty).filter(|_| types.is_array(histogram.root.ty));
            each[array] = histograms::description(Some(bins), whole);
        }
        Ok(code::expr("histograms", &[("each", each.into())]))
    }

    fn counter(&self, Dimension { header, is_ragged, .. }: &Dimension) -> Counter {
        let unit = &self.lowering.unit;
        let trips = if *is_ragged { header.trips(unit) } else { header.limit.clone() };
        Counter { name: format!("bfca_{}_at", unit.symbols[header.index].name), trips }
    }

    fn if_it_has_sums(&self, template: &str) -> Fill {
        if self.lowering.sums.is_empty() {
            "0".into()
        } else {
            code::expr(template, &[("name", self.name.into())]).into()
        }
    }

    /// A list of parameters or arguments.
    fn for_each_array(&self, template: &str, last: Expr) -> Fill {
        let each =
            (0..self.lowering.arrays.len()).map(|at| code::expr(template, &[("number", Fill::number(at))]));
        Fill::Exprs(each.chain([last]).collect())
    }

    fn printed(&self, stmts: &[Stmt]) -> String {
        Vec::from_iter(stmts.iter().map(|it| print::stmt(&self.lowering.unit, it))).join("\n")
    }

    fn source(&self, sums: &Sums, work: Vec<Stmt>) -> String {
        let body = [sums.starts.clone(), work, sums.ends.clone()].concat();
        let holes = [
            ("name", self.name.into()),
            ("memories", self.for_each_array("memory_parameter", code::expr("sums_parameter", &[]))),
            ("stmts", [self.unpacked("device_array"), body].concat().into()),
        ];
        let mut stmts = self.records(&sums.iterations);
        stmts.extend(self.functions());
        stmts.extend_from_slice(&sums.merged);
        stmts.push(code::stmt("kernel_function", &holes));
        self.printed(&stmts)
    }

    /// The arrays that the slice leaves out, and what tells the runtime the extents that the user has given.
    fn given_extents(&mut self, options: &Options) -> Result<(Vec<usize>, Vec<Stmt>), Refusal> {
        let mut given = self.lowering.histograms.clone();
        let mut touches = Vec::new();
        let outputs = options.outputs.iter().map(|it| (it, true));
        for (extent, is_output) in outputs.chain(options.inputs.iter().map(|it| (it, false))) {
            let mut arrays = self.lowering.arrays.iter();
            let meant = arrays
                .position(|it| it.rows.is_none() && print::expr(self.site.unit, &it.outside) == extent.array);
            let Some(array) = meant.filter(|it| !given.contains(it)) else { continue };
            let is_written = self.survey.writes(array);
            if is_written && !is_output {
                return Err(unsupported(format!(
                    "it writes `{}`, so that needs --out in place of --in",
                    extent.array
                )));
            }
            let long = self.lowering.unit.types.long();
            let parts =
                [("count", build::word(&extent.count).into()), ("array", build::word(&extent.array).into())];
            let bytes = self.lowering.pass("bytes", code::expr("given_bytes", &parts), long)?;
            let holes = [
                ("array", Fill::number(array)),
                ("row", "LR_NO_ROW".into()),
                ("address", (&self.lowering.unit.symbols[self.lowering.arrays[array].symbol].name).into()),
                ("bytes", bytes.into()),
                ("mode", if is_written { "LR_READ | LR_WRITE" } else { "LR_READ" }.into()),
            ];
            touches.push(code::stmt("touch", &holes));
            given.push(array);
        }
        Ok((given, touches))
    }

    fn records(&self, iterations: &[String]) -> Vec<Stmt> {
        let lowering = &self.lowering;
        let record = |name: String, fields: Vec<String>| {
            let fields = Vec::from_iter(fields.into_iter().map(build::declare));
            code::stmt("record", &[("name", name.into()), ("fields", fields.into())])
        };
        // OpenCL takes no `bool` as an argument.
        let field =
            |id: SymbolId| build::declarator_of(&lowering.unit, id).replace("LR_BOOL", "unsigned char");
        let users =
            lowering.types.records.iter().map(|(_, name, fields)| record(name.clone(), fields.clone()));
        let mut all = Vec::from_iter(users);
        all.push(record(
            format!("{}_values", self.name),
            lowering.values.iter().map(|it| field(it.symbol)).collect(),
        ));
        if !lowering.sums.is_empty() {
            let numbers = iterations.iter().map(|name| build::declarator("long", name));
            let fields = lowering.sums.iter().map(|(_, id)| field(*id)).chain(numbers);
            all.push(record(format!("{}_sums", self.name), fields.collect()));
        }
        all
    }

    fn functions(&self) -> Vec<Stmt> {
        let unit = &self.lowering.unit;
        let mut functions = Vec::new();
        for helper in &self.lowering.helpers {
            let mut parameters = Vec::from_iter(
                helper.parameters.iter().map(|id| build::word(build::declarator_of(unit, *id))),
            );
            if parameters.is_empty() {
                parameters.push(build::word("void"));
            }
            let holes = [
                ("declarator", build::declarator_of(unit, helper.symbol).into()),
                ("parameters", parameters.into()),
                ("body", helper.body.clone().into()),
            ];
            functions.push(code::stmt("function", &holes));
        }
        functions
    }

    /// Declares what the launch has passed. The template `memory` gives an array's address.
    fn unpacked(&self, memory: &str) -> Vec<Stmt> {
        let unit = &self.lowering.unit;
        let declarator = |id| ("declarator", build::declarator_of(unit, id).into());
        let mut stmts = Vec::new();
        for value in &self.lowering.values {
            let name = &unit.symbols[value.symbol].name;
            stmts.push(code::stmt("unpack_value", &[declarator(value.symbol), ("name", name.into())]));
        }
        for (at, array) in self.lowering.arrays.iter().enumerate() {
            let holes = [
                declarator(array.symbol),
                ("type", print::declaration(&unit.types, unit.symbols[array.symbol].ty, "").into()),
                ("memory", TEMPLATES.text(memory, &[("number", Fill::number(at))]).into()),
            ];
            stmts.push(code::stmt("unpack_array", &holes));
        }
        stmts
    }
}

/// Each counter, with its first value and its end in one chunk.
fn ranges_of_chunk(grid: &Grid, counters: &[Counter]) -> Vec<(String, [Expr; 2])> {
    let range = |(dimension, counter): (&Dimension, &Counter)| {
        let ends = if dimension.axis == chunk_axis(grid) {
            ["bfca_first", "bfca_end"].map(code::fixed)
        } else {
            [build::word(0), counter.trips.clone()]
        };
        (counter.name.clone(), ends)
    };
    grid.dimensions.iter().zip(counters).map(range).collect()
}

/// The number of an iteration of a rectangular grid.
fn iteration(counters: &[Counter]) -> Expr {
    counters[1..].iter().fold(build::word(&counters[0].name), |outer, Counter { name, trips }| {
        code::expr(
            "iteration",
            &[("outer", outer.into()), ("trips", trips.clone().into()), ("at", name.into())],
        )
    })
}
