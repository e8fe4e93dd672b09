//! `read`, `glob`, `grep`, `write` and `edit`, confined to the caller's workspace.

mod changed_lines;
mod cwd;
mod edit;
mod file_filter;
mod glob;
mod grep;
mod nearest_text;
mod page;
mod preview;
mod queue;
mod read;
mod read_media;
mod replace;
mod root;
mod scopes;
mod suggest;
mod version;
mod walk;
mod write;

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use subagent_protocol::{
    ArgumentError, BoxFuture, Cancellation, Decoder, Effect, Preview, Scopes, Subject, Tool,
    ToolContext, ToolError, ToolNotes, ToolOutput, ToolSpec,
};
use subagent_typed_tool::read_arguments;
use subagent_workspace::{AccessError, Guard, PROTECTED, Problem, Workspace};

use self::cwd::Cwd;
use self::queue::Queue;

/// The most that `write` and `edit` take.
const MAX_FILE_BYTES: usize = 16 << 20;
/// What other products call the `path` of a file.
const FILE_ALIASES: &[&str] = &["file_path", "filePath", "file", "absolute_path", "target_file"];
/// What they call the `path` where a search starts.
const FOLDER_ALIASES: &[&str] = &["directory", "dir_path", "target_directory"];

/// The tools of the `fs` set. Their calls need a Tokio runtime.
pub fn tools(guard: Guard) -> Vec<Arc<dyn Tool>> {
    vec![
        FileTool::shared(read::spec(), read::run, &guard),
        FileTool::shared(glob::spec(), glob::run, &guard),
        FileTool::shared(grep::spec(), grep::run, &guard),
        FileTool::shared(write::spec(), write::run, &guard),
        FileTool::shared(edit::spec(), edit::run, &guard),
    ]
}

type Action<A> = Arc<dyn Fn(&Call, A) -> Result<ToolOutput, ToolError> + Send + Sync>;

/// A tool whose arguments are an `A`.
struct FileTool<A> {
    spec: Arc<ToolSpec>,
    action: Action<A>,
    guard: Guard,
    queue: Queue,
}

impl<A: DeserializeOwned + JsonSchema + 'static> FileTool<A> {
    fn shared<Output: Into<ToolOutput> + 'static>(
        spec: ToolSpec,
        action: fn(&Call, A) -> Result<Output, ToolError>,
        guard: &Guard,
    ) -> Arc<dyn Tool> {
        let action: Action<A> =
            Arc::new(move |call, arguments| action(call, arguments).map(Into::into));
        let spec = Arc::new(spec.set("fs"));
        Arc::new(Self { spec, action, guard: guard.clone(), queue: Queue::default() })
    }
}

impl<A: DeserializeOwned + JsonSchema + 'static> Tool for FileTool<A> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call(
        &self,
        context: ToolContext,
        arguments: Value,
    ) -> BoxFuture<'_, Result<String, ToolError>> {
        let calling = self.call_with_attachments(context, arguments);
        Box::pin(async { calling.await.map(ToolOutput::into_text) })
    }

    fn call_with_attachments(
        &self,
        context: ToolContext,
        arguments: Value,
    ) -> BoxFuture<'_, Result<ToolOutput, ToolError>> {
        let action = self.action.clone();
        let guard = self.guard.clone();
        let spec = self.spec.clone();
        let work = move || {
            let call = Call::new(&spec, &guard, context, arguments)?;
            call.check_cancelled()?;
            action(&call, read_arguments(&call.arguments)?)
        };
        Box::pin(self.queue.run(work))
    }

    fn subjects(
        &self,
        context: &ToolContext,
        arguments: &Value,
    ) -> Result<Vec<Subject>, ToolError> {
        let call = Call::new(&self.spec, &self.guard, context.clone(), arguments.clone())?;
        scopes::subjects(&self.spec, &call)
    }

    fn preview(&self, context: &ToolContext, arguments: &Value) -> Option<Preview> {
        if self.spec.effect == Effect::Read {
            return None;
        }
        let call = Call::new(&self.spec, &self.guard, context.clone(), arguments.clone()).ok()?;
        preview::of(&self.spec.name, &call)
    }

    fn needs_approval(&self, context: &ToolContext, arguments: &Value) -> bool {
        if self.spec.effect == Effect::Read {
            return false;
        }
        let Ok(arguments) = self.spec.normalise(arguments.clone()) else { return false };
        let Some(path) = arguments["path"].as_str() else { return false };
        let path = &Cwd(context.cwd.clone()).locate(path);
        // No one should be asked about a call that is refused anyway, as one into `.git` is.
        let is_protected = self.guard.open(&context.workspace).and_then(|workspace| {
            let is_guarded =
                workspace.reaches(path, PROTECTED)? || workspace.reaches_git_hooks(path)?;
            Ok(is_guarded && !workspace.reaches(path, &[".git"])?)
        });
        is_protected.unwrap_or_else(|error| {
            !matches!(error.problem, Problem::Outside | Problem::Home | Problem::Hidden)
        })
    }
}

/// What one call works with, on its blocking thread.
struct Call {
    workspace: Workspace,
    cwd: Cwd,
    /// What goes before the paths in a result. It is empty, unless the call is about a skill's folder.
    shown_root: PathBuf,
    readable_folders: Vec<PathBuf>,
    output_limit: usize,
    cancellation: Cancellation,
    decoder: Arc<dyn Decoder>,
    small_model: bool,
    notes: ToolNotes,
    only_reads: bool,
    /// The arguments under their advertised names.
    arguments: Value,
    scopes: Option<Arc<dyn Scopes>>,
}

impl Call {
    fn new(
        tool: &ToolSpec,
        guard: &Guard,
        context: ToolContext,
        arguments: Value,
    ) -> Result<Self, ToolError> {
        let arguments = tool.normalise(arguments)?;
        let other_folder = root::readable_folder(tool, &context, &arguments)?;
        let guard = scopes::guard(guard, tool.effect, &context, other_folder.as_deref());
        Ok(Self {
            cwd: if other_folder.is_some() { Cwd::default() } else { Cwd(context.cwd.clone()) },
            workspace: root::open(&guard, &context, other_folder.as_deref())?,
            shown_root: other_folder.unwrap_or_default(),
            readable_folders: context.readable_folders,
            output_limit: context.output_limit,
            cancellation: context.cancellation,
            decoder: context.decoder,
            small_model: context.small_model,
            notes: context.notes,
            only_reads: context.only_reads,
            arguments,
            scopes: context.scopes,
        })
    }

    fn check_cancelled(&self) -> Result<(), ToolError> {
        if self.cancellation.is_cancelled() { Err(ToolError::new("cancelled")) } else { Ok(()) }
    }

    /// Opens a file whose reads fail once the call is given up.
    fn open(&self, path: impl AsRef<Path>) -> Result<Cancellable<'_>, AccessError> {
        Ok(Cancellable { file: self.workspace.open(path)?, call: self })
    }

    /// The path that a result gives for the real one `path`.
    fn shown(&self, path: &Path) -> PathBuf {
        self.shown_root.join(self.cwd.show(path))
    }

    /// The error for the model, with the path as it starts from the working folder.
    fn refusal(&self, mut error: AccessError) -> ToolError {
        error.path = self.cwd.show(&error.path);
        ToolError::new(error)
    }

    /// The error for the model, with the nearest real path if this one leads nowhere.
    fn explain(&self, error: AccessError) -> ToolError {
        let is_lost = matches!(error.problem, Problem::NotFound | Problem::Outside);
        match is_lost.then(|| self.nearest(&error.path)).flatten() {
            Some(nearest) => {
                let error = self.refusal(error);
                ToolError::new(format_args!("{error}. Did you mean {}?", nearest.display()))
            }
            None => self.refusal(error),
        }
    }

    fn nearest(&self, wanted: &Path) -> Option<PathBuf> {
        // A skill names its files relative to its own folder.
        let given = self.cwd.show(wanted);
        if given.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            let mut in_skills = self.readable_folders.iter().map(|folder| folder.join(&given));
            if let Some(found) = in_skills.find(|path| path.symlink_metadata().is_ok()) {
                return Some(found);
            }
        }
        let wanted = wanted.strip_prefix(&self.shown_root).unwrap_or(wanted);
        Some(self.shown(Path::new(&suggest::nearest(self, wanted)?)))
    }
}

struct Cancellable<'a> {
    file: std::fs::File,
    call: &'a Call,
}

impl Read for Cancellable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.call.check_cancelled().map_err(io::Error::other)?;
        self.file.read(buffer)
    }
}

/// A position that counts from 1, where 0 is a placeholder.
fn position(given: Option<u64>) -> u64 {
    given.unwrap_or(1).max(1)
}

fn bounded<'a>(field: &str, text: &'a str) -> Result<&'a str, ArgumentError> {
    if text.len() > MAX_FILE_BYTES {
        return Err(ArgumentError::new(field, "is larger than the limit of 16 MiB"));
    }
    Ok(text)
}
