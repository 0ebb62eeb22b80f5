//! Returns one path to an earlier state.

use super::stash;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Device and inode.
pub type Identity = (u64, u64);

pub enum Undo {
    Remove,
    Rewrite {
        saved: PathBuf,
        before: Metadata,
    },
    /// `saved` is `None` for a folder.
    Bring {
        saved: Option<PathBuf>,
        before: Metadata,
    },
    Move {
        back_to: PathBuf,
        moved: Identity,
        exchanges: bool,
    },
    SetAttributes(Metadata),
    SetTime(Metadata),
}

pub fn identity(about: &Metadata) -> Identity {
    (about.dev(), about.ino())
}

pub fn look_at(path: &Path) -> Option<Metadata> {
    path.symlink_metadata().ok()
}

/// The identity that each folder or file had, by the one that it got when it had to be made again.
#[derive(Default)]
pub struct Remade(BTreeMap<Identity, Identity>);

impl Remade {
    /// Whatever another program has put at the path meanwhile is left alone.
    pub fn undo(&mut self, path: &Path, undo: Undo) -> io::Result<()> {
        let is_there = |path: &Path, wanted: Identity| {
            look_at(path).is_some_and(|now| *self.0.get(&identity(&now)).unwrap_or(&identity(&now)) == wanted)
        };
        match undo {
            Undo::Remove => remove(path),
            Undo::Rewrite { saved, before } if is_there(path, identity(&before)) => {
                stash::put_back(&saved, path)?;
                set_attributes(path, &before)
            }
            Undo::Bring { saved, before } if look_at(path).is_none() => {
                bring(saved.as_deref(), path)?;
                self.0.insert(identity(&path.symlink_metadata()?), identity(&before));
                set_attributes(path, &before)
            }
            Undo::Move { back_to, moved, exchanges }
                if is_there(path, moved) && !is_there(&back_to, moved) =>
            {
                if exchanges {
                    exchange(path, &back_to)
                } else if look_at(&back_to).is_none() {
                    fs::rename(path, back_to)
                } else {
                    Err(ErrorKind::AlreadyExists.into())
                }
            }
            Undo::SetAttributes(before) if is_there(path, identity(&before)) => set_attributes(path, &before),
            Undo::SetTime(before) if is_there(path, identity(&before)) => set_time(path, &before),
            _ => Ok(()),
        }
    }
}

/// A folder stays if another program has put something into it.
fn remove(path: &Path) -> io::Result<()> {
    let Some(about) = look_at(path) else { return Ok(()) };
    match if about.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
        removed => removed,
    }
}

fn bring(saved: Option<&Path>, path: &Path) -> io::Result<()> {
    let Some(saved) = saved else { return fs::create_dir(path) };
    match fs::rename(saved, path) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => match saved.read_link() {
            Ok(target) => std::os::unix::fs::symlink(target, path),
            Err(_) => fs::copy(saved, path).map(drop),
        },
        renamed => renamed,
    }
}

fn set_attributes(path: &Path, before: &Metadata) -> io::Result<()> {
    let now = path.symlink_metadata()?;
    if (now.uid(), now.gid()) != (before.uid(), before.gid()) {
        unless_forbidden(std::os::unix::fs::lchown(path, Some(before.uid()), Some(before.gid())))?;
    }
    if !now.is_symlink() && path.metadata()?.mode() != before.mode() {
        unless_forbidden(fs::set_permissions(path, before.permissions()))?;
    }
    set_time(path, before)
}

pub fn time_of(about: &Metadata) -> (i64, i64) {
    (about.mtime(), about.mtime_nsec())
}

fn set_time(path: &Path, before: &Metadata) -> io::Result<()> {
    if time_of(&path.symlink_metadata()?) == time_of(before) {
        return Ok(());
    }
    let times =
        [(0, libc::UTIME_OMIT), time_of(before)].map(|(tv_sec, tv_nsec)| libc::timespec { tv_sec, tv_nsec });
    let path = c_string(path)?;
    // SAFETY: the call reads the string and the two times.
    let status =
        unsafe { libc::utimensat(libc::AT_FDCWD, path.as_ptr(), times.as_ptr(), libc::AT_SYMLINK_NOFOLLOW) };
    unless_forbidden(if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) })
}

/// Only its owner may set the attributes of a file that others may write.
fn unless_forbidden(done: io::Result<()>) -> io::Result<()> {
    match done {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        done => done,
    }
}

fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    let one = c_string(one)?;
    let other = c_string(other)?;
    let here = libc::AT_FDCWD;
    // SAFETY: the call reads the two strings.
    match unsafe {
        libc::syscall(libc::SYS_renameat2, here, one.as_ptr(), here, other.as_ptr(), libc::RENAME_EXCHANGE)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// If we may not, the program's call is going to fail.
pub fn may_write(path: &Path) -> io::Result<bool> {
    let path = c_string(path)?;
    // SAFETY: the call reads the string.
    Ok(unsafe { libc::access(path.as_ptr(), libc::W_OK) } == 0)
}

fn c_string(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
