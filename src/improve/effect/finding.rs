//! What may be claimed from how often a pattern recurred before and after a change.

use serde::Serialize;

/// For a 90% interval, as in the gate.
const Z: f64 = 1.645;
/// With fewer uses since, no difference means only that we cannot tell yet.
const ENOUGH_USES: usize = 20;
/// With fewer on either side, not even a difference is believed.
const FEWEST_USES: usize = 5;
/// How often each of the two ways to claim a fall may do so by chance.
const CHANCE: f64 = 0.025;
/// Patterns that never became pages were in the running too, so there were at least this many.
const FEWEST_RIVALS: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Finding {
    #[strum(to_string = "merged, not deployed")]
    NotDeployed,
    /// The item is again exactly as it was before the change.
    #[strum(to_string = "merged, then reverted")]
    Reverted,
    /// What followed a use has not been through the sifter or the maintainer.
    #[strum(to_string = "not sorted yet (`wikiskill maintain`)")]
    Unsorted,
    #[strum(to_string = "too early")]
    TooEarly,
    #[strum(to_string = "too few uses before it")]
    NoBaseline,
    #[strum(to_string = "recurs less")]
    Better,
    /// The fall is no more than a pattern that was picked at its peak often shows by itself.
    #[strum(to_string = "lower, but it was picked at its peak")]
    Lower,
    #[strum(to_string = "recurs more")]
    Worse,
    #[strum(to_string = "no clear change")]
    Unchanged,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub(crate) struct Rate {
    pub uses: usize,
    /// Uses after which one of the change's patterns showed.
    pub recurred: usize,
    /// Further uses, which are not counted until the maintainer has sorted what followed them.
    #[serde(skip)]
    pub unsorted: usize,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Rates {
    pub before: Rate,
    /// The part of `before` that came after the change was proposed, and had no say in that.
    pub since_picked: Rate,
    pub after: Rate,
}

impl Rate {
    pub(crate) fn share(self) -> f64 {
        self.recurred as f64 / self.uses.max(1) as f64
    }

    /// `recurred` is None until what followed the use is sorted.
    pub(super) fn add(&mut self, recurred: Option<bool>) {
        match recurred {
            Some(recurred) => {
                self.uses += 1;
                self.recurred += usize::from(recurred);
            }
            None => self.unsorted += 1,
        }
    }

    /// With every unsorted use counted as this.
    fn assuming(self, recurred: bool) -> Self {
        let added = if recurred { self.unsorted } else { 0 };
        Self { uses: self.uses + self.unsorted, recurred: self.recurred + added, unsorted: 0 }
    }

    /// How far Wilson's interval reaches below and above the share.
    fn reach(self) -> [f64; 2] {
        let share = self.share();
        let uses = self.uses as f64;
        let centre = (share + Z * Z / (2.0 * uses)) / (1.0 + Z * Z / uses);
        let half = Z * (share * (1.0 - share) / uses + Z * Z / (4.0 * uses * uses)).sqrt()
            / (1.0 + Z * Z / uses);
        [share - centre + half, centre + half - share]
    }
}

/// Newcombe's interval for a difference of two shares.
fn difference(before: Rate, after: Rate) -> [f64; 2] {
    let change = after.share() - before.share();
    let [before_down, before_up] = before.reach();
    let [after_down, after_up] = after.reach();
    [change - after_down.hypot(before_up), change + after_up.hypot(before_down)]
}

/// The logarithm of the number of ways to choose `chosen` of `all`.
fn log_choices(all: usize, chosen: usize) -> f64 {
    (1..=chosen).map(|step| ((all - chosen + step) as f64 / step as f64).ln()).sum()
}

/// Fisher's exact test: the chance that so few of the recurrences would come after the change.
fn chance_of_fall(before: Rate, after: Rate) -> f64 {
    let recurred = before.recurred + after.recurred;
    let all_ways = log_choices(before.uses + after.uses, recurred);
    let mut chance = 0.0;
    for late in recurred.saturating_sub(before.uses)..=after.recurred {
        let ways = log_choices(after.uses, late) + log_choices(before.uses, recurred - late);
        chance += (ways - all_ways).exp();
    }
    chance
}

impl Rates {
    /// A 90% interval for the rate after less the rate before.
    pub(super) fn interval(self) -> Option<[f64; 2]> {
        let Self { before, after, .. } = self;
        if before.uses.min(after.uses) < FEWEST_USES || after.unsorted > 0 {
            return None;
        }
        Some(difference(before, after))
    }

    /// A pattern is picked because it stood out among the wiki's `pages`, and then tends to fall by
    /// itself. So a fall must be too large for any of them to show by chance, or else show against
    /// the uses since the pick.
    fn has_fallen(self, pages: usize) -> bool {
        let after = self.after.assuming(true);
        let rivals = pages.max(FEWEST_RIVALS) as f64;
        self.before.uses.min(self.after.uses) >= FEWEST_USES
            && (chance_of_fall(self.before.assuming(false), after) <= CHANCE / rivals
                || chance_of_fall(self.since_picked.assuming(false), after) <= CHANCE)
    }

    /// An unsorted use may have been a recurrence, so it bars the claim that it would weaken.
    pub(super) fn finding(self, pages: usize) -> Finding {
        if self.has_fallen(pages) {
            return Finding::Better;
        }
        if self.after.unsorted > 0 {
            return Finding::Unsorted;
        }
        match self.interval() {
            Some([_, high]) if high < 0.0 => Finding::Lower,
            Some([low, _]) if low > 0.0 && self.before.unsorted > 0 => Finding::Unsorted,
            Some([low, _]) if low > 0.0 => Finding::Worse,
            _ if self.after.uses < ENOUGH_USES => Finding::TooEarly,
            Some(_) => Finding::Unchanged,
            None => Finding::NoBaseline,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_for_none_against_all_stays_within_what_is_possible() {
        let [low, high] = difference(
            Rate { uses: 10, recurred: 10, unsorted: 0 },
            Rate { uses: 10, recurred: 0, unsorted: 0 },
        );
        // Wilson's bound for 0 of 10 is z² / (10 + z²), once on each side.
        assert!(
            (low + 1.0).abs() < 1e-9 && (high + 1.0 - 0.21297 * 2f64.sqrt()).abs() < 1e-4,
            "{low} {high}"
        );
    }

    #[test]
    fn the_chance_of_a_fall_is_that_of_dealing_the_recurrences() {
        let before = Rate { uses: 4, recurred: 3, unsorted: 0 };
        let after = Rate { uses: 4, recurred: 1, unsorted: 0 };
        // Of the 70 ways to place 4 among 8, one has none after and 16 have one.
        assert!((chance_of_fall(before, after) - 17.0 / 70.0).abs() < 1e-9);
        assert!((chance_of_fall(Rate::default(), after) - 1.0).abs() < 1e-9);
    }

    /// Whether a pattern follows each use, one time in ten on average.
    struct Pattern {
        has_bursts: bool,
        in_burst: bool,
    }

    impl Pattern {
        /// A burst lasts 30 uses and fills a fifth of the time.
        fn live(&mut self, random: &mut fastrand::Rng, uses: usize, left: f64) -> Rate {
            let mut rate = Rate::default();
            for _ in 0..uses {
                self.in_burst ^=
                    random.f64() < if self.in_burst { 1.0 / 30.0 } else { 1.0 / 120.0 };
                let chance = match (self.has_bursts, self.in_burst) {
                    (false, _) => 0.1,
                    (true, true) => 0.34,
                    (true, false) => 0.04,
                };
                rate.add(Some(random.f64() < chance * left));
            }
            rate
        }
    }

    /// Of 8 patterns, the worst in 30 uses gets a change that leaves `left` of it. The old text has
    /// `waiting` more uses, and the new one 60.
    fn share_that_recurs_less(has_bursts: bool, waiting: usize, left: f64) -> f64 {
        const TRIALS: u32 = 2_000;
        let mut random = fastrand::Rng::with_seed(1);
        let mut claims = 0;
        for _ in 0..TRIALS {
            let mut patterns = Vec::new();
            for _ in 0..8 {
                let mut pattern = Pattern { has_bursts, in_burst: random.f64() < 0.2 };
                patterns.push((pattern.live(&mut random, 30, 1.0), pattern));
            }
            let worst = patterns.into_iter().max_by_key(|(rate, _)| rate.recurred);
            let (mut before, mut pattern) = worst.unwrap();
            let since_picked = pattern.live(&mut random, waiting, 1.0);
            before.uses += since_picked.uses;
            before.recurred += since_picked.recurred;
            let rates = Rates { before, since_picked, after: pattern.live(&mut random, 60, left) };
            claims += u32::from(rates.finding(8) == Finding::Better);
        }
        let share = f64::from(claims) / f64::from(TRIALS);
        println!(
            "bursts: {has_bursts}, {waiting} uses waiting, {left} left: {:.1}%",
            100.0 * share
        );
        share
    }

    #[test]
    fn did_it_work_meets_its_targets() {
        for waiting in [0, 30] {
            assert!(share_that_recurs_less(false, waiting, 1.0) <= 0.05);
            assert!(share_that_recurs_less(false, waiting, 0.0) >= 0.35);
            assert!(share_that_recurs_less(true, waiting, 1.0) <= 0.35);
        }
    }
}
