//! How busy other programs keep the machine. Threads that must share their cores lose any timing.

/// Processor time so far, in the kernel's ticks.
#[derive(Clone, Copy, Debug)]
pub struct Ticks {
    all: u64,
    /// Neither idle, nor spent by us or by a child that has ended.
    others: u64,
}

impl Ticks {
    pub fn now() -> Option<Ticks> {
        let read = |path| std::fs::read_to_string(path).ok();
        Ticks::parse(&read("/proc/stat")?, &read("/proc/self/stat")?)
    }

    fn parse(machine: &str, process: &str) -> Option<Ticks> {
        let numbers = |text: &str, first, count| -> Option<Vec<u64>> {
            text.split_whitespace().skip(first).take(count).map(|word| word.parse().ok()).collect()
        };
        let states = numbers(machine, 1, 8)?;
        let ours: u64 = numbers(process.rsplit_once(')')?.1, 11, 4)?.iter().sum();
        let all = states.iter().sum::<u64>();
        let idle = states.get(3..5)?.iter().sum::<u64>();
        Some(Ticks { all, others: (all - idle).saturating_sub(ours) })
    }

    /// The share of all cores that other programs have used since `earlier`.
    pub fn others_share_since(self, earlier: Ticks) -> f64 {
        self.others.saturating_sub(earlier.others) as f64 / self.all.saturating_sub(earlier.all).max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_own_children_are_not_other_programs() {
        let before =
            Ticks::parse("cpu 100 0 0 100 0 0 0 0 0 0", "7 (a) b) S 1 1 1 0 -1 0 0 0 0 0 1 0 0 0 20");
        let after =
            Ticks::parse("cpu 240 0 10 150 0 0 0 0 0 0", "7 (a) b) S 1 1 1 0 -1 0 0 0 0 0 1 0 90 10 20");
        assert_eq!(after.unwrap().others_share_since(before.unwrap()), 0.25);
    }
}
