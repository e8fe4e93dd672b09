use std::os::unix::fs::MetadataExt;

use serde_json::json;
use subagent_mcp::{AddressGuard, Connection, Server};
use subagent_protocol::{Attachment, BoxFuture, DecodeError, Decoder};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::support::{
    PATIENCE, alone, cache, call, call_as, kill_when_ready, mark, marked, run, until_gone,
};

fn playwright(mark: &str) -> Option<Server> {
    let program = cache().join("node/node_modules/.bin/playwright-mcp");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut places = std::env::split_paths(&path).map(|folder| folder.join("chromium"));
    let Some(chromium) = places.find(|place| place.is_file() && program.is_file()) else {
        let reason = "Playwright or Chromium is missing; `.ci/install-mcp` installs them";
        subagent_tests::skip("browser", reason);
        return None;
    };
    let is_root = std::fs::metadata("/proc/self").unwrap().uid() == 0;
    let server = Server::stdio("browser", program)
        .args(["--headless", "--timeout-action", "60000", "--executable-path"])
        .args([chromium.display().to_string()])
        .args(is_root.then_some("--no-sandbox"));
    Some(server.env("MARK", mark).connect_timeout(PATIENCE))
}

/// Serves a page that counts its visits in a cookie, and that leads to `elsewhere` in three ways.
/// With a query, it also asks the STUN server at that port.
async fn site(elsewhere: u16) -> u16 {
    let page = format!(
        "200 OK\r\ncontent-type: text/html; charset=utf-8\r\n\r\n<h1>你好</h1><p id=n></p>\
         <img src='http://127.0.0.1:{elsewhere}/'><a href=/away>Away</a><script>\
         document.cookie = 'n=' + (+document.cookie.slice(2) + 1); n.innerText = document.cookie;\
         new WebSocket('ws://127.0.0.1:{elsewhere}/'); if (location.search) {{\
         const peer = new RTCPeerConnection(\
         {{iceServers: [{{urls: 'stun:127.0.0.1:' + location.search.slice(1)}}]}});\
         peer.onicecandidate = event => event.candidate || n.append(' gathered');\
         peer.createDataChannel(''); peer.setLocalDescription() }}</script>"
    );
    let away = format!("302 Found\r\nlocation: http://localhost:{elsewhere}/\r\n\r\n");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (page, away) = (page.clone(), away.clone());
            tokio::spawn(async move {
                let (mut socket, mut request) = (BufReader::new(socket), String::new());
                while socket.read_line(&mut request).await? > 2 {}
                let response = if request.starts_with("GET /away") { away } else { page };
                socket.write_all(format!("HTTP/1.1 {response}").as_bytes()).await
            });
        }
    });
    port
}

/// A browser that may open the site's URL, and a listener that it must not reach.
async fn open(server: Server) -> (Connection, String, std::net::TcpListener) {
    let forbidden = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    forbidden.set_nonblocking(true).unwrap();
    let host = format!("127.0.0.1:{}", site(forbidden.local_addr().unwrap().port()).await);
    // The limiting list also keeps Chromium's own background requests on this machine.
    let guard = AddressGuard::default().only_hosts(["127.0.0.1", "localhost"]).unwrap();
    let browser = server.connect_browser(guard.allow_hosts([&host]).unwrap()).await.unwrap();
    (browser, format!("http://{host}/"), forbidden)
}

#[tokio::test]
async fn each_run_reads_pages_in_its_own_browser_which_ends_with_it() {
    let mark = mark("isolated");
    let Some(server) = playwright(&mark) else { return };
    let (browser, url, _forbidden) = open(server).await;
    assert!(marked(&mark).is_empty());
    for (id, visits) in [("a", "n=1"), ("a", "n=2"), ("b", "n=1")] {
        let page = call_as(run(id), &browser, "navigate", json!({"url": url})).await.unwrap();
        assert!(page.contains("heading \"你好\"") && page.contains(visits), "{page}");
    }
    let processes = marked(&mark);
    assert!(processes.len() > 4);
    browser.tools()[0].end_run(&"a".into()).await;
    assert!(call_as(run("b"), &browser, "snapshot", json!({})).await.unwrap().contains("n=1"));
    browser.tools()[0].end_run(&"b".into()).await;
    until_gone(&processes).await;
}

/// Stands in for the real decoder.
#[derive(Debug)]
struct AsItIs;

impl Decoder for AsItIs {
    fn decode<'a>(
        &'a self,
        name: &'a str,
        bytes: std::sync::Arc<[u8]>,
    ) -> BoxFuture<'a, Result<Attachment, DecodeError>> {
        let media_type = Attachment::media_type_of(&bytes).unwrap();
        Box::pin(async move { Ok(Attachment::new(name, media_type, bytes)) })
    }
}

#[tokio::test]
async fn a_screenshot_is_an_attachment() {
    let Some(server) = playwright("") else { return };
    let (browser, url, _forbidden) = open(server).await;
    call_as(run("a"), &browser, "navigate", json!({"url": url})).await.unwrap();
    let mut context = run("a");
    context.decoder = std::sync::Arc::new(AsItIs);
    let tools = browser.tools();
    let tool = tools.iter().find(|tool| tool.spec().name == "browser_take_screenshot").unwrap();
    let output = tool.call_with_attachments(context, json!({})).await.unwrap();
    assert!(matches!(&output.attachments[..], [image] if image.is_image()), "{output:?}");
    browser.close().await;
}

#[tokio::test]
async fn neither_the_model_nor_a_page_gets_past_the_guard() {
    let Some(server) = playwright("") else { return };
    let (browser, url, forbidden) = open(server).await;
    let specs: Vec<_> = browser.tools().iter().map(|tool| tool.spec().clone()).collect();
    let offered = format!("{:?}", specs.iter().map(|spec| &spec.name).collect::<Vec<_>>());
    assert_eq!(specs.len(), 19, "{offered}");
    assert!(["evaluate", "code", "upload", "drop"].iter().all(|word| !offered.contains(word)));
    assert!(specs.iter().all(|spec| spec.parameters["properties"].get("filename").is_none()));

    let inside = format!("http://localhost:{}/", forbidden.local_addr().unwrap().port());
    let refusals = [
        ("navigate", json!({"url": inside}), "loopback"),
        ("navigate", json!({"url": "data:text/html,x"}), "only http and https"),
        ("tabs", json!({"action": "new", "url": inside}), "loopback"),
        ("snapshot", json!({"filename": "page.md"}), "`filename`: is not an argument"),
        ("navigate", json!({"url": format!("{url}away")}), "ERR_SOCKS_CONNECTION_FAILED"),
    ];
    for (tool, arguments, expected) in refusals {
        let error = call(&browser, tool, arguments).await.unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    call(&browser, "tabs", json!({"action": "new", "url": ""})).await.unwrap();
    let page = call(&browser, "navigate", json!({"url": url})).await.unwrap();
    assert!(page.contains("[Not loaded: 127.0.0.1:"), "{page}");
    let (Ok(click) | Err(click)) = call(&browser, "click", json!({"target": "a"})).await;
    assert!(click.contains("[Not loaded: localhost:"), "{click}");

    let stun = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    stun.set_nonblocking(true).unwrap();
    let url = format!("{url}?{}", stun.local_addr().unwrap().port());
    call(&browser, "navigate", json!({"url": url})).await.unwrap();
    call(&browser, "wait_for", json!({"text": "gathered"})).await.unwrap();
    browser.close().await;
    assert!(stun.recv(&mut [0; 64]).is_err(), "WebRTC got past the proxy");
    assert_eq!(forbidden.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[tokio::test]
async fn no_browser_outlives_a_killed_runtime() {
    let Some(server) = playwright(&alone().unwrap_or_default()) else { return };
    if alone().is_none() {
        return kill_when_ready("browser::no_browser_outlives_a_killed_runtime").await;
    }
    let (browser, url, _forbidden) = open(server).await;
    call(&browser, "navigate", json!({"url": url})).await.unwrap();
    println!("ready");
    tokio::time::sleep(PATIENCE).await;
}

#[tokio::test]
async fn an_option_that_would_undo_the_guard_is_refused() {
    let server = || Server::stdio("browser", "no-such-program");
    let with_variable = server().env("PLAYWRIGHT_MCP_PROXY_BYPASS", "*");
    for server in [server().args(["--proxy-bypass=*"]), with_variable] {
        let error = server.connect_browser(AddressGuard::default()).await.unwrap_err();
        assert!(error.cause.starts_with("--proxy-bypass cannot be used"));
    }
}
