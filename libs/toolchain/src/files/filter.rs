//! The seccomp filter, and the descriptor on which the kernel reports the calls that it holds.

use super::calls::{ARCHITECTURES, CALLS, CHANGING_FLAGS, flags_argument};
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, seccomp_notif, sock_filter};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::LazyLock;

/// Offsets in the kernel's `seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;

pub struct Listener(OwnedFd);

pub fn is_available() -> bool {
    static IS_AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
        // A kernel that cannot let a call go on objects to the answer's flag before it looks for the call.
        let probe = || {
            let listener = Listener::install().ok()?;
            listener.send(0, true).err()?.raw_os_error()
        };
        cfg!(any(target_arch = "x86_64", target_arch = "aarch64"))
            && std::thread::spawn(probe).join().is_ok_and(|error| error == Some(libc::ENOENT))
    });
    *IS_AVAILABLE
}

impl Listener {
    /// For the calling thread, and the processes that it starts.
    pub fn install() -> io::Result<Listener> {
        let mut code = program();
        let filter = libc::sock_fprog { len: code.len() as u16, filter: code.as_mut_ptr() };
        // Without `SPEC_ALLOW`, kernels before 5.16 slow a filtered process down.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // Since 5.19, a signal need not interrupt a call while we save a file.
        for more in [libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0] {
            // SAFETY: the kernel only reads the filter, and the descriptor that it returns is new.
            unsafe {
                libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64);
                let listener =
                    libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags | more, &filter);
                if listener >= 0 {
                    return Ok(Listener(OwnedFd::from_raw_fd(listener as i32)));
                }
            }
        }
        Err(io::Error::last_os_error())
    }

    /// Waits for a call. `None` once the other end of `ended` is closed.
    pub fn next(&self, ended: &io::PipeReader) -> io::Result<Option<seccomp_notif>> {
        loop {
            let mut waits = [self.0.as_raw_fd(), ended.as_raw_fd()].map(|fd| libc::pollfd {
                fd,
                events: libc::POLLIN,
                revents: 0,
            });
            // SAFETY: the array has the two elements that the call fills in.
            if unsafe { libc::poll(waits.as_mut_ptr(), 2, -1) } < 0 {
                let error = io::Error::last_os_error();
                if error.kind() != io::ErrorKind::Interrupted {
                    return Err(error);
                }
            } else if waits[1].revents != 0 {
                return Ok(None);
            } else if waits[0].revents & libc::POLLIN != 0 {
                // SAFETY: zero is a valid `seccomp_notif`, which is what this request fills in.
                unsafe {
                    let mut call: seccomp_notif = std::mem::zeroed();
                    if libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) == 0 {
                        return Ok(Some(call));
                    }
                }
            }
        }
    }

    /// Lets the call go on, or makes it fail.
    pub fn answer(&self, call: &seccomp_notif, is_allowed: bool) {
        // The process may have been killed meanwhile.
        let _ = self.send(call.id, is_allowed);
    }

    fn send(&self, id: u64, is_allowed: bool) -> io::Result<()> {
        let (error, flags) =
            if is_allowed { (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE) } else { (-libc::EIO, 0) };
        let mut answer = libc::seccomp_notif_resp { id, val: 0, error, flags: flags as u32 };
        // SAFETY: this request reads a `seccomp_notif_resp`.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// In classic BPF: holds the listed calls, except for an `open` that only reads.
fn program() -> Vec<sock_filter> {
    let step = |code: u32, k: u32, skipped_if_false: usize| sock_filter {
        code: code as u16,
        jt: 0,
        jf: skipped_if_false as u8,
        k,
    };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0);
    let when_equal =
        |value, body: Vec<sock_filter>| [vec![step(BPF_JMP | BPF_JEQ, value, body.len())], body].concat();
    let hold = step(BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0);
    let allow = step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0);

    let mut code = vec![load(ARCHITECTURE)];
    for (column, architecture) in ARCHITECTURES.into_iter().enumerate() {
        let mut body = vec![load(NUMBER)];
        for (name, numbers) in CALLS {
            let verdict = match flags_argument(name) {
                Some(at) => {
                    let test = step(BPF_JMP | BPF_JSET, CHANGING_FLAGS as u32, 1);
                    vec![load(ARGUMENTS + 8 * at as u32), test, hold, allow]
                }
                None => vec![hold],
            };
            for &number in numbers[column] {
                body.extend(when_equal(number, verdict.clone()));
            }
        }
        body.push(allow);
        code.extend(when_equal(architecture, body));
    }
    code.push(allow);
    code
}
