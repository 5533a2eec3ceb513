"""Everything Torchwise says, in English and Simplified Chinese."""

from torchwise.catalog.phrasebook import language_of, say, system_error
from torchwise.catalog.problem import FAMILIES, Problem, Wording, codes, problem, problems

__all__ = [
    "FAMILIES",
    "Problem",
    "Wording",
    "codes",
    "language_of",
    "problem",
    "problems",
    "say",
    "system_error",
]
