"""Slow features of an Atari game, beside the eigenpurposes of successor features.

    pip install ".[atari]"
    python examples/atari_modes.py --game montezuma_revenge

A random player makes the frames. For each feature, the picture shows the mean of the 100 frames that activate it
most and the 100 that activate it least, among episodes that neither method was fitted on.
"""

import argparse
from pathlib import Path

import numpy as np
from ale_py import ALEInterface, LoggerMode, roms
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

import hscore_fast as hf

FEATURES = 4
EXTREMES = 100
COMPONENTS = 128
DISCOUNT = 0.95
ACTION_REPEAT = 4
LONGEST_EPISODE = 1000


def play(game: str, frames: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Episodes of grey frames, each ``(time, 52, 40)``."""
    ALEInterface.setLoggerMode(LoggerMode.Error)
    console = ALEInterface()
    console.setInt("random_seed", int(rng.integers(1 << 30)))
    console.setInt("frame_skip", ACTION_REPEAT)
    console.loadROM(str(roms.get_rom_path(game)))
    actions, episodes = console.getMinimalActionSet(), []
    while sum(map(len, episodes)) < frames:
        console.reset_game()
        screens = []
        while not console.game_over() and len(screens) < LONGEST_EPISODE:
            console.act(actions[rng.integers(len(actions))])
            screen = console.getScreenGrayscale()[:208]
            screens.append(screen.reshape(52, 4, 40, 4).mean(axis=(1, 3), dtype=np.float32))
        episodes.append(np.array(screens))
    return episodes


def eigenpurposes(episodes: list[np.ndarray]) -> np.ndarray:
    """The leading right singular vectors of the successor features ψ = φ + γ E[ψ′], as columns.

    ψ is linear in the features φ, at the fixed point of temporal-difference learning.
    """
    now = np.concatenate([episode[:-1] for episode in episodes], dtype=np.float64)
    then = np.concatenate([episode[1:] for episode in episodes], dtype=np.float64)
    successors = now @ np.linalg.solve(now.T @ (now - DISCOUNT * then), now.T @ now)
    return np.linalg.svd(successors, full_matrices=False).Vh[:FEATURES].T


def draw(frames: np.ndarray, activations: dict[str, np.ndarray], path: Path) -> None:
    """The mean frame is grey. What the extreme frames add to it is red, and what they lack is blue."""
    background = frames.mean(axis=0)
    figure = Figure(figsize=(10, 3.6), dpi=110, layout="constrained")
    for part, (name, values) in zip(figure.subfigures(1, 2), activations.items(), strict=True):
        panels = part.subplots(2, FEATURES, subplot_kw={"xticks": [], "yticks": []})
        for feature, order in enumerate(np.argsort(values, axis=0).T):
            for row, chosen in enumerate((order[-EXTREMES:], order[:EXTREMES])):
                excess = frames[chosen].mean(axis=0) - background
                strength = np.minimum(np.abs(excess) / 25, 1)
                panels[row, feature].imshow(background, cmap="gray_r", vmin=0, vmax=400)
                panels[row, feature].imshow(np.sign(excess), cmap="coolwarm", vmin=-1, vmax=1, alpha=strength)
            panels[0, feature].set_title(str(feature + 1), fontsize=9)
        panels[0, 0].set_ylabel(f"{EXTREMES} highest")
        panels[1, 0].set_ylabel(f"{EXTREMES} lowest")
        part.suptitle(name)
    figure.supxlabel("Red: brighter than the mean frame. Blue: darker.", fontsize=9)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Slow features and eigenpurposes of an Atari game.")
    parser.add_argument("--game", default="montezuma_revenge", choices=roms.get_all_rom_ids(), metavar="NAME")
    parser.add_argument(
        "--frames", type=int, default=10_000, help="frames to fit on; half as many more are shown"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, default=Path("atari.png"))
    options = parser.parse_args()
    if options.frames < 2000:
        parser.error("--frames must be at least 2000")
    if options.seed < 0:
        parser.error("--seed must not be negative")
    if options.plot.suffix not in (".png", ".svg", ".pdf") or not options.plot.parent.is_dir():
        parser.error("--plot must name a .png, .svg or .pdf file in a folder that exists")

    rng = np.random.default_rng(options.seed)
    seen, fresh = (play(options.game, count, rng) for count in (options.frames, options.frames // 2))
    # Both methods start from the same principal components of the pixels.
    pca = PCA(COMPONENTS, random_state=options.seed).fit(np.concatenate(seen).reshape(-1, 52 * 40))
    train, test = ([pca.transform(e.reshape(len(e), -1)) for e in episodes] for episodes in (seen, fresh))
    slow = hf.SlowFeatures(FEATURES, random_state=options.seed).fit(train)
    activations = {
        "Slow features (SpIN)": slow.transform(test),
        "Successor-feature eigenpurposes": np.concatenate(test) @ eigenpurposes(train),
    }
    seams = np.cumsum([len(episode) for episode in test])[:-1] - 1
    for name, values in activations.items():
        changes = np.delete(np.diff(values, axis=0), seams, axis=0)
        slowness = np.mean(changes**2, axis=0) / values.var(axis=0)
        print(f"{name}: mean squared change on fresh episodes", *(f"{value:.4f}" for value in slowness))
    draw(np.concatenate(fresh), activations, options.plot)
    print(f"The picture is in {options.plot}.")


if __name__ == "__main__":
    main()
