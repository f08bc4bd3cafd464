// Ballots to decisions, as docs/reference/merging.md specifies. Messages are in protobuf's JSON form, with defaults written out.

const SHOWN = 5;
const CLEAR_LEAD = 0.3;
const UNSET = "LIVENESS_UNSPECIFIED";

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** A decision for each poll of one picture. `gate` is needed only if the terms ask for the network. */
export function decide({ polls, terms }, gate) {
  const decisions = polls.map((poll) => decideOne(poll, terms, gate));
  const taken = new Set();
  for (const decision of decisions.filter((each) => each.person).sort((a, b) => b.person.score - a.person.score)) {
    const { personId } = decision.person;
    if (taken.has(personId)) withhold(decision, "REASON_NAME_TAKEN");
    taken.add(personId);
  }
  return decisions;
}

export function withhold(decision, reason) {
  delete decision.person;
  decision.reason = reason;
}

function decideOne(poll, terms, gate) {
  const vetoed = poll.veto !== "REASON_UNSPECIFIED";
  const decision = {
    decisionId: poll.decisionId,
    box: poll.box,
    reason: vetoed ? poll.veto : "REASON_UNKNOWN",
    candidates: [],
    threshold: -Math.log10(terms.falseAlarmRate),
    votes: [],
    liveness: (poll.liveness ?? UNSET) === UNSET ? "LIVENESS_NOT_CHECKED" : poll.liveness,
    missingExperts: terms.missingExperts,
    extrapolated: terms.falseAlarmRate < terms.lowestMeasuredRate,
  };
  if (!poll.candidates.length) return decision;

  const gated = terms.gate === "GATE_KIND_NETWORK" ? networkWeights(gate, poll) : poll.ballots.map(() => 1);
  const weights = gated.map((weight, index) => weight * terms.weights[index]);
  const scored = poll.candidates.map((candidate, place) => {
    const total = sum(poll.ballots.map((ballot, index) => weights[index] * ballot.scores[place]));
    return { ...candidate, score: (total - terms.location) / terms.decade };
  });
  decision.votes = poll.ballots.map(({ expert, result, confidence }, index) => {
    return { expert, choice: scored[result], confidence, weight: weights[index] / sum(weights) };
  });
  const verifying = poll.claim !== undefined;
  decision.candidates = verifying
    ? [scored[poll.claim]]
    : [...scored].sort((a, b) => b.score - a.score).slice(0, SHOWN);
  const [best] = decision.candidates;
  if (best.falseAlarmRate && !verifying) {
    decision.threshold = -Math.log10(best.falseAlarmRate);
    decision.extrapolated = best.falseAlarmRate < terms.lowestMeasuredRate;
  }
  if (vetoed || best.score < decision.threshold) return decision;

  const rival = Math.max(...scored.filter((each) => each !== best).map((each) => each.score));
  if (rival >= decision.threshold && best.score - rival < CLEAR_LEAD) {
    if (rival - best.score < CLEAR_LEAD) decision.reason = "REASON_AMBIGUOUS";
    return decision;
  }
  return { ...decision, reason: "REASON_RECOGNISED", person: best };
}

/** The gating network's weight for each ballot. */
function networkWeights(gate, poll) {
  const inputs = poll.conditions.map((condition) => Math.min(Math.max(condition, -3), 3));
  for (const expert of gate.experts) {
    const scores = poll.ballots.find((ballot) => ballot.expert === expert)?.scores;
    const best = Math.max(...(scores ?? [0]));
    const second = [...(scores ?? []), 0, 0].sort((a, b) => b - a)[1];
    inputs.push(scores ? 1 : 0, Math.tanh(best / 3), Math.tanh(Math.max(best - second, 0) / 2));
  }
  const outputs = layer(gate.output, layer(gate.hidden, inputs).map(Math.tanh)).map(Math.exp);
  const weights = poll.ballots.map((ballot) => outputs[gate.experts.indexOf(ballot.expert)]);
  const known = weights.filter((weight) => weight !== undefined).sort((a, b) => a - b);
  const median = known.length ? (known[(known.length - 1) >> 1] + known[known.length >> 1]) / 2 : 1;
  return weights.map((weight) => weight ?? median);
}

function layer({ weights, biases }, inputs) {
  return biases.map((bias, to) => bias + sum(inputs.map((input, from) => input * weights[from * biases.length + to])));
}
