/** A server runs many sessions at once. A terminal shows one, and all its requests appear there. */
const IS_SERVER = process.argv.some((word) => ["serve", "web", "acp"].includes(word));

/** Reports what the store cannot tell: which process has which session, when it retries, and when it waits for its user. */
export const Pitlane = async ({ directory }) => {
  /** The parent of each subagent's session. */
  const parents = new Map();
  /** The session of each open request, by the request's id. */
  const openRequests = new Map();
  let shownSession;

  function rootOf(sessionID) {
    return parents.has(sessionID) ? rootOf(parents.get(sessionID)) : sessionID;
  }

  function reportEvent(event, sessionID, fields) {
    const owner = IS_SERVER ? rootOf(sessionID) : shownSession;
    const subagent = sessionID === owner ? undefined : sessionID;
    report(AGENT, event, { session_id: owner, agent_id: subagent, cwd: directory, ...fields });
  }

  function noteStatus({ sessionID, status }) {
    if (status?.type === "retry") reportEvent("Retry", sessionID);
    if (status?.type !== "busy" || sessionID === shownSession || parents.has(sessionID)) return;
    shownSession = sessionID;
    reportEvent("SessionSwitch", sessionID);
  }

  function openRequest({ id, sessionID, permission, metadata, tool }) {
    openRequests.set(id, sessionID);
    reportEvent("PermissionRequest", sessionID, {
      request_id: id,
      tool_name: permission ?? "question",
      tool_use_id: tool?.callID,
      tool_input: { command: metadata?.command, path: metadata?.filepath, url: metadata?.url },
    });
  }

  function closeRequest(id) {
    const sessionID = openRequests.get(id);
    if (openRequests.delete(id)) reportEvent("Answered", sessionID, { request_id: id });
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
        if (properties.info?.parentID) parents.set(properties.info.id, properties.info.parentID);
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
