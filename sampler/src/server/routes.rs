//! Which request gets which answer.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

use futures_util::Stream;
use pitlane_shared::{Agent, Command, Millis, Reply};
use serde_json::json;
use tokio::net::TcpListener;
use warp::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use warp::reply::{Reply as _, Response};
use warp::{Buf, Filter};

use super::access::{self, header_text};
use super::{Context, Refusal, assets, blocking, commands, connections, intake, metrics, socket};
use crate::history::Query;
use crate::watch::{Post, Posted};

/// How `pitlane hook` says whose payload it forwards.
pub const AGENT_HEADER: &str = "pitlane-agent";
pub const PID_HEADER: &str = "pitlane-pid";

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self' data:; \
     connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub async fn serve(listener: TcpListener, context: Arc<Context>) {
    let upgrade = warp::ws().map(Some).or(warp::any().map(|| None)).unify();
    let query = warp::query::<HashMap<String, String>>()
        .or(warp::any().map(HashMap::new))
        .unify();
    let request = warp::method()
        .and(warp::path::full())
        .and(query)
        .and(warp::header::headers_cloned())
        .and(upgrade)
        .and(warp::body::stream());
    let routes = request.then(
        move |method, path: warp::path::FullPath, query, headers, upgrade, body| {
            let context = context.clone();
            async move {
                finish(
                    route(
                        &method,
                        path.as_str(),
                        &query,
                        &headers,
                        upgrade,
                        body,
                        context,
                    )
                    .await,
                )
            }
        },
    );
    connections::accept(listener, routes).await;
}

async fn route(
    method: &Method,
    path: &str,
    query: &HashMap<String, String>,
    headers: &HeaderMap,
    upgrade: Option<warp::ws::Ws>,
    body: impl Stream<Item = Result<impl Buf, warp::Error>>,
    context: Arc<Context>,
) -> Result<Response, Refusal> {
    access::check_site(headers, &context.settings.borrow().server)?;
    let is_get = matches!(*method, Method::GET | Method::HEAD);
    if let Some(asset) = assets::serve(path, headers).filter(|_| is_get) {
        return Ok(asset);
    }
    let not_found = || Refusal(StatusCode::NOT_FOUND, "there is no such page".into());
    match path {
        "/healthz" => return Ok("ok\n".into_response()),
        "/ws" | "/metrics" => {}
        _ if path.starts_with("/api/") => {}
        _ => return Err(not_found()),
    }
    if !(path == "/ws"
        && query
            .get("ticket")
            .is_some_and(|ticket| context.tickets.redeem(ticket)))
    {
        access::check_token(headers, &context.token)?;
    }
    let (route, id) = path
        .strip_prefix("/api/sessions/")
        .map_or((path, ""), |id| ("/api/sessions/", id));
    match (route, is_get, *method == Method::POST) {
        ("/ws", true, _) => socket::upgrade(
            upgrade.ok_or_else(|| Refusal::bad("/ws takes only WebSocket connections"))?,
            headers,
            context,
        ),
        ("/api/state", true, _) => Ok(as_json(&context.hub.ask(|engine, _| engine.board().0))),
        ("/metrics", true, _) => {
            let (board, counts, now) = context
                .hub
                .ask(|engine, now| (engine.board().0, engine.counts(now), now));
            let (clients, queues) = (
                socket::MAX_CLIENTS - context.clients.available_permits(),
                crate::queue::depths().chain(context.hub.queue_depths()),
            );
            Ok(warp::reply::with_header(
                metrics::render(&board, counts, now, clients, queues),
                "content-type",
                "text/plain; version=0.0.4",
            )
            .into_response())
        }
        ("/api/ticket", true, _) => Ok(context
            .tickets
            .issue()
            .map_err(Refusal::unavailable)?
            .into_response()),
        ("/api/history", true, _) => history(query, &context).await,
        ("/api/sessions/", true, _) => Ok(as_json(
            &context
                .hub
                .ask(|engine, _| engine.detail(id))
                .ok_or_else(|| commands::no_session(id))?,
        )),
        ("/api/command" | "/api/hooks/event", _, true) => {
            let turn = context.bodies.acquire().await;
            let body = intake::read_body(headers, body).await?;
            // Only now, or a client that is still writing would get a broken pipe and never see why.
            context
                .posts
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .admit(crate::clock::now())?;

            if route == "/api/hooks/event" {
                return take_post(body, headers, &context).await;
            }
            drop(turn);
            let command: Command = serde_json::from_slice(&body)
                .map_err(|error| Refusal::bad(format!("the body is not a command: {error}")))?;
            Ok(as_json(&Reply::Ok {
                message: commands::run(command, &context).await?,
            }))
        }
        ("/api/command" | "/api/hooks/event", ..) => {
            Err(Refusal(StatusCode::METHOD_NOT_ALLOWED, "use POST".into()))
        }
        (
            "/ws" | "/metrics" | "/api/state" | "/api/ticket" | "/api/history" | "/api/sessions/",
            ..,
        ) => Err(Refusal(StatusCode::METHOD_NOT_ALLOWED, "use GET".into())),
        _ => Err(not_found()),
    }
}

async fn history(
    parameters: &HashMap<String, String>,
    context: &Context,
) -> Result<Response, Refusal> {
    /// A timeline is for a day or so: for more it would be too large to draw.
    const LONGEST_TIMELINE_MS: Millis = 8 * 86_400_000;
    let time = |name: &str, otherwise| {
        let parsed = parameters
            .get(name)
            .map_or(Ok(otherwise), |text| text.parse())
            .ok()
            .filter(|&at: &Millis| at >= 0);
        parsed
            .ok_or_else(|| Refusal::bad(format!("\"{name}\" must be milliseconds since the epoch")))
    };
    let zone = parameters.get("zone").map_or_else(
        || Ok(jiff::tz::TimeZone::system()),
        |name| jiff::tz::TimeZone::get(name),
    );
    let zone =
        zone.map_err(|_| Refusal::bad("\"zone\" must name a time zone, such as Europe/Paris"))?;
    let query = Query {
        from: time("from", 0)?,
        to: time("to", crate::clock::now() + 1)?,
        zone,
        with_timeline: parameters.contains_key("timeline"),
    };
    if query.with_timeline && query.to - query.from > LONGEST_TIMELINE_MS {
        return Err(Refusal::bad("a timeline spans eight days at most"));
    }
    let (history, settings) = (context.history.clone(), context.settings.borrow().clone());
    let _turn = context.reports.acquire().await;
    blocking(move || {
        history
            .report(&query, &settings)
            .map(|history| as_json(&history))
    })
    .await
}

async fn take_post(
    body: Vec<u8>,
    headers: &HeaderMap,
    context: &Context,
) -> Result<Response, Refusal> {
    let watch = context.watch.as_ref().ok_or(Refusal(
        StatusCode::CONFLICT,
        "this is a demo, which takes no hook posts".into(),
    ))?;
    let agent = header_text(headers, AGENT_HEADER).and_then(Agent::from_key);
    let pid = header_text(headers, PID_HEADER).and_then(|pid| pid.parse().ok());
    let posted = watch
        .post(Post { body, agent, pid })
        .await
        .ok_or_else(Refusal::stopping)?
        .map_err(Refusal::bad)?;
    let mut answer =
        json!({"status": "ok", "state": context.hub.ask(|engine, _| engine.mascot().state)});
    if let Posted::ProcessGone(pid) = posted {
        answer["note"] = format!("no process has the PID {pid}, so nothing is tracked").into();
    }
    Ok(as_json(&answer))
}

fn as_json(value: &impl serde::Serialize) -> Response {
    warp::reply::json(value).into_response()
}

fn finish(result: Result<Response, Refusal>) -> Response {
    let mut response = result.unwrap_or_else(|Refusal(status, message)| {
        warp::reply::with_status(as_json(&Reply::Error { message }), status).into_response()
    });
    let headers = response.headers_mut();
    headers
        .entry(header::CACHE_CONTROL)
        .or_insert(HeaderValue::from_static("no-store"));
    headers.insert(
        header::CONTENT_SECURITY_POLICY,
        HeaderValue::from_static(CONTENT_POLICY),
    );
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    headers.insert(
        header::REFERRER_POLICY,
        HeaderValue::from_static("no-referrer"),
    );
    response
}
