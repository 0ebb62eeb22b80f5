//! A lowered kernel as C: the source that a device builds, and the host's functions around it.

use super::Lowered;
use super::work::{self, Counter};
use crate::code::{self, TEMPLATES};
use crate::grid::{Dimension, Grid};
use crate::lower::Lowering;
use crate::slice::{self, Survey};
use crate::variables::{Merge, Variables};
use crate::{Options, unsupported};
use ctree::{Expr, Fill, LoopSite, Refusal, Stmt, SymbolId, build, print};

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
}

/// What a work-item does before and after its iterations, and the function that merges two results.
#[derive(Default)]
struct Sums {
    starts: Vec<Stmt>,
    ends: Vec<Stmt>,
    combine: Vec<Stmt>,
}

/// The one along which the runtime cuts a launch.
fn chunk_axis(grid: &Grid) -> usize {
    if grid.dimensions.len() == 1 { 0 } else { 2 }
}

impl Writer<'_, '_, '_> {
    pub fn write(mut self, lowered: &Lowered, options: &Options) -> Result<Text, Refusal> {
        let grid = &lowered.grid;
        let (given, mut footprint) = self.given_extents(options)?;
        let counters = Vec::from_iter(grid.dimensions.iter().map(|it| self.counter(it)));
        let ranges = ranges_of_chunk(grid, &counters);
        let (sliced, found) =
            slice::slice(self.lowering, self.survey, grid, &ranges, &lowered.privates, &given)?;
        footprint.extend(sliced);
        let work = work::write(self.lowering, self.survey, lowered, &counters);
        let sums = self.sums()?;
        let source = self.source([sums.starts, work.stmts, sums.ends].concat());
        let footprint = [self.unpacked("host_array"), footprint].concat();

        let flags = [
            (self.lowering.types.has_doubles, "LR_DOUBLES"),
            (!found.is_bent, "LR_LINEAR"),
            (found.reads_arrays, "LR_INSPECTS"),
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
        ];
        Ok(Text { source, holes, flags })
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

    fn source(&self, body: Vec<Stmt>) -> String {
        let holes = [
            ("name", self.name.into()),
            ("memories", self.for_each_array("memory_parameter", code::expr("sums_parameter", &[]))),
            ("stmts", [self.unpacked("device_array"), body].concat().into()),
        ];
        let mut stmts = self.records();
        stmts.extend(self.functions());
        stmts.push(code::stmt("kernel_function", &holes));
        self.printed(&stmts)
    }

    /// The arrays whose extents the user has given, and what tells those to the runtime.
    fn given_extents(&mut self, options: &Options) -> Result<(Vec<usize>, Vec<Stmt>), Refusal> {
        let mut given = Vec::new();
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

    fn sums(&mut self) -> Result<Sums, Refusal> {
        let mut sums = Sums::default();
        let mut merges = Vec::new();
        for ((lvalue, symbol), (_, merge)) in self.lowering.sums.clone().into_iter().zip(&self.variables.sums)
        {
            let start = match merge.identity(self.site.unit.types.is_floating(lvalue.ty)) {
                Some(identity) => build::word(identity),
                None => self.lowering.pass("start", lvalue.clone(), lvalue.ty)?,
            };
            let (template, operator) = match merge {
                Merge::Reduction(operator) => ("reduction", operator),
                Merge::Extremum(operator, false) => ("extremum", operator),
                Merge::Extremum(operator, true) => ("extremum_or_nan", operator),
            };
            let unit = &self.lowering.unit;
            let holes = [
                ("name", self.name.into()),
                ("sum", (&unit.symbols[symbol].name).into()),
                ("operator", operator.spelling().into()),
            ];
            sums.starts.push(build::define(build::declarator_of(unit, symbol), start));
            sums.ends.push(code::stmt("keep_sums", &holes));
            merges.push(code::stmt(template, &holes));
        }
        if !merges.is_empty() {
            sums.combine.push(code::stmt("combine", &[("name", self.name.into()), ("stmts", merges.into())]));
        }
        Ok(sums)
    }

    fn records(&self) -> Vec<Stmt> {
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
            all.push(record(
                format!("{}_sums", self.name),
                lowering.sums.iter().map(|(_, id)| field(*id)).collect(),
            ));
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
