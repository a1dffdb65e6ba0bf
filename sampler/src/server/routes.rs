//! Which request gets which answer.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

use futures_util::Stream;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use pitlane_agents::all;
use pitlane_agents::log::json::Object;
use pitlane_core::observation::Observation;
use pitlane_shared::{Action, Command, Millis, Reply};
use serde_json::json;
use tokio::net::TcpListener;
use warp::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use warp::path::FullPath;
use warp::reply::{Reply as _, Response};
use warp::{Buf, Filter};

use super::access::{self, header_text};
use super::caller::{Caller, Ends, Way};
use super::context::{Context, Parts};
use super::intake::Body;
use super::refusal::{Refusal, run_blocking};
use super::{assets, commands, connections, intake, invitation, metrics, pairing, socket};
use crate::watcher::{HookPost, Posted};
use pitlane_core::privacy;
use pitlane_history::Query;
use pitlane_host::clock;

/// With these two headers `pitlane hook` says whose payload it forwards.
pub const AGENT_HEADER: &str = "pitlane-agent";
pub const PID_HEADER: &str = "pitlane-pid";

macro_rules! content_policy {
    ($framed_by:literal) => {
        concat!(
            "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; ",
            "img-src 'self' data:; manifest-src 'self'; connect-src 'self'; frame-src 'self'; base-uri 'none'; ",
            "form-action 'none'; frame-ancestors ",
            $framed_by
        )
    };
}
const CONTENT_POLICY: &str = content_policy!("'none'");
/// The window that stays on top can show the mascot only in a frame.
const MASCOT_POLICY: &str = content_policy!("'self'");

/// A timeline is meant for a day or so. A much longer one would be too large to draw.
const LONGEST_TIMELINE_MS: Millis = 8 * 86_400_000;

/// The parameters in a request's query string.
type Parameters = HashMap<String, String>;

/// All of a request but its body.
struct Request {
    method: Method,
    path: FullPath,
    parameters: Parameters,
    headers: HeaderMap,
    way: Way,
    /// This is present if the client asks for a WebSocket.
    upgrade: Option<hyper::upgrade::OnUpgrade>,
}

/// The paths that only an authorised client may use.
#[derive(Clone, Copy)]
enum Route<'a> {
    Socket,
    Metrics,
    State,
    Ticket,
    Access,
    Invitation,
    History,
    Session { id: &'a str },
    Command,
    HookEvent,
    HookUsage,
}

impl<'a> Route<'a> {
    fn parse(path: &'a str) -> Option<Self> {
        match path {
            "/ws" => Some(Self::Socket),
            "/metrics" => Some(Self::Metrics),
            "/api/state" => Some(Self::State),
            "/api/ticket" => Some(Self::Ticket),
            "/api/access" => Some(Self::Access),
            "/api/invitation" => Some(Self::Invitation),
            "/api/history" => Some(Self::History),
            "/api/command" => Some(Self::Command),
            "/api/hooks/event" => Some(Self::HookEvent),
            "/api/hooks/usage" => Some(Self::HookUsage),
            _ => {
                let id = path.strip_prefix("/api/sessions/")?;
                Some(Self::Session { id })
            }
        }
    }

    /// Only these change anything.
    fn takes_post(self) -> bool {
        matches!(
            self,
            Self::Command | Self::HookEvent | Self::HookUsage | Self::Invitation
        )
    }
}

fn check_method(method: &Method, takes_post: bool) -> Result<(), Refusal> {
    if takes_post && *method != Method::POST {
        return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "use POST"));
    }
    if !takes_post && !is_get_or_head(method) {
        return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "use GET"));
    }
    Ok(())
}

pub async fn serve(listener: TcpListener, context: Arc<Context>) {
    connections::accept(listener, |ends| routes(ends, context.clone())).await;
}

fn routes(
    ends: Ends,
    context: Arc<Context>,
) -> impl Filter<Extract = (Response,), Error = warp::Rejection> + Clone {
    let upgrade_if_any = warp::ext::optional();
    let parameters_if_any = warp::query::<Parameters>()
        .or(warp::any().map(Parameters::new))
        .unify();
    let any_request = warp::method()
        .and(warp::path::full())
        .and(parameters_if_any)
        .and(warp::header::headers_cloned())
        .and(upgrade_if_any)
        .and(warp::body::stream());
    any_request.then(move |method, path, parameters, headers, upgrade, body| {
        let request = Request {
            method,
            path,
            parameters,
            way: access::way(&headers, ends),
            headers,
            upgrade,
        };
        let context = context.clone();
        async move {
            let is_mascot = request
                .parameters
                .get("view")
                .is_some_and(|view| view == "mascot");
            let policy = if is_mascot {
                MASCOT_POLICY
            } else {
                CONTENT_POLICY
            };
            let result = answer(request, body, context).await;
            let mut response = result.unwrap_or_else(error_response);
            add_standard_headers(response.headers_mut(), policy);
            response
        }
    })
}

async fn answer(
    request: Request,
    body: impl Stream<Item = Result<impl Buf, warp::Error>>,
    context: Arc<Context>,
) -> Result<Response, Refusal> {
    let path = request.path.as_str();
    let headers = &request.headers;
    access::check_site(headers, &context.parts.settings.borrow().server)?;

    // The dashboard's files and the health check need no token.
    if is_get_or_head(&request.method)
        && let Some(asset) = assets::serve(path, headers)
    {
        return Ok(asset);
    }
    if path == "/healthz" {
        return Ok("ok\n".into_response());
    }

    // These two are how a device comes to send its key.
    if path == "/api/pair" {
        check_method(&request.method, true)?;
        let body = intake::read_small_body(headers, body).await?;
        let key = pairing::pair(&body, request.way, &context).await?;
        return Ok(as_json(&json!({"key": key})));
    }
    if path == "/api/proof" {
        check_method(&request.method, false)?;
        return get_proof(&request, &context);
    }

    // Everything else under `/api/` needs the token or a key, even a path that does not exist.
    let no_such_page = || Refusal::new(StatusCode::NOT_FOUND, "there is no such page");
    let route = Route::parse(path);
    if route.is_none() && !path.starts_with("/api/") {
        return Err(no_such_page());
    }
    let caller = authorise(&request, &context)?;
    let route = route.ok_or_else(no_such_page)?;
    check_method(&request.method, route.takes_post())?;
    if route.takes_post() && caller.is_read_only() {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "This device may only read.",
        ));
    }

    match route {
        Route::Socket => socket::upgrade(request.upgrade, headers, caller, context),
        Route::Metrics => Ok(get_metrics(&context)),
        Route::State => Ok(get_state(&caller, &context)),
        Route::Ticket => get_ticket(caller, &context),
        Route::Access => Ok(as_json(&caller.access())),
        Route::Invitation => {
            let is_read_only = request.parameters.contains_key("readOnly");
            let inviter = caller.full_key("Pairing")?;
            Ok(as_json(
                &invitation::make(inviter, is_read_only, &context).await?,
            ))
        }
        Route::History => get_history(&request.parameters, &context).await,
        Route::Session { id } => get_session(id, &caller, &context).await,
        Route::Command => post_command(headers, body, &caller, &context).await,
        Route::HookEvent => post_hook_event(headers, body, &context).await,
        Route::HookUsage => post_usage(headers, body, &context).await,
    }
}

fn is_get_or_head(method: &Method) -> bool {
    matches!(*method, Method::GET | Method::HEAD)
}

/// Requires the token or a key, except that a WebSocket may use up a ticket instead.
fn authorise(request: &Request, context: &Context) -> Result<Caller, Refusal> {
    let ticket = request
        .parameters
        .get("ticket")
        .filter(|_| request.path.as_str() == "/ws");
    let caller = match ticket.and_then(|ticket| context.tickets.redeem(ticket)) {
        Some(Caller::Token { is_local }) => Caller::Token {
            is_local: is_local && request.way == Way::Local,
        },
        Some(device) => device,
        None => access::identify(
            &request.headers,
            request.way,
            &context.parts.token,
            &context.keyring,
        )?,
    };
    if matches!(caller, Caller::Device(_)) {
        access::check_way_of_key(request.way, &context.parts.settings.borrow().server)?;
    }
    Ok(caller)
}

/// It is refused where a key would be, so that a page does not send its key there.
fn get_proof(request: &Request, context: &Context) -> Result<Response, Refusal> {
    access::check_way_of_key(request.way, &context.parts.settings.borrow().server)?;
    let parameter = |name| request.parameters.get(name).map_or("", String::as_str);
    Ok(pairing::proof(parameter("id"), parameter("challenge"), context)?.into_response())
}

fn get_metrics(context: &Context) -> Response {
    let readings = context.parts.hub.ask(|engine, now| {
        let (board, _) = engine.board();
        let counts = engine.counts(now);
        metrics::EngineReadings { board, counts, now }
    });
    let clients = context.client_count();
    let queue_depths = crate::hub::queue::depths().chain(context.parts.hub.queue_depths());
    let text = metrics::render(&readings, clients, queue_depths);
    warp::reply::with_header(text, "content-type", "text/plain; version=0.0.4").into_response()
}

fn get_state(caller: &Caller, context: &Context) -> Response {
    let (mut board, _) = context.parts.hub.ask(|engine, _| engine.board());
    if !caller.reads_words() {
        privacy::hide_words_in_board(&mut board);
    }
    as_json(&board)
}

fn get_ticket(caller: Caller, context: &Context) -> Result<Response, Refusal> {
    let ticket = context
        .tickets
        .issue(caller)
        .map_err(Refusal::unavailable)?;
    Ok(ticket.into_response())
}

async fn get_session(id: &str, caller: &Caller, context: &Context) -> Result<Response, Refusal> {
    let Parts {
        hub,
        system,
        watcher,
        ..
    } = &context.parts;
    let system = *system;
    // A demo's processes are made up.
    let search = hub
        .ask(|engine, _| engine.job_search(id))
        .filter(|_| watcher.is_some());
    let jobs = match search {
        Some(search) => run_blocking(move || Ok(search.find(system))).await?,
        None => Vec::new(),
    };
    let detail = hub.ask(|engine, _| engine.detail_with_jobs(id, jobs, system));
    let mut detail = detail.ok_or_else(|| Refusal::no_session(id))?;
    if !caller.reads_words() {
        privacy::hide_words_in_detail(&mut detail);
    }
    Ok(as_json(&detail))
}

async fn get_history(parameters: &Parameters, context: &Context) -> Result<Response, Refusal> {
    let query = history_query(parameters)?;
    let wants_only_totals = parameters.contains_key("totals");
    let history = context.parts.history.clone();
    let settings = context.parts.settings.borrow().clone();
    let _permit = context.report_permit.acquire().await;
    run_blocking(move || {
        let mut report = history.report(&query, &settings)?;
        if wants_only_totals {
            report.sessions.clear();
        }
        Ok(as_json(&report))
    })
    .await
}

fn history_query(parameters: &Parameters) -> Result<Query, Refusal> {
    let zone = match parameters.get("zone") {
        None => TimeZone::system(),
        // Browsers still give old names such as `Asia/Calcutta`, which some systems have dropped.
        Some(name) => TimeZone::get(name)
            .or_else(|_| TimeZoneDatabase::bundled().get(name))
            .map_err(|_| {
                Refusal::bad_request("\"zone\" must name a time zone, such as Europe/Paris")
            })?,
    };
    let query = Query {
        from: time_parameter(parameters, "from", 0)?,
        to: time_parameter(parameters, "to", clock::now() + 1)?,
        zone,
        with_timeline: parameters.contains_key("timeline"),
        search: parameters.get("search").cloned().unwrap_or_default(),
    };
    if query.with_timeline && query.to - query.from > LONGEST_TIMELINE_MS {
        return Err(Refusal::bad_request("a timeline spans eight days at most"));
    }
    Ok(query)
}

fn time_parameter(parameters: &Parameters, name: &str, default: Millis) -> Result<Millis, Refusal> {
    let time = match parameters.get(name) {
        Some(text) => text.parse().ok(),
        None => Some(default),
    };
    match time {
        Some(time) if time >= 0 => Ok(time),
        _ => Err(Refusal::bad_request(format!(
            "\"{name}\" must be milliseconds since the epoch"
        ))),
    }
}

async fn post_command(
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

async fn post_hook_event(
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
async fn post_usage(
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

fn as_json(value: &impl serde::Serialize) -> Response {
    warp::reply::json(value).into_response()
}

fn error_response(Refusal(status, message): Refusal) -> Response {
    let body = as_json(&Reply::Error { message });
    warp::reply::with_status(body, status).into_response()
}

fn add_standard_headers(headers: &mut HeaderMap, content_policy: &'static str) {
    // The dashboard's files bring their own rule for caching.
    headers
        .entry(header::CACHE_CONTROL)
        .or_insert(HeaderValue::from_static("no-store"));
    headers.insert(
        header::CONTENT_SECURITY_POLICY,
        HeaderValue::from_static(content_policy),
    );
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    headers.insert(
        header::REFERRER_POLICY,
        HeaderValue::from_static("no-referrer"),
    );
}
