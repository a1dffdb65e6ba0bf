//! The bytes of each TCP connection, which macOS gives an ordinary user only through `nettop`.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::process::footprint::ByteCounts;
use crate::program::Call;

/// Left running, `nettop` is known to spin, so each sample is a run of its own.
const ONE_SAMPLE: [&str; 8] = [
    "-n",
    "-x",
    "-L",
    "1",
    "-m",
    "tcp",
    "-J",
    "bytes_in,bytes_out",
];
/// If it fails or is slow, it is left alone for so long. Cars churn meanwhile on CPU and
/// connections.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(300);
/// After a slower sample there are no byte counts for a while.
const TIME_LIMIT: Duration = Duration::from_secs(1);

thread_local! {
    static FAILED_AT: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// By PID and local port.
pub fn byte_counts(pids: &[u32]) -> Option<HashMap<(u32, u16), ByteCounts>> {
    let is_resting = FAILED_AT
        .get()
        .is_some_and(|at| at.elapsed() < REST_AFTER_FAILURE);
    if is_resting || pids.is_empty() {
        return None;
    }
    let mut call = Call::new("nettop", ONE_SAMPLE).with_time_limit(TIME_LIMIT);
    for pid in pids {
        call.arguments.extend(["-p".into(), pid.to_string()]);
    }
    let counts = call.run().ok().and_then(|table| parse(&table));
    FAILED_AT.set(counts.is_none().then(Instant::now));
    counts
}

/// After a heading, each process has a row, followed by one for each of its sockets.
fn parse(table: &str) -> Option<HashMap<(u32, u16), ByteCounts>> {
    let mut rows = table.lines();
    let heading = rows.next()?;
    if !heading.ends_with(",bytes_in,bytes_out,") {
        return None;
    }
    let mut counts = HashMap::new();
    let mut pid = None;
    for row in rows {
        // A name can hold commas, so the fields are taken from the right.
        let fields: Vec<&str> = row.rsplitn(4, ',').collect();
        let ["", sent, received, subject] = fields[..] else {
            continue;
        };
        let Some((local_address, _)) = subject.split_once("<->") else {
            pid = last_number(subject);
            continue;
        };
        if let (Some(pid), Some(port)) = (pid, last_number(local_address))
            && let (Ok(received), Ok(sent)) = (received.parse(), sent.parse())
        {
            counts.insert((pid, port), ByteCounts { received, sent });
        }
    }
    Some(counts)
}

/// A PID and an IPv6 port follow a dot, and an IPv4 port a colon.
fn last_number<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.rsplit(['.', ':']).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(received: u64, sent: u64) -> ByteCounts {
        ByteCounts { received, sent }
    }

    #[test]
    fn each_socket_belongs_to_the_process_above_it() {
        let table = "\
,bytes_in,bytes_out,
2.1.358.4410,90700,5020,
tcp4 192.0.2.7:57853<->198.51.100.9:443,90001,4400,
tcp6 2001:db8::5.51000<->2001:db8::9.443,699,620,
tcp4 *:8080<->*:*,,,
Code Helper, (P.911,0,12,
tcp6 fe80::1%lo0.1024<->fe80::1%lo0.1025,0,12,
";
        let expected = [
            ((4410, 57853), bytes(90_001, 4400)),
            ((4410, 51000), bytes(699, 620)),
            ((911, 1024), bytes(0, 12)),
        ];
        assert_eq!(parse(table), Some(expected.into()));
    }

    #[test]
    fn a_column_of_times_is_passed_over_and_anything_else_is_no_count() {
        let table = "\
time,,bytes_in,bytes_out,
14:27:35.295869,node.77,5,6,
14:27:35.295870,tcp4 192.0.2.7:5<->192.0.2.8:6,5,6,
";
        assert_eq!(parse(table), Some([((77, 5), bytes(5, 6))].into()));
        assert_eq!(parse(",bytes_in,bytes_out,\n"), Some(HashMap::new()));
        assert_eq!(parse("usage: nettop [-n]"), None);
        assert_eq!(parse(""), None);
    }
}
