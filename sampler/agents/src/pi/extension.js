/** Versions without `agent_settled` are idle this soon after `agent_end`, unless they retry. */
const SETTLE_MS = 300;

/** Wraps a handler so that it never throws. */
function guarded(handler) {
  return (event, context) => {
    try {
      handler(event, context);
    } catch {
      // A monitor must never break what it watches.
    }
  };
}

/** Reports an event together with the facts about its session. */
function reportEvent(context, event, fields) {
  report("pi", event, {
    session_id: context.sessionManager.getSessionId?.(),
    transcript_path: context.sessionManager.getSessionFile?.(),
    cwd: context.cwd,
    model: context.model?.id,
    context_window: { context_window_size: context.model?.contextWindow },
    ...fields,
  });
}

/** Shows a notice in pi itself when a long turn has finished. */
function notifyIfLong(pi, context, turnMs) {
  const settings = pi.getSettings?.().backgroundNotify ?? {};
  const { enabled = true, thresholdMs = 5000 } = settings;
  if (enabled && turnMs >= thresholdMs && context.hasUI) {
    const seconds = Math.round(turnMs / 1000);
    context.ui.notify(`Finished after ${seconds}s`, "info");
  }
}

export default function (pi) {
  /** This is undefined between turns. */
  let turnStartedAt;
  let lastReply;
  let hasSettledEvent = false;

  function isInTurn() {
    return turnStartedAt !== undefined;
  }

  function on(name, handler) {
    try {
      pi.on(name, guarded(handler));
    } catch {
      // If pi refuses one event, the others are still reported.
    }
  }

  function endTurn(context, isAborted) {
    if (!isInTurn()) return;
    const turnMs = Date.now() - turnStartedAt;
    turnStartedAt = undefined;
    if (isAborted || lastReply?.stopReason === "aborted") {
      reportEvent(context, "Interrupt");
    } else if (lastReply?.stopReason === "error") {
      reportEvent(context, "StopFailure", { error: lastReply.errorMessage });
    } else {
      reportEvent(context, "Stop");
      notifyIfLong(pi, context, turnMs);
    }
  }

  on("session_start", (_, context) => reportEvent(context, "SessionStart"));
  on("model_select", (_, context) => reportEvent(context, "ModelSwitch"));

  on("agent_start", (_, context) => {
    // This event comes again with each retry, which is the same turn.
    if (isInTurn()) return;
    turnStartedAt = Date.now();
    lastReply = undefined;
    reportEvent(context, "UserPromptSubmit");
  });

  on("tool_execution_start", (event, context) => {
    reportEvent(context, "PreToolUse", {
      tool_name: event.toolName,
      tool_use_id: event.toolCallId,
      tool_input: { command: event.args?.command, path: event.args?.path },
    });
  });
  on("tool_execution_end", (event, context) => {
    reportEvent(context, "PostToolUse", { tool_use_id: event.toolCallId });
  });

  on("session_before_compact", (_, context) => reportEvent(context, "PreCompact"));
  on("session_compact", (_, context) => reportEvent(context, "PostCompact"));
  on("session_compact_failed", (_, context) => reportEvent(context, "PostCompact"));

  on("ui_prompt_start", (_, context) => {
    // Outside a turn, a dialog is one that the user opened.
    if (isInTurn()) reportEvent(context, "Notification");
  });
  on("ui_prompt_end", (_, context) => reportEvent(context, "Answered"));

  on("agent_end", (event, context) => {
    lastReply = event.messages?.findLast((message) => message.role === "assistant");
    if (hasSettledEvent) return;
    const endTurnIfIdle = guarded(() => {
      if (context.isIdle()) endTurn(context, false);
    });
    const timer = setTimeout(endTurnIfIdle, SETTLE_MS);
    timer.unref?.();
  });
  on("agent_settled", (event, context) => {
    hasSettledEvent = true;
    endTurn(context, event.aborted);
  });
}
