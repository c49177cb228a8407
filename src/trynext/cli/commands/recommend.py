from typing import Annotated

from cyclopts import Parameter, validators

from trynext.cli.arguments import File, Flag, Names, Reading, Seed
from trynext.cli.emit import Output, emit, model_file


def command(
    file: File,
    *,
    user: str | None = None,
    item: str | None = None,
    rating: str | None = None,
    unrated: Flag = False,
    time: str | None = None,
    no_time: Flag = False,
    titles: str | None = None,
    users: Annotated[Names, Parameter(name="--for")] = (),
    rate: Names = (),
    similar: Names = (),
    top: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 10,
    liked: float | None = None,
    factors: int | None = None,
    regularization: float | None = None,
    seed: Seed = 0,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Learn from ratings, and recommend items.

    Parameters
    ----------
    user
        The column of users, unless it has a usual name.
    item
        The column of items, unless it has a usual name.
    rating
        The column of ratings, unless it has a usual name.
    unrated
        The rows are purchases or views, with no ratings.
    time
        The column that says when each rating was given, so that the latest are held out. By default it is found.
    no_time
        Hold out random ratings, even if they have dates.
    titles
        A second file, with each item's id and title.
    users
        Show this user's list. Repeat for more.
    rate
        One of a new person's ratings, as "Toy Story=5", to show their list. Repeat for more.
    similar
        Show the items most like this id or title. Repeat for more.
    top
        The length of each list.
    liked
        The lowest rating that counts as liking an item. By default, the first at or above the mean.
    factors
        The number of factors. By default it is chosen on validation ratings.
    regularization
        A fixed penalty on the factors. By default it is learned.
    """
    from trynext.cli.answers import Answers
    from trynext.display.progress import progress
    from trynext.io.read import read
    from trynext.store.profile import Profile
    from trynext.tasks.recommend import recommend

    output.folder()
    table = read(file, reading)
    names = read(titles) if titles else None
    with progress("Learning from the ratings"):
        result = recommend(
            table.frame,
            user=user and table.column(user, "--user"),
            item=item and table.column(item, "--item"),
            rating=False if unrated else rating and table.column(rating, "--rating"),
            time=False if no_time else time and table.column(time, "--time"),
            titles=names and names.frame,
            factors=factors,
            regularization=regularization,
            liked=liked,
            random_state=seed,
        )
        answers, lists = Answers(result, users, rate, similar, top), result.top_for_all(top)
        # The figures are worked out when first read, which should be while the bar is shown.
        result.to_dict()
    # New users and items are to be expected.
    ids = list(result.model.feature_names_in_)
    profile = Profile.of(table.frame.filter(items=ids), open_ended=ids)
    files = {"recommendations.csv": lists, **model_file(result.model, layout=table.layout, profile=profile)}
    emit(answers, output, [table, names] if names else table, files)
