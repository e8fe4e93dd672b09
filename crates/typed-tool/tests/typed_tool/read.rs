use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use subagent_typed_tool::{NonBlank, read_arguments};

#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Options {
    name: Option<String>,
    count: Option<u64>,
    level: u8,
    ratio: Option<f64>,
    force: bool,
    mode: Option<Mode>,
    tags: Option<Vec<String>>,
    env: Option<BTreeMap<String, String>>,
    raw: Value,
    edits: Vec<Edit>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Fast,
    Safe,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Edit {
    #[serde(alias = "old_string")]
    old: String,
    #[serde(alias = "new_string")]
    new: String,
    #[serde(default)]
    #[schemars(skip)]
    all: bool,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "lowercase")]
enum Request {
    List,
    Put { id: NonBlank, text: String, size: Option<u64> },
}

fn edit(old: &str, new: &str) -> Edit {
    Edit { old: old.into(), new: new.into(), all: false }
}

fn refusal<T: DeserializeOwned + JsonSchema + 'static>(arguments: Value) -> String {
    read_arguments::<T>(&arguments).err().unwrap().to_string()
}

#[test]
fn placeholders_are_absent() {
    for placeholder in [json!(null), json!("")] {
        let names = ["name", "count", "level", "force", "mode", "tags", "env", "edits", "unknown"];
        let arguments = Value::from_iter(names.map(|name| (name, placeholder.clone())));
        assert_eq!(read_arguments(&arguments), Ok(Options::default()));
    }
    let arguments = json!({"env": {}, "tags": [], "unknown": []});
    assert_eq!(
        read_arguments(&arguments),
        Ok(Options { tags: Some(vec![]), ..Options::default() })
    );
}

#[test]
fn quoted_values_are_read_and_text_stays_as_it_is() {
    let raw = json!({"a": "", "b": null, "c": ["3", 3.0]});
    let arguments = json!({
        "name": " 12 ", "count": " 12 ", "level": 3.0, "ratio": "0.5", "force": "True", "mode": " SAFE",
        "tags": "[\"\", \" 梨\"]", "env": "{\"A\": \"\"}", "raw": raw,
    });
    let expected = Options {
        name: Some(" 12 ".into()),
        count: Some(12),
        level: 3,
        ratio: Some(0.5),
        force: true,
        mode: Some(Mode::Safe),
        tags: Some(vec![String::new(), " 梨".into()]),
        env: Some([("A".into(), String::new())].into()),
        raw,
        edits: vec![],
    };
    assert_eq!(read_arguments(&arguments), Ok(expected));
}

#[test]
fn a_required_string_may_be_empty_under_any_of_its_names() {
    for (arguments, expected) in [
        (json!({"old": "a", "new": ""}), edit("a", "")),
        (json!({"old_string": "", "new_string": "", "all": ""}), edit("", "")),
        (json!({"old": "a", "old_string": "", "new_string": ""}), edit("a", "")),
        (json!({"old": "", "old_string": "a", "new": "b", "new_string": null}), edit("a", "b")),
    ] {
        assert_eq!(read_arguments(&arguments), Ok(expected), "{arguments}");
    }
    let nested: Options = read_arguments(&json!({"edits": [{"old": "a", "new": ""}]})).unwrap();
    assert_eq!(nested.edits, [edit("a", "")]);
}

#[test]
fn an_error_names_the_field_and_what_it_must_be() {
    for (arguments, expected) in [
        (json!([]), "`arguments`: must be a JSON object"),
        (json!({"name": 1}), "`name`: must be a string"),
        (json!({"count": -1}), "`count`: must be a whole number, 0 or more"),
        (json!({"count": 1.5}), "`count`: must be a whole number, 0 or more"),
        (json!({"level": 256}), "`level`: must be a whole number from 0 to 255"),
        (json!({"ratio": "NaN"}), "`ratio`: must be a number"),
        (json!({"force": "yes"}), "`force`: must be true or false"),
        (json!({"mode": "slow"}), "`mode`: must be fast or safe"),
        (json!({"tags": "a"}), "`tags`: must be a list of strings, such as [\"a\", \"b\"]"),
        (json!({"tags": ["a", 2]}), "`tags[1]`: must be a string"),
        (json!({"env": "A=1"}), "`env`: must be a JSON object"),
        (
            json!({"edits": [{"old": "a", "new": null}]}),
            "`edits[0].new`: is required and must be a string",
        ),
        (
            json!({"edits": [{"x\n": 1}]}),
            "`edits[0].x\\n`: is not a field; the fields are: old, new",
        ),
        (
            json!({"edits": [{"old": "a", "old_string": "b"}]}),
            "`edits[0].old`: is given twice, under two of its names; give it once",
        ),
    ] {
        assert_eq!(refusal::<Options>(arguments), expected);
    }
}

#[test]
fn a_tagged_enum_is_read_as_leniently() {
    let put = json!({"action": "Put ", "id": "p1", "text": "", "size": "3"});
    let Ok(Request::Put { id, text, size }) = read_arguments(&put) else { panic!() };
    assert_eq!((&*id, &*text, size), ("p1", "", Some(3)));
    assert_eq!(read_arguments(&json!({"action": "list", "size": -1})), Ok(Request::List));
    for (arguments, expected) in [
        (json!({}), "`action`: is required and must be list or put"),
        (json!({"action": "get"}), "`action`: must be list or put"),
        (json!({"action": 0}), "`action`: must be list or put"),
        (json!({"action": "put", "text": "a"}), "`id`: is required and must not be blank"),
        (json!({"action": "put", "id": ""}), "`id`: is required and must not be blank"),
        (json!({"action": "put", "id": " "}), "`id`: is required and must not be blank"),
        (json!({"action": "put", "size": -1}), "`size`: must be a whole number, 0 or more"),
    ] {
        assert_eq!(refusal::<Request>(arguments), expected);
    }
}

#[test]
fn a_flattened_struct_is_read_as_leniently() {
    #[derive(Deserialize, JsonSchema)]
    struct Outer {
        #[serde(flatten)]
        inner: Inner,
    }
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Inner {
        count: u64,
        force: Option<bool>,
    }
    let outer: Outer = read_arguments(&json!({"count": "2", "force": ""})).unwrap();
    assert_eq!(outer.inner, Inner { count: 2, force: None });
    assert_eq!(
        refusal::<Outer>(json!({"count": "x"})),
        "`count`: must be a whole number, 0 or more"
    );
}
