//! The search and get tools on real folders.
#![cfg(test)]

use serde_json::{Value, json};
use subagent_memory::Library;
use subagent_protocol::ToolContext;
use subagent_workspace::Guard;
use tempfile::TempDir;

const LIMIT: usize = 1200;

struct Shelf(TempDir, Library);

impl Shelf {
    fn new(library: Library, files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        Self(folder, library)
    }

    fn memory(files: &[(&str, &str)]) -> Self {
        Self::new(Library::memory(Guard::default()), files)
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        let mut context = ToolContext::new(self.0.path());
        context.output_limit = LIMIT;
        let name = format!("{}_{tool}", self.1.set());
        let tool = self.1.tools().into_iter().find(|tool| tool.spec().name == name).unwrap();
        let text = tool.call(context, arguments).await.map_err(|error| error.to_string())?;
        assert!(text.len() <= LIMIT);
        Ok(text)
    }

    async fn search(&self, query: &str) -> String {
        self.call("search", json!({"query": query})).await.unwrap()
    }
}

#[tokio::test]
async fn the_passage_with_the_rare_word_comes_first() {
    let shelf = Shelf::memory(&[
        (
            "MEMORY.md",
            "# Team\nThe team and the lead use the chat.\n\n# Release\nWe deploy on Fridays.\n",
        ),
        ("memory/2026/lunch.md", "The soup is the best."),
        ("src/deploy.md", "deploy deploy"),
    ]);
    let found = shelf.search("the DEPLOYED").await;
    assert!(found.starts_with("MEMORY.md:4\n# Release\nWe deploy on Fridays.\n\n"), "{found}");
    assert!(!found.contains("src/"));
    assert_eq!(shelf.search("lunch").await, "memory/2026/lunch.md:1\nThe soup is the best.");
    assert_eq!(shelf.search("zebra").await, "No matches.");
    assert!(shelf.call("search", json!({"query": "?!"})).await.unwrap_err().contains("`query`"));
}

#[tokio::test]
async fn chinese_is_found_without_spaces() {
    let shelf = Shelf::memory(&[
        ("memory/a.md", "据说仓库里有无数只猫。"),
        ("memory/b.md", "生产环境的数据库使用ＰｏｓｔｇｒｅＳＱＬ，每天备份。"),
    ]);
    for (query, file) in [("用什么数据库？", "b"), ("postgresql", "b"), ("猫", "a")] {
        assert!(shelf.search(query).await.starts_with(&format!("memory/{file}.md:1")), "{query}");
    }
}

#[tokio::test]
async fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let shelf = Shelf::memory(&[("Memory.MD", "\u{feff}# A\r\nx\r\n# B\r\nkiwi\r\n")]);
    assert!(shelf.search("kiwi").await.ends_with(":3\n# B\nkiwi"));
    let text = shelf.call("get", json!({"path": "./MEMORY.md", "offset": "3"})).await;
    assert_eq!(text.unwrap(), "# B\nkiwi\n");
}

#[tokio::test]
async fn what_cannot_be_searched_is_named() {
    let docs = Library::docs(Guard::default()).paths(["../other", "guide/", "guide/a.md", "NOTES"]);
    let shelf =
        Shelf::new(docs, &[("guide/a.md", "kiwi"), ("guide/b.md", "k\0"), ("NOTES", "fig")]);
    let found = shelf.search("kiwi fig").await;
    assert!(found.contains("../other: is outside") && found.contains("b.md: is not UTF-8"));
    assert_eq!((found.matches("guide/a.md:1").count(), found.matches("NOTES:1").count()), (1, 1));
}

#[tokio::test]
async fn nothing_outside_the_set_or_hidden_is_shown() {
    let library = Library::memory(Guard::default().hide(["private.md"]).unwrap());
    let files = [("memory/a.md", "fig"), ("memory/private.md", "kiwi"), ("plan.md", "kiwi")];
    let shelf = Shelf::new(library, &files);
    #[cfg(unix)]
    std::os::unix::fs::symlink("..", shelf.0.path().join("memory/up")).unwrap();
    assert_eq!(shelf.search("kiwi").await, "No matches.");
    for path in ["plan.md", "memory/../plan.md", "memory/up/plan.md", "memory/private.md"] {
        let error = shelf.call("get", json!({"path": path})).await.unwrap_err();
        assert!(error.contains("no such file in memory"), "{path}");
    }
}

#[tokio::test]
async fn pages_add_up_to_the_file_and_to_all_hits() {
    let text = "# kiwi\n".repeat(300) + &"长".repeat(1500) + "\nend\n";
    let shelf = Shelf::memory(&[("MEMORY.md", &text)]);
    let (mut arguments, mut whole) = (json!({"path": "MEMORY.md"}), String::new());
    loop {
        let page = shelf.call("get", arguments.clone()).await.unwrap();
        let Some((shown, next)) = page.split_once("\n[Continue with offset=") else {
            assert_eq!(whole + &page, text);
            break;
        };
        let next = next.trim_end_matches(']');
        let (offset, column) = next.split_once(", column=").unwrap_or((next, ""));
        whole.extend([shown, if column.is_empty() { "\n" } else { "" }]);
        arguments = json!({"path": "MEMORY.md", "offset": offset, "column": column});
    }
    assert!(shelf.search("kiwi").await.ends_with("[292 more. Continue with offset=8]"));
    let second = shelf.call("search", json!({"query": "kiwi", "offset": 8})).await.unwrap();
    assert!(second.starts_with("MEMORY.md:10\n"), "{second}");
}

#[test]
fn a_set_is_empty_without_a_text_file() {
    let shelf = Shelf::memory(&[("memory/photo.png", ""), ("docs/deep/a.rst", "")]);
    assert!(!shelf.1.has_content(shelf.0.path()));
    assert!(Library::docs(Guard::default()).has_content(shelf.0.path()));
}

/// A small model reads them, and even their order can tip it.
#[test]
fn the_schemas_hold_only_names_and_types() {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let search = json!({"query": text, "offset": number});
    let get = json!({"path": text, "offset": number, "column": number});
    let expected = json!([
        {"type": "object", "properties": search, "required": ["query"]},
        {"type": "object", "properties": get, "required": ["path"]},
    ]);
    let tools = Library::memory(Guard::default()).tools();
    let schemas = Value::from_iter(tools.iter().map(|tool| tool.spec().parameters.clone()));
    assert_eq!(schemas.to_string(), expected.to_string());
}
