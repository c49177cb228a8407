from pathlib import Path

from trynext.cli.arguments import Seed
from trynext.cli.emit import Output, emit, model_file


def command(image: Path, *, colors: int = 16, seed: Seed = 0, output: Output = Output()) -> None:
    """Reduce the colors of an image.

    Parameters
    ----------
    image
        A PNG, JPEG, GIF or WebP file.
    colors
        The number of colors to keep, up to 256.
    """
    from trynext.tasks.palette import palette

    output.folder()
    result = palette(image, colors, random_state=seed)
    emit(result, output, files={"image.png": result.save, "palette.csv": result.table, **model_file(result.model)})
