/** Reports what the store cannot tell: which process has which session, and when it waits for its user. */
export const Pitlane = async ({ directory }) => {
  const subagents = new Set();
  let current, asked = 0;
  const tell = (event, fields) => report("opencode", event, { session_id: current, cwd: directory, ...fields });

  const take = ({ type, properties }) => {
    if (type === "session.created" && properties.info?.parentID) subagents.add(properties.info.id);
    const isMain = properties.sessionID !== undefined && !subagents.has(properties.sessionID);
    if (type === "session.status" && isMain && properties.status?.type === "busy" && properties.sessionID !== current) {
      current = properties.sessionID;
      tell("SessionSwitch");
    } else if (type === "permission.asked" || type === "question.asked") {
      asked += 1;
      tell("PermissionRequest", { tool_name: properties.permission ?? "question" });
    } else if (/^(permission|question)\.(replied|rejected)$/.test(type) && asked > 0 && --asked === 0) {
      tell("Answered");
    } else if (type === "session.idle" && isMain && asked > 0) {
      asked = 0;
      tell("Answered");
    }
  };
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
