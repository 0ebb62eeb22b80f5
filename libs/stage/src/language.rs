//! Tells the user that a file is not C, before a parser says so in its own way.

use anyhow::{Result, bail};
use std::path::Path;

const LANGUAGES: [(&str, &[&str]); 2] = [
    ("C++", &["cc", "cp", "cpp", "cxx", "c++", "C", "CPP", "ii", "hh", "hpp", "hxx", "h++"]),
    (
        "Fortran",
        &[
            "f", "for", "ftn", "f77", "f90", "f95", "f03", "f08", "F", "FOR", "F77", "F90", "F95", "F03",
            "F08",
        ],
    ),
];

/// Goes by the file's extension, as a compiler does.
pub fn refuse_other_language(path: &Path) -> Result<()> {
    let extension = path.extension().and_then(|it| it.to_str()).unwrap_or_default();
    match LANGUAGES.iter().find(|(_, extensions)| extensions.contains(&extension)) {
        Some((language, _)) => bail!("{} is {language}, and BFCA reads only C", path.display()),
        None => Ok(()),
    }
}
