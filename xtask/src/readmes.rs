//! Each library shows how it is used, in an example that runs as a test.

use crate::workspace::Workspace;

pub(crate) fn violations(workspace: &Workspace) -> Vec<String> {
    let mut found = Vec::new();
    for package in workspace.libraries() {
        let read = |file| std::fs::read_to_string(package.folder().join(file)).unwrap_or_default();
        let name = &package.name;
        if !has_tested_example(&read("README.md")) {
            found.push(format!("{name} needs a README.md with a ```rust example that is tested"));
        }
        if !read("src/lib.rs").contains("include_str!(\"../README.md\")") {
            found.push(format!("{name} must include its README.md in src/lib.rs, to test it"));
        }
    }
    found
}

fn has_tested_example(readme: &str) -> bool {
    let mut fences = readme.lines().filter_map(|line| line.strip_prefix("```rust"));
    fences.any(|attributes| !attributes.contains("ignore"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rust_that_is_tested_counts_as_an_example() {
        assert!(has_tested_example("# Title\r\n```rust\r\nrun();\r\n```"));
        assert!(!has_tested_example("```rust,ignore\nrun();\n```\n```sh\nls\n```"));
    }
}
