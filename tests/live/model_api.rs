//! A model API in four dialects. Side calls, for a title say, are answered at once; each main call
//! is handed to the test, which answers it when and how it likes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};

use pitlane_tests::{PATIENCE, with_fields};
use serde_json::{Value, json};

pub const OUTPUT_TOKENS: u64 = 40;
const SIDE_CALL_INPUT_TOKENS: u64 = 300;
/// A call with one of these in it is a side call, although it offers tools.
const SIDE_CALL_PHRASES: [&str; 5] = [
    "SUGGESTION MODE",
    "single-line task title",
    "stepped away",
    "managed memory extraction",
    "\"Warmup\"",
];

pub struct ModelApi {
    pub url: String,
    calls: Receiver<Call>,
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Messages,
    Responses,
    Chat,
    Gemini,
}

pub struct Call {
    pub request: String,
    connection: TcpStream,
    dialect: Dialect,
    number: u32,
    model: Value,
    input_tokens: u64,
    /// Added to the usage that it reports, in its dialect.
    pub usage: Value,
    /// Each with its line end.
    pub headers: String,
    has_begun: bool,
    said: String,
    /// Dropped with the call, after which the connection takes another.
    _turn: Sender<()>,
}

impl ModelApi {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (sender, calls) = mpsc::channel();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let sender = sender.clone();
                std::thread::spawn(move || while serve(&connection, &sender).is_some() {});
            }
        });
        Self { url, calls }
    }

    pub fn waiting(&self) -> impl Iterator<Item = Call> {
        self.calls.try_iter()
    }

    /// The next main call, which will report so many tokens of input.
    pub fn next(&self, input_tokens: u64) -> Option<Call> {
        self.calls.recv_timeout(2 * PATIENCE).ok().map(|call| Call {
            input_tokens,
            ..call
        })
    }
}

impl Dialect {
    fn of(request_line: &str) -> Option<Self> {
        let paths = [
            ("/v1/messages", Self::Messages),
            ("/responses", Self::Responses),
            ("/chat/", Self::Chat),
            (":streamgenerate", Self::Gemini),
        ];
        let found = paths
            .into_iter()
            .find(|(path, _)| request_line.contains(path));
        found.map(|(_, dialect)| dialect)
    }
}

/// Its first line in lower case, and its body. `None` once the agent has hung up.
fn read_request(connection: &TcpStream) -> Option<(String, Vec<u8>)> {
    let mut reader = BufReader::new(connection);
    let head: Vec<String> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .map(|line| line.to_lowercase())
        .collect();
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    Some((head.into_iter().next()?, body))
}

/// Answers one request, or waits until the test has. `None` when the connection is over.
fn serve(connection: &TcpStream, calls: &Sender<Call>) -> Option<()> {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let (request_line, body) = read_request(connection)?;
    let request = serde_json::from_slice(&body).unwrap_or(Value::Null);
    let text = String::from_utf8_lossy(&body);
    let dialect = Dialect::of(&request_line);
    let (turn, answered) = mpsc::channel();
    connection.set_nodelay(true).ok()?;
    let mut call = Call {
        request: text.to_string(),
        connection: connection.try_clone().ok()?,
        dialect: dialect.unwrap_or(Dialect::Gemini),
        number: COUNT.fetch_add(1, Ordering::Relaxed),
        model: request["model"].clone(),
        input_tokens: SIDE_CALL_INPUT_TOKENS,
        usage: json!({}),
        headers: String::new(),
        has_begun: false,
        said: String::new(),
        _turn: turn,
    };
    let has_tools = request["tools"]
        .as_array()
        .is_some_and(|tools| !tools.is_empty())
        || text.contains("\"additional_tools\"");
    let is_side_call = SIDE_CALL_PHRASES.iter().any(|phrase| text.contains(phrase));
    match request_line {
        line if line.starts_with("head ") => {
            return call
                .connection
                .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")
                .ok();
        }
        line if line.contains("count") => {
            let tokens = SIDE_CALL_INPUT_TOKENS;
            call.send_json(200, &json!({"input_tokens": tokens, "totalTokens": tokens}))
        }
        line if line.contains(":generatecontent") => call.send_json(
            200,
            &call.gemini(
                &json!({"text": "{\"reasoning\":\"\",\"next_speaker\":\"user\"}"}),
                true,
            ),
        ),
        _ if dialect.is_none() => call.send_json(404, &json!({})),
        _ if dialect == Some(Dialect::Messages) && request["stream"] != true => {
            call.send_json(200, &call.message(&json!([{"type": "text", "text": "ok"}])))
        }
        _ if has_tools && !is_side_call => {
            calls.send(call).ok()?;
            return answered.recv().is_err().then_some(());
        }
        _ => call.reply("{\"title\":\"A title\"}"),
    }
    Some(())
}

impl Call {
    /// The agent may have hung up, which is its right.
    fn write(&mut self, text: &str) {
        let _ = self.connection.write_all(text.as_bytes());
    }

    fn send_json(&mut self, status: u16, body: &Value) {
        self.write(&format!(
            "HTTP/1.1 {status} X\r\ncontent-type: application/json\r\n\
             {}content-length: {}\r\n\r\n{body}",
            self.headers,
            body.to_string().len()
        ));
    }

    fn send_chunk(&mut self, text: &str) {
        self.write(&format!("{:x}\r\n{text}\r\n", text.len()));
    }

    fn send_event(&mut self, data: Value) {
        let name = data["type"]
            .as_str()
            .map(|name| format!("event: {name}\n"))
            .unwrap_or_default();
        self.send_chunk(&format!("{name}data: {data}\n\n"));
    }

    fn with_more_usage(&self, usage: Value) -> Value {
        with_fields(usage, self.usage.clone())
    }

    fn message(&self, content: &Value) -> Value {
        let usage =
            self.with_more_usage(json!({"input_tokens": self.input_tokens, "output_tokens": 1}));
        json!({
            "id": format!("msg_{}", self.number),
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": content,
            "stop_reason": null,
            "usage": usage,
        })
    }

    fn gemini(&self, part: &Value, is_last: bool) -> Value {
        let usage = self.with_more_usage(json!({
            "promptTokenCount": self.input_tokens,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": self.input_tokens + OUTPUT_TOKENS,
        }));
        json!({
            "candidates": [{
                "content": {"role": "model", "parts": [part]},
                "finishReason": is_last.then_some("STOP"),
            }],
            "usageMetadata": is_last.then_some(usage),
        })
    }

    fn send_chat(&mut self, delta: Value, finish: Option<&str>) {
        let usage = self.with_more_usage(json!({
            "prompt_tokens": self.input_tokens,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": self.input_tokens + OUTPUT_TOKENS,
        }));
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
        self.send_event(json!({
            "id": format!("chat_{}", self.number),
            "object": "chat.completion.chunk",
            "model": self.model,
            "choices": [choice],
            "usage": finish.map(|_| usage),
        }));
    }

    fn reply_item(&self, content: Value) -> Value {
        json!({
            "type": "message",
            "id": format!("msg_{}", self.number),
            "role": "assistant",
            "content": content,
        })
    }

    fn begin(&mut self) {
        if std::mem::replace(&mut self.has_begun, true) {
            return;
        }
        self.write(
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n",
        );
        self.write(&self.headers.clone());
        self.write(
            "x-codex-primary-used-percent: 25\r\nx-codex-primary-window-minutes: 300\r\n\r\n",
        );
        match self.dialect {
            Dialect::Messages => self.send_event(json!({
                "type": "message_start",
                "message": self.message(&json!([])),
            })),
            Dialect::Responses => self.send_event(json!({
                "type": "response.created",
                "response": {"id": format!("resp_{}", self.number)},
            })),
            Dialect::Chat | Dialect::Gemini => {}
        }
    }

    pub fn say(&mut self, text: &str) {
        self.begin();
        match self.dialect {
            Dialect::Messages if self.said.is_empty() => self.send_event(json!({
                "type": "content_block_start",
                "index": 0,
                "content_block": {"type": "text", "text": ""},
            })),
            Dialect::Responses if self.said.is_empty() => self.send_event(json!({
                "type": "response.output_item.added",
                "output_index": 0,
                "item": self.reply_item(json!([])),
            })),
            _ => {}
        }
        self.said += text;
        match self.dialect {
            Dialect::Messages => self.send_event(json!({
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": text},
            })),
            Dialect::Responses => self.send_event(json!({
                "type": "response.output_text.delta",
                "item_id": format!("msg_{}", self.number),
                "output_index": 0,
                "content_index": 0,
                "delta": text,
            })),
            Dialect::Chat => self.send_chat(json!({"role": "assistant", "content": text}), None),
            Dialect::Gemini => self.send_event(self.gemini(&json!({"text": text}), false)),
        }
    }

    /// A whole reply of text.
    pub fn reply(mut self, text: &str) {
        self.say(text);
        self.finish();
    }

    /// Ends a reply of text.
    pub fn finish(self) {
        let item = self.reply_item(json!([{"type": "output_text", "text": self.said}]));
        self.end(["end_turn", "stop"], item, json!({"text": ""}));
    }

    pub fn use_tool(mut self, name: &str, arguments: Value) {
        self.begin();
        let id = format!("call_{}", self.number);
        let (namespace, name) = match name.split_once('/') {
            Some((namespace, name)) => (Some(namespace), name),
            None => (None, name),
        };
        if self.dialect == Dialect::Messages {
            self.send_event(json!({
                "type": "content_block_start",
                "index": 0,
                "content_block": {"type": "tool_use", "id": id, "name": name, "input": {}},
            }));
            self.send_event(json!({
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "input_json_delta", "partial_json": arguments.to_string()},
            }));
        } else if self.dialect == Dialect::Chat {
            self.send_chat(
                json!({
                    "role": "assistant",
                    "tool_calls": [{
                        "index": 0,
                        "id": id,
                        "type": "function",
                        "function": {"name": name, "arguments": arguments.to_string()},
                    }],
                }),
                None,
            );
        }
        let item = json!({
            "type": "function_call",
            "id": format!("fc_{}", self.number),
            "call_id": id,
            "namespace": namespace,
            "name": name,
            "arguments": arguments.to_string(),
        });
        self.end(
            ["tool_use", "tool_calls"],
            item,
            json!({"functionCall": {"name": name, "args": arguments}}),
        );
    }

    /// The stop reasons are those of the Messages and chat dialects; the item and the part are the
    /// other two's.
    fn end(mut self, [stop_reason, finish_reason]: [&str; 2], item: Value, part: Value) {
        match self.dialect {
            Dialect::Messages => {
                self.send_event(json!({"type": "content_block_stop", "index": 0}));
                self.send_event(json!({
                    "type": "message_delta",
                    "delta": {"stop_reason": stop_reason},
                    "usage": {"output_tokens": OUTPUT_TOKENS},
                }));
                self.send_event(json!({"type": "message_stop"}));
            }
            Dialect::Responses => {
                let usage = self.with_more_usage(json!({
                    "input_tokens": self.input_tokens,
                    "output_tokens": OUTPUT_TOKENS,
                    "total_tokens": self.input_tokens + OUTPUT_TOKENS,
                }));
                self.send_event(
                    json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
                );
                self.send_event(json!({
                    "type": "response.completed",
                    "response": {"id": format!("resp_{}", self.number), "usage": usage},
                }));
            }
            Dialect::Chat => {
                self.send_chat(json!({}), Some(finish_reason));
                self.send_chunk("data: [DONE]\n\n");
            }
            Dialect::Gemini => self.send_event(self.gemini(&part, true)),
        }
        self.send_chunk("");
    }

    /// With an error that every agent retries.
    pub fn fail(mut self) {
        self.send_json(
            500,
            &json!({
                "type": "error",
                "error": {"type": "api_error", "message": "Scripted failure"},
            }),
        );
    }

    /// As a subscription does whose five hours are used up, until so many seconds after the epoch.
    pub fn hit_limit(mut self, resets_at: i64) {
        self.headers = limit_headers("rejected", 100, resets_at);
        let kind = if self.dialect == Dialect::Messages {
            "rate_limit_error"
        } else {
            "usage_limit_reached"
        };
        self.send_json(
            429,
            &json!({
                "type": "error",
                "error": {"type": kind, "message": "Limit", "resets_at": resets_at},
            }),
        );
    }

    /// With an error that no agent retries.
    pub fn refuse(mut self) {
        self.send_json(400, &json!({
            "type": "error",
            "error": {"code": 400, "type": "invalid_request_error", "message": "Scripted refusal"},
        }));
    }
}

/// How Anthropic's and OpenAI's APIs tell a subscriber of a limit of five hours.
pub fn limit_headers(status: &str, used_percent: u32, resets_at: i64) -> String {
    let headers = [
        format!("anthropic-ratelimit-unified-status: {status}"),
        format!("anthropic-ratelimit-unified-reset: {resets_at}"),
        "anthropic-ratelimit-unified-representative-claim: five_hour".into(),
        format!(
            "anthropic-ratelimit-unified-5h-utilization: {}",
            f64::from(used_percent) / 100.0
        ),
        format!("anthropic-ratelimit-unified-5h-reset: {resets_at}"),
        format!("x-codex-primary-used-percent: {used_percent}"),
        "x-codex-primary-window-minutes: 300".into(),
        format!("x-codex-primary-reset-at: {resets_at}"),
    ];
    headers.map(|header| header + "\r\n").concat()
}
