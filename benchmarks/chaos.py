"""Faults and overload, on loopback, with 1,000 people enrolled. Each part prints its findings, and fails on a fault.

kills      kill actors, nodes and the server, under a mixed load
recovery   how long each killed expert takes to come back
overload   five times what the server can answer
soak       memory over a long mixed load
"""

import argparse
import asyncio
import itertools
import json
import pickle
import random
import secrets
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import cv2
import grpc
import numpy as np
import psutil

from facequorum import vision
from facequorum.client import FaceQuorumError
from facequorum.client.finder import face_crop
from facequorum.client.local import Target
from facequorum.client.wire import Wire
from facequorum.server.cluster.secrets import make_secrets
from facequorum.server.models.manifest import read_folder
from facequorum.server.recognition.requests import NewSample, Probe
from facequorum.server.store import Database, PeopleStore, Person
from facequorum.v1 import committee_pb2, face_pb2, gallery_pb2, recognition_pb2
from tools.testkit.datasets import SHARED, sface_folder
from tools.testkit.processes import Node, Server, all_ended, free_port, wait_for

MODELS = ("--models", sface_folder())
OTHERS = 100
"""As many strangers, and as many people again who come and go."""
BACK_WITHIN = 15.0
PATIENCE = 600


def build(cache: Path, people: int) -> None:
    """A store of people from LFW, one photo each, and others' aligned faces. The server makes the templates."""
    detector = vision.open_detector(read_folder(sface_folder()).detector)

    def faces(part):
        for folder in sorted((SHARED / "data/lfw" / part).iterdir()):
            with suppress(vision.PictureError):
                face = vision.subject(vision.find_faces(vision.load(photo := min(folder.iterdir())), detector))
                if not (probe := Probe.of_face(face)).veto:
                    yield photo, face, probe

    (data := cache / "data").mkdir(parents=True, mode=0o700)
    with closing(Database(data / "facequorum.db")) as database:
        store, known = PeopleStore(database, {}), []
        for number, (_, face, probe) in enumerate(itertools.islice(faces("train"), people)):
            person = Person(secrets.token_hex(12), f"known {number}", samples=1)
            store.add_samples(person, [NewSample.of(probe, b"first").stored], {}, "")
            known.append(face_crop(face, lossless=False))
    others = [(photo, face_crop(face)) for photo, face, _ in itertools.islice(faces("test"), 2 * OTHERS)]
    with Server(cache, *MODELS):
        (cache / "faces").write_bytes(pickle.dumps((known, others)))


class Load:
    """One thread asks about faces. Another enrols, renames and forgets, and holds the server to what it confirms."""

    def __init__(self, server, faces, asks: float, writes: float) -> None:
        self._server, self._known, self._paces = server, faces[0], (1 / asks, 1 / writes)
        self._strangers, self._visitors = faces[1][:OTHERS], [face for _, face in faces[1][OTHERS:]]
        self._wire = Wire(grpc, Target(server.address, server.token))
        self._forgotten, self._gone_faces, self._stop = set(), [], threading.Event()
        self.counts, self.photos = Counter(), False

    @contextmanager
    def running(self):
        for _, face in self._strangers:
            self.counts["strangers named before"] += self._decide(faces=[face]).HasField("person")
            self.counts["strangers asked before"] += 1
        threads = [threading.Thread(target=self._guarded, args=[work]) for work in (self._ask, self._write)]
        for thread in threads:
            thread.start()
        try:
            yield self
        finally:
            self._stop.set()
            for thread in threads:
                thread.join()

    @property
    def faults(self) -> list[str]:
        counts = self.counts
        rounds = -(-counts["strangers asked"] // OTHERS)  # the default rate allows one stranger a round
        too_many = ["more strangers named"] * (
            counts["strangers named"] > rounds * max(counts["strangers named before"], 1)
        )
        kinds = ("writes lost", "forgotten named", "wrong names", "unclean errors")
        return [kind for kind in kinds if counts[kind]] + too_many

    def _guarded(self, work):
        try:
            work()
        except Exception:
            self.counts["unclean errors"] += 1
            raise

    def _call(self, request):
        """Until it is answered, as every call is safe to repeat."""
        for _ in range(2 * PATIENCE):
            try:
                return self._wire.call(request, 120)
            except grpc.RpcError as error:
                if self._wire.explain(error, 120).code not in ("UNAVAILABLE", "TIMEOUT", "OVERLOADED"):
                    raise
                self.counts["calls repeated"] += 1
                time.sleep(0.5)
        raise TimeoutError

    def _decide(self, **query):
        forgotten = set(self._forgotten)
        request = recognition_pb2.DecideRequest(query=recognition_pb2.Query(**query))
        decisions = self._call(request).decisions
        for decision in decisions:
            shown = [*decision.candidates, *(vote.choice for vote in decision.votes)]
            self.counts["forgotten named"] += any(candidate.name in forgotten for candidate in shown)
            self.counts["decisions"] += 1
            self.counts["with experts missing"] += bool(decision.missing_experts)
            self.counts["with no quorum"] += decision.reason == committee_pb2.REASON_NO_QUORUM
        return decisions[0] if decisions else committee_pb2.Decision()

    def _ask(self):
        rng = random.Random(1)
        for photo, stranger in itertools.cycle(self._strangers):
            if self._stop.wait(3 * self._paces[0]):
                return
            self.counts["strangers named"] += self._decide(faces=[stranger]).HasField("person")
            self.counts["strangers asked"] += 1
            number = rng.randrange(len(self._known))
            name = self._decide(faces=[self._known[number]], camera=f"camera {number % 8}").person.name
            self.counts["wrong names"] += name not in ("", f"known {number}")
            self.counts["enrolled asked"] += 1
            self.counts["enrolled named"] += bool(name)
            if self.photos and rng.random() < 0.3:
                picture = cv2.resize(cv2.imread(str(photo)), (rng.randint(200, 1600), rng.randint(200, 1200)))
                self._decide(photo=face_pb2.Photo(data=cv2.imencode(".jpg", picture)[1].tobytes()))
            elif self._gone_faces:
                self._decide(faces=[rng.choice(self._gone_faces)])
                self.counts["forgotten asked"] += 1

    def _write(self):
        present = {}
        for number, face in enumerate(itertools.cycle(self._visitors)):
            if self._stop.wait(self._paces[1]):
                return self._compare(present)
            request_id = secrets.token_hex(8)
            if len(present) < 3 or number % 3 == 0:
                request = gallery_pb2.EnrollRequest(name=f"visitor {number}", samples=[{"face": face}], force=True)
                assert self._call(request).person.samples == 1
                present[request.name] = face
            elif number % 3 == 1:
                name = next(iter(present))
                self._call(gallery_pb2.UpdatePersonRequest(name=name, new_name=f"{name}!", request_id=request_id))
                present[f"{name}!"] = present.pop(name)
            else:
                name = next(iter(present))
                self._call(gallery_pb2.ForgetRequest(name=name, request_id=request_id))
                self._forgotten |= {name, name.rstrip("!")}
                self._gone_faces = [*self._gone_faces[-50:], present.pop(name)]
                self.counts["people forgotten"] += 1
            self.counts["writes"] += 1
            self._compare(present)

    def _compare(self, present):
        listed = self._call(gallery_pb2.ListPeopleRequest(query="visitor"))
        everyone = self._call(gallery_pb2.ListPeopleRequest(page_size=1)).total
        lost = {person.name for person in listed.people} ^ present.keys()
        self.counts["writes lost"] += len(lost) + abs(everyone - listed.total - len(self._known))


def replicas(client) -> dict[str, list[int]]:
    with suppress(FaceQuorumError):
        return {expert.name: [replica.pid for replica in expert.replicas] for expert in client.status().experts}
    return {"": []}


def seconds_to_replace(client, dead) -> float:
    """Until every expert has a replica that is answering, and none of them is one of these processes."""
    start = time.monotonic()
    while not all(own and dead.isdisjoint(own) for own in replicas(client).values()):
        assert time.monotonic() - start < PATIENCE, "An expert did not come back."
        time.sleep(0.25)
    return round(time.monotonic() - start, 1)


def kill_expert(client, name) -> float:
    (pid,) = wait_for(lambda: replicas(client).get(name), PATIENCE)
    with suppress(psutil.NoSuchProcess):  # it may just have moved to another node
        psutil.Process(pid).kill()
    return seconds_to_replace(client, {pid})


def kills(folder, faces, count):
    """Of every ten kills, one is a worker node's, one the server's, and eight an actor's. Each is a SIGKILL."""
    rng, head, seconds = random.Random(0), f"127.0.0.1:{free_port()}", {"actor": [], "node": [], "server": []}
    make_secrets(folder / "secrets")
    shared = {"FACEQUORUM_RAY_SECRETS": str(folder / "secrets")}
    with ExitStack() as stack:
        stack.enter_context(Node(folder / "head", "node", "--head", head, "--cores", 0, **shared))
        nodes = [stack.enter_context(Node(folder / n, "node", "--join", head, "--cores", 1, **shared)) for n in "ab"]
        server = Server(folder, *MODELS, "--ray", head, "--listen", f"127.0.0.1:{free_port()}", **shared)
        client = stack.enter_context(stack.enter_context(server).client())
        load, lingering = stack.enter_context(Load(server, faces, asks=2, writes=0.1).running()), 0
        for number in range(count):
            time.sleep(rng.random())
            kind = {4: "node", 9: "server"}.get(number % 10, "actor")
            if kind == "actor":
                seconds[kind].append(kill_expert(client, rng.choice(list(replicas(client)))))
                continue
            victim = rng.choice(nodes) if kind == "node" else server
            family, start = victim.family(), time.monotonic()
            victim.kill()
            if kind == "server":
                victim.start()
            seconds_to_replace(client, {process.pid for process in family})
            seconds[kind].append(round(time.monotonic() - start, 1))
            lingering += not all_ended(family)
            if kind == "node":
                victim.start()
            print(f"{number + 1} kills: {dict(load.counts)}", file=sys.stderr, flush=True)
    found = {
        f"{kind} kills, median and worst seconds": (len(s), np.median(s), max(s)) for kind, s in seconds.items() if s
    }
    return found | load.counts | {"kills that left a process": lingering}, load.faults + ["lingering"] * lingering


def recovery(folder, faces, _):
    with Server(folder, *MODELS) as server, server.client() as client, Load(server, faces, 2, 0.1).running() as load:
        seconds = {name: kill_expert(client, name) for name in replicas(client)}
    return seconds, load.faults + ["too slow"] * (max(seconds.values()) > BACK_WITHIN)


def overload(folder, faces, seconds, deadline=3.0):
    """Each call has four faces, so that sending the calls leaves the server most of the cores."""
    request = recognition_pb2.VoteRequest(query=recognition_pb2.Query(faces=faces[0][:4]))

    async def call(wire, ends, timeout=deadline):
        start = time.monotonic()
        try:
            await wire.call(request, timeout)
            end = "answered"
        except grpc.RpcError as error:
            end = wire.explain(error, timeout).code
        ends.setdefault(end, []).append(time.monotonic() - start)

    async def back_to_back(wire, ends, until):
        while time.monotonic() < until:
            await call(wire, ends, 120)

    async def at_rate(wire, rate):
        ends, start = {}, time.monotonic()
        async with asyncio.TaskGroup() as calls:
            for number in range(int(rate * seconds)):
                await asyncio.sleep(start + number / rate - time.monotonic())
                calls.create_task(call(wire, ends))
        return {end: (len(s), round(np.median(s), 3), round(max(s), 3)) for end, s in ends.items()}

    async def run(address, *tokens):
        busy, quiet = (Wire(grpc.aio, Target(address, token)) for token in tokens)
        await call(busy, {}, PATIENCE)
        ends, start = {}, time.monotonic()
        await asyncio.gather(*(back_to_back(busy, ends, start + 5) for _ in range(16)))
        capacity = len(ends["answered"]) / (time.monotonic() - start)
        return round(capacity, 1), *await asyncio.gather(at_rate(busy, 5 * capacity), at_rate(quiet, 1))

    with Server(folder, *MODELS) as server, server.client() as client:
        capacity, busy, quiet = asyncio.run(run(server.address, client.add_key("busy"), client.add_key("quiet")))
    found = {"calls a second": capacity, "busy device (calls, median and worst seconds)": busy, "quiet device": quiet}
    return found, sorted(busy.keys() - {"answered", "OVERLOADED"} | quiet.keys() - {"answered"})


def soak(folder, faces, minutes):
    """Memory is the proportional set size of the server and all its processes."""
    with Server(folder, *MODELS) as server, Load(server, faces, asks=5, writes=0.05).running() as load:
        load.photos, sizes = True, []
        for _ in range(minutes):
            time.sleep(60)
            sizes.append(round(sum(process.memory_full_info().pss for process in server.family()) / 1e6))
            print(f"{len(sizes)} minutes: {sizes[-1]} MB", file=sys.stderr, flush=True)
    quarter = -(-minutes // 4)
    grew = bool(np.median(sizes[-quarter:]) > 1.05 * np.median(sizes[:quarter]))
    return {"MB, each minute": sizes} | load.counts, load.faults + ["memory grew"] * grew


PARTS = {"kills": (kills, 100), "recovery": (recovery, 0), "overload": (overload, 20), "soak": (soak, 20)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("size", type=int, nargs="?", help="kills, seconds of overload, or minutes of soak")
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--cache", type=Path, default=Path(".venv/chaos"), help="where the gallery is kept")
    asked = parser.parse_args()
    cv2.setNumThreads(1)
    if not ((cache := asked.cache.resolve() / str(asked.people)) / "faces").exists():
        shutil.rmtree(cache, ignore_errors=True)
        build(cache, asked.people)
    part, size = PARTS[asked.part]
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(cache / "data", Path(scratch, "data"))
        found, faults = part(Path(scratch), pickle.loads((cache / "faces").read_bytes()), asked.size or size)
    print(json.dumps(found | {"faults": faults}, indent=1))
    sys.exit(bool(faults))
