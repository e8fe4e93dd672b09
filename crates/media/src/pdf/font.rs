//! What the bytes of a string mean in one font: which characters, and how wide.

use std::cell::Cell;
use std::collections::HashMap;

use lopdf::{Dictionary, Document, Encoding, Object};

use crate::problem::Problem;

const MAX_ENCODING_BYTES: usize = 2 << 20;
const MAX_WIDTHS: usize = 1 << 16;

pub(super) struct Font<'a> {
    /// `None` if the font does not say which characters its glyphs are.
    encoding: Option<Encoding<'a>>,
    /// How many bytes a glyph's code has.
    pub(super) code_bytes: usize,
    /// The widths by code, as parts of the font's size.
    widths: HashMap<u32, f32>,
    /// A standard font gives no widths. Zero then makes any move of the pen count as a gap between words.
    default_width: f32,
    has_drawn_a_space: Cell<bool>,
}

impl<'a> Font<'a> {
    pub(super) fn new(document: &'a Document, font: &'a Dictionary) -> Result<Self, Problem> {
        let encoding = match font.get_font_encoding_with_limit(document, MAX_ENCODING_BYTES) {
            Ok(encoding) => Some(encoding),
            Err(error @ lopdf::Error::Decompress(_)) => return Err(error.into()),
            Err(_) => None,
        };
        let mut this = Self {
            encoding,
            code_bytes: 1,
            widths: HashMap::new(),
            default_width: 0.0,
            has_drawn_a_space: Cell::new(false),
        };
        let descendant = array(document, font, b"DescendantFonts").first();
        match descendant.and_then(|object| resolve(document, object).as_dict().ok()) {
            Some(descendant) => this.read_composite(document, descendant),
            None => this.read_simple(document, font),
        }
        Ok(this)
    }

    fn read_simple(&mut self, document: &Document, font: &Dictionary) {
        let matrix = array(document, font, b"FontMatrix");
        let unit = matrix.first().and_then(|scale| number(document, scale)).unwrap_or(0.001);
        let first = font.get(b"FirstChar").ok().and_then(|first| number(document, first));
        let codes = first.unwrap_or(0.0) as u32..=u8::MAX.into();
        for (code, width) in codes.zip(array(document, font, b"Widths")) {
            self.widths.insert(code, number(document, width).unwrap_or(0.0) * unit);
        }
    }

    fn read_composite(&mut self, document: &Document, font: &Dictionary) {
        self.code_bytes = 2;
        // The parser falls back on a one-byte encoding, which would give letters that are not there.
        if matches!(self.encoding, Some(Encoding::OneByteEncoding(_))) {
            self.encoding = None;
        }
        let width = |object: &Object| number(document, object).unwrap_or(0.0) / 1000.0;
        let code = |object: &Object| number(document, object).unwrap_or(0.0) as u32;
        self.default_width = font.get(b"DW").map_or(1.0, width);
        // Each entry is `first [width width …]` or `first last width`.
        let mut entries = array(document, font, b"W").iter();
        let mut room = MAX_WIDTHS;
        while let (Some(first), Some(second)) = (entries.next(), entries.next()) {
            let widths: Vec<_> = match resolve(document, second) {
                Object::Array(widths) => {
                    (code(first)..=u32::MAX).zip(widths.iter().map(width)).take(room).collect()
                }
                last => {
                    let same = entries.next().map_or(0.0, width);
                    (code(first)..=code(last)).map(|code| (code, same)).take(room).collect()
                }
            };
            room -= widths.len();
            self.widths.extend(widths);
        }
    }

    pub(super) fn width(&self, code: &[u8]) -> f32 {
        let code = code.iter().fold(0, |value, byte| value << 8 | u32::from(*byte));
        self.widths.get(&code).copied().unwrap_or(self.default_width)
    }

    /// The widest gap within a word, as a part of the font's size. Where spaces are drawn, a small gap is only kerning.
    pub(super) fn word_gap(&self) -> f32 {
        if self.has_drawn_a_space.get() { 0.22 } else { 0.15 }
    }

    /// The characters of one glyph, or the replacement character if they are not known.
    pub(super) fn text(&self, code: &[u8]) -> String {
        let text = self.encoding.as_ref().and_then(|encoding| encoding.bytes_to_string(code).ok());
        if text.as_deref() == Some(" ") {
            self.has_drawn_a_space.set(true);
        }
        text.filter(|text| !text.is_empty()).unwrap_or_else(|| char::REPLACEMENT_CHARACTER.into())
    }
}

fn resolve<'a>(document: &'a Document, object: &'a Object) -> &'a Object {
    document.dereference(object).map_or(object, |(_, object)| object)
}

fn number(document: &Document, object: &Object) -> Option<f32> {
    resolve(document, object).as_float().ok()
}

pub(super) fn array<'a>(document: &'a Document, owner: &'a Dictionary, key: &[u8]) -> &'a [Object] {
    owner.get_deref(key, document).and_then(Object::as_array).map_or(&[], Vec::as_slice)
}
