//! Carries the user's Codex provider and login into a scratch home.

use std::path::Path;

use toml::{Table, Value};

use crate::agent::home::Home;
use crate::base::config::{Host, read_toml};
use crate::base::error::Result;

/// The settings that decide who pays and which model answers.
const LOGIN_SETTINGS: [&str; 12] = [
    "model",
    "model_provider",
    "model_providers",
    "model_reasoning_effort",
    "model_context_window",
    "oss_provider",
    "openai_base_url",
    "chatgpt_base_url",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
    "cli_auth_credentials_store",
    "service_tier",
];

/// Those of `config.toml`.
pub(crate) fn settings(host: &Host) -> Result<Table> {
    read(host, "config.toml")
}

/// Links the stored login and `.env`, and writes the profiles that `codex -p NAME` can choose.
pub(crate) fn carry_files(host: &Host, home: &Home) -> Result<()> {
    let folder = host.codex_folder();
    home.link(&folder, ".codex", &["auth.json", ".env"])?;
    for entry in std::fs::read_dir(&folder).into_iter().flatten() {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".config.toml") {
            home.write(&format!(".codex/{name}"), read(host, &name)?)?;
        }
    }
    Ok(())
}

/// Only `codex exec` reads `CODEX_API_KEY`, so the server gets it as a stored login of its own.
pub(crate) fn store_key(host: &Host, home: &Home, settings: &mut Table) -> Result<()> {
    let Some(key) = host.var("CODEX_API_KEY") else { return Ok(()) };
    let login = serde_json::json!({ "OPENAI_API_KEY": key.to_string_lossy() });
    // A rename replaces the link to the user's own login, where a write would follow it.
    std::fs::rename(home.write(".codex/key.json", login)?, home.0.join(".codex/auth.json"))?;
    settings.insert("cli_auth_credentials_store".into(), "file".into());
    Ok(())
}

fn read(host: &Host, file: &str) -> Result<Table> {
    let mut table: Table = read_toml(&host.codex_folder().join(file))?.unwrap_or_default();
    if let Some(profile) = chosen_profile(&table) {
        table.extend(profile);
    }
    table.retain(|key, _| LOGIN_SETTINGS.contains(&key));
    if let Some(Value::Table(providers)) = table.get_mut("model_providers") {
        for (_, provider) in providers.iter_mut() {
            if let Some(Value::Table(auth)) = provider.get_mut("auth") {
                run_in_real_home(host, auth);
            }
        }
    }
    Ok(table)
}

/// The table of `[profiles.NAME]` that `profile = "NAME"` picks.
fn chosen_profile(settings: &Table) -> Option<Table> {
    let name = settings.get("profile")?.as_str()?;
    settings.get("profiles")?.get(name)?.as_table().cloned()
}

/// A command that prints a token keeps its own login in the user's home.
fn run_in_real_home(host: &Host, auth: &mut Table) {
    let Some(command) = auth.get("command").and_then(Value::as_str) else { return };
    let mut arguments: Vec<Value> = vec![
        format!("HOME={}", host.home().display()).into(),
        format!("CODEX_HOME={}", host.codex_folder().display()).into(),
        without_tilde(host, command).into(),
    ];
    if let Some(Value::Array(own)) = auth.get("args") {
        arguments.extend(own.iter().cloned());
    }
    let folder = auth.get("cwd").and_then(Value::as_str).unwrap_or(".");
    let folder = host.codex_folder().join(without_tilde(host, folder));
    auth.insert("command".into(), "/usr/bin/env".into());
    auth.insert("args".into(), arguments.into());
    auth.insert("cwd".into(), folder.display().to_string().into());
}

fn without_tilde(host: &Host, path: &str) -> String {
    match Path::new(path).strip_prefix("~") {
        Ok(rest) => host.home().join(rest).display().to_string(),
        Err(_) => path.to_owned(),
    }
}
