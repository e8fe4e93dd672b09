//! Repository tasks, run as `cargo xtask TASK`.

mod crates;
mod dist;
mod fuzz;
mod layers;
mod lint;
mod readmes;
mod semver;
mod workspace;

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use workspace::{Workspace, run};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
Usage: cargo xtask TASK

  lint           Check the layers, the READMEs, formatting, clippy, the docs, Python, JavaScript and the SDKs
  test           Run every test, and list the suites that were skipped
  crates         Check each library alone, and run the core crates' examples from scratch projects
  chaos [ARGS]   Kill real workers at random instants, and count what that broke; see --help
  bench [ARGS]   Measure each speed target, with --peers beside rig; see --help
  fuzz [NAME] [--seconds N]
                 Fuzz each parser, or the one that is named, for N seconds (by default 120)
  dist           Make an archive of the binary and its manual, the wheel and the npm package
  semver COMMIT  Check that no library breaks a program written against COMMIT

With SUBAGENT_FORBID_SKIP=1, a check or suite that lacks a program or a download fails.";

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let task = arguments.split_first().and_then(|(task, rest)| Some((task.to_str()?, rest)));
    let outcome = match task {
        Some(("lint", [])) => lint::lint(),
        Some(("test", [])) => test(),
        Some(("crates", [])) => crates::crates(),
        Some(("chaos", rest)) => lab("chaos", rest),
        Some(("bench", rest)) => lab("bench", rest),
        Some(("fuzz", rest)) => fuzz::fuzz(rest),
        Some(("dist", [])) => dist::dist(),
        Some(("semver", [commit])) => semver::semver(commit),
        Some(("help" | "--help" | "-h", _)) => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn test() -> Result {
    let workspace = Workspace::read()?;
    let skip_log = workspace.target_directory.join("skipped-suites.log");
    std::fs::write(&skip_log, "")?;
    let mut command = workspace.cargo(["test", "--workspace", "--all-features", "--no-fail-fast"]);
    let outcome = run(command.env("SUBAGENT_SKIP_LOG", &skip_log));
    println!("{}", skip_summary(&std::fs::read_to_string(&skip_log)?));
    outcome
}

/// Each test of a suite logs the same line, which is listed once.
fn skip_summary(log: &str) -> String {
    let mut lines: Vec<_> = log.lines().collect();
    lines.sort_unstable();
    lines.dedup();
    if lines.is_empty() {
        return "No suite was skipped.".to_owned();
    }
    format!("These suites did not run:\n  {}", lines.join("\n  "))
}

/// The lab's programs drive the `subagent` and the peer beside them.
fn lab(program: &str, arguments: &[OsString]) -> Result {
    let workspace = Workspace::read()?;
    run(&mut workspace.cargo(["build", "--release", "-p", "subagent-cli", "-p", "subagent-lab"]))?;
    if arguments.iter().any(|argument| argument == "--peers") {
        let manifest = "--manifest-path=peers/Cargo.toml";
        let mut peers = workspace.cargo(["build", "--release", "--locked", manifest]);
        run(peers.arg("--target-dir").arg(&workspace.target_directory))?;
    }
    run(Command::new(workspace.target_directory.join("release").join(program)).args(arguments))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_skipped_suite_is_listed_once() {
        assert_eq!(skip_summary("b\na\nb\n"), "These suites did not run:\n  a\n  b");
        assert_eq!(skip_summary(""), "No suite was skipped.");
    }
}
