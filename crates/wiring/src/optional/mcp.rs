//! The client of MCP servers.

use std::path::PathBuf;

pub(crate) use subagent_mcp::{Connection, Server};

use crate::error::Result;
use crate::reader::Entry;
use crate::sections::{MILLISECOND, SECOND};

pub(crate) fn server(name: &str, entry: &Entry) -> Result<Server> {
    let transport = entry.get("transport").or(entry.get("type"));
    if transport.text()?.is_some_and(|name| name.eq_ignore_ascii_case("sse")) {
        return Err(transport.unusable("only stdio and streamable-http are supported"));
    }
    let command = entry.get("command");
    let mut server = match (command.optional(Entry::name)?, entry.get("url").url()?) {
        (Some(program), None) if program.contains('/') => Server::stdio(name, command.path()?),
        (Some(program), None) => Server::stdio(name, PathBuf::from(program)),
        (None, Some(url)) => Server::http(name, url),
        _ => return Err(entry.error("needs either command or url")),
    };
    let args = entry.get("args").items()?.iter().map(Entry::scalar).collect::<Result<Vec<_>>>()?;
    args.iter().for_each(|arg| entry.reader.hold_url_secrets(&entry.key, arg));
    server = server.args(args);
    for (name, value) in entry.get("env").pairs()? {
        server = server.env(name, value);
    }
    for (name, value) in entry.get("headers").pairs()? {
        server = server.header(name, value);
    }
    let timeout = |milliseconds, seconds| -> Result<_> {
        let in_seconds = entry.get(seconds).duration(SECOND, 1)?;
        Ok(entry.get(milliseconds).duration(MILLISECOND, 1)?.or(in_seconds))
    };
    server = entry.get("cwd").optional(Entry::path)?.into_iter().fold(server, Server::cwd);
    server = entry.get("description").text()?.into_iter().fold(server, Server::description);
    let connect = timeout("connectionTimeoutMs", "connectTimeout")?;
    server = connect.into_iter().fold(server, Server::connect_timeout);
    Ok(timeout("requestTimeoutMs", "timeout")?.into_iter().fold(server, Server::call_timeout))
}
