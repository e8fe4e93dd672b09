//! Setting the bot up, and listening with it.

use std::sync::Arc;

use subagent_core::{Runtime, RuntimeBuilder, Service, ServiceError};
use subagent_discord::{Discord, DiscordError, Listener};
use subagent_protocol::{BoxFuture, Cancellation};
use subagent_wiring::{Config, ConfigError, Discord as Settings};

use crate::inbox::Inbox;
use crate::{menu, typing};

/// Why a [`Bot`] cannot start. Each is a fault of its set-up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BotError {
    /// The config's section cannot be read.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// A setting cannot be used, or Discord refused the login.
    #[error("channels.discord: {0}")]
    Discord(#[from] DiscordError),
}

/// A Discord bot that answers the people whom its config allows.
pub struct Bot {
    discord: Discord,
    settings: Settings,
    on_connected: Option<Box<dyn Fn() + Send + Sync>>,
}

impl Bot {
    /// The bot of `channels.discord`, or `None` if the config has none. This connects to nothing.
    pub fn from_config(config: &Config) -> Result<Option<Self>, BotError> {
        let Some(settings) = config.discord()? else { return Ok(None) };
        let mut builder = Discord::builder(&settings.token)
            .allow_from(&settings.allow_from)
            .threads(settings.threads);
        if let Some(url) = &settings.api_url {
            builder = builder.api_url(url);
        }
        if let Some(url) = &settings.gateway_url {
            builder = builder.gateway_url(url);
        }
        if settings.command_menu {
            for (name, about) in menu::entries() {
                builder = builder.command(name, about);
            }
        }
        Ok(Some(Self { discord: builder.build()?, settings, on_connected: None }))
    }

    /// Calls `notify` when the bot has logged in and hears what people write.
    #[must_use]
    pub fn on_connected(mut self, notify: impl Fn() + Send + Sync + 'static) -> Self {
        self.on_connected = Some(Box::new(notify));
        self
    }

    /// The ids of the only users who are answered.
    pub fn allowed_users(&self) -> &[String] {
        &self.settings.allow_from
    }

    /// Answers people until `stop` fires. This is [`Service::run`] with a typed error.
    ///
    /// It fails if Discord refuses the first login. A later refusal, as when the token is reset, is only logged, so that
    /// the services beside the bot keep their clients.
    pub async fn serve(&self, runtime: &Runtime, stop: &Cancellation) -> Result<(), BotError> {
        if self.allowed_users().is_empty() {
            tracing::warn!(
                "channels.discord.allowFrom lists no one, so no one is answered; add your user id"
            );
        }
        let mut listener = self.discord.listen();
        tokio::select! {
            login = listener.connected() => login?,
            () = stop.cancelled() => return Ok(()),
        }
        if let Some(notify) = &self.on_connected {
            notify();
        }
        let mut inbox = Inbox::new(self.discord.clone(), runtime.clone());
        tokio::select! {
            error = self.listen(listener, &mut inbox) => {
                tracing::error!("{error}; the bot is deaf until a restart");
                stop.cancelled().await;
            }
            () = typing::show(&self.discord, runtime) => {}
            () = stop.cancelled() => {}
        }
        inbox.close().await;
        Ok(())
    }

    /// Returns why the connection has ended for good.
    async fn listen(&self, mut listener: Listener, inbox: &mut Inbox) -> DiscordError {
        loop {
            let incoming = match listener.next().await {
                Ok(incoming) => incoming,
                Err(error) => return error,
            };
            let server = incoming.server.as_deref();
            if let Some(terms) = self.settings.terms(&incoming.user, server, &incoming.route.to) {
                inbox.take(incoming, terms);
            }
        }
    }
}

impl Service for Bot {
    fn attach(&self, builder: RuntimeBuilder) -> RuntimeBuilder {
        builder.channel(Arc::new(self.discord.clone()))
    }

    fn run(&self, runtime: Runtime, stop: Cancellation) -> BoxFuture<'_, Result<(), ServiceError>> {
        Box::pin(async move { Ok(self.serve(&runtime, &stop).await?) })
    }
}
