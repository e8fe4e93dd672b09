//! Reading and writing the file formats. The size in a header is checked before any memory is taken for pixels.

use std::io::Cursor;
use std::num::NonZeroU64;

use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::pixels::Pixels;
use super::{JPEG, MAX_PIXELS, PNG};
use crate::problem::Problem;

const MAX_PIXEL_BYTES: usize = 4 * MAX_PIXELS;
const JPEG_QUALITY: u8 = 85;

/// The first frame of a file, and what else matters about the file.
pub(super) struct Image {
    pub(super) pixels: Pixels,
    pub(super) exif: Option<Vec<u8>>,
    pub(super) is_animated: bool,
}

pub(super) fn decode(media_type: &str, bytes: &[u8]) -> Result<Image, Problem> {
    match media_type {
        PNG => decode_png(bytes),
        JPEG => decode_jpeg(bytes),
        "image/gif" => decode_gif(bytes),
        "image/webp" => decode_webp(bytes),
        _ => Err(Problem::UnknownKind),
    }
}

/// Black pixels to decode into, if the size is within the limit.
fn blank(width: usize, height: usize, channels: usize) -> Result<Pixels, Problem> {
    check_size(width, height)?;
    Ok(Pixels { width, height, channels, bytes: vec![0; width * height * channels] })
}

fn check_size(width: usize, height: usize) -> Result<(), Problem> {
    match width.saturating_mul(height) {
        0 => Err(Problem::damaged("it has no pixels")),
        1..=MAX_PIXELS => Ok(()),
        _ => Err(Problem::TooManyPixels { width, height }),
    }
}

fn decode_png(bytes: &[u8]) -> Result<Image, Problem> {
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let header = decoder.read_header_info().map_err(Problem::damaged)?;
    let (width, height) = (header.width as usize, header.height as usize);
    check_size(width, height)?;
    let mut reader = decoder.read_info().map_err(Problem::damaged)?;
    let mut pixels = blank(width, height, reader.output_color_type().0.samples())?;
    reader.next_frame(&mut pixels.bytes).map_err(Problem::damaged)?;
    let info = reader.info();
    let exif = info.exif_metadata.as_deref().map(<[u8]>::to_vec);
    Ok(Image { pixels, exif, is_animated: info.is_animated() })
}

fn decode_jpeg(bytes: &[u8]) -> Result<Image, Problem> {
    let options = DecoderOptions::default()
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        // Otherwise the missing part of a file that was cut short is filled in with grey.
        .set_strict_mode(true)
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    let mut decoder = zune_jpeg::JpegDecoder::new_with_options(Cursor::new(bytes), options);
    decoder.decode_headers().map_err(Problem::damaged)?;
    let (width, height) = decoder.output_dimensions().unwrap_or_default();
    let channels = decoder.output_colorspace().map_or(3, |space| space.num_components());
    let mut pixels = blank(width, height, channels)?;
    decoder.decode_into(&mut pixels.bytes).map_err(Problem::damaged)?;
    Ok(Image { pixels, exif: decoder.exif().cloned(), is_animated: false })
}

fn decode_gif(bytes: &[u8]) -> Result<Image, Problem> {
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    if let Some(limit) = NonZeroU64::new(MAX_PIXEL_BYTES as u64) {
        options.set_memory_limit(gif::MemoryLimit::Bytes(limit));
    }
    let mut decoder = options.read_info(bytes).map_err(Problem::damaged)?;
    let frame = decoder.next_frame_info().map_err(Problem::damaged)?;
    let frame = frame.ok_or_else(|| Problem::damaged("it has no frame"))?;
    let mut pixels = blank(frame.width.into(), frame.height.into(), 4)?;
    decoder.read_into_buffer(&mut pixels.bytes).map_err(Problem::damaged)?;
    let is_animated = matches!(decoder.next_frame_info(), Ok(Some(_)));
    Ok(Image { pixels, exif: None, is_animated })
}

fn decode_webp(bytes: &[u8]) -> Result<Image, Problem> {
    let mut decoder = image_webp::WebPDecoder::new(Cursor::new(bytes)).map_err(Problem::damaged)?;
    decoder.set_memory_limit(MAX_PIXEL_BYTES);
    let (width, height) = decoder.dimensions();
    let channels = if decoder.has_alpha() { 4 } else { 3 };
    let mut pixels = blank(width as usize, height as usize, channels)?;
    decoder.read_image(&mut pixels.bytes).map_err(Problem::damaged)?;
    let exif = decoder.exif_metadata().map_err(Problem::damaged)?;
    Ok(Image { pixels, exif, is_animated: decoder.num_frames() > 1 })
}

/// Encodes RGB pixels.
pub(super) fn encode_png(pixels: &Pixels) -> Result<Vec<u8>, Problem> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, pixels.width as u32, pixels.height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header().map_err(Problem::damaged)?;
    writer.write_image_data(&pixels.bytes).map_err(Problem::damaged)?;
    writer.finish().map_err(Problem::damaged)?;
    Ok(file)
}

/// Encodes RGB pixels that have been scaled down, so that each edge fits in the format's 16 bits.
pub(super) fn encode_jpeg(pixels: &Pixels) -> Result<Vec<u8>, Problem> {
    let mut file = Vec::new();
    let (width, height) = (pixels.width as u16, pixels.height as u16);
    jpeg_encoder::Encoder::new(&mut file, JPEG_QUALITY)
        .encode(&pixels.bytes, width, height, jpeg_encoder::ColorType::Rgb)
        .map_err(Problem::damaged)?;
    Ok(file)
}
