//! A patch as an edit that the editor applies.

use super::server::{Abilities, Buffers};
use super::text::Text;
use super::uris::uri_of;
use crate::patch::{Change, Patch};
use lsp_types::{
    CreateFile, DeleteFile, DocumentChangeOperation, DocumentChanges, OneOf,
    OptionalVersionedTextDocumentIdentifier, Position, Range, ResourceOp, TextDocumentEdit, TextEdit,
    WorkspaceEdit,
};
use similar::DiffTag;

/// With the real paths, by which buffers are known.
pub fn changes_of(patch: Patch) -> Vec<Change> {
    patch.changes.into_iter().map(|it| Change { path: it.real_path(), ..it }).collect()
}

/// `None` if a file or a buffer is not as the changes expect it, or if the editor could not make them.
pub fn workspace_edit(changes: &[Change], buffers: &Buffers, abilities: &Abilities) -> Option<WorkspaceEdit> {
    let mut operations = Vec::new();
    for change in changes {
        let buffer = buffers.get(&change.path);
        let old = Text::decode(change.old.as_deref().unwrap_or_default());
        let is_as_expected =
            std::fs::read(&change.path).ok() == change.old && buffer.is_none_or(|it| it.text.is_same(&old));
        if !is_as_expected || !abilities.makes_files && (change.old.is_none() || change.new.is_none()) {
            return None;
        }
        let uri = buffer.map(|it| it.uri.clone()).or_else(|| uri_of(&change.path))?;
        let Some(new) = &change.new else {
            operations
                .push(DocumentChangeOperation::Op(ResourceOp::Delete(DeleteFile { uri, options: None })));
            continue;
        };
        if change.old.is_none() {
            let create = CreateFile { uri: uri.clone(), options: None, annotation_id: None };
            operations.push(DocumentChangeOperation::Op(ResourceOp::Create(create)));
        }
        let edits = text_edits(buffer.map_or(&old, |it| &it.text), &Text::decode(new));
        operations.push(DocumentChangeOperation::Edit(TextDocumentEdit {
            text_document: OptionalVersionedTextDocumentIdentifier {
                uri,
                version: buffer.map(|it| it.version),
            },
            edits: edits.into_iter().map(OneOf::Left).collect(),
        }));
    }
    if operations.is_empty() {
        return None;
    }
    Some(WorkspaceEdit {
        document_changes: Some(DocumentChanges::Operations(operations)),
        ..Default::default()
    })
}

/// They replace whole lines, and keep the old text's line ends.
fn text_edits(old: &Text, new: &Text) -> Vec<TextEdit> {
    let mut edits = Vec::new();
    for (tag, removed, added) in old.differences(new).iter().map(|it| it.as_tag_tuple()) {
        if tag == DiffTag::Equal {
            continue;
        }
        let lines = new.lines[added].iter();
        let start_of = |line: usize| Position::new(line as u32, 0);
        if removed.end < old.lines.len() {
            let text = lines.flat_map(|it| [it, old.line_end]).collect();
            edits.push(TextEdit::new(Range::new(start_of(removed.start), start_of(removed.end)), text));
            continue;
        }
        // The last line has no end, so the one before these lines is replaced with them.
        let end = old.end_of(removed.end as u32 - 1);
        let text = String::from_iter(lines.flat_map(|it| [old.line_end, it]));
        edits.push(match removed.start.checked_sub(1) {
            Some(before) => TextEdit::new(Range::new(old.end_of(before as u32), end), text),
            None => TextEdit::new(Range::new(start_of(0), end), text.replacen(old.line_end, "", 1)),
        });
    }
    edits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_turn_the_old_text_into_the_new() {
        let texts = ["", "a", "a\n", "a\nb", "b\na\n", "x\na\nb\nc", "a\n\nb\n", "c\nb\na\n\n"];
        for (old, new) in texts.iter().flat_map(|old| texts.map(|new| (*old, new))) {
            let offset = |at: Position| {
                old.split('\n').take(at.line as usize).map(|it| it.len() + 1).sum::<usize>()
                    + at.character as usize
            };
            let mut text = old.to_owned();
            for edit in text_edits(&Text::new(old), &Text::new(new)).iter().rev() {
                text.replace_range(offset(edit.range.start)..offset(edit.range.end), &edit.new_text);
            }
            assert_eq!(text, new, "from {old:?}");
        }
    }

    #[test]
    fn files_are_made_and_removed_only_by_an_editor_that_can() {
        let folder = tempfile::tempdir().unwrap();
        let [made, removed] = ["made.h", "removed.h"].map(|it| folder.path().join(it));
        std::fs::write(&removed, "old\n").unwrap();
        let changes = [
            Change { path: made.clone(), old: None, new: Some(b"new\n".to_vec()) },
            Change { path: removed, old: Some(b"old\n".to_vec()), new: None },
        ];
        let edit = |makes_files| {
            workspace_edit(&changes, &Buffers::new(), &Abilities { makes_files, ..Default::default() })
        };
        let steps = &serde_json::to_value(edit(true)).unwrap()["documentChanges"];
        assert_eq!(
            [&steps[0]["kind"], &steps[1]["edits"][0]["newText"], &steps[2]["kind"]],
            ["create", "new\n", "delete"]
        );
        assert_eq!(edit(false), None);
        std::fs::write(made, "the user's\n").unwrap();
        assert_eq!(edit(true), None);
    }
}
