use serde_json::Value;

/// Why a text is not JSON, worded to follow the name of where it came from.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct JsonError(String);

/// Reads JSON that a person or another program wrote, with or without a byte order mark.
pub fn parse_json(text: &str) -> Result<Value, JsonError> {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        let cause = error.to_string();
        // The parser tells this fault from the others only in words.
        JsonError(if cause.starts_with("recursion limit") {
            "nests past the limit of 128 levels".to_owned()
        } else if text.contains('\n') {
            format!("is not JSON: {cause}")
        } else {
            // One line may come from a longer file, in which it has another number.
            format!("is not JSON: {}", cause.replace(" at line 1 column ", " at column "))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_name_the_cause_and_the_place() {
        assert_eq!(parse_json("\u{feff}7\r\n"), Ok(7.into()));
        for (text, cause) in [
            ("[x]", "is not JSON: expected value at column 2"),
            ("[\nx]", "is not JSON: expected value at line 2 column 1"),
            (&"[".repeat(200), "nests past the limit of 128 levels"),
        ] {
            assert_eq!(parse_json(text).unwrap_err().to_string(), cause);
        }
    }
}
