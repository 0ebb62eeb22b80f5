//! The loop that answers the editor. It does nothing slow itself.

use super::edits;
use super::project::Project;
use super::snapshot::Snapshot;
use super::text::Text;
use super::uris::{path_of, uri_of};
use super::views::{self, View};
use super::worker::{Analysed, Done, Job, Worker};
use crate::patch::Change;
use anyhow::Result;
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, RequestId, Response};
use lsp_types::notification::{self as notices, Notification as _};
use lsp_types::request::{self as requests, Request as _};
use lsp_types::{
    ClientCapabilities, CodeAction, CodeActionKind, CodeActionParams, LogMessageParams, MessageType,
    PublishDiagnosticsParams, ResourceOperationKind, Uri,
};
use serde_json::{Value, from_value, json};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// How soon a signal is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Abilities {
    pub shows_hints: bool,
    pub makes_files: bool,
    /// The requests by which the editor can be told to ask again.
    pub refreshes: Vec<&'static str>,
}

/// The open files, by their real paths.
pub type Buffers = BTreeMap<PathBuf, Buffer>;

pub struct Buffer {
    pub uri: Uri,
    pub version: i32,
    pub text: Text,
}

pub struct Server {
    connection: Connection,
    abilities: Abilities,
    worker: Worker,
    buffers: Buffers,
    analysed: Analysed,
    is_analysing: bool,
    /// Something was opened or saved since the last analysis began.
    is_behind: bool,
    /// By site, for the present snapshots. One that could not be rewritten has no changes.
    patches: HashMap<String, Vec<Change>>,
    /// The requests for code actions that wait for a patch.
    waiting: Vec<(RequestId, CodeActionParams)>,
    is_patching: bool,
    /// The files whose diagnostics the editor has.
    published: BTreeMap<PathBuf, Uri>,
    requests_sent: i32,
    is_shut_down: bool,
}

impl Abilities {
    pub fn of(client: &ClientCapabilities) -> Abilities {
        let workspace = client.workspace.clone().unwrap_or_default();
        let operations = workspace.workspace_edit.and_then(|it| it.resource_operations).unwrap_or_default();
        let shows_hints = client.text_document.as_ref().is_some_and(|it| it.inlay_hint.is_some());
        let mut refreshes = Vec::new();
        if workspace.inlay_hint.is_some_and(|it| it.refresh_support == Some(true)) {
            refreshes.push(requests::InlayHintRefreshRequest::METHOD);
        }
        if !shows_hints && workspace.code_lens.is_some_and(|it| it.refresh_support == Some(true)) {
            refreshes.push(requests::CodeLensRefresh::METHOD);
        }
        let makes_files = [ResourceOperationKind::Create, ResourceOperationKind::Delete]
            .iter()
            .all(|it| operations.contains(it));
        Abilities { shows_hints, makes_files, refreshes }
    }
}

impl Server {
    pub fn new(connection: Connection, abilities: Abilities, project: Project) -> Result<Server> {
        Ok(Server {
            connection,
            abilities,
            worker: Worker::start(project)?,
            buffers: Buffers::new(),
            analysed: Analysed::default(),
            is_analysing: false,
            is_behind: false,
            patches: HashMap::new(),
            waiting: Vec::new(),
            is_patching: false,
            published: BTreeMap::new(),
            requests_sent: 0,
            is_shut_down: false,
        })
    }

    /// Returns whether the editor said `shutdown` before it left.
    pub fn serve(mut self) -> Result<bool> {
        let ending = self.answer_all();
        self.worker.stop();
        ending.map(|()| self.is_shut_down)
    }

    fn answer_all(&mut self) -> Result<()> {
        loop {
            toolchain::check_for_interruption()?;
            crossbeam_channel::select! {
                recv(self.connection.receiver) -> message => match message {
                    Ok(Message::Request(request)) => self.request(request),
                    Ok(Message::Notification(notice)) => {
                        if let Err(error) = self.notification(notice) {
                            self.log(format!("cannot read a notification: {error}"));
                        }
                    }
                    Ok(Message::Response(_)) => {}
                    // That follows `exit`, too.
                    Err(_) => return Ok(()),
                },
                recv(self.worker.done) -> done => self.take(done?),
                default(POLL_INTERVAL) => {}
            }
            self.answer_waiting();
            if self.is_behind && !self.is_analysing && !self.is_shut_down {
                self.is_behind = false;
                self.is_analysing = true;
                let open = self.buffers.keys().cloned().collect();
                self.order(Job::Analyse { open, known: self.analysed.snapshots.clone() });
            }
        }
    }

    fn request(&mut self, Request { id, method, params }: Request) {
        if self.is_shut_down {
            return self.refuse(id, ErrorCode::InvalidRequest, "the server is shut down".to_owned());
        }
        let result = match method.as_str() {
            requests::Shutdown::METHOD => {
                self.is_shut_down = true;
                Ok(Value::Null)
            }
            requests::InlayHintRequest::METHOD => from_value(params).map(|it: lsp_types::InlayHintParams| {
                json!(self.view(&it.text_document.uri).map(|view| view.hints(it.range)).unwrap_or_default())
            }),
            requests::CodeLensRequest::METHOD => from_value(params).map(|it: lsp_types::CodeLensParams| {
                json!(self.view(&it.text_document.uri).map(|view| view.lenses()).unwrap_or_default())
            }),
            requests::HoverRequest::METHOD => {
                from_value(params).map(|it: lsp_types::TextDocumentPositionParams| {
                    json!(self.view(&it.text_document.uri).and_then(|view| view.hover(it.position)))
                })
            }
            requests::CodeActionRequest::METHOD => match from_value(params) {
                Ok(parameters) => return self.waiting.push((id, parameters)),
                Err(error) => Err(error),
            },
            _ => return self.refuse(id, ErrorCode::MethodNotFound, format!("bfca has no `{method}`")),
        };
        match result {
            Ok(result) => self.send(Response::new_ok(id, result)),
            Err(error) => self.refuse(id, ErrorCode::InvalidParams, error.to_string()),
        }
    }

    fn notification(&mut self, Notification { method, params }: Notification) -> serde_json::Result<()> {
        match method.as_str() {
            notices::DidOpenTextDocument::METHOD => {
                let opened = from_value::<lsp_types::DidOpenTextDocumentParams>(params)?.text_document;
                self.set_buffer(opened.uri, opened.version, &opened.text);
                self.is_behind = true;
            }
            notices::DidChangeTextDocument::METHOD => {
                let changed: lsp_types::DidChangeTextDocumentParams = from_value(params)?;
                if let Some(last) = changed.content_changes.last() {
                    self.set_buffer(changed.text_document.uri, changed.text_document.version, &last.text);
                    self.publish();
                }
            }
            notices::DidCloseTextDocument::METHOD => {
                let closed = from_value::<lsp_types::DidCloseTextDocumentParams>(params)?.text_document;
                self.buffers.retain(|_, it| it.uri != closed.uri);
                self.is_behind = true;
            }
            notices::DidSaveTextDocument::METHOD | notices::DidChangeWatchedFiles::METHOD => {
                self.is_behind = true
            }
            notices::Cancel::METHOD => {
                let cancelled: RequestId = from_value(params.get("id").cloned().unwrap_or_default())?;
                if let Some(at) = self.waiting.iter().position(|it| it.0 == cancelled) {
                    self.waiting.remove(at);
                    self.refuse(cancelled, ErrorCode::RequestCanceled, "cancelled".to_owned());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn set_buffer(&mut self, uri: Uri, version: i32, text: &str) {
        if let Some(path) = path_of(&uri) {
            self.buffers.insert(path, Buffer { uri, version, text: Text::new(text) });
        }
    }

    fn take(&mut self, done: Done) {
        match done {
            Done::Analysed(analysed) => {
                self.analysed = analysed;
                self.is_analysing = false;
                self.patches.clear();
                self.publish();
                for method in self.abilities.refreshes.clone() {
                    self.requests_sent += 1;
                    self.send(Request::new(self.requests_sent.into(), method.to_owned(), ()));
                }
            }
            // Jobs end in their order, so it is for the present snapshots.
            Done::Patched { choice, changes } => {
                self.is_patching = false;
                let changes =
                    changes.inspect_err(|error| self.log(format!("{choice} is not rewritten: {error:#}")));
                self.patches.insert(choice, changes.unwrap_or_default());
            }
        }
    }

    fn snapshot_with(&self, path: &Path) -> Option<&Arc<Snapshot>> {
        self.analysed.snapshots.iter().find(|it| it.files.contains_key(path))
    }

    fn view(&self, uri: &Uri) -> Option<View<'_>> {
        self.view_of(&path_of(uri)?)
    }

    fn view_of(&self, path: &Path) -> Option<View<'_>> {
        let file = self.snapshot_with(path)?.files.get(path)?;
        let text = self.buffers.get(path).map_or(&file.text, |it| &it.text);
        Some(View::new(file, text, self.analysed.times.get(path)))
    }

    fn answer_waiting(&mut self) {
        for (id, parameters) in std::mem::take(&mut self.waiting) {
            let Some((snapshot, choice, title)) = self.offer(&parameters) else {
                self.send(Response::new_ok(id, json!([])));
                continue;
            };
            if let Some(changes) = self.patches.get(&choice) {
                let action =
                    edits::workspace_edit(changes, &self.buffers, &self.abilities).map(|edit| CodeAction {
                        title: title.to_owned(),
                        kind: Some(CodeActionKind::REFACTOR_REWRITE),
                        edit: Some(edit),
                        ..CodeAction::default()
                    });
                self.send(Response::new_ok(id, Vec::from_iter(action)));
            } else if self.is_analysing {
                // The editor would wait too long.
                self.send(Response::new_ok(id, json!([])));
            } else {
                if !std::mem::replace(&mut self.is_patching, true) {
                    self.order(Job::Patch { snapshot, choice });
                }
                self.waiting.push((id, parameters));
            }
        }
    }

    /// The site to rewrite, and the action's title. A proof rests on all of its files, so none may have changed.
    fn offer(&self, parameters: &CodeActionParams) -> Option<(Arc<Snapshot>, String, &'static str)> {
        let is_wanted =
            |kind: &CodeActionKind| CodeActionKind::REFACTOR_REWRITE.as_str().starts_with(kind.as_str());
        if parameters.context.only.as_ref().is_some_and(|kinds| !kinds.iter().any(is_wanted)) {
            return None;
        }
        let path = path_of(&parameters.text_document.uri)?;
        let site = self.view_of(&path)?.offer_at(parameters.range.start.line)?;
        let snapshot = self.snapshot_with(&path)?;
        let is_edited = self.buffers.iter().any(|(path, buffer)| {
            snapshot.files.get(path).is_some_and(|file| !file.text.is_same(&buffer.text))
        });
        if is_edited || !snapshot.is_saved() {
            return None;
        }
        Some((Arc::clone(snapshot), site.choice.clone(), site.offer?))
    }

    /// Sends the diagnostics of each file that has or had some, or is open.
    fn publish(&mut self) {
        let files = self.analysed.snapshots.iter().flat_map(|it| &it.files);
        let faulty = files.filter(|(_, file)| !file.findings.is_empty()).map(|(path, _)| path);
        let earlier = std::mem::take(&mut self.published);
        for path in BTreeSet::from_iter(faulty.chain(earlier.keys()).chain(self.buffers.keys()).cloned()) {
            let buffer = self.buffers.get(&path);
            let uri = buffer.map(|it| &it.uri).or(earlier.get(&path)).cloned().or_else(|| uri_of(&path));
            let Some(uri) = uri else { continue };
            let mut diagnostics =
                self.view_of(&path).map(|it| it.diagnostics(&self.buffers)).unwrap_or_default();
            let failure = buffer.zip(self.analysed.failures.get(&path));
            diagnostics.extend(failure.map(|(buffer, why)| views::failure(&buffer.text, why)));
            let version = buffer.map(|it| it.version);
            if !diagnostics.is_empty() {
                self.published.insert(path, uri.clone());
            }
            let parameters = PublishDiagnosticsParams { uri, diagnostics, version };
            self.send(Notification::new(notices::PublishDiagnostics::METHOD.to_owned(), parameters));
        }
    }

    /// If the worker has gone, the loop hears of it next.
    fn order(&self, job: Job) {
        let _ = self.worker.jobs.send(job);
    }

    fn refuse(&self, id: RequestId, code: ErrorCode, message: String) {
        self.send(Response::new_err(id, code as i32, message));
    }

    fn log(&self, message: String) {
        let parameters = LogMessageParams { typ: MessageType::INFO, message };
        self.send(Notification::new(notices::LogMessage::METHOD.to_owned(), parameters));
    }

    /// If the editor has gone, the loop hears of it next.
    fn send(&self, message: impl Into<Message>) {
        let _ = self.connection.sender.send(message.into());
    }
}
