//! A sampler and a stand-in of the test's own, in a scratch home. The user's agents are out of its
//! sight.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use pitlane_agents::all;
use pitlane_host::{clock, environment, os};
use pitlane_shared::{Board, State};

use crate::client::Client;
use crate::run::runtime::block_on;
use crate::state::paths::Paths;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// The user is watching this terminal, which must not keep the alert from coming.
const SETTINGS: &str = "notify: {away_after: 0s}\nserver: {port: 0}\n";

/// The test ends by itself on a signal, so that it leaves no process and no file behind.
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn ensure_not_interrupted() -> anyhow::Result<()> {
    ensure!(!IS_INTERRUPTED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}

struct KillOnDrop(Child);

pub struct Fixture {
    pub client: Client,
    stand_in: KillOnDrop,
    /// The other end of the stand-in's connection.
    api: Option<TcpStream>,
    _sampler: KillOnDrop,
    home: tempfile::TempDir,
}

impl Fixture {
    pub fn start(user_paths: &Paths) -> anyhow::Result<Self> {
        std::thread::spawn(|| {
            block_on(async {
                os::stop_signal()?.await;
                IS_INTERRUPTED.store(true, Ordering::Relaxed);
                Ok(())
            })
        });
        // The error's own text would name the folder.
        let home = tempfile::tempdir()
            .map_err(|error| anyhow!("cannot make a temporary folder: {}", error.kind()))?;
        let paths = Paths {
            home: home.path().to_owned(),
            config: home.path().to_owned(),
            state: home.path().join("state"),
        };
        let program = std::env::current_exe()?;
        let mut stand_in = Command::new(&program);
        stand_in.arg("stand-in").stdin(Stdio::piped());
        let stand_in = KillOnDrop(stand_in.spawn().context("cannot start the stand-in")?);
        pitlane_agents::rehearse(home.path(), stand_in.0.id(), State::Idle, clock::now())?;

        let mut serve = Command::new(&program);
        serve.arg("serve").stdout(Stdio::null());
        isolate(&mut serve, &paths, user_paths)?;
        let sampler = KillOnDrop(serve.spawn().context("cannot start a sampler")?);
        let client = wait(|| Ok(Client::find(&paths).ok()))?;
        Ok(Self {
            client,
            stand_in,
            api: None,
            _sampler: sampler,
            home,
        })
    }

    pub fn pid(&self) -> u32 {
        self.stand_in.0.id()
    }

    pub fn set_state(&self, state: State) -> anyhow::Result<()> {
        pitlane_agents::rehearse(self.home.path(), self.pid(), state, clock::now())?;
        Ok(())
    }

    pub fn connect(&mut self) -> anyhow::Result<()> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let input = self.stand_in.0.stdin.as_mut().context("it has no input")?;
        writeln!(input, "{}", listener.local_addr()?)?;
        listener.set_nonblocking(true)?;
        let (api, _) = wait(|| Ok(listener.accept().ok()))?;
        self.api = Some(api);
        Ok(())
    }

    /// Sends the stand-in a little of a reply.
    pub fn stream(&self) -> anyhow::Result<()> {
        let mut api = self.api.as_ref().context("it has no connection")?;
        Ok(api.write_all(&[0; 200])?)
    }

    pub fn kill(&mut self) -> anyhow::Result<()> {
        Ok(self.stand_in.0.kill()?)
    }

    /// Waits until `find` finds something on the board.
    pub fn wait_for<T>(&self, find: impl Fn(&Board) -> Option<T>) -> anyhow::Result<T> {
        wait(|| Ok(find(&self.client.board()?)))
    }
}

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The sampler keeps this terminal's desktop, and none of the user's folders or settings.
fn isolate(serve: &mut Command, paths: &Paths, user_paths: &Paths) -> anyhow::Result<()> {
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("PITLANE_") {
            serve.env_remove(name);
        }
    }
    for name in all::variables() {
        serve.env_remove(name);
    }
    if environment::variable("XAUTHORITY").is_none() {
        serve.env("XAUTHORITY", user_paths.home.join(".Xauthority"));
    }
    let settings = paths.home.join("config.yaml");
    std::fs::write(&settings, SETTINGS)?;
    serve
        .env(environment::HOME_VARIABLE, &paths.home)
        .env("PITLANE_CONFIG", settings)
        .env("PITLANE_STATE_DIR", &paths.state)
        .env("PITLANE_PROCESS_ROOT", std::process::id().to_string());
    Ok(())
}

fn wait<T>(mut look: impl FnMut() -> anyhow::Result<Option<T>>) -> anyhow::Result<T> {
    let deadline = Instant::now() + TIME_LIMIT;
    while Instant::now() < deadline {
        ensure_not_interrupted()?;
        if let Some(found) = look()? {
            return Ok(found);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    bail!("not seen in {} s", TIME_LIMIT.as_secs())
}
