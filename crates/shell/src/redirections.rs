//! `<`, `>` and their kin, with here-documents.

use crate::reader::Reader;
use crate::words::PIPE;
use crate::{Result, UNKNOWN, Undecidable};

/// Longer ones first.
const OPERATORS: &[&str] =
    &["<<<", "<<-", "&>>", "<<", "<>", "<&", ">>", ">|", ">&", "&>", "<", ">"];
const NOT_FILES: &[&str] = &["/dev/null", "/dev/stdout", "/dev/stderr", PIPE];

/// A here-document whose text has not been reached yet.
pub(crate) struct HereDocument {
    delimiter: String,
    strips_tabs: bool,
    expands: bool,
    /// How many loops and functions its command is in. They may have closed before its text starts.
    repeats: usize,
}

impl Reader<'_> {
    /// Reads a redirection, and returns whether there was one.
    pub(crate) fn redirection(&mut self) -> Result<bool> {
        let start = self.rest;
        let descriptor = self.take_while(|next| next.is_ascii_digit());
        let operator = OPERATORS.iter().copied().find(|operator| self.rest.starts_with(operator));
        let is_word = self.is_at_process_substitution()
            || (!descriptor.is_empty() && self.rest.starts_with('&'));
        let Some(operator) = operator.filter(|_| !is_word) else {
            self.rest = start;
            return Ok(false);
        };
        // A file that is open for reading as an output can be written through /dev/stdout.
        let reads_as_output = operator == "<" && !matches!(descriptor, "" | "0");
        if descriptor.len() > 1 || operator == "<&" || reads_as_output {
            self.rest = start;
            return Err(self.unexpected());
        }
        self.take(operator);
        self.skip_blanks();
        let before = self.rest;
        let target = self.word()?;
        let written = &before[..before.len() - self.rest.len()];
        match operator {
            "<<<" => {}
            "<<" | "<<-" => {
                if target.contains(UNKNOWN) || written.contains(['$', '(', '\n']) {
                    return Err(Undecidable::new("a here-document ends with an unusual word"));
                }
                let expands = !written.contains(['\'', '"', '\\']);
                let strips_tabs = operator == "<<-";
                let repeats = self.found.repeats;
                self.due.push(HereDocument { delimiter: target, strips_tabs, expands, repeats });
            }
            ">&" if matches!(written, "1" | "2" | "-") => {}
            ">&" => return Err(Undecidable::new("only 1, 2 and - are understood after >&")),
            _ if NOT_FILES.contains(&target.as_str()) => {}
            _ if target.starts_with("/dev/tcp/") || target.starts_with("/dev/udp/") => {
                return Err(Undecidable::new("it redirects to the network"));
            }
            "<>" => {
                self.found.redirect(&target, false);
                self.found.redirect(&target, true);
            }
            _ => self.found.redirect(&target, operator != "<"),
        }
        Ok(true)
    }

    /// Reads the text of the here-documents that the line before this one has opened.
    pub(crate) fn here_documents(&mut self) -> Result<()> {
        for document in std::mem::take(&mut self.due) {
            let text = self.here_text(&document)?;
            if document.expands {
                self.found.repeats += document.repeats;
                self.nested(|reader| {
                    Reader::new(&text, reader.found, reader.depth)
                        .expanded_text(None, &mut String::new())
                })?;
                self.found.repeats -= document.repeats;
            }
        }
        Ok(())
    }

    fn here_text(&mut self, document: &HereDocument) -> Result<String> {
        let mut text = String::new();
        while !self.rest.is_empty() {
            let whole = self.here_line(document.expands);
            let line = if document.strips_tabs { whole.trim_start_matches('\t') } else { &whole };
            if line == document.delimiter || whole == document.delimiter {
                return Ok(text);
            }
            // In a substitution, Bash also ends the document at such a line.
            if self.depth > 0 && line.starts_with(&document.delimiter) && line.contains(')') {
                break;
            }
            text += line;
            text.push('\n');
        }
        Err(Undecidable::new("a here-document does not end with its word on a line of its own"))
    }

    fn here_line(&mut self, joins: bool) -> String {
        let mut line = String::new();
        loop {
            let part = self.take_while(|next| next != '\n');
            line += part;
            let backslashes = part.len() - part.trim_end_matches('\\').len();
            if !self.take("\n") || !joins || backslashes.is_multiple_of(2) {
                return line;
            }
            line.pop();
        }
    }
}
