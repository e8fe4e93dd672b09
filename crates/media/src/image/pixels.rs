//! Decoded pixels, and scaling them down.

/// Rows of pixels from the top, with a byte for each channel: grey or RGB, and then perhaps alpha.
pub(super) struct Pixels {
    pub(super) width: usize,
    pub(super) height: usize,
    pub(super) channels: usize,
    pub(super) bytes: Vec<u8>,
}

impl Pixels {
    /// The image in RGB on white, with no edge over `max_edge`. Each new pixel is the mean of those that it covers.
    pub(super) fn into_rgb_within(self, max_edge: usize) -> Self {
        let longest = self.width.max(self.height).max(max_edge);
        let scaled = |edge: usize| ((edge * max_edge + longest / 2) / longest).max(1);
        let width = scaled(self.width);
        let height = scaled(self.height);
        let mut bytes = Vec::with_capacity(width * height * 3);
        for y in 0..height {
            let rows = y * self.height / height..(y + 1) * self.height / height;
            for x in 0..width {
                let columns = x * self.width / width..(x + 1) * self.width / width;
                let mut sum = [0; 3];
                for row in rows.clone() {
                    for column in columns.clone() {
                        let [red, green, blue] = self.rgb(column, row);
                        sum[0] += red;
                        sum[1] += green;
                        sum[2] += blue;
                    }
                }
                let count = rows.len() * columns.len();
                bytes.extend(sum.map(|channel| (channel / count) as u8));
            }
        }
        Self { width, height, channels: 3, bytes }
    }

    pub(super) fn at(&self, x: usize, y: usize) -> &[u8] {
        let start = (y * self.width + x) * self.channels;
        &self.bytes[start..start + self.channels]
    }

    fn rgb(&self, x: usize, y: usize) -> [usize; 3] {
        let (colour, alpha) = match *self.at(x, y) {
            [grey] => return [grey.into(); 3],
            [red, green, blue] => return [red.into(), green.into(), blue.into()],
            [grey, alpha] => ([grey; 3], usize::from(alpha)),
            [red, green, blue, alpha] => ([red, green, blue], usize::from(alpha)),
            _ => return [0; 3],
        };
        colour.map(|channel| usize::from(channel) * alpha / 255 + 255 - alpha)
    }
}
