from .advice.diagnose.call import diagnose
from .advice.evaluate.run import evaluate
from .advice.improve.run import improve
from .advice.intervals import intervals
from .advice.label_next.run import label_next
from .analyses.ablation import ablate
from .analyses.audit import audit
from .analyses.ceiling.analysis import ceiling
from .analyses.curves.learning import learning_curve
from .analyses.curves.validation import validation_curve
from .analyses.errors import error_analysis
from .analyses.explain.run import explain
from .analyses.intervals.predicting import predict_interval
from .analyses.optimizer import optimizer_or_objective
from .analyses.review.counting import tally
from .analyses.review.sample import review
from .analyses.runs.comparison import compare
from .analyses.runs.history import history
from .errors import InputError
from .io.read import read_table
from .models.augmented import Augmented
from .models.bayes_weights import BayesWeights
from .models.columns import Columns
from .models.forecasting import Forecaster, observe
from .models.named import model
from .models.stems import Stems
from .models.thresholded import Thresholded
from .output import Folder
from .problem.stats.estimate import Estimate
from .store.saved import load_model, save_model
from .tasks.anomalies import anomalies
from .tasks.cluster import cluster
from .tasks.map_reduce import map_reduce
from .tasks.palette import palette
from .tasks.recommend import recommend
from .tasks.reduce import reduce
from .tasks.stream import stream

__all__ = [
    "Augmented",
    "BayesWeights",
    "Columns",
    "Estimate",
    "Folder",
    "Forecaster",
    "InputError",
    "Stems",
    "Thresholded",
    "ablate",
    "anomalies",
    "audit",
    "ceiling",
    "cluster",
    "compare",
    "diagnose",
    "error_analysis",
    "evaluate",
    "explain",
    "history",
    "improve",
    "intervals",
    "label_next",
    "learning_curve",
    "load_model",
    "map_reduce",
    "model",
    "observe",
    "optimizer_or_objective",
    "palette",
    "predict_interval",
    "read_table",
    "recommend",
    "reduce",
    "review",
    "save_model",
    "stream",
    "tally",
    "validation_curve",
]
