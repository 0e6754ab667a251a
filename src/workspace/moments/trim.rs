//! Cuts a history down to what the next step needs. Two thirds of a real one are old results.

use std::collections::HashSet;

use crate::base::history::{Message, rewrite_strings};
use crate::base::text::clip;

/// About 17,000 tokens.
const MAX_BYTES: usize = 48_000;
const RECENT_RESULTS: usize = 5;
const CLEARED: &str = "[Old tool result content cleared]";

// Bytes kept of each kind of part.
const MESSAGE: usize = 12_000;
const FILE: usize = 12_000;
const RESULT: usize = 4_000;
const INPUT: usize = 4_000;
const OLD_PART: usize = 200;
const OLD_MESSAGE: usize = 1_500;

/// Keeps the last few results, people's answers, loaded skills, and the last read of each file
/// that the `upcoming` steps edit.
pub(super) fn clear_old_results(history: &mut [Message], upcoming: &[Message]) {
    let coming = upcoming.iter().flat_map(|message| &message.tool_calls);
    let mut in_hand: HashSet<&str> =
        coming.filter(|call| call.name != "Read").filter_map(|call| call.file()).collect();
    let calls = history.iter_mut().flat_map(|message| &mut message.tool_calls).rev();
    for (age, call) in calls.enumerate() {
        let is_in_hand =
            call.name == "Read" && call.file().is_some_and(|file| in_hand.remove(file));
        let is_needed = is_in_hand || crate::trace::history::is_lasting(&call.name, &call.input);
        if age >= RECENT_RESULTS && !is_needed && call.result.len() > OLD_PART {
            call.result = CLEARED.into();
        }
    }
}

pub(super) fn clip_long_parts(message: &mut Message) {
    message.text = clip(&message.text, MESSAGE).into_owned();
    for call in &mut message.tool_calls {
        rewrite_strings(&mut call.input, &|text| clip(text, INPUT).into_owned());
        let limit = if call.name == "Read" { FILE } else { RESULT };
        call.result = clip(&call.result, limit).into_owned();
    }
}

/// Gives up ever more of the oldest part, until the history fits.
pub(super) fn shorten(history: &mut Vec<Message>) {
    for message in history.iter_mut() {
        clip_long_parts(message);
    }
    let mut bytes: usize = history.iter().map(Message::bytes).sum();
    let old = history.len().saturating_sub(RECENT_RESULTS + 1);
    let savings: [fn(&mut Message); 4] = [clip_inputs, drop_spent_calls, clip_words, drop_words];
    for save in savings {
        // The first message is the request, or the summary of all before it.
        for message in history.iter_mut().take(old).skip(1) {
            if bytes > MAX_BYTES {
                bytes -= message.bytes();
                save(message);
                bytes += message.bytes();
            }
        }
    }
    history.retain(|message| !message.is_empty() || message.loads.is_some());
}

fn clip_inputs(message: &mut Message) {
    for call in &mut message.tool_calls {
        rewrite_strings(&mut call.input, &|text| clip(text, OLD_PART).into_owned());
    }
}

/// The words that lead up to a call go with it.
fn drop_spent_calls(message: &mut Message) {
    let had_calls = !message.tool_calls.is_empty();
    message.tool_calls.retain(|call| call.result.len() > OLD_PART);
    if had_calls && message.tool_calls.is_empty() {
        message.text.clear();
    }
}

fn clip_words(message: &mut Message) {
    message.text = clip(&message.text, OLD_MESSAGE).into_owned();
}

fn drop_words(message: &mut Message) {
    message.text.clear();
}
