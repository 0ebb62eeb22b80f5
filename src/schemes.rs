//! Schemes as input. They become one C file, whose lines are marked with the schemes' own.

use crate::inputs::read_document;
use anyhow::Result;
use ids::{Program, Settings, Target};
use std::path::{Path, PathBuf};

pub struct Schemes {
    /// What the document calls the C. No such file is written.
    pub name: PathBuf,
    /// The schemes and their files of operators.
    pub files: Vec<PathBuf>,
    pub flags: Vec<String>,
    folder: tempfile::TempDir,
}

pub fn is_scheme(file: &Path) -> bool {
    file.extension().is_some_and(|it| it.eq_ignore_ascii_case("saa"))
}

impl Schemes {
    /// `files` are at least one.
    pub fn generate(files: &[PathBuf]) -> Result<Schemes> {
        let program = Program::read(files, &[])?;
        let generated = program.generate(&Settings { marks_lines: true, ..Settings::new(Target::C) })?;
        let name = files[0].with_extension("saa.c");
        let folder = toolchain::scratch_folder()?;
        let schemes = Schemes { name, files: program.files, flags: generated.flags, folder };
        stage::write_whole(&schemes.c_file(), generated.text.as_bytes())?;
        Ok(schemes)
    }

    pub fn c_file(&self) -> PathBuf {
        self.folder.path().join("scheme.c")
    }

    /// Takes the temporary folder's name out of a document whose first unit is the C.
    pub fn rename_in(&self, document: &Path) -> Result<()> {
        let mut program = read_document(document)?;
        if let Some(unit) = program.units.first_mut() {
            unit.files[ctree::Unit::MAIN_FILE].path = self.name.display().to_string();
        }
        stage::write_whole(document, &ctree::xml::write(&program))
    }
}
