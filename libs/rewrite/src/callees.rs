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
    pub fn change(self, program: &mut Program, change: impl Fn(&mut Stmt)) {
        let is_it = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Function(function) if function.symbol == self.symbol);
        fn visit(stmt: &mut Stmt, is_it: &dyn Fn(&Stmt) -> bool, change: &dyn Fn(&mut Stmt)) {
            if is_it(stmt) {
                return change(stmt);
            }
            if matches!(stmt.kind, StmtKind::Function(_)) {
                return;
            }
            for child in ctree::NodeMut::Stmt(stmt).children() {
                if let ctree::NodeMut::Stmt(inner) = child {
                    visit(inner, is_it, change);
                }
            }
        }
        program.units[self.unit].items.iter_mut().for_each(|item| visit(item, &is_it, &change));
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
