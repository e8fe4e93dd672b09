use crate::{AddressGuard, Refusal};

fn kind(host: &str) -> Option<&'static str> {
    match AddressGuard::default().check_url(&format!("http://{host}/")) {
        Ok(_) => None,
        Err(Refusal::NotPublic { kind, .. }) => Some(kind),
        Err(other) => panic!("{host}: {other}"),
    }
}

#[test]
fn addresses_are_classed_in_every_notation() {
    let cases = [
        (
            Some("loopback"),
            "127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 127.0.0.1. %31%32%37.1",
        ),
        (Some("loopback"), "１２７。０。０。１ example.com@127.0.0.1 127.0.0.1\\@example.com"),
        (Some("loopback"), "[::1] [::ffff:127.0.0.1] [64:ff9b::7f00:1] [2002:7f00:1::]"),
        (Some("private"), "10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.1 [fd00::1]"),
        (Some("link-local"), "169.254.0.1 [fe80::1] [::ffff:a9fe:1]"),
        (Some("reserved"), "0 0.0.0.0 224.0.0.1 255.255.255.255 198.18.0.1 192.0.0.8"),
        (Some("reserved"), "[::] [::127.0.0.1] [ff02::1] [2001::1] [2001:db8::1] [64:ff9b:1::1]"),
        (None, "9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.128.0.0 223.255.255.255"),
        (None, "[2600::1] [::ffff:11.0.0.1] [64:ff9b::b00:1] example.com"),
    ];
    for (expected, hosts) in cases {
        for host in hosts.split(' ') {
            assert_eq!(kind(host), expected, "{host}");
        }
    }
}

#[test]
fn only_http_and_https_pass() {
    let check = |url| AddressGuard::default().check_url(url);
    for url in ["file:///notes", "ftp://example.com", "javascript:1", "view-source:http://a.test"] {
        assert!(matches!(check(url), Err(Refusal::Scheme(_))), "{url}");
    }
    assert!(matches!(check("example.com/page"), Err(Refusal::Malformed(_))));
    assert_eq!(check(" HTTPS://Example.COM/a").unwrap().to_string(), "example.com:443");
}

#[test]
fn a_name_is_judged_by_its_address_unless_either_is_allowed() {
    let hosts = ["Wiki.test", "*.lab.test", "app.test:3000", "10.1.0.0/16", "[::1]:81", "fd00::1"];
    let guard = AddressGuard::default().allow_hosts(hosts).unwrap();
    let passes = |url, address: &str| {
        guard.check_address(&guard.check_url(url).unwrap(), address.parse().unwrap()).is_ok()
    };
    for url in ["http://wiki.test.", "http://a.b.lab.test", "http://app.test:3000"] {
        assert!(passes(url, "10.0.0.1"), "{url}");
    }
    for url in ["http://a.wiki.test", "http://lab.test", "http://xlab.test", "http://app.test"] {
        assert!(!passes(url, "10.0.0.1"), "{url}");
    }
    for address in ["11.0.0.1", "10.1.2.3", "::ffff:10.1.2.3", "fd00::1"] {
        assert!(passes("http://other.test", address), "{address}");
    }
    assert!(passes("http://other.test:81", "::1") && !passes("http://other.test:82", "::1"));
}

#[test]
fn a_limiting_list_only_narrows() {
    let guard = AddressGuard::default().allow_hosts(["wiki.test"]).unwrap();
    let guard = guard.only_hosts(["例子.test", "10.0.0.1"]).unwrap();
    assert!(guard.check_url("http://xn--fsqu00a.test").is_ok());
    assert!(matches!(guard.check_url("http://wiki.test"), Err(Refusal::NotListed(_))));
    assert!(matches!(guard.check_url("http://10.0.0.1"), Err(Refusal::NotPublic { .. })));
    assert!(guard.only_hosts([""; 0]).unwrap().check_url("http://example.com").is_err());
}

#[test]
fn an_entry_that_is_no_host_is_an_error() {
    for entry in ["", "*", "https://a.test", "a.test/x", "a*.test", ".a.test", "a:b", "a,b"] {
        assert!(AddressGuard::default().allow_hosts([entry]).is_err(), "{entry}");
    }
}

#[test]
fn a_blocked_host_is_refused_in_every_spelling_and_whatever_allows_it() {
    let guard = AddressGuard::default().allow_hosts(["tracker.test", "*.test"]).unwrap();
    let guard = guard.block_hosts(["Tracker.test.", "*.ads.test"]).unwrap();
    let guard = guard.block_hosts(["11.0.0.1"]).unwrap();
    for host in ["tracker.test", "TRACKER.test.:8080", "a.b.ads.test", "ｔracker.test", "11.1"] {
        let refusal = guard.check_url(&format!("http://{host}/")).unwrap_err();
        assert!(matches!(refusal, Refusal::Blocked(_)), "{host}: {refusal}");
    }
    for host in ["ads.test", "www.tracker.test", "bads.test"] {
        assert!(guard.check_host(host, 80).is_ok(), "{host}");
    }
    let target = guard.check_host("ads.test", 80).unwrap();
    assert!(guard.check_address(&target, [11, 0, 0, 1].into()).is_err());
}
