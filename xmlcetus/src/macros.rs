//! What a macro's expansion may contain, judged from the definitions alone.

use crate::libclang;
use clang::{Entity, EntityKind};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

pub struct Macros<'tu> {
    definitions: HashMap<String, Vec<Entity<'tu>>>,
    bodies: HashMap<String, Rc<[Definition]>>,
    reached: HashMap<String, Rc<BTreeSet<String>>>,
}

pub struct Definition {
    pub takes_arguments: bool,
    pub body: Vec<String>,
}

impl<'tu> Macros<'tu> {
    pub fn new(top: &[Entity<'tu>]) -> Macros<'tu> {
        let mut definitions: HashMap<String, Vec<Entity>> = HashMap::new();
        for entity in top.iter().filter(|entity| entity.get_kind() == EntityKind::MacroDefinition) {
            definitions.entry(libclang::name(*entity)).or_default().push(*entity);
        }
        Macros { definitions, bodies: HashMap::new(), reached: HashMap::new() }
    }

    /// Every definition that the name has anywhere in the unit.
    pub fn definitions(&mut self, name: &str) -> Rc<[Definition]> {
        let Some(entities) = self.definitions.get(name) else { return Rc::new([]) };
        let read = || entities.iter().map(|entity| definition(*entity)).collect();
        self.bodies.entry(name.to_owned()).or_insert_with(read).clone()
    }

    /// The name, and the words of all macros that it may lead to. `assert` leads nowhere.
    pub fn reach(&mut self, name: &str) -> Rc<BTreeSet<String>> {
        if let Some(known) = self.reached.get(name) {
            return known.clone();
        }
        let mut words = BTreeSet::new();
        let mut pending = vec![name.to_owned()];
        while let Some(word) = pending.pop() {
            if word != "assert" && !words.contains(&word) {
                pending.extend(self.definitions(&word).iter().flat_map(|it| it.body.iter().cloned()));
                words.insert(word);
            }
        }
        self.reached.entry(name.to_owned()).or_insert(Rc::new(words)).clone()
    }

    /// Whether a `_Pragma` is certainly the first thing in the macro's expansion.
    pub fn starts_with_pragma(&mut self, name: &str) -> bool {
        const MAX_STEPS: usize = 16;
        let mut name = name.to_owned();
        for _ in 0..MAX_STEPS {
            match &*self.definitions(&name) {
                [Definition { body, .. }] if !body.is_empty() => name = body[0].clone(),
                _ => break,
            }
        }
        name == "_Pragma"
    }
}

fn definition(entity: Entity) -> Definition {
    let (tokens, takes_arguments) = libclang::definition_tokens(entity);
    let head = if takes_arguments { tokens.iter().position(|token| token == ")").unwrap_or(0) } else { 0 };
    Definition { takes_arguments, body: tokens.into_iter().skip(head + 1).collect() }
}
