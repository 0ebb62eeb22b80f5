//! The constructs that are valid at a place. Each is tried there, and offered only if the scheme stays valid.

use super::outline::{self, Place, Spot};
use crate::check::{Checked, check};
use crate::operators::{Database, Hole};
use crate::tree::Item;
use crate::types::Type;

pub struct Offer {
    pub label: String,
    /// To be edited before it is added.
    pub text: String,
}

/// Each label, and the texts to try for it. `$new` is a fresh name, and `$number` a variable's.
const STATEMENTS: [(&str, &[&str]); 17] = [
    ("Declaration", &["DECLARE $new: int"]),
    ("Array", &["DECLARE $new: double[10]"]),
    ("Constant", &["CONSTANT $new = 10"]),
    ("Assignment", &["$number := 0"]),
    ("IF", &["IF $number > 0 THEN END IF", "IF TRUE THEN END IF"]),
    ("FOR", &["FOR ($counter FROM 0 TO 10) LOOP END OF LOOP"]),
    ("WHILE", &["WHILE $number > 0 LOOP END OF LOOP", "WHILE FALSE LOOP END OF LOOP"]),
    ("REPEAT", &["REPEAT UNTIL TRUE END OF LOOP"]),
    ("PARALLEL over a range", &["PARALLEL ($counter = 0, ..., 3) ()"]),
    ("PARALLEL branches", &["PARALLEL () ()"]),
    ("WAIT", &["WAIT $number > 0"]),
    ("Block", &["BEGIN END"]),
    ("RETURN", &["RETURN", "RETURN 0"]),
    ("BREAK", &["BREAK"]),
    ("CONTINUE", &["CONTINUE"]),
    ("Comment", &["// remark"]),
    ("Text", &["DECLARE $new: text := \"hello\""]),
];
const ITEMS: [(&str, &[&str]); 5] = [
    ("Scheme", &["\"$new\" ===="]),
    ("Scheme with a result", &["\"$new(x: double)\" RETURNS double ===="]),
    ("Global variable", &["DECLARE $new: int"]),
    ("Constant", &["CONSTANT $new = 10"]),
    ("Comment", &["// remark"]),
];

struct Scope<'a> {
    checked: &'a Checked,
    names: Vec<String>,
}

impl Scope<'_> {
    fn with(&self, test: impl Fn(&Type) -> bool) -> Option<String> {
        let fits = |name: &&String| {
            self.checked
                .variables
                .iter()
                .any(|it| it.name == **name && test(&it.ty) && it.storage != crate::tree::Storage::Constant)
        };
        self.names.iter().find(fits).cloned()
    }

    fn fresh(&self, stems: &[&str]) -> String {
        let is_free = |name: &String| {
            !self.names.contains(name) && self.checked.routines.iter().all(|it| it.heading.words() != [name])
        };
        let numbered = (2..).map(|number| format!("{}{number}", stems[0]));
        stems.iter().map(|it| it.to_string()).chain(numbered).find(is_free).unwrap_or_default()
    }

    fn value(&self, ty: &Type) -> String {
        match ty {
            Type::Text => "\"text\"".to_owned(),
            Type::Number(_) => "1".to_owned(),
            Type::Array(..) => self
                .with(|it| it.shape().0 == ty.shape().0 && it.shape().1.len() == ty.shape().1.len())
                .unwrap_or_default(),
            Type::Named(name) => {
                let list = Type::Named(format!("{name}s"));
                self.with(|it| it == ty)
                    .or_else(|| Some(self.with(|it| *it == list)? + "[0]"))
                    .unwrap_or_default()
            }
            _ => "NULL".to_owned(),
        }
    }

    fn filling(&self, name: &str, hole: &Hole) -> String {
        match hole {
            Hole::Number | Hole::Integer | Hole::Sizes | Hole::Any => "1".to_owned(),
            Hole::Value => self.with(Type::is_number).unwrap_or("\"text\"".to_owned()),
            Hole::Variable | Hole::LikeFirst => self.with(Type::is_number).unwrap_or_default(),
            Hole::Array | Hole::Vector => self.with(Type::is_array).unwrap_or_default(),
            Hole::New(_) => self.fresh(&[name]),
            Hole::Kernel | Hole::NewKernel | Hole::KernelCall => {
                let kernel = (0..self.checked.routines.len()).find(|it| self.checked.needs_device(*it));
                kernel.map_or("krnl", |it| self.checked.routines[it].heading.words()[0]).to_owned()
            }
            Hole::Typed(ty) => self.value(ty),
        }
    }
}

pub fn offers(items: &[Item], database: &Database, place: &Place) -> Vec<Offer> {
    let Ok(checked) = check(items, database) else { return Vec::new() };
    let scope = Scope { checked: &checked, names: outline::names_before(items, place) };
    let number = scope.with(Type::is_number).unwrap_or_default();
    let counter = scope.fresh(&["i", "j", "k"]);
    let new = scope.fresh(&["a", "b", "c"]);
    let filled =
        |text: &&str| text.replace("$new", &new).replace("$number", &number).replace("$counter", &counter);
    let constructs = if place.spot == Spot::Item { &ITEMS[..] } else { &STATEMENTS[..] };
    let mut candidates: Vec<(String, Vec<String>)> = constructs
        .iter()
        .map(|(label, texts)| (label.to_string(), texts.iter().map(filled).collect()))
        .collect();
    let uses = |text: String| {
        vec![format!("\"{text}\""), format!("WAIT '{text}'"), format!("{number} := \"{text}\"")]
    };
    if place.spot != Spot::Item {
        for routine in &checked.routines {
            let mut types = routine.parameters.iter().map(|id| &checked.variables[*id].ty);
            let text =
                routine.heading.text(&mut |_| types.next().map(|ty| scope.value(ty)).unwrap_or_default());
            candidates.push((format!("\"{}\"", routine.heading.text(&mut |it| it.name.clone())), uses(text)));
        }
        for operator in &database.operators {
            let mut holes = operator.holes.iter();
            let text = operator.phrase.text(&mut |_| {
                holes.next().map(|(name, hole, _)| scope.filling(name, hole)).unwrap_or_default()
            });
            candidates.push((format!("\"{}\"", operator.text()), uses(text)));
        }
    }
    let is_valid = |text: &String| {
        let mut trial = items.to_vec();
        outline::insert(&mut trial, place, text).is_ok() && check(&trial, database).is_ok()
    };
    candidates
        .into_iter()
        .filter_map(|(label, texts)| Some(Offer { label, text: texts.into_iter().find(is_valid)? }))
        .collect()
}
