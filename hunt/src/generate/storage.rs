//! The same loops, over variables that live elsewhere: in globals, in each thread, or behind a call.

use super::frame::Support;
use super::{Generator, is_own_name, pieces};
use std::collections::BTreeMap;

/// Where a program's variables live.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Storage {
    /// In parameters, plain locals and static globals.
    #[default]
    Plain,
    Mixed,
}

/// `AT` names `pitch`, and the types of the others name a parameter.
const FIXED_PARAMETERS: [&str; 3] = ["pitch", "v", "w"];

impl Generator {
    pub(super) fn mix_storage(&mut self, supports: &mut [(&str, Support)]) {
        let has_total = supports.iter().any(|it| it.0 == "@total");
        // Several names may need one global, which must be declared alike for each.
        let mut declared = BTreeMap::new();
        for (name, support) in supports {
            let mut declare = |line: &str| {
                declared.entry(line.to_owned()).or_insert_with(|| self.global(line) + "\n").clone()
            };
            support.global = String::from_iter(support.global.lines().map(&mut declare));
            let is_movable = !FIXED_PARAMETERS.contains(name) && !support.parameter.contains("restrict");
            if *name == "one" && has_total && is_movable && self.tape.chance(50) {
                support.argument = format!("input % 3 ? &@total : {}", support.argument);
            }
            if !support.parameter.is_empty() && is_movable && self.tape.chance(30) {
                self.move_parameter(name, support);
            }
            if !support.local.is_empty() && self.tape.chance(30) {
                support.local = self.stored_local(name, &support.local);
            }
        }
    }

    /// `line` declares one static variable.
    fn global(&mut self, line: &str) -> String {
        let Some(plain) = line.strip_prefix("static ") else { return line.to_owned() };
        let name = pieces(line).filter(is_own_name).last().unwrap_or_default();
        match self.tape.weighted(&[5, 1, 2, 1, 1]) {
            0 => line.to_owned(),
            1 => plain.to_owned(),
            2 => format!("static _Thread_local {plain}"),
            3 => format!("__thread {plain}"),
            _ => format!("{line}\n#pragma omp threadprivate({name})"),
        }
    }

    fn move_parameter(&mut self, name: &str, support: &mut Support) {
        let moved = format!("@the_{name}");
        let parameter = std::mem::take(&mut support.parameter);
        let is_pointer = parameter.contains('*');
        let qualifier = if !is_pointer && self.tape.chance(15) { "volatile " } else { "" };
        support.global += &self.global(&format!("static {qualifier}{};", renamed(&parameter, name, &moved)));
        support.before += &format!("\n{moved} = {};", std::mem::take(&mut support.argument));
        let mention = match self.tape.weighted(&[4, 1, 1]) {
            0 => moved,
            1 => {
                let head = renamed(&parameter, name, &format!("@read_{name}(void)"));
                support.global += &format!("\nstatic {head} {{ return {moved}; }}");
                format!("@read_{name}()")
            }
            _ => {
                support.local = format!("__typeof__({moved}) *{name}_place = &{moved};");
                format!("(*{name}_place)")
            }
        };
        self.body = renamed(&self.body, name, &mention);
    }

    fn stored_local(&mut self, name: &str, local: &str) -> String {
        let Some((declaration, value)) = local.split_once(" = ").filter(|it| it.0.ends_with(name)) else {
            return format!("{}{local}", if name == "scratch" { "static " } else { "" });
        };
        match self.tape.pick(&["static", "static _Thread_local", "volatile", "register"]) {
            // A list can only initialize, and an element of a `register` variable has no address.
            class if value.starts_with('{') => format!("{} {local}", class.replace("register", "auto")),
            class => format!("{class} {declaration}; {name} = {value}"),
        }
    }
}

pub(super) fn renamed(text: &str, name: &str, new: &str) -> String {
    let mut previous = "";
    String::from_iter(pieces(text).map(|piece| {
        let is_escaped = std::mem::replace(&mut previous, piece).ends_with('\\');
        if piece == name && !is_escaped { new } else { piece }
    }))
}
