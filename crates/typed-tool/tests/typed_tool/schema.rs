#![expect(dead_code, reason = "only the types' schemas are used")]

use schemars::JsonSchema;
use serde_json::{Value, json};
use subagent_typed_tool::{NonBlank, parameters};

#[test]
fn a_schema_holds_only_what_a_model_needs() {
    /// The tool has a description of its own.
    #[derive(JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Order {
        /// What to buy.
        #[serde(alias = "name")]
        title: NonBlank,
        format: Option<Size>,
        #[schemars(range(min = 1))]
        count: Option<u64>,
        #[serde(default)]
        gift: bool,
        to: Option<Address>,
        notes: Vec<Option<String>>,
        extra: Option<Value>,
        #[schemars(skip)]
        secret: Option<String>,
    }
    #[derive(JsonSchema)]
    enum Size {
        Small,
        /// Needs a van.
        Large,
    }
    #[derive(JsonSchema)]
    struct Address {
        floor: u32,
    }
    let expected = json!({"type": "object", "properties": {
        "title": {"type": "string", "description": "What to buy."},
        "format": {"type": "string", "enum": ["Small", "Large"], "description": "Large: Needs a van."},
        "count": {"type": "integer", "minimum": 1},
        "gift": {"type": "boolean"},
        "to": {"type": "object", "properties": {"floor": {"type": "integer"}}, "required": ["floor"]},
        "notes": {"type": "array", "items": {"type": ["string", "null"]}},
        "extra": {},
    }, "required": ["title", "notes"]});
    assert_eq!(parameters::<Order>().to_string(), expected.to_string());
}

#[test]
fn the_top_is_always_one_object() {
    #[derive(JsonSchema)]
    #[serde(tag = "action", rename_all = "lowercase")]
    enum Request {
        /// Shows all.
        List,
        Get {
            /// As listed.
            id: String,
        },
        Put {
            id: String,
            size: Option<u64>,
        },
    }
    let expected = json!({"type": "object", "properties": {
        "action": {"type": "string", "enum": ["list", "get", "put"], "description": "list: Shows all."},
        "id": {"type": "string", "description": "As listed."},
        "size": {"type": "integer"},
    }, "required": ["action"]});
    assert_eq!(parameters::<Request>().to_string(), expected.to_string());
    assert_eq!(parameters::<()>(), json!({"type": "object", "properties": {}}));
}

#[test]
fn only_a_recursive_type_is_referred_to() {
    #[derive(JsonSchema)]
    struct Tree {
        children: Vec<Tree>,
    }
    assert_eq!(parameters::<Tree>()["properties"]["children"]["items"], json!({"$ref": "#"}));
}
