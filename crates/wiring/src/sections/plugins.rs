//! The switches under `plugins`. No plugin is loaded, but OpenClaw has the browser, search and Discord as plugins.

use crate::error::Result;
use crate::reader::Entry;

/// Whether the plugin `id` is switched off, denied, or missing from the list of those that are allowed.
pub(crate) fn is_off(plugins: &Entry, id: &str) -> Result<bool> {
    for switch in [plugins.get("enabled"), plugins.get("entries").get(id).get("enabled")] {
        if switch.flag()? == Some(false) {
            return Ok(true);
        }
    }
    let has_id = |list: &[String]| list.iter().any(|name| name.eq_ignore_ascii_case(id));
    let allowed = plugins.get("allow").names()?.unwrap_or_default();
    let denied = plugins.get("deny").names()?.unwrap_or_default();
    Ok(has_id(&denied) || (!allowed.is_empty() && !has_id(&allowed)))
}
