//! The one place that decides what `privacy` hides, and what may leave this machine.

use pitlane_shared::{
    Board, Decision, Delta, Detail, Health, Notice, PastSession, Progress, Request, RequestKind,
    Session, Terms, WholeRequest,
};

/// With privacy on it stands for any problem, since problems name paths.
pub const PRIVATE_PROBLEM: &str =
    "Something is wrong: run `pitlane doctor`, and see the log that it names.";
/// A message to other hosts has a limit on its size.
pub const MAX_SENT_REQUESTS: usize = 8;

/// The words of a conversation are never stored, and never leave this machine.
pub fn hide_words_in_session(session: &mut Session) {
    session.last_prompt = None;
    session.last_reply = None;
    session.progress = session.progress.as_ref().map(only_counts);
}

/// Takes the words of conversations out of a board. The token reads those words only on this
/// machine.
pub fn hide_words_in_board(board: &mut Board) {
    let questions = questions(board.sessions.iter());
    for notice in board.notices.iter_mut().chain(&mut board.notice) {
        hide_questions(notice, &questions);
    }
    for session in &mut board.sessions {
        hide_words_in_session(session);
    }
}

pub fn hide_words_in_delta(delta: &mut Delta, questions: impl Fn() -> Vec<String>) {
    let latest = delta.notice.iter_mut().flatten();
    for notice in delta.changed_notices.iter_mut().chain(latest) {
        hide_questions(notice, &questions());
    }
    for patch in &mut delta.changed {
        patch.last_prompt = None;
        patch.last_reply = None;
        if let Some(Some(progress)) = &mut patch.progress {
            *progress = only_counts(progress);
        }
    }
}

pub fn hide_words_in_detail(detail: &mut Detail) {
    detail.last_prompt = None;
    detail.last_reply = None;
    detail.tasks.clear();
    for whole in &mut detail.requests {
        if matches!(
            whole.request.kind,
            RequestKind::Question | RequestKind::Plan
        ) {
            hide_input(whole);
        }
    }
}

/// What the sessions that wait are asking, the longest first, since one may hold another.
pub fn questions<'a>(sessions: impl Iterator<Item = &'a Session>) -> Vec<String> {
    let asking = sessions.filter(|session| session.is_asking || !session.requests.is_empty());
    let mut questions: Vec<String> = asking
        .filter_map(|session| session.last_reply.clone())
        .collect();
    questions.retain(|question| !question.is_empty());
    questions.sort_by_key(|question| std::cmp::Reverse(question.len()));
    questions
}

fn hide_questions(notice: &mut Notice, questions: &[String]) {
    for question in questions {
        notice.body = notice.body.replace(question, "Has a question");
    }
}

/// Nothing is allowed unseen.
pub fn leave_only_denial(request: &mut Request) {
    request.answers.retain(|key| key == Decision::Deny.key());
    request.is_brief = false;
}

fn hide_input(whole: &mut WholeRequest) {
    leave_only_denial(&mut whole.request);
    whole.input = None;
    whole.terms = whole.terms.as_ref().map(|terms| Terms {
        denial_takes_reason: terms.denial_takes_reason,
        ..Terms::default()
    });
}

pub fn only_counts(progress: &Progress) -> Progress {
    Progress {
        current: None,
        ..*progress
    }
}

/// Takes out its title, its path, every command and the words of its conversation.
pub fn hide_in_session(session: &mut Session) {
    hide_words_in_session(session);
    session.title = None;
    session.cwd = None;
    session.tool_summary = None;
    for request in &mut session.requests {
        request.summary = None;
        leave_only_denial(request);
    }
}

pub fn hide_in_detail(detail: &mut Detail) {
    hide_words_in_detail(detail);
    detail.resume_command = None;
    detail.more_files += std::mem::take(&mut detail.files).len() as u32;
    detail.changes_problem = None;
    for whole in &mut detail.requests {
        whole.request.summary = None;
        hide_input(whole);
    }
    for run in &mut detail.recent_tools {
        run.summary = None;
    }
    for job in &mut detail.jobs {
        job.command = None;
    }
    for subagent in &mut detail.subagents {
        subagent.title = "Subagent".into();
    }
}

pub fn hide_in_health(health: &mut Health) {
    health.folders.clear();
    if !health.problems.is_empty() {
        health.problems = vec![PRIVATE_PROBLEM.into()];
    }
}

pub fn hide_in_past_session(session: &mut PastSession) {
    session.title = None;
    session.cwd = None;
    session.resume_command = None;
}

/// A session as NATS and push carry it. Every field is named, so a new one does not compile until
/// someone has decided whether it may leave.
pub fn for_sending(session: &Session, share_details: bool) -> Session {
    let request = |request: &Request| Request {
        id: request.lasting_id().into(),
        kind: request.kind,
        tool: request.tool.clone(),
        summary: request.summary.clone(),
        since: request.since,
        // A request is answered only on its own machine.
        answers: Vec::new(),
        is_brief: false,
    };
    let mut sent = Session {
        id: session.id.clone(),
        session_id: session.session_id.clone(),
        agent: session.agent,
        agent_id: session.agent_id.clone(),
        agent_title: session.agent_title.clone(),
        livery: session.livery,
        host: session.host.clone(),
        number: session.number,
        name: session.name.clone(),
        title: session.title.clone(),
        cwd: session.cwd.clone(),
        branch: session.branch.clone(),
        repository: None,
        changes: None,
        shares_checkout_with: Vec::new(),
        model: session.model.clone(),
        pid: session.pid,
        tmux_pane: session.tmux_pane.clone(),
        state: session.state,
        state_since: session.state_since,
        turn_since: None,
        turn_ms: session.turn_ms,
        evidence: session.evidence,
        reason: session.reason.clone(),
        requests: session
            .requests
            .iter()
            .take(MAX_SENT_REQUESTS)
            .map(request)
            .collect(),
        can_prompt: false,
        can_interrupt: false,
        activity: session.activity.clone(),
        is_churning: session.is_churning,
        is_stalled: session.is_stalled,
        pace: session.pace,
        byte_rate: session.byte_rate,
        current_tool: session.current_tool.clone(),
        tool_summary: session.tool_summary.clone(),
        is_unseen: session.is_unseen,
        is_asking: session.is_asking,
        last_prompt: None,
        last_reply: None,
        progress: None,
        is_unreachable: session.is_unreachable,
        is_muted: session.is_muted,
        is_delegate: session.is_delegate,
        context_tokens: session.context_tokens,
        context_window: session.context_window,
        compactions: session.compactions,
        subagents: session.subagents,
        background_tasks: session.background_tasks,
        tool_calls: session.tool_calls,
        output_tokens: session.output_tokens,
        cost_usd: session.cost_usd,
        limited_until: session.limited_until,
        skipped_lines: session.skipped_lines,
        exit: session.exit,
        is_closed_mid_turn: session.is_closed_mid_turn,
        ports_left_open: Vec::new(),
    };
    if !share_details {
        hide_in_session(&mut sent);
    }
    sent
}
