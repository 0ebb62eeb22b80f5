//! The system calls that can change a file, and what each is about to do.
//!
//! Writes and mappings need no entry, since their descriptor comes from an `open` that has one.

use super::paths::resolve;
use libc::{AT_FDCWD, AT_SYMLINK_NOFOLLOW, O_ACCMODE, O_CREAT, O_EXCL, O_NOFOLLOW, O_TRUNC, seccomp_notif};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// The kernel's codes for x86-64, i386 and AArch64.
pub const ARCHITECTURES: [u32; 3] = [0xc000_003e, 0x4000_0003, 0xc000_00b7];
pub const CHANGING_FLAGS: i32 = O_ACCMODE | O_CREAT | O_TRUNC;

/// With their numbers on each of the architectures. Calls whose paths stand alike share a row.
#[rustfmt::skip]
pub const CALLS: [(&str, [&[u32]; 3]); 22] = [
    ("open",      [&[2], &[5], &[]]),
    ("openat",    [&[257], &[295], &[56]]),
    ("openat2",   [&[437], &[437], &[437]]),
    ("creat",     [&[85], &[8], &[]]),
    ("truncate",  [&[76], &[92, 193], &[45]]),
    ("mkdir",     [&[83, 133], &[39, 14], &[]]),                                // and mknod
    ("mkdirat",   [&[258, 259], &[296, 297], &[34, 33]]),                       // and mknodat
    ("symlink",   [&[88], &[83], &[]]),
    ("symlinkat", [&[266], &[304], &[36]]),
    ("link",      [&[86], &[9], &[]]),
    ("linkat",    [&[265], &[303], &[37]]),
    ("unlink",    [&[87, 84], &[10, 40], &[]]),                                 // and rmdir
    ("unlinkat",  [&[263], &[301], &[35]]),
    ("rename",    [&[82], &[38], &[]]),
    ("renameat",  [&[264], &[302], &[38]]),
    ("renameat2", [&[316], &[353], &[276]]),
    ("chmod",     [&[90, 92, 132, 235], &[15, 182, 212, 30, 271], &[]]),        // and chown, utime, utimes
    ("lchown",    [&[94], &[16, 198], &[]]),
    ("fchmod",    [&[91, 93], &[94, 95, 207], &[52, 55]]),                      // and fchown
    ("fchmodat",  [&[268, 261], &[306, 299], &[53]]),                           // and futimesat
    ("fchownat",  [&[260], &[298], &[54]]),
    ("utimensat", [&[280, 452], &[320, 412, 452], &[88, 452]]),                 // and fchmodat2
];

/// Each path is absolute, and leads through no link.
pub enum Effect {
    Open {
        path: PathBuf,
        writes: bool,
        creates: bool,
    },
    Create(PathBuf),
    /// A new name for a file that exists.
    Link(PathBuf),
    Remove(PathBuf),
    Rename {
        from: PathBuf,
        to: PathBuf,
        exchanges: bool,
    },
    /// Of the mode, the owner or the times.
    ChangeAttributes(PathBuf),
}

/// Which argument holds the flags of an `open`.
pub fn flags_argument(name: &str) -> Option<usize> {
    match name {
        "open" => Some(1),
        "openat" => Some(2),
        _ => None,
    }
}

pub fn effect_of(call: &seccomp_notif) -> io::Result<Option<Effect>> {
    let column = ARCHITECTURES.iter().position(|it| *it == call.data.arch).unwrap_or_default();
    let Some((name, _)) = CALLS.iter().find(|(_, numbers)| numbers[column].contains(&(call.data.nr as u32)))
    else {
        return Ok(None);
    };
    let caller = Caller { id: call.pid, memory: File::open(format!("/proc/{}/mem", call.pid))? };
    let [a, b, c, d, e, _] = call.data.args;
    let here = AT_FDCWD as u64;
    let entry = |folder, path| caller.path(folder, path, false);
    let attributes = |folder, path, flags: u64| {
        caller.path(folder, path, flags as i32 & AT_SYMLINK_NOFOLLOW == 0).map(Effect::ChangeAttributes)
    };
    Ok(Some(match *name {
        "open" => caller.open(here, a, b as i32)?,
        "openat" => caller.open(a, b, c as i32)?,
        "openat2" => caller.open(a, b, caller.int_at(c)?)?,
        "creat" => caller.open(here, a, O_CREAT | O_TRUNC)?,
        "truncate" => caller.open(here, a, O_TRUNC)?,
        "mkdir" => Effect::Create(entry(here, a)?),
        "mkdirat" => Effect::Create(entry(a, b)?),
        "symlink" => Effect::Create(entry(here, b)?),
        "symlinkat" => Effect::Create(entry(b, c)?),
        "link" => Effect::Link(entry(here, b)?),
        "linkat" => Effect::Link(entry(c, d)?),
        "unlink" => Effect::Remove(entry(here, a)?),
        "unlinkat" => Effect::Remove(entry(a, b)?),
        "rename" => Effect::Rename { from: entry(here, a)?, to: entry(here, b)?, exchanges: false },
        "renameat" | "renameat2" => {
            let exchanges = *name == "renameat2" && e as u32 & libc::RENAME_EXCHANGE != 0;
            Effect::Rename { from: entry(a, b)?, to: entry(c, d)?, exchanges }
        }
        "chmod" => attributes(here, a, 0)?,
        "lchown" => Effect::ChangeAttributes(entry(here, a)?),
        "fchmod" => attributes(a, 0, 0)?,
        "fchmodat" => attributes(a, b, 0)?,
        "fchownat" => attributes(a, b, e)?,
        "utimensat" => attributes(a, b, d)?,
        _ => return Ok(None),
    }))
}

struct Caller {
    id: u32,
    memory: File,
}

impl Caller {
    fn open(&self, folder: u64, path: u64, flags: i32) -> io::Result<Effect> {
        let creates = flags & O_CREAT != 0;
        let must_be_new = creates && flags & O_EXCL != 0;
        let path = self.path(folder, path, !must_be_new && flags & O_NOFOLLOW == 0)?;
        Ok(Effect::Open { path, writes: !must_be_new && flags & (O_ACCMODE | O_TRUNC) != 0, creates })
    }

    /// With no address, it is that of the descriptor `folder` itself.
    fn path(&self, folder: u64, address: u64, follows_link: bool) -> io::Result<PathBuf> {
        let start = match folder as i32 {
            AT_FDCWD => format!("/proc/{}/cwd", self.id),
            descriptor => format!("/proc/{}/fd/{descriptor}", self.id),
        };
        let mut bytes = [0; libc::PATH_MAX as usize];
        // The read stops short where the mapping ends.
        let length = if address == 0 { 0 } else { self.memory.read_at(&mut bytes, address)? };
        let name = bytes[..length].split(|byte| *byte == 0).next().unwrap_or_default();
        resolve(&Path::new(&start).join(OsStr::from_bytes(name)), self.id, follows_link)
    }

    fn int_at(&self, address: u64) -> io::Result<i32> {
        let mut bytes = [0; 4];
        self.memory.read_exact_at(&mut bytes, address)?;
        Ok(i32::from_ne_bytes(bytes))
    }
}
