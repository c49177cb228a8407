from .added import Added
from .augmented import Augmented
from .bayes_weights import BayesWeights
from .blank import Blank
from .blend import BlendClassifier, BlendRegressor
from .brief import Brief
from .columns import Columns
from .descent import DescentClassifier, DescentRegressor
from .distance import LearnedDistance
from .embedding import Embedding
from .expansions import LinearScore, Splines
from .exposure import PerExposure
from .forecasting import Forecaster, Naive
from .kernel import AdaptiveKernelClassifier, AdaptiveKernelRegressor
from .labels import EncodedLabels
from .landmarks import KernelScore, Landmarks
from .latest import LatestRows
from .least_cost import LeastCost
from .logarithm import Logarithm
from .losses import Floored, LeastPinball, LogLink, QuantileCalibrated
from .named import Named
from .pixels import AugmentedImages
from .powers import Powers
from .ratios import Ratios
from .relevance import Strongest
from .reweighted import ClassWeighted, LeastAbsolute
from .stems import Stems
from .stopping import EarlyStopping
from .suspects import WithoutSuspects
from .terms import Terms
from .thresholded import Thresholded
from .tokenizer import Tokenizer
from .trimming import WithoutOutliers

__all__ = [
    "AdaptiveKernelClassifier",
    "AdaptiveKernelRegressor",
    "Added",
    "Augmented",
    "AugmentedImages",
    "BayesWeights",
    "Blank",
    "BlendClassifier",
    "BlendRegressor",
    "Brief",
    "ClassWeighted",
    "Columns",
    "DescentClassifier",
    "DescentRegressor",
    "EarlyStopping",
    "Embedding",
    "EncodedLabels",
    "Floored",
    "Forecaster",
    "KernelScore",
    "Landmarks",
    "LatestRows",
    "LearnedDistance",
    "LeastAbsolute",
    "LeastCost",
    "LeastPinball",
    "LinearScore",
    "LogLink",
    "Logarithm",
    "Naive",
    "Named",
    "PerExposure",
    "Powers",
    "QuantileCalibrated",
    "Ratios",
    "Splines",
    "Stems",
    "Strongest",
    "Terms",
    "Thresholded",
    "Tokenizer",
    "WithoutOutliers",
    "WithoutSuspects",
]
