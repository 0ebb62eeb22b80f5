//! Turns the program tree back into C, splicing what changed into the user's text.

mod cli;
mod folder;

pub use cli::main;
pub use folder::{Layout, write_folder};

use anyhow::{Result, bail};
use ctree::print::{FilePrinter, Text};
use ctree::{FileId, Node, Position, Program, Region, Stmt, Unit, fingerprint};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// The new text of a main file or of one of the project's headers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RenderedFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub changed: bool,
}

/// Every file of the program once, in the order in which the units first name them.
pub fn render(program: &Program) -> Result<Vec<RenderedFile>> {
    render_with(program, Text::Keep)
}

/// The files that their units change in different ways.
pub fn disputed_files(program: &Program) -> BTreeSet<String> {
    let mut texts = BTreeMap::<&String, BTreeSet<Option<Vec<u8>>>>::new();
    for unit in &program.units {
        for (id, file) in
            unit.files.iter().filter(|(id, file)| *id != Unit::MAIN_FILE || program.readers(&file.path) > 1)
        {
            texts.entry(&file.path).or_default().insert(render_file(unit, id, Text::Keep).ok());
        }
    }
    texts.into_iter().filter(|(_, texts)| texts.len() > 1).map(|(path, _)| path.clone()).collect()
}

fn render_with(program: &Program, text: Text) -> Result<Vec<RenderedFile>> {
    let mut files: Vec<(RenderedFile, &Unit)> = Vec::new();
    for unit in &program.units {
        for (id, source) in unit.files.iter() {
            let bytes = render_file(unit, id, text)?;
            let file =
                RenderedFile { path: PathBuf::from(&source.path), changed: bytes != source.text(), bytes };
            match files.iter_mut().find(|(earlier, _)| earlier.path == file.path) {
                None => files.push((file, unit)),
                Some((earlier, _)) if earlier.bytes == file.bytes => {}
                // Units that configure a header differently see different trees in it.
                Some((earlier, _)) if text == Text::Reprint => {
                    earlier.bytes = render_file(unit, id, Text::Keep)?;
                    earlier.changed = earlier.bytes != source.text();
                }
                Some((_, first)) => bail!(
                    "{} and {} both include {} and need different changes in it; change it alike in both, or in neither",
                    first.path(),
                    unit.path(),
                    source.path
                ),
            }
        }
    }
    Ok(files.into_iter().map(|(file, _)| file).collect())
}

fn render_file(unit: &Unit, file: FileId, text: Text) -> Result<Vec<u8>> {
    let mut printer = FilePrinter::new(unit, file, text);
    if file == Unit::MAIN_FILE {
        printer.insert(&unit.prelude.iter().collect::<Vec<_>>());
        if unit.items.iter().all(|item| item.origin.position().is_none()) {
            printer.append(&unit.items.iter().collect::<Vec<_>>());
            return Ok(printer.finish());
        }
    }
    for (region, items) in unit.files[file].regions.iter().zip(unit.items_by_region(file)) {
        let is_changed = is_changed(unit, region, &items);
        if region.is_fixed && is_changed {
            let place = unit.place(Position { file, offset: region.range.start });
            bail!(
                "{place}: this text is included several times or continues in another file, so it cannot be changed"
            );
        }
        if is_changed || text == Text::Reprint && !region.is_fixed {
            printer.replace(region, &items);
        }
    }
    Ok(printer.finish())
}

fn is_changed(unit: &Unit, region: &Region, items: &[&Stmt]) -> bool {
    let holds_change = |item: &&Stmt| {
        let mut found = false;
        Node::Stmt(item).walk_while(&mut |node| {
            let has_span = node.origin().span().is_some();
            found |= has_span && !fingerprint::is_untouched(unit, node);
            !has_span
        });
        found
    };
    fingerprint::of_items(unit, items) != region.fingerprint || items.iter().any(holds_change)
}
