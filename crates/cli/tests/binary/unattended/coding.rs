//! Coding in a sandboxed worktree: git, and the dependencies of Node and Python projects.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use subagent_testkit::Reply;

use super::{git, has_sandbox_and, make_repository, text};
use crate::support::{Process, World, goal};

/// A child runs its goal as a command, and answers with the output.
fn commanded() -> World {
    World::new(|request| match request.turn() {
        0 => Reply::call("exec", json!({"command": goal(request)})),
        _ => Reply::text(request.last_text()),
    })
}

fn write_program(path: &Path, script: &str) {
    std::fs::write(path, script).unwrap();
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

/// A project with an installed package, and a package of its own that is linked as npm's workspaces are.
fn node_project(world: &World) {
    world.write(".gitignore", "node_modules/\n");
    world.write("packages/greet/index.js", "exports.greet = (name) => require('loud')(name);\n");
    world.write("main.js", "console.log(require('greet').greet('pear'));\n");
    make_repository(world);
    world.write("node_modules/loud/index.js", "module.exports = (text) => text.toUpperCase();\n");
    symlink("../packages/greet", world.workspace().join("node_modules/greet")).unwrap();
}

/// A project that is installed, editable, in a virtual environment at `prefix`, with a script and another package.
fn python_project(world: &World, prefix: PathBuf) -> PathBuf {
    world.write(".gitignore", "__pycache__/\n");
    world.write(
        "src/greeting/__init__.py",
        "from loud import loud\n\ndef greet(name):\n    return loud(name)\n",
    );
    world.write("main.py", "import greeting\n\nprint(greeting.greet('pear'))\n");
    make_repository(world);
    let made = Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(&prefix).status();
    assert!(made.unwrap().success());
    let version = prefix.join("lib").read_dir().unwrap().next().unwrap().unwrap().path();
    let packages = version.join("site-packages");
    std::fs::write(packages.join("loud.py"), "loud = str.upper\n").unwrap();
    std::fs::write(packages.join("greeting.pth"), format!("{}/src\n", world.workspace().display()))
        .unwrap();
    let script = format!("#!{}/bin/python\nexec(open('main.py').read())\n", prefix.display());
    write_program(&prefix.join("bin/run-main"), &script);
    prefix
}

/// Runs the binary as a shell does in which `prefix` is activated.
fn run_activated(world: &World, prefix: &Path, arguments: &[&str]) -> Value {
    let path = format!("{}/bin:{}", prefix.display(), std::env::var("PATH").unwrap());
    let mut command = world.command(arguments);
    command.arg("--json").env("VIRTUAL_ENV", prefix).env("PATH", path);
    Process::start(&mut command, "").finish().exits(0).json()
}

#[test]
fn git_works_on_the_worktree_and_cannot_reach_the_repository() {
    if !has_sandbox_and(&[]) {
        return;
    }
    let world = commanded();
    world.write("kept.txt", "kept\n");
    world.write("app/.env", "made-up-secret");
    make_repository(&world);
    git(&world, &["branch", "private"]);
    git(&world, &["remote", "add", "origin", "https://example.com/made-up-token"]);
    let repository = world.workspace().join(".git");
    let config = std::fs::read(repository.join("config")).unwrap();
    let command = format!(
        "git mv shared.txt moved.txt && echo more >>kept.txt && git diff --name-only && git restore kept.txt && \
         touch new.txt && git add -A && git status --short && git commit -qm mine && git log --format=%s && \
         git branch | wc -l && git remote && ls {} && git config core.fsmonitor 'touch ran' && git branch main",
        repository.display()
    );
    let run = world.json(&["run", "--worktree", &command]);
    let said = "kept.txt\nR  shared.txt -> moved.txt\nA  new.txt\nmine\nBegin\n1\nobjects\nworktrees\n[exit code 0]";
    assert_eq!(run["output"], said);

    assert_eq!(std::fs::read(repository.join("config")).unwrap(), config);
    assert_eq!(git(&world, &["log", "--format=%s", "main"]), "Begin\n");
    let changed = git(&world, &["diff", "--name-status", "main", text(&run["worktree"]["branch"])]);
    assert_eq!(changed, "R100\tshared.txt\tmoved.txt\nA\tnew.txt\n");
}

#[test]
fn git_leaves_the_tracked_files_that_a_child_may_not_read_alone() {
    if !has_sandbox_and(&[]) {
        return;
    }
    let world = commanded();
    world.write("prices.txt", "made-up-secret");
    world.write("private/notes.txt", "made-up-secret");
    make_repository(&world);
    let command = "touch new.txt && git add -A && git status --short";
    let denied = "read(prices.txt),read(private)";
    let run = world.json(&["run", "--worktree", "--deny", denied, command]);
    assert_eq!(run["output"], "A  new.txt\n[exit code 0]");
    assert_eq!(run["worktree"]["changes"], 1);
}

#[test]
fn dependencies_can_be_written_but_not_the_originals_and_leave_no_trace() {
    if !has_sandbox_and(&[]) {
        return;
    }
    let world = commanded();
    world.configure(|config| {
        config["agents"]["defaults"]["worktree"] =
            json!({"dependencies": ["vendor/gems/", "!docs/node_modules"]});
    });
    world.write("docs/index.md", "");
    node_project(&world);
    world.write(".git/info/exclude", "vendor\n");
    for file in ["vendor/gems/a.rb", "vendor/other/b.rb", "docs/node_modules/c.js"] {
        world.write(file, "");
    }
    let command = "echo broken >node_modules/loud/index.js && mkdir node_modules/.cache && git status --short && \
                   ls docs vendor";
    let run = world.json(&["run", "--worktree", command]);
    assert_eq!(run["output"], "docs:\nindex.md\n\nvendor:\ngems\n[exit code 0]");
    assert_eq!(run["worktree"]["removed"], true);
    assert!(!run.to_string().contains("uncommitted"), "{run}");
    let original = std::fs::read_to_string(world.workspace().join("node_modules/loud/index.js"));
    assert!(original.unwrap().contains("toUpperCase"));

    world.configure(|config| {
        config["agents"]["defaults"]["worktree"] = json!({"dependencies": ["../up"]})
    });
    world.run(&["run", "--worktree", "true"]).exits(2).says("worktree.dependencies");
}

#[test]
fn a_workspace_within_a_repository_gets_the_dependencies_above_it_and_nothing_else() {
    if !has_sandbox_and(&["node"]) {
        return;
    }
    let world = commanded();
    node_project(&world);
    let command = "node -p \"require('.').greet('pear')\" && ls ../..";
    let run = world.json(&["--workspace", "packages/greet", "run", "--worktree", command]);
    assert_eq!(run["output"], "PEAR\nnode_modules\npackages\n[exit code 0]");
}

#[test]
fn an_activated_environment_imports_the_worktrees_code_wherever_it_is() {
    if !has_sandbox_and(&["python3"]) {
        return;
    }
    for (prefix, mode) in
        [("../outside", "non-main"), ("../outside", "off"), ("env", "non-main"), ("env", "off")]
    {
        let world = commanded();
        world.configure(|config| config["agents"]["defaults"]["sandbox"] = json!({"mode": mode}));
        std::fs::create_dir(world.workspace().join(prefix)).unwrap();
        let prefix = python_project(&world, world.workspace().join(prefix).canonicalize().unwrap());
        let command = "sed -i 's/loud(name)/loud(name + \"s\")/' src/greeting/*.py && python main.py && run-main";
        let run = run_activated(&world, &prefix, &["run", "--worktree", command]);
        assert_eq!(run["output"], "PEARS\nPEARS\n[exit code 0]", "{prefix:?} {mode}");
        assert_eq!(run["worktree"]["changes"], 1);

        let run = run_activated(&world, &prefix, &["run", "python main.py"]);
        assert_eq!(run["output"], "PEAR\n[exit code 0]", "without a worktree");
    }
}

#[test]
fn the_config_sets_the_sandboxs_limits_and_its_credentials_cannot_be_planted() {
    if !has_sandbox_and(&[]) {
        return;
    }
    let world = commanded();
    let keys = world.workspace().join("keys");
    std::fs::create_dir(&keys).unwrap();
    world.configure(|config| {
        config["agents"]["defaults"]["sandbox"] = json!({"maxProcesses": 3, "memoryMb": 4096});
        config["agents"]["list"] = json!([{"id": "main", "agentDir": keys}]);
    });
    let command = "echo {} >keys/auth-profiles.json; for n in 1 2 3 4; do sleep 100 & done; wait";
    world.run(&["run", command]).exits(0).prints("more than 3 processes");
    assert_eq!(keys.read_dir().unwrap().count(), 0);

    // Another process starts while a command holds the name.
    std::fs::create_dir(keys.join("auth-profiles.json")).unwrap();
    world.run(&["run", "true"]).exits(0);
}
