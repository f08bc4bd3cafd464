// The live camera, with a line of advice over it.

import { Refusal } from "./api.js";
import { button, fill, h, icon, sleep } from "./dom.js";
import { frame, photo } from "./files.js";
import { ADVICE } from "./recognition.js";

const PATIENCE = 8000;
const TROUBLES = {
  NotAllowedError: "The camera is blocked. Allow it for this site in the browser's settings.",
  NotFoundError: "This device has no camera. Pair a phone, or use photos instead.",
  NotReadableError: "Another app is using the camera. Close it.",
};

export class Camera {
  #video = h("video", { autoplay: true, muted: true, playsInline: true, "aria-label": "Live camera" });
  #advice = h("p.advice", { role: "status" });
  #trouble = h(".trouble");
  #facing = "user";
  #signal;
  #started;

  /** The camera is on until the signal. */
  constructor(signal) {
    this.#signal = signal;
    const flip = button(icon("flip"), () => this.#flip(), "flip");
    flip.ariaLabel = "Switch camera";
    this.element = h(".camera", this.#video, h(".oval"), this.#advice, flip, this.#trouble);
    signal.addEventListener("abort", () => this.#stop());
    this.#started = this.#start();
  }

  say(text) {
    fill(this.#advice, text);
  }

  /**
   * Gives frames to `use` until one is good enough, showing advice meanwhile, and gives what `use` made of that one.
   * `use` turns a frame down by throwing a Refusal whose code is in ADVICE.
   */
  async untilGood(use) {
    await this.#started;
    const deadline = performance.now() + PATIENCE;
    try {
      for (;;) {
        if (this.#signal.aborted) throw new Refusal("CANCELLED", "Stopped.");
        if (!this.#video.srcObject?.active) throw new Refusal("NO_CAMERA", "The camera is off: turn it on first.");
        try {
          return await use(await photo(await frame(this.#video, 960)));
        } catch (error) {
          const advice = error.advice ?? ADVICE[error.code];
          if (!advice) throw error;
          if (performance.now() > deadline) throw new Refusal(error.code, `${advice}, then try again.`);
          this.say(advice);
          await sleep(0.5);
        }
      }
    } finally {
      this.say("");
    }
  }

  #flip() {
    this.#facing = this.#facing === "user" ? "environment" : "user";
    return (this.#started = this.#start());
  }

  async #start() {
    this.#stop();
    fill(this.#trouble);
    if (!navigator.mediaDevices)
      return this.#fail("Browsers give the camera only to HTTPS. Open the https:// address.");
    try {
      const video = { facingMode: this.#facing, width: { ideal: 1280 } };
      this.#video.srcObject = await navigator.mediaDevices.getUserMedia({ video });
      if (this.#signal.aborted) return this.#stop();
      const [track] = this.#video.srcObject.getVideoTracks();
      track.onended = () => this.#fail("The camera has stopped.");
      this.#video.classList.toggle("mirrored", track.getSettings().facingMode !== "environment");
      await this.#video.play();
    } catch (error) {
      this.#fail(TROUBLES[error.name] ?? `The camera did not start: ${error.message}`);
    }
  }

  #fail(text) {
    this.#stop();
    fill(
      this.#trouble,
      icon("camera"),
      h("p", text),
      button("Try again", () => (this.#started = this.#start())),
    );
  }

  #stop() {
    for (const track of this.#video.srcObject?.getTracks() ?? []) track.stop();
    this.#video.srcObject = null;
  }
}
