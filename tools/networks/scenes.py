"""Pictures to train on: real faces, the same faces rendered from other sides, and scenery with no face."""

from typing import NamedTuple

import cv2
import numpy as np

from facequorum.vision.geometry import CROP, FACE_CENTRE, FACE_WIDTH, Similarity, alignment, mirror, warp
from facequorum.vision.head import Head, blend
from facequorum.vision.pose import Pose, pose_of

SIDE = 200
PLACING = Similarity(0.75, SIDE / 2 * (1 + 1j) - 0.75 * FACE_CENTRE)
POSES = [Pose(yaw, pitch) for yaw in range(0, 91, 10) for pitch in (-35, -20, -5, 10, 25, 40, 55)]


class Scene(NamedTuple):
    picture: np.ndarray
    landmarks: np.ndarray
    others: list[tuple[Similarity, bool]]
    """The map to each other face's crop, and whether it surely is one."""
    tight: bool = False


class Album:
    def __init__(self, packed, rows):
        files = np.split(packed["files"], packed["ends"][:-1])
        self.scenes = [
            Scene(cv2.imdecode(file, cv2.IMREAD_GRAYSCALE), points, [], tight)
            for file, points, tight in zip(files, packed["points"] @ np.array([1, 1j]), packed["tight"], strict=True)
        ]
        for row, factor, shift, sure in packed["others"]:
            self.scenes[int(row.real)].others.append((Similarity(factor, shift), bool(sure)))
        self.scenes = self.scenes[rows]
        self.wide = [scene for scene in self.scenes if not scene.tight]
        self.head = Head(packed)

    def real(self, rng):
        return self.scenes[rng.integers(len(self.scenes))]

    def turned(self, rng):
        """A face turned further the way that it already looks, so that little of it has to be made up."""
        pose = POSES[rng.integers(len(POSES))]
        drawn = [self.wide[row] for row in rng.integers(len(self.wide), size=1 + pose.yaw // 30)]
        source = max(drawn, key=lambda scene: abs(pose_of(scene.landmarks).yaw))
        picture, landmarks = source.picture, source.landmarks
        if pose_of(landmarks).yaw < 0:
            picture, landmarks = picture[:, ::-1].copy(), _mirrored(landmarks, picture.shape[1])
        bust = self.head.fit(picture, landmarks, rng.normal(0, 0.7, self.head.modes))
        bust = bust._replace(hair=bust.hair * rng.uniform(0.3, 1) if rng.random() < 0.6 else bust.hair)
        seen = self.head.render(bust, pose, SIDE, PLACING)
        ground = self.scenery(rng, SIDE)
        if rng.random() < 0.7:  # shoulders, which lie higher in the picture the higher the camera is
            lifted = alignment(landmarks).then(PLACING).then(Similarity(1, -0.8j * max(pose.pitch, 0)))
            body = cv2.ellipse(
                np.zeros((SIDE, SIDE), np.float32), (SIDE // 2, 195 - max(pose.pitch, 0)), (95, 55), 0, 0, 360, 1, -1
            )
            body[195 - max(pose.pitch, 0) :] = 1
            ground = blend(ground, warp(picture, lifted, SIDE), cv2.blur(body, (3, 3)))
        grain = cv2.resize(rng.normal(1, 0.04, (SIDE // 3, SIDE // 3)), (SIDE, SIDE))
        head = (seen.pixels * grain).clip(0, 255).astype(np.uint8)
        return Scene(blend(ground, head, seen.cover), seen.landmarks, [])

    def scenery(self, rng, side):
        """A photo with its faces painted out, or a heap of plain and textured shapes."""
        picture = self._faceless(rng, side)
        if rng.random() < 0.2:  # petals, leaves, stones or fruit
            length, shape = side * np.exp(rng.uniform(-3.2, -1.2)), rng.uniform(0.3, 1)
            for _ in range(int(min(1.5 * (side / length) ** 2, 150))):
                centre, shade, angle = rng.uniform(0, side, 2).tolist(), rng.integers(60, 256), rng.uniform(0, 180)
                for size, light in ((1, 0.5), (0.92, 0.85), (0.7, 1)):
                    cv2.ellipse(
                        picture, (centre, (length * size, length * size * shape), angle), int(shade * light), -1
                    )
            return cv2.addWeighted(cv2.GaussianBlur(picture, (0, 0), 1), 0.85, self._faceless(rng, side), 0.15, 0)
        if rng.random() < 0.35:
            for _ in range(rng.integers(1, 40)):
                centre, half = rng.uniform(0, side, 2), side * rng.uniform(0.01, 0.7, 2) ** 2 + 1
                shape = (centre.tolist(), (2 * half).tolist(), float(rng.choice([0, rng.uniform(0, 180)])))
                shade = int(rng.integers(256))
                if rng.random() < 0.5:
                    cv2.ellipse(picture, shape, shade, -1, cv2.LINE_AA)
                else:
                    cv2.fillConvexPoly(picture, cv2.boxPoints(shape).astype(np.int32), shade, cv2.LINE_AA)
            picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.3, 1.5))
            picture = cv2.addWeighted(picture, 0.8, self._faceless(rng, side), 0.2, 0)
        return picture

    def _faceless(self, rng, side):
        scene = self.wide[rng.integers(len(self.wide))]
        picture = scene.picture.copy()
        for to_crop in (alignment(scene.landmarks), *(other for other, _ in scene.others)):
            centre, reach = to_crop.inverse()(FACE_CENTRE), 0.62 * FACE_WIDTH / abs(to_crop.factor)
            hole = cv2.circle(
                np.zeros(picture.shape, np.float32), (int(centre.real), int(centre.imag)), int(reach), 1, -1
            )
            patch = cv2.resize(scene.picture[-50:][:, rng.integers(200) :][:, :50], picture.shape[::-1])
            picture = blend(picture, patch, cv2.blur(hole, (9, 9)))
        scale, angle = np.exp(rng.uniform(-1.3, 0.7)), rng.uniform(0, 360) * (rng.random() < 0.5)
        matrix = cv2.getRotationMatrix2D((0, 0), angle, scale)
        matrix[:, 2] = rng.uniform(-side, side, 2)
        picture = cv2.GaussianBlur(picture, (0, 0), 0.35 / scale)
        return cv2.warpAffine(picture, matrix, (side, side), borderMode=cv2.BORDER_REFLECT)


def _mirrored(landmarks, width):
    return mirror(landmarks) + width - CROP
