//! Wires the parts together, and runs them until it is told to stop.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use pitlane_agents::all;
use pitlane_core::engine::{Effect, Engine};
use pitlane_core::observation::Observation;
use pitlane_core::rules::Rules;
use pitlane_host::desktop::Notifier;
use pitlane_host::process::VitalsSampler;
use pitlane_host::{System, clock, os, tuning};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use super::demo;
use super::runtime::block_on;
use super::upgrade;
use super::upkeep::Upkeep;
use crate::alerts::{self, Alerts, Notifications, Preferences};
use crate::answers::{self, Switchboard};
use crate::errands::{Checkouts, Ports, Visits};
use crate::history::HistoryHandle;
use crate::hub::Hub;
use crate::relay::{self, Outbox};
use crate::server::{self, Context, Parts};
use crate::settings::{LiveSettings, Overrides, Settings, SettingsFile};
use crate::state::instance::{Instance, Lock};
use crate::state::paths::Paths;
use crate::state::saver::Saver;
use crate::state::tracked_file::TrackedFile;
use crate::state::{board_file, logging, program, token};
use crate::watcher::{self, Probes, Watcher};

/// If the first look round takes longer, on a slow disk say, clients are served meanwhile.
pub const FIRST_LOOK_LIMIT: Duration = Duration::from_secs(1);

pub enum Source {
    Agents,
    /// With so many more busy cars.
    Demo(usize),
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
    match source {
        Source::Agents => {
            let Some(successor) = block_on(watch_agents(paths, settings_file, on_ready))? else {
                return Ok(());
            };
            let failure = os::become_program(Command::new(&successor).arg("serve"));
            Err(failure).with_context(|| format!("cannot run {}", successor.display()))
        }
        Source::Demo(extra) => block_on(play_demo(paths, &settings_file, extra, on_ready)),
    }
}

/// Returns the program that is to take over, if that is why it stopped.
async fn watch_agents(
    paths: &Paths,
    settings_file: SettingsFile,
    on_ready: impl FnOnce(&Instance),
) -> anyhow::Result<Option<PathBuf>> {
    let replacement = upgrade::replacement();
    let lock = Lock::take(paths)?;
    logging::start(paths.log());
    let stop_signal = os::stop_signal()?;
    let settings = settings_file.current();
    let live = settings_file.subscribe();
    let (listener, instance) = listen(paths, &settings).await?;
    let system = watcher::system();

    let preferences = Preferences(Some(paths.preferences()));
    let restored = board_file::load(&paths.board());
    let known_sessions = restored.board.known_sessions();
    let mut engine = Engine::new(settings.rules(), settings.host_name(), false, clock::now());
    *engine.alert_settings() = preferences.load(&settings.notify);
    engine.restore(
        restored.board,
        all::descriptions().collect(),
        restored.clock_step,
        clock::now(),
    );
    let hub = Hub::new(engine);

    let (clicks, clicked) = mpsc::channel(1);
    let notifications =
        Notifications::new(Notifier::new(instance.url(), clicks), paths.notifications());
    let (board_is_back, wait_for_board) = std::sync::mpsc::channel();
    let workers = Workers {
        alerts: Alerts::start(
            hub.clone(),
            live.clone(),
            Some(notifications),
            wait_for_board,
        ),
        history: HistoryHandle::start(
            paths.history(),
            Some(paths.home.clone()),
            live.clone(),
            hub.clone(),
        ),
        saver: Saver::start(paths.board(), restored.run, hub.clone()),
        outbox: Arc::default(),
    };
    workers.take_effects_of(&hub, &live, system);
    tokio::spawn(apply_settings(live.clone(), hub.clone()));

    let (looked, first_look) = oneshot::channel();
    let start = watcher::Start {
        user_home: paths.home.clone(),
        settings_file,
        tracked_file: Some(TrackedFile::new(paths.tracked())),
        known_sessions,
    };
    let on_first_look = move || {
        let _ = board_is_back.send(());
        let _ = looked.send(());
    };
    let watcher =
        Watcher::start(start, system, hub.clone(), on_first_look).context("cannot watch files")?;
    let _ = tokio::time::timeout(FIRST_LOOK_LIMIT, first_look).await;
    // Any sooner, it would tell other hosts that this board is empty.
    let identity = relay::Identity {
        host: settings.host_name(),
        run: restored.run,
    };
    tokio::spawn(relay::follow(
        paths.clone(),
        live.clone(),
        identity,
        hub.clone(),
        workers.outbox.clone(),
    ));

    let switchboard = Switchboard::new(hub.clone());
    tokio::spawn(answers::follow_settings(
        paths.clone(),
        live.clone(),
        switchboard.clone(),
    ));

    let context = Arc::new(Context::new(Parts {
        hub: hub.clone(),
        system,
        watcher: Some(watcher.clone()),
        saver: Some(workers.saver.clone()),
        alerts: workers.alerts.clone(),
        history: workers.history.clone(),
        preferences,
        switchboard,
        paths: paths.clone(),
        address: instance.address,
        settings: live,
        token: instance.token.clone(),
    }));
    tokio::spawn(server::follow_clicks(clicked, context.clone()));
    let upkeep = Upkeep {
        lock,
        instance: instance.clone(),
        saver: workers.saver.clone(),
        watcher,
        hub,
    }
    .start();
    tracing::info!(
        "Pitlane {} is listening on {}",
        program::VERSION,
        instance.address
    );
    on_ready(&instance);

    let successor = tokio::select! {
        () = serve_until_stopped(listener, context, stop_signal) => None,
        path = replacement => Some(path),
    };
    workers.saver.flush();
    workers.history.write_before_stop();
    tracing::info!("stopped");
    upkeep.stop();
    Ok(successor)
}

/// A demo takes no lock, keeps nothing and leaves the desktop alone.
async fn play_demo(
    paths: &Paths,
    settings_file: &SettingsFile,
    extra: usize,
    on_ready: impl FnOnce(&Instance),
) -> anyhow::Result<()> {
    let stop_signal = os::stop_signal()?;
    let settings = settings_file.current();
    let live = settings_file.subscribe();
    let (listener, instance) = listen(paths, &settings).await?;
    let system = watcher::system();

    let rules = Rules {
        answered_agents: Vec::new(),
        ..settings.rules()
    };
    let mut engine = Engine::new(rules, settings.host_name(), true, clock::now());
    *engine.alert_settings() = settings.notify.clone();
    let hub = Hub::new(engine);
    let scratch = tempfile::tempdir()?;
    let (_, nothing_to_wait_for) = std::sync::mpsc::channel();
    let workers = Workers {
        alerts: Alerts::start(hub.clone(), live.clone(), None, nothing_to_wait_for),
        history: HistoryHandle::start(
            scratch.path().join("history.db"),
            None,
            live.clone(),
            hub.clone(),
        ),
        saver: Saver::default(),
        outbox: Arc::default(),
    };
    workers.take_effects_of(&hub, &live, system);
    demo::start(hub.clone(), extra);

    let context = Arc::new(Context::new(Parts {
        switchboard: Switchboard::new(hub.clone()),
        hub,
        system,
        watcher: None,
        saver: None,
        alerts: workers.alerts,
        history: workers.history,
        preferences: Preferences(None),
        paths: paths.clone(),
        address: instance.address,
        settings: live,
        token: instance.token.clone(),
    }));
    on_ready(&instance);
    serve_until_stopped(listener, context, stop_signal).await;
    Ok(())
}

async fn listen(paths: &Paths, settings: &Settings) -> anyhow::Result<(TcpListener, Instance)> {
    let listener = server::listen(&settings.server).await?;
    let instance = Instance::new(listener.local_addr()?, token::load(paths)?);
    Ok((listener, instance))
}

/// The parts that carry out the engine's effects, each away from the engine's lock.
#[derive(Clone)]
struct Workers {
    alerts: Alerts,
    history: HistoryHandle,
    saver: Saver,
    outbox: Arc<Outbox>,
}

impl Workers {
    fn take_effects_of(&self, hub: &Hub, settings: &LiveSettings, system: &'static System) {
        let Self {
            alerts,
            history,
            saver,
            outbox,
        } = self.clone();
        let vitals = sample_vitals(hub.clone(), settings.clone());
        let mut probes = Probes::new(system, hub.clone());
        let checkouts = Checkouts::start(hub.clone());
        let mut ports = Ports::new(system, hub.clone());
        let visits = Visits::start(hub.clone());
        hub.start(move |effect| match effect {
            Effect::ReadCheckout(car, query) => checkouts.ask(car, query),
            Effect::WatchPorts(car, search) => ports.watch(car, search),
            Effect::AwaitVisit(car, awaited) => visits.await_visit(car, awaited),
            Effect::Sample(process, cadence) => vitals.set(process, cadence),
            Effect::Probe(id, probe) => probes.set(id, probe),
            Effect::Record(record) => history.note(record),
            Effect::Publish(id, session) => outbox.put(id, session),
            Effect::AlertsChanged => alerts.wake(),
            Effect::Save { is_urgent } => saver.request(is_urgent),
        });
    }
}

fn sample_vitals(hub: Hub, settings: LiveSettings) -> VitalsSampler {
    let interval = move || settings.borrow().monitor.process_poll_interval;
    VitalsSampler::start(interval, move |samples| {
        let observations = samples
            .into_iter()
            .map(|(process, vitals)| Observation::Vitals(process, vitals));
        hub.observe(observations.collect());
    })
}

async fn serve_until_stopped(
    listener: TcpListener,
    context: Arc<Context>,
    stop_signal: impl Future<Output = ()>,
) {
    tokio::select! {
        () = server::serve(listener, context.clone()) => {}
        () = context.stop.notified() => {}
        () = stop_signal => {}
    }
}

async fn apply_settings(mut live: LiveSettings, hub: Hub) {
    let mut before = live.borrow_and_update().clone();
    while live.changed().await.is_ok() {
        let settings = live.borrow_and_update().clone();
        hub.ask(|engine, _| {
            let chosen = engine.alert_settings().clone();
            *engine.alert_settings() = alerts::merge(&before.notify, &settings.notify, chosen);
            engine.configure(settings.rules());
        });
        before = settings;
        tracing::info!("the settings were read again");
    }
}
