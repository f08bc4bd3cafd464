import json
import os
from contextlib import ExitStack, closing

import pytest
from hypothesis import settings

from facequorum import vision
from facequorum.experts import Background, specs
from facequorum.server.models.manifest import read_folder
from facequorum.server.recognition.requests import Policy, Probe
from facequorum.server.search.pool import LocalPool
from facequorum.server.training.cache import CachedExpert
from tools.testkit.datasets import SHARED, STANDIN_FOLDER, orl_people, sface_folder
from tools.testkit.engines import LocalEngine
from tools.testkit.processes import Server, program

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
def experts(background):
    """Gives the recipes and experts for an embedder. Experts remember faces, which saves most of the tests' time."""
    built, synthetic = {}, background.synthetic_faces()

    def get(embedder):
        made = specs(background, embedder)
        for spec in made.values():
            key = spec.key, embedder.impostor_cosine if spec.kind.name == "embedding" else 0
            yield spec, built.get(key) or built.setdefault(key, CachedExpert(spec.build()))

    get.synthetic = synthetic
    return get


@pytest.fixture
def open_engine(tmp_path, background, experts):
    """The server's engine with its experts in this process."""
    with ExitStack() as stack:

        def open_engine(store="db", embedder=None, wrap=lambda expert: expert, **policy):
            pairs = list(experts(embedder))
            pool = LocalPool({expert.name: wrap(expert) for _, expert in pairs}, experts.synthetic)
            made = {expert.name: spec for spec, expert in pairs}
            engine = LocalEngine(tmp_path / store, pool, made, background, Policy(**policy))
            return stack.enter_context(closing(engine))

        yield open_engine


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
