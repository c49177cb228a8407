"""The table of trynext's classes that a model file may hold, and how to read each from an older format.

Format 2 calls a class by a stable name, so the class can move or be renamed. Format 1 called it by its module and name.
The table is also the allow-list for trynext's own classes, so list none that reads or writes files, unless
`restoring` makes that depend on the user's trust, as it does for `Embedding`. The `IMAGE_READERS` are kept by
`confining` to the images that the user's rows name.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

FORMAT = 2
IMAGE_READERS = ("trynext.models.pixels.Pixels", "trynext.tasks.patterns.Patterns")
State = dict[str, Any]


@dataclass(frozen=True)
class Stored:
    """One row of the table. Paths are relative to `trynext`, and are text so that a load imports only what it needs.

    When two classes merge, both rows stay, with the same `name` and `path`.
    """

    # What files call the class. It never changes once released.
    name: str
    # Where the class is defined. Update it when the class moves or is renamed.
    path: str
    # What format 1 called it, if it existed. It never changes.
    format_1: str | None = None
    # Attributes of format 1 that have another name, as {old: new}.
    renamed: Mapping[str, str] = field(default_factory=dict)
    # Turns the renamed attributes of format 1 into the current ones. The objects among them are migrated already.
    # For a class that was a named tuple, it gets a plain tuple.
    convert: Callable[[Any], State] | None = None

    def migrated(self, state: Any) -> State:
        if self.renamed:
            state = {self.renamed.get(name, name): value for name, value in state.items()}
        return self.convert(state) if self.convert else state


CLASSES = (
    Stored("Added", "models.added.Added", "models.added.Added"),
    Stored("Augmented", "models.augmented.Augmented", "models.augmented.Augmented"),
    Stored("AugmentedImages", "models.pixels.AugmentedImages"),
    Stored("BayesWeights", "models.bayes_weights.BayesWeights", "models.bayes_weights.BayesWeights"),
    Stored("Blank", "models.blank.Blank", "models.blank.Blank"),
    Stored("BlendClassifier", "models.blend.BlendClassifier", "models.blend.BlendClassifier"),
    Stored("BlendRegressor", "models.blend.BlendRegressor", "models.blend.BlendRegressor"),
    Stored("Brief", "models.brief.Brief", "models.brief.Brief"),
    Stored("LocalKernelRidge", "solvers.kernel_ridge.LocalKernelRidge", "models.cells.Cells"),
    Stored("Columns", "models.columns.Columns", "models.columns.Columns"),
    Stored("DescentClassifier", "models.descent.DescentClassifier", "models.descent.DescentClassifier"),
    Stored("DescentRegressor", "models.descent.DescentRegressor", "models.descent.DescentRegressor"),
    Stored("LearnedDistance", "models.distance.LearnedDistance", "models.distance.LearnedDistance"),
    Stored("Embedding", "models.embedding.Embedding"),
    Stored("columns/Categories", "models.encoders.Categories", "models.encoders.Categories"),
    Stored(
        "columns/Dates",
        "models.encoders.Dates",
        "models.encoders.Dates",
        convert=lambda state: state | {"zone": None, "marks_open_ends": False},
    ),
    Stored("columns/Numbers", "models.encoders.Numbers", "models.encoders.Numbers"),
    Stored("columns/Pixels", "models.pixels.Pixels"),
    Stored("columns/Vectors", "models.encoders.Vectors"),
    Stored("columns/Words", "models.encoders.Words", "models.encoders.Words"),
    Stored("LinearScore", "models.expansions.LinearScore", "models.expansions.LinearScore"),
    Stored("Splines", "models.expansions.Splines", "models.expansions.Splines"),
    Stored("Forecaster", "models.forecasting.forecaster.Forecaster", "models.forecasting.forecaster.Forecaster"),
    Stored("forecasting/History", "models.forecasting.history.History", "models.forecasting.history.History"),
    Stored("Naive", "models.forecasting.naive.Naive", "models.forecasting.naive.Naive"),
    Stored(
        "AdaptiveKernelClassifier", "models.kernel.AdaptiveKernelClassifier", "models.kernel.AdaptiveKernelClassifier"
    ),
    Stored("AdaptiveKernelRegressor", "models.kernel.AdaptiveKernelRegressor", "models.kernel.AdaptiveKernelRegressor"),
    Stored("EncodedLabels", "models.labels.EncodedLabels", "models.labels.EncodedLabels"),
    Stored("KernelScore", "models.landmarks.KernelScore"),
    Stored("Landmarks", "models.landmarks.Landmarks", "models.landmarks.Landmarks"),
    Stored("LatestRows", "models.latest.LatestRows"),
    Stored("SoftmaxCalibration", "solvers.kernel_ridge.SoftmaxCalibration", "models.link.Link"),
    Stored("Logarithm", "models.logarithm.Logarithm", "models.logarithm.Logarithm"),
    Stored("Floored", "models.losses.Floored"),
    Stored("LeastPinball", "models.losses.LeastPinball"),
    Stored("LogLink", "models.losses.LogLink"),
    Stored("QuantileCalibrated", "models.losses.QuantileCalibrated"),
    Stored("PerExposure", "models.exposure.PerExposure"),
    Stored("LeastCost", "models.least_cost.LeastCost"),
    Stored("Named", "models.named.Named", "models.named.Named"),
    Stored("Powers", "models.powers.Powers", "models.powers.Powers"),
    Stored("Ratios", "models.ratios.Ratios", "models.ratios.Ratios"),
    Stored("Strongest", "models.relevance.Strongest", "models.relevance.Strongest"),
    Stored("ClassWeighted", "models.reweighted.ClassWeighted", "models.reweighted.ClassWeighted"),
    Stored("LeastAbsolute", "models.reweighted.LeastAbsolute", "models.reweighted.LeastAbsolute"),
    Stored("Stems", "models.stems.Stems", "models.stems.Stems", convert=lambda state: state | {"_whole_words": False}),
    Stored("EarlyStopping", "models.stopping.EarlyStopping", "models.stopping.EarlyStopping"),
    Stored("WithoutSuspects", "models.suspects.WithoutSuspects", "models.suspects.WithoutSuspects"),
    Stored("Terms", "models.terms.transformer.Terms"),
    Stored("terms/Aggregate", "models.terms.formulas.Aggregate"),
    Stored("terms/Arithmetic", "models.terms.formulas.Arithmetic"),
    Stored("terms/Bands", "models.terms.formulas.Bands"),
    Stored("terms/Curve", "models.terms.formulas.PiecewiseLinear"),
    Stored("terms/Levels", "models.terms.formulas.Levels"),
    Stored("terms/Number", "models.terms.formulas.Number"),
    Stored("terms/Product", "models.terms.formulas.Product"),
    Stored("terms/Ramp", "models.terms.formulas.Ramp"),
    Stored("Thresholded", "models.thresholded.Thresholded", "models.thresholded.Thresholded"),
    Stored("Tokenizer", "models.tokenizer.Tokenizer"),
    Stored("WithoutOutliers", "models.trimming.WithoutOutliers", "models.trimming.WithoutOutliers"),
    Stored("Packed", "store.packing.Packed", "store.packing.Packed"),
    Stored("layout/Column", "io.layout.ColumnLayout", "tables.layout.Column"),
    Stored("layout/Layout", "io.layout.Layout", "tables.layout.Layout"),
    Stored("layout/SetAside", "io.table.SetAside", "tables.table.SetAside"),
    Stored("anomalies/Detectors", "tasks.anomalies.detectors.Detectors", "tasks.anomalies.detectors.Detectors"),
    Stored("anomalies/RobustScale", "tasks.anomalies.detectors.RobustScale", "tasks.anomalies.detectors.Sigmas"),
    Stored("anomalies/IsolationTrees", "tasks.anomalies.forest.IsolationTrees", "tasks.anomalies.forest.Forest"),
    Stored("anomalies/Gaussian", "tasks.anomalies.gaussians.Gaussian", "tasks.anomalies.gaussians.Gaussian"),
    Stored("anomalies/ScaledGaussian", "tasks.anomalies.gaussians.ScaledGaussian", "tasks.anomalies.gaussians.Normals"),
    Stored("anomalies/BoxCoxScaler", "tasks.anomalies.gaussians.BoxCoxScaler", "tasks.anomalies.gaussians.Scaler"),
    Stored("anomalies/AnomalyModel", "tasks.anomalies.model.AnomalyModel", "tasks.anomalies.model.AnomalyModel"),
    Stored("anomalies/Rarity", "tasks.anomalies.detectors.Rarity", "tasks.anomalies.rarity.Rarity"),
    Stored(
        "cluster/ClusterModel",
        "tasks.cluster.model.ClusterModel",
        "tasks.cluster.model.ClusterModel",
        renamed={"ruler": "encoder"},
    ),
    Stored("cluster/PointEncoder", "tasks.cluster.model.PointEncoder", "tasks.cluster.views.Ruler"),
    Stored("tasks/Field", "tasks.fields.Field", "tasks.fields.Field"),
    Stored("tasks/Fields", "tasks.fields.Fields", "tasks.fields.Fields"),
    Stored(
        "map_reduce/Design",
        "tasks.map_reduce.design.Design",
        "tasks.map_reduce.design.Design",
        convert=lambda state: state | {"date_orders": {}, "in_utc": False},
    ),
    Stored("map_reduce/Feature", "tasks.map_reduce.design.Feature", "tasks.map_reduce.design.Feature"),
    Stored(
        "map_reduce/SummedClassifier",
        "tasks.map_reduce.model.SummedClassifier",
        "tasks.map_reduce.model.SummedClassifier",
    ),
    Stored(
        "map_reduce/SummedRegressor", "tasks.map_reduce.model.SummedRegressor", "tasks.map_reduce.model.SummedRegressor"
    ),
    Stored("tasks/PaletteModel", "tasks.palette.PaletteModel", "tasks.palette.PaletteModel"),
    Stored("recommend/Ids", "tasks.recommend.ratings.Ids", "tasks.recommend.ids.Ids"),
    Stored(
        "recommend/RatingModel",
        "tasks.recommend.model.RatingModel",
        "tasks.recommend.model.RatingModel",
        renamed={"taste": "factorization"},
    ),
    Stored(
        "recommend/Recommender",
        "tasks.recommend.model.Recommender",
        "tasks.recommend.model.Recommender",
        renamed={"taste": "factorization"},
    ),
    Stored("recommend/Ranker", "tasks.recommend.ranking.Ranker", "tasks.recommend.ranking.Ranker"),
    Stored("recommend/Factorization", "tasks.recommend.factorization.Factorization", "tasks.recommend.taste.Taste"),
    Stored("reduce/ComponentModel", "tasks.reduce.model.ComponentModel", "tasks.reduce.model.ComponentModel"),
    Stored("reduce/SparseScale", "tasks.reduce.model.SparseScale", "tasks.reduce.model.SparseScale"),
    Stored("reduce/TableScale", "tasks.reduce.model.TableScale", "tasks.reduce.model.TableScale"),
    Stored("tasks/PatternField", "tasks.fields.PatternField"),
    Stored("tasks/Patterns", "tasks.patterns.Patterns"),
    Stored("tasks/Space", "tasks.space.Space", "tasks.space.Space"),
    Stored("stream/Account", "tasks.stream.intake.Account", "tasks.stream.account.Account"),
    Stored("stream/SavedState", "tasks.stream.checkpoint.SavedState", "tasks.stream.checkpoint.Kept"),
    Stored("stream/SourcePosition", "tasks.stream.checkpoint.SourcePosition", "tasks.stream.checkpoint.Place"),
    Stored("stream/Blocks", "tasks.stream.drift.Blocks", "tasks.stream.drift.Blocks"),
    Stored("stream/Change", "tasks.stream.drift.Change", "tasks.stream.drift.Change"),
    Stored("stream/DriftDetector", "tasks.stream.drift.DriftDetector", "tasks.stream.drift.Detector"),
    Stored(
        "stream/Encoder",
        "tasks.stream.encoding.Encoder",
        "tasks.stream.encoding.Encoder",
        convert=lambda state: state | {"zones": {}, "any_script": False},
    ),
    Stored("stream/Intake", "tasks.stream.intake.Intake", "tasks.stream.intake.Intake"),
    Stored("stream/TargetCodes", "tasks.stream.intake.TargetCodes", "tasks.stream.labels.Labels"),
    Stored("stream/StreamClassifier", "tasks.stream.model.StreamClassifier", "tasks.stream.model.StreamClassifier"),
    Stored("stream/StreamRegressor", "tasks.stream.model.StreamRegressor", "tasks.stream.model.StreamRegressor"),
    Stored("stream/Monitor", "tasks.stream.monitor.Monitor", "tasks.stream.monitor.Monitor"),
    Stored("stream/CostPoint", "tasks.stream.monitor.CostPoint", "tasks.stream.monitor.Point"),
    Stored("stream/Order", "tasks.stream.order.Order", "tasks.stream.order.Order"),
    Stored("stream/PartialFitLearner", "tasks.stream.partial.PartialFitLearner", "tasks.stream.partial.Partial"),
    Stored("stream/Linear", "tasks.stream.sgd.LinearModel", "tasks.stream.race.Linear"),
    Stored("stream/Race", "tasks.stream.sgd.MultiRateSGD", "tasks.stream.race.Race"),
    Stored("stream/Scaling", "tasks.stream.scaling.Scaling", "tasks.stream.scaling.Scaling"),
    Stored("stream/Epoch", "tasks.stream.spool.Epoch", "tasks.stream.spool.Turn"),
    Stored(
        "stream/State",
        "tasks.stream.state.State",
        "tasks.stream.state.State",
        renamed={"turn": "epoch", "witnesses": "snapshots"},
    ),
    Stored("stream/Vocabulary", "tasks.stream.vocabulary.Vocabulary", "tasks.stream.vocabulary.Vocabulary"),
    Stored(
        "stream/ScoredRows",
        "tasks.stream.window.ScoredRows",
        "tasks.stream.window.Scored",
        renamed={"guesses": "predictions"},
    ),
    Stored("stream/Window", "tasks.stream.window.Window", "tasks.stream.window.Window"),
    Stored("SharedDict", "introspection.boosters._SharedDict"),
)

BY_PATH = {f"trynext.{row.path}": row for row in CLASSES}
BY_FORMAT_1_PATH = {f"trynext.{row.format_1}": row for row in CLASSES if row.format_1}
BY_NAME = {f"trynext.{row.name}": row for row in CLASSES}


def row_for(stored_as: str, version: int) -> Stored | None:
    """The row of the class that a file of this format version calls `stored_as`, or None if it is not trynext's."""
    return (BY_FORMAT_1_PATH if version == 1 else BY_NAME).get(stored_as)
