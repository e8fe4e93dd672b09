use std::sync::Arc;

use subagent_address_guard::AddressGuard;
use subagent_protocol::Tool;

use crate::error::Result;
use crate::reader::Entry;

const LACKING: &str = "this build lacks the Cargo feature `web`";

pub(crate) fn fetch(section: &Entry, _: &AddressGuard) -> Result<Option<Arc<dyn Tool>>> {
    if section.is_set() {
        section.warn(format!("web_fetch is not offered, since {LACKING}"));
    }
    Ok(None)
}

pub(crate) fn search(section: Entry, _: &Entry) -> Result<Option<Arc<dyn Tool>>> {
    if section.is_set() { Err(section.unusable(LACKING)) } else { Ok(None) }
}
