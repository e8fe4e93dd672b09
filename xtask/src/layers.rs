//! The architecture as rules: a crate depends only on lower layers, and on nothing that it must not know.

use crate::workspace::Package;

/// From the bottom up, without the `subagent-` prefix. The last two are not part of the product.
const LAYERS: &[&[&str]] = &[
    &["protocol", "workspace", "address-guard", "shell"],
    &[
        "tool-policy",
        "sampling",
        "prompt",
        "announce",
        "session",
        "profile",
        "store",
        "schema",
        "process",
        "typed-tool",
    ],
    &["plan"],
    &["decision"],
    &[
        "core",
        "providers",
        "local-model",
        "tools",
        "exec",
        "web",
        "media",
        "memory",
        "mcp",
        "worktree",
        "acp",
        "discord",
    ],
    &["delegation", "clients", "hooks", "telemetry"],
    &["workflow"],
    &["schedule"],
    &["wiring"],
    &["config", "batch", "mcp-server", "discord-bot", "gateway"],
    &["subagent"],
    &["cli"],
    &["testkit"],
    &["tests", "compatibility", "lab", "xtask"],
];

/// Something that a crate must not know, and the packages that would teach it.
///
/// A name also stands for its family: `tokio` covers `tokio-util`.
struct Topic(&'static str, &'static [&'static str]);

const RUNTIME: Topic = Topic("an async runtime", &["tokio", "async-std", "smol", "mio"]);
const HTTP: Topic = Topic("HTTP", &["reqwest", "hyper", "http", "axum", "ureq", "tower-http"]);
const SQL: Topic =
    Topic("SQL", &["rusqlite", "libsqlite3", "postgres", "tokio-postgres", "deadpool", "sqlx"]);
const FILES: Topic = Topic(
    "files",
    &["cap", "ignore", "walkdir", "tempfile", "libc", "rustix", "subagent-workspace"],
);
const CLOCK: Topic = Topic("the clock", &["jiff", "chrono", "time"]);
const CONFIG: Topic = Topic("config files", &["json5", "toml", "serde-saphyr", "serde_yaml"]);
const FRONT_END: Topic =
    Topic("a front end", &["clap", "indicatif", "rustyline", "axum", "askama"]);

fn must_not_know(name: &str) -> &'static [Topic] {
    match name {
        "protocol" | "tool-policy" | "sampling" | "prompt" | "announce" | "session"
        | "decision" => &[RUNTIME, HTTP, SQL, FILES, CLOCK, FRONT_END],
        "workspace" => &[RUNTIME, HTTP, SQL, FRONT_END],
        "profile" => &[SQL, FRONT_END],
        "plan" | "core" => &[HTTP, SQL, CONFIG, FRONT_END],
        "delegation" => &[FRONT_END],
        _ => &[],
    }
}

impl Topic {
    fn covers(&self, package: &str) -> bool {
        let mut rests = self.1.iter().filter_map(|family| package.strip_prefix(family));
        rests.any(|rest| rest.is_empty() || rest.starts_with(['-', '_']))
    }
}

fn short(package: &str) -> &str {
    package.strip_prefix("subagent-").unwrap_or(package)
}

fn layer(package: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&short(package)))
}

/// Every broken rule among the workspace's direct dependencies. Dev-dependencies are exempt.
pub(crate) fn violations(members: &[Package]) -> Vec<String> {
    let mut found = Vec::new();
    for Package { name: from, dependencies, .. } in members {
        let Some(own_layer) = layer(from) else {
            found.push(format!("{from} has no layer; give it one in xtask/src/layers.rs"));
            continue;
        };
        let shipped = dependencies.iter().filter(|edge| edge.kind.as_deref() != Some("dev"));
        for to in shipped.map(|edge| &edge.name) {
            if members.iter().any(|member| member.name == *to)
                && let Some(other_layer) = layer(to)
                && other_layer >= own_layer
            {
                found.push(format!(
                    "{from} (layer {own_layer}) depends on {to} (layer {other_layer}), \
                     but arrows point down only"
                ));
            }
            if let Some(topic) = must_not_know(short(from)).iter().find(|topic| topic.covers(to)) {
                found.push(format!("{from} depends on {to}, but must not know {}", topic.0));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::Dependency;

    /// Checks members given as `name: dependency dev/dependency`, where `+` is the usual prefix.
    fn check(graph: &[&str]) -> Vec<String> {
        let dependency = |word: &str| match word.split_once('/') {
            Some((kind, name)) => Dependency { name: name.into(), kind: Some(kind.into()) },
            None => Dependency { name: word.into(), kind: None },
        };
        let package = |line: &&str| {
            let line = line.replace('+', "subagent-");
            let (name, dependencies) = line.split_once(':').unwrap();
            let dependencies = dependencies.split_whitespace().map(dependency).collect();
            Package {
                name: name.into(),
                manifest_path: "Cargo.toml".into(),
                dependencies,
                features: Default::default(),
            }
        };
        violations(&graph.iter().map(package).collect::<Vec<_>>())
    }

    #[test]
    fn arrows_that_point_down_pass() {
        let graph = [
            "+protocol: serde dev/tokio",
            "+store: +protocol rusqlite",
            "+core: +store tokio httpdate dev/+testkit",
            "+wiring: +core",
            "+gateway: +wiring",
            "+cli: +wiring +gateway",
            "+testkit: +protocol",
        ];
        assert_eq!(check(&graph), [""; 0]);
    }

    #[test]
    fn every_kind_of_broken_rule_is_named() {
        let graph = [
            "+protocol: tokio-util",
            "+store: build/+core",
            "+core: reqwest",
            "+tools: +core",
            "+wiring: +cli",
            "+cli: +testkit",
            "+testkit:",
            "+stray:",
        ];
        let down = "but arrows point down only";
        assert_eq!(
            check(&graph),
            [
                "subagent-protocol depends on tokio-util, but must not know an async runtime",
                &format!("subagent-store (layer 1) depends on subagent-core (layer 4), {down}"),
                "subagent-core depends on reqwest, but must not know HTTP",
                &format!("subagent-tools (layer 4) depends on subagent-core (layer 4), {down}"),
                &format!("subagent-wiring (layer 8) depends on subagent-cli (layer 11), {down}"),
                &format!("subagent-cli (layer 11) depends on subagent-testkit (layer 12), {down}"),
                "subagent-stray has no layer; give it one in xtask/src/layers.rs",
            ]
        );
    }
}
