//! The streams of a loop whose head reads ahead. They are compared on entry, since what the tail writes must not be
//! what the head reads.

use super::effects::Class;
use super::head::Head;
use super::iteration::{Action, Deed, Iteration};
use crate::dependence::context::Context;
use crate::dependence::express::Expresser;
use crate::dependence::guard::Guard;
use crate::symbolic::Event;
use ctree::facts::EffectKind;
use ctree::staging::Stream;
use ctree::syntax::direct_callee;
use ctree::{Expr, ExprKind, Node};

/// How a function is told its stream.
#[derive(Clone, Copy, PartialEq)]
enum Handle {
    /// `stdin` or `stdout`.
    Standard,
    File(usize),
    Descriptor(usize),
    StandardError,
    /// One of zlib's, which does not tell its descriptor.
    Compressed,
    /// It opens, closes or moves in a stream.
    Other,
}

fn handle_of(name: &str) -> Option<(Handle, bool)> {
    Some(match name.strip_suffix("_unlocked").unwrap_or(name) {
        "scanf" | "getchar" => (Handle::Standard, true),
        "fscanf" | "getc" | "fgetc" | "feof" => (Handle::File(0), true),
        "ungetc" => (Handle::File(1), true),
        "fgets" | "getline" => (Handle::File(2), true),
        "fread" | "getdelim" => (Handle::File(3), true),
        "read" => (Handle::Descriptor(0), true),
        "printf" | "vprintf" | "puts" | "putchar" => (Handle::Standard, false),
        "fprintf" | "vfprintf" | "fflush" | "ferror" => (Handle::File(0), false),
        "fputs" | "putc" | "fputc" => (Handle::File(1), false),
        "fwrite" => (Handle::File(3), false),
        "write" | "dprintf" => (Handle::Descriptor(0), false),
        "perror" => (Handle::StandardError, false),
        "fopen" | "fclose" | "fseek" | "ftell" | "rewind" | "open" | "close" | "lseek" | "remove"
        | "unlink" | "gzopen" | "gzopen64" | "gzdopen" | "gzrewind" | "gzclose" => (Handle::Other, false),
        "gzread" | "gzgets" | "gzgetc" | "gzungetc" | "gzeof" => (Handle::Compressed, true),
        "gzwrite" | "gzputs" | "gzputc" | "gzprintf" | "gzflush" => (Handle::Compressed, false),
        _ => return None,
    })
}

pub fn is_standard(name: &str) -> bool {
    handle_of(name).is_some()
}

pub fn reads(name: &str) -> bool {
    handle_of(name).is_some_and(|it| it.1)
}

#[derive(Default)]
pub struct Streams {
    pub streams: Vec<Stream>,
    pub needs_file: bool,
    pub rewinds: bool,
}

/// `None` if reading ahead could be seen.
pub fn find(cx: &mut Context, guard: &mut Guard, iteration: &Iteration, head: &Head) -> Option<Streams> {
    let is_read_ahead = |at: &usize| head.has(*at) && iteration.actions[*at].class() == Some(Class::Input);
    let reads = Vec::from_iter(iteration.numbers().filter(is_read_ahead).map(|at| &iteration.actions[at]));
    let mut found = Streams::default();
    if reads.is_empty() {
        return Some(found);
    }
    found.rewinds = head.speculates;
    for (at, action) in iteration.actions.iter().enumerate() {
        let Deed::Effect(event, class) = action.deed else { continue };
        let name = event.side_effect.name;
        // Only `exit` tells the system how much of a stream was read, and not for zlib's.
        found.rewinds |= name == "exit" && !head.has(at) && !reads.iter().all(is_compressed);
        if event.side_effect.kind != EffectKind::Io || !is_standard(name) {
            continue;
        }
        let stream = stream_of(cx, guard, event)?;
        // Whoever writes the input may be waiting for a prompt.
        let prompts = |read: &&Action| read.position.is_some() && action.may_precede(read);
        found.needs_file |= class == Class::Output && !head.has(at) && reads.iter().any(prompts);
        if !found.streams.contains(&stream) {
            found.streams.push(stream);
        }
    }
    found.needs_file |= found.rewinds;
    let inputs = Vec::from_iter(found.streams.iter().filter(|it| it.is_input));
    let can_rewind = matches!(inputs[..], [only] if !only.is_descriptor) && !is_called(cx, "ungetc");
    let can_be_examined = !found.needs_file || !inputs.iter().any(|it| it.is_hidden);
    (can_be_examined && (!found.rewinds || can_rewind)).then_some(found)
}

fn is_compressed(read: &&Action) -> bool {
    matches!(read.deed, Deed::Effect(event, _) if handle_of(event.side_effect.name) == Some((Handle::Compressed, true)))
}

/// Whether the loop's input or output may be memory that the program also reaches by pointers.
pub fn may_be_memory(cx: &Context) -> bool {
    let is_console = |event: &Event| {
        let Some(ExprKind::Call { arguments, .. }) = event.side_effect.location.expr.map(|it| &it.kind)
        else {
            return false;
        };
        let unit = &cx.whole.program.units[event.side_effect.location.unit];
        let name = |at: usize| arguments.get(at)?.bare().as_name().map(|it| unit.symbols[it].name.as_str());
        match handle_of(event.side_effect.name) {
            Some((Handle::Standard | Handle::StandardError, _)) | None => true,
            Some((Handle::File(at), _)) => matches!(name(at), Some("stdin" | "stdout" | "stderr")),
            Some(_) => false,
        }
    };
    let mut events = cx.trace.events.iter().filter(|it| it.side_effect.kind == EffectKind::Io).peekable();
    let uses = |names: &[&str]| names.iter().any(|it| is_called(cx, it));
    events.peek().is_some()
        && (uses(&["gzopen", "gzopen64", "gzdopen"]) && looks_into_compressed_file(cx)
            || uses(&["fmemopen", "open_memstream", "open_wmemstream", "fopencookie"])
            || uses(&["mmap", "mmap64"]) && !events.all(is_console))
}

/// zlib's header shows some of a file's members, for the sake of its macro `gzgetc`.
fn looks_into_compressed_file(cx: &Context) -> bool {
    let mut found = false;
    for (unit, item) in
        cx.whole.program.units.iter().flat_map(|unit| unit.items.iter().map(move |it| (unit, it)))
    {
        let is_file = |ty| unit.types.record(ty).is_some_and(|it| it.tag.as_deref() == Some("gzFile_s"));
        let reads_next = |call: &Expr| {
            matches!(&call.bare().kind, ExprKind::Call { callee, .. }
                if direct_callee(unit, callee).is_some_and(|it| unit.symbols[it].name == "gzgetc"))
        };
        Node::Stmt(item).walk_while(&mut |node| {
            let Node::Expr(expr) = node else { return true };
            found |= is_file(expr.ty)
                || matches!(&expr.kind, ExprKind::Member { base, .. } if unit.types.pointee(base.ty).is_some_and(is_file));
            !matches!(&expr.kind, ExprKind::Conditional { otherwise, .. } if reads_next(otherwise))
        });
    }
    found
}

/// Anywhere in the program.
pub fn is_called(cx: &Context, name: &str) -> bool {
    cx.whole.program.units.iter().any(|unit| unit.symbols.iter().any(|(_, it)| it.name == name))
}

fn stream_of(cx: &mut Context, guard: &mut Guard, event: &Event) -> Option<Stream> {
    let (handle, is_input) = handle_of(event.side_effect.name)?;
    let standard = Stream { handle: None, is_descriptor: false, is_hidden: false, is_input };
    let at = match handle {
        Handle::Standard => return Some(standard),
        Handle::Compressed => return Some(Stream { is_hidden: true, ..standard }),
        Handle::StandardError => {
            return Some(Stream { handle: Some(ctree::build::word(2)), is_descriptor: true, ..standard });
        }
        Handle::File(at) | Handle::Descriptor(at) => at,
        Handle::Other => return None,
    };
    let value = cx.trace.scenes[event.moment.scene?]
        .arguments
        .get(at)?
        .as_ref()
        .filter(|it| cx.terms.scope(it).is_none())?;
    guard.require_loads(cx, value.atoms())?;
    let is_descriptor = handle == Handle::Descriptor(at);
    let expresser = Expresser::on_entry(cx);
    let handle = if is_descriptor {
        expresser.express(value)?
    } else {
        expresser.express_pointer(value.as_atom()?)?
    };
    Some(Stream { handle: Some(handle), is_descriptor, ..standard })
}
