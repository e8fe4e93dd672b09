//! Following a page's drawing operations, as far as they place text (ISO 32000-1, 9.3 and 9.4).

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Instant;

use lopdf::content::{Content, Operation};
use lopdf::{Dictionary, Document, Object, ObjectId};

use super::font::{Font, array};
use super::lines::{Lines, Matrix};
use super::{MAX_STREAM_BYTES, MAX_TEXT_BYTES, TIME_LIMIT};
use crate::problem::Problem;

/// How deep forms may lie in each other, and a page in the page tree.
const MAX_DEPTH: usize = 16;
const MAX_SAVED_STATES: usize = 1024;
const MAX_KEPT_FONTS: usize = 64;

/// What `q` saves and `Q` restores.
#[derive(Clone, Default)]
struct State<'a> {
    to_page: Matrix,
    font: Option<Rc<Font<'a>>>,
    size: f32,
    character_spacing: f32,
    word_spacing: f32,
    /// How much wider than normal the text is, as a part of its width.
    stretch: f32,
    leading: f32,
}

/// The state while one stream of operations is read.
#[derive(Default)]
struct Pen<'a> {
    state: State<'a>,
    saved: Vec<State<'a>>,
    position: Matrix,
    line_start: Matrix,
    resources: Option<&'a Dictionary>,
    depth: usize,
}

impl Pen<'_> {
    fn start_line(&mut self, start: Matrix) {
        self.line_start = start;
        self.position = start;
    }

    fn move_line(&mut self, x: f32, y: f32) {
        self.start_line(Matrix::translation(x, y).then(self.line_start));
    }

    fn advance(&mut self, distance: f32) {
        let distance = distance * (1.0 + self.state.stretch);
        self.position = Matrix::translation(distance, 0.0).then(self.position);
    }
}

pub(super) struct Reader<'a> {
    document: &'a Document,
    deadline: Instant,
    /// The fonts that have been read, by the address of their dictionaries.
    fonts: HashMap<*const Dictionary, Rc<Font<'a>>>,
    lines: Lines,
}

impl<'a> Reader<'a> {
    pub(super) fn new(document: &'a Document) -> Self {
        let deadline = Instant::now() + TIME_LIMIT;
        Self { document, deadline, fonts: HashMap::new(), lines: Lines::default() }
    }

    pub(super) fn page(&mut self, id: ObjectId) -> Result<String, Problem> {
        let content = self.document.get_page_content_with_limit(id, MAX_STREAM_BYTES)?;
        let resources = self.page_resources(self.document.get_dictionary(id)?);
        self.read(&content, Pen { resources, ..Pen::default() })?;
        Ok(std::mem::take(&mut self.lines).text.trim_end().to_owned())
    }

    fn page_resources(&self, page: &'a Dictionary) -> Option<&'a Dictionary> {
        let lineage = std::iter::successors(Some(page), |node| self.dictionary(node, b"Parent"));
        lineage.take(MAX_DEPTH).find_map(|node| self.dictionary(node, b"Resources"))
    }

    fn dictionary(&self, owner: &'a Dictionary, key: &[u8]) -> Option<&'a Dictionary> {
        owner.get_deref(key, self.document).and_then(Object::as_dict).ok()
    }

    fn resource(&self, pen: &Pen<'a>, kind: &[u8], name: &[u8]) -> Option<&'a Object> {
        self.dictionary(pen.resources?, kind)?.get_deref(name, self.document).ok()
    }

    fn read(&mut self, content: &[u8], mut pen: Pen<'a>) -> Result<(), Problem> {
        for operation in Content::decode_iter(content) {
            if Instant::now() > self.deadline {
                return Err(Problem::TooSlow);
            }
            self.perform(&operation?, &mut pen)?;
        }
        Ok(())
    }

    fn perform(&mut self, operation: &Operation, pen: &mut Pen<'a>) -> Result<(), Problem> {
        let operands = operation.operands.as_slice();
        let number = |index: usize| number_at(operands, index);
        match (operation.operator.as_str(), operands) {
            ("q", _) if pen.saved.len() < MAX_SAVED_STATES => pen.saved.push(pen.state.clone()),
            ("Q", _) => {
                if let Some(state) = pen.saved.pop() {
                    pen.state = state;
                }
            }
            ("cm", _) => pen.state.to_page = matrix(operands).then(pen.state.to_page),
            ("BT", _) => pen.start_line(Matrix::default()),
            ("Tm", _) => pen.start_line(matrix(operands)),
            ("Td", _) => pen.move_line(number(0), number(1)),
            ("TD", _) => {
                pen.state.leading = -number(1);
                pen.move_line(number(0), number(1));
            }
            ("T*", _) => pen.move_line(0.0, -pen.state.leading),
            ("TL", _) => pen.state.leading = number(0),
            ("Tc", _) => pen.state.character_spacing = number(0),
            ("Tw", _) => pen.state.word_spacing = number(0),
            ("Tz", _) => pen.state.stretch = number(0) / 100.0 - 1.0,
            ("Tf", [Object::Name(name), _]) => {
                pen.state.font = self.font(pen, name)?;
                pen.state.size = number(1);
            }
            ("Tj", parts) => self.show(parts, pen)?,
            ("TJ", [Object::Array(parts)]) => self.show(parts, pen)?,
            ("'", parts) => {
                pen.move_line(0.0, -pen.state.leading);
                self.show(parts, pen)?;
            }
            ("\"", [_, _, parts @ ..]) => {
                pen.state.word_spacing = number(0);
                pen.state.character_spacing = number(1);
                pen.move_line(0.0, -pen.state.leading);
                self.show(parts, pen)?;
            }
            ("Do", [Object::Name(name)]) => self.draw_form(name, pen)?,
            _ => {}
        }
        Ok(())
    }

    fn font(&mut self, pen: &Pen<'a>, name: &[u8]) -> Result<Option<Rc<Font<'a>>>, Problem> {
        let Some(Object::Dictionary(dictionary)) = self.resource(pen, b"Font", name) else {
            return Ok(None);
        };
        let address = std::ptr::from_ref(dictionary);
        if !self.fonts.contains_key(&address) {
            if self.fonts.len() == MAX_KEPT_FONTS {
                self.fonts.clear();
            }
            self.fonts.insert(address, Rc::new(Font::new(self.document, dictionary)?));
        }
        Ok(self.fonts.get(&address).cloned())
    }

    /// Shows strings. A number between them moves the pen back by thousandths of the font's size.
    fn show(&mut self, parts: &[Object], pen: &mut Pen<'a>) -> Result<(), Problem> {
        let Some(font) = pen.state.font.clone() else {
            self.lines.text.push(char::REPLACEMENT_CHARACTER);
            return Ok(());
        };
        let State { size, stretch, character_spacing, word_spacing, to_page, .. } = pen.state;
        let scale = Matrix([size * (1.0 + stretch), 0.0, 0.0, size, 0.0, 0.0]);
        for part in parts {
            let Object::String(bytes, _) = part else {
                pen.advance(-part.as_float().unwrap_or(0.0) / 1000.0 * size);
                continue;
            };
            for code in bytes.chunks(font.code_bytes) {
                self.lines.add(&font, code, scale.then(pen.position).then(to_page));
                if self.lines.text.len() > MAX_TEXT_BYTES {
                    return Err(Problem::TooMuchMemory);
                }
                let after_space = if code == b" " { word_spacing } else { 0.0 };
                pen.advance(font.width(code) * size + character_spacing + after_space);
            }
        }
        Ok(())
    }

    fn draw_form(&mut self, name: &[u8], pen: &Pen<'a>) -> Result<(), Problem> {
        let Some(Object::Stream(form)) = self.resource(pen, b"XObject", name) else {
            return Ok(());
        };
        if form.dict.get(b"Subtype").and_then(Object::as_name).ok() != Some(b"Form") {
            return Ok(());
        }
        if pen.depth == MAX_DEPTH {
            return Err(Problem::damaged("a drawing in it contains itself"));
        }
        let mut state = pen.state.clone();
        state.to_page = matrix(array(self.document, &form.dict, b"Matrix")).then(state.to_page);
        let resources = self.dictionary(&form.dict, b"Resources").or(pen.resources);
        let content = form.get_plain_content_with_limit(MAX_STREAM_BYTES)?;
        self.read(&content, Pen { state, resources, depth: pen.depth + 1, ..Pen::default() })
    }
}

fn number_at(operands: &[Object], index: usize) -> f32 {
    operands.get(index).and_then(|operand| operand.as_float().ok()).unwrap_or(0.0)
}

fn matrix(operands: &[Object]) -> Matrix {
    if operands.len() != 6 {
        return Matrix::default();
    }
    Matrix(std::array::from_fn(|index| number_at(operands, index)))
}
