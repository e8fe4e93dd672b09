//! One connection, driven by the thread that owns it. Requests are sent at once, and answered in order.

use std::collections::{HashMap, VecDeque};
use std::error::Error as _;
use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::{LocalBoxFuture, MaybeDone, maybe_done};
use futures_util::{FutureExt, TryStreamExt};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Error, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::dialect;
use super::failure::Failure;
use super::target::Target;
use crate::StoreError;
use crate::sql::{Cell, Param, Pending, Row};

/// Longer than `statement_timeout`, so that a server that works always answers first.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

/// A plan that was cached while a table was small must still be good when it is large, so nothing scans by choice.
const SETTINGS: &str = "SET statement_timeout = '8s'; SET enable_seqscan = off; SET jit = off;
    SET enable_bitmapscan = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

type Answer = Result<(), Error>;

pub(super) struct Connection {
    unanswered: VecDeque<MaybeDone<LocalBoxFuture<'static, Answer>>>,
    statements: HashMap<String, Statement>,
    client: Rc<Client>,
    driver: JoinHandle<()>,
    /// Dropping it closes the socket.
    runtime: Runtime,
    place: String,
    /// What the server was last told.
    stall_limit_ms: u64,
}

impl Connection {
    pub(super) fn open(
        target: &Target,
        on_hint: impl Fn(&str) + Send + 'static,
    ) -> Result<Self, Failure> {
        let place = target.place.clone();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| StoreError::unavailable(&place, error))?;
        let connected = wait(&runtime, &place, target.connect_timeout, connect(target));
        let (client, mut socket) = match connected {
            Ok(connected) => connected,
            Err(failure) => {
                // A name lookup may still hang.
                runtime.shutdown_background();
                return Err(failure);
            }
        };
        let driver = runtime.spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notification(hint) = message {
                    on_hint(hint.payload());
                }
            }
        });
        let mut connection = Self {
            unanswered: VecDeque::new(),
            statements: HashMap::new(),
            client: client.into(),
            driver,
            runtime,
            place,
            stall_limit_ms: 0,
        };
        connection.send_script(SETTINGS);
        connection.answer()?;
        Ok(connection)
    }

    /// Has the server end this connection if it stops sending, or reading, inside a transaction.
    pub(super) fn limit_stalls(&mut self, limit_ms: u64) -> Result<(), Failure> {
        if self.stall_limit_ms != limit_ms {
            self.send_script(format!(
                "SET idle_in_transaction_session_timeout = {limit_ms}; SET tcp_user_timeout = {}",
                limit_ms.max(1000)
            ));
            self.answer()?;
            self.stall_limit_ms = limit_ms;
        }
        Ok(())
    }

    pub(super) fn send_script(&mut self, script: impl AsRef<str> + 'static) {
        let client = self.client.clone();
        self.start(async move { client.batch_execute(script.as_ref()).await });
    }

    /// Sends a statement of the shared SQL. Its rows are there once [`Connection::answer`] has succeeded.
    pub(super) fn send(
        &mut self,
        statement: &str,
        params: &[Param<'_>],
    ) -> Result<Pending, Failure> {
        let client = self.client.clone();
        let statement = self.prepare(statement, params)?;
        let values: Vec<_> = params.iter().map(value).collect();
        let pending = Pending::default();
        let answered = pending.clone();
        self.start(async move {
            let rows: Vec<_> = client.query_raw(&statement, values).await?.try_collect().await?;
            answered.fill(rows.iter().map(row).collect());
            Ok(())
        });
        Ok(pending)
    }

    /// Waits for all that was sent, or for the first failure.
    pub(super) fn answer(&mut self) -> Result<(), Failure> {
        self.answer_all_but(0)
    }

    /// As [`Connection::answer`], but leaves the last `later` requests in flight if all goes well.
    pub(super) fn answer_all_but(&mut self, later: usize) -> Result<(), Failure> {
        while self.unanswered.len() > later
            && let Some(mut request) = self.unanswered.pop_front()
        {
            let answer = async {
                (&mut request).await;
                std::pin::Pin::new(&mut request).take_output().unwrap_or(Ok(()))
            };
            if let Err(failure) = wait(&self.runtime, &self.place, ANSWER_TIMEOUT, answer) {
                self.unanswered.clear();
                return Err(failure);
            }
        }
        Ok(())
    }

    /// Receives hints for a while.
    pub(super) fn idle(&self, time: Duration) {
        self.runtime.block_on(async { tokio::time::sleep(time).await });
    }

    /// Says goodbye, which keeps complaints out of the server's log.
    pub(super) fn close(self) {
        let Self { unanswered, statements, client, driver, runtime, .. } = self;
        drop((unanswered, client, statements));
        let _ = runtime.block_on(async { timeout(GOODBYE_TIMEOUT, driver).await });
    }

    fn start(&mut self, request: impl Future<Output = Answer> + 'static) {
        let mut request = maybe_done(request.boxed_local());
        // The first poll is what gives a request its place in the order.
        (&mut request).now_or_never();
        self.unanswered.push_back(request);
    }

    /// The first time for a statement, this waits for all that was sent.
    fn prepare(&mut self, statement: &str, params: &[Param<'_>]) -> Result<Statement, Failure> {
        if let Some(prepared) = self.statements.get(statement) {
            return Ok(prepared.clone());
        }
        self.answer()?;
        let kind = |param: &Param<'_>| match param {
            Param::Int(_) => Type::INT8,
            Param::Text(_) => Type::TEXT,
            Param::Bytes(_) => Type::BYTEA,
        };
        let text = dialect::statement(statement);
        let types: Vec<_> = params.iter().map(kind).collect();
        let prepared = wait(
            &self.runtime,
            &self.place,
            ANSWER_TIMEOUT,
            self.client.prepare_typed(&text, &types),
        )?;
        self.statements.insert(statement.to_owned(), prepared.clone());
        Ok(prepared)
    }
}

type Socket = tokio_postgres::Connection<
    tokio_postgres::Socket,
    <MakeRustlsConnect as MakeTlsConnect<tokio_postgres::Socket>>::Stream,
>;

/// With `sslmode=prefer`, a failure that TLS may have caused is followed by a try without it.
async fn connect(target: &Target) -> Result<(Client, Socket), Error> {
    let error = match target.config.connect(target.tls.clone()).await {
        Ok(connected) => return Ok(connected),
        Err(error) => error,
    };
    if target.config.get_ssl_mode() != SslMode::Prefer || !tls_may_be_why(&error) {
        return Err(error);
    }
    let mut plain = target.config.clone();
    plain.ssl_mode(SslMode::Disable);
    plain.connect(target.tls.clone()).await.or(Err(error))
}

fn wait<T>(
    runtime: &Runtime,
    place: &str,
    limit: Duration,
    request: impl Future<Output = Result<T, Error>>,
) -> Result<T, Failure> {
    let answer = runtime.block_on(async { timeout(limit, request).await });
    answer.map_err(|_| Failure::silence(place, limit))?.map_err(|error| Failure::of(place, &error))
}

fn value(param: &Param<'_>) -> Box<dyn ToSql + Sync> {
    match *param {
        Param::Int(number) => Box::new(number),
        Param::Text(text) => Box::new(text.map(dialect::escape)),
        Param::Bytes(bytes) => Box::new(bytes.map(<[u8]>::to_vec)),
    }
}

fn row(row: &tokio_postgres::Row) -> Result<Row, StoreError> {
    let cells = row.columns().iter().enumerate().map(|(index, column)| {
        let cell = match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<_>>(index)?.map(Cell::Int),
            Type::BYTEA => row.try_get::<_, Option<_>>(index)?.map(Cell::Bytes),
            _ => row.try_get::<_, Option<_>>(index)?.map(dialect::unescape).map(Cell::Text),
        };
        Ok(cell.unwrap_or(Cell::Null))
    });
    let cells: Result<_, Error> = cells.collect();
    cells.map(Row::new).map_err(|error| StoreError::Damaged(error.to_string()))
}

/// The handshake failed, or the server's rules have no entry for such a connection.
fn tls_may_be_why(error: &Error) -> bool {
    let inner = error.source().and_then(|source| source.downcast_ref::<io::Error>()?.get_ref());
    inner.is_some_and(|inner| inner.is::<rustls::Error>())
        || error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}
