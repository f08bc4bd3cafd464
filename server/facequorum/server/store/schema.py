"""The tables as they are now. Every change needs a migration; a test compares the two."""

from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Index, Integer, LargeBinary, MetaData, String, Table

metadata = MetaData()

people = Table(
    "people",
    metadata,
    Column("number", Integer, primary_key=True),  # the order of enrolment
    Column("id", String, nullable=False, unique=True),
    Column("name", String, nullable=False, unique=True),
    Column("false_alarm_rate", Double, nullable=False),
    Column("consent", String, nullable=False, server_default=""),
    Column("expires", Double, nullable=False, server_default="0"),  # Unix time, or 0 for never
    Column("reviewed", String, nullable=False, server_default=""),  # the key of the experts that last checked them
)

samples = Table(
    "samples",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("digest", LargeBinary, nullable=False, index=True),
    Column("size", Double, nullable=False),
    Column("time", Double, nullable=False),
    Column("image", LargeBinary, nullable=False),
    Column("image_digest", LargeBinary, index=True),  # its SHA-256
)

findings = Table(
    "findings",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("other_id", ForeignKey("people.id", ondelete="CASCADE"), index=True),  # who they seem to be
    Column("photos", JSON, nullable=False),  # the numbers of those that seem not to belong
)

templates = Table(
    "templates",
    metadata,
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE"), primary_key=True),
    Column("expert", String, primary_key=True),
    Column("key", String, nullable=False),
    Column("data", LargeBinary, nullable=False),  # little-endian float32
)

audit = Table(
    "audit",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("id", String, nullable=False, unique=True),  # the same in every backup, as the number may not be
    Column("time", Double, nullable=False),
    Column("actor", String, nullable=False),  # a key's id
    Column("action", String, nullable=False),
    Column("subject", String, nullable=False, index=True),  # a person's id, a key's, or "camera:NAME"
)

receipts = Table(
    "receipts",
    metadata,
    Column("request_id", String, primary_key=True),  # its SHA-256
    Column("person_id", String, nullable=False),
    Column("time", Double, nullable=False),
    Column("request_hash", String),
)

decisions = Table(
    "decisions",
    metadata,
    Column("id", String, primary_key=True),
    Column("time", Double, nullable=False, index=True),
    Column("camera", String, nullable=False),
    Column("caller", String, nullable=False),
    Column("people", String, nullable=False),  # the candidates' ids, joined by commas
    Column("accepted", String, nullable=False),  # the id that the server's own merge accepts, if any
    Column("named", Boolean, nullable=False),
    Column("poll", LargeBinary, nullable=False),  # a facequorum.v1.Poll without its candidates
)

lessons = Table(
    "lessons",
    metadata,
    Column("decision_id", String, primary_key=True),
    Column("camera", String, nullable=False, index=True),
    Column("time", Double, nullable=False),
    Column("successes", JSON, nullable=False),
    Column("skills", JSON, nullable=False),
    Column("false_alarm", Boolean, nullable=False),
    Column("conditions", JSON),
    Column("key_id", String, nullable=False, server_default=""),  # of the device that gave it; empty for an admin
)

keys = Table(
    "keys",
    metadata,
    Column("id", String, primary_key=True),
    Column("name", String, nullable=False, unique=True),
    Column("role", Integer, nullable=False),  # a facequorum.v1.Role
    Column("created", Double, nullable=False),
    Column("digest", LargeBinary, nullable=False),  # the token's SHA-256, which is enough for 256 random bits
    Column("liveness_mode", Integer, nullable=False, server_default="0"),  # a facequorum.v1.LivenessMode
)

challenges = Table(
    "challenges",
    metadata,
    Column("id", String, primary_key=True),
    Column("key_id", String, nullable=False),
    Column("turns", JSON, nullable=False),  # each a facequorum.v1.Turn
    Column("expires", Double, nullable=False),
)

challenge_photos = Table(
    "challenge_photos",
    metadata,
    Column("digest", LargeBinary, primary_key=True),  # the SHA-256 of a file that has passed a challenge
    Column("expires", Double, nullable=False, index=True),
)

calibrations = Table(
    "calibrations",
    metadata,
    Column("camera", String, primary_key=True),
    Column("revision", String, nullable=False),  # changes whenever what was fitted must be thrown away
    Column("key", String, nullable=False),  # of the experts that it was fitted for; empty until it is
    Column("created", Double, nullable=False),
    Column("failure", String, nullable=False),
)


def _camera_column() -> Column[str]:
    return Column("camera", ForeignKey("calibrations.camera", ondelete="CASCADE"), primary_key=True)


calibration_faces = Table(
    "calibration_faces",
    metadata,
    _camera_column(),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("stranger", Integer, nullable=False),
    Column("size", Double, nullable=False),
    Column("image", LargeBinary, nullable=False),
    Column("resembles", ForeignKey("people.id", ondelete="CASCADE"), index=True),
)

calibration_models = Table(
    "calibration_models",
    metadata,
    _camera_column(),
    Column("part", String, primary_key=True),
    Column("data", LargeBinary, nullable=False),  # named arrays, as .npz
)

calibration_templates = Table(
    "calibration_templates",
    metadata,
    _camera_column(),
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE"), primary_key=True, index=True),
    Column("samples", Integer, nullable=False),  # how many the person had then
    Column("data", LargeBinary, nullable=False),  # an array for each expert, as .npz
)

explanations = Table(
    "explanations",
    metadata,
    Column("decision_id", ForeignKey("decisions.id", ondelete="CASCADE"), primary_key=True),
    Column("decision", LargeBinary, nullable=False),  # a facequorum.v1.Decision without names or ids
    Column("verification", Boolean, nullable=False),
    Column("reviewed", Boolean, nullable=False),
    Column("truth", ForeignKey("people.id", ondelete="SET NULL"), index=True),
)
Index("ix_decisions_camera", decisions.c.camera, decisions.c.time)
