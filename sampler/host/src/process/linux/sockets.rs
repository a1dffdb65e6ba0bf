//! The TCP connections that a process itself owns, with their byte counters, and its ports.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::CStr;
use std::fs;
use std::mem::MaybeUninit;
use std::path::PathBuf;

use netlink_packet_core::{
    NLM_F_DUMP, NLM_F_REQUEST, NetlinkHeader, NetlinkMessage, NetlinkPayload,
};
use netlink_packet_sock_diag::SockDiagMessage;
use netlink_packet_sock_diag::constants::{AF_INET, AF_INET6, IPPROTO_TCP};
use netlink_packet_sock_diag::inet::nlas::Nla;
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
use netlink_sys::{Socket, SocketAddr, protocols::NETLINK_SOCK_DIAG};

use crate::process::footprint::{ByteCounts, Connection};

// These are the offsets of `tcpi_bytes_acked` and `tcpi_bytes_received` in `struct tcp_info`,
// which has had them since Linux 4.1.
const BYTES_SENT_AT: usize = 120;
const BYTES_RECEIVED_AT: usize = 128;

/// Established connections by inode, with the bytes received and sent where they are counted.
type Established = HashMap<u64, Option<ByteCounts>>;

/// The established connections at one moment.
///
/// The kernel walks all its sockets to list them. It is therefore asked once for many processes,
/// and only if one of them has a socket.
#[derive(Default)]
pub struct Table {
    our_namespace: OnceCell<Option<PathBuf>>,
    /// The connections in our own network namespace, or `None` if the kernel did not list them.
    our_connections: OnceCell<Option<Established>>,
}

impl Table {
    /// Those of a process's sockets that are connections.
    pub fn connections(&self, pid: u32, inodes: &[u64]) -> Vec<Connection> {
        if inodes.is_empty() {
            return Vec::new();
        }
        if self.is_in_our_namespace(pid)
            && let Some(established) = self.our_connections.get_or_init(list_with_sock_diag)
        {
            return connections_among(inodes, established);
        }
        connections_among(inodes, &list_from_proc(pid))
    }

    fn is_in_our_namespace(&self, pid: u32) -> bool {
        let ours = self
            .our_namespace
            .get_or_init(|| fs::read_link("/proc/self/ns/net").ok());
        let theirs = fs::read_link(format!("/proc/{pid}/ns/net")).ok();
        theirs == *ours
    }
}

fn connections_among(inodes: &[u64], established: &Established) -> Vec<Connection> {
    let mut connections = Vec::new();
    for &inode in inodes {
        if let Some(&bytes) = established.get(&inode) {
            connections.push(Connection { id: inode, bytes });
        }
    }
    connections
}

/// The inodes of all the sockets that a process has open.
pub fn inodes(pid: u32) -> Option<Vec<u64>> {
    // The folder is opened once, so that its path is not looked up again for each descriptor.
    let folder = fs::File::open(format!("/proc/{pid}/fd")).ok()?;
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut entries = rustix::fs::RawDir::new(&folder, &mut buffer);
    let mut inodes = Vec::new();
    while let Some(entry) = entries.next() {
        let entry = entry.ok()?;
        if entry.file_type() == rustix::fs::FileType::Symlink
            && let Some(inode) = socket_inode(&folder, entry.file_name())
        {
            inodes.push(inode);
        }
    }
    Some(inodes)
}

/// The link of a descriptor that is a socket reads `socket:[INODE]`.
fn socket_inode(folder: &fs::File, descriptor: &CStr) -> Option<u64> {
    let mut buffer = [0; 32];
    let length = rustix::fs::readlinkat_raw(folder, descriptor, &mut buffer).ok()?;
    let target = std::str::from_utf8(&buffer[..length]).ok()?;
    let inode = target.strip_prefix("socket:[")?.strip_suffix(']')?;
    inode.parse().ok()
}

fn list_with_sock_diag() -> Option<Established> {
    let mut established = Established::new();
    add_family(AF_INET, SocketId::new_v4(), &mut established)?;
    // A kernel without IPv6 refuses this request, which is not a failure.
    let _ = add_family(AF_INET6, SocketId::new_v6(), &mut established);
    Some(established)
}

/// Adds the connections of one address family. It returns `None` on any failure.
fn add_family(family: u8, socket_id: SocketId, established: &mut Established) -> Option<()> {
    let request = dump_request(family, socket_id);
    let socket = Socket::new(NETLINK_SOCK_DIAG).ok()?;
    let kernel = SocketAddr::new(0, 0);
    socket.send_to(&request, &kernel, 0).ok()?;

    let mut reply = Vec::with_capacity(32 << 10);
    loop {
        reply.clear();
        let received = socket.recv(&mut reply, 0).ok()?;
        if received == 0 {
            return None;
        }
        let mut rest = reply.as_slice();
        while !rest.is_empty() {
            let message = NetlinkMessage::<SockDiagMessage>::deserialize(rest).ok()?;
            let padded_length = (message.header.length as usize).next_multiple_of(4);
            rest = rest.get(padded_length..).unwrap_or_default();
            match message.payload {
                NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(response)) => {
                    let bytes = response.nlas.iter().find_map(byte_counters);
                    established.insert(response.header.inode.into(), bytes);
                }
                NetlinkPayload::Done(done) if done.code == 0 => return Some(()),
                _ => return None,
            }
        }
    }
}

/// A request for all established TCP connections of a family, each with its `tcp_info`.
fn dump_request(family: u8, socket_id: SocketId) -> Vec<u8> {
    let mut header = NetlinkHeader::default();
    header.flags = NLM_F_REQUEST | NLM_F_DUMP;
    let request = InetRequest {
        family,
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::INFO,
        states: StateFlags::ESTABLISHED,
        socket_id,
    };
    let mut packet = NetlinkMessage::new(header, SockDiagMessage::InetRequest(request).into());
    packet.finalize();
    let mut bytes = vec![0; packet.buffer_len()];
    packet.serialize(&mut bytes);
    bytes
}

/// The bytes received and sent, if the attribute is a `tcp_info` that has them.
fn byte_counters(attribute: &Nla) -> Option<ByteCounts> {
    let Nla::TcpInfo(info) = attribute else {
        return None;
    };
    Some(ByteCounts {
        received: read_u64(info, BYTES_RECEIVED_AT)?,
        sent: read_u64(info, BYTES_SENT_AT)?,
    })
}

fn read_u64(bytes: &[u8], offset: usize) -> Option<u64> {
    let field = bytes.get(offset..)?.first_chunk()?;
    Some(u64::from_ne_bytes(*field))
}

/// Lists connections without their byte counters. This is for a process in another network
/// namespace, or a kernel without `sock_diag`.
fn list_from_proc(pid: u32) -> Established {
    const ESTABLISHED: &str = "01";
    let sockets = sockets_in_proc(pid, ESTABLISHED).into_iter();
    sockets.map(|socket| (socket.inode, None)).collect()
}

pub fn listening_ports(pids: &[u32]) -> BTreeSet<u16> {
    const LISTENING: &str = "0A";
    let mut ports = BTreeSet::new();
    for &pid in pids {
        let Some(own) = inodes(pid).filter(|own| !own.is_empty()) else {
            continue;
        };
        for listener in sockets_in_proc(pid, LISTENING) {
            if own.contains(&listener.inode) {
                ports.insert(listener.port);
            }
        }
    }
    ports
}

struct ListedSocket {
    inode: u64,
    port: u16,
}

/// All that are in one state in a process's network namespace.
fn sockets_in_proc(pid: u32, state: &str) -> Vec<ListedSocket> {
    let mut sockets = Vec::new();
    for name in ["tcp", "tcp6"] {
        let table = fs::read_to_string(format!("/proc/{pid}/net/{name}")).unwrap_or_default();
        sockets.extend(table.lines().filter_map(|row| socket_in_state(row, state)));
    }
    sockets
}

/// Reads a row of `/proc/PID/net/tcp`.
fn socket_in_state(row: &str, state: &str) -> Option<ListedSocket> {
    const ADDRESS_COLUMN: usize = 1;
    const STATE_COLUMN: usize = 3;
    const INODE_COLUMN: usize = 9;

    let column = |index| row.split_ascii_whitespace().nth(index);
    if column(STATE_COLUMN)? != state {
        return None;
    }
    let (_, port) = column(ADDRESS_COLUMN)?.split_once(':')?;
    Some(ListedSocket {
        inode: column(INODE_COLUMN)?.parse().ok()?,
        port: u16::from_str_radix(port, 16).ok()?,
    })
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{TcpListener, TcpStream};
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn a_connection_is_found_with_its_bytes_and_a_listener_is_not() {
        let inode = |fd: &dyn std::os::fd::AsRawFd| {
            fs::metadata(format!("/proc/self/fd/{}", fd.as_raw_fd()))
                .unwrap()
                .ino()
        };
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut server, _) = listener.accept().unwrap();
        server.write_all(&[0; 1234]).unwrap();
        client.read_exact(&mut [0; 1234]).unwrap();

        let found =
            Table::default().connections(std::process::id(), &inodes(std::process::id()).unwrap());
        let bytes = found
            .iter()
            .find(|connection| connection.id == inode(&client))
            .unwrap()
            .bytes;
        assert_eq!(bytes.map(|bytes| bytes.received), Some(1234));
        assert!(
            found
                .iter()
                .all(|connection| connection.id != inode(&listener))
        );
        assert!(list_from_proc(std::process::id()).contains_key(&inode(&client)));
    }
}
