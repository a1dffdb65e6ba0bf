//! The routes that take a body: commands, and what hooks and plugins post.

use std::sync::PoisonError;

use futures_util::Stream;
use pitlane_agents::all;
use pitlane_agents::log::json::Object;
use pitlane_core::observation::Observation;
use pitlane_host::clock;
use pitlane_shared::{Action, Command, Reply};
use serde_json::json;
use warp::Buf;
use warp::http::{HeaderMap, StatusCode};
use warp::reply::Response;

use super::access::header_text;
use super::caller::Caller;
use super::commands;
use super::context::Context;
use super::intake::{self, Body};
use super::refusal::Refusal;
use super::response::as_json;
use crate::watcher::{HookPost, Posted};

/// With these two headers `pitlane hook` says whose payload it forwards.
pub const AGENT_HEADER: &str = "pitlane-agent";
pub const PID_HEADER: &str = "pitlane-pid";

pub async fn command(
    headers: &HeaderMap,
    body: impl Stream<Item = Result<impl Buf, warp::Error>>,
    caller: &Caller,
    context: &Context,
) -> Result<Response, Refusal> {
    let body = read_post(headers, body, context).await?;
    let Typed { r#type } = serde_json::from_slice(&body.bytes).unwrap_or_default();
    let message = if Action::TYPES.contains(&r#type.as_str()) {
        commands::act(parse_command(body)?, caller, context).await?
    } else {
        let command = parse_command(body)?;
        // Whoever could stop the sampler could take its port, and serve a page that steals a key.
        if command == Command::Stop && !context.parts.settings.borrow().answered_agents.is_empty() {
            caller.full_key("With answering on, stopping the sampler")?;
        }
        commands::run(command, context).await?
    };
    Ok(as_json(&Reply::Ok { message }))
}

/// What tells a command from an action.
#[derive(Default, serde::Deserialize)]
struct Typed {
    r#type: String,
}

fn parse_command<T: serde::de::DeserializeOwned>(body: Body) -> Result<T, Refusal> {
    serde_json::from_slice(&body.bytes)
        .map_err(|error| Refusal::bad_request(format!("the body is not a command: {error}")))
}

pub async fn hook_event(
    headers: &HeaderMap,
    body: impl Stream<Item = Result<impl Buf, warp::Error>>,
    context: &Context,
) -> Result<Response, Refusal> {
    // The memory is counted to the end, because the body takes it until it has been handled.
    let Body {
        bytes: body,
        memory: _memory,
    } = read_post(headers, body, context).await?;

    let Some(watcher) = &context.parts.watcher else {
        let message = "this is a demo, which takes no hook posts";
        return Err(Refusal::new(StatusCode::CONFLICT, message));
    };
    let agent = header_text(headers, AGENT_HEADER).map(String::from);
    let pid = header_text(headers, PID_HEADER).and_then(|pid| pid.parse().ok());
    let Some(outcome) = watcher.post(HookPost { body, agent, pid }).await else {
        return Err(Refusal::stopping());
    };
    let posted = outcome.map_err(Refusal::bad_request)?;

    let state = context.parts.hub.ask(|engine, _| engine.mascot().state);
    let mut reply = json!({"status": "ok", "state": state});
    if let Posted::ProcessGone(pid) = posted {
        reply["note"] = format!("no process has the PID {pid}, so nothing is tracked").into();
    }
    Ok(as_json(&reply))
}

/// Unlike an event, it never starts or moves a session, so it may come as late as it likes.
pub async fn usage(
    headers: &HeaderMap,
    body: impl Stream<Item = Result<impl Buf, warp::Error>>,
    context: &Context,
) -> Result<Response, Refusal> {
    let body = read_post(headers, body, context).await?;
    let agent = all::by_id(header_text(headers, AGENT_HEADER).unwrap_or_default());
    let measure = Object::parse(&String::from_utf8_lossy(&body.bytes))
        .ok()
        .and_then(|figures| {
            agent
                .hooks
                .measure(agent.description.id, &figures, clock::now())
        })
        .ok_or_else(|| Refusal::bad_request("the body is not what that agent's plugin posts"))?;
    context
        .parts
        .hub
        .observe(vec![Observation::Measured(Box::new(measure))]);
    Ok(as_json(&json!({"status": "ok"})))
}

/// Reads a post's body and counts the post against the rate limit.
async fn read_post<'a>(
    headers: &HeaderMap,
    body: impl Stream<Item = Result<impl Buf, warp::Error>>,
    context: &'a Context,
) -> Result<Body<'a>, Refusal> {
    let body = intake::read_body(headers, body, &context.body_memory).await?;
    // The rate is checked only after the body is read. Otherwise a client that is still writing
    // would get a broken pipe and never see why it was refused.
    let mut budget = context
        .post_budget
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    budget.admit(clock::now())?;
    Ok(body)
}
