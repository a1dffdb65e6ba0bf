//! Answers, prompts and interrupts: what a device can have an agent do.

use std::sync::Arc;

use pitlane_agents::all;
use pitlane_agents::answering::Outcome;
use pitlane_core::answering::{Dispatch, Refused};
use pitlane_host::clock;
use pitlane_shared::{Answer, Decision, PastAnswer, RequestKind, Session};
use warp::http::StatusCode;

use super::context::Context;
use super::refusal::Refusal;

/// Like the next two, it returns a sentence on what the agent has taken.
pub async fn answer(answer: &Answer, device: &str, context: &Context) -> Result<String, Refusal> {
    let addressed = context
        .parts
        .hub
        .ask(|engine, _| engine.address_answer(answer));
    let (session, outcome) = deliver(addressed, &answer.request, context).await?;
    let request = session
        .requests
        .iter()
        .find(|request| request.id == answer.request);
    let kind = request.map(|request| request.kind).unwrap_or_default();
    record(&session, device, kind.key(), Some(answer.decision), context);
    if outcome.is_unconfirmed {
        return Ok(format!(
            "Sent to {}. It had several dialogs up, so an answer in its terminal may have come first.",
            session.name
        ));
    }
    let done = match (kind, answer.decision) {
        (RequestKind::Plan, Decision::Deny) => "Sent the plan back",
        (RequestKind::Plan, _) => "Approved the plan",
        (RequestKind::Question, Decision::Deny) => "Declined to answer",
        (RequestKind::Question, _) => "Answered",
        (_, Decision::Allow | Decision::AllowAlways) => "Allowed",
        (_, Decision::Deny) => "Denied",
    };
    Ok(format!("{done} in {}.", session.name))
}

pub async fn prompt(
    id: &str,
    text: &str,
    device: &str,
    context: &Context,
) -> Result<String, Refusal> {
    let addressed = context
        .parts
        .hub
        .ask(|engine, _| engine.address_prompt(id, text));
    let (session, _) = deliver(addressed, id, context).await?;
    record(&session, device, "prompt", None, context);
    Ok(format!("Sent to {}.", session.name))
}

pub async fn interrupt(id: &str, device: &str, context: &Context) -> Result<String, Refusal> {
    let addressed = context
        .parts
        .hub
        .ask(|engine, _| engine.address_interrupt(id));
    let (session, _) = deliver(addressed, id, context).await?;
    record(&session, device, "interrupt", None, context);
    let done = format!("Interrupted {}.", session.name);
    let answering = all::by_id(&session.agent_id).answering;
    Ok(
        match answering.and_then(|answering| answering.after_interrupt()) {
            Some(remark) => format!("{done} {remark}"),
            None => done,
        },
    )
}

/// Returns the session as it was when the order was given.
async fn deliver(
    addressed: Result<(Dispatch, Arc<Session>), Refused>,
    id: &str,
    context: &Context,
) -> Result<(Arc<Session>, Outcome), Refusal> {
    let explain = |refused| match refused {
        Refused::NoSuchSession => Refusal::no_session(id),
        Refused::Closed => Refusal::new(
            StatusCode::CONFLICT,
            "That request is no longer open, so nothing was done.",
        ),
        Refused::Cannot(why) => Refusal::new(StatusCode::CONFLICT, why),
        Refused::Malformed(why) => Refusal::bad_request(why),
    };
    let (dispatch, session) = addressed.map_err(explain)?;
    let outcome = context
        .parts
        .switchboard
        .send(dispatch)
        .await
        .map_err(explain)?;
    Ok((session, outcome))
}

fn record(
    session: &Session,
    device: &str,
    kind: &str,
    decision: Option<Decision>,
    context: &Context,
) {
    context.parts.history.note_answer(PastAnswer {
        at: clock::now(),
        device: device.to_owned(),
        agent_id: session.agent_id.clone(),
        name: session.name.clone(),
        kind: kind.to_owned(),
        decision: decision.map(|decision| decision.key().to_owned()),
    });
}
