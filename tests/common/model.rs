//! A scripted model behind the `command` back end.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::relay::Relay;
use super::{Run, World};

#[derive(Debug, Clone)]
pub struct Request {
    pub role: String,
    pub system: String,
    pub prompt: String,
    pub schema: Value,
    pub model: Option<String>,
    /// The name and text of each installed item.
    pub items: Vec<(String, String)>,
    pub item_paths: Vec<PathBuf>,
    pub folder: PathBuf,
    /// What was said and done before this step. Null for a whole task.
    pub history: Value,
    /// How many calls of this role came before it.
    pub index: usize,
}

impl Request {
    /// Each record's id and everything between its tags, contrast included.
    pub fn records(&self) -> Vec<(String, String)> {
        let record = regex::Regex::new(r#"(?s)<record id="(R[0-9]+)"(.*?)</record>"#).unwrap();
        record
            .captures_iter(&self.prompt)
            .map(|found| (found[1].to_owned(), found[2].to_owned()))
            .collect()
    }

    /// Each message's id and the rest of its line, in a sifter's prompt.
    pub fn messages(&self) -> Vec<(String, String)> {
        let line = regex::Regex::new(r"(?m)^(M[0-9]+) (.*)$").unwrap();
        let found = line.captures_iter(&self.prompt);
        found.map(|found| (found[1].to_owned(), found[2].to_owned())).collect()
    }

    /// The ids of the messages that hold `words`.
    pub fn saying(&self, words: &str) -> Vec<String> {
        let messages = self.messages().into_iter();
        messages.filter(|(_, line)| line.contains(words)).map(|(id, _)| id).collect()
    }

    pub fn ids(&self) -> Vec<String> {
        self.records().into_iter().map(|(id, _)| id).collect()
    }

    pub fn item(&self, name: &str) -> Option<&str> {
        self.items.iter().find(|item| item.0 == name).map(|item| item.1.as_str())
    }
}

pub struct Model {
    relay: Relay,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Model {
    /// `script` gives the object to print; `{"outage": TEXT}` makes the program fail instead.
    /// The sifter finds nothing.
    pub fn new(world: &World, script: impl Fn(&Request) -> Value + Send + Sync + 'static) -> Self {
        Self::with_sifter(world, |_| topics(Vec::new()), script)
    }

    pub fn with_sifter(
        world: &World,
        sifter: impl Fn(&Request) -> Value + Send + Sync + 'static,
        script: impl Fn(&Request) -> Value + Send + Sync + 'static,
    ) -> Self {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let log = Arc::clone(&requests);
        let program =
            world.base.join(format!("models/{}/scripted", STARTED.fetch_add(1, Ordering::Relaxed)));
        let relay = Relay::start(&program, move |invocation| {
            let Ok(input) = serde_json::from_str::<Value>(&invocation.stdin) else {
                return (1, String::new());
            };
            let text = |value: &Value| value.as_str().unwrap().to_owned();
            let item = |item: &Value| {
                (
                    text(&item["name"]),
                    std::fs::read_to_string(text(&item["path"])).unwrap_or_default(),
                )
            };
            let request = {
                let mut log = log.lock().unwrap();
                let request = Request {
                    role: text(&input["role"]),
                    system: text(&input["system"]),
                    prompt: text(&input["prompt"]),
                    schema: input["schema"].clone(),
                    model: input["model"].as_str().map(str::to_owned),
                    items: input["items"].as_array().unwrap().iter().map(item).collect(),
                    item_paths: input["items"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .map(|item| text(&item["path"]).into())
                        .collect(),
                    folder: invocation.folder,
                    history: input["history"].clone(),
                    index: log.iter().filter(|earlier| input["role"] == earlier.role).count(),
                };
                log.push(request.clone());
                request
            };
            let reply = if request.role == "sifter" { sifter(&request) } else { script(&request) };
            reply["outage"].as_str().map_or((0, reply.to_string()), |text| (1, text.to_owned()))
        });
        Self { relay, requests }
    }

    /// A maintainer that puts every record on one page.
    pub fn filing(world: &World, slug: &'static str) -> Self {
        Self::new(world, move |request| answer(vec![page(slug, &request.ids())]))
    }

    pub fn flags(&self) -> [&str; 2] {
        ["--agent-command", &self.relay.program]
    }

    pub fn run(&self, world: &World, arguments: &[&str]) -> Run {
        let mut command = world.command(&[arguments, &self.flags()].concat());
        // A scripted rate limit is announced and retried, without the minute's wait.
        command.env("WIKISKILL_SKIP_WAITS", "1").output().unwrap().into()
    }

    /// Those of every role but the sifter.
    pub fn requests(&self) -> Vec<Request> {
        let mut requests = self.all_requests();
        requests.retain(|request| request.role != "sifter");
        requests
    }

    pub fn sifter_requests(&self) -> Vec<Request> {
        let mut requests = self.all_requests();
        requests.retain(|request| request.role == "sifter");
        requests
    }

    pub fn all_requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// Those of every role but the sifter.
    pub fn calls(&self) -> usize {
        self.requests().len()
    }

    pub fn calls_as(&self, role: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|request| request.role == role).count()
    }
}

pub fn page(slug: &str, records: &[String]) -> Value {
    json!({
        "slug": slug, "records": records, "kind": "failure-mode", "title": format!("About {slug}"), "skills": ["changelog"],
        "summary": "Something goes wrong. Do it the other way.", "body": "## Problem\n\nIt goes wrong.\n\n## Fix\n\nDo it the other way.",
    })
}

pub fn answer(pages: Vec<Value>) -> Value {
    json!({ "output": { "pages": pages, "dismissed": [], "note": "Scripted." }, "cost_usd": 0.01 })
}

pub fn topics(topics: Vec<Value>) -> Value {
    json!({ "output": { "topics": topics }, "cost_usd": 0 })
}

pub fn dismissal(request: &Request) -> Value {
    let dismissed: Vec<Value> =
        request.ids().iter().map(|id| json!({ "record": id, "reason": "a one-off" })).collect();
    json!({ "output": { "pages": [], "dismissed": dismissed, "note": "" } })
}
