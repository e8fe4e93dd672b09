// What a script sees. It can only `emit` requests, and all that it learns comes through the function that this returns.
(emit, compile, fail) => {
  const MAX_WAITS = 100000;
  const { parse, stringify } = JSON;

  // Cutting text can split a surrogate pair, which UTF-8 cannot hold.
  const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
  const send = (request) => emit(stringify(request, wellFormed));

  const waiting = new Map();
  const loaded = new Map();
  const tokens = { total: null, remaining: Infinity, spent: 0 };
  let lastId = 0;
  let calls = 0;
  let maxCalls = 0;

  function ask(kind, fields) {
    if (kind !== "agent" && lastId - calls >= MAX_WAITS) {
      throw new RangeError(`a workflow may sleep or ask at most ${MAX_WAITS} times`);
    }
    const id = ++lastId;
    send({ [kind]: { id, ...fields } });
    // An error that is made now knows the script's line.
    const site = new Error();
    return new Promise((resolve, reject) => waiting.set(id, { resolve, reject, site }));
  }

  function requireText(value, what) {
    if (typeof value !== "string") throw new TypeError(`${what} must be a string`);
  }

  function requireList(value, what) {
    if (!Array.isArray(value)) throw new TypeError(`${what} must be an array`);
  }

  function requireFunctions(list, what) {
    if (list.some((item) => typeof item !== "function")) {
      throw new TypeError(`${what} must be functions, such as () => agent("...")`);
    }
  }

  function show(value) {
    return typeof value === "string" || value instanceof Error ? String(value) : (stringify(value) ?? String(value));
  }

  async function orNull(work) {
    try {
      return await work();
    } catch (error) {
      // A full heap is no fault of one item. QuickJS throws null when it has no room even for the error.
      if (error === null || error instanceof InternalError) fail(error);
      else send({ dropped: show(error) });
      return null;
    }
  }

  async function parallel(thunks) {
    requireList(thunks, "the argument of parallel()");
    requireFunctions(thunks, "the items of parallel()");
    return Promise.all(thunks.map(orNull));
  }

  async function pipeline(items, ...stages) {
    requireList(items, "the first argument of pipeline()");
    requireFunctions(stages, "the stages of pipeline()");
    const carry = async (item, index) => {
      let value = item;
      for (const stage of stages) value = await stage(value, item, index);
      return value;
    };
    return Promise.all(items.map((item, index) => orNull(() => carry(item, index))));
  }

  function log(...values) {
    send({ log: values.map(show).join(" ") });
  }

  async function sleep(seconds) {
    if (!Number.isFinite(seconds) || seconds < 0) throw new TypeError("sleep() takes a number of seconds, 0 or more");
    if (seconds > 0) await ask("sleep", { seconds });
  }

  async function approve(text) {
    requireText(text, "the question of approve()");
    return (await ask("approve", { text })).value;
  }

  const budget = Object.freeze({
    get total() {
      return tokens.total;
    },
    spent: () => tokens.spent,
    remaining: () => tokens.remaining,
  });

  // `outer` is there if another workflow has started this one.
  function run({ code, file }, args, outer) {
    let current = outer?.phase;
    const titled = (title) => (outer ? `${outer.name}: ${title}` : title);

    function phase(title) {
      requireText(title, "the title of phase()");
      current = titled(title);
      send({ phase: current });
    }

    async function agent(prompt, given) {
      requireText(prompt, "the prompt of agent()");
      if (!prompt.trim()) throw new TypeError("the prompt of agent() is blank");
      if (typeof (given ?? {}) !== "object") throw new TypeError("the options of agent() must be an object");
      if (calls >= maxCalls) {
        const refused = `the workflow has reached its limit of ${maxCalls} children; --max-runs raises it`;
        send({ refused });
        throw new RangeError(refused);
      }
      const { phase: own, details, ...options } = given ?? {};
      const answered = ask("agent", { prompt, options, phase: own == null ? current : titled(String(own)) });
      calls += 1;
      const { value = null, run = null, failure = null, worktree = null } = await answered;
      return details ? { value, run_id: run, error: failure, worktree } : value;
    }

    async function workflow(name, args) {
      if (outer) throw new Error("workflow() goes only one level deep");
      requireText(name, "the name of workflow()");
      const inner = { name, phase: current };
      if (!loaded.has(name)) loaded.set(name, ask("load", { name }));
      return run((await loaded.get(name)).value, args, inner);
    }

    return compile(code, file)({ agent, parallel, pipeline, phase, log, args, budget, workflow, sleep, approve })();
  }

  const refuse = (name, advice) => () => {
    throw new Error(`${name} would give another value when the workflow is replayed after a restart; ${advice}`);
  };
  const refuseTime = (name) => refuse(name, "pass the time in args");
  Math.random = refuse("Math.random()", "vary by index, or pass a seed in args");
  Date.now = refuseTime("Date.now()");
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    apply: refuseTime("Date()"),
    construct: (date, values, target) =>
      values.length > 0 ? Reflect.construct(date, values, target) : refuseTime("new Date()")(),
  });
  for (const name of ["performance", "WeakRef", "FinalizationRegistry", "Atomics", "SharedArrayBuffer"]) {
    delete globalThis[name];
  }
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };

  const timeouts = new Set();
  let lastTimeout = 0;
  globalThis.setTimeout = (callback, milliseconds, ...values) => {
    requireFunctions([callback], "the callbacks of setTimeout()");
    const id = ++lastTimeout;
    timeouts.add(id);
    sleep(Math.max(Number(milliseconds) || 0, 0) / 1000)
      .then(() => timeouts.delete(id) && callback(...values))
      .catch(fail);
    return id;
  };
  globalThis.clearTimeout = (id) => void timeouts.delete(id);

  const unhandled = new Map();
  Object.defineProperty(globalThis, "__trackRejection", {
    value: (promise, reason, isHandled) => (isHandled ? unhandled.delete(promise) : unhandled.set(promise, reason)),
  });

  function finish(value) {
    for (const reason of unhandled.values()) send({ unhandled: show(reason) });
    send({ returned: { value } });
  }

  const handlers = {
    inspect({ code, file, literal }) {
      compile(code, file);
      send({ returned: { value: compile(literal, file) } });
    },
    begin(start) {
      maxCalls = start.max_calls;
      run(start, start.args).then(finish).catch(fail);
    },
    budget({ total, remaining }) {
      Object.assign(tokens, { total, remaining });
    },
    answered({ id, answer }) {
      const { resolve, reject, site } = waiting.get(id);
      waiting.delete(id);
      tokens.spent += answer.usage?.output_tokens ?? 0;
      if (answer.throws) reject(Object.assign(site, { message: answer.failure }));
      else resolve(answer);
    },
  };

  return (json) => {
    const [[kind, input]] = Object.entries(parse(json));
    handlers[kind](input);
  };
};
