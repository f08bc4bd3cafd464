// Asking the committee, merging its ballots here, and saying what came of it in words.

import { call, Refusal } from "./api.js";
import { decide, withhold } from "./merge.js";

let gate;

/** A decision for each face in the query's photo. A device learns a name only by reporting whom it accepted. */
export async function recognise(query) {
  const votes = await call("Recognition/Vote", { query });
  if (!votes.polls.length) return [];
  if (gate?.version !== votes.terms.gateVersion) ({ gate } = await call("Recognition/GetGate"));
  if (gate.version !== votes.terms.gateVersion) throw new Refusal("UNAVAILABLE", "The server has changed: try again.");
  const decisions = decide(votes, gate);
  const outcomes = decisions.map(({ decisionId, person }) => ({ decisionId, personId: person?.personId }));
  const { names } = await call("Recognition/Report", { outcomes });
  decisions.forEach((decision, index) => {
    if (decision.person && names[index]) decision.person.name = names[index];
    else if (decision.person) withhold(decision, "REASON_UNKNOWN");
  });
  return decisions;
}

/** What the person can do about a reason or an error's code, if a better picture would help. */
export const ADVICE = {
  REASON_TOO_SMALL: "Move closer",
  REASON_TOO_DARK: "Too dark: find more light",
  REASON_TOO_BLURRED: "Hold still",
  REASON_UNCLEAR: "Face the camera",
  NO_FACE: "Bring your face into the frame",
  SEVERAL_FACES: "One person at a time",
};

const VERDICTS = {
  REASON_UNKNOWN: ["Not recognised", "Nobody enrolled is a close enough match."],
  REASON_AMBIGUOUS: ["Too close to call", "Two enrolled people fit about equally well."],
  REASON_NAME_TAKEN: ["Name already given", "Another face in the picture fits that person better."],
  REASON_TOO_SMALL: ["Face too small", "Move closer, or use a larger picture."],
  REASON_TOO_DARK: ["Too dark", "Add light on the face."],
  REASON_TOO_BLURRED: ["Too blurred", "Hold still, or wipe the lens."],
  REASON_UNCLEAR: ["Face unclear", "It is turned away or hidden."],
  REASON_NO_QUORUM: ["No quorum", "Too few experts answered. Try again in a moment."],
  REASON_SPOOF: ["Looks like a photo", "A picture of a face gets no name. The person must be at the camera."],
  REASON_NOT_LIVE: ["Not shown to be live", "Only a live face gets a name here. Move closer, and add light."],
};

export const LIVENESS = {
  LIVENESS_LIVE: "Liveness: live",
  LIVENESS_SPOOF: "Liveness: spoof",
  LIVENESS_UNSURE: "Liveness: unsure",
  LIVENESS_NOT_CHECKED: "Liveness not checked",
};

/** A headline, a sentence, and "yes", "no" or "maybe". */
export function verdict({ person, reason, candidates }, verifying) {
  if (person) {
    return { title: person.name || "Someone forgotten", text: verifying ? "Verified" : "Recognised", tone: "yes" };
  }
  if (reason === "REASON_UNKNOWN" && verifying) {
    const text = `The face does not match ${candidates[0]?.name || "the person claimed"}.`;
    return { title: "Not verified", text, tone: "no" };
  }
  const [title, text] = VERDICTS[reason] ?? ["No name", ""];
  return { title, text, tone: ["REASON_UNKNOWN", "REASON_SPOOF"].includes(reason) ? "no" : "maybe" };
}
