//! Turning a photo upright. A camera stores the sensor's rows, and says in EXIF which way is up.

use super::pixels::Pixels;

const ORIENTATION_TAG: u32 = 0x0112;
const ENTRY_BYTES: usize = 12;

/// How to find the stored pixel for an upright one: swap its coordinates, then count each from the other side.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Orientation {
    swaps_axes: bool,
    mirrors_x: bool,
    mirrors_y: bool,
}

pub(super) fn from_exif(exif: &[u8]) -> Option<Orientation> {
    let tiff = exif.strip_prefix(b"Exif\0\0").unwrap_or(exif);
    let number = |start: usize, length: usize| {
        let mut bytes = tiff.get(start..)?.get(..length)?.to_vec();
        if tiff.starts_with(b"II") {
            bytes.reverse();
        }
        Some(bytes.iter().fold(0, |value, byte| value << 8 | u32::from(*byte)))
    };
    let directory = number(4, 4)? as usize;
    for index in 0..number(directory, 2)? as usize {
        let entry = directory + 2 + index * ENTRY_BYTES;
        if number(entry, 2)? == ORIENTATION_TAG {
            let value = number(entry + 8, 2)?;
            return Some(Orientation {
                swaps_axes: matches!(value, 5..=8),
                mirrors_x: matches!(value, 2 | 3 | 7 | 8),
                mirrors_y: matches!(value, 3 | 4 | 6 | 7),
            });
        }
    }
    None
}

impl Orientation {
    pub(super) fn is_upright(self) -> bool {
        self == Self::default()
    }

    /// The upright width and height of an image that is stored with these.
    pub(super) fn size(self, width: usize, height: usize) -> (usize, usize) {
        if self.swaps_axes { (height, width) } else { (width, height) }
    }

    pub(super) fn apply(self, stored: Pixels) -> Pixels {
        if self.is_upright() {
            return stored;
        }
        let (width, height) = self.size(stored.width, stored.height);
        let mut bytes = Vec::with_capacity(stored.bytes.len());
        for y in 0..height {
            for x in 0..width {
                let (x, y) = if self.swaps_axes { (y, x) } else { (x, y) };
                let x = if self.mirrors_x { stored.width - 1 - x } else { x };
                let y = if self.mirrors_y { stored.height - 1 - y } else { y };
                bytes.extend(stored.at(x, y));
            }
        }
        Pixels { width, height, channels: stored.channels, bytes }
    }
}
