//! Works within `ulimit -v` and `ulimit -d`, and names them where they may be why a tool fails.

use std::sync::OnceLock;

/// Trees are walked recursively. The pages are only reserved, so without a limit this costs nothing until used.
const STACK_BYTES: usize = 2 << 30;
/// A limit above this is not worth a word.
const AMPLE: usize = 8 << 30;

static LAST_WORDS: OnceLock<String> = OnceLock::new();

/// The tighter limit in bytes, with its option of `ulimit`.
pub(crate) fn limit() -> Option<(usize, char)> {
    let read = |resource, option| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: it writes only to `limit`.
        unsafe { libc::getrlimit(resource, &raw mut limit) };
        (usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX), option)
    };
    let tighter = read(libc::RLIMIT_AS, 'v').min(read(libc::RLIMIT_DATA, 'd'));
    (tighter.0 < usize::MAX).then_some(tighter)
}

/// For a thread that walks trees.
pub fn stack_bytes() -> usize {
    limit().map_or(STACK_BYTES, |(bytes, _)| STACK_BYTES.min(bytes / 8))
}

/// What to tell a user whose address space may be too small.
pub fn shortage() -> Option<String> {
    let (bytes, option) = limit().filter(|(bytes, _)| *bytes < AMPLE)?;
    Some(format!("{} MiB of address space may be too little; raise `ulimit -{option}`", bytes >> 20))
}

/// Rust, LLVM and GMP abort when memory or the stack runs out. Under a limit, that becomes a message.
pub(crate) fn prepare(tool: &str) {
    let Some(shortage) = shortage() else { return };
    LAST_WORDS.get_or_init(|| format!("{tool}: error: {shortage}\n"));
    // SAFETY: the handler calls only functions that are safe in one.
    unsafe { libc::signal(libc::SIGABRT, on_abort as extern "C" fn(libc::c_int) as libc::sighandler_t) };
    // Each further thread would reserve 64 MiB for a heap of its own.
    // SAFETY: no other thread has started yet.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

extern "C" fn on_abort(_: libc::c_int) {
    let text = LAST_WORDS.get().map_or("", String::as_str);
    // SAFETY: the pointer and the length are those of one string.
    unsafe {
        libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len());
        libc::_exit(1)
    }
}
