//! The smaller tools of `@sessions`, and `message`.

use serde_json::json;
use subagent_announce::{HistoryOptions, visible_reply};
use subagent_core::{Answer, Caller};
use subagent_protocol::{ArgumentError, Arguments, Effect};

use super::subagents::row;
use super::{Answered, DelegationTool, children, handler, offset, page, reply, spec, text};

pub(super) fn tools() -> Vec<DelegationTool> {
    use Effect::{Idempotent, Once, Read};
    let key = || text("A subagent's session key, run id, taskName or label.");
    let history_fields = json!({"sessionKey": key(), "limit": {"type": "integer"}, "includeTools": {"type": "boolean"}});
    let send_fields = json!({"sessionKey": key(), "message": {"type": "string"}});
    let tool = |spec, handler| DelegationTool { spec, handler };
    vec![
        tool(
            spec(
                "sessions",
                "sessions_yield",
                Idempotent,
                "End your turn until a subagent's result comes.",
                json!({}),
                &[],
            ),
            handler!(yield_turn),
        ),
        tool(
            spec(
                "sessions",
                "sessions_list",
                Read,
                "List the sessions below yours.",
                json!({}),
                &[],
            ),
            handler!(list),
        ),
        tool(
            spec(
                "sessions",
                "sessions_history",
                Read,
                "Read a subagent's messages.",
                history_fields,
                &["sessionKey"],
            ),
            handler!(history),
        ),
        tool(
            spec(
                "sessions",
                "sessions_send",
                Once,
                "Give a subagent more to do, also after it has ended. Its result comes later.",
                send_fields,
                &["sessionKey", "message"],
            ),
            handler!(send),
        ),
        tool(
            spec("sessions", "session_status", Read, "Show your model and usage.", json!({}), &[]),
            handler!(status),
        ),
        tool(
            spec(
                "sessions",
                "agents_list",
                Read,
                "List the agent ids that you may spawn.",
                json!({}),
                &[],
            ),
            handler!(agents),
        ),
        tool(
            spec(
                "messaging",
                "message",
                Idempotent,
                "Send the person an update while you go on working. Not for your final answer.",
                json!({"message": {"type": "string"}}),
                &["message"],
            ),
            handler!(message),
        ),
    ]
}

async fn yield_turn(caller: Caller<'_>, _: Arguments<'_>) -> Answered {
    Ok(if caller.expects_news {
        Answer::Yield(json!({"status": "yielded"}).to_string())
    } else {
        Answer::Error("No subagent is live and no result is waiting, so nothing would wake you. Go on, or answer.".into())
    })
}

async fn list(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    let rows = children(caller).tree().await?.into_iter().map(|(_, run)| {
        let mut row = row(&run);
        row["requester"] = json!(run.requester);
        row
    });
    reply(page("sessions", rows, offset(arguments)?, caller.output_limit))
}

async fn history(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    let (target, own_key) = (arguments.required_text("sessionKey")?, &caller.requester.record.key);
    let session = match target.trim() {
        target if target == own_key.as_str() => own_key.clone(),
        target => children(caller).descendant(target).await?.result.session_key,
    };
    let limit = arguments
        .number("limit")?
        .filter(|limit| *limit > 0)
        .and_then(|limit| usize::try_from(limit).ok());
    let options = HistoryOptions::default()
        .limit(limit)
        .tools(arguments.flag("includeTools")?.unwrap_or(false));
    let mut history = children(caller).history(&session, options).await?;
    // A history has a limit of its own, which only a model with a small window needs lowered.
    if caller.output_limit < subagent_protocol::ToolContext::MAX_OUTPUT {
        let mut bytes = 0;
        let fitting = history.messages.iter().rev().take_while(|row| {
            bytes += json!(row).to_string().len();
            bytes <= caller.output_limit
        });
        let left_out = history.messages.len().saturating_sub(fitting.count().max(1));
        if left_out > 0 {
            history.messages.drain(..left_out);
            history.dropped += left_out;
            history.note = Some(format!(
                "{} older messages are left out to fit your context",
                history.dropped
            ));
        }
    }
    reply(json!(history))
}

async fn send(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    let target = arguments.required_text("sessionKey")?;
    let child = children(caller).own(target).await?.result.session_key;
    let run = caller
        .runtime
        .send(&child, arguments.required_text("message")?, Some(caller.requester))
        .await?;
    reply(json!({"status": "accepted", "runId": run, "sessionKey": child}))
}

async fn status(caller: Caller<'_>, _: Arguments<'_>) -> Answered {
    let (record, session) = (caller.requester.record, caller.requester.session);
    let live = children(caller)
        .window()
        .await?
        .iter()
        .filter(|run| !run.result.status.is_terminal())
        .count();
    reply(json!({
        "sessionKey": record.key,
        "agentId": record.agent,
        "model": session.model(),
        "thinking": session.setup().thinking,
        "sandboxed": caller.requester.frozen.sandboxed,
        "contextTokens": session.request_tokens(0),
        "turnUsage": session.progress(0).usage,
        "liveSubagents": live,
    }))
}

async fn agents(caller: Caller<'_>, _: Arguments<'_>) -> Answered {
    let planner = caller.runtime.planner();
    let own = planner.agent(Some(&caller.requester.record.agent))?;
    let open = planner.agents().iter().filter(|agent| own.may_spawn(&agent.id)).map(|agent| {
        let inherited = if agent.id == own.id {
            &caller.requester.session.setup().models
        } else {
            &agent.models
        };
        let name =
            agent.child_models(inherited).first().map(String::as_str).or(planner.default_model());
        let model = name.map(|name| {
            planner
                .model(&agent.id, name)
                .map_or(name.to_owned(), |model| model.info().name.clone())
        });
        json!({"id": agent.id, "model": model, "runtime": "subagent"})
    });
    let frozen = caller.requester.frozen;
    let harnesses =
        own.open_harnesses().filter(|_| !frozen.sandboxed && !frozen.grant.is_narrowed());
    let open =
        open.chain(harnesses.map(|it| json!({"id": it.id, "model": it.model, "runtime": "acp"})));
    reply(
        json!({"requester": own.id, "requireAgentId": own.subagents.require_agent_id, "agents": open.collect::<Vec<_>>()}),
    )
}

async fn message(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    // There is no field for a destination: a run reaches only the route that it came from.
    arguments.only(&["message"])?;
    let text = visible_reply(arguments.required_text("message")?, caller.runtime.secrets());
    Ok(Answer::Message(
        text.ok_or_else(|| ArgumentError::new("message", "holds nothing to show a person"))?,
    ))
}
