//! Wires the parts together, and runs them until it is told to stop.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use pitlane_shared::{Board, Command, Detail};
use tokio::sync::{mpsc, oneshot};

use crate::alerts::{self, Alerts, Preferences, Pusher};
use crate::approvals::Approvals;
use crate::desktop::Notifier;
use crate::engine::{Effect, Engine, Observation};
use crate::history::HistoryHandle;
use crate::hub::Hub;
use crate::instance::{self, Instance, Lock};
use crate::paths::Paths;
use crate::process::VitalsSampler;
use crate::relay::{self, Outbox};
use crate::server::{self, Context};
use crate::settings::{LiveSettings, Overrides, SettingsFile};
use crate::watch::Watch;
use crate::{clock, demo, logging, tuning};

/// If the first look round takes longer, on a slow disk say, clients are served meanwhile.
const FIRST_LOOK_LIMIT: Duration = Duration::from_secs(1);

pub enum Source {
    Agents,
    /// With so many more busy cars.
    Demo(usize),
}

/// Runs `work` on a runtime of one thread, and does not wait for what it leaves behind.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(16)
        .build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

/// `on_ready` is called when the dashboard can be opened.
pub fn run(
    paths: &Paths,
    overrides: Overrides,
    source: Source,
    on_ready: impl FnOnce(&Instance),
) -> anyhow::Result<()> {
    tuning::apply();
    let settings_file = SettingsFile::open(paths, overrides)?;
    let is_demo = matches!(source, Source::Demo(_));
    let lock = (!is_demo).then(|| Lock::take(paths)).transpose()?;
    if !is_demo {
        logging::start(paths.log());
    }
    block_on(async {
        let stopped = stop_signal()?;
        let (settings, live_settings) = (settings_file.current(), settings_file.subscribe());
        let listener = server::listen(&settings.server).await?;
        let instance = Instance::new(listener.local_addr()?, instance::token(paths)?);
        let preferences = Preferences((!is_demo).then(|| paths.preferences()));
        let mut engine = Engine::new(
            settings.clone(),
            settings.host_name(),
            is_demo,
            clock::now(),
        );
        *engine.alerts() = preferences.load(&settings.notify);
        let hub = Hub::new(engine);

        let (clicks, clicked) = mpsc::channel(1);
        let alerts = Alerts::start(
            hub.clone(),
            (!is_demo).then(|| {
                (
                    Notifier::new(instance.url(), clicks),
                    Pusher::start(live_settings.clone()),
                )
            }),
        );
        let scratch = is_demo.then(tempfile::tempdir).transpose()?;
        let store = scratch.as_ref().map_or_else(
            || paths.history(),
            |scratch| scratch.path().join("history.db"),
        );
        let history = HistoryHandle::start(
            store,
            (!is_demo).then(|| paths.home.clone()),
            live_settings.clone(),
            hub.clone(),
        );
        let outbox = Arc::<Outbox>::default();
        if !is_demo {
            tokio::spawn(relay::follow(
                paths.clone(),
                live_settings.clone(),
                settings.host_name(),
                hub.clone(),
                outbox.clone(),
            ));
        }
        let (effect_alerts, effect_history) = (alerts.clone(), history.clone());
        start_engine(&hub, &live_settings, move |effect, engine| match effect {
            Effect::Alert(incident) => effect_alerts.alert(incident, engine.alerts()),
            Effect::Resolved { session, kind } => effect_alerts.resolved(session, kind),
            Effect::Record(session, log) => effect_history.note(session, log),
            Effect::Publish(id, session) => outbox.put(id, session),
            Effect::Sample(..) | Effect::LookForApproval(..) => {}
        });
        tokio::spawn(apply_settings(live_settings.clone(), hub.clone()));
        let watch = match source {
            Source::Agents => {
                let watch = start_watching(paths.clone(), settings_file, &hub).await?;
                #[cfg(unix)]
                tokio::spawn(crate::agents::codex::daemon::follow(
                    paths.home.clone(),
                    live_settings.clone(),
                    hub.clone(),
                ));
                Some(watch)
            }
            Source::Demo(extra) => {
                demo::start(hub.clone(), extra);
                None
            }
        };

        let context = Arc::new(Context::new(
            hub,
            watch,
            alerts,
            history.clone(),
            preferences,
            live_settings,
            instance.token.clone(),
        ));
        tokio::spawn(follow_clicks(clicked, context.clone()));
        lock.iter().for_each(|lock| lock.announce(&instance));
        tracing::info!(
            "Pitlane {} is listening on {}",
            env!("CARGO_PKG_VERSION"),
            instance.address
        );
        on_ready(&instance);
        tokio::select! {
            () = server::serve(listener, context.clone()) => {}
            () = context.stop.notified() => {}
            () = stopped => {}
        }
        history.catch_up();
        tracing::info!("stopped");
        Ok(())
    })
}

/// What a sampler would see now, for when none may be running. It alerts no one and keeps nothing.
pub async fn look_once(
    paths: &Paths,
    settings_file: SettingsFile,
) -> anyhow::Result<(Board, Vec<Detail>)> {
    let scratch = tempfile::tempdir()?;
    let settings = Arc::new(settings_file.current().without_privacy());
    let hub = Hub::new(Engine::new(
        settings.clone(),
        settings.host_name(),
        false,
        clock::now(),
    ));
    start_engine(&hub, &settings_file.subscribe(), |_, _| {});
    let _watch = start_watching(
        Paths {
            state: scratch.path().to_owned(),
            ..paths.clone()
        },
        settings_file,
        &hub,
    )
    .await?;
    let look = |engine: &mut Engine, _| {
        let (board, _) = engine.board();
        let details = board
            .sessions
            .iter()
            .filter_map(|session| engine.detail(&session.id))
            .collect();
        (board, details)
    };
    Ok(hub.ask(look))
}

/// `tell` gets the effects that go beyond looking at processes.
fn start_engine(
    hub: &Hub,
    settings: &LiveSettings,
    mut tell: impl FnMut(Effect, &mut Engine) + Send + 'static,
) {
    let (vitals_hub, approvals) = (hub.clone(), Approvals::start(hub.clone()));
    let vitals = VitalsSampler::start(settings.clone(), move |samples| {
        vitals_hub.observe(
            samples
                .into_iter()
                .map(|(process, vitals)| Observation::Vitals(process, vitals))
                .collect(),
        );
    });
    hub.start(move |effect, engine| match effect {
        Effect::Sample(process, cadence) => vitals.set(process, cadence),
        Effect::LookForApproval(key, probe) => approvals.set(key, probe),
        other => tell(other, engine),
    });
}

async fn start_watching(
    paths: Paths,
    settings_file: SettingsFile,
    hub: &Hub,
) -> anyhow::Result<Watch> {
    let (looked, first_look) = oneshot::channel();
    let watch =
        Watch::start(paths, settings_file, hub.clone(), looked).context("cannot watch files")?;
    let _ = tokio::time::timeout(FIRST_LOOK_LIMIT, first_look).await;
    Ok(watch)
}

async fn apply_settings(mut live: LiveSettings, hub: Hub) {
    let mut before = live.borrow_and_update().clone();
    while live.changed().await.is_ok() {
        let settings = live.borrow_and_update().clone();
        let before = std::mem::replace(&mut before, settings.clone());
        let apply = move |engine: &mut Engine, _| {
            *engine.alerts() =
                alerts::merge(&before.notify, &settings.notify, engine.alerts().clone());
            engine.configure(settings);
        };
        hub.ask(apply);
        tracing::info!("the settings were read again");
    }
}

async fn follow_clicks(mut clicked: mpsc::Receiver<String>, context: Arc<Context>) {
    while let Some(id) = clicked.recv().await {
        if let Err(refusal) = server::run_command(Command::Focus { id: Some(id) }, &context).await {
            tracing::warn!("{}", refusal.1);
        }
    }
}

/// The handlers are in place when this returns, so an early signal is not lost.
#[cfg(unix)]
fn stop_signal() -> anyhow::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> anyhow::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
