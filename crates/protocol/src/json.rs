use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::excerpt;

/// Why a text is not JSON, worded to follow the name of where it came from.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct JsonError(String);

/// Reads JSON that a person or another program wrote, with or without a byte order mark.
///
/// A key that an object has twice is an error, since either value could be a list of denied tools.
pub fn parse_json(text: &str) -> Result<Value, JsonError> {
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text).and_then(|UniqueKeys| serde_json::from_str(text)).map_err(|error| {
        let cause = match text.contains('\n') {
            true => error.to_string(),
            // One line may come from a longer file, in which it has another number.
            false => error.to_string().replace(" at line 1 column ", " at column "),
        };
        JsonError(if error.is_data() {
            cause
        } else if cause.starts_with("recursion limit") {
            // The parser tells this fault from the others only in words.
            "nests past the limit of 128 levels".to_owned()
        } else {
            format!("is not JSON: {cause}")
        })
    })
}

/// Any value in which no object repeats a key.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($scalar:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $scalar)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self) = items.next_element()? {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::<String>::new();
        while let Some(key) = fields.next_key()? {
            if let Some(key) = seen.replace(key) {
                return Err(Error::custom(format!("has the key {:?} twice", excerpt(&key, 60))));
            }
            fields.next_value::<Self>()?;
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_name_the_cause_and_the_place() {
        assert_eq!(parse_json("\u{feff}7\r\n"), Ok(7.into()));
        let nested = serde_json::json!({"a": {"a": [null, true, -1, 1.5, "x"]}});
        assert_eq!(parse_json(&nested.to_string()), Ok(nested));
        for (text, cause) in [
            ("[x]", "is not JSON: expected value at column 2"),
            ("[\nx]", "is not JSON: expected value at line 2 column 1"),
            (r#"[{"a":1,"a":2}]"#, r#"has the key "a" twice at column 11"#),
            (&"[".repeat(200), "nests past the limit of 128 levels"),
        ] {
            assert_eq!(parse_json(text).unwrap_err().to_string(), cause);
        }
    }
}
