//! QuickJS on a thread of its own, within limits. Inputs go in as JSON, and the script's requests come out.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rquickjs::context::EvalOptions;
use rquickjs::{Coerced, Context, Ctx, Function, Runtime};
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::sync::oneshot;

use crate::ScriptError;
use crate::launch::DEFAULT_MAX_RUNS;

const PRELUDE: &str = include_str!("prelude.js");
const PRELUDE_FILE: &str = "<workflow>";
const HEAP_MIB: u64 = 64;
const LARGEST_HEAP_MIB: u64 = 1024;
/// The promises of a call that waits take up to 8 KiB, and its answer needs room too.
const HEAP_KIB_PER_CALL: u64 = 16;
const STACK_BYTES: usize = 4 << 20;
/// How much a script may ask for before it next waits. Requests leave its heap, so that limit does not cover them.
const REQUESTS_MIB: usize = 256;
/// How long a script may compute before it next waits.
const BUSY_SECONDS: u32 = 5;

/// What a script asks for or says. An `id` names the answer that it waits for.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Agent {
        id: u64,
        prompt: String,
        options: Map<String, Value>,
        phase: Option<String>,
    },
    Sleep {
        id: u64,
        seconds: f64,
    },
    Approve {
        id: u64,
        text: String,
    },
    Load {
        id: u64,
        name: String,
    },
    Phase(String),
    Log(String),
    /// An item of `parallel` or `pipeline` threw this.
    Dropped(String),
    /// A promise that nothing awaited was rejected with this.
    Unhandled(String),
    /// A call of `agent` was past the limit on children, and threw this.
    Refused(String),
    Returned {
        value: Option<Value>,
    },
    #[serde(skip)]
    Failed(ScriptError),
}

/// A live script. Dropping it ends its thread.
pub(crate) struct Engine {
    file: String,
    orders: mpsc::Sender<Order>,
    watch: Arc<Watch>,
}

struct Order {
    inputs: Vec<String>,
    reply: oneshot::Sender<Vec<Request>>,
}

#[derive(Default)]
struct Watch {
    inputs_done: AtomicU64,
    must_stop: AtomicBool,
}

impl Engine {
    /// `file` is blamed for the faults that have no place of their own. The heap has room for `max_calls`.
    pub(crate) fn start(file: &str, max_calls: u64) -> Self {
        let (orders, received) = mpsc::channel();
        let watch = Arc::<Watch>::default();
        let outbox = Outbox::new(file, heap_mib(max_calls), watch.clone());
        let thread =
            std::thread::Builder::new().name("workflow".into()).stack_size(2 * STACK_BYTES);
        let started = thread.spawn(move || {
            if let Err(error) = serve(&received, outbox) {
                tracing::error!("QuickJS cannot start: {error}");
            }
        });
        if let Err(error) = started {
            tracing::error!("a workflow's thread cannot start: {error}");
        }
        Self { file: file.to_owned(), orders, watch }
    }

    /// Gives the script each input in turn, lets it run until it waits, and returns all that it asked for.
    pub(crate) async fn deliver(&self, inputs: Vec<String>) -> Vec<Request> {
        let failed = |message| vec![Request::Failed(ScriptError::new(&self.file, message))];
        let (reply, mut replied) = oneshot::channel();
        // If the thread is gone, so is `reply`.
        let _ = self.orders.send(Order { inputs, reply });
        let mut inputs_done = self.watch.inputs_done.load(Relaxed);
        // Counting ticks, and not reading a clock, spares a script whose whole process was paused.
        let mut busy_seconds = 0;
        loop {
            if let Ok(requests) = tokio::time::timeout(Duration::from_secs(1), &mut replied).await {
                return requests
                    .unwrap_or_else(|_| failed("the script's engine stopped; see the log".into()));
            }
            let now_done = self.watch.inputs_done.load(Relaxed);
            busy_seconds = if now_done == inputs_done { busy_seconds + 1 } else { 0 };
            inputs_done = now_done;
            if busy_seconds >= BUSY_SECONDS && self.watch.must_stop.swap(true, Relaxed) {
                // QuickJS looks for the order only now and then, and the run need not wait for that.
                return failed(too_long());
            }
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.watch.must_stop.store(true, Relaxed);
    }
}

fn heap_mib(max_calls: u64) -> u64 {
    let more_kib = max_calls.saturating_sub(DEFAULT_MAX_RUNS).saturating_mul(HEAP_KIB_PER_CALL);
    (HEAP_MIB + more_kib / 1024).min(LARGEST_HEAP_MIB)
}

fn too_long() -> String {
    format!(
        "the script ran for {BUSY_SECONDS} s without waiting for anything; look for an endless loop"
    )
}

/// The requests since the last reply.
struct Outbox {
    file: String,
    heap_mib: u64,
    watch: Arc<Watch>,
    requests: Vec<Request>,
    bytes: usize,
    has_failed: bool,
}

impl Outbox {
    fn new(file: &str, heap_mib: u64, watch: Arc<Watch>) -> Self {
        Self {
            file: file.to_owned(),
            heap_mib,
            watch,
            requests: Vec::new(),
            bytes: 0,
            has_failed: false,
        }
    }

    fn push(&mut self, json: &str) {
        self.bytes += json.len();
        let problem = match serde_json::from_str(json) {
            _ if self.has_failed => return,
            Ok(request) if self.bytes <= REQUESTS_MIB << 20 => return self.requests.push(request),
            Ok(_) => {
                format!("the script made over {REQUESTS_MIB} MiB of prompts and log lines at once")
            }
            Err(error) => format!("the script gave a value that cannot be stored: {error}"),
        };
        self.fail(ScriptError::new(&self.file, problem));
    }

    /// The first fault counts, and stops the script.
    fn fail(&mut self, error: ScriptError) {
        if !std::mem::replace(&mut self.has_failed, true) {
            self.requests.push(Request::Failed(error));
        }
        self.watch.must_stop.store(true, Relaxed);
    }
}

fn serve(orders: &mpsc::Receiver<Order>, outbox: Outbox) -> rquickjs::Result<()> {
    let watch = outbox.watch.clone();
    let heap_bytes = (outbox.heap_mib << 20) as usize;
    let outbox = Rc::new(RefCell::new(outbox));
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(heap_bytes);
    runtime.set_max_stack_size(STACK_BYTES);
    let watched = watch.clone();
    runtime.set_interrupt_handler(Some(Box::new(move || watched.must_stop.load(Relaxed))));
    runtime.set_host_promise_rejection_tracker(Some(Box::new(track_rejection)));
    Context::full(&runtime)?.with(|ctx| {
        let receive = load_prelude(&ctx, &outbox)?;
        for Order { inputs, reply } in orders {
            for input in inputs {
                if let Some(thrown) = run_input(&ctx, &receive, input) {
                    report(&outbox, &thrown);
                }
                if outbox.borrow().has_failed {
                    break;
                }
                outbox.borrow_mut().bytes = 0;
                watch.inputs_done.fetch_add(1, Relaxed);
            }
            let _ = reply.send(std::mem::take(&mut outbox.borrow_mut().requests));
        }
        Ok(())
    })
}

/// Tells the prelude that a promise was rejected with no handler, or has got one since.
fn track_rejection<'js>(
    ctx: Ctx<'js>,
    promise: rquickjs::Value<'js>,
    reason: rquickjs::Value<'js>,
    is_handled: bool,
) {
    let Ok(track) = ctx.globals().get::<_, Function<'js>>("__trackRejection") else { return };
    // It fails only when the script is out of stack, memory or time, which is reported where it happens.
    if track.call::<_, ()>((promise, reason, is_handled)).is_err() {
        drop(ctx.catch());
    }
}

/// Returns the function that takes inputs.
fn load_prelude<'js>(
    ctx: &Ctx<'js>,
    outbox: &Rc<RefCell<Outbox>>,
) -> rquickjs::Result<Function<'js>> {
    let emitted = outbox.clone();
    let emit = Function::new(ctx.clone(), move |json: String| emitted.borrow_mut().push(&json))?;
    let failed = outbox.clone();
    let fail =
        Function::new(ctx.clone(), move |thrown: rquickjs::Value<'js>| report(&failed, &thrown))?;
    let prelude: Function = evaluate(ctx.clone(), PRELUDE.into(), PRELUDE_FILE.into())?.get()?;
    prelude.call((emit, Function::new(ctx.clone(), evaluate)?, fail))
}

fn evaluate<'js>(
    ctx: Ctx<'js>,
    code: String,
    file: String,
) -> rquickjs::Result<rquickjs::Value<'js>> {
    let mut options = EvalOptions::default();
    options.filename = Some(file);
    ctx.eval_with_options(code, options)
}

/// Runs the script until it waits again, and returns what it threw that no promise has caught.
fn run_input<'js>(
    ctx: &Ctx<'js>,
    receive: &Function<'js>,
    input: String,
) -> Option<rquickjs::Value<'js>> {
    if receive.call::<_, ()>((input,)).is_err() {
        return Some(ctx.catch());
    }
    let error = ctx.drain_jobs().err()?;
    Some(error.into_value(ctx).unwrap_or_else(|_| rquickjs::Value::new_null(ctx.clone())))
}

fn report(outbox: &RefCell<Outbox>, thrown: &rquickjs::Value<'_>) {
    // Both can run the script's own code, which may emit.
    let text = thrown.get::<Coerced<String>>().map(|text| text.0).unwrap_or_default();
    let stack = thrown.as_object().and_then(|error| error.get::<_, String>("stack").ok());

    let mut outbox = outbox.borrow_mut();
    let message = if outbox.watch.must_stop.load(Relaxed) {
        too_long()
    } else if thrown.is_null() || text.is_empty() || text == "InternalError: out of memory" {
        format!(
            "the script ran out of its {} MiB of memory; keep less in its variables",
            outbox.heap_mib
        )
    } else {
        text
    };
    let mut error = ScriptError::new(&outbox.file, message);
    let mut frames = stack.iter().flat_map(|stack| stack.lines()).filter_map(place_of);
    if let Some((file, line, column)) = frames.find(|(file, ..)| *file != PRELUDE_FILE) {
        file.clone_into(&mut error.file);
        // The code starts with one line that is not the script's.
        error.place = Some((line.saturating_sub(1), column));
    }
    outbox.fail(error);
}

/// The file, line and column in `at name (file:1:2)` or `at file:1:2`.
fn place_of(frame: &str) -> Option<(&str, u32, u32)> {
    let frame = frame.trim().strip_prefix("at ")?;
    let place = match frame.strip_suffix(')') {
        Some(call) => call.split_once(" (")?.1,
        None => frame,
    };
    let (rest, column) = place.rsplit_once(':')?;
    let (file, line) = rest.rsplit_once(':')?;
    Some((file, line.parse().ok()?, column.parse().ok()?))
}
