//! Server-sent events, from bytes split anywhere.

use crate::failure::Failure;

/// The most that one reply, and so one event or line, may hold.
pub(crate) const MAX_REPLY_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(crate) struct EventSplitter {
    partial_line: Vec<u8>,
    data: Vec<u8>,
    after_carriage_return: bool,
}

impl EventSplitter {
    /// Passes the data of each event that `bytes` completes to `on_data`.
    pub(crate) fn feed(
        &mut self,
        mut bytes: &[u8],
        on_data: &mut impl FnMut(&str) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        while let Some(&first) = bytes.first() {
            if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
            let (line, rest) = bytes.split_at(end);
            if self.data.len() + self.partial_line.len() + line.len() > MAX_REPLY_BYTES {
                return Err(Failure::too_large());
            }
            let Some((&line_end, rest)) = rest.split_first() else {
                self.partial_line.extend_from_slice(line);
                break;
            };
            if self.partial_line.is_empty() {
                self.take_line(line, on_data)?;
            } else {
                let mut whole = std::mem::take(&mut self.partial_line);
                whole.extend_from_slice(line);
                self.take_line(&whole, on_data)?;
            }
            self.after_carriage_return = line_end == b'\r';
            bytes = rest;
        }
        Ok(())
    }

    fn take_line(
        &mut self,
        line: &[u8],
        on_data: &mut impl FnMut(&str) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if let Some(data) = line.strip_prefix(b"data:") {
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        } else if line.is_empty() {
            let data = self.data.trim_ascii();
            if !data.is_empty() {
                on_data(&String::from_utf8_lossy(data))?;
            }
            self.data.clear();
        }
        Ok(())
    }
}
