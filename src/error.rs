//! Errors that tell the operator whether a retry can help, and what to do next.

use std::fmt::Display;

pub use anyhow::{Context, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Bad usage, configuration or input: retrying will not help.
    Input,
    /// The run could not finish. Nothing is lost, and a retry resumes.
    Unfinished,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub hint: String,
}

/// An error in what the operator gave us, with the step that fixes it.
pub fn input(message: impl Display, hint: impl Display) -> anyhow::Error {
    Error { kind: Kind::Input, message: message.to_string(), hint: hint.to_string() }.into()
}

/// An error that a later run can get past, with the step that helps.
pub fn unfinished(message: impl Display, hint: impl Display) -> anyhow::Error {
    Error { kind: Kind::Unfinished, message: message.to_string(), hint: hint.to_string() }.into()
}
