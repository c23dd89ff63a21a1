import typer

from bidcd.cli.console import Output


def register(app: typer.Typer) -> None:
    app.command()(weights)


def weights(output: Output) -> None:
    """Download pretrained weights for offline use.

    Run it where there is internet, and copy DIR to the computer that has none. The model nlspn needs these weights, and
    so does ground truth of clear parts.
    """
    from bidcd.learning.image_encoder import DINO_WEIGHTS
    from bidcd.learning.pretrained import FOLDER_VARIABLE
    from bidcd.learning.segment_anything import SAM_WEIGHTS

    for pretrained in (DINO_WEIGHTS, SAM_WEIGHTS):
        print(pretrained.copy_into(output))
    print(f"Copy {output} to that computer, and set {FOLDER_VARIABLE} to its path there.")
