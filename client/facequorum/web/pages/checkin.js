// Check-in at the live camera, by identification or verification.

import { Refusal, session } from "../lib/api.js";
import { Camera } from "../lib/camera.js";
import { fill, form, h, heading, submit } from "../lib/dom.js";
import { explain, headline } from "../lib/explain.js";
import { feedback } from "../lib/feedback.js";
import { personField } from "../lib/fields.js";
import { answerChallenge, cameraMode, REQUIRE } from "../lib/liveness.js";
import { ADVICE, recognise } from "../lib/recognition.js";

export default function checkIn(signal) {
  const camera = new Camera(signal);
  const result = h(".card.stack.result", { "aria-live": "polite" });
  const claimed = personField("Name to verify");
  const verifying = h("input", { type: "radio", name: "mode" });
  const showMode = () => (claimed.element.hidden = claimed.input.disabled = !verifying.checked);
  const modes = h(
    ".segments",
    { role: "radiogroup", "aria-label": "How to check in", onchange: showMode },
    h("label", h("input", { type: "radio", name: "mode", checked: true }), "Identify"),
    h("label", verifying, "Verify a name"),
  );
  showMode();

  // The first frame that is good enough decides. Trying on until one matched would give a stranger many chances.
  async function check() {
    fill(result);
    const claim = verifying.checked ? claimed.input.value : undefined;
    const livenessMode = await cameraMode();
    const asking = { camera: session.status.keyName || "console", claimedName: claim, livenessMode };
    const atOnce = async (photo) => {
      const [face] = await recognise({ photo, ...asking });
      if (!face || ADVICE[face.reason]) throw new Refusal(face?.reason ?? "NO_FACE");
      return face;
    };
    const afterTurns = async () => (await recognise({ ...(await answerChallenge(camera)), ...asking }))[0];
    const decision = await (livenessMode === REQUIRE ? afterTurns() : camera.untilGood(atOnce));
    fill(
      result,
      headline(decision, verifying.checked),
      feedback(decision, { claim }),
      h("details", h("summary", "How the committee voted"), explain(decision)),
    );
    result.scrollIntoView({ block: "nearest" });
  }

  const controls = form(check, modes, claimed.element, submit("Check in", "primary.large"));
  return [
    heading("Check in", "Look at the camera, and the committee votes on who you are."),
    h(".live", camera.element, h(".stack", result, controls, h("small", livenessNote(session.status)))),
  ];
}

function livenessNote({ keyLivenessMode: mode, livenessChecks }) {
  if (mode === REQUIRE) return "You will be asked to turn your head, about halfway to each shoulder.";
  if (mode === "LIVENESS_MODE_OFF" || !livenessChecks.length) {
    return "Liveness is not checked: a photo of someone gets the same answer.";
  }
  return mode === "LIVENESS_MODE_REPORT" ? "Liveness is only reported: a photo of someone gets their name." : "";
}
