//! C as a scheme that behaves the same. What a scheme cannot say is refused by name.

mod exprs;
mod stmts;

use crate::parse::is_name;
use crate::source::At;
use crate::tree::*;
use crate::types::Type;
use anyhow::{Result, bail};
use ctree::{self as c, Origin, RecordId, SymbolId, SymbolKind, TypeId, Unit};
use std::collections::{BTreeMap, BTreeSet};

struct Translator<'a> {
    unit: &'a Unit,
    /// The variables and functions that the file defines.
    defined: BTreeSet<SymbolId>,
    imported: BTreeSet<String>,
    /// Those that the file defines, with their names in the scheme.
    records: BTreeMap<RecordId, String>,
    /// The records that are used, each after those that it holds.
    done: Vec<Record>,
    started: BTreeSet<RecordId>,
    names: c::Names,
    function: &'a str,
    /// The statement under way, for messages.
    origin: Origin,
}

/// Translates a C file into a scheme's items. The error names what a scheme cannot say.
pub fn scheme(unit: &Unit) -> Result<Vec<Item>> {
    let mut translator = Translator {
        unit,
        defined: BTreeSet::new(),
        imported: BTreeSet::new(),
        records: BTreeMap::new(),
        done: Vec::new(),
        started: BTreeSet::new(),
        names: c::Names::new(unit),
        function: "",
        origin: Origin::New,
    };
    for item in &unit.items {
        c::Node::Stmt(item).walk(&mut |node| translator.survey(node));
    }
    let mut globals = Vec::<(SymbolId, Declaration)>::new();
    let mut schemes = Vec::new();
    for item in &unit.items {
        translator.origin = item.origin;
        match &item.kind {
            c::StmtKind::Function(function) => schemes.push(Item::Scheme(translator.routine(function)?)),
            c::StmtKind::Declaration(declaration) => {
                for declarator in declaration.declarators.iter().filter(|it| defines(unit, it)) {
                    let own = translator.declaration(declarator, true)?;
                    match globals.iter_mut().find(|it| it.0 == declarator.symbol) {
                        Some((_, earlier)) => earlier.value = own.value.or(earlier.value.take()),
                        None => globals.push((declarator.symbol, own)),
                    }
                }
            }
            _ => drop(translator.stmt(item)?),
        }
    }
    let names = Vec::from_iter(translator.imported);
    let has_foreign =
        !names.is_empty() || translator.started.iter().any(|it| !translator.records.contains_key(it));
    let headers =
        Some(system_headers(unit)).filter(|it| !it.is_empty()).unwrap_or_else(|| vec!["stdlib.h".to_owned()]);
    let import = has_foreign.then(|| Item::Import { names, headers, at: At::default() });
    let declared = translator
        .done
        .into_iter()
        .map(Item::Record)
        .chain(globals.into_iter().map(|it| Item::Declare(it.1)));
    Ok(import.into_iter().chain(declared).chain(schemes).collect())
}

fn defines(unit: &Unit, declarator: &c::Declarator) -> bool {
    unit.symbols[declarator.symbol].storage().is_some()
        && (!declarator.is_extern || declarator.initializer.is_some())
}

fn system_headers(unit: &Unit) -> Vec<String> {
    let is_feature = |it: &&str| {
        it.starts_with('_')
            && it.split('=').next().is_some_and(|name| name.ends_with("_SOURCE") || name.ends_with("_BITS"))
    };
    let mut headers = Vec::from_iter(
        unit.flags.iter().filter_map(|it| it.strip_prefix("-D")).filter(is_feature).map(str::to_owned),
    );
    for (_, file) in unit.files.iter() {
        let is_read = |it: &c::lex::Token| !file.skipped.iter().any(|range| range.contains(&it.start));
        for directive in
            c::lex::tokens(file.text()).filter(|it| it.directive_name() == b"define").filter(is_read)
        {
            let words = Vec::from_iter(
                directive.directive_tokens().skip(1).map(|it| String::from_utf8_lossy(it.text)),
            )
            .join("=");
            headers.extend(Some(words.as_str()).filter(is_feature).map(str::to_owned));
        }
        for directive in
            c::lex::tokens(file.text()).filter(|it| it.directive_name() == b"include").filter(is_read)
        {
            let text = String::from_utf8_lossy(directive.text);
            let name = text.split(['<', '>', '"']).nth(1).unwrap_or_default().to_owned();
            if !headers.contains(&name)
                && unit.files.iter().all(|(_, own)| !std::path::Path::new(&own.path).ends_with(&name))
            {
                headers.push(name);
            }
        }
    }
    headers
}

impl<'a> Translator<'a> {
    fn survey(&mut self, node: c::Node) {
        let tags = match node {
            c::Node::Stmt(c::Stmt { kind: c::StmtKind::Function(function), .. }) => {
                self.defined.extend(function.parameters.iter().map(|it| it.symbol).chain([function.symbol]));
                &function.tags
            }
            c::Node::Stmt(c::Stmt { kind: c::StmtKind::Declaration(declaration), .. }) => {
                self.defined.extend(
                    declaration.declarators.iter().filter(|it| defines(self.unit, it)).map(|it| it.symbol),
                );
                &declaration.tags
            }
            c::Node::Expr(c::Expr {
                kind: c::ExprKind::Cast { to, .. } | c::ExprKind::CompoundLiteral { to, .. },
                ..
            }) => &to.tags,
            _ => return,
        };
        for tag in tags.iter().filter(|it| it.has_body) {
            let c::Type::Record(id) = *self.unit.types.resolve(tag.ty) else { continue };
            let record = &self.unit.types.records[id];
            let stem = [&record.tag, &record.alias]
                .into_iter()
                .flatten()
                .find(|it| is_name(it))
                .map_or("record", String::as_str);
            let is_free = |it: &String| {
                let word = it.to_lowercase();
                let is_keyword = ["c", "const", "pointer", "function", "signed"].contains(&word.as_str());
                !is_keyword
                    && matches!(Type::named(it), Type::Named(_))
                    && !self.records.values().any(|own| own == it)
            };
            let name =
                [stem.to_owned()].into_iter().chain((2..).map(|it| format!("{stem}{it}"))).find(is_free);
            self.records.entry(id).or_insert(name.unwrap_or_default());
        }
    }

    fn refuse<T>(&self, what: &str) -> Result<T> {
        bail!("{}: a scheme cannot say {what}", self.unit.place_of(self.origin))
    }

    /// A name that is a keyword of schemes gets underscores.
    fn name(&self, symbol: SymbolId) -> String {
        let own = &self.unit.symbols[symbol].name;
        let mut longer = (1..).map(|count| own.replace('$', "_") + &"_".repeat(count));
        if is_name(own) {
            own.clone()
        } else {
            longer.find(|it| !self.names.is_taken(it)).unwrap_or_default()
        }
    }

    fn check_attributes(&self, attributes: &[String]) -> Result<()> {
        const HARMLESS: [&str; 10] = [
            "unused",
            "used",
            "noinline",
            "always_inline",
            "noreturn",
            "const",
            "pure",
            "hot",
            "cold",
            "nonnull",
        ];
        match attributes
            .iter()
            .find(|it| !HARMLESS.contains(&it.split('(').next().unwrap_or(it).trim_matches('_')))
        {
            Some(attribute) => self.refuse(&format!("the attribute `{attribute}`")),
            None => Ok(()),
        }
    }

    fn routine(&mut self, function: &'a c::Function) -> Result<Scheme> {
        let symbol = &self.unit.symbols[function.symbol];
        self.function = &symbol.name;
        self.check_attributes(&symbol.attributes)?;
        let &c::Type::Function { result, variadic, prototype, .. } = self.unit.types.resolve(symbol.ty)
        else {
            return self.refuse("this function");
        };
        if variadic && prototype {
            return self.refuse("a function with `...`");
        }
        let mut parameters = Vec::new();
        for parameter in &function.parameters {
            // The first length of an array parameter is no part of its type.
            let is_first_variable = matches!(
                self.unit.types.resolve(parameter.written.ty),
                c::Type::Array { length: c::Length::Variable, .. }
            );
            let lengths = &parameter.written.lengths
                [usize::from(is_first_variable).min(parameter.written.lengths.len())..];
            if parameter
                .written
                .lengths
                .iter()
                .any(|it| ctree::syntax::assigns(it) || ctree::syntax::calls(it))
            {
                return self.refuse("a parameter whose length has an effect");
            }
            let ty = self.datatype(self.unit.symbols[parameter.symbol].ty, &mut lengths.iter())?;
            parameters.push(Parameter { name: self.name(parameter.symbol), ty: Some(ty), at: At::default() });
        }
        let name = self.name(function.symbol);
        let heading = if parameters.is_empty() {
            Phrase(vec![Part::Word(name)])
        } else {
            Phrase::call(&name, parameters)
        };
        let result = Some(self.plain_type(result)?).filter(|it| *it != Type::Void);
        Ok(Scheme { heading, result, body: self.body(&function.body)?, at: At::default() })
    }

    fn declaration(&mut self, declarator: &c::Declarator, is_global: bool) -> Result<Declaration> {
        let symbol = &self.unit.symbols[declarator.symbol];
        self.check_attributes(&symbol.attributes)?;
        let storage = match symbol.kind {
            SymbolKind::Variable(c::Storage::Static) if !is_global => Storage::Static,
            SymbolKind::Variable(c::Storage::Thread) => Storage::Thread,
            _ => Storage::Plain,
        };
        let ty = self.datatype(symbol.ty, &mut declarator.written.lengths.iter())?;
        let value = declarator.initializer.as_ref().map(|it| self.expr(it)).transpose()?;
        let value = value.map(|it| match it.kind {
            ExprKind::List(mut only) if only.len() == 1 && self.unit.types.is_scalar(symbol.ty) => {
                only.remove(0)
            }
            _ => it,
        });
        Ok(Declaration {
            storage,
            names: vec![self.name(declarator.symbol)],
            ty: Some(ty),
            value,
            at: At::default(),
        })
    }

    fn plain_type(&mut self, ty: TypeId) -> Result<Type> {
        self.datatype(ty, &mut [].iter())
    }

    /// `lengths` are those of the variable-length arrays in it.
    fn datatype(&mut self, ty: TypeId, lengths: &mut std::slice::Iter<c::Expr>) -> Result<Type> {
        let types = &self.unit.types;
        Ok(match &types.table()[ty] {
            c::Type::Void => Type::Void,
            c::Type::Bool => crate::types::BOOL,
            c::Type::Integer { name, .. }
            | c::Type::Float { name, .. }
            | c::Type::Opaque { spelling: name, .. }
                if Type::named(name).is_number() =>
            {
                Type::named(name)
            }
            c::Type::Pointer { target, .. } => Type::Pointer(Box::new(self.datatype(*target, lengths)?)),
            c::Type::Array { element, length } => {
                let length = match (length, lengths.as_slice()) {
                    (c::Length::Fixed(0), _) => return self.refuse("an array of no elements"),
                    (c::Length::Fixed(count), _) => Some(Expr::number(*count)),
                    (c::Length::Unknown, _) => None,
                    (c::Length::Variable, []) => {
                        return self.refuse("a variable length that is not written here");
                    }
                    (c::Length::Variable, _) => lengths.next().map(|it| self.expr(it)).transpose()?,
                };
                Type::Array(Box::new(self.datatype(*element, lengths)?), length.map(Box::new))
            }
            c::Type::Function { result, parameters, variadic: false, prototype: true } => Type::Function(
                parameters.iter().map(|it| self.plain_type(*it)).collect::<Result<_>>()?,
                Box::new(self.plain_type(*result)?),
            ),
            c::Type::Typedef { name, target } if self.is_foreign(*target) && !self.is_own_typedef(name) => {
                self.plain_type(*target).map(|_| Type::Foreign(name.clone()))?
            }
            c::Type::Enum { underlying: inner, .. } | c::Type::Typedef { target: inner, .. } => {
                self.datatype(*inner, lengths)?
            }
            c::Type::Qualified { inner, qualifiers } if !qualifiers.atomic => {
                let words = qualifiers.words().into_iter().map(|it| it.trim_start_matches('_').to_owned());
                words.fold(self.datatype(*inner, lengths)?, |ty, word| Type::Qualified(word, Box::new(ty)))
            }
            c::Type::Record(id) => self.record(*id, ty)?,
            _ => return self.refuse(&format!("the type `{}`", c::print::declaration(types, ty, ""))),
        })
    }

    fn is_foreign(&self, ty: TypeId) -> bool {
        matches!(self.unit.types.resolve(ty), c::Type::Record(id) if !self.records.contains_key(id))
    }

    fn is_own_typedef(&self, name: &str) -> bool {
        self.unit
            .symbols
            .iter()
            .any(|(_, it)| it.kind == SymbolKind::Typedef && it.name == name && it.position.is_some())
    }

    fn record(&mut self, id: RecordId, ty: TypeId) -> Result<Type> {
        let record = &self.unit.types.records[id];
        let is_new = self.started.insert(id);
        let Some(name) = self.records.get(&id).cloned() else {
            return Ok(Type::Foreign(c::print::declaration(&self.unit.types, ty, "")));
        };
        if is_new {
            let mut fields = Vec::new();
            for field in &record.fields {
                self.check_attributes(&field.attributes)?;
                if ["", "true", "false", "bool"].contains(&field.name.as_str()) {
                    return self.refuse("a member with no name, or named like a truth value");
                }
                fields.push((field.name.clone(), self.plain_type(field.ty)?, field.bit_width.map(u64::from)));
            }
            self.done.push(Record {
                name: name.clone(),
                is_union: record.is_union,
                fields,
                at: At::default(),
            });
        }
        Ok(Type::Named(name))
    }
}
