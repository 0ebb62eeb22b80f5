//! What the editor shows of one file: hints, lenses, hovers and diagnostics.

use super::server::Buffers;
use super::snapshot::{File, Finding, Site, Spot};
use super::text::{Moves, Text};
use super::times::{Time, Timed};
use super::uris::uri_of;
use looper::report::sarif::Level;
use lsp_types::{
    CodeLens, Command, Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Hover, HoverContents,
    InlayHint, InlayHintLabel, Location, MarkupContent, MarkupKind, NumberOrString, Position, Range,
};

/// An analysed file, laid over the text that the editor has.
pub struct View<'a> {
    file: &'a File,
    text: &'a Text,
    moves: Moves,
    /// The sites whose text is unchanged.
    sites: Vec<Shown<'a>>,
}

struct Shown<'a> {
    site: &'a Site,
    line: u32,
    time: Option<&'a Time>,
}

impl<'a> View<'a> {
    pub fn new(file: &'a File, text: &'a Text, timed: Option<&'a Timed>) -> View<'a> {
        let mut times = Vec::new();
        if let Some(timed) = timed {
            let moves = timed.text.moves_to(text);
            times.extend(
                timed.sites.iter().filter_map(|it| Some((moves.line_of(it.lines.first, it.lines.last)?, it))),
            );
        }
        let moves = file.text.moves_to(text);
        let mut sites = Vec::new();
        for site in &file.sites {
            let Some(line) = moves.line_of(site.lines.first, site.lines.last) else { continue };
            // Sites that start on one line come in the same order in both.
            let time = times.iter().position(|it| it.0 == line).map(|at| times.remove(at).1);
            sites.push(Shown { site, line, time });
        }
        View { file, text, moves, sites }
    }

    pub fn hints(&self, range: Range) -> Vec<InlayHint> {
        let hint = |shown: &Shown| InlayHint {
            position: self.text.end_of(shown.line),
            label: InlayHintLabel::String(shown.label()),
            kind: None,
            text_edits: None,
            tooltip: None,
            padding_left: Some(true),
            padding_right: None,
            data: None,
        };
        self.sites
            .iter()
            .filter(|it| (range.start.line..=range.end.line).contains(&it.line))
            .map(hint)
            .collect()
    }

    pub fn lenses(&self) -> Vec<CodeLens> {
        let lens = |shown: &Shown| CodeLens {
            range: self.text.rest_of(shown.line, 0),
            command: Some(Command::new(shown.label(), String::new(), None)),
            data: None,
        };
        self.sites.iter().map(lens).collect()
    }

    /// Only on a site's first line, so that it does not crowd the hovers of other servers.
    pub fn hover(&self, position: Position) -> Option<Hover> {
        let texts =
            Vec::from_iter(self.sites.iter().filter(|it| it.line == position.line).map(Shown::explanation));
        if texts.is_empty() {
            return None;
        }
        let contents = MarkupContent { kind: MarkupKind::Markdown, value: texts.join("\n\n---\n\n") };
        Some(Hover { contents: HoverContents::Markup(contents), range: None })
    }

    /// The innermost site around the line that has a code action.
    pub fn offer_at(&self, line: u32) -> Option<&'a Site> {
        let holds =
            |it: &&Shown| (it.line..=it.line + it.site.lines.last - it.site.lines.first).contains(&line);
        let around = self.sites.iter().filter(holds).filter(|it| it.site.offer.is_some());
        around.rev().max_by_key(|it| it.line).map(|it| it.site)
    }

    pub fn diagnostics(&self, buffers: &Buffers) -> Vec<Diagnostic> {
        self.file.findings.iter().filter_map(|it| self.diagnostic(it, buffers)).collect()
    }

    fn diagnostic(&self, finding: &Finding, buffers: &Buffers) -> Option<Diagnostic> {
        let mut related = Vec::new();
        for (spot, label) in &finding.related {
            let start = Position::new(spot.line, spot.column);
            let range =
                if spot.path == finding.spot.path { self.range(spot)? } else { Range::new(start, start) };
            let uri = buffers.get(&spot.path).map(|it| it.uri.clone()).or_else(|| uri_of(&spot.path))?;
            related.push(DiagnosticRelatedInformation {
                location: Location::new(uri, range),
                message: label.clone(),
            });
        }
        let is_error = finding.rule.level == Level::Error;
        Some(Diagnostic {
            range: self.range(&finding.spot)?,
            severity: Some(if is_error { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
            code: Some(NumberOrString::String(finding.rule.id.to_owned())),
            source: Some("bfca".to_owned()),
            message: finding.message.clone(),
            related_information: Some(related),
            ..Diagnostic::default()
        })
    }

    /// `None` if its line has changed.
    fn range(&self, spot: &Spot) -> Option<Range> {
        Some(self.text.rest_of(self.moves.line_of(spot.line, spot.line)?, spot.column))
    }
}

/// Says on the first line why a file has no verdicts.
pub fn failure(text: &Text, why: &str) -> Diagnostic {
    Diagnostic {
        range: text.rest_of(0, 0),
        severity: Some(DiagnosticSeverity::INFORMATION),
        source: Some("bfca".to_owned()),
        message: why.to_owned(),
        ..Diagnostic::default()
    }
}

impl Shown<'_> {
    fn label(&self) -> String {
        match self.time {
            Some(time) => format!("{}, {:.1}% of the run", self.site.verdict, time.percent),
            None => self.site.verdict.clone(),
        }
    }

    fn explanation(&self) -> String {
        let time = self
            .time
            .map(|it| format!("\n\nIt took {:.3} s, or {:.1}% of the profiled run.", it.seconds, it.percent));
        self.site.explanation.clone() + &time.unwrap_or_default()
    }
}
