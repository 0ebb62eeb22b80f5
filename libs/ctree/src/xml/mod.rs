//! The program document. `schema/program.xsd` describes it.
//!
//! Reading verifies as it goes, so a [`Program`] that was read can be indexed and walked without panics.

mod depth;
mod digest;
mod element;
mod escape;
mod facts;
mod fields;
mod input;
mod loops;
mod read_nodes;
mod read_unit;
mod recursions;
mod write_nodes;
mod write_unit;

use crate::{LeftOut, Program, Proofs, RunProfile};
use element::{Element, Output};
use input::{Fault, Input};
use std::fmt;

/// The format's version. A document with a higher one is refused.
pub const VERSION: u32 = 1;

/// Why a document was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub name: String,
    pub line: u32,
    pub column: u32,
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}:{}: {}", self.name, self.line, self.column, self.message)
    }
}

impl std::error::Error for Error {}

/// Parses and verifies a document. `name` is for messages.
pub fn read(name: &str, bytes: &[u8]) -> Result<Program, Error> {
    let error = |line, column, message| Error { name: name.to_owned(), line, column, message };
    let error_at = |text: &[u8], Fault { offset, message }| {
        let line = text[..offset].iter().filter(|&&byte| byte == b'\n').count() + 1;
        let column = text[..offset].iter().rev().take_while(|&&byte| byte != b'\n').count() + 1;
        error(line as u32, column as u32, message)
    };
    let bytes = bytes.strip_prefix(crate::lex::BYTE_ORDER_MARK).unwrap_or(bytes);
    let text = text_of(bytes).map_err(|fault| error_at(bytes, fault))?;
    depth::check(text).map_err(|fault| error_at(bytes, fault))?;
    let document = roxmltree::Document::parse(text).map_err(|cause| match cause {
        roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream => {
            error_at(bytes, Fault { offset: bytes.len(), message: "the document is cut short".to_owned() })
        }
        roxmltree::Error::DtdDetected => error(1, 1, "not a BFCA document: it has a DOCTYPE".to_owned()),
        _ => {
            let reason = cause.to_string().replace(&format!(" at {}", cause.pos()), "");
            error(cause.pos().row, cause.pos().col, format!("malformed XML: {reason}"))
        }
    })?;
    read_program(Input::new(document.root_element())).map_err(|fault| error_at(bytes, fault))
}

fn text_of(bytes: &[u8]) -> Result<&str, Fault> {
    let fault = |offset, message: &str| Fault { offset, message: message.to_owned() };
    match bytes.trim_ascii_start() {
        [] => Err(fault(0, "empty input: expected a program document from xmlcetus")),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [b'<', 0, ..] | [0, b'<', ..] => {
            Err(fault(0, "the document is in UTF-16; save it as UTF-8"))
        }
        [b'<', ..] => std::str::from_utf8(bytes)
            .map_err(|cause| fault(cause.valid_up_to(), "the document is not valid UTF-8; save it as UTF-8")),
        _ => Err(fault(0, "not XML: expected a program document; to make one from C, run xmlcetus")),
    }
}

fn read_program(root: Input) -> Result<Program, Fault> {
    if root.name() != "Program" || !root.has("version") {
        let found = root.name();
        return Err(
            root.fault(format!("not a BFCA document: it starts with <{found}>, not <Program version=\"1\">"))
        );
    }
    match root.get::<u32>("version")? {
        VERSION => {}
        0 => return Err(root.fault("there is no version 0 of the document")),
        newer => {
            return Err(root.fault(format!(
                "the document has version {newer}, and this BFCA reads only version {VERSION}; use a newer BFCA"
            )));
        }
    }
    let mut program = Program::default();
    let mut loop_ids = Default::default();
    for child in root.children()? {
        match child.name() {
            "Run" => program.profile = Some(read_run(child)?),
            "LeftOut" => {
                program.left_out.push(LeftOut { path: child.get("path")?, message: child.get("message")? })
            }
            "Unit" => program.units.push(read_unit::unit(child, &mut loop_ids)?),
            _ => return Err(child.unexpected()),
        }
    }
    if program.units.is_empty() {
        return Err(root.fault("the program has no <Unit>"));
    }
    if program.has_facts() {
        let stored = root.optional::<String>("digest")?.map(|text| u64::from_str_radix(&text, 16));
        program
            .check_proofs(stored.transpose().map_err(|reason| root.bad("digest", reason))?, digest(&program));
    }
    Ok(program)
}

fn digest(program: &Program) -> u64 {
    Output::digest_of(|out| write_units(out, program))
}

fn write_units(out: &mut Output, program: &Program) {
    for unit in &program.units {
        write_unit::unit(out, unit);
    }
}

fn read_run(run: Input) -> Result<RunProfile, Fault> {
    Ok(RunProfile {
        nanoseconds: run.get("absTime")?,
        arguments: run.all("Argument").map(|argument| argument.get("value")).collect::<Result<_, _>>()?,
        traced_dependences: run.flag("tracedDependences")?,
        outside: run
            .all("Outside")
            .map(|it| Ok((it.get("function")?, it.get("absTime")?)))
            .collect::<Result<_, Fault>>()?,
    })
}

/// The same program always gives the same bytes.
pub fn write(program: &Program) -> Vec<u8> {
    let mut out = Output::new();
    let mut root = Element::new("Program").with("version", VERSION);
    let (units, digest) =
        Output::part(likely_size(program), program.has_facts(), |out| write_units(out, program));
    if let Some(digest) = digest.filter(|it| program.proofs != Proofs::Unsealed(*it)) {
        root = root.with("digest", format_args!("{digest:016x}"));
    }
    out.inside(root, |out| {
        if let Some(run) = &program.profile {
            let arguments = run.arguments.iter().map(|value| Element::new("Argument").with("value", value));
            let outside = run
                .outside
                .iter()
                .map(|(name, time)| Element::new("Outside").with("function", name).with("absTime", time));
            let element = Element::new("Run").with("absTime", run.nanoseconds);
            out.add(
                element.flag("tracedDependences", run.traced_dependences).children(arguments.chain(outside)),
            );
        }
        for LeftOut { path, message } in &program.left_out {
            out.add(Element::new("LeftOut").with("path", path).with("message", message));
        }
        out.append(&units);
    });
    out.finish()
}

/// The tree is about ten times the text.
pub fn likely_size(program: &Program) -> usize {
    let files = program.units.iter().flat_map(|unit| unit.files.iter());
    10 * files.map(|(_, file)| file.text().len()).sum::<usize>()
}
