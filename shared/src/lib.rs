//! What Pitlane's sampler and its clients agree on: the board, the messages that keep a copy of it
//! current, and the words that describe it. Nothing here does I/O.
//!
//! On the wire, `null` means unknown. Times are milliseconds since the Unix epoch on the sampler's
//! clock.

mod alerts;
mod answer;
mod board;
mod detail;
pub mod device;
mod follower;
mod history;
mod livery;
mod message;
mod patch;
mod protocol;
mod quota;
mod request;
mod session;
pub mod view;
pub mod words;
mod work;

pub use alerts::{AlertKind, AlertSettings, Notice, Switch};
pub use answer::{Answer, Decision, Picked, Question, QuestionOption, Terms};
pub use board::{Board, Delta, Health, Mascot, MascotState, WatchedFolder};
pub use detail::{
    ChangedFile, ContextSample, Detail, Job, RateLimit, Subagent, Todo, ToolRun, WholeRequest,
};
pub use follower::{Follower, Json, StreamError, Update};
pub use history::{Activity, History, PastAnswer, PastSession, Span, Tally, Tokens, Wait};
pub use livery::Livery;
pub use message::{Action, ClientMessage, Command, Reply, ServerMessage, Visibility};
pub use protocol::{KEEP_ALIVE_MS, Millis, PROTOCOL, SUBPROTOCOL, token_subprotocol};
pub use quota::Quota;
pub use request::{Request, RequestKind};
pub use session::{
    Agent, Changes, Evidence, Exit, Pace, Progress, Session, SessionPatch, State, activity,
};
pub use work::Work;
