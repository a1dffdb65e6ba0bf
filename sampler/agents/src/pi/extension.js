/** Versions without `agent_settled` are idle this soon after `agent_end`. A retry is not. */
const SETTLE_MS = 300;

export default function (pi) {
  let startedAt, lastReply, hasSettledEvent = false;

  const guarded = (act) => (event, context) => {
    try {
      act(event, context);
    } catch {
      // A monitor must never break what it watches.
    }
  };
  const on = (name, act) => guarded(() => pi.on(name, guarded(act)))();
  const tell = (context, event, fields) =>
    report("pi", event, {
      session_id: context.sessionManager.getSessionId?.(),
      transcript_path: context.sessionManager.getSessionFile?.(),
      cwd: context.cwd,
      model: context.model?.id,
      context_window: { context_window_size: context.model?.contextWindow },
      ...fields,
    });

  const settle = (context, isAborted) => {
    if (startedAt === undefined) return;
    const took = Date.now() - startedAt;
    startedAt = undefined;
    if (isAborted || lastReply?.stopReason === "aborted") return tell(context, "Interrupt");
    if (lastReply?.stopReason === "error") return tell(context, "StopFailure", { error: lastReply.errorMessage });
    tell(context, "Stop");
    const { enabled = true, thresholdMs = 5000 } = pi.getSettings?.().backgroundNotify ?? {};
    if (enabled && took >= thresholdMs && context.hasUI) context.ui.notify(`Finished after ${Math.round(took / 1000)}s`, "info");
  };

  on("session_start", (_, context) => tell(context, "SessionStart"));
  on("model_select", (_, context) => tell(context, "ModelSwitch"));
  on("agent_start", (_, context) => {
    // It comes again with each retry, which is the same turn.
    if (startedAt !== undefined) return;
    [startedAt, lastReply] = [Date.now(), undefined];
    tell(context, "UserPromptSubmit");
  });
  on("tool_execution_start", (event, context) =>
    tell(context, "PreToolUse", { tool_name: event.toolName, tool_use_id: event.toolCallId, tool_input: { command: event.args?.command, path: event.args?.path } }));
  on("tool_execution_end", (event, context) => tell(context, "PostToolUse", { tool_use_id: event.toolCallId }));
  // Outside a turn, a dialog is one that the user opened.
  on("ui_prompt_start", (_, context) => startedAt !== undefined && tell(context, "Notification"));
  on("ui_prompt_end", (_, context) => tell(context, "Answered"));
  on("agent_end", (event, context) => {
    lastReply = event.messages?.findLast((message) => message.role === "assistant");
    if (!hasSettledEvent) setTimeout(guarded(() => context.isIdle() && settle(context)), SETTLE_MS).unref?.();
  });
  on("agent_settled", (event, context) => {
    hasSettledEvent = true;
    settle(context, event.aborted);
  });
}
