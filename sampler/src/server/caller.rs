//! Who makes a request, by which way, and what that allows. Agents can read the token and reach
//! loopback, so whatever runs code as the user takes a device's key.

use std::net::IpAddr;

use pitlane_shared::device::Access;
use warp::http::StatusCode;

use super::refusal::Refusal;

/// The two ends of a connection.
#[derive(Clone, Copy)]
pub struct Ends {
    pub peer: IpAddr,
    pub own: IpAddr,
}

/// How a request has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// From this machine, or through a tunnel that ends on it.
    Local,
    /// Through a proxy on this machine that took it over TLS.
    Encrypted,
    Plain,
}

#[derive(Clone, Debug)]
pub enum Caller {
    Token { is_local: bool },
    Device(KeyHolder),
}

#[derive(Clone, Debug)]
pub struct KeyHolder {
    pub name: String,
    pub is_read_only: bool,
    /// `None` for a command's key, which is not stored.
    pub fingerprint: Option<String>,
}

impl Caller {
    pub fn reads_words(&self) -> bool {
        !matches!(self, Self::Token { is_local: false })
    }

    pub fn is_read_only(&self) -> bool {
        matches!(self, Self::Device(holder) if holder.is_read_only)
    }

    pub fn access(&self) -> Access {
        Access {
            device: match self {
                Self::Token { .. } => None,
                Self::Device(holder) => Some(holder.name.clone()),
            },
            is_read_only: self.is_read_only(),
        }
    }

    /// `deed` begins the refusal, as in "Answering".
    pub fn full_key(&self, deed: &str) -> Result<&KeyHolder, Refusal> {
        match self {
            Self::Device(holder) if !holder.is_read_only => Ok(holder),
            _ => Err(Refusal::new(
                StatusCode::FORBIDDEN,
                format!(
                    "{deed} takes a paired device: run “pitlane pair” on the sampler's machine."
                ),
            )),
        }
    }
}
