//! A process that stands in for an agent, under whatever name it is linked to. It obeys lines on
//! its standard input, and ends with it. With the arguments `listen FILE` it is a server, and
//! writes its port there.

use std::io::{self, BufRead};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::time::Duration;

/// A server outlives its input, and must not outlive a failed test by long.
const SERVER_LIFE: Duration = Duration::from_secs(120);

fn main() -> io::Result<()> {
    if let [_, command, file] = &std::env::args().collect::<Vec<_>>()[..]
        && command == "listen"
    {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        std::fs::write(file, listener.local_addr()?.port().to_string())?;
        std::thread::sleep(SERVER_LIFE);
        return Ok(());
    }
    if std::env::args().any(|word| word == "--version")
        && let Ok(version) = std::env::var("STAND_IN_VERSION")
    {
        println!("{version}");
        return Ok(());
    }
    let mut locked_files = Vec::new();
    for line in io::stdin().lock().lines() {
        let line = line?;
        match line.split_once(' ').unwrap_or((&line, "")) {
            ("spin", _) => drop(std::thread::spawn(|| while std::hint::black_box(true) {})),
            ("connect", address) => {
                let mut connection = TcpStream::connect(address)?;
                std::thread::spawn(move || io::copy(&mut connection, &mut io::sink()));
            }
            ("run", script) => drop(shell(script).status()?),
            #[cfg(unix)]
            ("relay", socket) => relay(socket.to_owned())?,
            ("lock", path) => {
                let file = std::fs::File::options()
                    .create(true)
                    .append(true)
                    .open(path)?;
                file.lock()?;
                locked_files.push(file);
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(unix)]
fn shell(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]);
    shell
}

#[cfg(windows)]
fn shell(script: &str) -> Command {
    let mut shell = Command::new("cmd");
    std::os::windows::process::CommandExt::raw_arg(&mut shell, format!("/S /C \"{script}\""));
    shell
}

/// Passes connections on to a socket, whose other end then sees this process. Its port goes into
/// `relay-port`.
#[cfg(unix)]
fn relay(socket: String) -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    std::fs::write("relay-port", listener.local_addr()?.port().to_string())?;
    std::thread::spawn(move || {
        for outer in listener.incoming().flatten() {
            // While no sampler listens, the connection just closes.
            let _ = pass_on(outer, &socket);
        }
    });
    Ok(())
}

#[cfg(unix)]
fn pass_on(mut outer: TcpStream, socket: &str) -> io::Result<()> {
    use std::net::Shutdown;

    let mut inner = std::os::unix::net::UnixStream::connect(socket)?;
    let mut from_outer = outer.try_clone()?;
    let mut to_inner = inner.try_clone()?;
    std::thread::spawn(move || {
        let _ = io::copy(&mut from_outer, &mut to_inner);
        to_inner.shutdown(Shutdown::Both)
    });
    std::thread::spawn(move || {
        let _ = io::copy(&mut inner, &mut outer);
        outer.shutdown(Shutdown::Both)
    });
    Ok(())
}
