//! Buffers outgoing lines, so that one write sends many responses.

use std::io;

use tokio::io::AsyncWriteExt;

use super::streams::Writer;
use crate::mcp::escape::to_single_line;

/// The buffer counts as full at this size, which bounds the memory for a client that does not read.
const MAX_BUFFERED_BYTES: usize = 256 * 1024;

pub(super) struct LineWriter {
    output: Writer,
    buffer: Vec<u8>,
    /// The length of the prefix of `buffer` that is already written.
    written_bytes: usize,
}

impl LineWriter {
    pub fn new(output: Writer) -> Self {
        Self { output, buffer: Vec::new(), written_bytes: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.buffer.len() >= MAX_BUFFERED_BYTES
    }

    /// Appends `json` and a line break to the buffer.
    pub fn push_line(&mut self, json: Vec<u8>) {
        let line = to_single_line(json);
        if self.buffer.capacity() < line.len() && self.buffer.is_empty() {
            self.buffer = line;
        } else {
            self.buffer.extend_from_slice(&line);
        }
        self.buffer.push(b'\n');
    }

    /// Writes as much of the buffer as the output accepts in one call. Cancel-safe.
    pub async fn write_buffer(&mut self) -> io::Result<()> {
        self.written_bytes += self.output.write(&self.buffer[self.written_bytes..]).await?;
        if self.written_bytes == self.buffer.len() {
            self.buffer.clear();
            // Not `shrink_to`: glibc reuses a large allocation only if it is freed whole.
            if self.buffer.capacity() > MAX_BUFFERED_BYTES * 2 {
                self.buffer = Vec::new();
            }
            self.written_bytes = 0;
        }
        Ok(())
    }

    /// Flushes the underlying output, but not the buffer.
    pub async fn flush_output(&mut self) -> io::Result<()> {
        self.output.flush().await
    }
}
