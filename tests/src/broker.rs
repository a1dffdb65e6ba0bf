//! A real NATS server, by default with the configuration that the docs give.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::lab::{Lab, fetched};
use crate::process::Running;
use crate::sampler::Sampler;
use crate::wait_until;

pub const PASSWORD: &str = "swordfish";
/// As a port, it lets the server choose one.
pub const ANY_PORT: &str = "-1";

pub struct Broker {
    pub port: String,
    pub process: Running,
    _lab: Lab,
}

impl Broker {
    pub fn start() -> Self {
        Self::on_port(ANY_PORT)
    }

    pub fn on_port(port: &str) -> Self {
        Self::with_settings(include_str!("../../docs/nats.conf"), port)
    }

    pub fn with_settings(settings: &str, port: &str) -> Self {
        let lab = Lab::default();
        let settings = lab.write("nats.conf", settings);
        let mut server = lab.command(fetched("nats-server"));
        server
            .env("PITLANE_PASSWORD", PASSWORD)
            .env("TMPDIR", &lab.home);
        let process = Running::quietly(
            server
                .args(["-a", "127.0.0.1", "-p", port, "-l", "log", "-c"])
                .arg(settings),
        );
        let port = wait_until("the broker", || {
            let log = lab.read("log");
            port_in(&log).ok_or(log)
        });
        Self {
            port,
            process,
            _lab: lab,
        }
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// A sampler that has been told to join it.
    pub fn serve(&self, lab: &Lab, name: &str, password: &str) -> Sampler {
        let mut serve = lab.pitlane(&[
            "serve",
            "--port",
            "0",
            "--name",
            name,
            "--nats",
            &self.url(),
        ]);
        lab.launch(
            serve
                .env("PITLANE_NATS_USER", "pitlane")
                .env("PITLANE_NATS_PASSWORD", password),
        )
    }

    pub fn publisher(&self) -> Publisher {
        let mut connection = TcpStream::connect(format!("127.0.0.1:{}", self.port)).unwrap();
        connection.set_nodelay(true).unwrap();
        BufReader::new(&connection)
            .read_line(&mut String::new())
            .unwrap();
        write!(
            connection,
            "CONNECT {{\"verbose\":false,\"user\":\"pitlane\",\"pass\":\"{PASSWORD}\"}}\r\n"
        )
        .unwrap();
        Publisher(connection)
    }
}

fn port_in(log: &str) -> Option<String> {
    let (_, rest) = log.split_once("client connections on 127.0.0.1:")?;
    let (port, _) = rest.split_once('\n')?;
    Some(port.to_owned())
}

/// Sends whatever bytes it is given, as no sampler would.
pub struct Publisher(TcpStream);

impl Publisher {
    pub fn publish(&mut self, subject: &str, payload: &str) {
        self.0
            .write_all(format!("PUB {subject} {}\r\n{payload}\r\n", payload.len()).as_bytes())
            .unwrap();
    }
}
