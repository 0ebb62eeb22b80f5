//! Changes all of a patch's files, or none.

use super::Change;
use anyhow::{Context, Result, bail};
use std::fs;
use std::os::unix::fs::FileExt;
use std::time::SystemTime;

pub fn apply(changes: &[Change]) -> Result<()> {
    for Change { path, old, .. } in changes {
        if fs::read(path).ok() != *old {
            bail!("{} is not as it was when it was analysed, so no file was changed", path.display());
        }
        if fs::metadata(path).is_ok_and(|it| it.permissions().readonly()) {
            bail!("{} is read-only, so no file was changed", path.display());
        }
    }
    // If the power fails, no file includes a part that is not there.
    let mut in_order = Vec::from_iter(changes);
    in_order.sort_by_key(|it| (it.new.is_none(), it.old.is_some()));
    let mut touched = Vec::new();
    for change in in_order {
        touched.push((change, fs::metadata(&change.path).and_then(|it| it.modified()).ok()));
        let Err(error) = write(change, change.new.as_deref()) else { continue };
        for (change, time) in touched.into_iter().rev() {
            put_back(change, time).with_context(|| format!("cannot put {} back", change.path.display()))?;
        }
        bail!("cannot write {}: {}; no file was changed", change.path.display(), error.kind());
    }
    Ok(())
}

fn put_back(change: &Change, time: Option<SystemTime>) -> std::io::Result<()> {
    if fs::read(&change.path).ok() != change.old {
        write(change, change.old.as_deref())?;
    }
    if let Some(time) = time {
        // Only its owner may.
        let _ = fs::File::open(&change.path).and_then(|file| file.set_modified(time));
    }
    Ok(())
}

fn write(Change { path, .. }: &Change, text: Option<&[u8]>) -> std::io::Result<()> {
    let folder = path.with_file_name("");
    let Some(text) = text else {
        fs::remove_file(path)?;
        // It stays if it holds anything else.
        let _ = fs::remove_dir(folder);
        return Ok(());
    };
    fs::create_dir_all(folder)?;
    overwrite(&fs::File::options().write(true).create(true).truncate(false).open(path)?, text)
}

/// In place, which keeps the file's owner, mode, attributes and links. It grows first, so that a full disk shows
/// before any of the old text is gone.
fn overwrite(file: &fs::File, text: &[u8]) -> std::io::Result<()> {
    let (over_old, beyond) = text.split_at(text.len().min(file.metadata()?.len() as usize));
    file.write_all_at(beyond, over_old.len() as u64)?;
    file.sync_data()?;
    file.write_all_at(over_old, 0)?;
    file.set_len(text.len() as u64)
}
