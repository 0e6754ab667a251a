//! A long regex, written as a list of phrases with an example each.

use std::sync::OnceLock;

use regex::Regex;

/// Matches where any one of its phrases does. It is compiled on first use.
pub(crate) struct Phrases {
    /// A regex in which `PHRASE` stands for any phrase. It sets the flags and the anchors.
    frame: &'static str,
    /// Each phrase's regex, and a text that it matches.
    list: &'static [(&'static str, &'static str)],
    regex: OnceLock<Regex>,
}

impl Phrases {
    pub(crate) const fn new(
        frame: &'static str,
        list: &'static [(&'static str, &'static str)],
    ) -> Self {
        Self { frame, list, regex: OnceLock::new() }
    }

    pub(crate) fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| {
            let phrases: Vec<&str> = self.list.iter().map(|(phrase, _)| *phrase).collect();
            self.framed(&phrases.join("|"))
        })
    }

    pub(crate) fn is_match(&self, text: &str) -> bool {
        self.regex().is_match(text)
    }

    /// What the one group of the first phrase that fits has captured.
    pub(crate) fn group<'t>(&self, text: &'t str) -> Option<&'t str> {
        // Testing is much faster than capturing, and most texts do not match.
        if !self.is_match(text) {
            return None;
        }
        let group = self.regex().captures(text)?.iter().skip(1).flatten().next()?;
        Some(group.as_str())
    }

    fn framed(&self, phrase: &str) -> Regex {
        Regex::new(&self.frame.replace("PHRASE", &format!("(?:{phrase})"))).expect("a valid regex")
    }

    #[cfg(test)]
    pub(crate) fn examples(&self) -> impl Iterator<Item = &'static str> {
        self.list.iter().map(|(_, example)| *example)
    }

    /// Panics unless each phrase, by itself, matches its example.
    #[cfg(test)]
    pub(crate) fn check_examples(&self) {
        for (phrase, example) in self.list {
            assert!(self.framed(phrase).is_match(example), "`{phrase}` misses `{example}`");
        }
    }
}
