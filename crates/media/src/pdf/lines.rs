//! Putting glyphs together as words and lines, by where they stand. A PDF itself knows neither.

use super::font::Font;

/// Distances, as parts of the font's size.
const LINE_GAP: f32 = 0.6;
const PARAGRAPH_GAP: f32 = 1.9;

/// The transformation `[a b c d e f]` from one space of coordinates to another.
#[derive(Clone, Copy)]
pub(super) struct Matrix(pub(super) [f32; 6]);

impl Matrix {
    pub(super) fn translation(x: f32, y: f32) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y])
    }

    /// This transformation, followed by `outer`.
    pub(super) fn then(self, outer: Self) -> Self {
        let [a, b, c, d, e, f] = self.0;
        let [g, h, i, j, k, l] = outer.0;
        Self([
            a * g + b * i,
            a * h + b * j,
            c * g + d * i,
            c * h + d * j,
            e * g + f * i + k,
            e * h + f * j + l,
        ])
    }
}

impl Default for Matrix {
    fn default() -> Self {
        Self::translation(0.0, 0.0)
    }
}

/// The text of a page so far, in the order in which it is drawn.
#[derive(Default)]
pub(super) struct Lines {
    pub(super) text: String,
    /// Where on the page the last glyph ends, and its size.
    last: Option<(f32, f32, f32)>,
}

impl Lines {
    /// Adds the glyph `code`. `placement` leads from its space, in which the font's size is 1, to the page's.
    pub(super) fn add(&mut self, font: &Font<'_>, code: &[u8], placement: Matrix) {
        let [a, b, c, d, x, y] = placement.0;
        let size = c.hypot(d);
        if let Some((last_x, last_y, last_size)) = self.last {
            let unit = size.max(last_size) * a.hypot(b);
            let along = ((x - last_x) * a + (y - last_y) * b) / unit;
            let across = (((y - last_y) * a - (x - last_x) * b) / unit).abs();
            if across > LINE_GAP {
                self.end_line(across > PARAGRAPH_GAP);
            } else if !(-1.0..=font.word_gap()).contains(&along) {
                self.end_word();
            }
        }
        for character in font.text(code).chars() {
            match character {
                '\u{fb00}' => self.text += "ff",
                '\u{fb01}' => self.text += "fi",
                '\u{fb02}' => self.text += "fl",
                '\u{fb03}' => self.text += "ffi",
                '\u{fb04}' => self.text += "ffl",
                _ if character.is_whitespace() => self.end_word(),
                _ if character.is_control() => self.text.push(char::REPLACEMENT_CHARACTER),
                _ => self.text.push(character),
            }
        }
        let width = font.width(code);
        self.last = Some((x + width * a, y + width * b, size));
    }

    fn end_word(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with([' ', '\n']) {
            self.text.push(' ');
        }
    }

    fn end_line(&mut self, ends_paragraph: bool) {
        self.text.truncate(self.text.trim_end().len());
        if !self.text.is_empty() {
            self.text += if ends_paragraph { "\n\n" } else { "\n" };
        }
    }
}
