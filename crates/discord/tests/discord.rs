//! The adapter against the mock.
#![cfg(test)]

use std::time::Duration;

use subagent_discord::{Discord, DiscordError, Listener};
use subagent_protocol::{Channel, ChannelError, Outgoing, Route};
use subagent_testkit::discord::{Fault, MockDiscord, Permission};

const ADA: &str = "1234";

fn bot_with(mock: &MockDiscord, token: &str) -> Discord {
    let builder = Discord::builder(token).api_url(mock.api_url()).gateway_url(mock.gateway_url());
    builder.allow_from([ADA, MockDiscord::BOT]).build().unwrap()
}

fn setup() -> (MockDiscord, Discord, Route) {
    let mock = MockDiscord::start();
    let (discord, channel) = (bot_with(&mock, MockDiscord::TOKEN), mock.add_channel());
    (mock, discord, Route::new(Discord::NAME, channel))
}

/// A message that is split into these parts.
fn long(route: &Route, count: usize) -> (Outgoing, Vec<String>) {
    let parts: Vec<_> = (0..count).map(|n| format!("{n} @everyone {}", "x".repeat(1500))).collect();
    (Outgoing::new("long", route.clone(), parts.join("\n")), parts)
}

async fn refusal(discord: &Discord, route: &Route) -> String {
    match discord.send(&Outgoing::new("refused", route.clone(), "Hello")).await {
        Err(ChannelError::Permanent(message)) => message,
        other => panic!("{other:?}"),
    }
}

async fn listening(discord: &Discord) -> Listener {
    let mut listener = discord.listen();
    listener.connected().await.unwrap();
    listener
}

#[tokio::test]
async fn rate_limits_are_waited_out_and_never_overrun() {
    let (mock, discord, route) = setup();
    let wait = Duration::from_millis(200);
    mock.fail([Fault::None, Fault::RateLimit(wait), Fault::None, Fault::GlobalRateLimit(wait)]);
    let (message, mut parts) = long(&route, 14);
    let short = Outgoing::new("short", route.clone(), "After");
    let outcomes = futures_util::future::join(discord.send(&message), discord.send(&short)).await;
    assert_eq!(outcomes, (Ok(()), Ok(())));
    parts.push("After".into());
    assert_eq!(mock.posts(&route.to), parts);
    assert_eq!((mock.pings(), mock.rejections()), (0, vec![]));
}

#[tokio::test]
async fn a_long_rate_limit_is_left_to_the_caller() {
    let (mock, discord, route) = setup();
    mock.fail([Fault::RateLimit(Duration::from_secs(3600))]);
    for _ in 0..2 {
        let outcome = discord.send(&long(&route, 1).0).await;
        let Err(ChannelError::Transient { retry_after: Some(wait), .. }) = outcome else {
            panic!()
        };
        assert!(wait > Duration::from_secs(3000));
    }
    assert_eq!(mock.rejections(), [""; 0]);
}

#[tokio::test]
async fn a_retry_posts_each_part_once() {
    let (mock, discord, route) = setup();
    let (message, parts) = long(&route, 4);
    mock.fail([Fault::None, Fault::BadGateway, Fault::None, Fault::LostAnswer]);
    assert!(matches!(discord.send(&message).await, Err(ChannelError::Transient { .. })));
    mock.forget_nonces();
    assert!(matches!(discord.send(&message).await, Err(ChannelError::Transient { .. })));
    discord.send(&message).await.unwrap();
    assert_eq!(mock.posts(&route.to), parts);
}

#[tokio::test]
async fn a_new_process_repeats_a_message_only_once_its_nonce_is_forgotten() {
    let (mock, discord, route) = setup();
    let (message, parts) = long(&route, 2);
    discord.send(&message).await.unwrap();
    bot_with(&mock, MockDiscord::TOKEN).send(&message).await.unwrap();
    assert_eq!(mock.posts(&route.to), parts);
    mock.forget_nonces();
    bot_with(&mock, MockDiscord::TOKEN).send(&message).await.unwrap();
    assert_eq!(mock.posts(&route.to).len(), 4);
}

#[tokio::test]
async fn a_thread_takes_messages_until_it_is_locked_or_deleted() {
    let (mock, discord, parent) = setup();
    let route = discord.create_thread(&parent, &"调查\n😀".repeat(60)).await.unwrap();
    let id = route.thread.clone().unwrap();
    assert_eq!((&mock.threads()[0].id, &route.to), (&id, &parent.to));
    mock.archive(&id, false);
    discord.send(&Outgoing::new("first", route.clone(), "Hello")).await.unwrap();
    assert_eq!(mock.posts(&id), ["Hello"]);
    mock.archive(&id, true);
    assert!(refusal(&discord, &route).await.starts_with(&format!("the thread {id} is locked")));
    mock.delete(&id);
    assert_eq!(refusal(&discord, &route).await, format!("the thread {id} has been deleted"));
    discord.create_thread(&parent, " ").await.unwrap();
    assert_eq!(mock.rejections(), [""; 0]);
}

#[tokio::test]
async fn a_thread_from_a_forum_post_is_a_new_post() {
    let (mock, discord, _) = setup();
    let mut parent = Route::new(Discord::NAME, mock.add_forum());
    parent.thread = Some(mock.add_thread(&parent.to, "A question"));
    let route = discord.create_thread(&parent, "Ask @everyone").await.unwrap();
    discord.send(&Outgoing::new("first", route.clone(), "Hello")).await.unwrap();
    assert_eq!(mock.posts(&route.thread.unwrap()), ["Ask @everyone", "Hello"]);
    assert_eq!((route.to, mock.pings()), (parent.to, 0));
}

#[tokio::test]
async fn a_refusal_names_its_cause() {
    let (mock, discord, parent) = setup();
    let thread = discord.create_thread(&parent, "Work").await.unwrap();
    mock.deny(&parent.to, Permission::SendMessages);
    mock.deny(&parent.to, Permission::SendMessagesInThreads);
    mock.deny(&parent.to, Permission::CreatePublicThreads);
    assert!(refusal(&discord, &parent).await.contains("Send Messages in the channel"));
    assert!(refusal(&discord, &thread).await.contains("Send Messages in Threads"));
    assert!(refusal(&discord, &Route::new(Discord::NAME, "general")).await.contains("no id"));
    let direct = Route::new(Discord::NAME, mock.add_direct_channel());
    for (route, cause) in [(parent, "Create Public Threads"), (direct, "cannot have threads")] {
        let error = discord.create_thread(&route, "Work").await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_bad_token_and_a_missing_intent_are_named() {
    let (mock, discord, route) = setup();
    let impostor = bot_with(&mock, "wrong");
    assert_eq!(impostor.listen().connected().await, Err(DiscordError::BadToken));
    let outcome = impostor.send(&long(&route, 1).0).await;
    assert!(
        matches!(outcome, Err(ChannelError::Transient { message, .. }) if message.contains("token"))
    );
    mock.disallow_message_content();
    assert_eq!(discord.listen().next().await, Err(DiscordError::MissingIntent));
    assert!(Discord::builder("two words").build().is_err());
    assert!(Discord::builder("token").gateway_url("localhost:1").build().is_err());
}

#[tokio::test]
async fn only_allowed_people_are_heard_each_with_a_route() {
    let (mock, discord, channel) = setup();
    let (thread, direct) = (mock.add_thread(&channel.to, "Talk"), mock.add_direct_channel());
    let mut listener = listening(&discord).await;
    mock.say(&channel.to, "666", "A stranger");
    discord.send(&Outgoing::new("own", channel.clone(), "The bot itself")).await.unwrap();
    mock.say(&channel.to, ADA, &format!("<@{}> 你好", MockDiscord::BOT));
    mock.say(&thread, ADA, "In a thread");
    mock.say(&direct, ADA, "In private");

    let heard = listener.next().await.unwrap();
    assert_eq!((heard.text.as_str(), heard.is_for_bot, &heard.route), ("你好", true, &channel));
    let heard = listener.next().await.unwrap();
    assert_eq!(
        (heard.route.to, heard.route.thread, heard.is_for_bot),
        (channel.to, Some(thread), false)
    );
    let heard = listener.next().await.unwrap();
    assert_eq!((heard.route.to, heard.server, heard.is_for_bot), (direct, None, true));
}

#[tokio::test]
async fn a_broken_connection_is_resumed_and_loses_nothing() {
    let (mock, discord, route) = setup();
    let mut listener = listening(&discord).await;
    for code in [None, Some(4000), Some(4008)] {
        mock.disconnect(code);
        for text in ["During", "After"] {
            mock.say(&route.to, ADA, text);
            assert_eq!(listener.next().await.unwrap().text, text);
        }
    }
    assert_eq!((mock.logins(), mock.rejections()), (1, vec![]));

    mock.disconnect(Some(4009));
    while mock.logins() < 2 {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    mock.say(&route.to, ADA, "In a new session");
    assert_eq!(listener.next().await.unwrap().text, "In a new session");
}

#[tokio::test]
async fn a_request_to_reconnect_and_a_dead_connection_lose_nothing() {
    let (mock, discord, route) = setup();
    mock.set_heartbeat_interval(Duration::from_millis(500));
    let mut listener = listening(&discord).await;
    for interrupt in [MockDiscord::ask_to_reconnect, MockDiscord::stall] {
        interrupt(&mock);
        for text in ["During", "After"] {
            mock.say(&route.to, ADA, text);
            let heard = tokio::time::timeout(Duration::from_secs(120), listener.next()).await;
            assert_eq!(heard.unwrap().unwrap().text, text);
        }
    }
    assert_eq!((mock.logins(), mock.rejections()), (1, vec![]));
}
