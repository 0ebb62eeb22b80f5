//! `bfca lsp`: a language server that shows verdicts, times and races, and offers the patch for one site.
//!
//! The [`server`] answers from [`snapshot`]s, which a [`worker`] makes of the saved files. A snapshot keeps the text
//! that it was made from, so what it says is shown only where the editor's buffer still has that text.

mod edits;
mod project;
mod server;
mod snapshot;
mod text;
mod times;
mod uris;
mod views;
mod worker;

use anyhow::{Context, Result, bail};
use lsp_server::Connection;
use lsp_types::{
    CodeLensOptions, InitializeParams, InitializeResult, OneOf, ServerCapabilities, ServerInfo,
    TextDocumentSyncKind, TextDocumentSyncOptions,
};
use project::Project;
use server::{Abilities, Server};
use std::path::PathBuf;
use toolchain::Flags;

#[derive(clap::Args, Clone, Debug)]
pub struct LspOptions {
    /// This compile_commands.json or its folder [default: the one in the root folder, or in build/]
    #[arg(long, value_name = "PATH")]
    compile_commands: Option<PathBuf>,
    /// Assume that other code calls the files too, even if they have a `main`
    #[arg(long)]
    library: bool,
    /// A table of what library functions read and write; may repeat
    #[arg(long, value_name = "FILE")]
    effects: Vec<PathBuf>,
    /// The C compiler [default: the database's, $CC, or cc]
    #[arg(long, value_name = "COMMAND")]
    cc: Option<String>,
    /// Allow floating-point sums and products to be reordered
    #[arg(long)]
    reassociate: bool,
    /// Some editors add this
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run(options: &LspOptions, flags: &Flags) -> Result<()> {
    let (connection, threads) = Connection::stdio();
    let (id, parameters) = connection.initialize_start()?;
    let parameters: InitializeParams =
        serde_json::from_value(parameters).context("cannot read `initialize`")?;
    // The stages name files from the working folder, as a user's commands in the root would.
    if let Some(root) = root_of(&parameters).filter(|it| it.is_dir()) {
        std::env::set_current_dir(&root).with_context(|| format!("cannot enter {}", root.display()))?;
    }
    let abilities = Abilities::of(&parameters.capabilities);
    connection.initialize_finish(id, serde_json::to_value(introduction(&abilities))?)?;

    let project = Project { options: options.clone(), flags: flags.clone() };
    let was_shut_down = Server::new(connection, abilities, project)?.serve()?;
    threads.join().context("cannot talk to the editor")?;
    if !was_shut_down {
        bail!("the editor left without `shutdown`");
    }
    Ok(())
}

#[allow(deprecated, reason = "older editors send only `rootUri`")]
fn root_of(parameters: &InitializeParams) -> Option<PathBuf> {
    let folder = parameters.workspace_folders.iter().flatten().next().map(|it| &it.uri);
    uris::path_of(folder.or(parameters.root_uri.as_ref())?)
}

fn introduction(abilities: &Abilities) -> InitializeResult {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::FULL),
        save: Some(true.into()),
        ..Default::default()
    };
    let capabilities = ServerCapabilities {
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        code_action_provider: Some(true.into()),
        inlay_hint_provider: Some(OneOf::Left(true)),
        // With both, each verdict would show twice.
        code_lens_provider: (!abilities.shows_hints).then_some(CodeLensOptions { resolve_provider: None }),
        ..Default::default()
    };
    let server_info =
        ServerInfo { name: "bfca".to_owned(), version: Some(env!("CARGO_PKG_VERSION").to_owned()) };
    InitializeResult { capabilities, server_info: Some(server_info) }
}
