//! A webhook that keeps what it is sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::wait_to_see;

#[derive(Clone, Debug)]
pub struct Push {
    pub head: String,
    pub body: Value,
    pub is_accepted: bool,
}

pub struct Phone {
    pub url: String,
    inbox: Arc<Mutex<Inbox>>,
}

struct Inbox {
    /// The status line after its version, and any headers.
    answer: &'static str,
    pushes: Vec<Push>,
}

impl Phone {
    pub const OK: &str = "200 OK";

    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/secret-topic", listener.local_addr().unwrap());
        let inbox = Arc::new(Mutex::new(Inbox {
            answer: Self::OK,
            pushes: Vec::new(),
        }));
        let shared_inbox = inbox.clone();
        std::thread::spawn(move || {
            for connection in listener.incoming() {
                take_push(&connection.unwrap(), &shared_inbox);
            }
        });
        Self { url, inbox }
    }

    pub fn answer_with(&self, answer: &'static str) {
        self.inbox.lock().unwrap().answer = answer;
    }

    pub fn pushes(&self) -> Vec<Push> {
        self.inbox.lock().unwrap().pushes.clone()
    }

    /// Of the pushes that it has accepted.
    pub fn titles(&self) -> Vec<String> {
        let accepted = self.pushes().into_iter().filter(|push| push.is_accepted);
        accepted
            .map(|push| push.body["title"].as_str().unwrap().to_owned())
            .collect()
    }

    #[track_caller]
    pub fn wait_for_titles(&self, titles: &[&str]) {
        wait_to_see(titles, || self.titles());
    }
}

/// `None` if the sender went away first.
fn take_push(mut connection: &TcpStream, inbox: &Mutex<Inbox>) -> Option<()> {
    let mut reader = BufReader::new(connection);
    let mut head = String::new();
    // The head ends with a line that has only "\r\n".
    while reader.read_line(&mut head).ok()? > 2 {}
    let length = head
        .lines()
        .find_map(|header| header.strip_prefix("content-length: ")?.parse().ok())?;
    let body = serde_json::from_reader(reader.take(length)).ok()?;
    let mut inbox = inbox.lock().unwrap();
    let answer = inbox.answer;
    inbox.pushes.push(Push {
        head,
        body,
        is_accepted: answer == Phone::OK,
    });
    write!(connection, "HTTP/1.1 {answer}\r\ncontent-length: 0\r\n\r\n").ok()
}
