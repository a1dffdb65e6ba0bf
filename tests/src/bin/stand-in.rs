//! A process that stands in for an agent, under whatever name it is linked to. It obeys lines on its
//! standard input, and ends with it.

use std::io::{self, BufRead};
use std::net::TcpStream;

fn main() -> io::Result<()> {
    let mut held = Vec::new();
    for line in io::stdin().lock().lines() {
        let line = line?;
        match line.split_once(' ').unwrap_or((&line, "")) {
            ("spin", _) => drop(std::thread::spawn(|| while std::hint::black_box(true) {})),
            ("connect", address) => {
                let mut connection = TcpStream::connect(address)?;
                std::thread::spawn(move || io::copy(&mut connection, &mut io::sink()));
            }
            ("run", script) => drop(
                std::process::Command::new("sh")
                    .args(["-c", script])
                    .status()?,
            ),
            ("lock", path) => {
                let file = std::fs::File::options()
                    .create(true)
                    .append(true)
                    .open(path)?;
                file.lock()?;
                held.push(file);
            }
            _ => {}
        }
    }
    Ok(())
}
