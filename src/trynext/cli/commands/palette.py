from pathlib import Path

from trynext.cli.arguments import Seed
from trynext.cli.emit import Content, Output, emit


def command(image: Path, *, colors: int = 16, seed: Seed = 0, output: Output = Output()) -> None:
    """Reduce the colors of an image.

    Parameters
    ----------
    image
        A PNG, JPEG, GIF or WebP file.
    colors
        The number of colors to keep, up to 256.
    """
    from trynext.store.saved import save_model
    from trynext.tasks.palette import palette

    output.folder()
    result = palette(image, colors, random_state=seed)
    files: dict[str, Content] = {
        "image.png": result.save,
        "palette.csv": result.table,
        "model.skops": lambda path: save_model(result.model, path),
    }
    emit(result, output, files=files)
