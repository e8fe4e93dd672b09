//! What a simple command comes to, by the program that it names.

use crate::reader::{Found, assigned_name, is_name};
use crate::{Command, Result, UNKNOWN, Undecidable, unknown_words, wrappers};

/// Each wrapped command is a copy of the words after its wrapper.
const MAX_WRAPPED: usize = 8;

/// They take commands as text, or change what a name runs.
const EVALUATORS: &str = "eval trap alias hash enable let mapfile readarray compgen complete bind fc \
    su runuser watch script parallel";
/// Bash would have read these as syntax, or they start syntax that is not read here.
const KEYWORDS: &str =
    "! { } [[ ]] if then elif else fi while until for do done case esac in function select coproc";
const SHELLS: &str = "sh bash rbash dash ash zsh ksh mksh fish csh tcsh pwsh";
/// They take names of variables, and run a substitution in a name such as `a[$(…)]`.
const DECLARERS: &str = "declare typeset local export readonly unset read getopts";
const GIT_OPTIONS_WITH_VALUE: &str =
    "-C -c --git-dir --work-tree --namespace --config-env --attr-source";

pub(crate) fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

/// Records a simple command, whose first `assignments` words set variables. It `splits` if one of the others may
/// come to several words.
pub(crate) fn record(
    words: Vec<String>,
    assignments: usize,
    mut splits: bool,
    found: &mut Found,
) -> Result<()> {
    if assignments == words.len() && words.iter().all(|word| is_private(word)) {
        return Ok(());
    }
    let mut command = Command::default();
    let mut pending = vec![words[assignments..].to_vec()];
    while let Some(mut plain) = pending.pop() {
        let Some((program, arguments)) = plain.split_first_mut() else { continue };
        *program = program_name(program)?.to_owned();
        check_program(program, arguments)?;
        unknown_words::check(program, arguments, splits)?;
        // Its input becomes any number of arguments.
        splits |= program == "xargs";
        note_folder(program, arguments, found);
        for wrapped in wrappers::wrapped(program, arguments)? {
            if command.wrapped.len() == MAX_WRAPPED {
                return Err(Undecidable::new("it has too many wrappers"));
            }
            let assignments = wrapped.iter().take_while(|word| sets_variable(program, word));
            pending.push(wrapped[assignments.count()..].to_vec());
            command.wrapped.push(wrapped);
        }
        if program == "git" {
            command.plain.extend(without_git_options(arguments));
        }
        command.plain.push(plain);
    }
    command.words = words;
    found.analysis.commands.push(command);
    Ok(())
}

/// Whether `word`, before the command that `wrapper` starts, is an assignment. Unlike Bash, `env` and `sudo` take any name.
fn sets_variable(wrapper: &str, word: &str) -> bool {
    let has_any_name = word.split_once('=').is_some_and(|(name, _)| !name.contains(UNKNOWN));
    assigned_name(word).is_some() || (has_any_name && matches!(wrapper, "env" | "sudo"))
}

/// Whether an assignment that stands alone is the script's own business. The variables that steer the shell and
/// other programs, such as `PATH`, are in upper case, but for those of proxies.
fn is_private(assignment: &str) -> bool {
    assigned_name(assignment).is_some_and(|name| {
        name.contains(|letter: char| letter.is_ascii_lowercase()) && !name.ends_with("_proxy")
    })
}

fn program_name(word: &str) -> Result<&str> {
    if word.contains(UNKNOWN) || (word.contains('[') && word != "[") {
        return Err(Undecidable::new("a program's name is known only when it runs"));
    }
    if is_among(KEYWORDS, word) {
        return Err(Undecidable::new(format_args!("its syntax is not understood at {word:?}")));
    }
    Ok(word.rsplit('/').next().unwrap_or(word))
}

fn check_program(program: &str, arguments: &[String]) -> Result<()> {
    // Some other shells ignore the option, and run their input.
    if matches!(program, "bash" | "zsh") && arguments == ["--version"] {
        return Ok(());
    }
    let first = arguments.first().map_or("", String::as_str);
    let runs_text = if is_among(SHELLS, program) || matches!(program, "source" | ".") {
        !runs_script_file(arguments)
    } else if is_among(DECLARERS, program) {
        !arguments.iter().all(|argument| is_plain_declaration(program, argument))
    } else {
        match program {
            "printf" => first.starts_with("-v") || first.starts_with(UNKNOWN),
            "test" | "[" => arguments.iter().any(|argument| argument == "-v"),
            "wait" | "jobs" => first.starts_with('-') && first.contains(['p', 'x']),
            _ => is_among(EVALUATORS, program),
        }
    };
    if runs_text {
        return Err(Undecidable::new(format_args!("this use of `{program}` can run any command")));
    }
    Ok(())
}

/// Whether a shell is given a script's file, which is a program like any other.
fn runs_script_file(arguments: &[String]) -> bool {
    let is_harmless = |word: &&String| {
        word.strip_prefix('-').is_some_and(|flags| flags.chars().all(|flag| "eunvx".contains(flag)))
    };
    arguments.iter().find(|word| !is_harmless(word)).is_some_and(|file| {
        // `/dev/stdin` and its kin have no ending, unlike `scripts/dev/setup.sh`.
        let is_stream = file.split('/').any(|step| matches!(step, "dev" | "proc"))
            && std::path::Path::new(file).extension().is_none();
        !is_stream && !file.starts_with(['-', '+']) && !file.contains(UNKNOWN)
    })
}

fn is_plain_declaration(program: &str, argument: &str) -> bool {
    if argument.starts_with('-') {
        return matches!((program, argument), ("read", "-r") | ("unset", "-f" | "-v"));
    }
    is_name(argument) || assigned_name(argument).is_some()
}

fn note_folder(program: &str, arguments: &[String], found: &mut Found) {
    match (program, arguments) {
        ("cd", [folder]) if !folder.starts_with('-') => found.change_folder(Some(folder)),
        ("cd" | "pushd" | "popd" | "source" | ".", _) => found.change_folder(None),
        _ => {}
    }
}

/// `git push` for `git -C site push`, if there are such options.
fn without_git_options(arguments: &[String]) -> Option<Vec<String>> {
    let mut rest = arguments;
    while let Some(option) = rest.first().filter(|word| word.starts_with('-')) {
        let length = if is_among(GIT_OPTIONS_WITH_VALUE, option) { 2 } else { 1 };
        rest = rest.get(length..)?;
    }
    (rest.len() < arguments.len()).then(|| [&["git".to_owned()], rest].concat())
}
