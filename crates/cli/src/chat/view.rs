//! What the chat shows, worked out from events. It does no I/O.

use std::collections::{HashMap, VecDeque};

use subagent_announce::{Secrets, TURN_FAILED, format_duration, visible_reply};
use subagent_core::{ApprovalAnswer, ApprovalRequest, Event, EventKind};
use subagent_delegation::visible_so_far;
use subagent_protocol::{Outgoing, RunId, RunResult, SessionKey, Status};
use unicode_width::UnicodeWidthStr;

use super::RETRY_ADVICE;
use super::completion::candidates;
use super::editor::Editor;
use super::interactive::Order;
use super::markdown::render;
use super::screen::{Footer, Text, Tone, wrap};
use super::styled::Overflow;
use crate::terminal::{
    Notices, Tree, answer_keys, answer_letters, call_lines, cell, read_answer, step_line,
};

const PROMPT: &str = "> ";
const NO_ANSWER: &str =
    "That is no answer, and was not sent. To send it as a message, enter it again (Up).";
const STOPPED: &str = "Stopped. /retry goes on with it.";
const TITLE_WIDTH: usize = 60;
/// Each frame sanitises the whole draft, so a longer reply shows only when it is complete.
const DRAFT_BYTES: usize = 256 << 10;

pub(super) struct View<'a> {
    root: &'a SessionKey,
    secrets: &'a Secrets,
    tree: Tree,
    notices: Notices,
    /// The names of the live runs, by session.
    titles: HashMap<SessionKey, String>,
    /// The parent's newest turn.
    turn: Option<RunId>,
    /// The parent's reply so far, raw.
    draft: String,
    /// What the parent last said on its way to a tool call, and in which turn. It can be the turn's reply too.
    aside: Option<(String, String)>,
    /// Only the first has been asked, so that an answer can mean no other.
    questions: VecDeque<ApprovalRequest>,
    /// The last line, if it was neither an answer to the open question nor sent.
    held_back: Option<String>,
    /// What is to be added to the screen for good.
    pub(super) lasting: Vec<Text>,
}

impl<'a> View<'a> {
    pub(super) fn new(root: &'a SessionKey, secrets: &'a Secrets) -> Self {
        Self {
            root,
            secrets,
            tree: Tree::default(),
            notices: Notices::default(),
            titles: HashMap::new(),
            turn: None,
            draft: String::new(),
            aside: None,
            questions: VecDeque::new(),
            held_back: None,
            lasting: Vec::new(),
        }
    }

    pub(super) fn show(&mut self, tone: Tone, text: impl ToString) {
        self.lasting.push((tone, text.to_string()));
    }

    pub(super) fn echo(&mut self, line: &str) {
        self.show(Tone::Own, format_args!("\n{PROMPT}{line}"));
    }

    pub(super) fn reply(&mut self, message: &Outgoing) {
        let said = (message.idempotency_key.clone(), message.text.clone());
        if self.aside.take() != Some(said) {
            self.show(Tone::Markdown, &message.text);
        }
        if message.text.starts_with(TURN_FAILED) {
            self.show(Tone::Quiet, RETRY_ADVICE);
        }
    }

    /// Whether the footer changes as time passes.
    pub(super) fn is_live(&self) -> bool {
        !self.titles.is_empty()
    }

    pub(super) fn name(&mut self, session: &SessionKey, title: &str) {
        self.titles.entry(session.clone()).or_insert_with(|| cell(title, TITLE_WIDTH));
    }

    /// Takes note of a run whose children have outlived it, and an earlier chat.
    pub(super) fn recall(&mut self, run: &RunResult) {
        if run.status.is_terminal() {
            self.tree.add_heading(run);
        }
    }

    pub(super) fn apply(&mut self, event: &Event) {
        // This process also ends the killed runs of other trees.
        if event.lineage.first().unwrap_or(&event.session_key) != self.root {
            return;
        }
        self.name(&event.session_key, &event.title);
        self.tree.apply(event);
        if let Some(notice) = self.notices.line(event) {
            match self.titles.get(&event.session_key) {
                Some(child) if event.session_key != *self.root => {
                    self.show(Tone::Quiet, format!("{child}: {notice}"));
                }
                _ => self.show(Tone::Quiet, notice),
            }
        }
        if event.session_key == *self.root {
            self.follow_parent(event);
        }
        match &event.kind {
            EventKind::Approval(request) => self.ask((**request).clone()),
            EventKind::Ended(result) => {
                self.drop_questions(|request| request.run_id == event.run_id);
                self.ended(result);
            }
            // The run goes on, so someone has answered elsewhere.
            EventKind::Step { .. } | EventKind::Thinking(_) => {
                self.drop_questions(|request| request.run_id == event.run_id);
            }
            _ => {}
        }
    }

    fn follow_parent(&mut self, event: &Event) {
        self.turn = Some(event.run_id.clone());
        match &event.kind {
            EventKind::Ended(result) if result.status == Status::Killed => {
                // What the person was reading stays, though the model will not remember it.
                if let Some(text) = visible_so_far(&std::mem::take(&mut self.draft), self.secrets) {
                    self.show(Tone::Markdown, text);
                }
            }
            EventKind::Text(text) if self.draft.len() <= DRAFT_BYTES => self.draft.push_str(text),
            EventKind::Step { .. } => {
                let draft = std::mem::take(&mut self.draft);
                let text = match draft.len() {
                    0..=DRAFT_BYTES => visible_reply(&draft, self.secrets),
                    _ => visible_so_far(&draft, self.secrets),
                };
                if let Some(text) = text {
                    self.show(Tone::Markdown, &text);
                    self.aside = Some((event.run_id.to_string(), text));
                }
            }
            EventKind::Thinking(_) | EventKind::Retrying(_) | EventKind::Ended(_) => {
                self.draft.clear();
            }
            _ => {}
        }
    }

    /// Moves a run from the live tree to the record above it.
    fn ended(&mut self, result: &RunResult) {
        let origin = self.tree.origin(&result.run_id);
        let origin = origin.filter(|(turn, _)| self.turn.as_ref() != Some(*turn));
        let origin = origin.map(|(_, title)| format!("  (from: {})", cell(title, TITLE_WIDTH)));
        self.tree.forget(&result.run_id);
        let title = self.titles.remove(&result.session_key).unwrap_or_default();
        if result.session_key == *self.root {
            result.steps.iter().for_each(|step| self.show(Tone::Quiet, step_line(step)));
            if result.status == Status::Killed {
                self.show(Tone::Quiet, STOPPED);
            }
        } else {
            let mark = if result.status == Status::Success { '✓' } else { '✗' };
            let (status, time) = (result.status, format_duration(result.duration_ms));
            let origin = origin.unwrap_or_default();
            self.show(Tone::Quiet, format_args!("{mark} {title}  {status}  {time}{origin}"));
        }
        for warning in &result.warnings {
            if !self.notices.has_told(&result.run_id, warning) {
                self.show(Tone::Alert, format_args!("warning: {warning}"));
            }
        }
    }

    pub(super) fn ask(&mut self, request: ApprovalRequest) {
        if self.questions.iter().all(|asked| asked.id != request.id) {
            self.questions.push_back(request);
            if self.questions.len() == 1 {
                self.show_question();
            }
        }
    }

    /// What to do with a line that was entered. While a question is open, a slip must not become a paid turn.
    pub(super) fn order_for(&mut self, line: String) -> Option<Order> {
        let is_repeated = self.held_back.take().is_some_and(|held| held == line);
        let Some(request) = self.questions.front().cloned() else { return Some(Order::Line(line)) };
        let Some(answer) = read_answer(&request, &line) else {
            if is_repeated || line.starts_with('/') {
                return Some(Order::Line(line));
            }
            self.show(Tone::Alert, NO_ANSWER);
            self.show(Tone::Quiet, answer_keys(&request));
            self.held_back = Some(line);
            return None;
        };
        let approved = if answer == ApprovalAnswer::Always { &request.scopes[..] } else { &[] };
        self.drop_questions(|other| {
            other.id == request.id || other.is_answered_by(request.root(), approved)
        });
        Some(Order::Answer(request.id, answer))
    }

    fn drop_questions(&mut self, is_over: impl Fn(&ApprovalRequest) -> bool) {
        let moves_on = self.questions.front().is_some_and(&is_over);
        self.questions.retain(|request| !is_over(request));
        if moves_on {
            self.show_question();
        }
    }

    fn show_question(&mut self) {
        let Some(request) = self.questions.front() else { return };
        let sessions = request.lineage.iter().chain([&request.session_key]);
        let names = sessions.map(|key| match self.titles.get(key).filter(|_| key != self.root) {
            Some(title) => title.as_str(),
            None => key.as_str(),
        });
        let lineage = names.collect::<Vec<_>>().join(" › ");
        let mut texts =
            vec![(Tone::Alert, format!("{lineage} wants to call {} with", request.tool))];
        for line in call_lines(request) {
            let tone = match line.get(..3) {
                Some("  +") => Tone::Added,
                Some("  -") => Tone::Removed,
                _ => Tone::Plain,
            };
            texts.push((tone, line));
        }
        texts.push((Tone::Quiet, answer_keys(request)));
        self.lasting.extend(texts);
    }

    /// The draft, the tree, the open question and the line being typed, within `columns` and `rows`.
    pub(super) fn footer(&self, editor: &Editor, (columns, rows): (usize, usize)) -> Footer {
        // Text in the last column would leave it open which row the cursor is on.
        let width = columns.saturating_sub(1).max(2);
        let mut room = rows.saturating_sub(1).max(1);
        let line = |tone, text: &str| (tone, console::truncate_str(text, width, "…").into_owned());

        let (typed, cursor) = typed_rows(editor, width, room.div_ceil(2));
        let hints = candidates(editor.text());
        let hints = hints.iter().filter_map(|command| command.rsplit(' ').next());
        let hints = hints.collect::<Vec<_>>().join("  ");
        let question = self
            .questions
            .front()
            .map(|request| format!("Allow {}? {}", request.tool, answer_letters(request)));
        let mut notices: Vec<_> = question.iter().map(|text| line(Tone::Alert, text)).collect();
        notices.push(line(Tone::Quiet, &hints));
        notices.truncate(room - typed.len());
        room -= typed.len() + notices.len();

        let draft = visible_so_far(&self.draft, self.secrets);
        let draft = draft.map(|text| render(&text, width, Overflow::Broken));
        let (mut draft, mut tree) = (draft.unwrap_or_default(), self.tree.lines());
        let tree_room = room.saturating_sub(draft.len()).max(room / 2);
        if tree.len() > tree_room {
            let hidden = tree.len() + 1 - tree_room;
            tree.truncate(tree_room);
            if let Some(last) = tree.last_mut() {
                *last = format!("… {hidden} more lines; see /subagents list");
            }
        }
        draft.drain(..draft.len().saturating_sub(room - tree.len()));

        let mut rows: Vec<_> = draft.into_iter().map(|row| (Tone::Rendered, row)).collect();
        rows.extend(tree.iter().map(|text| line(Tone::Quiet, text)));
        rows.extend(notices);
        let cursor = (rows.len() + cursor.0, cursor.1);
        rows.extend(typed.into_iter().map(|row| (Tone::Own, row)));
        Footer { rows, cursor }
    }
}

/// At most `limit` rows of the line being typed, and the cursor's place in them.
fn typed_rows(editor: &Editor, width: usize, limit: usize) -> (Vec<String>, (usize, usize)) {
    let before = wrap(&format!("{PROMPT}{}", editor.before_cursor()), width);
    let (row, column) = (before.len() - 1, before.last().map_or(0, |row| row.width()));
    let first = (row + 1).saturating_sub(limit);
    let rows = wrap(&format!("{PROMPT}{}", editor.text()), width);
    (rows.into_iter().skip(first).take(limit).collect(), (row - first, column))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_footer_fits_any_terminal_and_holds_the_cursor() {
        let (root, secrets) = ("agent:main:main".into(), Secrets::default());
        let (mut view, mut editor) = (View::new(&root, &secrets), Editor::default());
        view.draft = "很长的回答 and more\n".repeat(40);
        editor.insert(&"输入 text ".repeat(30));
        for (columns, rows) in (3..40).flat_map(|columns| (1..12).map(move |rows| (columns, rows)))
        {
            let footer = view.footer(&editor, (columns, rows));
            assert!(footer.rows.len() <= rows && footer.cursor.0 == footer.rows.len() - 1);
            assert!(footer.rows.iter().all(|(_, row)| row.width() < columns));
            assert!(footer.cursor.1 < columns);
        }
    }
}
