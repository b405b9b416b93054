"""Datasets by name."""

from dataclasses import dataclass

from mrogwm_core.errors import require


@dataclass(frozen=True)
class Recipe:
    pool: str
    scenes: int
    layouts: int
    varied: bool
    seed: int = 1


_RECIPES = {
    "training": Recipe("training", 1000, 12, varied=True),
    "validation": Recipe("validation", 120, 5, varied=True, seed=2),
    **{
        name: Recipe(pool, scenes, layouts, varied=False, seed=seed)
        for name, pool, scenes, layouts, seed in (
            ("YCB-100-100", "training", 100, 100, 1),
            ("YCB-50-200", "training", 50, 200, 1),
            ("YCB-200-50", "training", 200, 50, 1),
            ("YCBV-100-100", "video", 100, 100, 1),
            ("YCBV-20-20", "validation", 20, 20, 2),
        )
    },
}


def recipe(name: str) -> Recipe:
    require(name in _RECIPES, f"There is no dataset '{name}'. Choose from: {', '.join(_RECIPES)}.")
    return _RECIPES[name]
