//! The files in `samples`, but for `huge-fonts.pdf`, were written by Pillow, ReportLab, cairo and Ghostscript.
//! Each `.txt` is from `pdftotext -raw`.

use std::io::Cursor;

use lopdf::{Document, Object, Stream, dictionary};

use super::*;

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/samples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

async fn decoded(bytes: Vec<u8>) -> Attachment {
    Media.decode("file", bytes.into()).await.unwrap()
}

async fn problem(bytes: Vec<u8>) -> String {
    Media.decode("file", bytes.into()).await.unwrap_err().problem
}

/// The size of an image, and whether its first and last pixels are red.
fn looks(image: &Attachment) -> (usize, usize, [bool; 2]) {
    let file = Cursor::new(image.bytes.as_deref().unwrap());
    let (width, height, rgb) = if image.media_type == "image/png" {
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        let mut rgb = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut rgb).unwrap();
        (frame.width as usize, frame.height as usize, rgb)
    } else {
        let mut decoder = zune_jpeg::JpegDecoder::new(file);
        let rgb = decoder.decode().unwrap();
        let (width, height) = decoder.output_dimensions().unwrap();
        (width, height, rgb)
    };
    let is_red = |pixel: &[u8]| pixel[0] > 200 && pixel[2] < 60;
    (width, height, [is_red(&rgb[..3]), is_red(&rgb[rgb.len() - 3..])])
}

#[tokio::test]
async fn a_small_png_or_jpeg_is_sent_as_it_is() {
    for name in ["plain.png", "plain.jpg", "grey.jpg"] {
        assert_eq!(decoded(sample(name)).await.bytes.as_deref(), Some(&*sample(name)), "{name}");
    }
}

/// Each sample is red on its left half and blue on its right.
#[tokio::test]
async fn other_images_become_upright_pngs_and_jpegs_and_say_what_was_lost() {
    for (file, name, expected) in [
        ("plain.webp", "file", (64, 32, [true, false])),
        ("moving.gif", "file (first frame)", (64, 32, [true, false])),
        ("wide.png", "file (scaled from 3136x20 to 1568x10)", (1568, 10, [true, false])),
        ("turned-right.jpg", "file", (32, 64, [true, false])),
        ("turned-left.jpg", "file", (32, 64, [false, true])),
    ] {
        let image = decoded(sample(file)).await;
        assert_eq!((image.name.as_str(), looks(&image)), (name, expected), "{file}");
    }
}

#[tokio::test]
async fn a_small_file_with_a_huge_image_is_refused_by_its_header() {
    let mut file = Vec::new();
    drop(png::Encoder::new(&mut file, 100_000, 100_000).write_header().unwrap());
    assert!(problem(file).await.contains("100000x100000 pixels, over the limit"));
}

#[tokio::test]
async fn a_file_that_is_cut_short_or_of_another_kind_is_an_error() {
    for name in ["plain.png", "noisy.jpg", "plain.webp", "moving.gif", "cairo.pdf"] {
        let mut file = sample(name);
        file.truncate(file.len() / if name == "moving.gif" { 8 } else { 2 });
        let problem = problem(file).await;
        assert!(problem.contains("damaged"), "{name}: {problem}");
    }
    assert!(problem(b"BM\0\0".to_vec()).await.contains("not a PNG"));
    assert!(problem(vec![0; Attachment::MAX_BYTES + 1]).await.contains("32 MiB"));
    assert!(problem(sample("locked.pdf")).await.contains("password"));
}

#[tokio::test]
async fn a_parsers_panic_is_an_error() {
    let outcome = on_own_thread::<()>(|| panic!("a fault in a parser")).await;
    assert!(matches!(outcome, Err(Problem::Damaged(_))));
}

#[tokio::test]
async fn pdfs_read_as_pdftotext_reads_them() {
    let lines = |text: &str| {
        let lines = text.lines().filter(|line| !line.starts_with("[page "));
        let lines = lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        lines.filter(|line| !line.is_empty()).collect::<Vec<_>>()
    };
    for program in ["reportlab", "cairo", "ghostscript"] {
        let pdf = decoded(sample(&format!("{program}.pdf"))).await;
        let expected = String::from_utf8(sample(&format!("{program}.txt"))).unwrap();
        assert_eq!(lines(&pdf.text), lines(&expected.replace('\x0c', "\n")), "{program}");
        assert!(pdf.text.contains("[page 2 of 2]") && pdf.bytes.is_some());
    }
}

/// A PDF whose pages all have this content. Its form `Self` draws itself.
fn pdf_of(pages: usize, content: Vec<u8>) -> Vec<u8> {
    let mut document = Document::with_version("1.5");
    let mut content = Stream::new(dictionary! {}, content);
    content.compress().unwrap();
    let content = document.add_object(content);
    let form = Stream::new(dictionary! {"Subtype" => "Form"}, b"/Self Do /Self Do".to_vec());
    let form = document.add_object(form);
    let tree = document.new_object_id();
    let page = dictionary! {"Type" => "Page", "Parent" => tree, "Contents" => content};
    let kids = Vec::from_iter((0..pages).map(|_| Object::from(document.add_object(page.clone()))));
    let font = dictionary! {"Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica"};
    let resources = dictionary! {"Font" => dictionary! {"F" => font}, "XObject" => dictionary! {"Self" => form}};
    let node = dictionary! {"Type" => "Pages", "Kids" => kids, "Count" => pages as i64, "Resources" => resources};
    document.objects.insert(tree, node.into());
    let catalogue = document.add_object(dictionary! {"Type" => "Catalog", "Pages" => tree});
    document.trailer.set("Root", catalogue);
    let mut file = Vec::new();
    document.save_to(&mut file).unwrap();
    file
}

#[tokio::test]
async fn a_pdf_that_would_take_all_memory_or_time_is_refused() {
    assert!(problem(pdf_of(1, vec![b' '; 17 << 20])).await.contains("too much memory"));
    assert!(problem(pdf_of(1, b"/Self Do".to_vec())).await.contains("contains itself"));
    assert!(problem(pdf_of(2001, Vec::new())).await.contains("2001 pages"));
}

#[tokio::test]
async fn a_pdf_that_no_provider_takes_is_only_its_text() {
    let long = decoded(pdf_of(101, b"BT /F 9 Tf (Hi) Tj ET".to_vec())).await;
    assert!(long.bytes.is_none() && long.text.ends_with("[page 101 of 101]\nHi\n"));

    let scan = decoded(pdf_of(1, Vec::new())).await;
    assert!(scan.bytes.is_some() && scan.text.is_empty());
    assert!(problem(pdf_of(101, Vec::new())).await.contains("no text"));
}
