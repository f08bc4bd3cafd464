// The experts' health and latency, and the server's settings.

import { call } from "../lib/api.js";
import { bar, every, fill, h, heading, table } from "../lib/dom.js";

export default async function experts(signal) {
  const body = h(".stack");
  const refresh = async () => fill(body, view(await call("Status/GetStatus")));
  await refresh();
  every(3, signal, refresh);
  return [
    heading("Experts", "Each is a process of its own. The committee decides while more than half of them answer."),
    body,
  ];
}

function view(status) {
  const slowest = Math.max(...status.experts.map((each) => each.latency));
  const up = status.experts.filter((each) => each.replicas.length).length;
  const rows = status.experts.map(({ name, replicas, latency }) => [
    name,
    replicas.length
      ? h("span.state.yes", replicas.length > 1 ? `${replicas.length} replicas` : "Up")
      : h("span.state.no", "Restarting"),
    latency
      ? bar(latency / slowest, `${(latency * 1000).toFixed(latency < 0.01 ? 1 : 0)} ms`, "weight")
      : h("span.muted", "Not asked yet"),
  ]);
  const oneIn = (rate) => `1 in ${Math.round(1 / rate).toLocaleString()}`;
  const figures = [
    [`${up} of ${status.experts.length}`, status.ready ? "experts up" : "experts up: no quorum"],
    [status.people.toLocaleString(), status.people === 1 ? "person enrolled" : "people enrolled"],
    [oneIn(status.identifyFalseAlarmRate), "strangers may be named"],
    [oneIn(status.verifyFalseAlarmRate), "false claims may pass"],
  ];
  return [
    h(
      ".figures",
      figures.map(([figure, label]) => h(".card", h("strong", figure), h("small", label))),
    ),
    status.notes.map((note) => h("p.note", note)),
    h(".card", table(["Expert", "Health", "Latency of a round"], rows)),
    h(
      "small",
      `FaceQuorum ${status.version} · ${status.detector} detector · ${status.gate.replace("GATE_KIND_", "").toLowerCase()} gate`,
    ),
  ];
}
