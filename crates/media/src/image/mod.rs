//! Making an image into one that every provider takes: an upright PNG or JPEG of moderate size.

mod formats;
mod orientation;
mod pixels;

use std::sync::Arc;

use subagent_protocol::Attachment;

use self::pixels::Pixels;
use crate::problem::Problem;

pub(crate) const MAX_PIXELS: usize = 64_000_000;
/// Providers scale down, or refuse, what has a much longer edge.
const MAX_EDGE: usize = 1568;
/// Every later request of the run sends the image again, so a larger one is compressed harder.
const PREFERRED_BYTES: usize = 1 << 20;
/// Anthropic's rule, which is near those of the others.
const PIXELS_PER_TOKEN: usize = 750;
const LEAST_TOKENS: usize = 85;

const PNG: &str = "image/png";
const JPEG: &str = "image/jpeg";

pub(crate) fn prepare(
    name: &str,
    media_type: &'static str,
    bytes: Arc<[u8]>,
) -> Result<Attachment, Problem> {
    let image = formats::decode(media_type, &bytes)?;
    let Pixels { width, height, .. } = image.pixels;
    let orientation = image.exif.as_deref().and_then(orientation::from_exif).unwrap_or_default();
    let is_too_large = width.max(height) > MAX_EDGE;
    let can_stay = matches!(media_type, PNG | JPEG)
        && bytes.len() <= PREFERRED_BYTES
        && orientation.is_upright()
        && !is_too_large
        && !image.is_animated;
    if can_stay {
        return Ok(attachment(name.to_owned(), media_type, bytes, &image.pixels));
    }

    let pixels = orientation.apply(image.pixels.into_rgb_within(MAX_EDGE));
    // The name tells the model and the person that this is not the whole file.
    let mut name = name.to_owned();
    if image.is_animated {
        name += " (first frame)";
    }
    if is_too_large {
        let (width, height) = orientation.size(width, height);
        name += &format!(" (scaled from {width}x{height} to {}x{})", pixels.width, pixels.height);
    }
    if media_type != JPEG {
        let png = formats::encode_png(&pixels)?;
        if png.len() <= PREFERRED_BYTES {
            return Ok(attachment(name, PNG, png.into(), &pixels));
        }
    }
    Ok(attachment(name, JPEG, formats::encode_jpeg(&pixels)?.into(), &pixels))
}

fn attachment(name: String, media_type: &str, bytes: Arc<[u8]>, pixels: &Pixels) -> Attachment {
    let mut attachment = Attachment::new(name, media_type, bytes);
    attachment.tokens = (pixels.width * pixels.height / PIXELS_PER_TOKEN).max(LEAST_TOKENS) as u64;
    attachment
}
