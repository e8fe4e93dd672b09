//! A workspace, a folder beside it, and the ways from one to the other.
#![cfg(test)]
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use subagent_workspace::{AccessError, Guard, Kind, Problem, Workspace};
use tempfile::TempDir;

/// `project/`, whose home folder is `project/state/`, beside `outside.txt`.
fn project(links: &[(&str, &str)]) -> (TempDir, Workspace) {
    let top = tempfile::tempdir().unwrap();
    let root = top.path().join("project");
    for file in ["../outside.txt", "src/a.txt", "src/.env", "state/config.json5", ".git/config"] {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), "text").unwrap();
    }
    for (link, target) in links {
        symlink(target.replace("TOP", top.path().to_str().unwrap()), root.join(link)).unwrap();
    }
    let workspace = Guard::new(root.join("state")).open(&root).unwrap();
    (top, workspace)
}

fn problem<T: std::fmt::Debug>(result: Result<T, AccessError>) -> String {
    format!("{:?}", result.unwrap_err().problem)
}

#[test]
fn guarded_paths_can_be_neither_read_nor_written() {
    let (top, workspace) = project(&[
        ("up", ".."),
        ("absolute", "TOP/outside.txt"),
        ("dangling", "../new.txt"),
        ("settings", "src/.env"),
        ("data", "state"),
        ("circle", "circle"),
    ]);
    let outside = top.path().join("outside.txt");
    for (expected, paths) in [
        (
            "Outside",
            &["../outside.txt", "no/../../outside.txt", "up/outside.txt", "absolute", "dangling"][..],
        ),
        ("Outside", &[outside.to_str().unwrap()]),
        (
            "Hidden",
            &["src/.env", "src/.ENV", "settings", ".env.local", "a/Server.PEM", ".ssh/config"],
        ),
        ("Home", &["state/config.json5", "STATE/new", "data/config.json5", "src/../state/x"]),
        ("LinkLoop", &["circle"]),
    ] {
        for path in paths {
            assert_eq!(problem(workspace.open(path)), expected, "{path}");
            assert_eq!(problem(workspace.write(path, b"changed")), expected, "{path}");
        }
    }
    assert_eq!(fs::read_to_string(outside).unwrap(), "text");
    let names =
        |path| workspace.list(path).unwrap().into_iter().filter(|entry| entry.kind != Kind::Other);
    assert!(names("").chain(names("src")).map(|entry| entry.name).eq([".git", "src", "a.txt"]));
}

#[test]
fn paths_that_stay_inside_work() {
    let (top, workspace) = project(&[("near", "src/a.txt"), ("far", "TOP/project/src")]);
    let absolute = top.path().join("project/src/a.txt");
    for path in ["./src/../src/a.txt", "near", "far/a.txt", absolute.to_str().unwrap()] {
        assert_eq!(workspace.read_text(path, 4).unwrap(), "text", "{path}");
    }
    workspace.write("near", b"new").unwrap();
    assert_eq!(fs::read_to_string(absolute).unwrap(), "new");
    workspace.write(".env.example", b"KEY=").unwrap();
}

#[test]
fn a_workspace_below_the_home_folder_works_and_the_home_folder_itself_does_not() {
    let (top, workspace) = project(&[]);
    let guard = Guard::new(top.path());
    assert_eq!(guard.open(workspace.root()).unwrap().read_text("src/a.txt", 4).unwrap(), "text");
    assert_eq!(problem(guard.open(top.path()).unwrap().open("outside.txt")), "Home");
    let not_yet = Guard::new(workspace.root().join("later/home")).open(workspace.root()).unwrap();
    assert_eq!(problem(not_yet.write("later/home/config.json5", b"")), "Home");
}

#[test]
fn own_patterns_replace_the_default_ones() {
    let (_top, workspace) = project(&[]);
    let guard = Guard::default().hide(["/SRC/*.txt", "state/"]).unwrap();
    let workspace = guard.open(workspace.root()).unwrap();
    assert_eq!(problem(workspace.open("src/a.txt")), "Hidden");
    assert_eq!(problem(workspace.open("state/config.json5")), "Hidden");
    assert_eq!(workspace.kind("src/.env").unwrap(), Kind::File);
    assert!(Guard::default().hide(["[a"]).unwrap_err().to_string().contains("[a"));
}

#[test]
fn a_blank_pattern_neither_hides_nor_shows_anything() {
    let (_top, workspace) = project(&[]);
    for blank in ["", " \r", "/", "!"] {
        let guard = Guard::default().hide([".env", blank]).unwrap();
        let workspace = guard.open(workspace.root()).unwrap();
        assert_eq!(workspace.read_text("src/a.txt", 4).unwrap(), "text", "{blank:?}");
        assert_eq!(problem(workspace.open("src/.env")), "Hidden", "{blank:?}");
    }
}

#[test]
fn writes_never_go_into_git() {
    let (_top, workspace) = project(&[("meta", ".git")]);
    for path in [".git/config", ".GIT/hooks/pre-commit", "meta/config", "vendor/lib/.git"] {
        assert_eq!(problem(workspace.write(path, b"")), "Git", "{path}");
    }
    workspace.write(".gitignore", b"").unwrap();
}

#[test]
fn writes_keep_permissions_and_leave_nothing_behind() {
    let (_top, workspace) = project(&[]);
    let file = workspace.root().join("src/a.txt");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o750)).unwrap();
    workspace.update("src/a.txt", 4, |text| Ok::<_, ()>(text.to_uppercase())).unwrap().unwrap();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o750);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o444)).unwrap();
    assert_eq!(problem(workspace.write("src/a.txt", b"")), "ReadOnly");
    assert_eq!(problem(workspace.write("src", b"")), "Folder");
    assert_eq!(fs::read_to_string(file).unwrap(), "TEXT");
    assert_eq!(workspace.list("src").unwrap().len(), 1);
}

#[test]
fn only_regular_text_files_within_the_limit_are_read() {
    let (_top, workspace) = project(&[]);
    let fifo = workspace.root().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(fifo).status().unwrap().success());
    assert_eq!(problem(workspace.open("pipe")), "Special");
    assert_eq!(problem(workspace.write("pipe", b"")), "Special");
    assert_eq!(problem(workspace.list("pipe")), "NotFound");
    assert!(matches!(
        workspace.read_text("src/a.txt", 3).unwrap_err().problem,
        Problem::TooLarge(3)
    ));
    workspace.write("utf16", b"\xff\xfea\0").unwrap();
    assert_eq!(problem(workspace.read_text("utf16", 9)), "NotText");
}
