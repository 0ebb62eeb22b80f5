//! A file's `static` stand-ins for OpenMP's functions, as in `#ifndef _OPENMP`.

use super::TEMPLATES;
use ctree::{Linkage, Names, Unit};

/// gcc shares out a static schedule by calling these. If the file has its own, the assembler binds the calls
/// to those, and every thread runs all of the iterations.
const CALLED_BY_GCC: [&str; 2] = ["omp_get_thread_num", "omp_get_num_threads"];

/// For a unit that gets a directive.
pub fn move_aside(unit: &mut Unit) {
    let mut renamings = Vec::new();
    for (_, symbol) in unit.symbols.iter() {
        if symbol.linkage == Linkage::Internal && CALLED_BY_GCC.contains(&symbol.name.as_str()) {
            let own = Names::new(unit).fresh(&symbol.name);
            renamings
                .push(TEMPLATES.stmt("hide_stub", &[("name", (&symbol.name).into()), ("own", own.into())]));
        }
    }
    unit.prelude.append(&mut renamings);
}
