//! What a journal keeps of a request, so that it can be written again: the choices that the journal does not imply,
//! and a digest of the body.

use xxhash_rust::xxh3::xxh3_64;

use crate::call::Call;
use crate::quirks::Quirks;

/// `QUIRKS.CAP.DIGEST`. This is a stored format.
pub(crate) fn write(call: &Call<'_>, body: &[u8]) -> String {
    let cap = call.cap.map(|cap| cap.to_string()).unwrap_or_default();
    // Each step hashes the whole history, so the hash must be fast. It guards against no attacker.
    let digest = xxh3_64(body);
    format!("{:x}.{cap}.{digest:x}", call.quirks.bits())
}

/// The quirks and the output cap of the request.
pub(crate) fn read(receipt: &str) -> Option<(Quirks, Option<u32>)> {
    let mut parts = receipt.split('.');
    let quirks = Quirks::from_bits(u32::from_str_radix(parts.next()?, 16).ok()?);
    Some((quirks, parts.next()?.parse().ok()))
}
