// Guided enrolment at the live camera.

import { call, Refusal, session } from "../lib/api.js";
import { Camera } from "../lib/camera.js";
import {
  actions,
  button,
  confirmation,
  count,
  field,
  fill,
  form,
  h,
  heading,
  icon,
  sleep,
  submit,
} from "../lib/dom.js";
import { expiryField, nameInput } from "../lib/fields.js";
import { answerChallenge, cameraMode, POSE_SECONDS, REQUIRE, TURNS } from "../lib/liveness.js";
import { ADVICE } from "../lib/recognition.js";

const POSES = [TURNS.TURN_FRONT, "Turn a little to your left", "Turn a little to your right", "Smile"];
const CHALLENGE = ["Turn your head as you are told"];

/** Nobody can force an enrolment at the camera, so the message's last sentence, which says who may, is left out. */
function refusal({ error, reason, forceable }, name) {
  if (!forceable) return new Refusal(ADVICE[reason] ? reason : error.code, error.message);
  const cause = error.message.slice(0, error.message.lastIndexOf(". "));
  if (error.code === "POOR_FACE") return Object.assign(new Refusal(error.code, error.message), { advice: cause });
  const stepped = `This is not the person in the earlier photos of ${name}. Only they should be at the camera`;
  const text = error.code === "DIFFERENT_PERSON" ? stepped : cause;
  return new Refusal(error.code, `${text}. If that is wrong, an admin can add a photo under People.`);
}

export default function enrol(signal) {
  const camera = new Camera(signal);
  const panel = h(".stack");

  function ask() {
    const [name, expiry] = [nameInput(), expiryField()];
    const consent = `Agreed at the camera of ${session.status.keyName || "the console"}`;
    return fill(
      panel,
      form(
        () => begin(name.value, { consent, ...expiry.changes() }),
        field("Name", name),
        h("label.check", h("input", { type: "checkbox", required: true }), "They agree to have their face enrolled"),
        h("details", h("summary", "For a limited time"), expiry.element),
        submit("Start", "primary.large"),
      ),
    );
  }

  async function begin(name, details) {
    const known = await isEnrolled(name);
    const text = `Add these photos to ${name}? If this is someone else, cancel and choose another name.`;
    if (known && !(await confirmation("That name is enrolled", text, "Add photos", "primary"))) return;
    await guide(name, known ? {} : details, await cameraMode(), 0);
  }

  /** A key that may not list people can still tell whether a name is taken, by verifying it. */
  const isEnrolled = (name) =>
    camera.untilGood(async (photo) => {
      const query = { photo, claimedName: name, camera: session.status.keyName || "console" };
      const unless = (error) => (error.code === "NOT_FOUND" ? false : Promise.reject(error));
      return call("Recognition/Vote", { query }).then(() => true, unless);
    });

  /**
   * Each photo is enrolled as it is taken, so a failure loses none of the earlier ones. Under `require` there is one:
   * the first of a challenge.
   */
  async function guide(name, details, livenessMode, from) {
    const poses = livenessMode === REQUIRE ? CHALLENGE : POSES;
    let done = from;
    const steps = () => {
      const state = (index) => (index < done ? "done" : index === done ? "now" : "");
      return h(
        "ol.steps.card",
        poses.map((pose, index) => h(`li.${state(index)}`, h(".badge", icon("yes")), pose)),
      );
    };
    const send = async (sample) => {
      const request = { name, samples: [sample], livenessMode, ...(done ? {} : details) };
      const [result] = (await call("Gallery/Enroll", request)).results;
      if (result.error) throw refusal(result, name);
    };
    try {
      for (; done < poses.length; done++) {
        fill(panel, steps());
        if (poses === CHALLENGE) {
          await send(await answerChallenge(camera));
        } else {
          camera.say(poses[done]);
          await sleep(POSE_SECONDS);
          await camera.untilGood((photo) => send({ photo }));
        }
      }
      finish(name, done);
    } catch (error) {
      const leave = done ? button("Finish now", () => finish(name, done)) : button("Cancel", ask);
      const again = button("Try again", () => guide(name, details, livenessMode, done), "primary");
      fill(panel, h("p.error", { role: "alert" }, error.message), actions(leave, again), steps());
      again.focus();
    }
  }

  function finish(name, photos) {
    const words = h("", h("h2", h("bdi", name), " is enrolled"), h("p", `From ${count(photos, "photo")}.`));
    const next = h("a.button.primary", { href: "#checkin" }, "Try checking in");
    fill(
      panel,
      h(".card.stack", h(".verdict.yes", h(".badge", icon("yes")), words), actions(button("Enrol another", ask), next)),
    );
    next.focus();
  }

  return [heading("Enrol", "A few quick photos, with guidance."), h(".live", camera.element, ask())];
}
