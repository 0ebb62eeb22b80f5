//! The choices that make a program. Any tape gives a valid one, and a shorter or smaller tape a simpler one.

pub struct Tape {
    choices: Vec<u16>,
    at: usize,
    /// Without it, the choices after the last are all 0.
    source: Option<fastrand::Rng>,
}

impl Tape {
    pub fn seeded(seed: u64) -> Tape {
        Tape { choices: Vec::new(), at: 0, source: Some(fastrand::Rng::with_seed(seed)) }
    }

    pub fn replaying(choices: Vec<u16>) -> Tape {
        Tape { choices, at: 0, source: None }
    }

    pub fn into_choices(mut self) -> Vec<u16> {
        self.choices.truncate(self.at);
        self.choices
    }

    pub fn below(&mut self, count: usize) -> usize {
        if self.at == self.choices.len() {
            self.choices.push(self.source.as_mut().map_or(0, |it| it.u16(..count as u16)));
        }
        self.choices[self.at] %= count as u16;
        self.at += 1;
        self.choices[self.at - 1].into()
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) + percent >= 100
    }

    pub fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())].clone()
    }

    /// The position of one of the weights.
    pub fn weighted(&mut self, weights: &[usize]) -> usize {
        let point = self.below(weights.iter().sum());
        let mut sum = 0;
        let passes_point = |weight: &usize| {
            sum += weight;
            sum > point
        };
        weights.iter().position(passes_point).unwrap_or_default()
    }
}

/// The simplest tape found for which `still_fails` holds, in at most so many attempts.
pub fn shrink(mut best: Vec<u16>, attempts: usize, mut still_fails: impl FnMut(&[u16]) -> bool) -> Vec<u16> {
    let mut left = attempts;
    loop {
        let before = best.clone();
        for size in [64, 32, 16, 8, 4, 2, 1] {
            for start in (0..best.len()).step_by(size).rev() {
                for deletes in [true, false] {
                    let mut simpler = best.clone();
                    let end = best.len().min(start + size);
                    if start >= end {
                        continue;
                    }
                    if deletes {
                        drop(simpler.drain(start..end))
                    } else {
                        simpler[start..end].fill(0)
                    }
                    if simpler != best && left > 0 {
                        left -= 1;
                        best = if still_fails(&simpler) { simpler } else { best };
                    }
                }
            }
        }
        if best == before {
            return best;
        }
    }
}
