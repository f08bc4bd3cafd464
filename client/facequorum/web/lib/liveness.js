// Liveness at the camera: the mode in force, and the challenge that `require` asks for.

import { call } from "./api.js";
import { sleep } from "./dom.js";

export const REQUIRE = "LIVENESS_MODE_REQUIRE";
export const POSE_SECONDS = 2;
export const TURNS = {
  TURN_FRONT: "Look straight at the camera",
  TURN_LEFT: "Turn your head to your left",
  TURN_RIGHT: "Turn your head to your right",
};

/** The mode that an admin has fixed for this key, or else `refuse`. It is asked afresh, as a kiosk stays open. */
export async function cameraMode() {
  const { keyMode } = await call("Recognition/GetLiveness");
  return keyMode === "LIVENESS_MODE_UNSPECIFIED" ? "LIVENESS_MODE_REFUSE" : keyMode;
}

/** Guides someone through the server's turns. Gives the `photo` and `challenge` of a query or a sample. */
export async function answerChallenge(camera) {
  const { challengeId, turns } = await call("Recognition/StartChallenge");
  const photos = [];
  for (const turn of ["TURN_FRONT", ...turns]) {
    camera.say(TURNS[turn]);
    await sleep(POSE_SECONDS);
    photos.push(await camera.untilGood((photo) => photo));
  }
  return { photo: photos.shift(), challenge: { challengeId, photos } };
}
