/** Reports what the store cannot tell: which process has which session, and when it waits for its user. */
export const Pitlane = async ({ directory }) => {
  const subagents = new Set();
  /** The session of each open request, by the request's id. */
  const openRequests = new Map();
  let shownSession;

  function reportEvent(event, fields) {
    report("opencode", event, { session_id: shownSession, cwd: directory, ...fields });
  }

  function noteStatus({ sessionID, status }) {
    if (status?.type !== "busy" || sessionID === shownSession || subagents.has(sessionID)) return;
    shownSession = sessionID;
    reportEvent("SessionSwitch");
  }

  function openRequest({ id, sessionID, permission, metadata, tool }) {
    openRequests.set(id, sessionID);
    reportEvent("PermissionRequest", {
      request_id: id,
      agent_id: sessionID === shownSession ? undefined : sessionID,
      tool_name: permission ?? "question",
      tool_use_id: tool?.callID,
      tool_input: { command: metadata?.command, path: metadata?.filepath, url: metadata?.url },
    });
  }

  function closeRequest(id) {
    if (openRequests.delete(id)) reportEvent("Answered", { request_id: id });
  }

  /** An interrupt ends a session's requests without a reply to each. */
  function closeRequestsOf(sessionID) {
    for (const [id, owner] of openRequests) {
      if (owner === sessionID) closeRequest(id);
    }
  }

  function take({ type, properties }) {
    switch (type) {
      case "session.created":
        if (properties.info?.parentID) subagents.add(properties.info.id);
        break;
      case "session.status":
        noteStatus(properties);
        break;
      case "permission.asked":
      case "question.asked":
        openRequest(properties);
        break;
      case "permission.replied":
      case "question.replied":
      case "question.rejected":
        closeRequest(properties.requestID);
        break;
      case "session.idle":
        closeRequestsOf(properties.sessionID);
        break;
    }
  }

  return {
    event: async ({ event }) => {
      try {
        take(event);
      } catch {
        // A monitor must never break what it watches.
      }
    },
  };
};
