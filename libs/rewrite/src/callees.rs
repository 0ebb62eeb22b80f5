//! Finds and changes the functions that a site calls, where its plan needs something of them.

use crate::restrictions::{check_compiler, check_position};
use ctree::facts::StaticName;
use ctree::{Function, Hindrance, Position, Program, Refusal, Stmt, StmtKind, SymbolId, Unit};

/// One unit's view of a function's text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Copy {
    pub unit: usize,
    pub symbol: SymbolId,
}

impl Copy {
    pub fn function(self, program: &Program) -> Option<&Function> {
        program.units[self.unit].functions().into_iter().find(|it| it.symbol == self.symbol)
    }

    pub fn position(self, program: &Program) -> Option<Position> {
        self.function(program)?.body.origin.position()
    }

    /// `change` gets the whole definition.
    pub fn change(self, program: &mut Program, mut change: impl FnMut(&mut Stmt)) {
        change_in(&mut program.units[self.unit].items, self.symbol, &mut change);
    }
}

/// Changes the definition of a function among a unit's items, whatever stands around it.
pub fn change_in(items: &mut [Stmt], symbol: SymbolId, change: &mut dyn FnMut(&mut Stmt)) {
    for item in items {
        match &item.kind {
            StmtKind::Function(function) if function.symbol == symbol => change(item),
            StmtKind::Function(_) => {}
            _ => {
                for child in ctree::NodeMut::Stmt(item).children() {
                    if let ctree::NodeMut::Stmt(inner) = child {
                        change_in(std::slice::from_mut(inner), symbol, change);
                    }
                }
            }
        }
    }
}

/// The function in each unit that reads its text, if that may change.
pub fn copies(program: &Program, name: StaticName) -> Result<Vec<Copy>, Refusal> {
    let unfit = || Hindrance::FixedText.because("a function that it calls would have to change, and cannot");
    let own = Copy { unit: name.unit as usize, symbol: SymbolId(name.index as u32) };
    let unit = program.units.get(own.unit).ok_or_else(unfit)?;
    let place = unit.place(own.position(program).ok_or_else(unfit)?);
    let mut copies = Vec::new();
    for (index, other) in program.units.iter().enumerate() {
        let is_same = |it: &&Function| {
            other.symbols[it.symbol].name == unit.symbols[own.symbol].name
                && other.place_of(it.body.origin) == place
        };
        let Some(function) = other.functions().into_iter().find(is_same) else { continue };
        check_text(other, function).map_err(|refusal| Refusal {
            reason: format!("`{}` would have to change, but {refusal}", unit.symbols[own.symbol].name),
            ..refusal
        })?;
        copies.push(Copy { unit: index, symbol: function.symbol });
    }
    if copies.len() == program.readers(&place.path) { Ok(copies) } else { Err(unfit()) }
}

fn check_text(unit: &Unit, function: &Function) -> Result<(), Refusal> {
    check_compiler(unit)?;
    let Some(span) = function.body.origin.span() else {
        return Err(Hindrance::FixedText.because("a macro defines it"));
    };
    check_position(unit, Position { file: span.file, offset: span.start })
}
