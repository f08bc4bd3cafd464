import json
import os
from contextlib import ExitStack, closing

import cv2
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from facequorum import vision
from facequorum.experts import Background, specs
from facequorum.server.models.manifest import read_folder
from facequorum.server.recognition.requests import Policy, Probe
from facequorum.server.training.cache import CachedExpert
from tools.testkit.datasets import SHARED, STANDIN_FOLDER, orl_people, sface_folder
from tools.testkit.engines import FaultyPool, LocalEngine
from tools.testkit.processes import Postgres, Server, program

# The tests run in two processes, in which a second BLAS thread would only spin. Their children inherit this.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
threadpool_limits(1)
cv2.setNumThreads(1)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def orl():
    return orl_people()


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the research data and test models in ../shared, which are not part of the project")
    return SHARED


@pytest.fixture(scope="session")
def models_folder(shared):
    """YuNet and SFace, as users have them."""
    return sface_folder()


@pytest.fixture(scope="session")
def models(models_folder):
    return read_folder(models_folder)


@pytest.fixture(scope="session")
def standin_models(shared):
    """YuNet and a second embedder, whose scores lie on another scale than SFace's."""
    return read_folder(STANDIN_FOLDER)


@pytest.fixture(scope="session")
def no_models(tmp_path_factory):
    return tmp_path_factory.mktemp("no-models")


@pytest.fixture(scope="session")
def background():
    return Background.load()


@pytest.fixture(scope="session")
def probes(orl):
    """Every ORL face, aligned."""
    detector = vision.open_detector(b"")
    return {
        person: [Probe.of_face(vision.subject(vision.find_faces(vision.load(photo), detector))) for photo in photos]
        for person, photos in orl.items()
    }


@pytest.fixture(scope="session")
def build_expert():
    """Builds each expert once. They cache faces' features, which saves most of the tests' time."""
    built = {}

    def build(spec):
        if spec.key not in built:
            built[spec.key] = CachedExpert(spec.build())
        return built[spec.key]

    return build


@pytest.fixture
def open_engine(tmp_path, background, build_expert):
    """The server's engine with its experts in this process. `store` is a file's name, or a PostgreSQL URL."""
    with ExitStack() as stack:

        def open_engine(store="db", embedder=None, wrap=lambda expert: expert, awaited=(), **policy):
            pool = FaultyPool(specs(background, embedder), background.population, lambda s: wrap(build_expert(s)))
            place = store if str(store).startswith("postgresql:") else tmp_path / store
            return stack.enter_context(closing(LocalEngine(place, pool, background, Policy(**policy), awaited)))

        yield open_engine


@pytest.fixture(scope="session")
def postgres(needs):
    if not Postgres.programs:
        needs("initdb")
    with Postgres() as postgres:
        yield postgres


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request, tmp_path):
    """An empty store of each kind."""
    return tmp_path / "db" if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def running_server(tmp_path_factory):
    """Started as a newcomer's would be on a machine with no hub."""
    folder = tmp_path_factory.mktemp("server")
    with Server(folder, HF_HUB_OFFLINE="1", XDG_CACHE_HOME=str(folder)) as server:
        yield server


@pytest.fixture
def server(running_server):
    yield running_server
    with running_server.client() as client:
        for person in client.people():
            client.forget(person.name)


@pytest.fixture
def client(server):
    with server.client() as client:
        yield client


@pytest.fixture
def enrolled(client, orl):
    """Ten people, from three photos each."""
    people = dict(list(orl.items())[:10])
    for name, photos in people.items():
        assert [result.error for result in client.enroll(name, photos[:3])] == [None] * 3
    return people


@pytest.fixture(scope="session")
def json_lines():
    return lambda process: [json.loads(line) for line in process.stdout.splitlines()]


@pytest.fixture(scope="session")
def needs():
    def needs(*programs):
        if missing := [name for name in programs if not program(name)]:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                f"needs {', '.join(missing)}, which .ci/run installs"
            )

    return needs


@pytest.fixture(scope="session")
def cast(probes):
    """Three people to enrol, one to enrol later, and everyone else."""
    names = list(probes)
    return names[:3], names[3], names[4:]
