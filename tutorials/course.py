"""The one helper that the chapters share: showing a picture, in a notebook or from a script."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

OUTPUT = Path(__file__).parent / "output"


def show(picture, name):
    """Save a matplotlib figure or a `viz.graph` as output/NAME.png. A notebook also displays it."""
    OUTPUT.mkdir(exist_ok=True)
    path = OUTPUT / f"{name}.png"
    if isinstance(picture, plt.Figure):
        picture.savefig(path, dpi=100)
        plt.close(picture)
    else:
        path = picture.save(path)
    if "ipykernel" in sys.modules:
        from IPython.display import Image, display

        display(Image(path) if isinstance(picture, plt.Figure) else picture)
    else:
        print(f"[picture: {path}]")
