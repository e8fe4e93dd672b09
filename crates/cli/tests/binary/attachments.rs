//! Images, PDFs and text files, from the command line to the provider's request.

use serde_json::{Value, json};
use subagent_testkit::{Reply, Request};

use crate::support::{World, goal};

const IMAGE_URL: &str = "data:image/png;base64,iVBOR";

/// A workspace with the decoder's sample files, and a model that reads these `inputs`.
fn world(inputs: &[&str], respond: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> World {
    let world = World::new(respond);
    world.configure(|config| {
        config["models"]["providers"]["mock"]["models"][0]["input"] = json!(inputs)
    });
    for name in ["plain.png", "cairo.pdf", "huge-fonts.pdf"] {
        let path = format!("{}/../media/samples/{name}", env!("CARGO_MANIFEST_DIR"));
        world.write(name, std::fs::read(path).unwrap());
    }
    world
}

fn last_body(world: &World) -> String {
    world.server.requests().pop().unwrap().body.to_string()
}

#[test]
fn a_model_that_reads_them_gets_the_files_and_the_journal_does_not() {
    let world = world(&["text", "image", "pdf"], |_| Reply::text("Seen."));
    world.write("notes.txt", "\u{feff}第一行\r\nsecond\r\n");
    let files = ["--attach", "plain.png", "--attach", "cairo.pdf", "--attach", "notes.txt"];
    let result = world.json(&[&["run", "Look."], &files[..]].concat());
    assert!(!result.to_string().contains("cannot see"), "{result}");
    let body = last_body(&world);
    for part in [IMAGE_URL, "data:application/pdf;base64,JVBER", ":\\n第一行\\nsecond\\n"] {
        assert!(body.contains(part), "{part}");
    }
    let log = world.json(&["runs", "log", result["run_id"].as_str().unwrap()]).to_string();
    assert!(log.contains("plain.png") && !log.contains("iVBOR"), "{log}");
}

#[test]
fn a_model_that_reads_only_text_gets_a_note_and_the_pdfs_pages() {
    let world = world(&["text"], |_| Reply::text("Seen."));
    let result = world.json(&["run", "Look.", "--attach", "plain.png", "--attach", "cairo.pdf"]);
    assert!(result["warnings"].to_string().contains("mock/m cannot see images"), "{result}");
    let body = last_body(&world);
    assert!(body.contains("you cannot see such files") && !body.contains("base64"));
    assert!(body.contains("[page 2 of 2]\\nOutlook"));
}

#[test]
fn read_shows_an_image_and_pages_a_pdf() {
    let world = world(&["text", "image"], |request| match request.turn() {
        0 => Reply::call("read", r#"{"path": "plain.png"}"#)
            .and_call("read", r#"{"path": "cairo.pdf", "limit": 2}"#),
        _ => Reply::text("Seen."),
    });
    world.run(&["run", "Look."]).exits(0);
    let body = last_body(&world);
    assert!(body.contains(IMAGE_URL) && body.contains("Quarterly report"));
    assert!(body.contains("offset=3") && !body.contains("marmalade"));
}

/// What the parent's model is told when it attaches `path` to a task, and whether the child got an image.
fn delegate(path: &'static str, denied: &[&str]) -> (String, bool) {
    let world = world(&["text", "image"], move |request| match request.turn() {
        _ if goal(request).starts_with("Describe it.") => Reply::text("Red and blue."),
        0 => {
            let task =
                json!({"goal": "Describe it.", "slug": "general", "attachments": [{"path": path}]});
            Reply::call("subagent_run", task.to_string())
        }
        _ => Reply::text("Done."),
    });
    std::fs::copy(world.workspace().join("plain.png"), world.workspace().join("../outside.png"))
        .unwrap();
    world.configure(|config| {
        config["models"]["providers"]["mock"]["models"][0]["input"] = json!(["text", "image"]);
        config["tools"] = json!({"deny": denied});
    });
    world.run_with_input(&["chat"], "Ask someone.\n").exits(0);
    let requests = world.server.requests();
    let bodies: Vec<&Value> = requests.iter().map(|request| &request.body).collect();
    (requests.last().unwrap().last_text(), json!(bodies).to_string().contains(IMAGE_URL))
}

#[test]
fn a_model_may_attach_only_what_it_may_read() {
    for (path, denied, said, is_sent) in [
        ("plain.png", &[][..], "Red and blue.", true),
        ("../outside.png", &[], "outside the workspace", false),
        ("plain.png", &["read"], "needs the `read` tool", false),
    ] {
        let (result, was_sent) = delegate(path, denied);
        assert!(result.contains(said) && was_sent == is_sent, "{path}: {result}");
    }
}

#[test]
fn a_file_that_cannot_be_used_is_named_before_any_request() {
    let world = world(&["text", "image"], |_| Reply::text("Seen."));
    world.write("cut.png", b"\x89PNG\r\n\x1a\n");
    world.write("program", b"\x7fELF\0");
    for (file, cause) in [("cut.png", "damaged"), ("program", "not UTF-8 text"), ("none", "none")] {
        world.run(&["run", "Look.", "--attach", file]).exits(2).says(file).says(cause);
    }
    assert!(world.server.requests().is_empty());
}

/// The file has 6 kB, and is within the parser's own limits, but its fonts take gigabytes once they are parsed.
#[cfg(target_os = "linux")]
#[test]
fn a_pdf_that_takes_all_memory_fails_its_call_and_the_run_goes_on() {
    let world = world(&["text"], |request| match request.turn() {
        0 => Reply::call("read", r#"{"path": "huge-fonts.pdf"}"#),
        _ => Reply::text(request.last_text()),
    });
    world.run(&["run", "Read it."]).exits(0).prints("if it is sound, split it");
}
