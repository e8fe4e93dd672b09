//! How far a client has read each run of a tree, as an event id.
//!
//! Runs are taken in the order of their numbers, and neighbours that are equally far share one span. So the runs that
//! are over, and those that have not begun, add almost nothing to an id.
//!
//! An id is `s` and then each span: its count, and how many numbers it covers unless that is 1. A count is `-` for
//! [`ENDED`], or else in base 26 with letters, of which only the last is a capital. `sD7-990CB40` says that the client
//! has 3 events of the runs up to 7, all of the next 990, 2 of the next one, and 1 of the 40 after that.

use std::collections::BTreeMap;

/// The count of a run whose end the client has.
pub(super) const ENDED: usize = usize::MAX;
const BASE: usize = 26;

/// For the last run number of each span, how many events the client has of each run in the span.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Cursor(BTreeMap<i64, usize>);

impl Cursor {
    pub(super) fn parse(id: &str) -> Option<Self> {
        match id.strip_prefix('s') {
            Some(spans) => Self::parse_spans(spans),
            None => Self::parse_list(id),
        }
    }

    fn parse_spans(mut text: &str) -> Option<Self> {
        let mut cursor = Self::default();
        let mut last = 0_i64;
        while !text.is_empty() {
            let count_end = text.find(|c: char| c == '-' || c.is_ascii_uppercase())? + 1;
            let (count, rest) = text.split_at(count_end);
            text = rest.trim_start_matches(|c: char| c.is_ascii_digit());
            let width = match &rest[..rest.len() - text.len()] {
                "" => 1,
                digits => digits.parse().ok()?,
            };
            last = last.checked_add(width)?;
            cursor.0.insert(last, parse_count(count)?);
        }
        Some(cursor)
    }

    /// Reads the first release's ids, such as `7.4_8.e`, which name every run.
    fn parse_list(id: &str) -> Option<Self> {
        let mut cursor = Self::default();
        for pair in id.split('_') {
            let (number, count) = pair.split_once('.')?;
            let number: i64 = number.parse().ok()?;
            let count = if count == "e" { ENDED } else { count.parse().ok()? };
            if number > 0 {
                cursor.set(number - 1, number, count);
            }
        }
        Some(cursor)
    }

    pub(super) fn id(&self) -> String {
        let mut id = String::from("s");
        let mut previous = 0;
        for (&last, &count) in &self.0 {
            id.push_str(&count_text(count));
            if last - previous != 1 {
                id.push_str(&(last - previous).to_string());
            }
            previous = last;
        }
        id
    }

    /// How many of a run's events the client has.
    pub(super) fn count(&self, run: i64) -> usize {
        self.0.range(run..).next().map_or(0, |(_, count)| *count)
    }

    /// Sets the count of `run`. The numbers between it and `previous` must belong to no run of the tree.
    pub(super) fn set(&mut self, previous: i64, run: i64, count: usize) {
        let count_before = self.count(previous);
        while let Some((&last, _)) = self.0.range(previous..=run).next() {
            self.0.remove(&last);
        }
        if previous > 0 && count_before != count {
            self.0.insert(previous, count_before);
        }
        if self.count(run) != count {
            self.0.insert(run, count);
        }
    }
}

fn parse_count(text: &str) -> Option<usize> {
    if text == "-" {
        return Some(ENDED);
    }
    let mut count = 0_usize;
    for letter in text.bytes() {
        if !letter.is_ascii_alphabetic() {
            return None;
        }
        let digit = usize::from(letter.to_ascii_lowercase() - b'a');
        count = count.checked_mul(BASE)?.checked_add(digit)?;
    }
    Some(count)
}

fn count_text(count: usize) -> String {
    if count == ENDED {
        return "-".to_owned();
    }
    let letter = |zero: u8, value: usize| char::from(zero + (value % BASE) as u8);
    let mut text = String::from(letter(b'A', count));
    let mut rest = count / BASE;
    while rest > 0 {
        text.insert(0, letter(b'a', rest));
        rest /= BASE;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_keeps_every_count_in_any_order_of_progress() {
        let numbers = [1, 2, 3, 7, 8, 40, 41, 1000];
        let mut counts = [0; 8];
        let mut cursor = Cursor::default();
        let mut random = 1_usize;
        for _ in 0..5000 {
            random = (random * 75 + 74) % 65537;
            let index = random % 8;
            counts[index] = [0, 1, 1, 25, 26, 700, ENDED][random / 8 % 7];
            let previous = if index == 0 { 0 } else { numbers[index - 1] };
            cursor.set(previous, numbers[index], counts[index]);
            let read = Cursor::parse(&cursor.id()).unwrap();
            assert_eq!(numbers.map(|number| read.count(number)), counts);
            assert_eq!(read.count(1001), 0);
        }
    }

    #[test]
    fn runs_that_are_equally_far_share_a_span() {
        let mut cursor = Cursor::default();
        cursor.set(0, 7, 3);
        for run in 8..=1038 {
            cursor.set(run - 1, run, 1);
        }
        for run in 8..=997 {
            cursor.set(run - 1, run, ENDED);
        }
        cursor.set(997, 998, 2);
        assert_eq!(cursor.id(), "sD7-990CB40");
    }

    #[test]
    fn the_first_releases_ids_say_nothing_of_runs_that_they_do_not_name() {
        let cursor = Cursor::parse("7.4_9.e_10.e").unwrap();
        assert_eq!([6, 7, 8, 9, 10, 11].map(|run| cursor.count(run)), [0, 4, 0, ENDED, ENDED, 0]);
    }

    #[test]
    fn other_text_is_no_id() {
        for id in ["nonsense", "s7", "sa", "s中B", "sa-", "sB99999999999999999999", "7.", "7"] {
            assert_eq!(Cursor::parse(id), None, "{id}");
        }
    }
}
