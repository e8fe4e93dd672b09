//! `models`: which there are, which one is used, and whether it works. Also the offer of one on a first run.

use std::io::{self, IsTerminal};

use serde_json::{Value, json};
use subagent::ModelTest;
use subagent_protocol::ModelInfo;
use subagent_wiring::{Config, SavedModel};

use crate::Globals;
use crate::app::App;
use crate::exit::{Exit, Failure, Outcome};
use crate::{input, terminal};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the models that can be used, with their windows, prices and input kinds
    List {
        /// Show only the models with this in their names
        filter: Option<String>,
    },
    /// Save a model in the config as the one to use
    Use {
        /// provider/id, a bare id, an alias, or sonnet, opus or haiku
        name: String,
    },
    /// Make one real tool-calling exchange with a model, and say what is wrong
    Test {
        /// The model [default: the agent's]
        name: Option<String>,
    },
}

pub(crate) async fn execute(globals: &Globals, command: Command) -> Outcome {
    match command {
        Command::List { filter } => list(globals, &filter.unwrap_or_default().to_lowercase()),
        Command::Use { name } => {
            let saved = load_config(globals)?.save_model(&name)?;
            saved.warnings.iter().for_each(terminal::warn);
            terminal::print_either(globals.json, &saved, || describe_saved(&saved))?;
            Ok(Exit::Success)
        }
        Command::Test { name } => {
            let test =
                App::with_store(globals, async |app| Ok(app.test_model(name.as_deref()).await?));
            let test = test.await?;
            test.warnings.iter().for_each(terminal::warn);
            terminal::print_either(globals.json, &test, || describe_test(&test))?;
            Ok(Exit::success_if(test.problem.is_none()))
        }
    }
}

fn load_config(globals: &Globals) -> Result<Config, Failure> {
    let config = globals.load_config()?;
    config.warnings().iter().for_each(terminal::warn);
    Ok(config)
}

fn list(globals: &Globals, filter: &str) -> Outcome {
    let config = load_config(globals)?;
    let mut models = config.usable_models();
    if models.is_empty() {
        terminal::note(
            "note: no provider is set up; set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, \
             or add a server to models.providers in the config",
        );
    }
    models.extend(config.embedded_model());
    models.retain(|model| model.name.to_lowercase().contains(filter));
    let chosen = config.agents().first().and_then(|agent| agent.models.first());
    let chosen = chosen.and_then(|name| config.resolve_model(name).ok()).unwrap_or_default();
    let values: Vec<_> = models.iter().map(|model| as_json(model, &chosen)).collect();
    terminal::print_either(globals.json, &values, || {
        let header = ["", "MODEL", "WINDOW", "$/M IN", "$/M OUT", "INPUT"];
        terminal::table(header, models.iter().map(|model| row(model, &chosen)))
    })?;
    Ok(Exit::Success)
}

fn input_kinds(model: &ModelInfo) -> Vec<&'static str> {
    let mut kinds = vec!["text"];
    if model.inputs.image {
        kinds.push("image");
    }
    if model.inputs.pdf {
        kinds.push("pdf");
    }
    kinds
}

fn as_json(model: &ModelInfo, chosen: &str) -> Value {
    let prices = model.prices.map(|prices| {
        json!({
            "input": prices.input, "output": prices.output,
            "cache_read": prices.cache_read, "cache_write": prices.cache_write,
        })
    });
    json!({
        "name": model.name, "chosen": model.name == chosen, "context_window": model.context_window,
        "max_output_tokens": model.max_output_tokens, "prices": prices, "input": input_kinds(model),
    })
}

fn row(model: &ModelInfo, chosen: &str) -> [String; 6] {
    let or_dash = |value: Option<String>| value.unwrap_or_else(|| "-".into());
    [
        if model.name == chosen { "*".into() } else { String::new() },
        model.name.clone(),
        or_dash(model.context_window.map(|tokens| tokens.to_string())),
        or_dash(model.prices.map(|prices| prices.input.to_string())),
        or_dash(model.prices.map(|prices| prices.output.to_string())),
        input_kinds(model).join(", "),
    ]
}

fn describe_saved(saved: &SavedModel) -> String {
    format!("saved {} as {} in {}", saved.model, saved.key, saved.file.display())
}

fn describe_test(test: &ModelTest) -> String {
    match &test.problem {
        Some(problem) => format!("fail  {}: {problem}", test.model),
        None => format!(
            "pass  {}: it called a tool and used the result ({:.1} s, {} tokens in, {} out)",
            test.model, test.seconds, test.input_tokens, test.output_tokens
        ),
    }
}

/// Asks a person at a terminal whether to use a provider whose key is set. Returns the config to go on with.
pub(crate) fn offer(globals: &Globals, config: Config) -> Result<Config, Failure> {
    if globals.json || !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(config);
    }
    for offer in config.model_offers().iter().filter(|offer| !offer.is_declined) {
        terminal::note(format_args!(
            "No model is chosen, and there is a key for {0}.\n\
             Use {1} from now on? {0} will bill that key. [y/N]",
            offer.provider, offer.model
        ));
        let Some(answer) = input::read_line(io::stdin().lock())? else { break };
        if matches!(answer.to_lowercase().as_str(), "y" | "yes") {
            terminal::note(describe_saved(&config.save_model(&offer.model)?));
            return globals.load_config();
        }
        if let Err(error) = config.decline_offer(offer) {
            terminal::warn(error);
        }
    }
    Ok(config)
}

/// Says that the embedded model runs, and how to get a better one.
pub(crate) fn note_embedded_model(config: &Config) {
    let advice = match config.model_offers().first() {
        Some(offer) => format!(
            "there is a key for {}, which `subagent models use {}` would put to use",
            offer.provider, offer.model
        ),
        None => {
            "choose a stronger one with --model PROVIDER/ID, or `subagent models use NAME`".into()
        }
    };
    terminal::note(format_args!("note: using the small built-in model; {advice}"));
}
