// A decision laid open: the verdict, the margin to the threshold, and each expert's vote.

import { session } from "./api.js";
import { bar, h, icon, percent, table } from "./dom.js";
import { LIVENESS, verdict } from "./recognition.js";

const nameOf = ({ name, personId }) => name || (personId && !session.isAdmin ? "Withheld" : "Someone forgotten");

export function headline(decision, verifying) {
  const { title, text, tone } = verdict(decision, verifying);
  const words = h("", h("h2", h("bdi", title)), h("p", text), h("small.liveness", LIVENESS[decision.liveness]));
  return h(`.verdict.${tone}`, h(".badge", icon(tone)), words);
}

export function margin({ candidates: [best], threshold }) {
  const gap = best.score - threshold;
  return `${Math.abs(gap).toFixed(1)} ${gap < 0 ? "below" : "above"} the threshold`;
}

export function explain(decision) {
  const { candidates, votes, missingExperts } = decision;
  if (!candidates.length) return h("p.muted", "Nobody was enrolled, or no expert answered, so there was no vote.");
  const [best] = candidates;
  const agrees = ({ choice }) => choice.personId === best.personId;
  const heaviest = Math.max(...votes.map((vote) => vote.weight));
  const rows = [...votes]
    .sort((a, b) => b.weight - a.weight)
    .map((vote) => [
      vote.expert,
      h(agrees(vote) ? "bdi.choice.agrees" : "bdi.choice", nameOf(vote.choice)),
      bar(vote.confidence, percent(vote.confidence), agrees(vote) ? "" : "faint"),
      bar(vote.weight / heaviest, percent(vote.weight), "weight"),
    ]);
  return h(
    ".stack",
    h("h3", "Scores", h("span", margin(decision))),
    scores(decision),
    h(
      "h3",
      "Votes",
      h("span", `${votes.filter(agrees).length} of ${votes.length} asked chose `, h("bdi", nameOf(best))),
    ),
    table(["Expert", "Choice", "Confidence", "Weight"], rows),
    missingExperts.length > 0 && h("p.note", `No answer came from ${missingExperts.join(", ")}.`),
    decision.extrapolated && h("p.note", "This threshold's error rate is extrapolated: none so low was measured."),
  );
}

/** The candidates on one scale, with the threshold as a line through it. */
function scores({ candidates, threshold, person }) {
  const shown = candidates.slice(0, 3);
  const all = [threshold, ...shown.map((each) => each.score)];
  const [low, high] = [Math.min(...all) - 1, Math.max(...all) + 1];
  const along = (score) => `${(100 * (score - low)) / (high - low)}%`;
  const line = () => h("u", { style: { left: along(threshold) } });
  return h(
    ".scores",
    shown.map((each, index) => [
      h("bdi", nameOf(each)),
      h("i", h(person && !index ? "b.accepted" : "b", { style: { width: along(each.score) } }), line()),
      h("span", each.score.toFixed(1)),
    ]),
    h("small", h("span", { style: { left: along(threshold) } }, `threshold ${threshold.toFixed(1)}`)),
  );
}
