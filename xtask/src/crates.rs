//! People pick single crates, so each must work without the rest of the workspace.

use std::fs;
use std::path::Path;

use crate::Result;
use crate::workspace::{Package, Workspace, run};

const TOKIO: &str = r#"tokio = { version = "1", features = ["macros", "rt-multi-thread"] }"#;
/// The front door and the core crates, and all that each one's README examples may need besides.
const PICKED: [(&str, &str); 7] = [
    ("subagent", r#"serde = "1""#),
    ("subagent-tool-policy", ""),
    ("subagent-sampling", ""),
    ("subagent-prompt", ""),
    ("subagent-announce", ""),
    ("subagent-store", TOKIO),
    ("subagent-core", TOKIO),
];

const FRONT_DOOR_FEATURES: &str =
    "acp discord gateway mcp mcp-server schedule telemetry web workflow";

pub(crate) fn crates() -> Result {
    let workspace = Workspace::read()?;
    let scratch = tempfile::tempdir()?;
    for (name, besides) in PICKED {
        let package = workspace.libraries().find(|package| package.name == name);
        let package = package.ok_or_else(|| format!("the workspace has no {name}"))?;
        let project = scratch.path().join(name);
        write_project(&project, package, besides)?;
        // With no lock file: a user's project gets the newest versions, and not ours.
        let mut test = workspace.cargo(["test", "--doc"]);
        run(test.current_dir(project).env("CARGO_TARGET_DIR", &workspace.target_directory))?;
    }
    // In a workspace build, one crate can turn on a feature that another forgot to ask for.
    for package in workspace.libraries() {
        run(&mut workspace.cargo(["check", "--package", &package.name]))?;
    }
    for feature in FRONT_DOOR_FEATURES.split(' ') {
        let mut check =
            workspace.cargo(["check", "--package", "subagent", "--no-default-features"]);
        run(check.args(["--features", feature]))?;
    }
    run(&mut workspace.cargo([
        "test",
        "--package",
        "subagent-wiring",
        "--no-default-features",
        "--lib",
    ]))?;
    run(&mut workspace.cargo(["check", "--package", "subagent-cli", "--no-default-features"]))
}

/// A project whose only tests are the examples in the package's README.
fn write_project(project: &Path, package: &Package, besides: &str) -> Result {
    let (name, path) = (&package.name, serde_json::to_string(package.folder())?);
    let manifest = format!(
        "[package]\nname = \"scratch\"\nedition = \"2024\"\n\n\
         [dependencies]\n{name} = {{ path = {path} }}\n{besides}\n\n\
         [profile.dev]\ndebug = false\n"
    );
    fs::create_dir_all(project.join("src"))?;
    fs::write(project.join("Cargo.toml"), manifest)?;
    fs::copy(package.folder().join("README.md"), project.join("README.md"))?;
    Ok(fs::write(project.join("src/lib.rs"), r#"#![doc = include_str!("../README.md")]"#)?)
}
