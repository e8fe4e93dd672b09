use subagent_address_guard::AddressGuard;

use crate::error::Result;
use crate::reader::Entry;

pub(crate) struct Cron;

pub(crate) fn read(root: &Entry, _: &AddressGuard) -> Result<Cron> {
    let section = root.get("cron");
    if section.is_set() {
        section.warn("is ignored, since this build lacks the Cargo feature `schedule`");
    }
    Ok(Cron)
}
