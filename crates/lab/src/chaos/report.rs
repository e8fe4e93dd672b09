use std::collections::BTreeMap;
use std::fmt;

const EXAMPLES_SHOWN: usize = 3;

/// A broken promise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// An accepted run, its outcome or its confirmed effect is missing.
    Lost,
    /// A result is in its requester's journal, and no request that the requester's model answered held it whole.
    Unread,
    /// A run started, ended or reported twice, or a call got two results.
    Doubled,
    /// A command ran twice, or a finished child of a batch or a workflow went to the model again.
    Repeated,
    /// A run is still live long after the faults have stopped.
    Stuck,
    /// A run was given up as the cause of crashes. None is, since every kill comes from outside.
    Wedged,
    /// A process outlived its runtime.
    Survived,
    /// A run or a command failed, a request was malformed, or messages were left out with no summary.
    Failed,
}

const FAULTS: [(Fault, &str); 8] = [
    (Fault::Lost, "lost results"),
    (Fault::Unread, "results that no model read"),
    (Fault::Doubled, "doubled results"),
    (Fault::Repeated, "repeated side effects"),
    (Fault::Stuck, "stuck runs"),
    (Fault::Wedged, "wedged runs"),
    (Fault::Survived, "surviving processes"),
    (Fault::Failed, "other failures"),
];

/// What was done, and what went wrong.
#[derive(Debug, Default)]
pub struct Report {
    tallies: BTreeMap<&'static str, usize>,
    /// Each fault, with where it was found.
    pub faults: Vec<(Fault, String)>,
}

impl Report {
    /// How often something that is no fault happened.
    pub fn tally(&self, name: &str) -> usize {
        self.tallies.get(name).copied().unwrap_or(0)
    }

    /// Adds the counts and the faults of `other` to this one's.
    pub fn merge(&mut self, other: Self) {
        for (name, count) in other.tallies {
            self.add(name, count);
        }
        self.faults.extend(other.faults);
    }

    pub(super) fn add(&mut self, name: &'static str, count: usize) {
        *self.tallies.entry(name).or_default() += count;
    }

    pub(super) fn blame(&mut self, fault: Fault, places: impl IntoIterator<Item = String>) {
        self.faults.extend(places.into_iter().map(|place| (fault, place)));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, count) in &self.tallies {
            writeln!(out, "{count:>7}  {name}")?;
        }
        for (fault, name) in FAULTS {
            let found = self.faults.iter().filter(|(kind, _)| *kind == fault);
            write!(out, "\n{:>7}  {name}", found.clone().count())?;
            for (_, place) in found.take(EXAMPLES_SHOWN) {
                write!(out, "\n           {place}")?;
            }
        }
        Ok(())
    }
}
