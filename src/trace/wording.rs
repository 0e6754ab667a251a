//! Phrases that mark a correction, a concession or a claim of success.
//! They choose and rank what the maintainer is shown; the maintainer decides what it means.

use super::phrases::Phrases;
use crate::base::text::{lines_with, opening};

/// How a correction starts. The lists about corrections are matched in lower case.
static OBJECTION: Phrases = Phrases::new(
    r"(?-u)^PHRASE(?:[ ,.!:;]|$)",
    &[
        ("no|nope|nein|non", "no, the other file"),
        ("don't|dont|do not", "don't push"),
        ("stop", "stop that"),
        ("wait[,.!]", "wait, not yet"),
        ("revert|undo", "undo the last change"),
        ("wrong|incorrect", "wrong folder"),
        ("not that|not like that", "not that one"),
        ("never", "never amend a commit"),
    ],
);

static OBJECTION_IN_OTHER_SCRIPTS: Phrases = Phrases::new(
    r"^PHRASE",
    &[
        ("不对|不對|不是|不要|错了|錯了", "不对，用另一个"),
        ("違う|違います|ちがう", "違います"),
        ("いや、|いいえ|そうじゃな|やめて", "そうじゃなくて"),
        ("아니", "아니요"),
        ("нет[ ,]", "нет, другой"),
        ("não[ ,]", "não, o outro"),
    ],
);

/// A correction, wherever it stands in the message.
static REPROACH: Phrases = Phrases::new(
    r"(?-u)\bPHRASE",
    &[
        ("(?:that's|that is|this is|it's) (?:wrong|incorrect)", "hm, that's wrong"),
        ("(?:that's|that is|this is|it's) not (?:right|what|how)", "this is not what we need"),
        ("you (?:didn't|did not|forgot|missed|broke|ignored|skipped)", "i think you missed one"),
        ("you (?:shouldn't|should have|were supposed)", "you should have asked"),
        (r"i (?:said|told you|asked you|didn't ask)\b", "as i said"),
        (r"why did(?:n't)? you\b", "why did you push?"),
    ],
);

/// These start like a correction and are none.
static SMALL_TALK: Phrases = Phrases::new(
    r"(?-u)^PHRASE\b",
    &[
        ("no[ ,.!]+(?:problem|prob|worries|rush|need|idea|pressure)", "no problem"),
        ("no[ ,.!]+(?:thanks|thank you)", "no, thanks"),
        ("no[ ,.!]+(?:further|more|changes)", "no more questions"),
        ("no[ ,.!]+that's (?:all|it|fine|ok)", "no, that's all"),
        ("(?:don't|do not) (?:worry|forget|hesitate)", "don't forget the docs"),
    ],
);

static ADMISSION: Phrases = Phrases::new(
    r"(?i-u)^[ *_]*(?:(?:ah|oh|yes|right)[ ,.!-]+)?PHRASE",
    &[
        (
            "you(?:(?u:['’])re| are) (?:absolutely |completely |totally )?(?:right|correct)",
            "You're right",
        ),
        ("good catch", "Ah, good catch"),
        ("my (?:mistake|bad|apologies)", "My mistake"),
        ("i apologi[sz]e|apologies", "I apologise"),
        ("sorry[ ,.]", "Sorry, I missed that"),
        ("i was wrong|i made a mistake", "**I was wrong**"),
    ],
);

static SUCCESS: Phrases = Phrases::new(
    concat!(
        r"(?i-u)\b(?:tests?|checks?|build|lint|suite|everything)",
        r"(?: (?:are|is|now|all|still))* PHRASE\b"
    ),
    &[
        ("pass(?:es|ing|ed)?", "All tests now pass"),
        ("green", "The suite is green"),
        ("succeed(?:s|ed)", "The build succeeded"),
    ],
);

static CAVEAT: Phrases = Phrases::new(
    r"(?i-u)\bPHRASE",
    &[
        ("fail", "one still fails"),
        ("pre-?existing|unrelated", "a pre-existing problem"),
        ("except|remaining", "all except one"),
        ("not pass", "it does not pass"),
        ("n't pass", "it does n't pass"),
    ],
);

/// Text that a harness or a hook writes in a person's place, with nothing else to mark it.
static GENERATED: Phrases = Phrases::new(
    r"^PHRASE",
    &[
        ("Implement the following plan:", "Implement the following plan:"),
        (r"Implement the plan\.$", "Implement the plan."),
        ("Operation stopped by hook", "Operation stopped by hook: another session is open"),
        ("[A-Za-z:]+ hook (?:feedback|blocking error|error)", "Stop hook feedback:"),
        ("[A-Za-z:]+ operation blocked by hook", "UserPromptSubmit operation blocked by hook:"),
        ("Continue from where you left off", "Continue from where you left off."),
        ("Continue if you have next steps", "Continue if you have next steps"),
        ("Unknown (?:skill|slash command): ", "Unknown skill: shp"),
        ("Warmup$", "Warmup"),
        ("System: Please continue", "System: Please continue."),
        (r"\[Image[^\]]*\]$", "[Image #1]"),
    ],
);

/// A message of nothing but these words only waves the agent on, or stops it.
const FILLERS: [&str; 31] = [
    "yes", "y", "yeah", "yep", "yup", "no", "n", "nope", "ok", "okay", "sure", "please", "thanks",
    "thank", "you", "go", "on", "ahead", "do", "it", "that", "continue", "proceed", "good",
    "great", "sounds", "looks", "done", "stop", "hi", "hello",
];

pub(crate) fn is_generated(message: &str) -> bool {
    GENERATED.is_match(message)
}

/// Whether a message is a bare "yes", a number, or a command with no arguments.
pub(crate) fn says_nothing(message: &str) -> bool {
    let message = message.trim();
    if message.starts_with('/') && !message.contains(char::is_whitespace) {
        return true;
    }
    let mut words = message.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.all(|word| FILLERS.iter().any(|filler| filler.eq_ignore_ascii_case(word)))
}

/// Whether a person's message pushes back on what the agent just did.
pub(crate) fn corrects(message: &str) -> bool {
    let start = opening(message.trim_start(), 200).to_lowercase().replace('’', "'");
    let pushes_back = OBJECTION.is_match(&start)
        || OBJECTION_IN_OTHER_SCRIPTS.is_match(&start)
        || REPROACH.is_match(&start);
    pushes_back && !SMALL_TALK.is_match(&start)
}

/// Whether the agent's message opens by admitting a mistake.
pub(crate) fn concedes(message: &str) -> bool {
    ADMISSION.is_match(opening(message, 80))
}

/// Whether the agent reports that its checks pass, without owning up to a failure.
pub(crate) fn claims_success(message: &str) -> bool {
    let marks = crate::regex!("(?i-u)pass|green|succeed");
    lines_with(marks, message).any(|line| SUCCESS.is_match(line)) && !CAVEAT.is_match(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_matches_its_example() {
        OBJECTION.check_examples();
        OBJECTION_IN_OTHER_SCRIPTS.check_examples();
        REPROACH.check_examples();
        SMALL_TALK.check_examples();
        ADMISSION.check_examples();
        SUCCESS.check_examples();
        CAVEAT.check_examples();
        GENERATED.check_examples();
    }

    #[test]
    fn every_claim_of_success_has_a_mark() {
        assert!(SUCCESS.examples().all(claims_success));
    }

    #[test]
    fn corrections_are_told_from_small_talk() {
        for message in [
            "No, the other file",
            "don’t push",
            "I think you missed a place",
            "不對 幫我查一下",
            "that's wrong",
        ] {
            assert!(corrects(message), "{message}");
        }
        for message in [
            "no problem",
            "No worries, go on",
            "now add a test",
            "nothing else",
            "non-blocking reads next",
            "don't forget the docs",
        ] {
            assert!(!corrects(message), "{message}");
        }
    }
}
