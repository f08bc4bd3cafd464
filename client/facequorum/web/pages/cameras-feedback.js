// Who gave feedback on one camera, what it has changed, and resetting it.

import { call } from "../lib/api.js";
import { button, cameraName, confirmation, count, h, percent, table, toast } from "../lib/dom.js";

export function answers(camera, feedback, refresh) {
  const rows = feedback.map(({ keyName, answers, thresholdOffset, loweredTrust }) => {
    const lowered = Object.entries(loweredTrust).map(([expert, trust]) => `${expert} ${percent(trust)}`);
    return [
      keyName ? ["Key ", h("bdi", keyName)] : "Admins",
      answers,
      `+${thresholdOffset.toFixed(2)}`,
      lowered.sort().join(", ") || "None",
    ];
  });
  const reset = async () => {
    const text = "All its answers are deleted, whoever gave them. Its threshold and trust return to their defaults.";
    if (!(await confirmation(`Reset the feedback of ${cameraName(camera)}?`, text, "Reset"))) return;
    toast(`${count((await call("Recognition/ResetFeedback", { camera })).answers, "answer")} deleted.`);
    await refresh();
  };
  return h(
    ".answers.stack",
    table(["Feedback from", "Answers", "Threshold", "Lowered trust"], rows),
    h("small", "The admins' answers count for every key, and set the trust above. A key's count only for that key."),
    h(".row", button("Reset feedback…", reset, "warning")),
  );
}
