//! The tests on entry that let a head read ahead.

use super::STAGES;
use ctree::staging::{Staging, Stream};
use ctree::{Expr, Fill};

pub fn tests(staging: &Staging) -> Vec<Expr> {
    let mut tests = Vec::from_iter(staging.has_hidden_stream().then(|| STAGES.untyped("all_differ", &[])));
    let known = || staging.streams.iter().filter(|it| !it.is_hidden);
    for input in known().filter(|it| it.is_input) {
        let own = ("input", Fill::from(descriptor(input)));
        tests.push(
            STAGES.untyped(
                "can_read",
                &[own.clone(), ("needs_file", Fill::number(u8::from(staging.needs_file)))],
            ),
        );
        let outputs = known().filter(|it| !it.is_input);
        tests.extend(
            outputs.map(|it| STAGES.untyped("differ", &[own.clone(), ("output", descriptor(it).into())])),
        );
    }
    tests
}

/// The stream that is put back after an exit.
pub fn rewound(staging: &Staging) -> Option<Expr> {
    staging.streams.iter().find(|it| it.is_input && staging.rewinds).map(handle)
}

fn handle(stream: &Stream) -> Expr {
    let standard = || {
        STAGES
            .untyped("standard_stream", &[("name", if stream.is_input { "stdin" } else { "stdout" }.into())])
    };
    stream.handle.clone().unwrap_or_else(standard)
}

fn descriptor(stream: &Stream) -> Expr {
    if stream.is_descriptor {
        handle(stream)
    } else {
        STAGES.untyped("descriptor", &[("stream", handle(stream).into())])
    }
}
