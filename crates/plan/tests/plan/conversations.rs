//! What a conversation gets, also when it is opened again.

use subagent_plan::{Conversation, SandboxMode};
use subagent_session::Role;
use subagent_tool_policy::Layer;

use crate::support::Fixture;

#[tokio::test]
async fn a_conversation_has_its_agents_tools_and_is_shown_the_workspace_files() {
    let fixture = Fixture::with(|main, _| main.max_turn_iterations = 7);
    fixture.write("AGENTS.md", "Count in dozens.");
    let parent = fixture.conversation(|it| it.name = Some("discord:7".into())).await;

    assert_eq!(parent.record.key.as_str(), "agent:main:discord:7");
    assert_eq!((parent.record.depth, parent.setup().role), (0, Role::TopLevel));
    assert_eq!(parent.setup().max_iterations, 7);
    assert_eq!(parent.tools(), fixture.planner.catalogue().tools());
    assert!(!parent.permissions.sandboxed && !parent.permissions.attended);
    assert!(parent.setup().system.contains("Count in dozens."));
    assert_eq!(parent.warnings, [""; 0]);
}

#[tokio::test]
async fn the_hosts_and_the_conversations_restrictions_both_apply_and_a_typo_warns() {
    let mut fixture = Fixture::new();
    fixture.planner.restrictions.push(Layer::new("host").deny(["write"]));
    let parent = fixture.restricted_conversation(Layer::new("chat").allow(["@fs", "exce"])).await;
    assert_eq!(parent.tools(), ["read"]);
    assert!(matches!(&parent.warnings[..], [warning] if warning.contains("exce")));
}

#[test]
fn a_name_must_be_plain_and_cannot_pose_as_a_child() {
    let key = |name: &str| {
        let mut conversation = Conversation::default();
        conversation.name = Some(name.into());
        conversation.key("main").ok()
    };
    assert_eq!(key(" 周五 ").as_deref(), Some("agent:main:周五"));
    for name in ["", "a b", "a|b", "subagent", "x:subagent:1", &"a".repeat(129)] {
        assert_eq!(key(name), None, "{name}");
    }
}

#[tokio::test]
async fn only_granted_sets_wait_to_be_loaded_and_with_none_the_loader_is_hidden() {
    let fixture = Fixture::new();
    let unloaded_without = async |denied: &str| {
        let layer = Layer::new("chat").deny([denied]);
        fixture.restricted_conversation(layer).await.permissions.unloaded
    };
    assert_eq!(unloaded_without("exec").await, ["mcp_tickets", "mcp_wiki"]);
    assert_eq!(unloaded_without("@mcp_wiki").await, ["mcp_tickets"]);
    assert_eq!(unloaded_without("@mcp").await, ["toolset"]);
    assert_eq!(unloaded_without("toolset_load").await, ["toolset"]);
}

#[tokio::test]
async fn loaded_sets_stay_loaded_when_a_conversation_is_opened_again() {
    let planned = Fixture::new().conversation(|_| {}).await.permissions;
    let with_unloaded = |sets: &[&str]| {
        let mut permissions = planned.clone();
        permissions.unloaded = sets.iter().map(ToString::to_string).collect();
        permissions
    };
    let both: &[&str] = &["mcp_tickets", "mcp_wiki"];
    let cases: [[&[&str]; 3]; 4] = [
        [&["mcp_wiki"], both, &["mcp_wiki"]],
        [&[], both, &[]],
        [&["toolset"], both, both],
        [both, &["toolset"], &["toolset"]],
    ];
    for [before, now, expected] in cases {
        let mut permissions = with_unloaded(now);
        permissions.keep_loaded_sets(&with_unloaded(before));
        assert_eq!(permissions.unloaded, expected, "{before:?}, then {now:?}");
    }
}

#[tokio::test]
async fn narrowed_permissions_have_no_right_that_either_side_lacks() {
    let fixture = Fixture::with(|_, other| other.sandbox = SandboxMode::All);
    let mut one =
        fixture.restricted_conversation(Layer::new("one").deny(["exec"])).await.permissions;
    one.attended = true;
    let mut other = fixture
        .conversation(|conversation| {
            conversation.agent = Some("other".into());
            conversation.restrictions.push(Layer::new("other").allow(["exec", "read"]));
        })
        .await
        .permissions;
    other.requires_sandbox = true;

    for (own, limit) in [(&one, &other), (&other, &one)] {
        let both = own.narrowed_by(limit);
        assert_eq!(both.grant.tools(), ["read"]);
        assert!(both.sandboxed && both.requires_sandbox && !both.attended);
        assert_eq!((&both.workspace, &both.unloaded), (&own.workspace, &own.unloaded));
    }
    let same = one.narrowed_by(&one);
    assert!(same.attended && !same.sandboxed && !same.requires_sandbox);
}
