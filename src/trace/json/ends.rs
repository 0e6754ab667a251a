//! Finds where a JSON string, object or list ends, by looking at 64 bytes at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x64};

/// Bit `n` is set if the block has `byte` at `n`.
#[inline(always)]
fn find<S: Simd>(block: u8x64<S>, byte: u8) -> u64 {
    block.simd_eq(byte).to_bitmask()
}

/// The first offset that `look` gives for a block, counted from the start of `bytes`.
/// The last block is padded.
#[inline(always)]
fn search<S: Simd, L: Look>(simd: S, bytes: &[u8], mut look: L) -> Option<usize> {
    let (blocks, rest) = bytes.as_chunks();
    for (index, block) in blocks.iter().enumerate() {
        if let Some(offset) = look.at(u8x64::load_array_ref(simd, block)) {
            return Some(64 * index + offset as usize);
        }
    }
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    Some(64 * blocks.len() + look.at(u8x64::load_array(simd, last))? as usize)
}

/// A trait and not a closure, so that it is compiled for each instruction set.
trait Look {
    fn at<S: Simd>(&mut self, block: u8x64<S>) -> Option<u32>;
}

#[derive(Default)]
struct Quotes {
    /// 1 if the block before ended in a backslash that escapes this one's first byte.
    escapes_first: u64,
}

impl Quotes {
    /// The quotes that open or close a string. The arithmetic is simdjson's: subtracting a run of
    /// backslashes from alternating bits leaves a mark after each run of odd length.
    #[inline(always)]
    fn delimiters<S: Simd>(&mut self, block: u8x64<S>) -> u64 {
        const ODD: u64 = 0xaaaa_aaaa_aaaa_aaaa;
        let slashes = find(block, b'\\');
        let free = slashes & !self.escapes_first;
        let marks = (free << 1 | ODD).wrapping_sub(free) ^ ODD;
        let escaped = marks ^ (slashes | self.escapes_first);
        self.escapes_first = (marks & slashes) >> 63;
        find(block, b'"') & !escaped
    }
}

impl Look for Quotes {
    #[inline(always)]
    fn at<S: Simd>(&mut self, block: u8x64<S>) -> Option<u32> {
        let delimiters = self.delimiters(block);
        (delimiters != 0).then_some(delimiters.trailing_zeros())
    }
}

#[derive(Default)]
struct Brackets {
    quotes: Quotes,
    /// All ones if the block starts inside a string.
    in_string: u64,
    /// Brackets opened since the first.
    depth: usize,
}

impl Look for Brackets {
    #[inline(always)]
    fn at<S: Simd>(&mut self, block: u8x64<S>) -> Option<u32> {
        let delimiters = self.quotes.delimiters(block);
        if delimiters | !self.in_string == 0 {
            return None;
        }
        // A bit is set where an odd number of delimiters stands up to it.
        let quoted =
            [1, 2, 4, 8, 16, 32].iter().fold(delimiters, |bits, shift| bits ^ bits << shift)
                ^ self.in_string;
        self.in_string = (quoted >> 63).wrapping_neg();
        // `[` and `]` differ from `{` and `}` in one bit.
        let folded = block | 0x20;
        let opening = find(folded, b'{') & !quoted;
        let closing = find(folded, b'}') & !quoted;
        let mut unseen = if closing.count_ones() as usize > self.depth { closing } else { 0 };
        while unseen != 0 {
            let before = (1 << unseen.trailing_zeros()) - 1;
            if (closing & before).count_ones() as usize
                == self.depth + (opening & before).count_ones() as usize
            {
                return Some(unseen.trailing_zeros());
            }
            unseen &= unseen - 1;
        }
        self.depth = self.depth + opening.count_ones() as usize - closing.count_ones() as usize;
        None
    }
}

/// 16 or more if it is not there. Every processor can do this, so it needs no call.
#[inline(always)]
fn offset_in(bytes: &[u8; 16], byte: u8) -> usize {
    let mask = dispatch!(Level::baseline(), simd => {
        u8x16::load_array_ref(simd, bytes).simd_eq(byte).to_bitmask()
    });
    mask.trailing_zeros() as usize
}

/// Like `memchr`, for a byte that is seldom more than a line away.
#[inline(always)]
pub(crate) fn backslash(bytes: &[u8]) -> Option<usize> {
    let (blocks, rest) = bytes.as_chunks();
    let found = blocks
        .iter()
        .map(|block| offset_in(block, b'\\'))
        .enumerate()
        .find(|(_, offset)| *offset < 16);
    let in_rest = || Some((blocks.len(), rest.iter().position(|&byte| byte == b'\\')?));
    found.or_else(in_rest).map(|(block, offset)| 16 * block + offset)
}

/// The offset of the quote that closes the string whose contents `bytes` starts with.
#[inline(always)]
pub(crate) fn of_string(level: Level, bytes: &[u8]) -> Option<usize> {
    // Most strings are keys and short words, for which a call would cost more than the search.
    if let Some(start) = bytes.first_chunk() {
        let offset = offset_in(start, b'"');
        if offset < 16 && start[offset.saturating_sub(1)] != b'\\' {
            return Some(offset);
        }
    }
    of_long_string(level, bytes)
}

#[inline(never)]
fn of_long_string(level: Level, bytes: &[u8]) -> Option<usize> {
    dispatch!(level, simd => search(simd, bytes, Quotes::default()))
}

/// For a `window` that starts with a key, if its colon follows at once: the key's length and, if
/// the value is a string that fits too, the offset after it, or else 0. One look serves both.
#[inline(always)]
pub(crate) fn of_field(window: &[u8; 64]) -> Option<(usize, usize)> {
    let quotes =
        dispatch!(Level::baseline(), simd => find(u8x64::load_array_ref(simd, window), b'"'));
    let key = quotes.trailing_zeros() as usize;
    if key >= 62 || may_be_escaped(window, key) || window[key + 1] != b':' {
        return None;
    }
    let value = without_lowest(without_lowest(quotes)).trailing_zeros() as usize;
    if window[key + 2] != b'"' || value >= 64 {
        return Some((key, 0));
    }
    if may_be_escaped(window, value) {
        // Without the hint, finding the next field would wait for this test.
        std::hint::cold_path();
        return Some((key, 0));
    }
    Some((key, value + 1))
}

#[inline(always)]
fn without_lowest(bits: u64) -> u64 {
    bits & bits.wrapping_sub(1)
}

#[inline(always)]
fn may_be_escaped(window: &[u8; 64], quote: usize) -> bool {
    window[quote.saturating_sub(1)] == b'\\'
}

/// The offset of the bracket that closes the object or list whose contents `bytes` starts with.
#[inline(never)]
pub(crate) fn of_brackets(level: Level, bytes: &[u8]) -> Option<usize> {
    dispatch!(level, simd => search(simd, bytes, Brackets::default()))
}
