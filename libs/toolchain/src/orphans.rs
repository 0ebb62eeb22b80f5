//! Processes that outlive the child that started them, even in a session of their own.

use std::collections::BTreeSet;
use std::fs;

/// While it lives, orphans among our descendants become our children.
pub(crate) struct Orphans {
    /// The children that we had before.
    others: BTreeSet<libc::pid_t>,
}

fn children() -> BTreeSet<libc::pid_t> {
    let own = std::process::id().to_string();
    let is_child = |pid: &libc::pid_t| {
        // The parent follows the name, which may hold anything, and the state.
        let fields = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        fields.rsplit_once(')').and_then(|(_, rest)| rest.split_whitespace().nth(1)) == Some(&own)
    };
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.filter_map(|it| it.file_name().to_str()?.parse().ok()).filter(is_child).collect()
}

fn has_children() -> bool {
    // SAFETY: zero is a valid `siginfo_t`, and with these options the call neither waits nor reaps.
    unsafe {
        libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), libc::WEXITED | libc::WNOHANG | libc::WNOWAIT)
            == 0
    }
}

fn set_adopting(adopts: bool) {
    // SAFETY: this only sets a flag of the process.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, libc::c_ulong::from(adopts)) };
}

impl Orphans {
    pub fn adopt() -> Orphans {
        set_adopting(true);
        Orphans { others: if has_children() { children() } else { BTreeSet::new() } }
    }

    /// For after the child that was started has been waited for.
    pub fn kill(&self) {
        // Each one that ends may leave more.
        while has_children() {
            // SAFETY: the process is our child, so its id is not another's until it has been waited for.
            let ends = |&&pid: &&libc::pid_t| unsafe {
                libc::kill(pid, libc::SIGKILL) == 0 && libc::waitpid(pid, std::ptr::null_mut(), 0) == pid
            };
            if children().difference(&self.others).filter(ends).count() == 0 {
                return;
            }
        }
    }
}

impl Drop for Orphans {
    fn drop(&mut self) {
        set_adopting(false);
    }
}
