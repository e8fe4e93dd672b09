//! From a new connection to an open session.

use std::path::Path;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AuthenticateRequest, Implementation, InitializeRequest, InitializeResponse, LoadSessionRequest,
    NewSessionRequest, ResumeSessionRequest, SessionId,
};

use crate::Harness;
use crate::connection::Connection;
use crate::fault::Fault;

/// The login method by which Codex takes a key from one of [`KEY_VARIABLES`]. Unasked, it ignores them.
const KEY_METHOD: &str = "api-key";
const KEY_VARIABLES: [&str; 2] = ["CODEX_API_KEY", "OPENAI_API_KEY"];

pub(crate) struct Session {
    pub(crate) connection: Connection,
    pub(crate) id: SessionId,
    /// The name that the harness gives itself, or nothing.
    pub(crate) agent: String,
}

/// Opens a new session in `folder`, or the one to `resume`.
pub(crate) async fn open(
    connection: Connection,
    harness: &Harness,
    folder: &Path,
    resume: Option<&str>,
) -> Result<Session, Fault> {
    let hello = InitializeRequest::new(ProtocolVersion::V1)
        .client_info(Implementation::new("subagent", env!("CARGO_PKG_VERSION")));
    let agent = connection.send_request(hello).block_task().await?;
    if agent.protocol_version != ProtocolVersion::V1 {
        return Err(Fault::Version(agent.protocol_version.to_string()));
    }
    let id = match request_session(&connection, &agent, folder, resume).await {
        // Only on demand, since the key would replace a login that the person made.
        Err(Fault::Login(_)) if can_log_in_with_key(harness, &agent) => {
            connection.send_request(AuthenticateRequest::new(KEY_METHOD)).block_task().await?;
            request_session(&connection, &agent, folder, resume).await?
        }
        outcome => outcome?,
    };
    let agent = agent.agent_info.map(|info| info.name).unwrap_or_default();
    Ok(Session { connection, id, agent })
}

fn can_log_in_with_key(harness: &Harness, agent: &InitializeResponse) -> bool {
    let has_key = harness.env.iter().any(|(name, _)| KEY_VARIABLES.contains(&name.as_str()));
    has_key && agent.auth_methods.iter().any(|method| method.id().to_string() == KEY_METHOD)
}

async fn request_session(
    connection: &Connection,
    agent: &InitializeResponse,
    folder: &Path,
    resume: Option<&str>,
) -> Result<SessionId, Fault> {
    let Some(session) = resume.map(SessionId::new) else {
        let new = connection.send_request(NewSessionRequest::new(folder));
        return Ok(new.block_task().await?.session_id);
    };
    let can = &agent.agent_capabilities;
    // Loading replays the whole history, which the journal has already.
    if can.session_capabilities.resume.is_some() {
        let request = ResumeSessionRequest::new(session.clone(), folder);
        connection.send_request(request).block_task().await?;
    } else if can.load_session {
        let request = LoadSessionRequest::new(session.clone(), folder);
        connection.send_request(request).block_task().await?;
    } else {
        return Err(Fault::CannotResume);
    }
    Ok(session)
}

#[cfg(all(test, unix))]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::link::Link;

    /// Logs in as codex-acp does. The session's id says with what.
    const CODEX: &str = r#"
        while read -r line; do
            id=$(printf %s "$line" | sed -E 's/.*"id":("[^"]*"|[0-9]+).*/\1/')
            case $line in
                *'"initialize"'*)
                    reply='"result":{"protocolVersion":1,"authMethods":[{"id":"api-key","name":"Key"}]}' ;;
                *'"methodId":"api-key"'*) LOGIN=$OPENAI_API_KEY reply='"result":{}' ;;
                *) if [ -n "$LOGIN" ]; then reply='"result":{"sessionId":"'$LOGIN'"}'
                   else reply='"error":{"code":-32000,"message":"Authentication required"}'; fi ;;
            esac
            echo '{"jsonrpc":"2.0","id":'$id,$reply'}'
        done
    "#;

    async fn open_with(env: &[(&str, &str)]) -> Result<String, Fault> {
        let mut harness = Harness::new("codex", "sh");
        harness.args = vec!["-c".into(), CODEX.into()];
        harness.env = env.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let folder = std::env::temp_dir();
        let (link, connection) = Link::spawn(Arc::new(harness), &folder)?;
        let opened = link.open(connection, &folder, None).await;
        link.close().await;
        opened
    }

    #[tokio::test]
    async fn a_key_logs_codex_in_unless_a_person_has() {
        let key = ("OPENAI_API_KEY", "the-key");
        assert_eq!(open_with(&[key]).await.unwrap(), "the-key");
        assert_eq!(open_with(&[key, ("LOGIN", "a-person")]).await.unwrap(), "a-person");
        assert!(matches!(open_with(&[]).await, Err(Fault::Login(_))));
    }
}
