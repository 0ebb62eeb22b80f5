//! Declarations, function headers and the definitions of tags.

use super::exprs::Precedence;
use super::types::{Split, base_name, parameter_list, split};
use super::{Printer, literals};
use crate::{
    Declaration, Declarator, Field, Function, Linkage, MacroKind, Stmt, Storage, Symbol, SymbolKind, Tag,
    Type, TypeId, WrittenType,
};

impl<'a> Printer<'a> {
    pub(super) fn declaration(&mut self, declaration: &'a Declaration) {
        let outer = std::mem::replace(&mut self.tags, declaration.tags.iter().collect());
        let mut specified = None;
        for declarator in &declaration.declarators {
            let symbol = &self.unit.symbols[declarator.symbol];
            let split = self.split(&declarator.written, &self.declared_name(symbol));
            let mut words = storage_words(symbol, declarator.is_extern, declaration.is_inline);
            words.extend(alignments(&declarator.attributes));
            // After an edit, declarators may no longer share their specifiers.
            let specifiers = Some((words.clone(), split.qualifiers, split.base));
            if specified == specifiers {
                self.out.write(",");
            } else {
                self.out.write(if specified.is_some() { "; " } else { "" });
                self.specifiers(&words, &split);
            }
            specified = specifiers;
            self.declarator(&split, &declarator.attributes);
            if let Some(initializer) = &declarator.initializer {
                self.out.write(" = ");
                self.expr(initializer, Precedence::Assignment);
            }
        }
        if specified.is_some() || self.tags.is_empty() {
            self.out.write(";");
        }
        while let Some(tag) = self.tags.first() {
            self.out.write(if self.out.line().ends_with(b";") { " " } else { "" });
            self.base(tag.ty);
            self.out.write(";");
        }
        self.tags = outer;
    }

    pub(super) fn function(&mut self, function: &'a Function) {
        let indentation = self.out.indentation();
        let symbol = &self.unit.symbols[function.symbol];
        let (result, variadic, prototype) = match self.unit.types.resolve(symbol.ty) {
            Type::Function { result, variadic, prototype, .. } => (*result, *variadic, *prototype),
            _ => (symbol.ty, false, true),
        };
        let declared: Vec<String> =
            function.parameters.iter().map(|it| self.on_one_line(|printer| printer.parameter(it))).collect();
        let list = if function.is_old_style {
            let names = function.parameters.iter().map(|it| self.unit.symbols[it.symbol].name.clone());
            parameter_list(names.collect(), false, false)
        } else {
            parameter_list(declared.clone(), variadic, prototype)
        };
        let split =
            self.split(&WrittenType::plain(result), &format!("{}({list})", self.declared_name(symbol)));
        let mut words = storage_words(symbol, function.is_extern, function.is_inline);
        words.extend(gnu_attributes(&function.attributes));
        self.tags = function.tags.iter().collect();
        self.specifiers(&words, &split);
        self.declarator(&split, &[]);
        if function.is_old_style {
            for parameter in &declared {
                self.out.new_line(&self.out.deeper(&indentation, 1));
                self.out.write(format!("{parameter};"));
            }
        }
        self.out.new_line(&indentation);
        self.stmt(&function.body);
    }

    fn parameter(&mut self, parameter: &'a Declarator) {
        let symbol = &self.unit.symbols[parameter.symbol];
        let mut split = self.split(&parameter.written, &symbol.name);
        if let Type::Qualified { qualifiers, .. } = &self.unit.types.table()[symbol.ty]
            && self.unit.types.is_array(parameter.written.ty)
        {
            split.declarator =
                split.declarator.replacen('[', &format!("[{} ", qualifiers.words().join(" ")), 1);
        }
        self.tags = parameter.written.tags.iter().collect();
        self.specifiers(&storage_words(symbol, false, false), &split);
        self.declarator(&split, &parameter.attributes);
    }

    /// The type in a cast, `sizeof` or compound literal, with its parentheses.
    pub(super) fn type_name(&mut self, written: &'a WrittenType) {
        let outer = std::mem::replace(&mut self.tags, written.tags.iter().collect());
        let split = self.split(written, "");
        self.out.write("(");
        self.specifiers(&[], &split);
        self.declarator(&split, &[]);
        self.out.write(")");
        self.tags = outer;
    }

    fn declared_name(&self, symbol: &Symbol) -> String {
        match self.unit.macro_names.get(&symbol.name) {
            Some(MacroKind::Function) if symbol.kind == SymbolKind::Function => format!("({})", symbol.name),
            _ => symbol.name.clone(),
        }
    }

    fn split(&self, written: &WrittenType, name: &str) -> Split {
        let mut lengths = written.lengths.iter();
        split(&self.unit.types, written.ty, name, &mut || {
            let Some(length) = lengths.next() else { return String::new() };
            Printer::new(self.unit, self.text, Default::default())
                .on_one_line(|printer| printer.expr(length, Precedence::Assignment))
        })
    }

    fn specifiers(&mut self, words: &[String], split: &Split) {
        for word in words.iter().map(String::as_str).chain(split.qualifiers.words()) {
            self.out.write(format!("{word} "));
        }
        self.base(split.base);
    }

    fn declarator(&mut self, split: &Split, attributes: &[String]) {
        let label =
            attributes.iter().filter_map(|text| Some(format!("__asm__({}", text.strip_prefix("asm(")?)));
        let declarator = Some(split.declarator.clone()).filter(|text| !text.is_empty());
        for word in declarator.into_iter().chain(label).chain(gnu_attributes(attributes)) {
            self.out.write(format!(" {word}"));
        }
    }

    /// A type specifier, which is the tag's definition if that is still to print.
    fn base(&mut self, base: TypeId) {
        let types = &self.unit.types;
        let tag = self.tags.iter().position(|tag| tag.ty == base).map(|index| self.tags.remove(index));
        let (tag, keyword, name) = match (tag.filter(|tag| tag.has_body), &types.table()[base]) {
            (Some(tag), Type::Enum { tag: name, .. }) => (tag, "enum", name),
            (Some(tag), Type::Record(record)) => {
                let record = &types.records[*record];
                (tag, if record.is_union { "union" } else { "struct" }, &record.tag)
            }
            _ => return self.out.write(base_name(types, base)),
        };
        self.out.write(keyword);
        for word in gnu_attributes(&tag.attributes).iter().chain(name) {
            self.out.write(format!(" {word}"));
        }
        let indentation = self.out.indentation();
        let inner = self.out.deeper(&indentation, 1);
        self.out.write(" {");
        match types.record(base) {
            Some(record) => self.fields(&record.fields, &inner),
            None => self.constants(tag, &inner),
        }
        self.out.new_line(&indentation);
        self.out.write("}");
    }

    fn fields(&mut self, fields: &[Field], indentation: &[u8]) {
        let mut previous = None;
        for field in fields {
            let mut split = self.split(&WrittenType::plain(field.ty), &field.name);
            split.declarator.extend(field.bit_width.map(|width| format!(" : {width}")));
            // A record with no tag can be named only once, so its fields share a declaration.
            let is_unnamed = self.unit.types.record(split.base).is_some_and(|record| record.tag.is_none());
            if is_unnamed && previous == Some((split.base, split.qualifiers)) && !field.name.is_empty() {
                self.out.write(",");
            } else {
                self.out.write(if previous.is_some() { ";" } else { "" });
                self.out.new_line(indentation);
                self.specifiers(&alignments(&field.attributes), &split);
            }
            previous = Some((split.base, split.qualifiers));
            self.declarator(&split, &field.attributes);
        }
        self.out.write(if previous.is_some() { ";" } else { "" });
    }

    fn constants(&mut self, tag: &Tag, indentation: &[u8]) {
        for (number, constant) in tag.constants.iter().map(|id| &self.unit.symbols[*id]).enumerate() {
            self.out.write(if number > 0 { "," } else { "" });
            self.out.new_line(indentation);
            self.out.write(&constant.name);
            if let SymbolKind::EnumConstant(value) = constant.kind {
                self.out.write(format!(" = {}", literals::integer(&self.unit.types, constant.ty, value)));
            }
        }
    }

    pub(super) fn items(&mut self, items: &[&'a Stmt]) {
        let indentation = self.out.indentation();
        for (number, item) in items.iter().enumerate() {
            if number > 0 {
                self.out.new_line(&indentation);
            }
            self.stmt(item);
            self.trailing_comment(item.origin);
        }
    }
}

fn storage_words(symbol: &Symbol, is_extern: bool, is_inline: bool) -> Vec<String> {
    let class = match symbol.kind {
        SymbolKind::Typedef => Some("typedef"),
        SymbolKind::Variable(Storage::Register) => Some("register"),
        SymbolKind::Variable(Storage::Automatic) | SymbolKind::EnumConstant(_) => None,
        SymbolKind::Variable(Storage::Static | Storage::Thread) | SymbolKind::Function => {
            if is_extern {
                Some("extern")
            } else {
                (symbol.linkage != Linkage::External).then_some("static")
            }
        }
    };
    let thread = (symbol.storage() == Some(Storage::Thread)).then_some("__thread");
    [class, thread, is_inline.then_some("__inline__")].into_iter().flatten().map(str::to_owned).collect()
}

fn alignments(attributes: &[String]) -> Vec<String> {
    attributes.iter().filter(|text| text.starts_with("_Alignas(")).cloned().collect()
}

fn gnu_attributes(attributes: &[String]) -> Option<String> {
    let is_gnu = |text: &&str| !text.starts_with("asm(") && !text.starts_with("_Alignas(");
    let list: Vec<&str> = attributes.iter().map(String::as_str).filter(is_gnu).collect();
    (!list.is_empty()).then(|| format!("__attribute__(({}))", list.join(", ")))
}
