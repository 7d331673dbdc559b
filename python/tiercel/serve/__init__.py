"""`python -m tiercel.serve MODEL...` for requests, and `Predictor` for Ray Data.

Importing this package does not import Ray, which reads some of its settings on import.
"""

from tiercel.serve._predictor import Predictor

__all__ = ["Predictor"]
