//! The TCP connections that a process itself owns, with their byte counters.

use std::cell::OnceCell;
use std::collections::HashMap;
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

use crate::process::Connection;

/// Where `struct tcp_info` has had `tcpi_bytes_acked` and `tcpi_bytes_received` since Linux 4.1.
const BYTES_SENT_AT: usize = 120;
const BYTES_RECEIVED_AT: usize = 128;

/// By inode: the bytes received and sent, where they are counted.
type Established = HashMap<u64, Option<(u64, u64)>>;

/// The kernel walks all its sockets to answer, so it is asked once for many processes, and only if one has any.
#[derive(Default)]
pub struct Table {
    our_network: OnceCell<Option<PathBuf>>,
    ours: OnceCell<Option<Established>>,
}

impl Table {
    /// Those of a process's sockets that are connections.
    pub fn connections(&self, pid: u32, inodes: &[u64]) -> Vec<Connection> {
        if inodes.is_empty() {
            return Vec::new();
        }
        let pick = |all: &Established| {
            inodes
                .iter()
                .filter_map(|&id| {
                    Some(Connection {
                        id,
                        bytes: *all.get(&id)?,
                    })
                })
                .collect()
        };
        let our_network = self
            .our_network
            .get_or_init(|| fs::read_link("/proc/self/ns/net").ok());
        let is_in_our_network = fs::read_link(format!("/proc/{pid}/ns/net")).ok() == *our_network;
        let counted =
            is_in_our_network.then(|| self.ours.get_or_init(ask_kernel).as_ref().map(pick));
        counted.flatten().unwrap_or_else(|| pick(&read_proc(pid)))
    }
}

/// Through one open folder, so that its path is not looked up again for each descriptor.
pub fn inodes(pid: u32) -> Option<Vec<u64>> {
    let (folder, mut listing) = (
        fs::File::open(format!("/proc/{pid}/fd")).ok()?,
        [MaybeUninit::uninit(); 4096],
    );
    let (mut entries, mut inodes) = (rustix::fs::RawDir::new(&folder, &mut listing), Vec::new());
    let inode = |name: &CStr| {
        let mut target = [0; 32];
        let length = rustix::fs::readlinkat_raw(&folder, name, &mut target).ok()?;
        std::str::from_utf8(&target[..length])
            .ok()?
            .strip_prefix("socket:[")?
            .strip_suffix(']')?
            .parse::<u64>()
            .ok()
    };
    while let Some(entry) = entries.next() {
        let entry = entry.ok()?;
        inodes.extend(
            (entry.file_type() == rustix::fs::FileType::Symlink)
                .then(|| inode(entry.file_name()))
                .flatten(),
        );
    }
    Some(inodes)
}

fn ask_kernel() -> Option<Established> {
    let mut table = Established::new();
    dump(AF_INET, SocketId::new_v4(), &mut table)?;
    // A kernel without IPv6 refuses this one.
    dump(AF_INET6, SocketId::new_v6(), &mut table);
    Some(table)
}

fn dump(family: u8, socket_id: SocketId, table: &mut Established) -> Option<()> {
    let mut header = NetlinkHeader::default();
    header.flags = NLM_F_REQUEST | NLM_F_DUMP;
    let (extensions, states) = (ExtensionFlags::INFO, StateFlags::ESTABLISHED);
    let request = InetRequest {
        family,
        protocol: IPPROTO_TCP,
        extensions,
        states,
        socket_id,
    };
    let mut packet = NetlinkMessage::new(header, SockDiagMessage::InetRequest(request).into());
    packet.finalize();
    let mut bytes = vec![0; packet.buffer_len()];
    packet.serialize(&mut bytes);
    let socket = Socket::new(NETLINK_SOCK_DIAG).ok()?;
    socket.send_to(&bytes, &SocketAddr::new(0, 0), 0).ok()?;

    let mut reply = Vec::with_capacity(32 << 10);
    loop {
        reply.clear();
        socket.recv(&mut reply, 0).ok().filter(|&count| count > 0)?;
        let mut rest = reply.as_slice();
        while !rest.is_empty() {
            let message = NetlinkMessage::<SockDiagMessage>::deserialize(rest).ok()?;
            rest = rest
                .get((message.header.length as usize).next_multiple_of(4)..)
                .unwrap_or_default();
            match message.payload {
                NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(response)) => {
                    table.insert(
                        response.header.inode.into(),
                        response.nlas.iter().find_map(byte_counters),
                    );
                }
                NetlinkPayload::Done(done) => return (done.code == 0).then_some(()),
                _ => return None,
            }
        }
    }
}

fn byte_counters(attribute: &Nla) -> Option<(u64, u64)> {
    let Nla::TcpInfo(info) = attribute else {
        return None;
    };
    let counter = |at: usize| Some(u64::from_ne_bytes(*info.get(at..)?.first_chunk()?));
    Some((counter(BYTES_RECEIVED_AT)?, counter(BYTES_SENT_AT)?))
}

/// Without counters, for a process in another network namespace or a kernel without `sock_diag`.
fn read_proc(pid: u32) -> Established {
    const ESTABLISHED: &str = "01";
    let row = |line: &str| {
        let mut fields = line.split_ascii_whitespace();
        (fields.nth(3)? == ESTABLISHED)
            .then(|| fields.nth(5)?.parse().ok())?
            .map(|inode| (inode, None))
    };
    let text = ["tcp", "tcp6"]
        .map(|name| fs::read_to_string(format!("/proc/{pid}/net/{name}")).unwrap_or_default());
    text.iter()
        .flat_map(|text| text.lines())
        .filter_map(row)
        .collect()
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
        assert_eq!(bytes.map(|(received, _)| received), Some(1234));
        assert!(
            found
                .iter()
                .all(|connection| connection.id != inode(&listener))
        );
        assert!(read_proc(std::process::id()).contains_key(&inode(&client)));
    }
}
