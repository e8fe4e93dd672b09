//! Programs that start the command in their arguments.

use crate::programs::is_among;
use crate::{Result, UNKNOWN, Undecidable};

struct Wrapper {
    name: &'static str,
    /// The short options that stand alone.
    flags: &'static str,
    /// The short options that take a value.
    valued: &'static str,
    /// How many words come between the options and the command.
    operands: usize,
}

const fn wrapper(
    name: &'static str,
    flags: &'static str,
    valued: &'static str,
    operands: usize,
) -> Wrapper {
    Wrapper { name, flags, valued, operands }
}

/// An option that is not here, such as `env -S` or `sudo -s`, makes the command undecidable.
const WRAPPERS: &[Wrapper] = &[
    wrapper("builtin", "", "", 0),
    wrapper("busybox", "", "", 0),
    wrapper("chroot", "", "", 1),
    wrapper("chrt", "abfiorv", "", 1),
    wrapper("command", "p", "", 0),
    wrapper("doas", "n", "u", 0),
    wrapper("env", "i0v", "uC", 0),
    wrapper("exec", "cl", "a", 0),
    wrapper("flock", "sxenou", "wE", 1),
    wrapper("ionice", "t", "cn", 0),
    wrapper("nice", "0123456789", "n", 0),
    wrapper("nohup", "", "", 0),
    wrapper("setsid", "cfw", "", 0),
    wrapper("stdbuf", "", "ioe", 0),
    wrapper("strace", "cfqtTv", "eos", 0),
    wrapper("sudo", "AbEHknPS", "CDghpu", 0),
    wrapper("taskset", "ac", "", 1),
    wrapper("time", "apqv", "fo", 0),
    wrapper("timeout", "fpv", "ks", 1),
    wrapper("unbuffer", "p", "", 0),
    wrapper("xargs", "0oprtx", "adEILnPs", 0),
];
const LONG_FLAGS: &str = "--foreground --preserve-status --verbose --null --no-run-if-empty \
    --ignore-environment --preserve-env --non-interactive --version --help";
const LONG_VALUED: &str = "--signal --kill-after --unset --chdir --user --group --adjustment \
    --max-args --max-procs --delimiter --output --error --input";
pub(crate) const FIND_ACTIONS: &str = "-exec -execdir -ok -okdir";

/// The commands that `program` starts with these arguments.
pub(crate) fn wrapped(program: &str, arguments: &[String]) -> Result<Vec<Vec<String>>> {
    if program == "find" {
        return Ok(found_actions(arguments));
    }
    let only_looks = program == "command"
        && arguments.first().is_some_and(|first| first == "-v" || first == "-V");
    let wrapper = WRAPPERS.iter().find(|wrapper| wrapper.name == program);
    let Some(wrapper) = wrapper.filter(|_| !only_looks) else { return Ok(Vec::new()) };
    let command = wrapper.command(arguments).ok_or_else(|| {
        Undecidable::new(format_args!("it is not clear which command `{program}` starts"))
    })?;
    if program == "xargs" {
        let options = &arguments[..arguments.len() - command.len()];
        return Ok(vec![with_input(command, wrapper.value_of('I', options))]);
    }
    Ok(if command.is_empty() { Vec::new() } else { vec![command.to_vec()] })
}

impl Wrapper {
    fn command<'a>(&self, arguments: &'a [String]) -> Option<&'a [String]> {
        let mut rest = arguments;
        while let Some(option) = rest.first().filter(|word| word.starts_with('-')) {
            if option == "--" {
                rest = &rest[1..];
                break;
            }
            rest = rest.get(self.length_of(option)?..)?;
        }
        let command = rest.get(self.operands..).unwrap_or_default();
        let own = &arguments[..arguments.len() - command.len()];
        // What is not known can be any number of words.
        let is_clear = !own.iter().any(|word| word.contains(UNKNOWN))
            && !command.first().is_some_and(|first| first.starts_with('-'));
        is_clear.then_some(command)
    }

    /// The value of a short option. Where it is given twice, the last one counts.
    fn value_of<'a>(&self, letter: char, mut options: &'a [String]) -> Option<&'a str> {
        let mut value = None;
        while let Some(option) = options.first().filter(|option| *option != "--") {
            let letters = option[1..].trim_start_matches(|flag| self.flags.contains(flag));
            match letters.strip_prefix(letter) {
                Some("") => value = options.get(1).map(String::as_str),
                Some(attached) => value = Some(attached),
                None => {}
            }
            options = options.get(self.length_of(option)?..)?;
        }
        value
    }

    /// How many words an option takes, with its value.
    fn length_of(&self, option: &str) -> Option<usize> {
        if option.starts_with("--") {
            return match option.split_once('=') {
                Some((name, _)) => is_among(LONG_VALUED, name).then_some(1),
                None if is_among(LONG_VALUED, option) => Some(2),
                None => is_among(LONG_FLAGS, option).then_some(1),
            };
        }
        let mut letters = option[1..].trim_start_matches(|flag| self.flags.contains(flag)).chars();
        match letters.next() {
            None => Some(1),
            Some(letter) if !self.valued.contains(letter) => None,
            Some(_) => Some(if letters.next().is_some() { 1 } else { 2 }),
        }
    }
}

/// The command of `xargs`, with the places that its input goes to.
fn with_input(command: &[String], placeholder: Option<&str>) -> Vec<String> {
    let mut words = if command.is_empty() { vec!["echo".to_owned()] } else { command.to_vec() };
    if let Some(placeholder) = placeholder {
        words = with_unknown(&words, placeholder);
    }
    words.push(UNKNOWN.into());
    words
}

fn found_actions(arguments: &[String]) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut rest = arguments;
    while let Some(start) = rest.iter().position(|word| is_among(FIND_ACTIONS, word)) {
        rest = &rest[start + 1..];
        let (command, after) = split_action(rest);
        commands.push(with_unknown(command, "{}"));
        rest = after;
    }
    commands
}

/// The command that follows an action of `find`, and the words from its end on.
pub(crate) fn split_action(words: &[String]) -> (&[String], &[String]) {
    let is_end =
        |at: &usize| words[*at] == ";" || (words[*at] == "+" && *at > 0 && words[*at - 1] == "{}");
    words.split_at((0..words.len()).find(is_end).unwrap_or(words.len()))
}

fn with_unknown(words: &[String], placeholder: &str) -> Vec<String> {
    words.iter().map(|word| word.replace(placeholder, &UNKNOWN.to_string())).collect()
}
