//! The bodies that hold a task. A task has one parser and one schema, which the model's tools use too.

use schemars::SchemaGenerator;
use serde_json::{Value, json};
use subagent_delegation::task_schema;
use subagent_protocol::{Arguments, Task};

use super::openapi::component;
use super::request::Body;
use crate::error::Result;

/// The task of a new run.
pub(super) struct NewTask {
    pub(super) task: Task,
    /// As it was sent, with its keys in order, to tell a repeated request from another.
    pub(super) json: Value,
}

impl Body for NewTask {
    fn read(mut json: Value) -> Result<Self> {
        let task = Task::from_arguments(Arguments::new(&json)?)?;
        json.sort_all_objects();
        Ok(Self { task, json })
    }

    fn schema(generator: &mut SchemaGenerator) -> Value {
        let mut schema = AnyGoal::schema(generator);
        schema["required"] = json!(["goal"]);
        schema["examples"] = json!([{"goal": "Sum up README.md", "slug": "explorer"}]);
        component("Task", schema, generator)
    }
}

/// A task that needs no goal, since only its grant is asked for.
pub(super) struct AnyGoal(pub(super) Task);

impl Body for AnyGoal {
    fn read(mut json: Value) -> Result<Self> {
        json["goal"] = "explain".into();
        Ok(Self(Task::from_arguments(Arguments::new(&json)?)?))
    }

    fn schema(_: &mut SchemaGenerator) -> Value {
        let mut properties = task_schema();
        properties["attachments"] = attachments_schema();
        for field in Task::FIELDS {
            // What models are not offered is still read.
            if properties.get(field).is_none() {
                properties[field] = json!({});
            }
        }
        json!({"type": "object", "properties": properties, "additionalProperties": false})
    }
}

/// Models are offered only paths, and a client mostly sends the file itself.
fn attachments_schema() -> Value {
    let text = json!({"type": "string"});
    let encoding = json!({"type": "string", "enum": ["utf8", "base64"]});
    let fields = json!({"path": text, "name": text, "content": text, "encoding": encoding, "mimeType": text});
    let file = json!({"type": "object", "properties": fields, "additionalProperties": false});
    json!({
        "type": "array",
        "description": "Text files, images and PDFs. Each is a path in the workspace, or a name with its content.",
        "items": {"anyOf": [text, file]},
    })
}
