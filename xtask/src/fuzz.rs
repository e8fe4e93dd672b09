//! Runs the targets in `fuzz/` under libFuzzer, on stable Rust.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::workspace::{Workspace, run};

const MANIFEST: &str = "--manifest-path=fuzz/Cargo.toml";
const DEFAULT_SECONDS: u32 = 120;
/// The instrumentation by which libFuzzer sees which branches and comparisons an input reaches.
const COVERAGE_FLAGS: &str = "-Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

/// Fuzzes each chosen target, and reports all that failed.
pub(crate) fn fuzz(arguments: &[OsString]) -> Result {
    let workspace = Workspace::read()?;
    let (names, seconds) = choose(arguments, target_names(&workspace.root)?)?;
    let mut failed = Vec::new();
    for name in names {
        if let Err(error) = fuzz_one(&workspace, &name, seconds) {
            eprintln!("{error}");
            failed.push(name);
        }
    }
    if failed.is_empty() {
        return Ok(());
    }
    Err(format!("these targets failed: {}", failed.join(", ")).into())
}

/// For `lint`. Without its default features the package needs no C++ compiler.
pub(crate) fn checks(workspace: &Workspace) -> [Command; 2] {
    let mut clippy = workspace.cargo(["clippy", MANIFEST, "--no-default-features", "--target-dir"]);
    clippy.arg(&workspace.target_directory).args(["--", "-D", "warnings"]);
    [workspace.cargo(["fmt", MANIFEST, "--check"]), clippy]
}

/// Each target has a folder of seeds.
fn target_names(root: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in root.join("fuzz/seeds").read_dir()? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort_unstable();
    Ok(names)
}

/// The targets to run, and the seconds for each.
fn choose(arguments: &[OsString], known: Vec<String>) -> Result<(Vec<String>, u32)> {
    let mut names = Vec::new();
    let mut seconds = DEFAULT_SECONDS;
    let mut words = arguments.iter().map(|argument| argument.to_string_lossy().into_owned());
    while let Some(word) = words.next() {
        if word == "--seconds" {
            let number = words.next().and_then(|number| number.parse().ok());
            // To libFuzzer, 0 means for ever.
            seconds =
                number.filter(|number| *number > 0).ok_or("--seconds needs a number above 0")?;
        } else if known.contains(&word) {
            names.push(word);
        } else {
            return Err(format!("`{word}` is no target; choose from {}", known.join(", ")).into());
        }
    }
    Ok((if names.is_empty() { known } else { names }, seconds))
}

fn fuzz_one(workspace: &Workspace, name: &str, seconds: u32) -> Result {
    let folder = workspace.target_directory.join("fuzz");
    // libFuzzer adds what it learns to its first folder, so the next run goes on from there.
    let corpus = folder.join("corpus").join(name);
    std::fs::create_dir_all(&corpus)?;

    // Naming the platform keeps the flags from build scripts, which have no libFuzzer to link to.
    let mut command = workspace.cargo(["run", MANIFEST, "--target=host-tuple", "--bin", name]);
    command.env("RUSTFLAGS", COVERAGE_FLAGS).arg("--target-dir").arg(&folder);
    command.arg("--").arg(corpus).arg(Path::new("fuzz/seeds").join(name));
    command.arg(format!("-artifact_prefix={}-", folder.join(name).display()));
    command.arg(format!("-max_total_time={seconds}"));
    run(command.args(["-timeout=5", "-max_len=1024", "-verbosity=0", "-print_final_stats=1"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(line: &str) -> Option<(String, u32)> {
        let arguments: Vec<_> = line.split_whitespace().map(OsString::from).collect();
        let (names, seconds) = choose(&arguments, vec!["a".into(), "b".into()]).ok()?;
        Some((names.join(" "), seconds))
    }

    #[test]
    fn all_targets_run_unless_one_is_named() {
        assert_eq!(chosen(""), Some(("a b".into(), DEFAULT_SECONDS)));
        assert_eq!(chosen("--seconds 5 b"), Some(("b".into(), 5)));
        for line in ["c", "a --seconds", "--seconds 0", "--seconds soon"] {
            assert_eq!(chosen(line), None, "{line}");
        }
    }
}
