//! Programs written against earlier releases, which run as doctests against today's crates.

#[cfg(doctest)]
#[doc = include_str!("../f343cef.md")]
mod f343cef {}
