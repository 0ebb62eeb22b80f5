//! One parallel loop as a kernel, with the functions that the runtime needs beside it.

use crate::code::{self, number, statements};
use crate::grid::{self, Grid};
use crate::header::Header;
use crate::lower::{Lowering, Workspace};
use crate::slice::{self, Survey};
use crate::variables::{self, Merge};
use crate::{Options, Refusal, lanes, launch};
use analysis::memory::Memory;
use ctree::facts::{Plan, Verdict};
use ctree::syntax::any_expr;
use ctree::{Expr, ExprKind, Fill, Length, LoopSite, Node, Stmt, SymbolId, Type, print};

pub struct Kernel<'a, 'p> {
    pub name: String,
    pub site: LoopSite<'p>,
    pub plan: &'p Plan,
    /// In the program's own symbols.
    pub grid: Grid,
    pub lowering: Lowering<'a, 'p>,
    pub survey: Survey,
    merges: Vec<Merge>,
    /// What a device builds.
    pub source: String,
    /// The host's call of it.
    pub launch: Vec<Stmt>,
    holes: Vec<(&'static str, Fill)>,
    flags: Vec<&'static str>,
}

pub struct Surroundings<'a, 'p> {
    pub memory: &'a Memory<'p>,
    pub options: &'a Options,
    /// One for each unit.
    pub workspaces: &'a [Workspace],
    pub linearise: &'a std::cell::OnceCell<Option<termware::Rules>>,
}

fn plan_of<'p>(site: &LoopSite<'p>, options: &Options) -> Result<(&'p Plan, Header), Refusal> {
    let facts = site.looped.facts.as_ref().ok_or("it has no facts")?;
    let plan = facts.plan.as_ref().filter(|_| facts.verdict.is_independent());
    let plan = plan.ok_or_else(|| {
        format!(
            "its iterations {} each other: {}",
            if facts.verdict == Verdict::Sequential { "wait for" } else { "may depend on" },
            facts.reason
        )
    })?;
    let header = Header::of(site.unit, site.looped).filter(|_| plan.canonical && plan.inductions.len() == 1);
    match () {
        () if facts.reassociates && options.loops.is_empty() && !options.reassociate => {
            Err("it would reorder a floating-point sum".to_owned())
        }
        () if plan.keeps_errno => Err("the program may read the `errno` that it sets".to_owned()),
        () => Ok((plan, header.ok_or("it does not count with one index and a constant step")?)),
    }
}

impl<'a, 'p> Kernel<'a, 'p> {
    pub fn new(
        around: &Surroundings<'a, 'p>,
        site: LoopSite<'p>,
        name: String,
    ) -> Result<Kernel<'a, 'p>, Refusal> {
        let (plan, header) = plan_of(&site, around.options)?;
        let (variables, whole) = (variables::of(site.unit, plan)?, Node::Stmt(site.stmt));
        let changing = &code::declared(whole) | &code::changed(site.unit, whole);
        let grid = grid::find(around.memory, &site, header, &changing, !variables.sums.is_empty());

        let mut lowering = Lowering::new(around.memory, site, &around.workspaces[site.unit_index], &name);
        let (unit, mut body) = (site.unit, grid.body.clone());
        if !variables.sums.is_empty() {
            body = variables::with_sums_spelled_alike(plan, site.stmt, &site.looped.body);
        }
        let is_variable = |it: &Expr| {
            matches!(unit.types.resolve(it.ty), Type::Array { .. })
                && unit.types.size_of(it.ty).is_none()
                && !matches!(unit.types.resolve(it.ty), Type::Array { length: Length::Unknown, .. })
        };
        if any_expr(Node::Stmt(&body), is_variable) {
            let rules = around
                .linearise
                .get_or_init(|| termware::Rules::read(&["linearise".into()]).ok())
                .as_ref()
                .ok_or("its arrays cannot be linearised")?;
            let settings = termware::Settings { strategy: termware::Strategy::TopDown, max_steps: 200 };
            termware::Rewriter::new(&mut lowering.unit, rules, settings)
                .statement(&mut body)
                .map_err(|it| it.to_string())?;
        }
        let dimensions = grid
            .dimensions
            .iter()
            .map(|it| lower_dimension(&mut lowering, it))
            .collect::<Result<Vec<_>, _>>()?;
        let privates =
            variables.privates.iter().filter(|id| grid.dimensions.iter().all(|it| it.header.index != **id));
        let privates = privates.map(|it| lowering.local(*it)).collect::<Result<Vec<_>, _>>()?;
        variables.sums.iter().try_for_each(|it| lowering.sum(&it.0).map(drop))?;
        lowering.stmt(&mut body)?;
        lowering.settle(&mut body);
        if lowering.is_inexact && around.options.exact && around.options.loops.is_empty() {
            return Err("it calls the math library, whose last bits differ on a device".to_owned());
        }
        let (survey, merges) = (Survey::of(&lowering, &body), variables.sums.iter().map(|it| it.1).collect());
        let mut kernel = Kernel {
            name,
            site,
            plan,
            grid,
            lowering,
            survey,
            merges,
            source: String::new(),
            launch: Vec::new(),
            holes: Vec::new(),
            flags: Vec::new(),
        };
        kernel.write(&Grid { dimensions, body }, &privates, around.options)?;
        kernel.launch = vec![launch::launch(&kernel)];
        kernel.lowering.release();
        Ok(kernel)
    }

    pub fn chunk_axis(&self) -> usize {
        if self.grid.dimensions.len() == 1 { 0 } else { 2 }
    }

    fn write(&mut self, grid: &Grid, privates: &[SymbolId], options: &Options) -> Result<(), Refusal> {
        let (given, mut footprint) = self.given_extents(options)?;
        let trips = Vec::from_iter(grid.dimensions.iter().map(|it| {
            if it.is_ragged { it.header.trips(&self.lowering.unit) } else { it.header.limit.clone() }
        }));
        let counters = grid.dimensions.iter().zip(&trips).map(|(it, trips)| {
            let ends = if it.axis == self.chunk_axis() {
                ["bfca_first", "bfca_end"].map(code::word)
            } else {
                [code::word(0), trips.clone()]
            };
            (format!("bfca_{}_at", self.lowering.unit.symbols[it.header.index].name), ends)
        });
        let counters = Vec::from_iter(counters);
        let (sliced, found) = slice::slice(&self.lowering, &self.survey, grid, &counters, privates, &given)?;
        footprint.extend(sliced);

        let (lanes, work) = self.work(grid, privates, &counters, &trips);
        let [starts, ends, combine] = self.sums()?;
        let lowering = &self.lowering;
        let memories =
            (0..lowering.arrays.len()).map(|at| format!("bfca_memory{at}")).chain(["bfca_sums".to_owned()]);
        let memories = memories.map(|it| format!("LR_GLOBAL char *{it}")).collect::<Vec<_>>().join(", ");
        let stmts =
            [self.unpacked(|at| format!("bfca_memory{at} + bfca_range.shift[{at}]")), starts, work, ends]
                .concat();
        let function = code::stmt(
            "kernel_function",
            &[("name", (&self.name).into()), ("memories", memories.into()), ("stmts", stmts.into())],
        );
        self.source = self.printed(&[self.definitions(), vec![function]].concat());

        let flags = [
            (lowering.types.has_doubles, "LR_DOUBLES"),
            (!found.is_bent, "LR_LINEAR"),
            (found.reads_arrays, "LR_INSPECTS"),
        ];
        self.flags = flags.into_iter().filter(|it| it.0).map(|it| it.1).collect();
        let arguments =
            (0..lowering.arrays.len()).map(|at| format!("bfca_arrays[{at}]")).chain(["bfca_sums".to_owned()]);
        let of_sums = |text: String| if self.merges.is_empty() { "0".to_owned() } else { text };
        let footprint = [self.unpacked(|at| format!("bfca_arrays[{at}]")), footprint].concat();
        self.holes = vec![
            ("name", (&self.name).into()),
            ("place", self.site.place().to_string().replace("*/", "_/").into()),
            ("source", code::lines(&self.source).into()),
            ("arguments", arguments.collect::<Vec<_>>().join(", ").into()),
            ("slices", code::lines(&self.printed(&found.functions)).into()),
            ("footprint", code::lines(&self.printed(&footprint)).into()),
            ("combine", code::lines(&self.printed(&combine)).into()),
            ("arrays", number(lowering.arrays.len())),
            ("chunk_axis", number(self.chunk_axis())),
            ("lanes", number(lanes)),
            ("sums_bytes", of_sums(format!("sizeof(struct {}_sums)", self.name)).into()),
            ("combiner", of_sums(format!("{}_combine", self.name)).into()),
        ];
        Ok(())
    }

    /// What stands before the function that launches it.
    pub fn item(&self, nest: &ctree::Place, is_resident: bool) -> Stmt {
        let flags = self
            .flags
            .iter()
            .copied()
            .chain(is_resident.then_some("LR_RESIDENT"))
            .collect::<Vec<_>>()
            .join(" | ");
        let own = [
            ("nest", format!("{:?}", nest.to_string()).into()),
            ("flags", if flags.is_empty() { "0".to_owned() } else { flags }.into()),
        ];
        code::stmt("kernel", &[&own[..], &self.holes].concat())
    }

    fn printed(&self, stmts: &[Stmt]) -> String {
        stmts.iter().map(|it| print::stmt(&self.lowering.unit, it)).collect::<Vec<_>>().join("\n")
    }

    fn given_extents(&mut self, options: &Options) -> Result<(Vec<usize>, Vec<Stmt>), Refusal> {
        let (mut given, mut touches) = (Vec::new(), Vec::new());
        for (extent, is_output) in
            options.outputs.iter().map(|it| (it, true)).chain(options.inputs.iter().map(|it| (it, false)))
        {
            let is_meant = |it: &crate::lower::Capture| {
                it.rows.is_none() && print::expr(self.site.unit, &it.outside) == extent.array
            };
            let Some(array) = self.lowering.arrays.iter().position(is_meant).filter(|it| !given.contains(it))
            else {
                continue;
            };
            if self.survey.writes(array) && !is_output {
                return Err(format!("it writes `{}`, so that needs --out in place of --in", extent.array));
            }
            let long = self.lowering.unit.types.intern(Type::Integer {
                name: "long".to_owned(),
                bytes: 8,
                signed: true,
            });
            let bytes = self.lowering.pass(
                "bytes",
                code::word(format!("(long)({}) * sizeof *{}", extent.count, extent.array)),
                long,
            )?;
            let (start, mode) = (
                &self.lowering.unit.symbols[self.lowering.arrays[array].symbol].name,
                if self.survey.writes(array) { "LR_READ | LR_WRITE" } else { "LR_READ" },
            );
            touches.push(code::stmt(
                "touch",
                &[
                    ("array", number(array)),
                    ("row", "LR_NO_ROW".into()),
                    ("address", start.into()),
                    ("bytes", bytes.into()),
                    ("mode", mode.into()),
                ],
            ));
            given.push(array);
        }
        Ok((given, touches))
    }

    /// The loops over a work-item's iterations, and how many lanes they have.
    fn work(
        &mut self,
        grid: &Grid,
        privates: &[SymbolId],
        counters: &[(String, [Expr; 2])],
        trips: &[Expr],
    ) -> (u32, Vec<Stmt>) {
        let on = |axis: usize| {
            Vec::from_iter((0..grid.dimensions.len()).filter(|at| grid.dimensions[*at].axis == axis))
        };
        let (first, outer) = (
            on(0)[0],
            Vec::from_iter(grid.dimensions.iter().filter(|it| it.axis > 0).map(|it| it.header.index)),
        );
        let laid = self.merges.is_empty().then(|| {
            lanes::lay_out(
                &mut self.lowering,
                &self.survey,
                &grid.body,
                &grid.dimensions[first].header,
                &counters[first].0,
                &outer,
                privates,
            )
        });
        let unit = &self.lowering.unit;
        let hint = self.lowering.hint(&grid.body);
        let each = |axis: usize, at: &str, trips: Expr, stmts: Vec<Stmt>| {
            code::stmt(
                "each",
                &[
                    ("hint", if axis == 0 { hint } else { "" }.into()),
                    ("axis", number(axis)),
                    ("at", at.into()),
                    ("trips", trips.into()),
                    ("stmts", stmts.into()),
                ],
            )
        };
        let index = |at: usize| grid.dimensions[at].header.define(unit, code::word(&counters[at].0));
        let (lanes, shared, mut nest) = match laid.flatten() {
            Some(laid) => {
                let holes = [
                    ("at", (&counters[first].0).into()),
                    ("trips", trips[first].clone().into()),
                    ("lanes", number(laid.lanes)),
                    ("stmts", laid.stmts.into()),
                ];
                (laid.lanes, laid.shared, code::stmt("strips", &holes))
            }
            None => {
                let own = privates.iter().map(|it| code::declare(code::declarator(unit, *it)));
                let body = if privates.is_empty() {
                    statements(&grid.body).to_vec()
                } else {
                    vec![grid.body.clone()]
                };
                (
                    0,
                    Vec::new(),
                    each(
                        0,
                        &counters[first].0,
                        trips[first].clone(),
                        [index(first)].into_iter().chain(own).chain(body).collect(),
                    ),
                )
            }
        };
        match &on(1)[..] {
            [] => {}
            [only] => nest = each(1, &counters[*only].0, trips[*only].clone(), vec![index(*only), nest]),
            several => {
                let mut stmts = vec![code::define("long bfca_rest".to_owned(), "bfca_middle")];
                for &at in several {
                    stmts.extend([
                        code::stmt(
                            "digit",
                            &[("at", (&counters[at].0).into()), ("trips", trips[at].clone().into())],
                        ),
                        index(at),
                    ]);
                }
                nest = each(1, "bfca_middle", code::word("bfca_range.end[1]"), [stmts, vec![nest]].concat());
            }
        }
        let nest = on(2)
            .into_iter()
            .fold(nest, |nest, at| each(2, &counters[at].0, trips[at].clone(), vec![index(at), nest]));
        (lanes, [shared, vec![nest]].concat())
    }

    /// What a work-item does before and after its iterations, and the function that merges two results.
    fn sums(&mut self) -> Result<[Vec<Stmt>; 3], Refusal> {
        let [mut starts, mut ends, mut merges] = [const { Vec::new() }; 3];
        for ((lvalue, symbol), merge) in self.lowering.sums.clone().into_iter().zip(self.merges.clone()) {
            let identity = merge.identity(self.site.unit.types.is_floating(lvalue.ty));
            let start = identity.map_or_else(
                || self.lowering.pass("start", lvalue.clone(), lvalue.ty),
                |it| Ok(code::word(it)),
            )?;
            let names =
                [("name", (&self.name).into()), ("sum", (&self.lowering.unit.symbols[symbol].name).into())];
            starts.push(code::define(code::declarator(&self.lowering.unit, symbol), start));
            ends.push(code::stmt("keep_sums", &names));
            let (template, operator) = match merge {
                Merge::Fold(operator) => ("fold", operator),
                Merge::Extremum(operator, drops_nan) => {
                    (if drops_nan { "extremum_or_nan" } else { "extremum" }, operator)
                }
            };
            merges.push(code::stmt(
                template,
                &[&names[..], &[("operator", operator.to_string().into())]].concat(),
            ));
        }
        let combine = (!merges.is_empty())
            .then(|| code::stmt("combine", &[("name", (&self.name).into()), ("stmts", merges.into())]));
        Ok([starts, ends, Vec::from_iter(combine)])
    }

    fn definitions(&self) -> Vec<Stmt> {
        let (lowering, unit) = (&self.lowering, &self.lowering.unit);
        let record = |name: String, fields: Vec<String>| {
            code::stmt(
                "record",
                &[
                    ("name", name.into()),
                    ("fields", Vec::from_iter(fields.into_iter().map(code::declare)).into()),
                ],
            )
        };
        // OpenCL takes no `bool` as an argument.
        let field = |id: SymbolId| code::declarator(unit, id).replace("LR_BOOL", "unsigned char");
        let mut all =
            Vec::from_iter(lowering.types.records.iter().map(|it| record(it.1.clone(), it.2.clone())));
        all.push(record(
            format!("{}_values", self.name),
            lowering.values.iter().map(|it| field(it.symbol)).collect(),
        ));
        all.extend((!lowering.sums.is_empty()).then(|| {
            record(format!("{}_sums", self.name), lowering.sums.iter().map(|it| field(it.1)).collect())
        }));
        for helper in &lowering.helpers {
            let parameters = Some(
                helper.parameters.iter().map(|it| code::declarator(unit, *it)).collect::<Vec<_>>().join(", "),
            )
            .filter(|it| !it.is_empty());
            let head = format!(
                "{}({})",
                code::declarator(unit, helper.symbol),
                parameters.as_deref().unwrap_or("void")
            );
            all.push(code::stmt("function", &[("head", head.into()), ("body", helper.body.clone().into())]));
        }
        all
    }

    fn unpacked(&self, memory: impl Fn(usize) -> String) -> Vec<Stmt> {
        let unit = &self.lowering.unit;
        let names = |id: SymbolId| {
            [("declarator", code::declarator(unit, id).into()), ("name", (&unit.symbols[id].name).into())]
        };
        let values = self.lowering.values.iter().map(|it| code::stmt("unpack_value", &names(it.symbol)));
        let arrays = self.lowering.arrays.iter().enumerate().map(|(at, it)| {
            let own = [
                ("type", print::declaration(&unit.types, unit.symbols[it.symbol].ty, "").into()),
                ("memory", memory(at).into()),
            ];
            code::stmt("unpack_array", &[names(it.symbol), own].concat())
        });
        values.chain(arrays).collect()
    }
}

/// The launch works out the first value and the trip count of a rectangular loop. The count stands as its limit.
fn lower_dimension(lowering: &mut Lowering, it: &grid::Dimension) -> Result<grid::Dimension, Refusal> {
    let (mut header, name) = (it.header.clone(), lowering.unit.symbols[it.header.index].name.clone());
    if it.is_ragged {
        lowering.expr(&mut header.first)?;
        lowering.expr(&mut header.limit)?;
    } else {
        if ctree::syntax::calls(&header.first) {
            return Err("its first value comes from a call".to_owned());
        }
        let long =
            lowering.unit.types.intern(Type::Integer { name: "long".to_owned(), bytes: 8, signed: true });
        header.limit = lowering.pass(&format!("{name}_trips"), it.header.trips(&lowering.unit), long)?;
        match header.first.bare().kind {
            ExprKind::Integer { .. } => lowering.expr(&mut header.first)?,
            _ => {
                header.first = lowering.pass(
                    &format!("{name}_first"),
                    header.first.clone(),
                    lowering.unit.symbols[header.index].ty,
                )?
            }
        }
    }
    header.index = lowering.local(header.index)?;
    Ok(grid::Dimension { header, guard: Vec::new(), ..*it })
}
