//! What a hook post says, once it is translated from its agent's dialect.

use std::sync::Arc;

use pitlane_shared::{Millis, RequestKind};

use crate::event::{Detour, Failure, ToolKind};
use crate::excerpt::LastReply;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Post {
    pub event: HookEvent,
    /// The subagent that it is about. Without one it is about the main thread.
    pub subagent: Option<String>,
    /// The id that it gives an agent which has no description of its own.
    pub guest: Option<String>,
    pub session_id: Option<String>,
    pub cwd: Option<String>,
    pub log: Option<String>,
    pub model: Option<String>,
    pub context_window: Option<u64>,
    /// A turn's end can be posted before its reply is logged.
    pub reply: Option<LastReply>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum HookEvent {
    /// It says nothing of the session's state.
    #[default]
    Nothing,
    SessionStarted,
    /// The process now shows the post's session, whose turn its log tells of.
    SessionSwitched,
    /// The agent is leaving, though its process may live on.
    SignedOff,
    Prompted,
    /// `None` is the end of one.
    Detour(Option<Detour>),
    CallStarted(PostedCall),
    /// The same from an agent that posts it only once the call may run.
    CallAllowed(PostedCall),
    CallEnded {
        call: PostedCall,
        failed: bool,
        /// Its sender may never have told of a prompt, so this shows a turn to be open.
        opens_turn: bool,
    },
    Asked(Ask),
    /// The request with this id is answered. With no id, all are.
    Answered(Option<String>),
    /// `doubt_ms` is how long word that the turn failed, or goes on, may still take to come.
    Stopped {
        doubt_ms: Millis,
    },
    Interrupted,
    /// The agent waits for a prompt. A turn that nothing has ended was therefore interrupted.
    BackAtPrompt,
    Failed(Failure),
    SubagentStarted {
        title: String,
    },
    SubagentStopped,
}

/// As much of a tool call as a post tells.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PostedCall {
    pub id: Option<String>,
    pub tool: Option<String>,
    pub summary: Option<String>,
    /// Its question or plan, or all of a summary that one line does not hold.
    pub input: Option<Arc<str>>,
    pub kind: ToolKind,
}

/// Word that the user is being asked something.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ask {
    pub kind: RequestKind,
    /// The agent's own id for the request, if it will say when that is answered.
    pub id: Option<String>,
    pub call: PostedCall,
    /// It repeats what another post may have said, and counts only if no request is open.
    pub is_reminder: bool,
    /// Its sender does one thing at a time, so its next call shows that the wait is over.
    pub ends_with_next_call: bool,
    /// For a dialog that may have nothing to do with any call: only a younger call can be its
    /// subject.
    pub max_call_age_ms: Option<Millis>,
}

impl Post {
    pub fn forget_excerpts(&mut self) {
        if let Some(reply) = &mut self.reply {
            reply.excerpt = None;
        }
        if let HookEvent::CallStarted(call)
        | HookEvent::CallAllowed(call)
        | HookEvent::Asked(Ask { call, .. }) = &mut self.event
            && call.kind.is_for_the_user()
        {
            call.input = None;
        }
    }

    pub fn of(event: HookEvent) -> Self {
        Self {
            event,
            ..Self::default()
        }
    }
}
