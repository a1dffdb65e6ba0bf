//! Which request gets which answer.

use std::sync::Arc;

use futures_util::Stream;
use pitlane_core::privacy;
use serde_json::json;
use tokio::net::TcpListener;
use warp::http::{HeaderMap, Method, StatusCode};
use warp::path::FullPath;
use warp::reply::{Reply as _, Response};
use warp::{Buf, Filter};

use super::caller::{Caller, Ends, Way};
use super::context::{Context, Parts};
use super::refusal::{Refusal, run_blocking};
use super::reports::{self, Parameters};
use super::response::{self, as_json};
use super::{access, assets, connections, intake, invitation, metrics, pairing, posts, socket};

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
            let result = answer(request, body, context).await;
            response::finish(result, is_mascot)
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
        Route::History => reports::get(&request.parameters, &context).await,
        Route::Session { id } => get_session(id, &caller, &context).await,
        Route::Command => posts::command(headers, body, &caller, &context).await,
        Route::HookEvent => posts::hook_event(headers, body, &context).await,
        Route::HookUsage => posts::usage(headers, body, &context).await,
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
