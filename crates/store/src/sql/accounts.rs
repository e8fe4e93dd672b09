//! Running totals for budgets. A tree's accounts are only written under its lock.

use subagent_protocol::{RunId, Spent, Usage};

use super::connection::{Result, Sql, params};

const NANO: f64 = 1e9;
/// No true count comes near this, and sums of it cannot overflow a column.
const LARGEST_CHARGE: u64 = 1 << 44;

pub(super) fn charge(sql: &mut dyn Sql, account: &RunId, spent: &Spent) -> Result<()> {
    let usage = &spent.usage;
    let column = |count: u64| count.min(LARGEST_CHARGE) as i64;
    sql.execute(
        "INSERT INTO accounts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (run) DO UPDATE SET
             runs = accounts.runs + ?2, input_tokens = accounts.input_tokens + ?3,
             output_tokens = accounts.output_tokens + ?4, cache_read_tokens = accounts.cache_read_tokens + ?5,
             cache_write_tokens = accounts.cache_write_tokens + ?6, nano_dollars = accounts.nano_dollars + ?7,
             estimates = accounts.estimates + ?8",
        params![
            account,
            column(spent.runs),
            column(usage.input_tokens),
            column(usage.output_tokens),
            column(usage.cache_read_tokens),
            column(usage.cache_write_tokens),
            column((usage.cost_usd.unwrap_or(0.0) * NANO).round() as u64),
            usage.estimated,
        ],
    )?;
    Ok(())
}

pub(super) fn spent(sql: &mut dyn Sql, account: &RunId) -> Result<Option<Spent>> {
    let row = sql.first(
        "SELECT runs, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, nano_dollars, estimates
         FROM accounts WHERE run = ?1",
        params![account],
    )?;
    let Some(mut row) = row else { return Ok(None) };
    let mut next = || row.int().map(i64::unsigned_abs);
    let runs = next()?;
    let mut usage = Usage::new(next()?, next()?);
    usage.cache_read_tokens = next()?;
    usage.cache_write_tokens = next()?;
    let nano_dollars = next()?;
    if nano_dollars > 0 {
        usage.cost_usd = Some(nano_dollars as f64 / NANO);
    }
    usage.estimated = next()? > 0;
    Ok(Some(Spent::new(usage, runs)))
}
