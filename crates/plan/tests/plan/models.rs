//! Which model a session runs on.

use std::sync::Arc;

use subagent_plan::{Agent, Conversation, ModelSource, PlanError, Planner};
use subagent_protocol::Model;
use subagent_store::SqliteStore;
use subagent_testkit::ScriptedModel;

use crate::support::{Fixture, spawn};

#[tokio::test]
async fn a_child_inherits_its_requesters_model_unless_children_have_their_own() {
    let fixture = Fixture::new();
    assert_eq!(fixture.child(&spawn(|_| {}), None).await.setup().models, ["lab/default"]);
    let parent = fixture.conversation(|it| it.model = Some("lab/big".into())).await;
    assert_eq!(fixture.child(&spawn(|_| {}), Some(&parent)).await.setup().models, ["lab/big"]);

    let fixture = Fixture::with(|main, _| main.subagents.models = vec!["lab/small".into()]);
    assert_eq!(fixture.child(&spawn(|_| {}), Some(&parent)).await.setup().models, ["lab/small"]);
}

#[tokio::test]
async fn the_task_wins_over_the_profile_and_the_fallbacks_stay() {
    let fixture = Fixture::with(|main, _| {
        main.models = vec!["lab/default".into(), "lab/gone".into(), "lab/small".into()];
    });
    fixture.add_profile(|profile| profile.model = Some("lab/big".into())).await;
    let mut spawn = spawn(|spawn| spawn.task.profile = Some("reviewer".into()));
    let child = fixture.child(&spawn, None).await;
    assert_eq!(child.setup().models, ["lab/big", "lab/small"]);
    assert_eq!(child.run.result.model, "lab/big");
    assert!(child.warnings[0].starts_with("the fallback \"lab/gone\" is left out"));

    spawn.task.model = Some("lab/small".into());
    assert_eq!(fixture.child(&spawn, None).await.setup().models, ["lab/small"]);
}

#[tokio::test]
async fn an_unknown_model_is_an_error_for_a_person_and_a_warning_for_a_model() {
    let fixture = Fixture::new();
    let spawn = spawn(|spawn| spawn.task.model = Some("lab/typo".into()));
    fixture.assert_refused(&spawn, None, "the models are: lab/default, lab/big").await;
    let mut conversation = Conversation::default();
    conversation.model = Some("lab/typo".into());
    assert!(matches!(fixture.planner.parent(&conversation).await, Err(PlanError::Model(_))));

    let parent = fixture.conversation(|_| {}).await;
    let child = fixture.child(&spawn, Some(&parent)).await;
    assert_eq!(child.setup().models, ["lab/default"]);
    assert!(child.warnings[0].starts_with("the model \"lab/typo\" was not used"));
}

#[tokio::test]
async fn a_profiles_unknown_model_is_only_a_warning() {
    let fixture = Fixture::new();
    fixture.add_profile(|profile| profile.model = Some("lab/gone".into())).await;
    let child = fixture.child(&spawn(|it| it.task.profile = Some("reviewer".into())), None).await;
    assert_eq!(child.setup().models, ["lab/default"]);
    assert!(child.warnings[0].starts_with("the model \"lab/gone\" was not used"));
}

struct Aliases;

impl ModelSource for Aliases {
    fn model(&self, agent: &str, name: &str) -> Result<Arc<dyn Model>, String> {
        match name {
            "fast" => Ok(Arc::new(ScriptedModel::new([]).named("far/quick"))),
            _ => Err(format!("{agent} has no key for {name}")),
        }
    }
}

#[tokio::test]
async fn a_source_turns_an_alias_into_a_full_name_or_says_why_not() {
    let mut fixture = Fixture::new();
    fixture.planner.set_model_source(Arc::new(Aliases));
    let child = fixture.child(&spawn(|it| it.task.model = Some("fast".into())), None).await;
    assert_eq!(child.setup().models, ["far/quick"]);
    let locked = spawn(|spawn| spawn.task.model = Some("far/locked".into()));
    fixture.assert_refused(&locked, None, "main has no key for far/locked").await;
    assert!(fixture.planner.explain(&locked, 1).await.is_ok());
}

#[tokio::test]
async fn with_no_model_at_all_the_error_says_so() {
    let mut planner = Planner::new(Arc::new(SqliteStore::in_memory().unwrap()));
    planner.add_agent(Agent::new("main", "."));
    let error = planner.child(&spawn(|_| {}), None).await.unwrap_err();
    assert_eq!(error.to_string(), "the agent main has no model; give it one");
}

#[tokio::test]
async fn only_an_allowed_model_can_be_asked_for() {
    let fixture = Fixture::with(|main, _| {
        main.models = vec!["lab/default".into()];
        main.allowed_models = vec!["LAB/sm*".into()];
    });
    let asking = |name: &str| spawn(|spawn| spawn.task.model = Some(name.into()));
    for name in ["lab/small", "lab/default"] {
        assert_eq!(fixture.child(&asking(name), None).await.setup().models, [name]);
    }
    fixture.assert_refused(&asking("lab/big"), None, "not in modelPolicy.allow").await;
    let mut conversation = Conversation::default();
    conversation.model = Some("lab/big".into());
    assert!(matches!(fixture.planner.parent(&conversation).await, Err(PlanError::Model(_))));

    let parent = fixture.conversation(|_| {}).await;
    let child = fixture.child(&asking("lab/big"), Some(&parent)).await;
    assert_eq!(child.setup().models, ["lab/default"]);
    assert!(child.warnings[0].contains("not in modelPolicy.allow"));
}
