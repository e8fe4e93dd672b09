//! The little that the shared transactions need of a database.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use subagent_protocol::{RunId, SessionKey};

use crate::StoreError;

pub(crate) type Result<T> = std::result::Result<T, StoreError>;

pub(crate) trait Transaction<T>: Fn(&mut dyn Sql) -> Result<T> + Send + 'static {}

impl<T, F: Fn(&mut dyn Sql) -> Result<T> + Send + 'static> Transaction<T> for F {}

/// An open transaction.
///
/// Statements number their parameters as `?1`. A backend with row locks turns the comments `/*lock*/` and
/// `/*lock or skip*/` into its own clauses. There, each statement sees what was committed when it began, so:
///
/// - Whatever adds a message, or reads an inbox with the count of live children, first locks that session's row.
/// - A transaction takes its one name before any row, and the rows of children before those of their ancestors.
/// - Claims, heartbeats and pruning skip the sessions that others have locked.
///
/// `+ 0` or `|| ''` on a column keeps a planner off that column's index.
///
/// Statements run in the order in which they are given. Over a network, each wait for rows or for the clock is a round
/// trip, so queries that do not need each other's rows are all [sent](Self::send) before the first is read.
pub(crate) trait Sql {
    /// The statement may only be sent on its way: its failure then fails a later call, or the commit.
    fn execute(&mut self, statement: &str, params: &[Param<'_>]) -> Result<()>;

    fn query(&mut self, statement: &str, params: &[Param<'_>]) -> Result<Vec<Row>>;

    /// Starts a query whose rows are read later.
    fn send(&mut self, statement: &str, params: &[Param<'_>]) -> Result<Pending> {
        let pending = Pending::default();
        pending.fill(Ok(self.query(statement, params)?));
        Ok(pending)
    }

    /// Waits until all that was sent has been answered.
    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    /// The database's clock.
    fn now(&mut self) -> Result<i64>;

    /// Waits for other transactions that took this name. Taking a tree's root first puts its writes in one order.
    fn serialise_on(&mut self, name: &str) -> Result<()>;

    /// Notes that other processes can care about this transaction. Nothing that they do in answer to a mere hint may
    /// call this, or they would wake each other for ever.
    fn wake_others(&mut self);

    /// Makes sure that, if this worker's process dies or stalls, others can go on within `lease`.
    fn show_presence(&mut self, worker: &str, lease: Duration) -> Result<()>;

    /// Whether the worker's process is known to be gone, whatever its lease says.
    fn is_gone(&mut self, worker: &str) -> bool;

    fn first(&mut self, statement: &str, params: &[Param<'_>]) -> Result<Option<Row>> {
        Ok(self.query(statement, params)?.into_iter().next())
    }

    /// The one number that a statement returns.
    fn number(&mut self, statement: &str, params: &[Param<'_>]) -> Result<i64> {
        only_number(self.first(statement, params)?)
    }
}

/// The rows of a query, which may still be on their way.
#[derive(Clone, Default)]
#[must_use]
pub(crate) struct Pending(Rc<RefCell<Option<Result<Vec<Row>>>>>);

impl Pending {
    pub(crate) fn fill(&self, rows: Result<Vec<Row>>) {
        self.0.replace(Some(rows));
    }

    pub(crate) fn rows(self, sql: &mut dyn Sql) -> Result<Vec<Row>> {
        if self.0.borrow().is_none() {
            sql.wait()?;
        }
        self.0.take().unwrap_or_else(|| Err(StoreError::Damaged("a query has no answer".into())))
    }

    pub(crate) fn first(self, sql: &mut dyn Sql) -> Result<Option<Row>> {
        Ok(self.rows(sql)?.into_iter().next())
    }

    /// The one number that the query returns.
    pub(crate) fn number(self, sql: &mut dyn Sql) -> Result<i64> {
        only_number(self.first(sql)?)
    }
}

fn only_number(row: Option<Row>) -> Result<i64> {
    row.ok_or_else(|| StoreError::Damaged("a row is missing".into()))?.int()
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Param<'a> {
    Int(Option<i64>),
    Text(Option<&'a str>),
    Bytes(Option<&'a [u8]>),
}

macro_rules! param_from {
    ($($type:ty => $variant:ident($convert:expr),)+) => {$(
        impl<'a> From<$type> for Param<'a> {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }

        impl<'a> From<Option<$type>> for Param<'a> {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )+};
}

param_from! {
    i64 => Int(i64::from),
    bool => Int(i64::from),
    &'a str => Text(std::convert::identity),
    &'a [u8] => Bytes(std::convert::identity),
    &'a String => Text(String::as_str),
    &'a RunId => Text(RunId::as_str),
    &'a SessionKey => Text(SessionKey::as_str),
}

macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::sql::Param::from($value)),*] };
}
pub(crate) use params;

#[derive(Debug, PartialEq)]
pub(crate) enum Cell {
    Null,
    Int(i64),
    Text(String),
    Bytes(Vec<u8>),
}

/// A row whose columns are taken from left to right.
pub(crate) struct Row(std::vec::IntoIter<Cell>);

impl Row {
    pub(crate) fn new(cells: Vec<Cell>) -> Self {
        Self(cells.into_iter())
    }

    #[cfg(all(feature = "sqlite", feature = "postgres"))]
    pub(crate) fn into_cells(self) -> Vec<Cell> {
        self.0.collect()
    }

    pub(crate) fn maybe_int(&mut self) -> Result<Option<i64>> {
        match self.0.next() {
            Some(Cell::Null) => Ok(None),
            Some(Cell::Int(number)) => Ok(Some(number)),
            _ => Err(wrong_column("a number")),
        }
    }

    pub(crate) fn maybe_text(&mut self) -> Result<Option<String>> {
        match self.0.next() {
            Some(Cell::Null) => Ok(None),
            Some(Cell::Text(text)) => Ok(Some(text)),
            _ => Err(wrong_column("text")),
        }
    }

    pub(crate) fn int(&mut self) -> Result<i64> {
        self.maybe_int()?.ok_or_else(|| wrong_column("a number"))
    }

    pub(crate) fn count(&mut self) -> Result<u32> {
        u32::try_from(self.int()?).map_err(|_| wrong_column("a count"))
    }

    pub(crate) fn flag(&mut self) -> Result<bool> {
        Ok(self.int()? != 0)
    }

    pub(crate) fn text(&mut self) -> Result<String> {
        self.maybe_text()?.ok_or_else(|| wrong_column("text"))
    }

    pub(crate) fn bytes(&mut self) -> Result<Vec<u8>> {
        match self.0.next() {
            Some(Cell::Bytes(bytes)) => Ok(bytes),
            _ => Err(wrong_column("bytes")),
        }
    }

    pub(crate) fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(serde_json::from_str(&self.text()?)?)
    }
}

fn wrong_column(expected: &str) -> StoreError {
    StoreError::Damaged(format!("a column does not hold {expected}"))
}

/// Packs names, which hold no `|`, into one parameter. `replace(list, '|' || name || '|', '') <> list` tests for one in
/// any dialect.
pub(crate) fn name_list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().flat_map(|name| ["|", name, "|"]).collect()
}
