//! Programs that run a command if a variable or a wildcard comes to the right words.

use crate::programs::is_among;
use crate::words::may_be_option;
use crate::wrappers::{FIND_ACTIONS, split_action};
use crate::{Result, UNKNOWN, Undecidable};

/// `splits` says that an unknown word among `arguments` may be several.
pub(crate) fn check(program: &str, arguments: &[String], splits: bool) -> Result<()> {
    let splits = splits && arguments.iter().any(|word| is_unknown(word));
    let can_run_more = match program {
        "find" => splits || can_add_action(arguments),
        "test" | "[" => splits || can_test_variable(arguments),
        // The rest of the value would be the command.
        "env" | "sudo" => {
            splits && arguments.iter().any(|word| word.contains('=') && is_unknown(word))
        }
        _ => false,
    };
    if !can_run_more {
        return Ok(());
    }
    let advice = if splits { "put it in quotes" } else { "write its value out" };
    Err(Undecidable::new(format_args!(
        "a variable or a wildcard can make `{program}` run any command; {advice}"
    )))
}

fn is_unknown(word: &str) -> bool {
    word.contains(UNKNOWN)
}

fn is_unknown_option(word: &str) -> bool {
    is_unknown(word) && may_be_option(word)
}

/// Whether an unknown word can be `-v`, before a name such as `a[$(…)]`.
fn can_test_variable(arguments: &[String]) -> bool {
    arguments.windows(2).any(|pair| is_unknown_option(&pair[0]) && pair[1].contains([UNKNOWN, '[']))
}

/// Whether an unknown word can be `-exec` before a program, or the `;` before another action.
fn can_add_action(mut rest: &[String]) -> bool {
    while let [word, after @ ..] = rest {
        rest = after;
        if is_among(FIND_ACTIONS, word) {
            let command;
            (command, rest) = split_action(after);
            let mut beyond = command.iter().skip_while(|word| !is_unknown(word)).skip(1);
            if beyond.any(|word| is_among(FIND_ACTIONS, word) || is_unknown_option(word)) {
                return true;
            }
        } else if is_unknown_option(word)
            && after.first().is_some_and(|next| !next.starts_with('-') && !is_among("( ) !", next))
        {
            return true;
        }
    }
    false
}
