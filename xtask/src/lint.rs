use std::path::Path;
use std::process::Command;

use crate::workspace::{Workspace, run, test_cache};
use crate::{Result, fuzz, layers, readmes};

/// Runs every check, the quick ones first, and reports all that failed.
pub(crate) fn lint() -> Result {
    let workspace = Workspace::read()?;
    let mut problems = layers::violations(&workspace.packages);
    problems.extend(readmes::violations(&workspace));

    let mut commands = vec![workspace.cargo(["fmt", "--all", "--check"])];
    let mut skipped = Vec::new();
    for (language, checks, reason) in [
        (
            "Python",
            python_checks(&workspace),
            "ruff and mypy are missing; `.ci/install` installs them",
        ),
        (
            "JavaScript",
            page_checks(&workspace),
            "biome and tsc are missing; `.ci/install-gateway` installs them",
        ),
        (
            "SDK",
            sdk_checks(&workspace),
            "their linters are missing; `.ci/install-sdk` installs them",
        ),
    ] {
        skipped.extend(checks.is_empty().then_some((language, reason)));
        commands.extend(checks);
    }
    let mut clippy = workspace.cargo(["clippy", "--workspace", "--all-features", "--all-targets"]);
    clippy.args(["--", "-D", "warnings"]);
    // Only this build has the stand-ins for the parts that a feature leaves out.
    let mut smallest =
        workspace.cargo(["clippy", "--package", "subagent", "--no-default-features"]);
    smallest.args(["--", "-D", "warnings"]);
    let mut doc = workspace.cargo(["doc", "--workspace", "--all-features", "--no-deps"]);
    doc.env("RUSTDOCFLAGS", "-D warnings");
    commands.extend([clippy, smallest, doc]);
    commands.extend(fuzz::checks(&workspace));
    let failures = commands.iter_mut().filter_map(|command| run(command).err());
    problems.extend(failures.map(|error| error.to_string()));

    for (language, reason) in skipped {
        if std::env::var_os("SUBAGENT_FORBID_SKIP").is_some_and(|value| value == "1") {
            problems.push(reason.to_owned());
        } else {
            println!("SKIPPED {language} checks: {reason}");
        }
    }
    if problems.is_empty() {
        return Ok(());
    }
    Err(format!("lint found problems:\n  {}", problems.join("\n  ")).into())
}

/// From the root, so that they find every Python file.
fn python_checks(workspace: &Workspace) -> Vec<Command> {
    let checks = ["ruff format --check", "ruff check", "mypy"];
    installed_checks("python/bin", &workspace.root, &checks)
}

fn page_checks(workspace: &Workspace) -> Vec<Command> {
    let checks = ["biome ci --error-on-warnings", "tsc --project jsconfig.json"];
    installed_checks("web/node_modules/.bin", &workspace.root.join("crates/gateway"), &checks)
}

/// The Python's types need an environment of its own. The root's ruff covers its style.
fn sdk_checks(workspace: &Workspace) -> Vec<Command> {
    let (python, typescript) =
        (workspace.root.join("sdk/python"), workspace.root.join("sdk/typescript"));
    let mut checks = installed_checks("sdk-python/bin", &python, &["mypy --strict"]);
    if checks.is_empty() || !typescript.join("node_modules").exists() {
        return Vec::new();
    }
    let mut npm = Command::new("npm");
    npm.current_dir(typescript).args(["run", "lint"]);
    checks.push(npm);
    checks
}

/// The commands to run in `folder`, or none unless the test cache has all their programs under `programs`.
fn installed_checks(programs: &str, folder: &Path, lines: &[&str]) -> Vec<Command> {
    let cache = test_cache();
    let check = |line: &&str| {
        let mut words = line.split(' ');
        let program = cache.join(programs).join(words.next()?);
        let mut command = Command::new(&program);
        command.current_dir(folder).args(words);
        program.is_file().then_some(command)
    };
    lines.iter().map(check).collect::<Option<_>>().unwrap_or_default()
}
