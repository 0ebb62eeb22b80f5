//! Where a program's path leads, and whether what lies there is a file of the user's.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

const MOST_LINKS: usize = 40;
/// Where OpenCL and CUDA keep compiled kernels, in the folder of caches.
const KERNEL_CACHES: [&str; 5] = ["bfca", "pocl", "mesa_shader_cache", "neo_compiler_cache", "comgr"];

/// As `canonicalize`, but the file need not exist, and `/proc/self`, to which `/dev/stdout` leads, is the caller's.
pub fn resolve(path: &Path, caller: u32, follows_last_link: bool) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    let mut rest = path.to_owned();
    let mut links = 0;
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return Ok(resolved) };
        let mut after = parts.as_path().to_owned();
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            Component::Normal(name)
                if resolved == Path::new("/proc") && (name == "self" || name == "thread-self") =>
            {
                resolved.push(caller.to_string());
            }
            _ => resolved.push(part),
        }
        let is_last = after.as_os_str().is_empty();
        if (follows_last_link || !is_last)
            && let Ok(target) = resolved.read_link()
        {
            links += 1;
            if links > MOST_LINKS {
                return Err(io::Error::from_raw_os_error(libc::ELOOP));
            }
            resolved.pop();
            after = target.join(after);
        }
        rest = after;
    }
}

/// The places whose files are neither saved nor compared.
pub struct Exempt(Vec<PathBuf>);

impl Exempt {
    /// `ours`, and the caches of kernels, without which every offloaded run would compile them again.
    pub fn new(ours: &[&Path]) -> Exempt {
        let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let home = variable("HOME");
        let caches = variable("XDG_CACHE_HOME").or(home.as_ref().map(|it| it.join(".cache")));
        let mut places = Vec::from_iter(ours.iter().map(PathBuf::from));
        places.extend(caches.iter().flat_map(|folder| KERNEL_CACHES.map(|name| folder.join(name))));
        places.extend(home.map(|it| it.join(".nv")));
        places.extend(["POCL_CACHE_DIR", "CUDA_CACHE_PATH"].into_iter().filter_map(variable));
        Exempt(places.iter().filter_map(|it| own_path(it).ok()).collect())
    }

    pub fn has(&self, path: &Path) -> bool {
        let is_kernels =
            ["/proc", "/sys", "/dev"].iter().any(|it| path.starts_with(it)) && !path.starts_with("/dev/shm");
        let is_openmps =
            path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"__KMP_REGISTERED_LIB"));
        is_kernels || is_openmps || self.0.iter().any(|place| path.starts_with(place))
    }

    pub fn has_one_in(&self, folder: &Path) -> bool {
        self.0.iter().any(|place| place.starts_with(folder))
    }
}

/// Where a path of this process leads.
pub fn own_path(path: &Path) -> io::Result<PathBuf> {
    resolve(&std::path::absolute(path)?, std::process::id(), true)
}
