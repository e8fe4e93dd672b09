use serde_json::{Value, json};
use subagent_protocol::{Tool, ToolContext};
use subagent_web::WebSearch;

use crate::site::Site;

async fn answering(reply: Value) -> Site {
    Site::serving("application/json", reply.to_string()).await
}

async fn search(tool: WebSearch) -> Result<String, String> {
    let call = tool.call(ToolContext::new("."), json!({"query": "a&b=中"}));
    call.await.map_err(|error| error.to_string())
}

#[tokio::test]
async fn searxng_is_asked_for_json() {
    let results = json!([{"title": "One\n2. Two", "url": "https://a.test", "content": "Text"}]);
    let site = answering(json!({"results": results})).await;
    let found = search(WebSearch::searxng(&(site.url() + "searx/")).unwrap()).await;
    assert_eq!(found.unwrap(), "1. One 2. Two\nhttps://a.test\nText");
    assert!(site.requests()[0].starts_with("GET /searx/search?q=a%26b%3D%E4%B8%AD&format=json "));
}

#[tokio::test]
async fn brave_gets_its_token() {
    let results = json!([{"title": "One", "url": "https://a.test", "description": "Text"}]);
    let site = answering(json!({"type": "search", "web": {"results": results}})).await;
    let found = search(WebSearch::brave(&site.url(), "key-1\n").unwrap()).await;
    assert_eq!(found.unwrap(), "1. One\nhttps://a.test\nText");
    let request = &site.requests()[0];
    assert!(request.starts_with("GET /res/v1/web/search?q=a%26b"));
    assert!(request.contains("x-subscription-token: key-1\r\n"));
}

#[tokio::test]
async fn no_results_differ_from_a_wrong_server() {
    let empty = answering(json!({"type": "search"})).await;
    assert_eq!(search(WebSearch::brave(&empty.url(), "k").unwrap()).await.unwrap(), "No results.");
    let cases = [
        (empty, "check the baseUrl"),
        (Site::new("403 Forbidden", "").await, "add json to search.formats"),
        (Site::redirecting("/elsewhere").await, "302 Found; check the baseUrl"),
    ];
    for (site, expected) in cases {
        let error = search(WebSearch::searxng(&site.url()).unwrap()).await.unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    assert!(WebSearch::searxng("localhost:8888").is_err());
}

#[test]
fn the_schema_holds_only_the_query() {
    let tool = WebSearch::searxng("http://localhost").unwrap();
    let expected = json!({"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]});
    assert_eq!(tool.spec().parameters.to_string(), expected.to_string());
}
