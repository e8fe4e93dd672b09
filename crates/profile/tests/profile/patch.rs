use serde_json::{Value, json};
use subagent_profile::{MAX_BYTES, Profile, ProfilePatch};
use subagent_protocol::{ArgumentError, Arguments};

fn patch(value: &Value) -> Result<ProfilePatch, ArgumentError> {
    ProfilePatch::from_arguments(Arguments::new(value)?)
}

#[test]
fn an_update_changes_only_what_it_names() {
    let fields = json!({"slug": " Scout ", "content": "Look.", "model": "a/b", "thinking": "low", "skills": ["x"]});
    let mut scout = patch(&fields).unwrap().create().unwrap();
    assert_eq!((&*scout.slug, &*scout.title, scout.allowed_tools.len()), ("scout", "scout", 0));

    let change = json!({"id": 0, "content": "", "model": null, "max_loop_iterations": 0, "skills": [], "clear": ["thinking"]});
    let changed = patch(&change).unwrap().apply(&scout).unwrap();
    (scout.skills, scout.thinking) = (Vec::new(), None);
    assert_eq!(changed, scout);
}

#[test]
fn bad_fields_are_named() {
    for (field, value, cause) in [
        ("slug", json!("two words"), "1 to 64"),
        ("slug", json!("a".repeat(65)), "1 to 64"),
        ("slug", json!("Ephemeral"), "reserved"),
        ("slug", json!(null), "required"),
        ("content", json!(" "), "blank"),
        ("summary", json!("a".repeat(MAX_BYTES)), "1 MiB"),
        ("deny_tools", json!(["exec"]), "`denied_tools`"),
        ("temperature_tier", json!("hot"), "focused"),
        ("prompt_includes", json!(["weather"]), "world"),
        ("clear", json!(["slug"]), "takes only"),
    ] {
        let mut fields = json!({"slug": "a", "content": "Role."});
        fields[field] = value;
        let error = patch(&fields).and_then(ProfilePatch::create).unwrap_err();
        assert!(error.field == field && error.problem.contains(cause), "{error}");
    }
}

#[test]
fn built_in_profiles_are_valid_and_survive_json() {
    for profile in Profile::built_in() {
        profile.validate().unwrap();
        assert_eq!(serde_json::from_value::<Profile>(json!(profile)).unwrap(), profile);
    }
}

#[test]
fn a_whole_profile_as_a_patch_leaves_nothing_of_the_old_one() {
    let fields = json!({
        "slug": "full", "summary": "All.", "content": "Role.", "denied_tools": ["exec"], "model": "a/b",
        "temperature_tier": "focused", "max_loop_iterations": 3, "thinking": "low",
        "isolation": "worktree", "output_schema": {"type": "string"},
    });
    let full = patch(&fields).unwrap().create().unwrap();
    let bare = Profile::new("bare", "Other.").unwrap();
    assert_eq!(ProfilePatch::from(bare.clone()).apply(&full).unwrap(), bare);
    assert_eq!(ProfilePatch::from(full.clone()).apply(&bare).unwrap(), full);
}
