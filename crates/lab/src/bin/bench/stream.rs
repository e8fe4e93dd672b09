//! How the event stream of a tree grows with the tree.

use serde_json::json;
use subagent_lab::{Gateway, Result, Rig, tag, window_settings};
use subagent_testkit::{MockServer, Reply};

use crate::Bench;
use crate::figure::{Figure, Target};

const FEW: usize = 20;
const MANY: usize = 1000;
const TASKS_PER_CALL: usize = 250;

pub(crate) async fn size(bench: &Bench) -> Result<Vec<Figure>> {
    let many = bench.scaled(MANY).max(FEW);
    let small = bytes_per_child(bench, FEW).await?;
    let large = bytes_per_child(bench, many).await?;
    let each = |children, bytes: f64| {
        let what = format!("a tree's stream, per child of {children}");
        Figure::new(what, bytes, "bytes", Target::None)
    };
    let ratio = format!("bytes per child at {many} children against {FEW}");
    Ok(vec![each(FEW, small), each(many, large), Figure::times(ratio, large / small, 1.3)])
}

async fn bytes_per_child(bench: &Bench, children: usize) -> Result<f64> {
    let model = MockServer::from_fn(move |request| {
        let left = children.saturating_sub(request.turn() * TASKS_PER_CALL);
        match (tag(request, "as"), request.turn()) {
            ("root", _) if left > 0 => {
                let task = json!({"goal": "Read the notes.", "slug": "explorer"});
                Reply::call("subagent_run", json!({"tasks": vec![task; left.min(TASKS_PER_CALL)]}))
            }
            ("", 0) => Reply::call("read", json!({"path": "notes.txt"})),
            _ => Reply::text("Done."),
        }
    });
    // The script counts the root's replies, so none may be summarised.
    let settings = window_settings(1_000_000);
    let model = model.without_recording();
    let rig = Rig::new(&bench.binary, &model, Gateway::settings(settings))?;
    std::fs::write(rig.path("workspace/notes.txt"), "A note.")?;
    let gateway = Gateway::start(&rig).await?;
    let root = json!({"message": "as=root"});
    let root = gateway.submit(&gateway.open_conversation().await?, root).await?;
    let stream = gateway.get(&format!("/v1/runs/{root}/events")).await?;
    let ended = stream.lines().filter(|line| *line == "event: ended").count();
    if ended != children + 1 {
        return Err(format!("the stream ends {ended} runs, of a root and {children}").into());
    }
    Ok(stream.len() as f64 / children as f64)
}
