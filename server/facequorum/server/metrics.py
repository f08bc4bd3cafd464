"""What Prometheus is told. No label holds a person's, a key's or a camera's name."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

EXPERT_SECONDS = Histogram("facequorum_expert_seconds", "An expert's time on one call.", ["expert"], buckets=_SECONDS)
EXPERT_QUEUE = Gauge("facequorum_expert_queue", "Calls that an expert's replicas have in hand.", ["expert"])
EXPERT_ERRORS = Counter("facequorum_expert_errors", "Calls and replicas that failed.", ["expert", "kind"])
EXPERT_WEIGHT = Gauge("facequorum_expert_weight", "An expert's share of the weight in recent decisions.", ["expert"])
EXPERT_REPLICAS = Gauge("facequorum_expert_replicas", "Replicas that can be asked.", ["expert"])
CALL_SECONDS = Histogram("facequorum_call_seconds", "The time to answer a call.", ["rpc"], buckets=_SECONDS)
REFUSALS = Counter("facequorum_refusals", "Calls that ended in an error.", ["rpc", "code"])
WAITING = Gauge("facequorum_questions_waiting", "Requests waiting for a batch.")
FACES = Counter("facequorum_faces", "Faces put to the vote.")
PEOPLE = Gauge("facequorum_people", "People enrolled.")
READY = Gauge("facequorum_ready", "1 if the server is ready.")
