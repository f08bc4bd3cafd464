"""The experts, their contract, and the background model that they share."""

from .background.model import Background
from .base import Arrays, Corpus, Expert, Stage
from .checks import check_expert
from .methods.convnet import Convnet
from .methods.embedding import Embedder, Embedding
from .registry import ExpertSpec, installed_experts, specs

__all__ = [
    "Arrays",
    "Background",
    "Convnet",
    "Corpus",
    "Embedder",
    "Embedding",
    "Expert",
    "ExpertSpec",
    "Stage",
    "check_expert",
    "installed_experts",
    "specs",
]
