//! The cores that the process may use: by its affinity, by OpenMP's places, and by a container's CPU quota.

use crate::sys::{self, CoreSet};
use core::ffi::{CStr, c_int};

const LONGEST_PATH: usize = 400;

/// OpenMP's functions, if the program has them.
#[repr(C)]
struct Places {
    count: Option<extern "C" fn() -> c_int>,
    size: Option<extern "C" fn(c_int) -> c_int>,
    cores: Option<unsafe extern "C" fn(c_int, *mut c_int)>,
}

// Stable Rust has no weak references.
core::arch::global_asm!(
    ".weak omp_get_num_places, omp_get_place_num_procs, omp_get_place_proc_ids",
    ".pushsection .data.rel.ro.atlas_places, \"aw\"",
    ".globl atlas_places",
    ".hidden atlas_places",
    ".balign 8",
    "atlas_places: .quad omp_get_num_places, omp_get_place_num_procs, omp_get_place_proc_ids",
    ".popsection",
);

unsafe extern "C" {
    safe static atlas_places: Places;
}

/// Those of this thread. OpenMP may have bound it to one of its places, and then all of them count.
pub fn allowed() -> CoreSet {
    let mut set = sys::affinity();
    let is_bound = [c"OMP_PROC_BIND", c"OMP_PLACES", c"GOMP_CPU_AFFINITY"]
        .into_iter()
        .any(|it| sys::variable(it).is_some());
    let Places { count: Some(count), size: Some(size), cores: Some(cores) } = atlas_places else {
        return set;
    };
    let mut numbers = [0; 1024];
    for place in 0..if is_bound { count() } else { 0 } {
        let Some(own) = numbers.get_mut(..size(place) as usize) else { continue };
        // SAFETY: there is room for as many numbers as the place has.
        unsafe { cores(place, own.as_mut_ptr()) };
        for core in own.iter().map(|it| *it as usize) {
            set[core / 64 % set.len()] |= 1 << (core % 64);
        }
    }
    set
}

pub fn count() -> u64 {
    allowed().iter().map(|word| u64::from(word.count_ones())).sum::<u64>().max(1)
}

/// The whole cores that the process's control groups allow, and at least one.
pub fn quota() -> u64 {
    let mut groups = [0; 4096];
    quota_by(sys::read_file(c"/proc/self/cgroup", &mut groups), read_numbers)
}

/// `groups` has a line `NUMBER:CONTROLLERS:PATH` for each hierarchy. A quota may be set on any group of a path.
fn quota_by(groups: &[u8], read: impl Fn(&[&[u8]]) -> [Option<u64>; 2]) -> u64 {
    let mut least = u64::MAX;
    for line in groups.split(|byte| *byte == b'\n') {
        let mut fields = line.splitn(3, |byte| *byte == b':').skip(1);
        let (Some(controllers), Some(path)) = (fields.next(), fields.next()) else { continue };
        let is_v1 = controllers.split(|byte| *byte == b',').any(|it| it == b"cpu");
        if !is_v1 && !controllers.is_empty() {
            continue;
        }
        for end in (0..=path.len()).filter(|end| path.get(*end).is_none_or(|byte| *byte == b'/')) {
            let group = &path[..end];
            let [time, period] = if is_v1 {
                [b"/cpu.cfs_quota_us".as_slice(), b"/cpu.cfs_period_us"]
                    .map(|file| read(&[b"/sys/fs/cgroup/cpu", group, file])[0])
            } else {
                read(&[b"/sys/fs/cgroup", group, b"/cpu.max"])
            };
            if let Some(cores) = time.zip(period).and_then(|(time, period)| time.checked_div(period)) {
                least = least.min(cores.max(1));
            }
        }
    }
    least
}

/// The first two words of the file whose path is made of these parts.
fn read_numbers(parts: &[&[u8]]) -> [Option<u64>; 2] {
    let mut path = [0; LONGEST_PATH];
    for (slot, byte) in path.iter_mut().zip(parts.iter().copied().flatten()) {
        *slot = *byte;
    }
    let Ok(path) = CStr::from_bytes_until_nul(&path) else { return [None; 2] };
    let mut text = [0; 64];
    let mut words = sys::read_file(path, &mut text).split(|byte| *byte == b' ').map(leading_number);
    [words.next().flatten(), words.next().flatten()]
}

pub fn leading_number(text: &[u8]) -> Option<u64> {
    let digits = text.trim_ascii().iter().take_while(|byte| byte.is_ascii_digit()).take(9);
    digits.fold(None, |number, digit| Some(number.unwrap_or(0) * 10 + u64::from(digit - b'0')))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quota_with(groups: &str, files: &[(&str, [Option<u64>; 2])]) -> u64 {
        let read = |parts: &[&[u8]]| {
            files.iter().find(|it| it.0.as_bytes() == parts.concat()).map_or([None; 2], |it| it.1)
        };
        quota_by(groups.as_bytes(), read)
    }

    #[test]
    fn the_tightest_quota_on_the_way_to_the_root_counts() {
        let v2 = [
            ("/sys/fs/cgroup/job/step/cpu.max", [None, Some(100)]),
            ("/sys/fs/cgroup/job/cpu.max", [Some(250), Some(100)]),
            ("/sys/fs/cgroup/cpu.max", [Some(800), Some(100)]),
        ];
        assert_eq!(quota_with("0::/job/step\n", &v2), 2);
        assert_eq!(quota_with("0::/other\n", &v2), 8);
        let v1 = [
            ("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", [Some(50), None]),
            ("/sys/fs/cgroup/cpu/cpu.cfs_period_us", [Some(100), None]),
        ];
        assert_eq!(quota_with("3:cpuset:/\n2:cpu,cpuacct:/docker/1f\n", &v1), 1);
        assert_eq!(quota_with("3:cpuset:/\n", &v1), u64::MAX);
    }
}
