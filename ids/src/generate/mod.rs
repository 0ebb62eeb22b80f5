//! Checked schemes as C, C++, Java, OpenCL C or CUDA.

mod exprs;
mod holes;
mod library;
mod literals;
mod random;
mod records;
mod stmts;
mod threads;
mod values;
mod variables;

use crate::check::{Checked, check, check_for, completes};
use crate::lower::lower;
use crate::operators::{Database, Target};
use crate::source::{At, Located, Source};
use crate::tree::Item;
use crate::types::{INT, Type};
use minijinja::{Environment, UndefinedBehavior, Value, context};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug)]
pub struct Settings {
    pub target: Target,
    /// The scheme that the program starts with.
    pub entry: Option<String>,
    pub class: String,
    /// Whether each statement says where in the scheme it comes from.
    pub marks_lines: bool,
}

pub struct Generated {
    pub text: String,
    /// What a C or C++ compiler needs to link it.
    pub flags: Vec<String>,
}

struct Generator<'a> {
    items: &'a [Item],
    checked: &'a Checked,
    database: &'a Database,
    sources: &'a [Source],
    settings: &'a Settings,
    target: Target,
    templates: Environment<'static>,
    /// The support code that is needed, each piece after those that it needs.
    support: Vec<&'a str>,
    globals: BTreeSet<usize>,
    records: BTreeSet<String>,
    /// Java's types of the parameters and the result of each kind of function that a pointer leads to.
    signatures: Vec<(Vec<String>, String)>,
    /// The variables that are spelled differently here, as they are in a thread.
    renamed: BTreeMap<usize, String>,
    /// Functions for C's threads, which go before the one under way.
    outlined: Vec<String>,
    /// For each block around this point, whether it is a loop's, and its arrays on the heap.
    blocks: Vec<(bool, Vec<String>)>,
    routine: usize,
    is_locked: bool,
    threads: usize,
}

pub fn generate(
    items: &[Item],
    database: &Database,
    sources: &[Source],
    settings: &Settings,
) -> Located<Generated> {
    let target = settings.target;
    let mut checked = check(items, database)?;
    if target.is_lowered() {
        checked = lower(&check_for(items, database, Some(target))?, database, target)?;
    }
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    let generator = Generator {
        items,
        checked: &checked,
        database,
        sources,
        settings,
        target,
        templates,
        support: Vec::new(),
        globals: BTreeSet::new(),
        records: BTreeSet::new(),
        signatures: Vec::new(),
        renamed: BTreeMap::new(),
        outlined: Vec::new(),
        blocks: Vec::new(),
        routine: 0,
        is_locked: false,
        threads: 0,
    };
    generator.program()
}

fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("    {line}"))
}

fn lines_of(text: &str) -> Vec<String> {
    text.lines().map(str::to_owned).collect()
}

impl<'a> Generator<'a> {
    /// The whole output file, for the chosen routines and all that they call.
    fn program(mut self) -> Located<Generated> {
        let checked = self.checked;
        let start = At::default();
        let with_callees = |roots: Vec<usize>| {
            BTreeSet::from_iter(
                roots.into_iter().flat_map(|it| checked.reached_from(it).into_iter().chain([it])),
            )
        };
        let kernels =
            with_callees((0..checked.routines.len()).filter(|it| checked.needs_device(*it)).collect());
        let host = with_callees((0..checked.routines.len()).filter(|it| !kernels.contains(it)).collect());
        let chosen = if self.target.is_device() { kernels } else { host };
        match (chosen.is_empty(), self.target.is_device()) {
            (true, true) => {
                return start
                    .fail("there is no kernel here; a kernel is a scheme that uses a work-item operator");
            }
            (true, false) if checked.routines.is_empty() => return start.fail("there is no scheme here"),
            (true, false) => {
                return start.fail(
                    "every scheme here is a kernel, or calls one; kernels are for --to opencl and --to cuda",
                );
            }
            (false, _) => {}
        }
        if let Some((_, at)) = checked.headers.first()
            && self.target.is_device()
        {
            return self.lacks("IMPORT", *at);
        }
        let entry = self.entry(&chosen)?;
        let mut prototypes = Vec::new();
        let mut functions = Vec::new();
        let mut in_heads = BTreeSet::new();
        for &number in &chosen {
            self.routine = number;
            let earlier = std::mem::take(&mut self.globals);
            let head = self.head(number, entry == Some(number), &chosen)?;
            in_heads.extend(self.globals.clone());
            self.globals.extend(earlier);
            // What a global's value points to counts as called by the first scheme, which may be itself.
            let is_named =
                checked.is_called(number) || number == 0 && checked.routines[0].callees.contains(&0);
            if self.target != Target::Java && is_named {
                prototypes.push(format!("{head};"));
            }
            let body = self.routine_body(number)?;
            functions.append(&mut self.outlined);
            functions.push(
                [format!("{head} {{")]
                    .into_iter()
                    .chain(indented(body))
                    .chain(["}".to_owned()])
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        }
        // A global that gives the length of a parameter's rows stands before the prototypes.
        let (lengths, globals): (BTreeMap<_, _>, _) =
            self.global_definitions()?.into_iter().partition(|it| in_heads.contains(&it.0));
        let [lengths, globals] = [lengths, globals].map(|it| Vec::from_iter(it.into_values()));
        let records = self.type_definitions()?;
        functions.extend(entry.map(|it| self.main(it)).transpose()?);
        let parts =
            [records, lengths, prototypes, globals].map(|it| it.join("\n")).into_iter().chain(functions);
        let body = parts.filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n\n");
        self.wrap(body)
    }

    fn wrap(self, body: String) -> Located<Generated> {
        let pieces = Vec::from_iter(self.support.iter().map(|it| &self.database.support[*it]));
        let start = At::default();
        let prefix = if self.target == Target::Cuda { "static __device__ " } else { "static " };
        let has_threads = self.support.contains(&"threads");
        let has_random = self.support.contains(&"random");
        let values = context! { prefix, has_threads, has_random };
        let support = pieces
            .iter()
            .filter_map(|it| it.code.of(self.target))
            .map(|it| self.render(it, values.clone(), start));
        let support = support.collect::<Located<Vec<_>>>()?.join("\n\n");
        let flags = Vec::from_iter(pieces.iter().flat_map(|it| &it.flags).cloned().collect::<BTreeSet<_>>());
        let mut heading =
            if self.settings.marks_lines { ctree::SCHEME_LINES } else { "/* Generated by ids. */" }
                .to_owned();
        if matches!(self.target, Target::C | Target::Cpp) && !flags.is_empty() {
            heading += &format!("\n/* Link with {}. */", flags.join(" "));
        }
        let headers = Vec::from_iter(
            self.checked
                .headers
                .iter()
                .map(|it| it.0.as_str())
                .filter(|it| !["stdio.h", "stdlib.h"].contains(it)),
        );
        let class = &self.settings.class;
        let text = self.frame("program", context! { heading, headers, support, body, class }, start)?;
        Ok(Generated { text: text.lines().map(|line| line.trim_end().to_owned() + "\n").collect(), flags })
    }

    /// The one named, or `main`, or else the first that nothing calls and that has no parameters.
    fn entry(&self, chosen: &BTreeSet<usize>) -> Located<Option<usize>> {
        let routines = &self.checked.routines;
        let named = |name: &str| {
            chosen.iter().copied().find(|it| {
                routines[*it].heading.words().concat().eq_ignore_ascii_case(&name.replace(' ', ""))
            })
        };
        let is_start = |it: &usize| !self.checked.is_called(*it) && routines[*it].parameters.is_empty();
        match &self.settings.entry {
            _ if self.target.is_device() => Ok(None),
            Some(name) => named(name)
                .map(Some)
                .ok_or_else(|| At::default().fault(format!("there is no scheme `{name}` to start with"))),
            None => Ok(named("main").or_else(|| chosen.iter().copied().find(is_start))),
        }
    }

    fn main(&mut self, entry: usize) -> Located<String> {
        let routine = &self.checked.routines[entry];
        let types =
            Vec::from_iter(routine.parameters.iter().map(|it| self.checked.variables[*it].ty.plain()));
        let takes_arguments = matches!(types[..], [count, Type::Pointer(_)] if *count == INT);
        if !types.is_empty() && !takes_arguments {
            return routine
                .at
                .fail("the scheme that starts a program has no parameters; it can read the command line");
        }
        let has_status = routine.result == INT;
        let has_arguments = self.support.contains(&"arguments");
        let is_recursive =
            (0..self.checked.routines.len()).any(|it| self.checked.reached_from(it).contains(&it));
        let argv = match types.get(1) {
            Some(ty) if self.target == Target::Java => Some(self.argv(ty, routine.at)?),
            _ => None,
        };
        let entry = &routine.spelled;
        self.frame(
            "main",
            context! { entry, has_status, has_arguments, takes_arguments, is_recursive, argv },
            routine.at,
        )
    }

    /// Java's arguments as C's, whose pointers may each have an offset or not.
    fn argv(&mut self, ty: &Type, at: At) -> Located<String> {
        let has_offset = *ty == Type::Void.pointer();
        let words_have_offsets = has_offset || ty.element() == Some(Type::Void.pointer());
        let class = &self.settings.class;
        self.supported("argv", context! { class, has_offset, words_have_offsets }, at)
    }

    fn head(&mut self, number: usize, is_entry: bool, chosen: &BTreeSet<usize>) -> Located<String> {
        let routine = &self.checked.routines[number];
        let is_called =
            chosen.iter().any(|it| *it != number && self.checked.routines[*it].callees.contains(&number));
        if self.target.is_device()
            && (self.checked.reached_from(number).contains(&number)
                || !is_called && routine.result != Type::Void)
        {
            return routine.at.fail("a kernel returns no value, and nothing that it runs may be recursive");
        }
        let prefix = match (self.target, is_called) {
            (Target::Opencl, false) => "__kernel ",
            (Target::Cuda, false) => "extern \"C\" __global__ ",
            (Target::Cuda, true) => "static __device__ ",
            (Target::C | Target::Cpp, false) if !is_entry => "",
            _ => "static ",
        };
        let parameters = self
            .order(number)
            .into_iter()
            .map(|at| self.parameter(routine.parameters[at]))
            .collect::<Located<Vec<_>>>()?;
        let list = if parameters.is_empty() && matches!(self.target, Target::C | Target::Opencl) {
            "void".to_owned()
        } else {
            parameters.join(", ")
        };
        Ok(prefix.to_owned()
            + &self.declarator(&routine.result, &format!("{}({list})", routine.spelled), routine.at)?)
    }

    /// In C, the lengths of an array's rows come before it.
    fn order(&self, routine: usize) -> Vec<usize> {
        let ids = &self.checked.routines[routine].parameters;
        let variables = &self.checked.variables;
        let names_later = |at: usize| {
            variables[ids[at]]
                .ty
                .lengths()
                .iter()
                .flat_map(|it| it.variables())
                .any(|it| ids[at..].contains(&it))
        };
        let mut order: Vec<usize> = (0..ids.len()).collect();
        order.sort_by_key(|at| {
            self.target == Target::C && variables[ids[*at]].ty.row().is_array() && names_later(*at)
        });
        order
    }

    fn routine_body(&mut self, number: usize) -> Located<Vec<String>> {
        let routine = &self.checked.routines[number];
        let mut lines = Vec::new();
        for &id in &routine.parameters {
            lines.extend(self.parameter_setup(id)?);
        }
        lines.extend(self.block(&routine.body, false)?);
        if routine.result != Type::Void && completes(&routine.body) {
            let cast = if self.is_record(&routine.result) && self.target == Target::C {
                format!("({})", self.declarator(&routine.result, "", routine.at)?)
            } else {
                String::new()
            };
            lines.push(format!("return {cast}{};", self.zero(&routine.result)));
        }
        Ok(lines)
    }

    fn need(&mut self, name: &str) {
        let Some((name, piece)) =
            self.database.support.get_key_value(name).filter(|it| !self.support.contains(&it.0.as_str()))
        else {
            return;
        };
        // It stands in the list meanwhile, which ends any cycle.
        self.support.push(name);
        for it in &piece.needs {
            self.need(it);
        }
        self.support.retain(|it| it != name);
        self.support.push(name);
    }

    fn lacks<T>(&self, what: &str, at: At) -> Located<T> {
        self.target.lacks(what, at)
    }

    fn template(&self, frame: &str, at: At) -> Located<&'a str> {
        let template = self.database.frames.get(frame).and_then(|it| it.of(self.target));
        template.map_or_else(|| self.lacks(&frame.to_uppercase(), at), Ok)
    }

    fn frame(&self, name: &str, values: Value, at: At) -> Located<String> {
        self.render(self.template(name, at)?, values, at)
    }

    fn render(&self, template: &str, values: Value, at: At) -> Located<String> {
        let text = self.templates.render_str(template, values);
        Ok(text
            .map_err(|error| {
                at.fault(format!("this operator's code for {} is faulty: {error}", self.target.name()))
            })?
            .trim_end()
            .to_owned())
    }
}
