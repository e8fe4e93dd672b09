//! Recognising, creating and upgrading the tables, in the connection's current schema.

use super::connection::Connection;
use super::failure::Failure;
use super::transaction::Attempt;
use super::{Shared, dialect};
use crate::StoreError;
use crate::sql::{MIGRATIONS, Sql};

const KNOWN: i64 = MIGRATIONS.len() as i64;

/// The tables and views that no extension brought.
const TABLES: &str = "SELECT c.relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = current_schema() AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT EXISTS
        (SELECT 1 FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e')";

pub(super) fn migrate(connection: &mut Connection, shared: &Shared) -> Result<(), Failure> {
    let place = &shared.target.place;
    Attempt::new(connection, shared).write(|sql| {
        sql.serialise_on("subagent set-up")?;
        let found = format(sql, place)?;
        if found == 0 {
            check_encoding(sql, place)?;
            sql.script("CREATE TABLE subagent_format AS SELECT 0::bigint AS format".into())?;
        }
        for (format, script) in (1..).zip(MIGRATIONS).filter(|(format, _)| *format > found) {
            sql.script(format!(
                "{}; UPDATE subagent_format SET format = {format}",
                dialect::migration(script)
            ))?;
        }
        Ok(())
    })
}

/// The database may have been upgraded or replaced since the last connection.
pub(super) fn check(connection: &mut Connection, shared: &Shared) -> Result<(), Failure> {
    let place = &shared.target.place;
    Attempt::new(connection, shared).read(|sql| match format(sql, place)? {
        KNOWN => Ok(()),
        _ => Err(StoreError::unavailable(place, "its tables are gone, or have an older format")),
    })
}

/// How many migrations the store has had.
fn format(sql: &mut dyn Sql, place: &str) -> Result<i64, StoreError> {
    let tables = sql.query(TABLES, &[])?.into_iter().map(|mut row| row.text());
    let tables = tables.collect::<Result<Vec<_>, _>>()?;
    if tables.is_empty() {
        return Ok(0);
    }
    if !tables.iter().any(|name| name == "subagent_format") {
        return Err(StoreError::NotAStore { place: place.to_owned() });
    }
    match sql.number("SELECT format FROM subagent_format", &[])? {
        found if found > KNOWN => {
            Err(StoreError::NewerFormat { place: place.to_owned(), found, known: KNOWN })
        }
        found => Ok(found),
    }
}

fn check_encoding(sql: &mut dyn Sql, place: &str) -> Result<(), StoreError> {
    let narrow = "SELECT name FROM current_setting('server_encoding') name WHERE name NOT IN ('UTF8', 'SQL_ASCII')";
    let Some(mut row) = sql.first(narrow, &[])? else { return Ok(()) };
    Err(StoreError::Invalid(format!(
        "the database {place} has the encoding {}, which cannot hold every text; create it with ENCODING 'UTF8'",
        row.text()?
    )))
}
