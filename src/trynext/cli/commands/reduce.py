from typing import Annotated, Literal

from cyclopts import Parameter

from trynext.cli.arguments import File, Flag, Reading, Seed
from trynext.cli.emit import Output, emit
from trynext.cli.unlabelled import Drop, result_files, without


def command(
    file: File,
    *,
    variance: float | None = None,
    n_components: Annotated[int | None, Parameter(alias="--components")] = None,
    method: Literal["pca", "ica"] = "pca",
    scale: bool = True,
    image_shape: Annotated[tuple[int, int] | None, Parameter(negative=())] = None,
    reconstruct: Flag = False,
    drop: Drop = (),
    seed: Seed = 0,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Replace many columns by a few components.

    Parameters
    ----------
    variance
        The share of the variance to keep. By default 0.99, or for ICA nearly all.
    n_components
        Keep this many components instead.
    method
        Principal components, or independent sources of mixed signals.
    scale
        Standardize the numbers. Turn it off for pixels.
    image_shape
        The height and width of the image that each row is, to draw the components.
    reconstruct
        Also write the rows as rebuilt from their components.
    """
    import pandas as pd

    from trynext.display.progress import progress
    from trynext.io.read import read
    from trynext.tasks.reduce import reduce

    output.folder()
    table = read(file, reading)
    with progress("Finding components"):
        result = reduce(
            without(table, drop),
            variance,
            n_components=n_components,
            method=method,
            scale=scale,
            image_shape=image_shape,
            random_state=seed,
        )
    components = pd.DataFrame(result.transformed, columns=result.model.names)
    files = result_files("components.csv", table, components, result.model)
    files["loadings.csv"] = result.loadings.reset_index()
    if reconstruct:
        rebuilt = result.inverse_transform(result.transformed)
        files["reconstructed.csv"] = table.frame.assign(
            **{name: rebuilt[name] for name in result.model.feature_names_in_}
        )
    emit(result, output, table, files)
