//! Structured answers: asked for by schema, validated, and retried once with the errors.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Agent, Call, Reply, Supervisor};
use crate::base::error::{self, Result};
use crate::base::text::{clip, printable};
use crate::privacy::{OutputCheck, fence, unfence};

const MAX_ANSWER_BYTES: usize = 1 << 20;
/// How much of a refused answer the model is shown again.
const ECHO_BYTES: usize = 20_000;

/// What a role's validator makes of one answer.
pub enum Validated<V> {
    Valid(V),
    /// With what is wrong, worded for the model.
    Refused(Vec<String>),
    /// No correction would save it. It is not shown again, since a model copies what it is shown.
    StartOver(String),
}

/// One entry of a list in an answer, or why it cannot be read. It has the schema of `T`, and a bad
/// one does not spoil the rest of the answer.
#[derive(Debug)]
pub(crate) struct Entry<T>(pub Result<T, String>);

impl<'de, T: DeserializeOwned> Deserialize<'de> for Entry<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let read = serde_json::from_value(Value::deserialize(deserializer)?);
        Ok(Self(read.map_err(|cause| format!("does not fit the schema: {}", unquoted(&cause)))))
    }
}

impl<T: JsonSchema> JsonSchema for Entry<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

/// How asking ended, when the model did reply.
pub enum Asked<V> {
    Answered(V),
    Unusable(Unusable),
}

/// What was wrong with the second answer in a row.
#[derive(Debug)]
pub struct Unusable(pub Vec<String>);

impl Unusable {
    pub fn into_error(self, role: &str) -> anyhow::Error {
        let problems = self.0.iter().take(5).cloned().collect::<Vec<_>>().join("; ");
        error::unusable(
            format!("the {role} twice gave an answer that cannot be used: {problems}"),
            "nothing was consumed: run it again, or choose a stronger model with --model",
        )
    }
}

/// Draft 7 with nothing by reference, which every agent accepts.
pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft07();
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

impl Supervisor {
    /// Asks until `validate` takes an answer, twice at most.
    pub fn ask<T: DeserializeOwned + JsonSchema, V>(
        &self,
        agent: &Agent,
        call: &Call,
        check: &OutputCheck,
        mut validate: impl FnMut(T) -> Result<Validated<V>>,
    ) -> Result<Asked<V>> {
        let mut call = call.clone();
        call.schema.get_or_insert_with(schema_of::<T>);
        let mut retried = false;
        loop {
            let reply = self.call(agent, &call)?;
            let mut can_be_corrected = true;
            let problems = match parse(&reply) {
                Ok(answer) => match validate(answer)? {
                    Validated::Valid(valid) => return Ok(Asked::Answered(valid)),
                    Validated::Refused(problems) => problems,
                    Validated::StartOver(problem) => {
                        can_be_corrected = false;
                        vec![problem]
                    }
                },
                Err(problem) => vec![problem],
            };
            if retried {
                return Ok(Asked::Unusable(Unusable(problems)));
            }
            retried = true;
            let given = reply.into_answer();
            let mut feedback =
                String::from("\nYour first answer was refused, and none of it was applied.\n");
            // An answer that holds a leak is not sent on a second trip.
            if can_be_corrected && check.leak(&given)?.is_none() {
                let echo = clip(&given, ECHO_BYTES.min(call.prompt.len()));
                feedback += &format!("<output>\n{}\n</output>\n", fence(&echo));
            }
            feedback += &format!("<errors>\n- {}\n</errors>\n", fence(&problems.join("\n- ")));
            feedback += if can_be_corrected {
                "Give the whole answer again, corrected.\n"
            } else {
                "Give a different answer.\n"
            };
            call.prompt += &self.filter.mask(&feedback);
        }
    }
}

fn parse<T: DeserializeOwned>(reply: &Reply) -> Result<T, String> {
    let mut value = match &reply.output {
        Some(Value::String(text)) => embedded(text)?,
        Some(value) => value.clone(),
        None => embedded(&reply.text)?,
    };
    if value.to_string().len() > MAX_ANSWER_BYTES {
        return Err(format!("the answer is larger than {} KiB", MAX_ANSWER_BYTES >> 10));
    }
    tidy(&mut value);
    serde_json::from_value(value)
        .map_err(|cause| format!("the answer does not fit the schema: {}", unquoted(&cause)))
}

/// serde quotes the offending text, which has not passed the privacy filter.
fn unquoted(cause: &serde_json::Error) -> String {
    let quotation = crate::regex!(r#"(?s)string ".*", |variant `.*?`, "#);
    quotation.replace(&cause.to_string(), "value, ").into_owned()
}

/// The JSON object in a reply that may think aloud first, or fence it as code.
pub(super) fn embedded(text: &str) -> Result<Value, String> {
    let text = text.rsplit("</think>").next().unwrap_or(text);
    let object = crate::regex!(r#"\{\s*""#).find(text).ok_or("the answer is not a JSON object")?;
    match serde_json::Deserializer::from_str(&text[object.start()..]).into_iter().next() {
        Some(Ok(value)) => Ok(value),
        Some(Err(cause)) if !cause.is_eof() => {
            Err(format!("the answer is not valid JSON: {cause}"))
        }
        _ => Err("the answer was cut off; keep it shorter".into()),
    }
}

/// Null means absent, and text is as the model meant it: unfenced and printable.
fn tidy(value: &mut Value) {
    match value {
        Value::String(text) => *text = unfence(&printable(text)),
        Value::Array(values) => {
            for value in values {
                tidy(value);
            }
        }
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            for value in fields.values_mut() {
                tidy(value);
            }
        }
        _ => {}
    }
}
