"""The bundled models. Each file holds one model's equations, and nothing else."""

from sweeplab.analyses.models.brock_hommes import brock_hommes
from sweeplab.analyses.models.chiarella import chiarella, chiarella_monthly
from sweeplab.analyses.models.chiarella_drifting import chiarella_drifting
from sweeplab.analyses.models.chiarella_two_horizons import chiarella_two_horizons
from sweeplab.analyses.models.franke_westerhoff import franke_westerhoff

__all__ = [
    "brock_hommes",
    "chiarella",
    "chiarella_drifting",
    "chiarella_monthly",
    "chiarella_two_horizons",
    "franke_westerhoff",
]
