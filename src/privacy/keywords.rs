//! Finds many short words at once, in any letter case. An automaton takes over twice as long,
//! because each of its steps waits for the one before.

use foldhash::HashMap;

/// Words are looked up by this many bytes, five bits of each. That folds letter case too.
const PREFIX: usize = 3;
const SLOTS: usize = 1 << (5 * PREFIX);

pub(crate) struct Keywords {
    /// Each word with its owner, by its slot.
    words: HashMap<usize, Vec<(String, usize)>>,
    /// For each slot, a bit for each byte that can come next in one of its words. Three bytes of
    /// some word are all over ordinary text, and four are not.
    next_bytes: Box<[u32; SLOTS]>,
}

fn roll(slot: usize, byte: u8) -> usize {
    slot << 5 | usize::from(byte & 31)
}

fn bit(byte: u8) -> u32 {
    1 << (byte & 31)
}

impl Keywords {
    /// Takes words that are not empty, each with a number for its owner.
    pub(crate) fn new<'a>(owned: impl Iterator<Item = (usize, &'a str)>) -> Self {
        let mut words: HashMap<usize, Vec<_>> = HashMap::default();
        let mut next_bytes = Box::new([0; SLOTS]);
        for (owner, word) in owned {
            let next = match word.as_bytes().get(PREFIX) {
                Some(&byte) => bit(byte),
                None => u32::MAX,
            };
            // A short word takes every slot that ends with it.
            let known = word.len().min(PREFIX);
            let end = word.bytes().take(known).fold(0, roll);
            for slot in (end..SLOTS).step_by(1 << (5 * known)) {
                words.entry(slot).or_default().push((word.to_owned(), owner));
                next_bytes[slot] |= next;
            }
        }
        Self { words, next_bytes }
    }

    /// Gives `found` the start and the owner of every occurrence, overlapping ones too.
    pub(crate) fn find(&self, text: &[u8], mut found: impl FnMut(usize, usize)) {
        let next_bytes = &*self.next_bytes;
        let mut rolled = 0;
        let mut look = |at: usize, byte: u8| {
            if next_bytes[rolled % SLOTS] & bit(byte) != 0 {
                self.confirm(text, at, rolled % SLOTS, &mut found);
            }
            rolled = roll(rolled, byte);
        };
        // In blocks, so that the loop is unrolled.
        let (blocks, rest) = text.as_chunks::<8>();
        for (number, block) in blocks.iter().enumerate() {
            for (at, &byte) in block.iter().enumerate() {
                look(8 * number + at, byte);
            }
        }
        for (at, &byte) in rest.iter().enumerate() {
            look(8 * blocks.len() + at, byte);
        }
        // A short word may end the text.
        look(text.len(), 0);
    }

    /// Tries the words of the slot that the first `read` bytes of `text` end in.
    #[cold]
    fn confirm(&self, text: &[u8], read: usize, slot: usize, found: &mut impl FnMut(usize, usize)) {
        for (word, owner) in &self.words[&slot] {
            let Some(start) = read.checked_sub(word.len().min(PREFIX)) else { continue };
            if text[start..]
                .get(..word.len())
                .is_some_and(|there| there.eq_ignore_ascii_case(word.as_bytes()))
            {
                found(start, *owner);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_finds() {
        let mut random = fastrand::Rng::with_seed(3);
        // `1` and `Q` share their five bits.
        let mut noise = |lengths| -> String {
            (0..random.usize(lengths))
                .filter_map(|_| random.choice(['a', 'A', 'Q', 'q', '1', '-', 'é']))
                .collect()
        };
        for _ in 0..300 {
            let (words, text) = ([(); 4].map(|()| noise(1..6)), noise(0..200));
            let mut found = Vec::new();
            Keywords::new(words.iter().map(String::as_str).enumerate())
                .find(text.as_bytes(), |start, owner| found.push((start, owner)));
            found.sort_unstable();
            let text = text.to_ascii_lowercase().into_bytes();
            let stands = |&(at, owner): &(usize, usize)| {
                text[at..].starts_with(words[owner].to_ascii_lowercase().as_bytes())
            };
            let places =
                (0..text.len()).flat_map(|at| (0..words.len()).map(move |owner| (at, owner)));
            assert_eq!(found, places.filter(stands).collect::<Vec<_>>(), "{words:?}");
        }
    }
}
