//! The tool with which a conversation's model manages jobs of its own.

use serde_json::{Value, json};
use subagent_announce::result_text;
use subagent_core::{Answer, Caller, Error, SessionTool};
use subagent_protocol::{ArgumentError, Arguments, Audience, BoxFuture, ToolSpec, excerpt};

use crate::error::Result;
use crate::schedules::{NO_SECRET, webhook_recipient};
use crate::{Destination, Job, NewJob, ScheduleError, Schedules, Settings, conversation, now};

const ACTIONS: [&str; 8] = ["status", "list", "get", "add", "update", "remove", "run", "runs"];
/// The actions that can start no run.
const HARMLESS: [&str; 5] = ["status", "list", "get", "remove", "runs"];
const FIRINGS_SHOWN: usize = 10;
const TEXT_CHARS: usize = 300;
const DESCRIPTION: &str = "Run a goal later or repeatedly, in a fresh subagent. By default each result is \
    announced in this conversation. `status` gives the current time. `update` changes only job.enabled.";

/// The tool `cron`, in the set `automation`. A call that could lead to a run needs a person's approval.
pub struct CronTool {
    spec: ToolSpec,
    settings: Settings,
}

impl CronTool {
    /// The tool, with the limit and the address rules of `settings`.
    pub fn new(settings: Settings) -> Self {
        let mut job = NewJob::json_schema();
        job["properties"]["enabled"] = json!({"type": "boolean"});
        // An update has none of the fields that a new job needs.
        job.as_object_mut().and_then(|keywords| keywords.remove("required"));
        let parameters = json!({
            "type": "object",
            "properties": {
                "action": {"type": "string", "enum": ACTIONS},
                "jobId": {"type": "string", "description": "The job's name"},
                "job": job,
            },
            "required": ["action"],
        });
        let spec = ToolSpec::new("cron", DESCRIPTION)
            .set("automation")
            .audience(Audience::Conversations)
            .parameters(parameters);
        Self { spec, settings }
    }

    async fn answer(&self, caller: Caller<'_>, arguments: &Value) -> Result<Value> {
        let arguments = Arguments::new(arguments)?;
        arguments.only(&["action", "jobId", "id", "job", "includeDisabled", "runMode"])?;
        let schedules = Schedules::new(caller.runtime);
        let own_jobs = schedules.created_by(&caller.requester.record.key).await?;
        let named = || own_job(&own_jobs, arguments);
        match arguments.required_text("action")? {
            "status" => Ok(json!({
                "now": jiff::ZonedDateTime::now().strftime("%a %Y-%m-%d %H:%M:%S %:z %Q").to_string(),
                "jobs": own_jobs.len(),
                "enabled": self.settings.enabled && !schedules.lack_a_scheduler().await?,
            })),
            "list" => Ok(json!({"jobs": own_jobs.iter().map(summary).collect::<Vec<_>>()})),
            "get" => Ok(summary(named()?)),
            "add" => self.add(caller, arguments).await,
            "update" => {
                let enabled = change_of_state(arguments)?;
                Ok(summary(&schedules.set_enabled(&named()?.name, enabled).await?))
            }
            "remove" => {
                let name = &named()?.name;
                schedules.remove(name).await?;
                Ok(json!({"removed": name}))
            }
            "run" => {
                if arguments.text("runMode")?.is_some_and(|mode| mode != "force") {
                    return Err(ArgumentError::new("runMode", "must be force, or left out").into());
                }
                let run = schedules.run_now(&named()?.name).await?;
                Ok(json!({"runId": run.run_id, "status": run.status, "error": run.error}))
            }
            "runs" => runs(caller, named()?).await,
            _ => {
                Err(ArgumentError::new("action", format!("must be one of: {}", ACTIONS.join(", ")))
                    .into())
            }
        }
    }

    async fn add(&self, caller: Caller<'_>, arguments: Arguments<'_>) -> Result<Value> {
        let creator = caller.requester;
        let job = arguments.object("job")?;
        let mut job = job.ok_or_else(|| ArgumentError::new("job", "is required"))?;
        keep_to_own_rights(&mut job, creator.record.key.as_str())?;
        let schedules = Schedules::new(caller.runtime);
        let mut record = schedules.plan(NewJob::from_json(&job)?, Some(creator)).await?;
        match &record.job.delivery {
            Destination::None => {}
            Destination::Webhook { to } => {
                let refused = |problem: String| ArgumentError::new("delivery.to", problem);
                let webhooks = self.settings.webhooks.as_ref();
                let route = webhooks.ok_or_else(|| refused(NO_SECRET.into()))?.guarded_route(to);
                let route = route.map_err(|error| refused(error.to_string()))?;
                record.recipient = Some(webhook_recipient(route));
            }
            _ => {
                record.recipient = Some(conversation::recipient(&creator.record.key));
                record.reply_route = creator.session.header().and_then(|turn| turn.route.clone());
            }
        }
        let job = schedules.add_for_model(record, self.settings.max_model_jobs).await?;
        let mut added = summary(&job);
        added["now"] = job.schedule.show(now()).into();
        let mut warnings = job.warnings;
        if !schedules.finds_a_scheduler().await? {
            warnings.push(
                "nothing fires jobs until the user runs `subagent worker` or `subagent serve`"
                    .into(),
            );
        }
        if !warnings.is_empty() {
            added["warnings"] = warnings.into();
        }
        Ok(added)
    }
}

/// Refuses what only a person may choose, and turns an announce into a delivery to the model's own conversation.
fn keep_to_own_rights(job: &mut Value, session: &str) -> Result<(), ArgumentError> {
    let fields = Arguments::new(job)?;
    let payload = fields.object("payload")?.unwrap_or_else(|| json!({}));
    if payload.get("task").is_some() {
        return Err(ArgumentError::new("payload.task", "is not a field"));
    }
    if Arguments::new(&payload)?.text("kind")?.is_some_and(|kind| kind != "agentTurn") {
        return Err(ArgumentError::new("payload.kind", "must be agentTurn, with a `message`"));
    }
    let delivery = fields.object("delivery")?.unwrap_or_else(|| json!({}));
    let delivery = Arguments::new(&delivery)?;
    match delivery.text("mode")? {
        Some("webhook" | "none") => return Ok(()),
        Some("announce") | None => {}
        Some(_) => {
            return Err(ArgumentError::new("delivery.mode", "must be announce, webhook or none"));
        }
    }
    let is_default = |field| field == "mode" || delivery.get(field) == Some(&json!("last"));
    if let Some(field) = delivery.present().find(|field| !is_default(field)) {
        let problem = "must be left out: an announce goes to this conversation";
        return Err(ArgumentError::new(format!("delivery.{}", excerpt(field, 40)), problem));
    }
    job["delivery"] = json!({"mode": "session", "to": session});
    Ok(())
}

fn own_job<'a>(jobs: &'a [Job], arguments: Arguments<'_>) -> Result<&'a Job, ArgumentError> {
    let name = match arguments.text("id")? {
        Some(id) => id,
        None => arguments.required_text("jobId")?,
    };
    jobs.iter().find(|job| job.name == name.trim()).ok_or_else(|| {
        ArgumentError::new("jobId", "this conversation has no such job; `list` shows its jobs")
    })
}

fn change_of_state(arguments: Arguments<'_>) -> Result<bool, ArgumentError> {
    let change = arguments.object("job")?.unwrap_or_else(|| json!({}));
    let change = Arguments::new(&change)?;
    match (change.only(&["enabled"]), change.flag("enabled")?) {
        (Ok(()), Some(enabled)) => Ok(enabled),
        _ => Err(ArgumentError::new(
            "job",
            "must have only `enabled`; for any other change, remove the job and add it again",
        )),
    }
}

fn summary(job: &Job) -> Value {
    let next: Vec<_> = job.upcoming(3).into_iter().map(|time| job.schedule.show(time)).collect();
    let delivery = match &job.delivery {
        Destination::Session { .. } => "this conversation".to_owned(),
        other => other.to_string(),
    };
    json!({
        "jobId": job.name,
        "enabled": job.enabled,
        "schedule": job.schedule.to_string(),
        "next": next,
        "message": excerpt(&job.payload.summary(), TEXT_CHARS),
        "delivery": delivery,
    })
}

async fn runs(caller: Caller<'_>, job: &Job) -> Result<Value> {
    let firings = Schedules::new(caller.runtime).firings(&job.name).await?;
    let mut latest = Vec::new();
    for firing in firings.iter().take(FIRINGS_SHOWN) {
        let mut row = json!({"due": job.schedule.show(firing.due_at_ms)});
        if let Some(skip) = firing.skipped {
            row["skipped"] = skip.to_string().into();
        }
        if let Some(result) = &firing.result {
            let text = result_text(result, caller.runtime.secrets());
            row["status"] = json!(result.status);
            row["result"] = excerpt(result.error.as_deref().unwrap_or(&text), TEXT_CHARS).into();
            row["delivery"] = json!(firing.delivery);
        }
        latest.push(row);
    }
    Ok(json!({"total": firings.len(), "latest": latest}))
}

impl SessionTool for CronTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call<'a>(
        &'a self,
        caller: Caller<'a>,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Answer, Error>> {
        Box::pin(async move {
            match self.answer(caller, arguments).await {
                Ok(answer) => Ok(Answer::Text(answer.to_string())),
                Err(ScheduleError::Runtime(error)) => Err(error),
                Err(error) => Ok(Answer::Error(error.to_string())),
            }
        })
    }

    fn needs_approval(&self, arguments: &Value) -> bool {
        let action = arguments["action"].as_str().unwrap_or_default();
        let disables = Arguments::new(arguments).and_then(change_of_state) == Ok(false);
        !(HARMLESS.contains(&action) || (action == "update" && disables))
    }
}
