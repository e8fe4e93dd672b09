use std::borrow::Cow;

use serde_json::Value;
use subagent_announce::{Secrets, is_silent, sanitise, visible_reply, without_thinking};

fn clean(text: &str) -> String {
    sanitise(text, &Secrets::default())
}

fn cases(group: &str) -> Vec<Value> {
    let all: Value = serde_json::from_str(include_str!("sanitiser-cases.json")).unwrap();
    all[group].as_array().filter(|cases| !cases.is_empty()).unwrap().clone()
}

#[test]
fn scaffolding_is_stripped_with_either_line_end() {
    for case in cases("stripped") {
        let (input, expected) =
            (case["input"].as_str().unwrap(), case["becomes"].as_str().unwrap());
        assert_eq!(clean(input), expected, "{input}");
        assert_eq!(clean(&input.replace('\n', "\r\n")), expected.replace('\n', "\r\n"), "{input}");
    }
    for input in [
        "A<invoke name=\"ls\">x</invoke></minimax:tool_call>B",
        "A<tool_call>ls\n<arg_key>p</arg_key></tool_call>B",
        "A[TOOL_CALL]{\"a\":\"}\"}[/TOOL_CALL]B",
        "A<think>the `<think>` tag\n```</think>B",
        "A[Tool Call: ls]\nArguments: {\n\n\"p\": [1]\n}\nB",
    ] {
        assert_eq!(clean(input), "AB", "{input}");
    }
    assert_eq!(clean("```\nx\n```\n<think>a</think>`b<think>c"), "```\nx\n```\n`b<think>c");
}

#[test]
fn prose_and_code_are_unchanged() {
    let ours = [
        "Vec<Thought> and f <| x |> g and a <|> b",
        "token: String,\nlet token = next(2);\nif password == other {}",
        "max_tokens=500 API_KEY=${KEY} npm_config_registry_address",
        "https://example.com:8080/a@b task-description-file",
        "-----BEGIN PUBLIC KEY-----\nabc",
    ];
    let fixture = cases("unchanged");
    for text in fixture.iter().map(|case| case.as_str().unwrap()).chain(ours) {
        assert_eq!(clean(text), text);
    }
}

#[test]
fn thinking_alone_can_be_taken_out() {
    let rest = "<final>A</final><|im_end|> DB_PASSWORD=plum42\n";
    assert_eq!(without_thinking(&format!("<think>hm</think>{rest}")), rest);
}

#[test]
fn words_and_placeholders_are_not_held() {
    let ordinary = "postgres Password SECRET rabbitmq sk-no-key-required YOUR_API_KEY_HERE not-needed lm-studio \
        sk-xxxxxxxx <shop-key> ******** 123456 /run/secrets/db ~/.ssh/id_ed25519";
    for value in ordinary.split(' ') {
        assert!(Secrets::is_ordinary(value), "{value}");
        assert_eq!(Secrets::new([value]).mask(value), value);
    }
    let real = "hunter2 xkqjzvbwpm correct-horse-battery sk-test-4eC39HqL 4815162342108 /K7MDENG/bPx+RfiCY 芝麻开门吧";
    for value in real.split(' ') {
        assert_eq!(Secrets::new([value]).mask(value), Secrets::MASK, "{value}");
    }
}

#[test]
fn credentials_are_masked() {
    for case in cases("masked") {
        let masked = clean(case["input"].as_str().unwrap());
        assert!(!masked.contains(case["must_not_contain"].as_str().unwrap()), "{masked}");
    }
    let key = "a".repeat(20);
    for (before, credential, after) in [
        ("a ", "-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----", "\nb"),
        ("", "-----BEGIN PRIVATE KEY-----\ncut off", ""),
        ("(", "eyJhbGciOiJ9.eyJzdWIi.c2ln", ")"),
        ("\"a\\n", &format!("ghp_{key}"), "\""),
        ("密钥", &format!("AKIA{key}"), "。"),
        ("?token=", "plum", "&page=2"),
        ("DB_PASSWORD=", "a&b;c", " next"),
        ("password: ", "plum", "\r\nport: 1"),
        ("x-api-key: ", "plum42", " sent"),
        ("secret = \"", "two \\\" words", "\";"),
        ("{\\\"apiKey\\\":\\\"", "plum", "\\\"}"),
        ("authorization: basic ", "cGx1bQ==", ""),
        ("redis://:", "p@ss", "@host/0"),
        ("Client(api_key=\"", "plum", "\", retries=2)"),
        ("(set DB_PASSWORD=", "plum42", ")."),
        ("Host=db;Password=", "plum", ";Port=1"),
        ("host=db password=", "x7Kq2mP9", " port=1"),
        ("os.environ[\"SHOP_TOKEN\"] = \"", "a1b2c3d4e5", "\""),
        ("aws_secret_access_key = ", "wJq8/K7MDbPx+Rf3iCY", "\n[next]"),
        ("密码是DB_PASSWORD=", "plum42", "，请保密。"),
        ("", "-----BEGIN PRIVATE KEY-----\nMIIEvQ", "\n\nThe rest is missing."),
    ] {
        let masked = clean(&format!("{before}{credential}{after}"));
        assert_eq!(masked, format!("{before}[redacted]{after}"));
    }
}

#[test]
fn held_secrets_are_masked_when_split_escaped_or_overlapping() {
    let secrets = Secrets::new(["abc4ef\n", "4efghi", "q\"uoted", "", "ollama"]);
    assert_eq!(secrets.mask("1abc4efghi2 q\\\"uoted"), "1[redacted]2 [redacted]");
    assert_eq!(sanitise("abc<think>x</think>4ef", &secrets), "[redacted]");
    assert!(matches!(secrets.mask("ollama PASSWORD=plum42"), Cow::Borrowed(_)));
    assert!(!format!("{secrets:?}").contains("abc"));
}

/// A quadratic scan of any of these would take minutes, and so stall the suite.
#[test]
fn long_hostile_input_is_handled_to_its_end() {
    let units = [
        "<",
        "<|",
        "[",
        "[Tool Call:",
        "<a b=",
        "token:(",
        "a://",
        "~ ",
        "<tool_call> a ",
        "a <think> b ",
        "token=a(",
        "-----BEGIN ",
        "token=\\\"{}",
    ];
    for unit in units {
        let text = unit.repeat(200_000 / unit.len());
        assert_eq!(clean(&format!("{text}\n<think>x")), text.trim(), "{unit}");
    }
    for unit in ["<think>", "</think>", "<tool_call>{\"", "[TOOL_CALL]{"] {
        assert_eq!(clean(&unit.repeat(30_000)), "", "{unit}");
    }
    let code = "`````x`````.";
    assert_eq!(clean(&format!("<think></think>{code}").repeat(30_000)), code.repeat(30_000));
}

#[test]
fn only_a_whole_answer_is_silent() {
    for answer in ["ANNOUNCE_SKIP", " no_reply\n", "<think>hm</think>**NO_REPLY**."] {
        assert!(is_silent(answer), "{answer}");
        assert_eq!(visible_reply(answer, &Secrets::default()), None);
    }
    for answer in ["", "announce_skip", "NO_REPLY is a token", "Done. ANNOUNCE_SKIP"] {
        assert!(!is_silent(answer), "{answer}");
    }
}

#[test]
fn a_person_sees_no_echo() {
    let stats = "Stats: runtime 1s • tokens 2 (in 1 / out 1) • sessionKey k";
    let mention = "A result is between `<subagent_completion>` and `</subagent_completion>`.";
    for (reply, shown) in [
        (&*format!("Done.\r\n> {stats}\r\nBye."), Some("Done.\nBye.")),
        (&format!("Done. {stats}"), Some("Done.")),
        (&format!("Done. **Stats:** runtime 1s • tokens 2 {stats}"), Some("Done.")),
        ("Done.<SUBAGENT_COMPLETION run_id=\"r\">\nTask: cut off", Some("Done.")),
        ("```xml\n<subagent_completion a=\"b\">x</subagent_completion>\n```", None),
        ("<subagent_active>\n- k\n</subagent_active>\nNO_REPLY", None),
        ("a\u{1b}[2Jb", Some("a[2Jb")),
        ("<think>hm</think> ", None),
        ("<subagent_completion a=\"b\"></think>raw</subagent_completion>", None),
        ("<think>I got <subagent_completion a=\"b\"></think>Done.", Some("Done.")),
        (mention, Some(mention)),
    ] {
        assert_eq!(visible_reply(reply, &Secrets::default()).as_deref(), shown, "{reply}");
    }
}
