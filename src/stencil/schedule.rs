//! Cuts the iterations into rounds.

use std::iter;

use super::abi::CHECK_EVERY;

/// A number that changes from one iteration to the next, such as a step size.
#[derive(Clone, Copy)]
pub struct Sequence {
    pub term: f64,
    pub next: fn(f64) -> f64,
}

impl Sequence {
    pub fn after(self, iterations: usize) -> Self {
        Self { term: (0..iterations).fold(self.term, |term, _| (self.next)(term)), ..self }
    }

    /// Endless: each iteration's term, and the next one's.
    pub fn pairs(self) -> impl Iterator<Item = [f64; 2]> {
        let pair = move |term| Some([term, (self.next)(term)]);
        iter::successors(pair(self.term), move |&[_, term]| pair(term))
    }
}

#[derive(Clone, Copy)]
pub struct Schedule {
    pub iterations: usize,
    /// The tolerance squared, with its sign: a negative one is checked but never met.
    pub threshold: f64,
    sequence: Sequence,
}

/// Iterations that a back end does in one trip through memory.
#[derive(Clone, Copy)]
pub struct Round {
    pub start: usize,
    pub end: usize,
    /// The last iteration is checked, and each fifth before it; or, if this is 0, none.
    pub checks: usize,
    /// From the round's first iteration on.
    pub sequence: Sequence,
}

impl Schedule {
    pub fn new(iterations: usize, tolerance: f32, sequence: Sequence) -> Self {
        Self { iterations, threshold: f64::from(tolerance) * f64::from(tolerance.abs()), sequence }
    }

    pub fn is_checked(&self) -> bool {
        self.threshold != 0.0
    }

    pub fn up_to(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    pub fn unchecked(self) -> Self {
        Self { threshold: 0.0, ..self }
    }

    /// Of up to `longest` iterations each. A check compares two successive images, so it ends a
    /// round. If `longest` allows, the iteration before it is in that round too.
    pub fn rounds(self, longest: usize) -> impl Iterator<Item = Round> + Clone {
        let from = move |start: usize, sequence| {
            let limit = self.iterations.min(start + longest);
            let last_check = limit - (limit - 1) % CHECK_EVERY;
            let (end, checks) = if self.is_checked() && last_check > start {
                (last_check, (last_check - start).div_ceil(CHECK_EVERY))
            } else {
                (limit, 0)
            };
            (start < end).then_some(Round { start, end, checks, sequence })
        };
        let next = move |round: &Round| from(round.end, round.sequence.after(round.len()));
        iter::successors(from(0, self.sequence), next)
    }
}

impl Round {
    pub fn len(&self) -> usize {
        self.end - self.start
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn rounds_do_each_iteration_and_each_check_once() {
        let longest = prop_oneof![Just(1), CHECK_EVERY..21];
        plankit::for_all(
            300,
            (1..200_usize, longest, any::<bool>()),
            |(count, longest, checked)| {
                let counting = Sequence { term: 0.0, next: |term| term + 1.0 };
                let (mut done, mut checks) = (0, Vec::new());
                for round in Schedule::new(count, f32::from(checked), counting).rounds(longest) {
                    assert_eq!((round.start, round.sequence.term), (done, done as f64));
                    assert!((1..=longest).contains(&round.len()));
                    for checkpoint in
                        (0..round.checks).rev().map(|back| round.end - back * CHECK_EVERY)
                    {
                        assert!(checkpoint == 1 || longest == 1 || checkpoint - round.start >= 2);
                        checks.push(checkpoint);
                    }
                    done = round.end;
                }
                let wanted: Vec<_> = (1..=count).step_by(CHECK_EVERY).filter(|_| checked).collect();
                assert_eq!((done, checks), (count, wanted));
            },
        );
    }
}
