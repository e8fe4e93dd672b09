//! Lists, pipelines and compound commands. Whatever is not named here is undecidable.

use crate::reader::{Reader, assigned_name, ends_word, is_in_name, is_name};
use crate::{Result, UNKNOWN, Undecidable, programs};

/// The keywords that end a list.
const CLOSERS: &[&str] = &["then", "elif", "else", "fi", "do", "done", "esac", "}"];
/// The tests that evaluate their operands, and so run any substitution in a variable's value.
const EVALUATING_TESTS: &[&str] = &["-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v", "-R"];

impl Reader<'_> {
    pub(crate) fn script(&mut self) -> Result<()> {
        self.list()?;
        if !self.rest.is_empty() || !self.due.is_empty() {
            return Err(self.unexpected());
        }
        Ok(())
    }

    /// Reads commands up to whatever cannot start one. Returns whether there were any.
    pub(crate) fn list(&mut self) -> Result<bool> {
        let mut has_commands = false;
        loop {
            self.skip_lines()?;
            let is_closed = CLOSERS.iter().any(|closer| self.is_at_keyword(closer));
            if is_closed || self.rest.is_empty() || self.rest.starts_with([')', ';']) {
                return Ok(has_commands);
            }
            self.chain()?;
            has_commands = true;
            let ends_case = self.rest.starts_with(";;") || self.rest.starts_with(";&");
            if ends_case || !(self.take(";") || self.take("&") || self.rest.starts_with('\n')) {
                return Ok(true);
            }
        }
    }

    /// Pipelines, joined by `&&` and `||`.
    fn chain(&mut self) -> Result<()> {
        let mut starts_pipeline = true;
        loop {
            if starts_pipeline {
                self.pipeline_prefix();
            }
            self.nested(Self::command)?;
            self.skip_blanks();
            starts_pipeline = self.take("&&") || self.take("||");
            if !(starts_pipeline || self.take("|&") || self.take("|")) {
                return Ok(());
            }
            self.skip_lines()?;
        }
    }

    fn pipeline_prefix(&mut self) {
        loop {
            if self.take_keyword("time") {
                for option in ["-p", "--"] {
                    self.skip_blanks();
                    self.take_keyword(option);
                }
            } else if !self.take_keyword("!") {
                return;
            }
            self.skip_blanks();
        }
    }

    fn command(&mut self) -> Result<()> {
        if self.compound_command()? {
            self.skip_blanks();
            while self.redirection()? {
                self.skip_blanks();
            }
            return Ok(());
        }
        self.simple_command()
    }

    /// Returns whether there was one.
    fn compound_command(&mut self) -> Result<bool> {
        if self.rest.starts_with("((") {
            return Err(crate::words::arithmetic());
        }
        if self.take("(") {
            if !(self.list()? && self.take(")")) {
                return Err(self.unexpected());
            }
        } else if self.take_keyword("{") {
            self.list_until("}")?;
        } else if self.take_keyword("if") {
            self.if_clause()?;
        } else if self.take_keyword("while") || self.take_keyword("until") {
            self.repeated(|reader| {
                reader.list_until("do")?;
                reader.list_until("done")
            })?;
        } else if self.take_keyword("for") {
            self.for_clause()?;
        } else if self.take_keyword("case") {
            self.case_clause()?;
        } else if self.take_keyword("[[") {
            self.test_clause()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn expect(&mut self, keyword: &str) -> Result<()> {
        if self.take_keyword(keyword) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn list_until(&mut self, keyword: &str) -> Result<()> {
        if !self.list()? {
            return Err(self.unexpected());
        }
        self.expect(keyword)
    }

    fn repeated(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.found.repeats += 1;
        read(self)?;
        self.found.repeats -= 1;
        Ok(())
    }

    fn if_clause(&mut self) -> Result<()> {
        loop {
            self.list_until("then")?;
            if !self.list()? {
                return Err(self.unexpected());
            }
            if self.take_keyword("else") {
                return self.list_until("fi");
            }
            if !self.take_keyword("elif") {
                return self.expect("fi");
            }
        }
    }

    fn for_clause(&mut self) -> Result<()> {
        self.skip_blanks();
        let name = self.take_while(is_in_name);
        if !is_name(name) || !self.rest.starts_with(ends_word) {
            return Err(self.unexpected());
        }
        programs::record(vec![format!("{name}={UNKNOWN}")], 1, false, self.found)?;
        self.skip_lines()?;
        if self.take_keyword("in") {
            self.skip_blanks();
            while self.is_at_word() {
                self.word()?;
                self.skip_blanks();
            }
        }
        self.take(";");
        self.skip_lines()?;
        self.expect("do")?;
        self.repeated(|reader| reader.list_until("done"))
    }

    fn case_clause(&mut self) -> Result<()> {
        self.skip_blanks();
        self.word()?;
        self.skip_lines()?;
        self.expect("in")?;
        loop {
            self.skip_lines()?;
            if self.take_keyword("esac") {
                return Ok(());
            }
            self.take("(");
            loop {
                self.skip_blanks();
                self.word()?;
                self.skip_blanks();
                if !self.take("|") {
                    break;
                }
            }
            if !self.take(")") {
                return Err(self.unexpected());
            }
            self.list()?;
            if !(self.take(";;&") || self.take(";;") || self.take(";&")) {
                return self.expect("esac");
            }
        }
    }

    /// `[[ … ]]`, which starts nothing but the substitutions in it.
    fn test_clause(&mut self) -> Result<()> {
        let mut follows_number = false;
        loop {
            self.skip_blanks();
            if self.take_keyword("]]") {
                return Ok(());
            }
            if self.take("&&") || self.take("||") {
                continue;
            }
            let is_number = starts_with_number(self.rest);
            let word = self.word()?;
            self.skip_blanks();
            let is_between_numbers = follows_number && starts_with_number(self.rest);
            if EVALUATING_TESTS.contains(&word.as_str()) && !is_between_numbers {
                return Err(Undecidable::new(format_args!(
                    "{word} in [[ ]] can run commands; use [ ]"
                )));
            }
            follows_number = is_number;
        }
    }

    fn simple_command(&mut self) -> Result<()> {
        let mut words = Vec::new();
        let mut assignments = 0;
        let mut has_redirection = false;
        let mut splits = false;
        loop {
            self.skip_blanks();
            if self.redirection()? {
                has_redirection = true;
            } else if self.is_at_word() {
                if assignments == words.len() && assigned_name(self.rest).is_some() {
                    assignments += 1;
                }
                let (word, word_splits) = self.argument()?;
                let is_assignment = words.len() < assignments;
                splits |= word_splits && !is_assignment;
                // `{name}>file` is a redirection, and no argument.
                if word.starts_with('{') && self.rest.starts_with(['<', '>']) {
                    return Err(self.unexpected());
                }
                words.push(word);
            } else {
                break;
            }
        }
        if words.len() == 1 && assignments == 0 && !has_redirection && self.take("()") {
            return self.function_body();
        }
        if words.is_empty() && !has_redirection {
            return Err(self.unexpected());
        }
        programs::record(words, assignments, splits, self.found)
    }

    /// What a function holds counts as run, whether it is called or not.
    fn function_body(&mut self) -> Result<()> {
        self.skip_lines()?;
        if !(self.is_at_keyword("{") || self.rest.starts_with('(')) {
            return Err(self.unexpected());
        }
        self.repeated(|reader| reader.nested(Self::command))
    }
}

/// Whether the first word of `text` is a number whatever the variables hold: digits, `$?`, `$#` or a length.
fn starts_with_number(text: &str) -> bool {
    let word = text.split([' ', '\t', '&', '|']).next().unwrap_or_default();
    let word = word.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(word);
    let digits = word.strip_prefix('-').unwrap_or(word);
    let measured = word.strip_prefix("${#").and_then(|rest| rest.strip_suffix('}'));
    matches!(word, "$?" | "$#")
        || measured.is_some_and(is_name)
        || (!digits.is_empty() && digits.chars().all(|next| next.is_ascii_digit()))
}
