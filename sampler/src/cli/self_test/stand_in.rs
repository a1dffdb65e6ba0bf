//! The process that stands in for an agent. It shares the terminal that the test was started in.

use std::io;
use std::net::TcpStream;

/// Reads an address from its input, and then takes all that is sent from there, as from a model's
/// API.
pub fn run() -> io::Result<()> {
    let mut address = String::new();
    if io::stdin().read_line(&mut address)? == 0 {
        return Ok(());
    }
    let mut connection = TcpStream::connect(address.trim())?;
    io::copy(&mut connection, &mut io::sink())?;
    Ok(())
}
