"""All weights: linear support, its certificate, and driving solvers. Host, NumPy float64."""
