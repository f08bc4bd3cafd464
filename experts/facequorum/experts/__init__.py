"""The experts, their contract, and the background model that they share."""

from .background import Background
from .bench import Bench
from .checks import check_expert
from .contract import Arrays, Corpus, Expert
from .convnet import Convnet
from .embedding import Embedder, Embedding
from .registry import Recipe, installed_experts, recipes

__all__ = [
    "Arrays",
    "Background",
    "Bench",
    "Convnet",
    "Corpus",
    "Embedder",
    "Embedding",
    "Expert",
    "Recipe",
    "check_expert",
    "installed_experts",
    "recipes",
]
